"""Opening any picture file as a frame."""

from pathlib import Path

from twinshot.calibration.frame import Frame, RgbFrame
from twinshot.core.exif import read_exif
from twinshot.core.images import is_raw, read_image
from twinshot.core.transfer import Encoding


def open_frame(path: Path, encoding: Encoding = "srgb") -> Frame:
    """`encoding` is that of a developed file's values. Raises `UnreadableError`."""
    if is_raw(path):
        from twinshot.calibration.raw.reader import read_raw

        return read_raw(path)
    return RgbFrame(read_image(path), encoding, read_exif(path))
