"""Moving a rough placement exactly onto a chart's patches, by Gauss-Newton against a drawing of it.

The drawing takes its colours from the picture itself, so only the grid's geometry is assumed.
"""

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import COLUMNS, ROWS
from twinshot.calibration.geometry import scaling, translation

CELL = 8
"""Samples across one patch and its share of the frame."""

ACROSS, DOWN = np.meshgrid(
    *((np.arange(count * CELL, dtype=np.float32) + 0.5) / CELL - count / 2 for count in (COLUMNS, ROWS))
)
"""Each sample's place, in patches from the chart's middle."""

_PROFILE = np.clip((0.41 - np.abs(np.arange(CELL) - (CELL - 1) / 2) / CELL) / 0.22 + 0.5, 0, 1).astype(np.float32)
_IN_PATCH = np.tile(np.outer(_PROFILE, _PROFILE), (ROWS, COLUMNS))[..., None]
_TO_MIDDLE = translation(-2.5, -1.5)
_X, _Y, _ZERO, _ONE = ACROSS.ravel(), DOWN.ravel(), np.zeros(ACROSS.size), np.ones(ACROSS.size)
_MOVES_X = np.stack([_X, _Y, _ONE, _ZERO, _ZERO, _ZERO, -_X * _X, -_X * _Y])
_MOVES_Y = np.stack([_ZERO, _ZERO, _ZERO, _X, _Y, _ONE, -_X * _Y, -_Y * _Y])


def rectify(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """The chart seen square on, as float32 with `CELL` samples to a patch."""
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (COLUMNS * CELL, ROWS * CELL)
    flat = cv2.warpPerspective(
        image, homography @ scaling(1 / CELL), size, flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return flat.astype(np.float32)


def cores(flat: np.ndarray) -> np.ndarray:
    """(24, 16, 3): the middle half of each patch."""
    cells = flat.reshape(ROWS, CELL, COLUMNS, CELL, 3)[:, 2:-2, :, 2:-2]
    return cells.transpose(0, 2, 1, 3, 4).reshape(ROWS * COLUMNS, -1, 3)


def frame_colour(flat: np.ndarray) -> np.ndarray:
    """The black between the patches, which haze or glare may lift unevenly."""
    return cv2.blur(cv2.erode(flat, np.ones((CELL + 1, CELL + 1), np.uint8)), (CELL + 1, CELL + 1))


def settle(image: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """The homography from chart coordinates to an 8-bit picture's pixels, refined from a rough one."""
    for _ in range(16):
        seen, drawn = _edges(rectify(image, homography))
        error = seen - drawn
        down, across = np.gradient((seen + drawn) / 2, 1 / CELL, axis=(0, 1))
        # Faint parts of the chart get the same say as clear ones, and what the drawing cannot explain gets less.
        contrast = cv2.blur(_dot(seen, seen), (2 * CELL + 1, 2 * CELL + 1))
        weight = (1 / (contrast + 0.03 * contrast.mean() + 0.3 + _dot(error, error))).ravel()
        xx, xy, yy, xe, ye = (
            _dot(*both).ravel() * weight
            for both in ((across, across), (across, down), (down, down), (across, error), (down, error))
        )
        normal = (_MOVES_X * xx + _MOVES_Y * xy) @ _MOVES_X.T + (_MOVES_X * xy + _MOVES_Y * yy) @ _MOVES_Y.T
        step = -np.linalg.solve(normal + np.eye(8) * (1e-5 * np.trace(normal) + 1e-6), _MOVES_X @ xe + _MOVES_Y @ ye)
        homography = (
            homography @ np.linalg.inv(_TO_MIDDLE) @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ _TO_MIDDLE
        )
        if np.abs(step).max() < 0.003:
            break
    return homography / homography[2, 2]


def worst_corner_agreement(flat: np.ndarray) -> float:
    """How well the picture's edges follow the grid's, from −1 to 1, in the chart's worst 2×2 corner."""
    seen, drawn = _edges(flat)
    both, first, second = (
        cv2.resize(_dot(*pair), (COLUMNS // 2, ROWS // 2), interpolation=cv2.INTER_AREA)[:, ::2]
        for pair in ((seen, drawn), (seen, seen), (drawn, drawn))
    )
    return float((both / np.sqrt(first * second + 1e-9)).min())


def _edges(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The picture and its drawing, without what varies more slowly than from patch to patch."""
    frame, colours = frame_colour(flat), cores(flat).mean(axis=1).reshape(ROWS, COLUMNS, 3)
    drawing = frame + _IN_PATCH * (colours.repeat(CELL, 0).repeat(CELL, 1) - frame)
    seen, drawn = (
        cv2.GaussianBlur(picture, (5, 5), 0.9) - cv2.blur(picture, (CELL + 1, CELL + 1)) for picture in (flat, drawing)
    )
    return seen, drawn


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("yxc,yxc->yx", first, second)
