"""The band of fine detail on which pictures are registered, as uint16 about `ZERO`."""

import cv2
import numpy as np

from twinshot.core.jit import kernel

ZERO = 32768
_TYPICAL = 1000  # A band's root mean square.
_REACH = 4
_F = np.float32


def band_pass(grey: np.ndarray) -> np.ndarray:
    """Of a uint16 picture: a 5×5 binomial blur against aliasing, less its own 5×5 mean, which holds the veil."""
    padded = cv2.copyMakeBorder(grey, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT_101)
    sample = np.empty((len(grey[::8]), grey.shape[1]), np.uint16)
    _filter(padded, 8, _F(1), sample)
    band = np.empty_like(grey)
    _filter(padded, 1, _F(_TYPICAL / max(float(cv2.meanStdDev(sample)[1][0, 0]), 0.5)), band)
    return band


def centred(band: np.ndarray) -> np.ndarray:
    """As float32, of about unit size."""
    return (band.astype(np.float32) - ZERO) / _TYPICAL


@kernel
def _filter(padded: np.ndarray, row_step: int, gain: np.float32, out: np.ndarray) -> None:
    """The two blurs are 1 4 6 4 1 over 16, and 1 5 11 15 16 15 11 5 1 over 80."""
    narrow, wide = np.empty(padded.shape[1], np.float32), np.empty(padded.shape[1], np.float32)
    for y in range(len(out)):
        rows = padded[y * row_step :]
        for x in range(len(narrow)):
            middle, first, second = _F(rows[4, x]), _F(rows[3, x]) + _F(rows[5, x]), _F(rows[2, x]) + _F(rows[6, x])
            third, fourth = _F(rows[1, x]) + _F(rows[7, x]), _F(rows[0, x]) + _F(rows[8, x])
            narrow[x] = (_F(6) * middle + _F(4) * first + second) * _F(1 / 16**2)
            wide[x] = (_F(16) * middle + _F(15) * first + _F(11) * second + _F(5) * third + fourth) * _F(1 / 80**2)
        for x in range(out.shape[1]):
            fine = _F(6) * narrow[x + 4] + _F(4) * (narrow[x + 3] + narrow[x + 5]) + narrow[x + 2] + narrow[x + 6]
            inner = _F(16) * wide[x + 4] + _F(15) * (wide[x + 3] + wide[x + 5]) + _F(11) * (wide[x + 2] + wide[x + 6])
            outer = _F(5) * (wide[x + 1] + wide[x + 7]) + wide[x] + wide[x + 8]
            out[y, x] = np.int32(min(max((fine - inner - outer) * gain + _F(ZERO + 0.5), _F(0)), _F(65535)))
