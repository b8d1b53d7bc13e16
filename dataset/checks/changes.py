"""Evidence that a scene changed between two frames. Each kind is a map on a grid of cells, and is strong from 1.

- New edges: the input has sharp edges that do not run along the target's.
- Lost edges: the target has edges that the input lacks, although the view is good all around them.
- Other colour: a solid patch of the input has another colour than the rest of the pair predicts, and a sharp outline.

Each leaves out what the degradation itself can cause.
"""

from collections.abc import Collection
from functools import cached_property, reduce

import cv2
import numpy as np

from twinshot.calibration.edges import compare_edges
from twinshot.calibration.haze import detail
from twinshot.calibration.miniature import Overlay
from twinshot.core.degradations.profile import Effect

_CELLS = 120  # Along the long side.
_BORDER_PX = 4
_VISIBLE = 1.0  # The power of an edge that is only just seen.
_SOFT = 0.08  # Up to this share of its power in the finest detail, an edge may be a wisp of haze.
_STRONG_NEW, _STRONG_LOST = 0.38, 0.2
_PROCESSED = 1.6
_LAMP, _BLOWN = 235, 253
_MUCH = 0.05  # Of the frame. Less may be a white object.
_PATCH_LEVELS, _PATCH_SPREADS = 4, 3.5  # A patch is off by more than these levels plus so many times the usual error.
_PATCH_CELLS = 20
_HAZE_TINT = 2.5  # Levels by which haze usually differs in colour between sun and shade.
_RELATED = 0.6  # From this correlation, a patch shows the same thing in another light.
_SHARP_STEP, _SHARPER_THAN_HAZE = 0.4, 0.5  # The share of a patch's difference that arises from cell to cell.
_SAME = 0.8  # From this correlation of its edges, a cell has not changed.
_CHROMA = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)
_SQUARE = np.ones((3, 3), np.uint8)


