"""Registration from coarse to fine, and the judgement of whether it succeeded."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.geometry import Size, corners, distance_px, project
from twinshot.calibration.registration.coarse import first_guesses
from twinshot.calibration.registration.models import MIN_CORRELATION, Fit, fit_model
from twinshot.calibration.registration.pyramid import Pyramid
from twinshot.calibration.registration.result import Registration, Residuals
from twinshot.calibration.registration.tiles import Tiles, measure_tiles
from twinshot.core.images import to_grey
from twinshot.core.transfer import WHITE, srgb_to_linear
from twinshot.core.workers import parallel_map

_FINEST_PIXELS = 6_000_000  # More adds time, and no accuracy that a release could show.
_THREADED_PIXELS = 1_000_000  # For less, starting threads costs more than it saves.
_COARSEST_SIDE = 280
_SHORTEST_SIDE = 32
_SAME_SCALE = 0.04  # Frames this close in size are taken as crops of each other.
_AGREEING_CORRELATION = 0.55
_FAINT_CORRELATION = 0.25
_SURE_CORRELATION = 0.85
_JUMP_PX = 0.15
_MIN_AGREEING_SHARE = 0.08
_MAX_UNCERTAINTY_PX = 0.5  # At the finest level used.
_NEGLIGIBLE_PX = 0.005


def register(target: np.ndarray, degraded: np.ndarray) -> Registration | None:
    """Register two grey or RGB pictures, uint8 or uint16. `None` if they are flat, unrelated or too far apart."""
    greys = list((parallel_map if target.size > 3 * _THREADED_PIXELS else map)(_linear_grey, (target, degraded)))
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
    linear = srgb_to_linear(np.linspace(0, 1, 256**grey.itemsize))
    # A dark picture is brightened, or rounding would take its detail.
    table = (WHITE * np.minimum(linear / (2 * linear[grey[::4, ::4].max()] + 1e-6), 1)).round().astype(np.uint16)
    return cv2.LUT(grey, table) if grey.itemsize == 1 else table[grey]


def _bands(target: Pyramid, moving: Pyramid, level: int) -> list[np.ndarray]:
    each = parallel_map if max(target.pixels_to_reach(level), moving.pixels_to_reach(level)) > _THREADED_PIXELS else map
    return list(each(lambda pyramid: pyramid.band(level), (target, moving)))


def _register_pyramids(target: Pyramid, moving: Pyramid) -> Registration | None:
    finest = max(math.ceil(math.log(math.prod(target.shape) / _FINEST_PIXELS, 4)), 0)
    coarsest = math.ceil(math.log2(max(target.shape) / _COARSEST_SIDE))
    coarsest = max(min(coarsest, int(math.log2(min(*target.shape, *moving.shape) / _SHORTEST_SIDE))), 0)
    for guess in first_guesses(*_bands(target, moving, coarsest)):
        if found := _descend(target, moving, guess, coarsest, min(finest, coarsest)):
            return found
    return None


@dataclass(frozen=True, eq=False)
class _Answer:
    """What one level of the pyramids says, in its own pixels."""

    level: int
    size: Size
    fit: Fit
    tiles: Tiles

    def at(self, level: int) -> np.ndarray:
        scale = 2.0 ** (self.level - level)
        return np.diag([scale, scale, 1]) @ self.fit.homography @ np.diag([1 / scale, 1 / scale, 1])

    @property
    def typical_correlation(self) -> float:
        return float(np.median(self.tiles.correlation[self.tiles.inside])) if self.tiles.inside.any() else 0.0

    def overrules(self, finer: "_Answer") -> bool:
        """Strong blur turns fine detail over, which then matches best in the wrong place."""
        jump_px = distance_px(self.fit.homography, finer.at(self.level), self.size)
        is_sure = self.typical_correlation > max(_AGREEING_CORRELATION, 1.2 * finer.typical_correlation)
        return is_sure and jump_px > max(_JUMP_PX, 4 * self.fit.uncertainty_px)


def _descend(target: Pyramid, moving: Pyramid, guess: np.ndarray, coarsest: int, finest: int) -> Registration | None:
    def answer(level: int, start: np.ndarray, *, first: bool = False) -> _Answer | None:
        fixed, moved = _bands(target, moving, level)
        refined = _refine(fixed, moved, start, first=first, last=level == finest)
        return _Answer(level, (fixed.shape[1], fixed.shape[0]), *refined) if refined else None

    if (best := answer(coarsest, guess, first=True)) is None:
        return None
    agreed = _agree(best.tiles, _AGREEING_CORRELATION)
    if agreed and best.typical_correlation < _SURE_CORRELATION and min(best.size) >= 4 * _SHORTEST_SIDE:
        coarser = answer(coarsest + 1, best.at(coarsest + 1), first=True)
        if coarser and coarser.overrules(best):
            return _conclude(target, moving, coarser)
    for level in range(coarsest - 1, finest - 1, -1):
        finer = answer(level, best.at(level))
        # Under noise a fine level may match little but the sensor's own pattern; the coarser answer then stands.
        if finer is None or not _agree(finer.tiles, _FAINT_CORRELATION) or best.overrules(finer):
            break
        if finer.fit.uncertainty_px > 4 * best.fit.uncertainty_px:
            break
        best, agreed = finer, agreed or _agree(finer.tiles, _AGREEING_CORRELATION)
        if not agreed:
            break
    return _conclude(target, moving, best) if agreed else None


def _conclude(target: Pyramid, moving: Pyramid, answer: _Answer) -> Registration | None:
    tiles, fit = answer.tiles, _simplest(answer.fit, answer.tiles, answer.size)
    if fit.uncertainty_px > _MAX_UNCERTAINTY_PX:
        return None
    from_target, to_input = target.to_frame(answer.level), moving.to_frame(answer.level)
    homography, scale = to_input @ fit.homography @ np.linalg.inv(from_target), float(to_input[0, 0])
    offsets = tiles.credible_offsets(fit.homography) * scale
    offsets[tiles.correlation <= MIN_CORRELATION] = np.nan
    correlation = np.where(tiles.inside, tiles.correlation, np.nan)
    residuals = Residuals(project(from_target, tiles.centres), offsets, correlation)
    return Registration(homography / homography[2, 2], fit.model, fit.uncertainty_px * scale, residuals, target.size)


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
    return count >= max(_MIN_AGREEING_SHARE * textured, 0.04 * tiles.inside.size, 4)


def _simplest(fit: Fit, tiles: Tiles, size: Size) -> Fit:
    """The simplest model that differs from `fit` by no more than its own error explains."""
    for model in ("shift", "similarity"):
        simpler = fit_model(tiles, fit.homography, size, model, 0)
        allowed_px = max(1.2 * fit.uncertainty_px, _NEGLIGIBLE_PX)
        if simpler and distance_px(simpler.homography, fit.homography, size) <= allowed_px:
            return simpler
    return fit
