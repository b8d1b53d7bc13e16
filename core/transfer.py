"""Between stored pixels and linear light.

Two array forms are used throughout:

- *pixels*: (height, width, 3) RGB, uint8 or uint16 over the type's whole range, in an `Encoding`;
- *planes*: (3, height, width) linear RGB, uint16 with white at 65535.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from twinshot.core.jit import kernel
from twinshot.core.recipe import Encoding as Encoding

WHITE = 65535


def srgb_to_linear(encoded: ArrayLike) -> np.ndarray:
    """IEC 61966-2-1, on values from 0 to 1."""
    value = np.asarray(encoded)
    return np.where(value <= 0.04045, value / 12.92, ((np.maximum(value, 0) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(linear: ArrayLike) -> np.ndarray:
    """IEC 61966-2-1, on values from 0 to 1."""
    value = np.asarray(linear)
    return np.where(value <= 0.0031308, value * 12.92, 1.055 * np.maximum(value, 0) ** (1 / 2.4) - 0.055)


def pixel_type(bits: int) -> np.dtype:
    """uint8 or uint16, for 8 or 16 `bits`."""
    return np.dtype(f"uint{bits}")


@cache
def recoding_table(from_bits: int, from_encoding: Encoding, bits: int, encoding: Encoding) -> np.ndarray:
    """The stored value in one depth and encoding for every stored value in another."""
    level = np.linspace(0, 1, 2**from_bits)
    if from_encoding != encoding:
        level = linear_to_srgb(level) if encoding == "srgb" else srgb_to_linear(level)
    return np.round(level * (2**bits - 1)).astype(pixel_type(bits))


def recode(pixels: np.ndarray, from_encoding: Encoding, bits: int, encoding: Encoding) -> np.ndarray:
    """Pixels in another depth or encoding; the same array if neither changes."""
    if (8 * pixels.itemsize, from_encoding) == (bits, encoding):
        return pixels
    return recoding_table(8 * pixels.itemsize, from_encoding, bits, encoding)[pixels]


def encode(planes: np.ndarray, bits: int, encoding: Encoding, out: np.ndarray | None = None) -> np.ndarray:
    """Planes to pixels."""
    if out is None:
        out = np.empty((*planes.shape[1:], 3), pixel_type(bits))
    _interleave(planes, recoding_table(16, "linear", bits, encoding), out)
    return out


def decode(pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Pixels to planes."""
    return recoding_table(8 * pixels.itemsize, encoding, 16, "linear")[np.ascontiguousarray(pixels.transpose(2, 0, 1))]


def to_light(pixels: np.ndarray, encoding: Encoding = "srgb") -> np.ndarray:
    """Pixels to float32 linear light of the same shape, with white at 1."""
    return (recoding_table(8 * pixels.itemsize, encoding, 16, "linear") / np.float32(WHITE))[pixels]


def from_light(light: np.ndarray, bits: int = 8, encoding: Encoding = "srgb") -> np.ndarray:
    """The inverse of `to_light`, clipping what is out of range."""
    return recode((light.clip(0, 1) * WHITE + 0.5).astype(np.uint16), "linear", bits, encoding)


@kernel
def _interleave(planes: np.ndarray, table: np.ndarray, pixels: np.ndarray) -> None:
    for y in range(planes.shape[1]):
        red, green, blue, row = planes[0, y], planes[1, y], planes[2, y], pixels[y].reshape(-1)
        for x in range(planes.shape[2]):
            row[3 * x] = table[red[x]]
            row[3 * x + 1] = table[green[x]]
            row[3 * x + 2] = table[blue[x]]
