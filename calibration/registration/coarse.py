"""First guesses at a registration, by phase correlation of small pictures over a fan of rotations."""

from collections.abc import Iterator

import cv2
import numpy as np

from twinshot.calibration.geometry import translation
from twinshot.calibration.registration.bands import centred

_ANGLES_DEG = (1.5, -1.5, 3, -3, 4.5, -4.5, 6, -6, 7.5, -7.5)
_CERTAIN_PEAK = 25.0  # In standard deviations of the correlation surface.
_PLAUSIBLE_PEAK = 5.5
_MAX_SHIFT = 0.3  # Of the frame.


def first_guesses(target: np.ndarray, moving: np.ndarray) -> Iterator[np.ndarray]:
    """Homographies between two bands of a few hundred pixels, the likeliest first."""
    shape = [cv2.getOptimalDFTSize(round(1.15 * max(sides))) for sides in zip(target.shape, moving.shape, strict=True)]
    middle = (np.array(target.shape[::-1]) - 1) / 2
    centring = translation(*((np.array(moving.shape[::-1]) - 1) / 2 - middle))
    target, moving = _even_out(target), _even_out(moving)

    def spectrum(image: np.ndarray, warp: np.ndarray) -> np.ndarray:
        return cv2.dft(cv2.warpAffine(image, warp[:2], shape[::-1]))

    fixed = spectrum(moving, np.linalg.inv(centring))

    def attempt(angle: float) -> tuple[float, np.ndarray]:
        turn = np.vstack([cv2.getRotationMatrix2D(middle.tolist(), angle, 1), [0, 0, 1]])
        cross = cv2.mulSpectrums(fixed, spectrum(target, turn), 0, conjB=True)
        surface = np.fft.fftshift(cv2.idft(cross, flags=cv2.DFT_REAL_OUTPUT))
        reach = (np.array(shape) * _MAX_SHIFT).astype(int)
        top, left = np.array(shape) // 2 - reach
        surface = surface[top : top + 2 * reach[0] + 1, left : left + 2 * reach[1] + 1]
        _, peak, _, (x, y) = cv2.minMaxLoc(surface)
        return peak / (float(surface.std()) + 1e-9), centring @ translation(x - reach[1], y - reach[0]) @ turn

    upright = attempt(0)
    if upright[0] > _CERTAIN_PEAK:
        yield upright[1]
    attempts = sorted([upright, *map(attempt, _ANGLES_DEG)], key=lambda found: -found[0])
    yield from (guess for peak, guess in attempts[:2] if peak > _PLAUSIBLE_PEAK)


def _even_out(band: np.ndarray) -> np.ndarray:
    """Equal contrast everywhere, so that faint detail under haze has the same say as a bright edge."""
    detail = centred(band)
    return detail / np.sqrt(cv2.blur(detail * detail, (9, 9)) + np.float32(0.01))
