"""Figures that describe the intended degradation. None of them is ever a fault."""

import numpy as np

from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.checks.light import input_gain

_HAZY_BELOW = 0.8


def describe_degradation(pair: AlignedPair) -> CheckResult:
    """A veil's density and spread, or else the light that passes and the blur. The map is the transmission."""
    fit = pair.overlay.fit
    if not fit.valid.any():
        return CheckResult()
    if pair.recipe.profile.is_veil:
        transmission = (fit.smooth_slope() / input_gain(pair)).clip(0, 1)
        measured: dict[str, object] = {
            "haze_density": float(1 - transmission.mean()),
            "haze_coverage": float((transmission < _HAZY_BELOW).mean()),
            "haze_non_homogeneity": float(transmission.std()),
        }
    else:
        light = fit.input_mean[fit.valid].mean(axis=0) / (fit.target_mean[fit.valid].mean(axis=0) + 1e-9)
        transmission = (fit.smooth_slope() / max(light.mean(), 1e-6)).clip(0, 1)
        measured = {"transmission_rgb": (light / input_gain(pair)).tolist()}
        if pair.input_blur_px is not None:
            measured["blur_px"] = float(np.maximum(pair.input_blur_px, 0))
    return CheckResult(measurements=measured, maps={"transmission": transmission})


DESCRIPTION = Check(
    describe_degradation,
    ("input",),
    measurements=("haze_density", "haze_coverage", "haze_non_homogeneity", "transmission_rgb", "blur_px"),
)