class Changes:
    """The comparison of an overlay's frames. `blur_px` is the input's blur over the target's, in its pixels."""

    def __init__(self, overlay: Overlay, effects: Collection[Effect], blur_px: float) -> None:
        self._effects, (height, width) = set(effects), overlay.target.shape[:2]
        self.cell_px = max(round(max(height, width) / _CELLS), 3)
        self.grid = width // self.cell_px, height // self.cell_px
        self._pictures = _comparable(overlay, effects, blur_px)
        border = np.ones((2 * _BORDER_PX + 1,) * 2, np.uint8)
        inside = cv2.erode(overlay.common * np.uint8(255), border, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        self._inside = self._usable = self.cells(inside) > 230
        # Near what is blown out in one frame, even in one channel, the frames cannot be compared.
        brightest = _largest(cv2.max(*overlay.pixels))
        if (blown := self.cells((brightest >= _BLOWN) * np.uint8(255))).mean() > _MUCH * 255:
            self._inside = self._usable = self._inside & (cv2.dilate(blown, _SQUARE) < 64)
        if "glare" in effects:
            lamps = self.cells((cv2.max(*overlay.pixels)[..., 1] > _LAMP).astype(np.float32)) > 0
            self._usable = self._inside & (cv2.GaussianBlur(lamps.astype(np.float32), (0, 0), 2.5) < 0.03)
        self._edges = compare_edges(*self._pictures)
        self._powers = target, degraded, shared = [cv2.blur(self.cells(each), (3, 3)) for each in self._edges[:3]]
        unexplained = (degraded - shared * shared / (target + 1e-3))[self._usable]
        # Where the degradation is grain or drops, most of the frame shows how much of it there is.
        rank = 75 if self._effects & {"noise", "drops"} else 5
        self._noise = float(np.percentile(unexplained, rank)) if unexplained.size else 0.0

    def cells(self, image: np.ndarray) -> np.ndarray:
        """The mean of each cell of a picture of the overlay's size."""
        columns, rows = self.grid
        whole = image[: rows * self.cell_px, : columns * self.cell_px]
        return cv2.resize(whole, self.grid, interpolation=cv2.INTER_AREA)

    @cached_property
    def details(self) -> list[np.ndarray]:
        """The texture of the target and of the input, in grey."""
        return [detail(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)) for each in self._pictures]

    def new_edges(self) -> np.ndarray:
        """Where the input has sharp edges of its own."""
        edges, soft = self._edges, _SOFT if "veil" in self._effects else _SOFT / 4
        sharp = cv2.addWeighted(edges.input_power, 1, edges.input_slope, -soft, -self._noise).clip(0)
        # What removes noise or corrects colour, in a camera or afterwards, leaves small edges of its own.
        strong = _STRONG_NEW * (_PROCESSED if self._effects & {"noise", "colour"} else 1)
        return self._unmatched(sharp / np.float32(_VISIBLE + 2 * self._noise), 2) / strong

    def lost_edges(self) -> np.ndarray:
        """Where the input lacks edges that would show, if as much passed there as on all sides."""
        target, degraded, shared = self._powers
        passed = cv2.medianBlur((shared / (target + 2)).clip(0, 1), 3)
        around = cv2.morphologyEx(passed, cv2.MORPH_CLOSE, np.ones((13, 13), np.uint8))
        floor = (_VISIBLE + self._noise) / 2 + (0.3 * degraded if "overlay" in self._effects else 0)
        gain = cv2.resize(around * around / floor, self._edges.target_power.shape[::-1])
        return self._unmatched(self._edges.target_power * gain, 3) / _STRONG_LOST

    def _unmatched(self, visibility: np.ndarray, reach: float) -> np.ndarray:
        """The amount of visible edges within about `reach` cells, less several times those that both frames have.

        Branches with haze behind them look new, but some of their edges are always found in the target too.
        """
        weight = cv2.log(visibility + 1)
        amount, parallel, signed = (
            self.cells(each) * self._usable
            for each in (weight, weight * self._edges.same_direction, weight * self._edges.same_sign)
        )
        own = cv2.GaussianBlur(amount - 2 * np.abs(cv2.blur(signed, (3, 3))), (0, 0), reach)
        return own - 4 * np.maximum(cv2.GaussianBlur(parallel, (0, 0), reach), 0)

    def other_colour(self) -> np.ndarray:
        """Where a patch is in one frame only. This finds plain objects, and works under heavy noise."""
        target, degraded = map(self.cells, self._pictures)
        predicted, usual = _predicted(target, degraded, self._usable)
        excess = degraded - predicted
        found = self._patches(target, degraded, excess, self._unexplained(excess, target, degraded), usual)
        if "veil" not in self._effects or "colour" in self._effects:
            return found
        tint = _foreign_tint(target, degraded)
        size = cv2.magnitude(tint[..., 0], tint[..., 1]) * self._usable
        return np.maximum(found, self._patches(target, degraded, tint, size, float(np.median(size)) + _HAZE_TINT))

    def _patches(
        self, target: np.ndarray, degraded: np.ndarray, excess: np.ndarray, difference: np.ndarray, usual: float
    ) -> np.ndarray:
        """Where `difference` is far above what is `usual`, and the colours in `excess` change sharply around it."""
        limit, (ours, theirs, shared) = _PATCH_SPREADS * usual + _PATCH_LEVELS, self._powers
        difference = difference * (shared * np.abs(shared) < _SAME**2 * ours * theirs + 1e-3)
        solid = cv2.morphologyEx((difference > limit).astype(np.uint8), cv2.MORPH_OPEN, _SQUARE)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
        found = np.zeros_like(difference)
        if not (large := np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _PATCH_CELLS) + 1).size:
            return found
        a, b = (cv2.GaussianBlur(each, (0, 0), 0.6) - cv2.blur(each, (5, 5)) for each in (target, degraded))
        step = cv2.dilate(_largest(cv2.morphologyEx(excess, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))), _SQUARE)
        size = cv2.dilate(_largest(np.abs(excess)), _SQUARE)
        sharp = _SHARPER_THAN_HAZE if self._effects & {"veil", "glare"} else _SHARP_STEP
        for label in large:
            patch = labels == label
            wide, core = (operation(patch.astype(np.uint8), _SQUARE) > 0 for operation in (cv2.dilate, cv2.erode))
            rim, ours, theirs = patch & ~core, a[wide].ravel(), b[wide].ravel()
            is_related = ours @ theirs > _RELATED * np.linalg.norm(ours) * np.linalg.norm(theirs)
            if rim.any() and np.median(step[rim] / size[rim]) > sharp and not is_related:
                found[patch] = np.median(difference[patch]) / limit
        return found

    def _unexplained(self, excess: np.ndarray, target: np.ndarray, degraded: np.ndarray) -> np.ndarray:
        """In levels, as much of each cell's `excess` over its predicted colour as the degradation cannot cause."""
        brighter, darker = np.maximum(excess, 0) * self._usable[..., None], np.maximum(-excess, 0)
        # The prediction takes a wide shadow or reflection as normal, so the target itself must be passed too.
        if "shadow" in self._effects:
            brighter, darker = np.minimum(brighter, degraded - 1.1 * target), 0 * darker
        if "overlay" in self._effects:
            brighter, darker = 0 * brighter, np.minimum(darker, 0.8 * target - degraded)
        if self._effects & {"veil", "streaks"}:  # They add more light in some places than a pair's usual error shows.
            brighter = brighter / 2
        return _largest(cv2.max(brighter, darker)) * self._inside


