"""Deciding whether a candidate is a chart. Every candidate comes here."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import COLUMNS, GRID, OUTLINE, ROWS, Layout, published
from twinshot.calibration.chart.placement import colour_fit, encoded_reference, whitened
from twinshot.calibration.chart.settling import (
    ACROSS,
    CELL,
    DOWN,
    cores,
    frame_colour,
    rectify,
    settle,
    worst_corner_agreement,
)
from twinshot.calibration.geometry import project, scaling

_MAX_COVERED = 6
_MIN_FIT, _MIN_FIT_BY_HAND = 0.74, 0.62
_MIN_FLATNESS = 0.8
_CERTAIN_FIT, _MIN_AGREEMENT = 0.86, 0.55
_MAX_OUTSIDE = 2
_DEAD_CHANNEL, _TWO_CHANNEL_CREDIT = 0.12, 1.3


@dataclass(frozen=True, eq=False)
class Chart:
    """A chart's place in a picture."""

    layout: Layout
    homography: np.ndarray
    """From chart coordinates (column, row) to pixels."""
    fit: float
    """How much of the layout's colour pattern the picture shows, from 0 to 1."""

    @property
    def centres(self) -> np.ndarray:
        """(24, 2) centres of the patches in pixels, in the layout's row order."""
        return project(self.homography, GRID)

    @property
    def patches(self) -> dict[str, tuple[float, float]]:
        """Each patch's centre, by name."""
        return {name: (x, y) for name, (x, y) in zip(published(self.layout).names, self.centres.tolist(), strict=True)}

    @property
    def pitch_px(self) -> float:
        """The shortest distance between neighbouring patches."""
        centres = self.centres.reshape(ROWS, COLUMNS, 2)
        return float(min(np.linalg.norm(np.diff(centres, axis=axis), axis=2).min() for axis in (0, 1)))

    def outline(self, margin: float = 0) -> np.ndarray:
        """(4, 2) corners of the patches' area, widened by `margin` patches."""
        return project(self.homography, OUTLINE + margin * np.sign(OUTLINE - 1))

    def covers(self, x: float, y: float) -> bool:
        """Whether a point lies within the `outline`."""
        return cv2.pointPolygonTest(self.outline().astype(np.float32), (float(x), float(y)), False) >= 0

    def moved(self, homography: np.ndarray) -> "Chart":
        """The same chart in another picture, given the homography to its pixels."""
        return Chart(self.layout, homography @ self.homography, self.fit)


def verify(pyramid: list[np.ndarray], candidate: Chart, *, by_hand: bool = False) -> Chart | None:
    """The chart, settled, or `None`. `pyramid` is the 8-bit picture at halving sizes."""
    if not _is_sane(candidate):
        return None
    level = int(np.clip(np.log2(candidate.pitch_px / CELL), 0, len(pyramid) - 1))
    image, homography = pyramid[level], settle(pyramid[level], scaling(0.5**level) @ candidate.homography)
    chart = Chart(candidate.layout, homography, 0)
    outside = ((chart.centres < 0) | (chart.centres > image.shape[1::-1])).any(axis=1)
    if not _is_sane(chart) or outside.sum() > _MAX_OUTSIDE:
        return None
    flat = rectify(image, homography)
    fit, flatness, plausible = max(_judge(flat, chart.layout), _judge(_evened(flat, chart.layout), chart.layout))
    if fit < (_MIN_FIT_BY_HAND if by_hand else _MIN_FIT) or flatness < _MIN_FLATNESS or not plausible:
        return None
    # A grid that has slipped at one corner still fits fairly well; a chart with a hand over a corner fits very well.
    if fit < _CERTAIN_FIT and worst_corner_agreement(flat) < _MIN_AGREEMENT:
        return None
    return Chart(chart.layout, scaling(2**level) @ homography, fit)


def _is_sane(chart: Chart) -> bool:
    depth = OUTLINE @ chart.homography[2, :2] + chart.homography[2, 2]
    return bool(np.isfinite(chart.homography).all() and depth.min() > 0.35 * depth.max() and chart.pitch_px > 2.5)


def _evened(flat: np.ndarray, layout: Layout) -> np.ndarray:
    """The chart without an uneven veil, and without the slope in contrast that comes with one."""
    flat = flat - frame_colour(flat)
    colours = cores(flat).mean(axis=1)
    design = np.column_stack([encoded_reference(layout), np.ones(len(GRID))])
    expected = np.linalg.norm(design @ np.linalg.lstsq(design, colours, rcond=None)[0], axis=1) + 1
    place = np.column_stack([GRID - GRID.mean(axis=0), np.ones(len(GRID))])
    loss = np.log((np.linalg.norm(colours, axis=1) + 1) / expected)
    across, down, _ = np.linalg.lstsq(place * expected[:, None], loss * expected, rcond=None)[0]
    return flat * np.exp(-across * ACROSS - down * DOWN)[..., None]


def _judge(flat: np.ndarray, layout: Layout) -> tuple[float, float, bool]:
    """The colour fit without the worst patches; how flat the rest are; and whether red shows as red, and so on."""
    samples, reference = cores(flat).astype(float), encoded_reference(layout)
    colours, kept = samples.mean(axis=1), np.arange(ROWS * COLUMNS)
    # Under water or a sodium lamp one channel is black, and the other two must then fit all the better.
    live = colours.std(axis=0) > _DEAD_CHANNEL * colours.std(axis=0).max()
    credit = _TWO_CHANNEL_CREDIT if live.sum() == 2 else 1
    fit = colour_fit(colours, whitened(reference))
    for _ in range(_MAX_COVERED):
        observed, expected = whitened(colours[kept]), whitened(reference[kept])
        misses = ((observed - expected @ (expected.T @ observed)) ** 2).sum(axis=1)
        rest = np.delete(kept, misses.argmax())
        # Leaving a patch out always helps a little, so it has to earn its absence.
        if (better := colour_fit(colours[rest], whitened(reference[rest])) - 0.012 * (len(colours) - len(rest))) < fit:
            break
        fit, kept = better, rest
    between = colours[kept].var(axis=0).sum()
    flatness = between / (between + samples[kept].var(axis=1).sum(axis=1).mean() + 1e-9)
    together = ((colours[kept] - colours[kept].mean(axis=0)) * reference[kept]).sum(axis=0)
    return min(fit * credit, 1), float(flatness), bool((together[live] > 0).all())
