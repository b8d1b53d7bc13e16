"""Figures over a frame, as pictures."""

import cv2
import numpy as np

from twinshot.calibration.geometry import Size
from twinshot.calibration.registration.result import Registration

_UNKNOWN = (110, 110, 110)


def colour_map(values: np.ndarray, size: Size, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """8-bit RGB from violet at 0 to yellow at 1, and grey for NaN."""
    levels = (np.nan_to_num(values).clip(0, 1) * 255).astype(np.uint8)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)
    colours[np.isnan(values)] = _UNKNOWN
    return cv2.resize(colours, size, interpolation=interpolation)


def full_scale_px(registration: Registration) -> float:
    """The displacement that `residual_map` draws yellow."""
    return max(max(registration.target_size) / 1600, 1.0)


def residual_map(registration: Registration, long_side: int) -> np.ndarray:
    """The displacement that a registration leaves, over the target's frame."""
    width, height = registration.target_size
    scale = long_side / max(width, height)
    offsets = np.linalg.norm(registration.residuals.offset_px, axis=2) / full_scale_px(registration)
    return colour_map(offsets, (round(width * scale), round(height * scale)), cv2.INTER_NEAREST)
