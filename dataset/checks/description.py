"""Figures that describe the intended degradation. None of them is ever a fault."""

from collections.abc import Callable

import cv2
import numpy as np

from twinshot.calibration.colour import LUMINANCE
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.checks.light import input_gain

_HAZY_BELOW = 0.8
_CHANGED_LEVELS = 10
_SHADOW_EV = -0.4


def describe_degradation(pair: AlignedPair) -> CheckResult:
    """The figures that the profile names, and a map of how much passes the degradation."""
    fit, profile = pair.overlay.fit, pair.recipe.profile
    if not fit.valid.any():
        return CheckResult()
    measured: dict[str, object] = {figure.name: _FIGURES[figure.name](pair) for figure in profile.figures}
    if not profile.is_veil:
        measured["transmission_rgb"] = (fit.light_ratio / input_gain(pair)).tolist()
        measured["blur_px"] = _blur_px(pair)
    known = {name: value for name, value in measured.items() if value is not None}
    return CheckResult(measurements=known, maps={"transmission": pair.once(_transmission)})


def _transmission(pair: AlignedPair) -> np.ndarray:
    """For each tile, from 0 to 1."""
    fit, profile = pair.overlay.fit, pair.recipe.profile
    if "shadow" in profile.effects and "light" not in profile.effects:
        return np.exp2(_shadow_evs(pair)).clip(0, 1)
    gain = input_gain(pair) if profile.is_veil else fit.light_ratio.mean() if "light" in profile.effects else 1
    return (fit.smooth_slope() / max(gain, 1e-6)).clip(0, 1)


def _blur_px(pair: AlignedPair) -> float | None:
    return None if pair.input_blur_px is None else max(pair.input_blur_px, 0)


def _changed_share(pair: AlignedPair) -> float:
    target, degraded = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pair.overlay.pixels)
    return float((cv2.absdiff(target, degraded) > _CHANGED_LEVELS)[pair.overlay.common].mean())


def _shadow_evs(pair: AlignedPair) -> np.ndarray:
    """Each tile's light, relative to that of the lit ones."""
    fit = pair.overlay.fit
    return (fit.log_brightness - np.percentile(fit.log_brightness[fit.valid], 85)) * fit.valid / np.log(2)


def _shadow_ev(pair: AlignedPair) -> float | None:
    evs = _shadow_evs(pair)
    return float(np.median(evs[evs < _SHADOW_EV])) if (evs < _SHADOW_EV).any() else None


def _red_loss_ev(pair: AlignedPair) -> float:
    red, green, _ = pair.overlay.fit.light_ratio
    return float(np.log2(green / red))


_FIGURES: dict[str, Callable[[AlignedPair], float | None]] = {
    "haze_density": lambda pair: float(1 - pair.once(_transmission).mean()),
    "haze_coverage": lambda pair: float((pair.once(_transmission) < _HAZY_BELOW).mean()),
    "haze_non_homogeneity": lambda pair: float(pair.once(_transmission).std()),
    "blur_px": _blur_px,
    "brightness_ev": lambda pair: float(np.log2(LUMINANCE @ pair.overlay.fit.light_ratio)),
    "noise_levels": lambda pair: pair.noise_levels[1],
    "changed_share": _changed_share,
    "shadow_share": lambda pair: float((_shadow_evs(pair) < _SHADOW_EV).mean()),
    "shadow_ev": _shadow_ev,
    "red_loss_ev": _red_loss_ev,
    "scale": lambda pair: pair.scale,
}
DESCRIPTION = Check(describe_degradation, ("input",), measurements=(*_FIGURES, "transmission_rgb"))
