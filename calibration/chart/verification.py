"""Settling a candidate chart exactly onto the picture, and deciding whether it is one. Every candidate comes here."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import COLUMNS, GRID, OUTLINE, ROWS, Layout, published
from twinshot.calibration.chart.placement import colour_fit, encoded_reference, whitened
from twinshot.calibration.geometry import project, scaling, translation

_CELL = 8  # Samples across one patch and its share of the frame.
_TO_CHART = translation(-0.5, -0.5) @ translation(0.5 / _CELL, 0.5 / _CELL) @ np.diag([1 / _CELL, 1 / _CELL, 1])
_OFF_CENTRE = np.abs(np.arange(_CELL) - (_CELL - 1) / 2) / _CELL
_PROFILE = np.clip((0.41 - _OFF_CENTRE) / 0.22 + 0.5, 0, 1).astype(np.float32)
_IN_PATCH = np.tile(np.outer(_PROFILE, _PROFILE), (ROWS, COLUMNS))[..., None]
_X, _Y = np.meshgrid(
    *((np.arange(count * _CELL, dtype=np.float32) + 0.5) / _CELL - count / 2 for count in (COLUMNS, ROWS))
)
_FROM_MIDDLE = translation(-2.5, -1.5)
_MAX_COVERED = 6
_MIN_FIT, _MIN_FIT_BY_HAND = 0.74, 0.62
_MIN_FLATNESS = 0.8
_MAX_OUTSIDE = 2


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
        return cv2.pointPolygonTest(self.outline().astype(np.float32), (float(x), float(y)), False) >= 0

    def moved(self, homography: np.ndarray) -> "Chart":
        return Chart(self.layout, homography @ self.homography, self.fit)


def verify(pyramid: list[np.ndarray], candidate: Chart, *, by_hand: bool = False) -> Chart | None:
    """The chart, settled, or `None`. `pyramid` is the 8-bit picture at halving sizes."""
    if not _is_sane(candidate):
        return None
    level = int(np.clip(np.log2(candidate.pitch_px / _CELL), 0, len(pyramid) - 1))
    image, homography = pyramid[level], _settle(pyramid[level], scaling(0.5**level) @ candidate.homography)
    chart = Chart(candidate.layout, homography, 0)
    if (
        not _is_sane(chart)
        or ((chart.centres < 0) | (chart.centres > image.shape[1::-1])).any(axis=1).sum() > _MAX_OUTSIDE
    ):
        return None
    fit, flatness, plausible = _judge(_rectify(image, homography), chart.layout)
    if fit < (_MIN_FIT_BY_HAND if by_hand else _MIN_FIT) or flatness < _MIN_FLATNESS or not plausible:
        return None
    return Chart(chart.layout, scaling(2**level) @ homography, fit)


def _is_sane(chart: Chart) -> bool:
    depth = OUTLINE @ chart.homography[2, :2] + chart.homography[2, 2]
    return bool(np.isfinite(chart.homography).all() and depth.min() > 0.35 * depth.max() and chart.pitch_px > 2.5)


def _rectify(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (COLUMNS * _CELL, ROWS * _CELL)
    flat = cv2.warpPerspective(image, homography @ _TO_CHART, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return flat.astype(np.float32)


def _cores(flat: np.ndarray) -> np.ndarray:
    """(24, 16, 3): the middle half of each patch."""
    cells = flat.reshape(ROWS, _CELL, COLUMNS, _CELL, 3)[:, 2:-2, :, 2:-2]
    return cells.transpose(0, 2, 1, 3, 4).reshape(ROWS * COLUMNS, -1, 3)


def _settle(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Gauss-Newton against a drawing of the chart in the colours that the picture itself shows."""
    for _ in range(10):
        flat = _rectify(image, homography)
        colours = _cores(flat).mean(axis=1)
        # The frame is about as dark as the black patch, and no lighter.
        frame = np.sort(colours, axis=0)[1]
        drawing = frame + _IN_PATCH * (colours - frame).reshape(ROWS, COLUMNS, 3).repeat(_CELL, 0).repeat(_CELL, 1)
        drawing, flat = (cv2.GaussianBlur(picture, (5, 5), 0.9) for picture in (drawing, flat))
        error = flat - drawing
        down, across = np.gradient((drawing + flat) / 2, 1 / _CELL, axis=(0, 1))
        power = (error**2).sum(axis=2)
        weight = 1 / (1 + power / (6 * np.median(power) + 1))
        zero, one = np.zeros_like(_X), np.ones_like(_X)
        along_x = np.stack([_X, _Y, one, zero, zero, zero, -_X * _X, -_X * _Y]).reshape(8, -1)
        along_y = np.stack([zero, zero, zero, _X, _Y, one, -_X * _Y, -_Y * _Y]).reshape(8, -1)

        def total(first: np.ndarray, second: np.ndarray, weight: np.ndarray = weight) -> np.ndarray:
            return (np.einsum("yxc,yxc->yx", first, second) * weight).ravel()

        mixed = along_x * total(across, down) @ along_y.T
        normal = along_x * total(across, across) @ along_x.T + along_y * total(down, down) @ along_y.T + mixed + mixed.T
        gradient = along_x @ total(across, error) + along_y @ total(down, error)
        step = -np.linalg.solve(normal + np.eye(8) * (1e-5 * np.trace(normal) + 1), gradient)
        homography = (
            homography @ np.linalg.inv(_FROM_MIDDLE) @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ _FROM_MIDDLE
        )
        if np.abs(step).max() < 0.004:
            break
    return homography / homography[2, 2]


def _judge(flat: np.ndarray, layout: Layout) -> tuple[float, float, bool]:
    """The colour fit without the worst patches; how flat the rest are; and whether red shows as red, and so on."""
    cores, reference = _cores(flat).astype(float), encoded_reference(layout)
    colours, kept = cores.mean(axis=1), np.arange(ROWS * COLUMNS)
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
    flatness = between / (between + cores[kept].var(axis=1).sum(axis=1).mean() + 1e-9)
    together = ((colours[kept] - colours[kept].mean(axis=0)) * reference[kept]).sum(axis=0)
    return fit, float(flatness), bool((together > 0).all())
