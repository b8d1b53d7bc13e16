"""How noisy each frame of a pair is."""

import numpy as np

from twinshot.calibration.frame import Development, Frame
from twinshot.calibration.geometry import lattice, project

_WINDOW, _BLOCK = 48, 16


def noise_levels(
    target: Frame, degraded: Frame, development: Development, homography: np.ndarray
) -> tuple[float, float]:
    """The σ of the target's noise and of the input's, in 8-bit sRGB levels at the frames' own resolution.

    Noise is the variation that the other frame does not share, in the flatter half of some samples from all over the
    frame. `homography` leads from the target's pixels to the input's.
    """
    side = min(_WINDOW, *target.size) // _BLOCK * _BLOCK
    room = np.array(target.size) - side
    corners = lattice((room[0], room[1]), 4).round().clip(0, room)
    places = (target, corners), (degraded, project(homography, corners).clip(0, room))
    first, second = (
        np.concatenate([_blocks(frame, development, x, y, side) for x, y in points.round().astype(int).tolist()])
        for frame, points in places
    )
    means = [each.mean(axis=1, keepdims=True) for each in (first, second)]
    first, second, gain = first - means[0], second - means[1], (means[1].mean() + 1) / (means[0].mean() + 1)
    powers = np.stack([np.square(each).mean(axis=1) for each in (first, second)])
    own = powers - np.outer([1 / gain, gain], (first * second).mean(axis=1))
    # Clipped areas have no noise to measure.
    varies = powers.max(axis=0) > 0
    if not varies.any():
        return 0.0, 0.0
    flat = varies & (powers.sum(axis=0) <= np.median(powers.sum(axis=0)[varies]))
    ours, theirs = np.sqrt(np.median(own[:, flat], axis=1).clip(0)).tolist()
    return ours, theirs


def _blocks(frame: Frame, development: Development, left: int, top: int, side: int) -> np.ndarray:
    """A row for each block and channel of a square."""
    pixels = frame.window_pixels(development, range(left, left + side), range(top, top + side), 8, "srgb")
    count = side // _BLOCK
    rows = pixels.reshape(count, _BLOCK, count, _BLOCK, 3).transpose(0, 2, 4, 1, 3).reshape(-1, _BLOCK**2)
    return rows.astype(np.float32)
