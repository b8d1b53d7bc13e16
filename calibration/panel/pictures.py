"""Pictures of a measured panel, 8-bit sRGB, for the release and its report."""

import cv2
import numpy as np

from twinshot.calibration.panel.model import Panel
from twinshot.core.transfer import from_light

_WIDTH, _HEIGHT = 720, 480
_DECADES = 3
_INKS = (213, 60, 0), (0, 140, 90), (0, 100, 200)
_GREY, _RULE = (70, 78, 92), (221, 225, 231)


def draw_psf(panel: Panel) -> np.ndarray:
    """On a logarithmic scale, and smoothed past the frequencies that the camera cannot measure."""
    psf = cv2.GaussianBlur(panel.psf, (0, 0), 1.5)
    decades = np.log10((psf / psf.max()).clip(10.0**-_DECADES))
    pixels = (255 * (1 + decades / _DECADES)).round().astype(np.uint8)
    return cv2.resize(pixels, (_HEIGHT, _HEIGHT), interpolation=cv2.INTER_NEAREST)


def draw_shading(panel: Panel) -> np.ndarray:
    """White as seen through the panel, with its cast."""
    light = panel.shading * (0.85 * panel.transmission / panel.transmission.max())
    return cv2.resize(from_light(light), (_WIDTH, _WIDTH * len(light) // light.shape[1]), interpolation=cv2.INTER_AREA)


def draw_mtf(panel: Panel, frequencies: np.ndarray) -> np.ndarray:
    """A plot of the MTF at these frequencies, in cycles per pixel."""
    plot = np.full((_HEIGHT, _WIDTH, 3), 255, np.uint8)

    def at(frequency: float, response: float) -> tuple[int, int]:
        return round(70 + 610 * frequency / frequencies[-1]), round(400 - 370 * min(response, 1.05))

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(plot, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _GREY, 2, cv2.LINE_AA)

    for share in np.linspace(0, 1, 5):
        cv2.line(plot, at(0, share), at(frequencies[-1], share), _RULE, 2)
        write(f"{share:.2f}", 8, at(0, share)[1] + 8)
    for frequency in frequencies[::5]:
        write(f"{frequency:.2f}", at(frequency, 0)[0] - 24, 432)
    write("cycles per pixel; lines: across, dots: down", 130, 468)
    for direction, curves in enumerate(panel.mtf(frequencies)):
        for ink, curve in zip(_INKS, curves.T, strict=True):
            points = np.array(list(map(at, frequencies, curve)))
            if direction == 0:
                cv2.polylines(plot, [points], False, ink, 2, cv2.LINE_AA)
            for point in points.tolist() if direction else ():
                cv2.circle(plot, point, 4, ink, cv2.FILLED, cv2.LINE_AA)
    return plot
