"""Registration from coarse to fine, and the judgement of whether it succeeded."""

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from twinshot.calibration.geometry import Size, corners, distance_px, project, rescaled, scaling, shift_px
from twinshot.calibration.registration.coarse import first_guesses
from twinshot.calibration.registration.models import MIN_CORRELATION, Fit, Model, fit_model
from twinshot.calibration.registration.pyramid import Pyramid
from twinshot.calibration.registration.tiles import Tiles, measure_tiles
from twinshot.core.images import to_grey
from twinshot.core.transfer import recoding_table
from twinshot.core.workers import parallel_map

_FINEST_PIXELS = 6_000_000  # More adds time, and no accuracy that a release could show.
_COARSEST_SIDE = 280
_SHORTEST_SIDE = 32
_SAME_SCALE = 0.04  # Frames this close in size are taken as crops of each other.
_AGREEING_CORRELATION = 0.55
_FAINT_CORRELATION = 0.25
_MIN_AGREEING_SHARE = 0.15
_MAX_UNCERTAINTY_PX = 0.5  # At the finest level used.
_NEGLIGIBLE_PX = 0.005


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a registration leaves, on a (rows, columns) grid of tiles over the target: moved leaves, and parallax."""

    centres: np.ndarray
    """(rows, columns, 2), in target pixels."""
    offset_px: np.ndarray
    """(rows, columns, 2), in input pixels; NaN where the tile cannot be matched."""
    correlation: np.ndarray
    """Of fine detail, from −1 to 1; NaN outside the common area."""


@dataclass(frozen=True, eq=False)
class Registration:
    homography: np.ndarray
    """3×3, from target pixels to input pixels."""
    model: Model
    uncertainty_px: float
    residuals: Residuals
    target_size: Size

    @property
    def shift_px(self) -> float:
        """How far the frames lie apart, as a root mean square over the target."""
        return shift_px(self.homography, self.target_size)

    def enlarged(self, step: int) -> "Registration":
        """The registration of two previews, restated for their frames."""
        left = self.residuals
        residuals = replace(left, centres=project(scaling(step), left.centres), offset_px=left.offset_px * step)
        size = self.target_size[0] * step, self.target_size[1] * step
        return Registration(rescaled(self.homography, step), self.model, self.uncertainty_px * step, residuals, size)

    def to_json(self) -> dict[str, Any]:
        left = np.linalg.norm(self.residuals.offset_px, axis=2)
        return {
            "homography": self.homography.tolist(),
            "model": self.model,
            "shift_px": self.shift_px,
            "uncertainty_px": self.uncertainty_px,
            "residual_px": dict(zip(("median", "p95"), np.nanpercentile(left, [50, 95]).tolist(), strict=True)),
            "matched_share": float(np.isfinite(left).mean()),
        }


def register(target: np.ndarray, degraded: np.ndarray) -> Registration | None:
    """Register two grey or RGB pictures, uint8 or uint16. `None` if they are flat, unrelated or too far apart."""
    greys = list(parallel_map(_linear_grey, (target, degraded)))
    ratios = np.array(degraded.shape[:2]) / target.shape[:2]
    # Frames of different size are either crops of each other, or a reduced copy that may have lost a border too.
    scales = [1.0] if (np.abs(ratios - 1) < _SAME_SCALE).all() else [ratios[1], 1.0, ratios[0]]
    for scale in dict.fromkeys(round(float(scale), 3) for scale in scales):
        if (
            min(*(side * min(scale, 1) for side in greys[0].shape), *(side / max(scale, 1) for side in greys[1].shape))
            < 24
        ):
            continue
        if found := _register_pyramids(Pyramid(greys[0], max(1 / scale, 1)), Pyramid(greys[1], max(scale, 1))):
            return found
    return None


def _linear_grey(pixels: np.ndarray) -> np.ndarray:
    """Under a tone curve an edge's middle depends on its contrast, so haze would seem to move it."""
    grey = to_grey(pixels)
    table = recoding_table(8 * grey.itemsize, "srgb", 16, "linear")
    return cv2.LUT(grey, table) if grey.itemsize == 1 else table[grey]


def _register_pyramids(target: Pyramid, moving: Pyramid) -> Registration | None:
    finest = max(math.ceil(math.log(math.prod(target.shape) / _FINEST_PIXELS, 4)), 0)
    coarsest = math.ceil(math.log2(max(target.shape) / _COARSEST_SIDE))
    coarsest = max(min(coarsest, int(math.log2(min(*target.shape, *moving.shape) / _SHORTEST_SIDE))), 0)
    for guess in first_guesses(*parallel_map(lambda pyramid: pyramid.band(coarsest), (target, moving))):
        if found := _descend(target, moving, guess, coarsest, min(finest, coarsest)):
            return found
    return None


