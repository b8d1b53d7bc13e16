"""Pictures as a coarse grid of cells, which is all that the coarse network sees or predicts.

A picture is its smooth cell means plus two bands of detail: the finest, and the rest. The network predicts new means
and a gain for each band. Its output is linear in those, so the squared error at full resolution follows from a few
sums per cell, and a training step costs the same for 20 megapixels as for one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from twinshot.core.images import shrink

GRID = 100
"""Cells along the long side."""
_SMALLEST_CELL_PX = 4
_SAMPLES = 8  # At most, along each side of a cell.


class CellStatistics(NamedTuple):
    """One picture's terms. Each is (..., 3, rows, columns); the last three are mean products of its bands."""

    mean: Tensor
    darkest: Tensor
    fine_fine: Tensor
    fine_rest: Tensor
    rest_rest: Tensor


class CrossProducts(NamedTuple):
    """Mean products of a band of the input with one of the target."""

    fine_fine: Tensor
    fine_rest: Tensor
    rest_fine: Tensor
    rest_rest: Tensor


class Correction(NamedTuple):
    """What the coarse network predicts for each cell: a new mean, and a gain for each band of detail."""

    mean: Tensor
    fine_gain: Tensor
    rest_gain: Tensor


def split_terms(summary: Tensor) -> tuple[CellStatistics, CellStatistics, CrossProducts]:
    """The input's, the target's and those of both."""
    return CellStatistics(*summary[:5]), CellStatistics(*summary[5:10]), CrossProducts(*summary[10:])


def summarise(pictures: Sequence[Iterable[np.ndarray]], grids: Sequence[int] = (GRID,)) -> list[Tensor]:
    """A (terms, 3, rows, columns) summary for each grid, from the planes of an input, or of an input and its target."""
    by_grid: list[list[np.ndarray]] = [[] for _ in grids]
    for planes in zip(*pictures, strict=True):
        prepared = [(plane, _finest(plane), shrink(plane, _SAMPLES * GRID)) for plane in planes]
        for channels, grid in zip(by_grid, grids, strict=True):
            channels.append(_channel_terms(prepared, grid))
    return [torch.from_numpy(np.stack(channels, 1)) for channels in by_grid]


def _finest(plane: np.ndarray) -> np.ndarray:
    blurred = cv2.GaussianBlur(plane, (3, 3), 0)
    return cv2.subtract(plane, blurred, dst=blurred)


def _channel_terms(prepared: list[tuple[np.ndarray, np.ndarray, np.ndarray]], cells: int) -> np.ndarray:
    height, width = prepared[0][0].shape
    cell = max(max(width, height) / GRID, _SMALLEST_CELL_PX) * GRID / cells
    grid, per_cell = (max(round(width / cell), 6), max(round(height / cell), 6)), min(round(cell), _SAMPLES)
    size = grid[0] * per_cell, grid[1] * per_cell

    def cell_means(samples: np.ndarray) -> np.ndarray:
        return cv2.resize(samples, grid, interpolation=cv2.INTER_AREA)

    terms, bands = [], []
    for plane, finest, small in prepared:
        values, fine = (cv2.resize(whole, size, interpolation=cv2.INTER_NEAREST_EXACT) for whole in (plane, finest))
        means = cell_means(small)
        rest = values - cv2.resize(means, size) - fine
        darkest = values.reshape(grid[1], per_cell, -1).min(axis=1).T.reshape(grid[0], per_cell, -1).min(axis=1).T
        terms += [means, darkest, cell_means(fine * fine), cell_means(fine * rest), cell_means(rest * rest)]
        bands.append((fine, rest))
    if len(bands) == 2:
        terms += [cell_means(seen * wanted) for seen in bands[0] for wanted in bands[1]]
    return np.stack(terms)


def squared_errors(summary: Tensor, correction: Correction) -> Tensor:
    """The corrected picture's mean squared error in each cell and channel."""
    (seen, wanted, both), (mean, fine, rest) = split_terms(summary), correction
    return (
        (mean - wanted.mean) ** 2
        + (wanted.fine_fine + 2 * wanted.fine_rest + wanted.rest_rest)
        + fine * (fine * seen.fine_fine + 2 * rest * seen.fine_rest - 2 * (both.fine_fine + both.fine_rest))
        + rest * (rest * seen.rest_rest - 2 * (both.rest_fine + both.rest_rest))
    ).clamp(min=0)


def apply_correction(planes: np.ndarray, means: Tensor, correction: Correction) -> None:
    """Changes (3, height, width) planes, whose cells have these `means`, in place."""
    size = planes.shape[:0:-1]
    for plane, old, new, fine, rest in zip(planes, *(part.numpy() for part in (means, *correction)), strict=True):
        finest, field = _finest(plane), cv2.resize(fine - rest, size)
        finest *= field
        plane -= cv2.resize(old, size, dst=field)
        plane *= cv2.resize(rest, size, dst=field)
        plane += cv2.resize(new, size, dst=field)
        plane += finest
