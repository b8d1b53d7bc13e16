"""A picture that shows what was read as what."""

from collections.abc import Sequence

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import GRID
from twinshot.calibration.chart.reading import Reading
from twinshot.calibration.geometry import project, scaling
from twinshot.core.transfer import linear_to_srgb

_WIDTH = 1200
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_OUTLINE, _FAULT = (0, 255, 120), (255, 60, 60)


def draw_overlay(pixels: np.ndarray, outlines: Sequence[np.ndarray], readings: Sequence[Reading]) -> np.ndarray:
    """The 8-bit picture with its charts outlined, and below it each chart enlarged, with reference colours inset."""
    scale = _WIDTH / pixels.shape[1]
    whole = cv2.resize(pixels, (_WIDTH, max(round(len(pixels) * scale), 1)), interpolation=cv2.INTER_AREA)
    for outline in outlines:
        cv2.polylines(whole, [_points(scaling(scale), outline)], True, _OUTLINE, 2, cv2.LINE_AA)
    return np.vstack([whole, *(_close_up(pixels, reading) for reading in readings)])


def _close_up(pixels: np.ndarray, reading: Reading) -> np.ndarray:
    pitch = _WIDTH / 7
    to_view = np.array([[pitch, 0, pitch], [0, pitch, pitch], [0, 0, 1]])
    warp = to_view @ np.linalg.inv(reading.chart.homography)
    view = cv2.warpPerspective(pixels, warp, (_WIDTH, round(5 * pitch)), flags=cv2.INTER_CUBIC)
    colours = (linear_to_srgb(reading.reference.linear.clip(0, 1)) * 255).tolist()
    for name, centre, colour in zip(reading.reference.names, GRID, colours, strict=True):
        fault = reading.faults.get(name)
        cv2.fillConvexPoly(view, _points(to_view, centre + 0.1 * _SQUARE), colour)
        cv2.polylines(view, [_points(to_view, centre + 0.2 * _SQUARE)], True, _FAULT if fault else _OUTLINE, 2)
        for text, drop in ((name, 0.36), (fault or "", -0.26)):
            (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
            x, y = _points(to_view, centre + np.array([0, drop])).tolist()
            for ink, thickness in (((0, 0, 0), 4), ((255, 255, 255), 1)):
                cv2.putText(
                    view, text, (x - width // 2, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, ink, thickness, cv2.LINE_AA
                )
    return view


def _points(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    return project(homography, points).round().astype(np.int32)
