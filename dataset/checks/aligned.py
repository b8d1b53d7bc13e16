"""What the checks look at: a calibrated target, and an input registered to it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import cv2
import numpy as np

from twinshot.calibration.calibrator import Calibration, Calibrator, Points, Preview
from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import rescaled
from twinshot.calibration.grain import noise_levels
from twinshot.calibration.miniature import Miniature, Overlay
from twinshot.calibration.registration.result import Registration
from twinshot.calibration.sharpness import matching_windows, relative_blur_px
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe
from twinshot.dataset.scenes.features import Features, scene_features

Result = TypeVar("Result")

LIFTED_BLACK = 0.12
"""The least `target_black_level` that may be a veil."""
_REFERENCE_SIDE = 1600


@dataclass(frozen=True, eq=False)
class AlignedPair:
    """Two open frames of one size, and the registration between them. Checks only read it."""

    pair: Pair
    recipe: Recipe
    target: Frame
    input: Frame
    closing: Frame | None
    previews: tuple[Preview, Preview]
    """Of the target and the input, both as the target was shot."""
    miniatures: tuple[Miniature, Miniature]
    calibration: Calibration
    registration: Registration
    is_rectified: bool = False
    """Whether both show a monitor, and were aligned by its rig's geometry."""
    scale: int = 1
    """How many times the input was enlarged to have the target's size."""
    _results: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def once(self, function: Callable[["AlignedPair"], Result]) -> Result:
        """`function(self)`, computed only once however many checks need it."""
        if function not in self._results:
            self._results[function] = function(self)
        return cast(Result, self._results[function])

    @property
    def defocus_limit_px(self) -> float:
        """The recipe's limit, scaled to these frames."""
        return self.recipe.checks.defocus_px * max(max(self.target.size) / _REFERENCE_SIDE, 1)

    @cached_property
    def overlay(self) -> Overlay:
        """The target's miniature laid over the input's."""
        return Overlay(*self.miniatures, self.registration.homography)

    @cached_property
    def windows(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Small matching parts of the target's preview and the input's, for measuring blur."""
        target, degraded = self.previews
        return matching_windows(target.pixels, degraded.pixels, rescaled(self.registration.homography, 1 / target.step))

    @cached_property
    def input_blur_px(self) -> float | None:
        """The input's blur over the target's, in the frames' own pixels."""
        blur = relative_blur_px(self.windows)
        return None if blur is None else blur * self.previews[0].step

    @property
    def is_target_softer(self) -> bool:
        """Whether the input is sharper than the target, by enough to show in their miniatures."""
        return -(self.input_blur_px or 0) > 0.4 * self.overlay.to_frame[0, 0]

    @cached_property
    def target_black_level(self) -> float:
        """Its darkest parts over its middle tones. Under a veil, nothing is nearly black."""
        red, green, blue = cv2.split(self.overlay.target[::2, ::2])
        return float(np.percentile(cv2.min(cv2.min(red, green), blue), 1) / (np.median(green) + 1e-6))

    @cached_property
    def noise_levels(self) -> tuple[float, float]:
        """The σ of the target's noise and of the input's, in levels of 255."""
        return noise_levels(self.target, self.input, self.calibration.development, self.registration.homography)


@dataclass(eq=False)
class CalibratedTarget:
    """An open target with its chart and development. All its inputs are compared with it."""

    frame: Frame
    preview: Preview
    calibration: Calibration
    miniature: Miniature

    @staticmethod
    def of(
        frame: Frame,
        calibrator: Calibrator,
        corners: Points | None = None,
        *,
        expected: bool = True,
        step: int | None = None,
    ) -> "CalibratedTarget":
        """Find the chart, at `corners` if they are given, and choose the development."""
        preview = Preview.of(frame, step=step)
        calibration = calibrator.calibrate_target(frame, preview, corners, expected=expected)
        return CalibratedTarget(frame, preview, calibration, Miniature.of(frame, calibration.development))

    @cached_property
    def features(self) -> Features:
        """Those by which its scene is recognised."""
        return scene_features(self.miniature, self.calibration.outlines)

    def alone(self, pair: Pair, recipe: Recipe, closing: Frame | None = None) -> AlignedPair:
        """The target paired with itself, for the checks that need no input."""
        seen = (self.preview, self.preview), (self.miniature, self.miniature)
        same = Registration.assumed(self.frame.size)
        return AlignedPair(pair, recipe, self.frame, self.frame, closing, *seen, self.calibration, same)