def _descend(target: Pyramid, moving: Pyramid, guess: np.ndarray, coarsest: int, finest: int) -> Registration | None:
    best: tuple[int, Fit, Tiles, Size] | None = None
    agreed = False
    for level in range(coarsest, finest - 1, -1):
        bands = tuple(parallel_map(lambda pyramid, level=level: pyramid.band(level), (target, moving)))  # type: ignore[misc]
        size = bands[0].shape[1], bands[0].shape[0]
        refined = _refine(bands[0], bands[1], guess, first=level == coarsest, last=level == finest)
        if refined is None:
            break
        fit, tiles = refined
        # Under noise or blur a fine level may match little but the sensor's own pattern; the coarser answer stands.
        if best and (not _agree(tiles, _FAINT_CORRELATION) or fit.uncertainty_px > 4 * best[1].uncertainty_px):
            break
        best, agreed = (level, fit, tiles, size), agreed or _agree(tiles, _AGREEING_CORRELATION)
        if not agreed and level < coarsest:
            return None
        guess = np.diag([2, 2, 1]) @ fit.homography @ np.diag([0.5, 0.5, 1])
    if best is None or not agreed:
        return None
    level, fit, tiles, size = best
    fit = _simplest(fit, tiles, size)
    if fit.uncertainty_px > _MAX_UNCERTAINTY_PX:
        return None
    from_target, to_input = target.to_frame(level), moving.to_frame(level)
    homography = to_input @ fit.homography @ np.linalg.inv(from_target)
    offsets = tiles.credible_offsets(fit.homography) * to_input[0, 0]
    offsets[tiles.correlation <= MIN_CORRELATION] = np.nan
    residuals = Residuals(
        project(from_target, tiles.centres), offsets, np.where(tiles.inside, tiles.correlation, np.nan)
    )
    return Registration(
        homography / homography[2, 2], fit.model, fit.uncertainty_px * to_input[0, 0], residuals, target.size
    )


def _refine(
    target: np.ndarray, moving: np.ndarray, guess: np.ndarray, *, first: bool, last: bool
) -> tuple[Fit, Tiles] | None:
    size = target.shape[1], target.shape[0]
    side = min(12 if max(size) <= _COARSEST_SIDE else 16 if max(size) <= 1000 else 32, (min(size) - 8) // 3)
    settled_px, step_px = 0.05 if last else 0.25, 1.0 if first else 0.3
    for attempt in range(8):
        tiles = measure_tiles(target, moving, guess, side)
        fit = fit_model(tiles, guess, size, "similarity", step_px) if first and attempt < 2 else None
        if fit is None:
            fit = fit_model(tiles, guess, size, "homography", step_px)
        if fit is None or fit.uncertainty_px > 2 * _MAX_UNCERTAINTY_PX:
            fit = fit_model(tiles, guess, size, "similarity", step_px)
        if fit is None or not _plausible(fit.homography, size):
            return None
        step_px, guess = distance_px(fit.homography, guess, size), fit.homography
        if step_px < max(settled_px, fit.uncertainty_px) and (attempt >= 2 or not first):
            break
    return (fit, tiles) if fit else None


def _plausible(homography: np.ndarray, size: Size) -> bool:
    """Whether a knocked tripod could have done it: every edge of the frame keeps roughly its length and direction."""
    before = corners(size)
    if not np.isfinite(homography).all() or (before @ homography[2, :2] + homography[2, 2] <= 0).any():
        return False
    edges, moved = (np.roll(points, 1, axis=0) - points for points in (before, project(homography, before)))
    return bool((np.linalg.norm(moved - edges, axis=1) < 0.25 * np.linalg.norm(edges, axis=1)).all())


def _agree(tiles: Tiles, correlation: float) -> bool:
    """Whether a good share of the frame matches, in patches larger than chance, a chart or a logo would give."""
    matching = (tiles.correlation > correlation).astype(np.uint8)
    neighbours = cv2.boxFilter(matching, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    count = int((matching & (neighbours >= 4)).sum())
    # A clipped sky or a blank wall can neither agree nor disagree.
    textured = int(np.count_nonzero(tiles.correlation))
    return count >= max(_MIN_AGREEING_SHARE * textured, 0.05 * tiles.inside.size, 4)


def _simplest(fit: Fit, tiles: Tiles, size: Size) -> Fit:
    """The simplest model that differs from `fit` by no more than its own error explains."""
    for model in ("shift", "similarity"):
        simpler = fit_model(tiles, fit.homography, size, model, 0)
        allowed_px = max(1.2 * fit.uncertainty_px, _NEGLIGIBLE_PX)
        if simpler and distance_px(simpler.homography, fit.homography, size) <= allowed_px:
            return simpler
    return fit
