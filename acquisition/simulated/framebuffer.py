"""A screen's pixels in an XWD file, as `Xvfb -fbdir` keeps them, and a screenless display that writes one."""

import struct
from pathlib import Path

import cv2
import numpy as np

from twinshot.calibration.geometry import Size
from twinshot.core.errors import TwinshotError
from twinshot.core.files import replacing

_HEADER = struct.Struct(">25I")
_LENGTH, _WIDTH, _HEIGHT, _BITS, _STRIDE, _COLOURS = 0, 4, 5, 11, 12, 19
_COLOUR_BYTES = 12


def read_xwd(path: Path) -> np.ndarray:
    """The screen, as (height, width, 3) uint8 RGB."""
    data = path.read_bytes()
    header = _HEADER.unpack(data[: _HEADER.size].ljust(_HEADER.size, b"\0"))
    if header[_BITS] != 32:
        raise TwinshotError(f"{path} is not a 24-bit frame buffer. Start Xvfb with -screen 0 WxHx24 -fbdir DIR.")
    start, height = header[_LENGTH] + _COLOUR_BYTES * header[_COLOURS], header[_HEIGHT]
    rows = np.frombuffer(data, np.uint8, height * header[_STRIDE], start).reshape(height, -1, 4)
    return cv2.cvtColor(rows[:, : header[_WIDTH]], cv2.COLOR_BGRA2RGB)


class FileDisplay:
    """A `Display` that only writes its frame buffer."""

    def __init__(self, path: Path, size: Size) -> None:
        self._path, self._size = path, size
        self.show(np.zeros((size[1], size[0], 3), np.uint8))

    def describe(self) -> tuple[str, Size]:
        """Its name, and its size in real pixels."""
        return "a simulated monitor", self._size

    def show(self, pixels: np.ndarray) -> None:
        """Fill it with (height, width, 3) uint8 sRGB pixels."""
        width, height = self._size
        fields = {_LENGTH: _HEADER.size, _WIDTH: width, _HEIGHT: height, _BITS: 32, _STRIDE: 4 * width}
        with replacing(self._path) as file:
            file.write(_HEADER.pack(*(fields.get(index, 0) for index in range(25))))
            file.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA).data)

    def close(self) -> None:
        """Give the screen back."""
        self._path.unlink(missing_ok=True)
