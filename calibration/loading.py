"""Opening any picture file as a frame."""

from pathlib import Path

from twinshot.calibration.frame import Frame, RgbFrame
from twinshot.core.exif import read_exif
from twinshot.core.images import is_raw, read_picture
from twinshot.core.transfer import Encoding


def open_frame(path: Path, encoding: Encoding = "srgb", bits: int | None = None) -> Frame:
    """Open a RAW or a developed file. Raises `UnreadableError`.

    `encoding` and `bits` describe the values of a developed file that does not describe them itself.
    """
    if is_raw(path):
        from twinshot.calibration.raw.reader import read_raw

        return read_raw(path)
    picture = read_picture(path, bits, encoding)
    frame = RgbFrame(picture.pixels, encoding, read_exif(path))
    frame.conversion = picture.conversion
    return frame
