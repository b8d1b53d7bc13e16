"""Homographies. Coordinates are (x, y) with pixel centres at integers; sizes are (width, height)."""

import numpy as np

Size = tuple[int, int]


def project(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Map (..., 2) points."""
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return mapped[..., :2] / mapped[..., 2:]


def translation(x: float, y: float) -> np.ndarray:
    """The homography that shifts by (x, y)."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(x_scale: float, y_scale: float | None = None) -> np.ndarray:
    """Stretch about a picture's outer corner, as resizing does."""
    y_scale = y_scale or x_scale
    return np.array([[x_scale, 0, (x_scale - 1) / 2], [0, y_scale, (y_scale - 1) / 2], [0, 0, 1]])


def rescaled(homography: np.ndarray, step: float) -> np.ndarray:
    """A homography between two reduced pictures, restated for the originals, which are `step` times as large."""
    return scaling(step) @ homography @ scaling(1 / step)


def corners(size: Size) -> np.ndarray:
    """The centres of the corner pixels, clockwise from the top left."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * (np.array(size) - 1)


def lattice(size: Size, count: int = 12) -> np.ndarray:
    """Points that sample a frame evenly."""
    steps = (np.arange(count) + 0.5) / count
    return np.stack(np.meshgrid(steps * size[0], steps * size[1]), axis=-1).reshape(-1, 2) - 0.5


def distance_px(first: np.ndarray, second: np.ndarray, size: Size) -> float:
    """How far apart two homographies put the points of a frame, as a root mean square."""
    points = lattice(size)
    return float(np.sqrt(((project(first, points) - project(second, points)) ** 2).sum(axis=1).mean()))


def shift_px(homography: np.ndarray, size: Size) -> float:
    """How far a homography moves the points of a frame, as a root mean square."""
    return distance_px(homography, np.eye(3), size)
