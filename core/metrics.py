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
_BLOCK = 1506  # Samples of a row handled at a time, so that the window's eleven rows stay in the cache.


def psnr(result: np.ndarray, target: np.ndarray, keep: np.ndarray | None = None) -> float:
    """In dB, for pixels of one shape and type. `keep` is a (height, width) boolean mask of what counts."""
    _check(result, target)
    if keep is not None:
        result, target = result[keep], target[keep]
    error = _squared_error(np.ravel(result), np.ravel(target)) / result.size
    return min(10 * math.log10(np.iinfo(target.dtype).max ** 2 / error), PSNR_CAP_DB) if error else PSNR_CAP_DB


def ssim(result: np.ndarray, target: np.ndarray, keep: np.ndarray | None = None, *, row_step: int = 1) -> float:
    """Wang et al. (2004): an 11×11 Gaussian window of σ 1.5 wherever it fits, averaged over the channels.

    With `keep`, only windows centred on a kept pixel count. A `row_step` above 1 gives a quicker estimate, from the
    windows on every so many rows.
    """
    _check(result, target)
    height, width = target.shape[:2]
    first, second = (np.ascontiguousarray(image).reshape(height, -1) for image in (result, target))
    channels = first.shape[1] // width
    scale = np.float32(1 / np.iinfo(target.dtype).max)

    def total(strip: range) -> tuple[float, int]:
        scores = np.empty((len(strip[::row_step]), (width - _WINDOW + 1) * channels), np.float32)
        _ssim_map(first[strip.start :], second[strip.start :], channels, scale, row_step, scores)
        if keep is not None:
            scores = scores[keep[5:-5, 5:-5][strip.start : strip.stop : row_step].repeat(channels, axis=1)]
        return float(scores.sum()), scores.size

    sums, counts = zip(*parallel_map(total, strips(height - _WINDOW + 1, 64 * row_step)), strict=True)
    return sum(sums) / sum(counts)


def scored_pixels(mask: np.ndarray) -> np.ndarray | None:
    """The `keep` that leaves out a (height, width) mask; `None`, for everything, if it would leave next to nothing."""
    keep = mask == 0
    return keep if keep[5:-5, 5:-5].mean() > 0.1 else None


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
def _ssim_map(
    first: np.ndarray, second: np.ndarray, channels: int, scale: np.float32, row_step: int, scores: np.ndarray
) -> None:
    """Works on the sum and the difference of the pictures, which needs four blurred moments instead of five."""
    c1, c2, one = np.float32(2 * 0.01**2), np.float32(2 * 0.03**2), np.float32(1)
    halo = (_WINDOW - 1) * channels
    pitch = (_BLOCK + halo + 15) // 16 * 16
    ring = np.empty((4, _WINDOW * pitch), np.float32)
    column, blurred = np.empty(pitch, np.float32), np.empty((4, pitch), np.float32)
    across, down = np.empty(_WINDOW, np.uint64), np.empty(_WINDOW, np.uint64)
    for left in range(0, scores.shape[1], _BLOCK):
        count = min(_BLOCK, scores.shape[1] - left)
        for y in range((len(scores) - 1) * row_step + _WINDOW):
            row_a, row_b, slot = first[y, left:], second[y, left:], y % _WINDOW * pitch
            totals, gaps, total_squares, gap_squares = ring[0, slot:], ring[1, slot:], ring[2, slot:], ring[3, slot:]
            for x in range(count + halo):
                # Centred, to keep float32 from cancelling.
                totals[x] = np.float32(np.int32(row_a[x]) + np.int32(row_b[x])) * scale - one
                gaps[x] = (np.float32(row_a[x]) - np.float32(row_b[x])) * scale
            for x in range(count + halo):
                total_squares[x], gap_squares[x] = totals[x] * totals[x], gaps[x] * gaps[x]
            top = y - _WINDOW + 1
            if top < 0 or top % row_step:
                continue
            for tap in range(_WINDOW):
                across[tap], down[tap] = tap * channels, (top + tap) % _WINDOW * pitch
            for moment in range(4):
                _blur(ring[moment], down, column[: count + halo])
                _blur(column, across, blurred[moment, :count])
            out = scores[top // row_step, left:]
            for x in range(count):
                mean, gap = blurred[0, x], blurred[1, x]
                spread, gap_spread = blurred[2, x] - mean * mean, blurred[3, x] - gap * gap
                power, gap_power = (mean + one) * (mean + one), gap * gap
                out[x] = ((power - gap_power + c1) * (spread - gap_spread + c2)) / (
                    (power + gap_power + c1) * (spread + gap_spread + c2)
                )
