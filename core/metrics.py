"""PSNR and SSIM as the restoration literature defines them: over RGB, with the peak of the pixel type."""

import math

import numpy as np

from twinshot.core.jit import kernel
from twinshot.core.workers import parallel_map, strips

PSNR_CAP_DB = 100.0
"""What identical pictures score, since JSON and averages have no use for infinity."""

_WINDOW = 11
_GAUSSIAN = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
_GAUSSIAN = (_GAUSSIAN / _GAUSSIAN.sum()).astype(np.float32)
_W0, _W1, _W2, _W3, _W4, _W5 = _GAUSSIAN[:6]
_BLOCK = 768  # Samples of a row handled at a time, so that the window's eleven rows stay in the first-level cache.


def psnr(result: np.ndarray, target: np.ndarray, keep: np.ndarray | None = None) -> float:
    """In dB, for pixels of one shape and type. `keep` is a (height, width) boolean mask of what counts."""
    _check(result, target)
    if keep is not None:
        result, target = result[keep], target[keep]
    error = _squared_error(np.ravel(result), np.ravel(target)) / result.size
    return min(10 * math.log10(np.iinfo(target.dtype).max ** 2 / error), PSNR_CAP_DB) if error else PSNR_CAP_DB


def ssim(result: np.ndarray, target: np.ndarray, keep: np.ndarray | None = None) -> float:
    """Wang et al. (2004): an 11×11 Gaussian window of σ 1.5 wherever it fits, averaged over the channels.

    With `keep`, only windows centred on a kept pixel count.
    """
    _check(result, target)
    height, width = target.shape[:2]
    first, second = (np.ascontiguousarray(image).reshape(height, -1) for image in (result, target))
    channels = first.shape[1] // width
    scale = np.float32(1 / np.iinfo(target.dtype).max)

    def total(rows: range) -> float:
        scores = np.empty((len(rows), (width - _WINDOW + 1) * channels), np.float32)
        _ssim_map(first[rows.start :], second[rows.start :], channels, scale, scores)
        if keep is not None:
            scores *= keep[5:-5, 5:-5][rows.start : rows.stop].repeat(channels, axis=1)
        return float(scores.sum(axis=1).sum(dtype=np.float64))

    windows = (height - 10) * (width - 10) if keep is None else int(keep[5:-5, 5:-5].sum())
    return sum(parallel_map(total, strips(height - _WINDOW + 1))) / (windows * channels)


def _check(result: np.ndarray, target: np.ndarray) -> None:
    if result.shape != target.shape or result.dtype != target.dtype or target.dtype not in (np.uint8, np.uint16):
        found = f"{result.dtype} {result.shape} and {target.dtype} {target.shape}"
        raise ValueError(f"Both pictures must have one shape and be uint8 or uint16, not {found}.")


@kernel
def _squared_error(first: np.ndarray, second: np.ndarray) -> int:
    total = 0
    for index in range(len(first)):
        difference = np.int64(first[index]) - np.int64(second[index])
        total += difference * difference  # type: ignore[assignment]
    return total


@kernel
def _blur(source: np.ndarray, at: np.ndarray, out: np.ndarray) -> None:
    """The Gaussian over eleven stretches of `source` that begin at the unsigned offsets `at`."""
    a, b, c, d, e, f, g, h, i, j, k = at
    for x in range(np.uint64(len(out))):
        out[x] = (
            _W0 * (source[a + x] + source[k + x])
            + _W1 * (source[b + x] + source[j + x])
            + _W2 * (source[c + x] + source[i + x])
            + _W3 * (source[d + x] + source[h + x])
            + _W4 * (source[e + x] + source[g + x])
            + _W5 * source[f + x]
        )


@kernel
def _ssim_map(first: np.ndarray, second: np.ndarray, channels: int, scale: np.float32, scores: np.ndarray) -> None:
    """Works on the sum and the difference of the pictures, which needs four blurred moments instead of five."""
    c1, c2, one = np.float32(2 * 0.01**2), np.float32(2 * 0.03**2), np.float32(1)
    halo = (_WINDOW - 1) * channels
    moments = np.empty((4, _BLOCK + halo), np.float32)
    ring = np.empty((4, _WINDOW * _BLOCK), np.float32)
    blurred = np.empty((4, _BLOCK), np.float32)
    across, down = np.empty(_WINDOW, np.uint64), np.empty(_WINDOW, np.uint64)
    for left in range(0, scores.shape[1], _BLOCK):
        count = min(_BLOCK, scores.shape[1] - left)
        for y in range(len(scores) + _WINDOW - 1):
            row_a, row_b = first[y, left:], second[y, left:]
            for x in range(count + halo):
                a, b = np.float32(row_a[x]) * scale, np.float32(row_b[x]) * scale
                total, difference = a + b - one, a - b  # Centred, to keep float32 from cancelling.
                moments[0, x], moments[1, x] = total, difference
                moments[2, x], moments[3, x] = total * total, difference * difference
            for tap in range(_WINDOW):
                across[tap], down[tap] = tap * channels, (y + 1 + tap) % _WINDOW * _BLOCK
            slot = y % _WINDOW * _BLOCK
            for moment in range(4):
                _blur(moments[moment], across, ring[moment, slot : slot + count])
            if y < _WINDOW - 1:
                continue
            for moment in range(4):
                _blur(ring[moment], down, blurred[moment, :count])
            out = scores[y - _WINDOW + 1, left:]
            for x in range(count):
                mean, gap = blurred[0, x], blurred[1, x]
                spread, gap_spread = blurred[2, x] - mean * mean, blurred[3, x] - gap * gap
                power, gap_power = (mean + one) * (mean + one), gap * gap
                out[x] = ((power - gap_power + c1) * (spread - gap_spread + c2)) / (
                    (power + gap_power + c1) * (spread + gap_spread + c2)
                )
