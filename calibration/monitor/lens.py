"""Where a camera sees each of a monitor's pixels: a homography, and then the lens's radial distortion."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.geometry import Size, project

_CENTRE_PULL = 0.1  # Without distortion its centre is undefined, so it is drawn to the frame's.


@dataclass(frozen=True)
class Lens:
    """The mapping from the screen's pixels to the camera's."""

    homography: list[list[float]]
    centre: tuple[float, float]
    radius_px: float
    radial: tuple[float, float, float]
    """A point at r radii from the centre moves out by the factor 1 + k1 r² + k2 r⁴ + k3 r⁶."""

    def see(self, screen_points: np.ndarray) -> np.ndarray:
        """The camera's (x, y) for each of the screen's (..., 2) points."""
        offsets = project(np.array(self.homography), screen_points) - self.centre
        squared = np.square(offsets).sum(axis=-1, keepdims=True) / self.radius_px**2
        return self.centre + offsets * np.polyval([*self.radial[::-1], 1], squared)

    def tangent(self, to_screen: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The homography that agrees best with the lens at `points`, from their coordinates to the camera's."""
        return cv2.findHomography(points, self.see(project(to_screen, points)))[0]


def fit_lens(screen_points: np.ndarray, seen: np.ndarray, frame_size: Size) -> tuple[Lens, float]:
    """The lens for two (n, 2) sets of points, and the root mean square of what it leaves."""
    from scipy.optimize import least_squares

    start, radius = cv2.findHomography(screen_points, seen)[0], max(frame_size) / 2
    middle = (np.array(frame_size) - 1) / 2
    to_frame = np.array([[radius, 0, middle[0]], [0, radius, middle[1]], [0, 0, 1]])

    def lens_for(values: np.ndarray) -> Lens:
        homography = to_frame @ (np.eye(3) + np.append(values[:8], 0).reshape(3, 3)) @ np.linalg.inv(to_frame) @ start
        (x, y), (k1, k2, k3) = (middle + radius * values[8:10]).tolist(), values[10:].tolist()
        return Lens(homography.tolist(), (x, y), radius, (k1, k2, k3))

    def misses(values: np.ndarray) -> np.ndarray:
        return np.append(lens_for(values).see(screen_points) - seen, _CENTRE_PULL * values[8:10])

    plain = least_squares(misses, np.zeros(13), method="lm")
    typical = max(float(np.median(np.abs(plain.fun))), 0.005)
    lens = lens_for(least_squares(misses, plain.x, loss="soft_l1", f_scale=3 * typical, max_nfev=20).x)
    return lens, float(np.sqrt(np.square(lens.see(screen_points) - seen).sum(axis=1).mean()))
