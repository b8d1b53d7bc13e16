"""Finding RAW files that LibRaw unpacks without complaint although part of the picture is gone."""

import numpy as np

from twinshot.core.jit import kernel

_MIN_DEAD_SITES = 16  # In one row. A sensor has a few dead sites, but a lost disk sector costs thousands.


def describe_damage(mosaic: np.ndarray, black: float) -> str | None:
    """What is wrong with the (height, width) uint16 picture area of a mosaic, or `None`."""
    # A reader that runs out of data repeats its last row, or leaves zeros.
    last, before = mosaic[-1], mosaic[-3]
    if not mosaic[-4:].any() and mosaic[::16].any():
        return "its last rows are empty, so it is cut off"
    if np.array_equal(last, before) and np.array_equal(last, mosaic[-2]) and np.ptp(last) > 0 and _is_noisy(mosaic):
        return "its last rows repeat, so it is cut off"
    # Noise thins out below the black level; lost or scrambled data does not.
    suspects = np.flatnonzero(mosaic.min(axis=1) < black / 4)
    damaged = sum(_is_dead(np.ascontiguousarray(mosaic[y]), black) for y in suspects)
    return f"{damaged} of its {len(mosaic)} rows lie far below the black level, so it is corrupt" if damaged else None


def _is_noisy(mosaic: np.ndarray) -> bool:
    return not np.array_equal(mosaic[0], mosaic[2])


@kernel
def _is_dead(row: np.ndarray, black: float) -> bool:
    far, near = 0, 0
    for value in row:
        far += value < 0.25 * black
        near += 0.75 * black <= value < black
    return far >= _MIN_DEAD_SITES and far > near / 2
