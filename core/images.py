"""Reading developed pictures, and telling pictures from the other files beside them."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import simplejpeg
from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from twinshot.core.errors import UnreadableError
from twinshot.core.memory import raise_if_out_of_memory
from twinshot.core.png_reader import decode_plain_png
from twinshot.core.stacks import is_frame, read_frame

DEVELOPED_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"})
RAW_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw".split()  # noqa: E501, SIM905
)
MAX_PIXELS = 250_000_000
MIN_SIDE = 32
_JPEG = b"\xff\xd8"
_LOST_DATA = re.compile(
    r"premature end|bad Huffman|found marker|\d{3,} extraneous bytes before marker 0xd9", re.IGNORECASE
)
_FORMATS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\x89P": PngImagePlugin.PngImageFile,
    _JPEG: JpegImagePlugin.JpegImageFile,
    b"II": TiffImagePlugin.TiffImageFile,
    b"MM": TiffImagePlugin.TiffImageFile,
    b"RI": WebPImagePlugin.WebPImageFile,
}


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def is_picture(path: Path) -> bool:
    return is_raw(path) or path.suffix.lower() in DEVELOPED_SUFFIXES


def check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise UnreadableError(path, f"it is {width}×{height}, over the limit of {limit}", "Reduce or crop it.")
    if min(width, height) < MIN_SIDE:
        raise UnreadableError(path, f"it is only {width}×{height}", f"Use pictures of at least {MIN_SIDE} px a side.")


def read_image(path: Path) -> np.ndarray:
    """Pixels of a PNG, JPEG, TIFF or WebP file: upright, RGB, in the file's own depth, without alpha.

    `FILE.mat/N` is the Nth frame of a MATLAB stack.
    """
    if is_frame(path):
        return read_frame(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(path, f"it cannot be read ({error.strerror})", "Check its name and place.") from error
    return decode_image(data, path)


def decode_image(data: bytes, path: Path) -> np.ndarray:
    """As `read_image`, from a file's bytes. `path` names it in errors."""
    check_size(path, *stored_size(io.BytesIO(data), path))
    if (pixels := decode_plain_png(data)) is not None:
        return pixels
    if data.startswith(_JPEG):
        _refuse_if_corrupt(data, path)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it is damaged or of an unsupported kind ({error})") from error
    if pixels is None:
        raise UnreadableError(path, "it is cut off or damaged")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise UnreadableError(path, f"it holds {pixels.dtype} samples", "Save it with 8 or 16 bits.")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)


def _refuse_if_corrupt(jpeg: bytes, path: Path) -> None:
    """OpenCV only prints libjpeg's warning, and returns a picture that is wrong from there on."""
    try:
        simplejpeg.decode_jpeg(jpeg, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        if _LOST_DATA.search(str(error)):
            raise UnreadableError(path, f"it is cut off or damaged ({error})") from error


def stored_size(file: BinaryIO, path: Path) -> tuple[int, int]:
    """Width and height from the header alone, so that an enormous picture is refused before it is decoded."""
    if (start := file.read(2)) not in _FORMATS:
        raise UnreadableError(path, "it is not a PNG, JPEG, TIFF or WebP picture" if start else "it is empty")
    file.seek(0)
    try:
        return _FORMATS[start](file).size
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadableError(path, f"it is damaged or of an unsupported kind ({error})") from error


def with_bits(pixels: np.ndarray, bits: int) -> np.ndarray:
    """In 8 or 16 bits, with white kept white; the same array if it has that depth."""
    if 8 * pixels.itemsize == bits:
        return pixels
    return pixels * np.uint16(257) if bits == 16 else cv2.convertScaleAbs(pixels, alpha=1 / 257)


def shrink(image: np.ndarray, long_side: int) -> np.ndarray:
    """An area-averaged copy no longer than `long_side`; the same array if it is that small already."""
    height, width = image.shape[:2]
    scale = long_side / max(width, height)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # OpenCV halves an even-sized picture several times faster than it averages by any other factor.
    while image.shape[1] >= 2 * size[0] and image.shape[1] % 2 == image.shape[0] % 2 == 0:
        image = halve(image)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 block; an odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def to_grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
