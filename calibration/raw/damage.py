"""Finding RAW files that LibRaw unpacks without complaint although part of the picture is gone."""

import numpy as np

from twinshot.core.jit import kernel

_PADDING = 32  # Columns at each side, where some cameras store no light.
_MIN_DEAD_SITES = 16  # In one row. A sensor has a few dead sites, but a lost disk sector costs thousands.
_STRETCH = 64  # Sites of a row. Noise does not keep so many together far below black.
_MAX_NOISE = 0.15  # Of the white level. Scrambled data varies more.


def describe_damage(mosaic: np.ndarray, black: float, white: float, *, length_checked: bool) -> str | None:
    """What is wrong with the (height, width) uint16 picture area of a mosaic, or `None`.

    `length_checked` says that the file's own structure has shown it to be whole.
    """
    margin = min(_PADDING, mosaic.shape[1] // 8)
    mosaic = mosaic[:, margin : mosaic.shape[1] - margin]
    # A reader that runs out of data repeats its last row, or leaves zeros.
    if not length_checked and (mosaic[-4:] == mosaic[-1]).all() and not (mosaic[:4] == mosaic[0]).all():
        return "its last rows are empty or all the same, so it is cut off"
    # Noise thins out below the black level; lost or scrambled data does not.
    suspects = np.flatnonzero(mosaic.min(axis=1) < black / 4)
    rows = [row for y in suspects if _is_dead(row := np.ascontiguousarray(mosaic[y]), black)]
    # At the highest ISO settings, noise alone reaches that far down.
    if rows and black / 5 < _least_noise(mosaic) < _MAX_NOISE * white:
        rows = [row for row in rows if (_stretches(row[None]).max(axis=1) < black / 4).any()]
    damaged = len(rows)
    return f"{damaged} of its {len(mosaic)} rows lie far below the black level, so it is corrupt" if damaged else None


def _stretches(rows: np.ndarray) -> np.ndarray:
    return rows[:, : rows.shape[1] // _STRETCH * _STRETCH].reshape(-1, _STRETCH)


def _least_noise(mosaic: np.ndarray) -> float:
    """The standard deviation in the calmest parts that are not clipped. Texture adds to it elsewhere."""
    stretches = _stretches(mosaic[:: max(len(mosaic) // 128, 1)]).astype(np.float32)
    noise = np.abs(stretches[:, 2:] - stretches[:, :-2]).mean(axis=1) * np.sqrt(np.pi) / 2
    return float(np.percentile(noise[noise > 0], 5)) if noise.any() else 0


@kernel
def _is_dead(row: np.ndarray, black: float) -> bool:
    far, near = 0, 0
    for value in row:
        far += value < 0.25 * black
        near += 0.75 * black <= value < black
    return far >= _MIN_DEAD_SITES and far > near / 2