def _largest(channels: np.ndarray) -> np.ndarray:
    return reduce(cv2.max, cv2.split(channels))


def _foreign_tint(target: np.ndarray, degraded: np.ndarray) -> np.ndarray:
    """(rows, columns, 2): the input's chroma, less the nearest mixture of the target's and that of the veil around."""
    own, seen = (cv2.transform(each, _CHROMA) for each in (target, degraded))
    coded = cv2.split((2 * seen + 128).clip(0, 255).astype(np.uint8))
    veil = (cv2.merge([cv2.medianBlur(each, 31) for each in coded]).astype(np.float32) - 127.5) / 2
    way, gone = own - veil, seen - veil
    share = (_sum(way * gone) / (_sum(way * way) + 1)).clip(0, 1)
    return gone - share[..., None] * way


def _sum(pairs: np.ndarray) -> np.ndarray:
    return pairs[..., 0] + pairs[..., 1]


def _comparable(overlay: Overlay, effects: Collection[Effect], blur_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Both frames as float32 from 0 to 255: equally blurred, about equally bright, and without streaks."""
    pixels = overlay.pixels
    if "streaks" in effects:
        first, second = (cv2.morphologyEx(each, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) for each in pixels)
        pixels = first, second
    target, degraded = (each.astype(np.float32) for each in pixels)
    if abs(blur_px) > 0.3:
        sharper = target if blur_px > 0 else degraded
        cv2.GaussianBlur(sharper, (0, 0), min(abs(blur_px), 4), sharper)
    if "light" in effects and "overlay" not in effects:
        degraded *= np.clip(target[::4, ::4].mean() / (degraded[::4, ::4].mean() + 1), 1, 8)
    return target, degraded


def _predicted(target: np.ndarray, degraded: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, float]:
    """The input as one robust quadratic function of the target's colours gives it, and the median error in levels."""
    scaled = target / np.float32(128)
    terms = np.dstack([np.ones(target.shape[:2], np.float32), scaled, scaled * scaled])
    known, wanted = (each[::3, ::3][usable[::3, ::3]].astype(float) for each in (terms, degraded))
    if len(known) < 50:
        return degraded, 0.0
    # A plain gain comes first, or the function would bend to explain an object of a colour that nothing else has.
    guess = known[:, 1:4] * np.median((wanted + 1) / (known[:, 1:4] + 1 / 128), axis=0)
    for _ in range(3):
        miss = np.abs(wanted - guess).max(axis=1, keepdims=True)
        weighted = (known / (1 + (miss / (2 * np.median(miss) + 1)) ** 2) ** 2).T
        mapping = np.linalg.solve(weighted @ known + 0.05 * np.eye(len(weighted)), weighted @ wanted)
        guess = known @ mapping
    return terms @ mapping.astype(np.float32), float(np.median(np.abs(wanted - guess).max(axis=1))) + 0.2
