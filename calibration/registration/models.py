"""Fitting a shift, a similarity or a homography to the tiles, robustly."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from twinshot.calibration.geometry import Size, lattice
from twinshot.calibration.registration.tiles import Tiles
from twinshot.core.jit import kernel

Model = Literal["shift", "similarity", "homography"]

# Each model's free directions among the first eight entries of a homography, row by row.
_ENTRIES = np.eye(8)
_BASES: dict[Model, np.ndarray] = {
    "shift": _ENTRIES[[2, 5]].T,
    "similarity": np.array([_ENTRIES[2], _ENTRIES[5], _ENTRIES[0] + _ENTRIES[4], _ENTRIES[3] - _ENTRIES[1]]).T,
    "homography": _ENTRIES,
}
_IDENTITY = np.eye(3).ravel()[:8]
MIN_CORRELATION = 0.25
_FLOOR_PX = 0.04  # No tile is trusted further than this, however clean: leaves move, and lenses breathe.


@dataclass(frozen=True, eq=False)
class Fit:
    """A motion model fitted to the tiles. Its 3×3 `homography` is in the pixels of their pyramid level."""

    model: Model
    homography: np.ndarray
    uncertainty_px: float
    """The standard error of the mapped position, as a root mean square over the frame."""


def fit_model(tiles: Tiles, start: np.ndarray, size: Size, model: Model, spread_px: float) -> Fit | None:
    """Reweighted Gauss-Newton from `start`, whose error is about `spread_px`. `None` if too few tiles agree."""
    usable = (tiles.correlation > MIN_CORRELATION) & (tiles.information[..., 0] > 0)
    basis = _BASES[model]
    if usable.sum() < basis.shape[1] // 2 + 1:
        return None
    unit = max(size) / 2
    to_unit = np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, unit]]) / unit
    centres, found = ((points[usable] - np.array(size) / 2) / unit for points in (tiles.centres, tiles.found))
    information = tiles.information[usable] * unit**2
    entries = to_unit @ start @ np.linalg.inv(to_unit)
    entries = entries.ravel()[:8] / entries[2, 2]
    entries = _IDENTITY + basis @ (basis.T @ (entries - _IDENTITY) / (basis**2).sum(axis=0))

    # The tolerance narrows step by step, so that a poor start does not make outliers of all the tiles.
    for floor in [floor for floor in (spread_px, spread_px / 3, spread_px / 9) if floor > _FLOOR_PX] + [_FLOOR_PX] * 2:
        normal, gradient, scatter = np.zeros((8, 8)), np.zeros(8), np.zeros((8, 8))
        _accumulate(entries, centres, found, information, (floor / unit) ** 2, normal, gradient, scatter)
        reduced = basis.T @ normal @ basis
        inverse = basis @ np.linalg.inv(reduced + np.eye(len(reduced)) * (1e-9 * np.trace(reduced) + 1e-9)) @ basis.T
        entries = entries + inverse @ gradient

    # The sandwich estimate follows the tiles' real scatter; `inverse` alone guards the case of very few tiles.
    covariance = inverse @ scatter @ inverse + inverse * (basis.shape[1] / usable.sum())
    x, y = ((lattice(size, 6) - np.array(size) / 2) / unit).T
    zero, one = np.zeros_like(x), np.ones_like(x)
    jacobian = np.hstack([[x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]])
    variance = ((covariance @ jacobian) * jacobian).sum() / len(x)
    homography = np.linalg.inv(to_unit) @ np.append(entries, 1).reshape(3, 3) @ to_unit
    return Fit(model, homography / homography[2, 2], float(np.sqrt(max(variance, 0)) * unit))


@kernel
def _accumulate(
    h: np.ndarray,
    centres: np.ndarray,
    found: np.ndarray,
    information: np.ndarray,
    floor: float,
    normal: np.ndarray,
    gradient: np.ndarray,
    scatter: np.ndarray,
) -> None:
    du, dv, pull = np.zeros(8), np.zeros(8), np.zeros(8)
    for tile in range(len(centres)):
        x, y = centres[tile, 0], centres[tile, 1]
        w = 1 / (h[6] * x + h[7] * y + 1)
        u, v = (h[0] * x + h[1] * y + h[2]) * w, (h[3] * x + h[4] * y + h[5]) * w
        du[0], du[1], du[2], du[6], du[7] = x * w, y * w, w, -u * x * w, -u * y * w
        dv[3], dv[4], dv[5], dv[6], dv[7] = x * w, y * w, w, -v * x * w, -v * y * w
        # The information of the tile's covariance plus `floor` on the diagonal.
        xx, xy, yy = information[tile, 0], information[tile, 1], information[tile, 2]
        determinant = max(xx * yy - xy * xy, 0.0)
        shrink = 1 / (1 + floor * (xx + yy) + floor * floor * determinant)
        xx, xy, yy = (xx + floor * determinant) * shrink, xy * shrink, (yy + floor * determinant) * shrink
        off_u, off_v = found[tile, 0] - u, found[tile, 1] - v
        pull_u, pull_v = xx * off_u + xy * off_v, xy * off_u + yy * off_v
        weight = 1 / (1 + (pull_u * off_u + pull_v * off_v) / 6)  # Cauchy
        for i in range(8):
            pull[i] = weight * (du[i] * pull_u + dv[i] * pull_v)
            gradient[i] += pull[i]
        for i in range(8):
            along_u, along_v = weight * (xx * du[i] + xy * dv[i]), weight * (xy * du[i] + yy * dv[i])
            for j in range(8):
                normal[i, j] += along_u * du[j] + along_v * dv[j]
                scatter[i, j] += pull[i] * pull[j]
