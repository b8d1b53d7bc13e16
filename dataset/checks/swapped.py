"""Whether the input looks like the clean frame. The degradation's profile says by which clues that is told."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from twinshot.core.degradations.profile import Clue
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding

_SHARPER_PX = 0.7
_ONE_SIDED = 0.3
_REDDER_EV = 0.4


class _Evidence(NamedTuple):
    words: str
    value: float
    unit: str
    threshold: float


def check_swapped(pair: AlignedPair) -> CheckResult:
    """Whether the input has more of something of which the clean frame should have more."""
    profile = pair.recipe.profile
    if not _usable(pair).any():
        return CheckResult()
    for clue in profile.clean_has_more:
        if found := _CLUES[clue](pair):
            message = (
                f"The input {found.words}, so by the preset {profile.preset} it is the clean frame. "
                "If the recipe is right, exchange the two."
            )
            return CheckResult([Finding("swapped", "error", message, *found[1:], decision="swap {id}")])
    return CheckResult()


def _usable(pair: AlignedPair) -> np.ndarray:
    fit = pair.overlay.fit
    return fit.valid & (fit.target_power.sum(axis=2) + fit.input_power.sum(axis=2) > 1e-9)


def _ratio(pair: AlignedPair, logs: np.ndarray) -> float:
    return float(np.exp(logs[pair.once(_usable)].mean()))


def _slope(pair: AlignedPair, power: np.ndarray) -> float:
    """How strongly the other frame shows the texture of the one with this `power`. Noise and rain add nothing to it."""
    usable = pair.once(_usable)
    return float(np.median(pair.overlay.fit.covariance[usable].sum(axis=1) / (power[usable].sum(axis=1) + 1e-12)))


def _more_contrast(pair: AlignedPair) -> _Evidence | None:
    fit, limit = pair.overlay.fit, pair.recipe.checks.swapped_ratio
    contrast, brightness = _ratio(pair, fit.log_contrast), _ratio(pair, fit.log_brightness)
    if contrast <= limit or np.median(fit.correlation[pair.once(_usable)]) <= 0.5:
        return None
    # A dark frame has more contrast than a bright one if its tone curve crushes the shadows, or through its noise.
    if contrast * brightness <= 0.8 or _slope(pair, fit.target_power) <= limit * brightness:
        return None
    return _Evidence(f"has {contrast:.1f} times the target's contrast", contrast, "×", limit)


def _brighter(pair: AlignedPair) -> _Evidence | None:
    if "shadow" in pair.recipe.profile.effects:
        return _lighter_in_places(pair, 1)
    brightness, limit = _ratio(pair, pair.overlay.fit.log_brightness), pair.recipe.checks.swapped_ratio
    words = f"is {brightness:.1f} times as bright as the target"
    return _Evidence(words, brightness, "×", limit) if brightness > limit else None


def _darker(pair: AlignedPair) -> _Evidence | None:
    # A dull, wet day is darker than a dry one too, but it shows less of the scene.
    return _lighter_in_places(pair, -1) if _slope(pair, pair.overlay.fit.input_power) < 1.15 else None


def _lighter_in_places(pair: AlignedPair, sign: int) -> _Evidence | None:
    """Or darker, with a `sign` of -1. A change of exposure affects all places alike, and does not count."""
    target, degraded = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)[::2, ::2] for each in pair.overlay.pixels)
    difference = sign * (degraded.astype(np.float32) - target)[pair.overlay.common[::2, ::2]]
    low, middle, high = np.percentile(difference, [2, 50, 98]).tolist()
    if difference.mean() < 0.5 or high - middle < 8 or high + low - 2 * middle < _ONE_SIDED * (high - low):
        return None
    words = f"is in places {high:.0f} levels {'brighter' if sign > 0 else 'darker'} than the target"
    return _Evidence(words, high, "levels", 8)


def _sharper(pair: AlignedPair) -> _Evidence | None:
    gain = -(pair.input_blur_px or 0)
    words = f"is sharper than the target by {gain:.1f} px"
    return _Evidence(words, gain, "px", _SHARPER_PX) if gain > _SHARPER_PX * pair.previews[0].step else None


def _smoother(pair: AlignedPair) -> _Evidence | None:
    target, degraded = pair.noise_levels
    # A camera's noise reduction also removes texture, which then seems to be the target's noise.
    ratio, limit = (target + 0.3) / (degraded + 0.3), pair.recipe.checks.swapped_ratio**4
    return _Evidence(f"has {ratio:.1f} times less noise than the target", ratio, "×", limit) if ratio > limit else None


def _redder(pair: AlignedPair) -> _Evidence | None:
    red, green, _ = pair.overlay.fit.light_ratio
    gain = float(np.log2(red / green))
    # Muddy water is yellow or brown, but it lowers the contrast.
    if gain <= _REDDER_EV or _ratio(pair, pair.overlay.fit.log_contrast) < 0.9:
        return None
    return _Evidence(f"has {gain:.1f} EV more red than the target", gain, "EV", _REDDER_EV)


_CLUES: dict[Clue, Callable[[AlignedPair], _Evidence | None]] = {
    "contrast": _more_contrast,
    "brightness": _brighter,
    "darkness": _darker,
    "sharpness": _sharper,
    "smoothness": _smoother,
    "red": _redder,
}
# On a monitor rig, the pass says which frame is which.
SWAPPED = Check(check_swapped, ("input", "live scene"), ("swapped_ratio",), is_gate=True)
