"""What a registration found."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from twinshot.calibration.geometry import Size, project, rescaled, scaling, shift_px
from twinshot.calibration.registration.models import Model


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a registration leaves, on a (rows, columns) grid of tiles over the target: moved leaves, and parallax."""

    centres: np.ndarray
    """(rows, columns, 2), in target pixels."""
    offset_px: np.ndarray
    """(rows, columns, 2), in input pixels; NaN where the tile cannot be matched."""
    correlation: np.ndarray
    """Of fine detail, from −1 to 1; NaN outside the common area."""


@dataclass(frozen=True, eq=False)
class Registration:
    """How a target lies on its input, and how certain that is. Distances are in the input's pixels."""

    homography: np.ndarray
    """3×3, from target pixels to input pixels."""
    model: Model
    uncertainty_px: float
    residuals: Residuals
    target_size: Size

    @staticmethod
    def assumed(size: Size) -> "Registration":
        """For frames that are known to be aligned, where nothing was measured."""
        nothing = Residuals(np.zeros((1, 1, 2)), np.full((1, 1, 2), np.nan), np.full((1, 1), np.nan))
        return Registration(np.eye(3), "shift", math.inf, nothing, size)

    @property
    def is_measured(self) -> bool:
        """False for a registration that is only `assumed`."""
        return math.isfinite(self.uncertainty_px)

    @property
    def shift_px(self) -> float:
        """How far the frames lie apart, as a root mean square over the target."""
        return shift_px(self.homography, self.target_size)

    def enlarged(self, step: int) -> "Registration":
        """The registration of two previews, restated for their frames."""
        left = self.residuals
        residuals = replace(left, centres=project(scaling(step), left.centres), offset_px=left.offset_px * step)
        size = self.target_size[0] * step, self.target_size[1] * step
        return Registration(rescaled(self.homography, step), self.model, self.uncertainty_px * step, residuals, size)

    def to_json(self) -> dict[str, Any]:
        """The figures that `twinshot align --json` prints."""
        left = np.linalg.norm(self.residuals.offset_px, axis=2)
        return {
            "homography": self.homography.tolist(),
            "model": self.model,
            "shift_px": self.shift_px,
            "uncertainty_px": self.uncertainty_px,
            "residual_px": dict(zip(("median", "p95"), np.nanpercentile(left, [50, 95]).tolist(), strict=True)),
            "matched_share": float(np.isfinite(left).mean()),
        }
