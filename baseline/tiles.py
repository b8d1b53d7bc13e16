"""Parts of a picture: tiles that cover it, and a few squares that stand for it."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

Crop = tuple[slice, slice]
"""Rows and columns."""
CropRestorer = Callable[[Crop], np.ndarray]
"""Restores a part of one picture, as (3, height, width) float32 with white at 1, not yet clipped."""

SAMPLED_PIXELS = 2**20
_SQUARE = 512
_TILE = 832
_ALIGNMENT = 32  # A network's strides then meet the same pixels in every tile.


def to_planes(pixels: np.ndarray) -> np.ndarray:
    """(3, height, width) float32 with white at 1, in the pixels' own encoding."""
    return np.multiply(pixels.transpose(2, 0, 1), np.float32(1 / np.iinfo(pixels.dtype).max), order="C")


def to_pixels(planes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The inverse of `to_planes`. Values outside 0 to 1 are clipped."""
    levels = planes.clip(0, 1)
    levels *= np.iinfo(dtype).max
    levels += 0.5
    return np.stack(list(levels.astype(dtype)), axis=-1)


def squares(shape: tuple[int, ...], rng: np.random.Generator | None = None) -> list[Crop]:
    """A small picture whole, and of a large one a square in each quarter: in its middle, or with `rng` anywhere."""
    if shape[0] * shape[1] <= SAMPLED_PIXELS:
        return [(slice(0, shape[0]), slice(0, shape[1]))]

    def within(half: int, side: int) -> slice:
        length = min(_SQUARE, side // 2)
        start = half * (side // 2) + int((side // 2 - length) * (rng.random() if rng else 0.5))
        return slice(start, start + length)

    return [(within(row, shape[0]), within(column, shape[1])) for row in (0, 1) for column in (0, 1)]


def with_margin(crop: Crop, margin: int, shape: tuple[int, ...]) -> tuple[Crop, Crop]:
    """The crop grown as far as the picture allows, and where the crop lies in that."""
    rows, columns = (
        slice(max(part.start - margin, 0), min(part.stop + margin, side))
        for part, side in zip(crop, shape, strict=False)
    )
    inner_rows, inner_columns = (
        slice(part.start - grown.start, part.stop - grown.start)
        for part, grown in zip(crop, (rows, columns), strict=True)
    )
    return (rows, columns), (inner_rows, inner_columns)


def stitch(restore: CropRestorer, like: np.ndarray, overlap: int, tile_side: int | None = None) -> np.ndarray:
    """The whole picture's pixels. Each tile fades in over `overlap` pixels of those above it and to its left."""
    pixels = np.empty_like(like)
    for rows in _spans(like.shape[0], overlap, tile_side or _TILE):
        band = np.empty_like(like[rows])
        for columns in _spans(like.shape[1], overlap, tile_side or _TILE):
            tile = to_pixels(restore((rows, columns)), like.dtype)
            _lay(tile.swapaxes(0, 1), band.swapaxes(0, 1)[columns], overlap if columns.start else 0)
        _lay(band, pixels[rows], overlap if rows.start else 0)
    return pixels


def _lay(new: np.ndarray, place: np.ndarray, overlap: int) -> None:
    weight = np.linspace(0, 1, overlap, dtype=np.float32)[:, None, None]
    place[:overlap] = weight * new[:overlap] + (1 - weight) * place[:overlap] + 0.5
    place[overlap:] = new[overlap:]


def _spans(side: int, overlap: int, tile_side: int) -> list[slice]:
    count = math.ceil(side / tile_side)
    edges = [side * number // count // _ALIGNMENT * _ALIGNMENT for number in range(count)]
    return [slice(max(start - overlap, 0), stop) for start, stop in pairwise([*edges, side])]
