"""A photograph, RAW or developed, behind one interface, and the development that both frames of a pair share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from twinshot.core.exif import Exif
from twinshot.core.images import halve
from twinshot.core.transfer import WHITE, Encoding, decode, encode, pixel_type, recode
from twinshot.core.workers import parallel_each, strips


@dataclass(frozen=True, eq=False)
class Development:
    """From a frame's native colours to linear sRGB: multiply by `gains`, clip at 1, multiply by `matrix`.

    The smallest gain is 1 and the matrix keeps greys grey, so whatever the sensor clipped comes out neutral.
    """

    gains: np.ndarray = field(default_factory=lambda: np.ones(3))
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def changes_nothing(self) -> bool:
        """Whether the gains are 1 and the matrix is the identity."""
        return bool((self.gains == 1).all() and (self.matrix == np.eye(3)).all())

    def apply(self, native: np.ndarray) -> np.ndarray:
        """On (..., 3) colours from 0 to 1; the result is not clipped."""
        return np.minimum(native * self.gains, 1) @ self.matrix.T


NATIVE = Development()


class Frame(ABC):
    """An upright picture. Its native colours are the camera's for a RAW, and linear sRGB for a developed file."""

    width: int
    height: int
    exif: Exif
    as_shot: Development
    is_raw: bool
    daylight_gains: np.ndarray | None = None
    """The camera's balance for D65, where known."""
    balance_source: Literal["as-shot", "daylight"] = "as-shot"
    """Where the gains of `as_shot` come from: "daylight" if a RAW file records no balance that can be used."""
    conversion: str = ""
    """What reading did to the values, such as "Adobe RGB (1998) to sRGB" or "12 to 16 bits". Empty if nothing."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, in pixels."""
        return self.width, self.height

    @abstractmethod
    def window(self, development: Development, columns: range, rows: range) -> np.ndarray:
        """A part of the picture, as planes."""

    @abstractmethod
    def preview(self, development: Development, step: int) -> np.ndarray:
        """8-bit sRGB pixels that each cover `step` × `step` of the frame's; `step` is a power of two."""

    def step_for(self, long_side: int) -> int:
        """The largest preview step that leaves at least `long_side` pixels."""
        return 1 << max((max(self.size) // long_side).bit_length() - 1, 0)

    def planes(self, development: Development) -> np.ndarray:
        """The whole picture, as planes."""
        planes = np.empty((3, self.height, self.width), np.uint16)

        def fill(rows: range) -> None:
            planes[:, rows.start : rows.stop] = self.window(development, range(self.width), rows)

        parallel_each(fill, strips(self.height))
        return planes

    def window_pixels(
        self, development: Development, columns: range, rows: range, bits: int, encoding: Encoding
    ) -> np.ndarray:
        """A part of the picture, as pixels."""
        return encode(self.window(development, columns, rows), bits, encoding)

    def pixels(self, development: Development, bits: int = 8, encoding: Encoding = "srgb") -> np.ndarray:
        """The whole picture, as pixels."""
        pixels = np.empty((self.height, self.width, 3), pixel_type(bits))

        def fill(rows: range) -> None:
            pixels[rows.start : rows.stop] = self.window_pixels(development, range(self.width), rows, bits, encoding)

        parallel_each(fill, strips(self.height))
        return pixels


class RgbFrame(Frame):
    """A picture with three colours at every pixel: a developed file, or a RAW that LibRaw has demosaiced."""

    def __init__(
        self,
        stored: np.ndarray,
        encoding: Encoding = "srgb",
        exif: Exif | None = None,
        camera: Development | None = None,
    ) -> None:
        self.stored, self.encoding, self.exif = stored, encoding, exif or Exif()
        self.height, self.width = stored.shape[:2]
        self.as_shot, self.is_raw = camera or NATIVE, camera is not None

    def window(self, development: Development, columns: range, rows: range) -> np.ndarray:
        """A part of the picture, as planes."""
        planes = decode(self.stored[rows.start : rows.stop, columns.start : columns.stop], self.encoding)
        if development.changes_nothing:
            return planes
        balanced = np.minimum(planes * development.gains.astype(np.float32)[:, None, None], WHITE)
        mixed = np.tensordot(development.matrix.astype(np.float32), balanced, axes=1)
        return (mixed.clip(0, WHITE) + 0.5).astype(np.uint16)

    def window_pixels(
        self, development: Development, columns: range, rows: range, bits: int, encoding: Encoding
    ) -> np.ndarray:
        """A part of the picture, as pixels."""
        if not development.changes_nothing:
            return super().window_pixels(development, columns, rows, bits, encoding)
        return recode(self.stored[rows.start : rows.stop, columns.start : columns.stop], self.encoding, bits, encoding)

    def preview(self, development: Development, step: int) -> np.ndarray:
        """8-bit sRGB pixels that each cover `step` × `step` of the frame's."""
        stored = self.stored
        for _ in range(step.bit_length() - 1):
            stored = halve(stored)
        if development.changes_nothing:
            return recode(stored, self.encoding, 8, "srgb")
        return RgbFrame(stored, self.encoding).pixels(development)
