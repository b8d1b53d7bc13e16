"""The Wiener filter between pictures and their targets, measured from the pairs with no model of blur or noise."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy import fft

KERNEL_SIDE = 49
_PATCH = 128
_PATCHES_PER_SIDE = 8
_RIDGE = 0.1


def wiener_kernel(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The kernel for `deconvolve`, from pairs of single planes. It sums to 1.

    Its spectrum is the cross-spectrum over the input's power, which for a blur H is H* / (|H|² + noise / signal).
    """
    power, crossed = np.zeros((2, _PATCH, _PATCH // 2 + 1), complex)
    changed = []
    for seen, wanted in pairs:
        # Only the difference is estimated, so what leaks between frequencies is in proportion to that.
        inputs, changes = _spectra(seen), _spectra(wanted - seen)
        power += (inputs * inputs.conj()).mean(axis=0)
        crossed += (changes * inputs.conj()).mean(axis=0)
        changed.append(np.square(np.abs(changes)).mean(axis=0))
    # An enlarged input has nothing at high frequencies. Without the ridge and the taper, chance would set their gain.
    response = crossed / (power.real + _RIDGE * np.mean(changed, axis=0) + 1e-12 * power.real.max() + 1e-20)
    first = _PATCH // 2 - KERNEL_SIDE // 2
    kernel = fft.fftshift(fft.irfft2(response))[first : first + KERNEL_SIDE, first : first + KERNEL_SIDE]
    spread = np.outer(*2 * [np.hanning(KERNEL_SIDE)])
    kernel *= np.sqrt(spread)
    kernel -= kernel.sum() * spread / spread.sum()
    kernel[KERNEL_SIDE // 2, KERNEL_SIDE // 2] += 1
    return kernel[::-1, ::-1].astype(np.float32)


def deconvolve(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Filter a (height, width) float32 plane with a kernel from `wiener_kernel`."""
    return cv2.filter2D(plane, -1, kernel)


def _spectra(plane: np.ndarray) -> np.ndarray:
    """Of tapered patches all over the plane."""
    height, width = (min(_PATCH, side) for side in plane.shape)
    tops, lefts = (
        np.linspace(0, side - length, min(3 * side // (2 * length), _PATCHES_PER_SIDE)).astype(int)
        for side, length in zip(plane.shape, (height, width), strict=True)
    )
    patches = np.stack([plane[top : top + height, left : left + width] for top in tops for left in lefts])
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    patches *= np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    return fft.rfft2(patches, (_PATCH, _PATCH))
