"""Whether both frames had the same camera settings and the same light."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from twinshot.calibration.colour import LUMINANCE
from twinshot.calibration.haze import Gain, gain_under_haze, plain_gain
from twinshot.calibration.miniature import Miniature, Overlay
from twinshot.calibration.registration.register import register
from twinshot.core.exif import Exif
from twinshot.dataset.checks.aligned import LIFTED_BLACK, AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding, Severity

_SETTINGS = {"shutter_s": "shutter {:.4g} s", "f_number": "f/{:g}", "iso": "ISO {:g}", "focal_mm": "{:g} mm"}
_MAX_UNCERTAINTY_EV = 0.2
_SURE = 3  # Uncertainties by which an inferred drift must pass the limit for a warning.
HAZE_FREE, EVEN_AIRLIGHT = "haze-free regions", "the haze, assuming an even airlight"


def check_settings(pair: AlignedPair) -> CheckResult:
    """Whether the camera's settings changed, or could have."""
    return CheckResult(list(_settings_findings(pair)))


def _settings_findings(pair: AlignedPair) -> Iterator[Finding]:
    target, degraded = pair.target.exif, pair.input.exif
    profile = pair.recipe.profile
    is_fixed = not profile.exposure_may_differ
    if changes := changed_settings(target, degraded, _SETTINGS if is_fixed else ["focal_mm"]):
        remedy = "Reshoot with fixed manual settings. If the change does no harm, keep the pair."
        message = f"From target to input, {' and '.join(changes)}. {remedy}"
        yield Finding(
            "settings", "error", message, _exposure_change_ev(target, degraded), "EV", 0, decision="keep {id}"
        )
    elif is_fixed and not pair.target.is_raw and (target.automatic_balance or degraded.automatic_balance):
        message = f"White balance was automatic, so the camera may have adapted to {profile.noun}. Use the RAW files."
        yield Finding("settings", "warning", message, 1, "automatic modes", 0)
    elif is_fixed and (target.automatic_exposure or degraded.automatic_exposure):
        message = "Exposure was automatic, and only by chance the same in both frames. Shoot in manual mode."
        yield Finding("settings", "warning", message, 1, "automatic modes", 0)
    elif pair.target.is_raw and (
        lacking := [
            role for role, exif in (("target", target), ("input", degraded)) if not (exif.shutter_s and exif.iso)
        ]
    ):
        subject = "Neither frame records its" if len(lacking) > 1 else f"The {lacking[0]} records no"
        yield Finding("settings", "note", f"{subject} shutter time or ISO, so the settings were not compared.")


def changed_settings(first: Exif, second: Exif, names: Iterable[str] = _SETTINGS) -> list[str]:
    """In words, each setting that differs."""
    values = ((_SETTINGS[name], getattr(first, name), getattr(second, name)) for name in names)
    return [
        f"{words.format(before)} became {words.format(after)}"
        for words, before, after in values
        if before and after and not math.isclose(before, after, rel_tol=0.02)
    ]


def _exposure_change_ev(before: Exif, after: Exif) -> float:
    steps = (
        (getattr(before, name), getattr(after, name), power)
        for name, power in (("shutter_s", 1), ("iso", 1), ("f_number", -2))
    )
    return sum(power * math.log2(new / old) for old, new, power in steps if old and new and new / old > 0)


def check_drift(pair: AlignedPair) -> CheckResult:
    """Whether the light changed between the frames."""
    return pair.once(_drift)


def _drift(pair: AlignedPair) -> CheckResult:
    limits = pair.recipe.checks
    # A closing frame or a meter has measured the light itself, so it outranks whatever the haze suggests.
    direct = dict(_direct_evidence(pair))
    if not (evidence := direct or dict(_inferred_evidence(pair))):
        return CheckResult()
    method, gain = max(evidence.items(), key=lambda each: abs(_ev(each[1])) - each[1].uncertainty_ev)
    measured = {"drift_ev": _ev(gain), "drift_rgb_ev": gain.rgb_ev, "drift_method": method}
    worst, doubt = max(map(abs, gain.rgb_ev)), 0 if direct else gain.uncertainty_ev
    if not direct and worst - doubt < limits.drift_warning_ev:
        return CheckResult(measurements=measured)
    severity: Severity = "warning" if worst - _SURE * doubt >= limits.drift_warning_ev else "note"
    # The haze model needs a clear target. A RAW frame has no tone curve to deepen its blacks.
    if not direct and pair.target_black_level > (limits.black_level if pair.target.is_raw else LIFTED_BLACK):
        severity = "note"
    if direct and worst >= limits.drift_error_ev and pair.target.is_raw:
        severity = "error"
    remedy = "Reshoot in steady light, or leave less time between frames."
    if severity == "note":
        remedy = "That is within the limit." if direct else "That is uncertain; a closing clear frame would settle it."
    red, green, blue = gain.rgb_ev
    channels = f"red {red:+.2f}, green {green:+.2f}, blue {blue:+.2f}"
    message = f"The light changed by {_ev(gain):+.2f} EV ({channels}), judged by {method}. {remedy}"
    limit = limits.drift_error_ev if severity == "error" else limits.drift_warning_ev
    return CheckResult([Finding("light_drift", severity, message, _ev(gain), "EV", limit)], measured)


def _ev(gain: Gain) -> float:
    return float(LUMINANCE @ gain.rgb_ev)


def _net(pair: AlignedPair, gain: Gain, exif: Exif) -> Gain:
    """Less any change of the camera's settings from the target's to `exif`."""
    red, green, blue = np.subtract(gain.rgb_ev, _exposure_change_ev(pair.target.exif, exif)).tolist()
    return Gain((red, green, blue), gain.uncertainty_ev, gain.from_haze_free)


def _direct_evidence(pair: AlignedPair) -> Iterator[tuple[str, Gain]]:
    if pair.closing:
        target, closing = pair.miniatures[0], Miniature.of(pair.closing, pair.calibration.development)
        if found := register(target.pixels, closing.pixels):
            homography = closing.to_frame @ found.homography @ np.linalg.inv(target.to_frame)
            if gain := plain_gain(Overlay(target, closing, homography).fit):
                yield "the closing frame", _net(pair, gain, pair.closing.exif)
    before, after = pair.pair.target_meter_ev, pair.pair.input_meter_ev
    if before is not None and after is not None:
        yield "the meter readings", Gain((after - before,) * 3, 0.05, True)


def _inferred_evidence(pair: AlignedPair) -> Iterator[tuple[str, Gain]]:
    # The haze model compares fine detail, of which a soft target has too little.
    veiled = gain_under_haze(pair.overlay.fit) if pair.recipe.profile.is_veil and not pair.is_target_softer else None
    # An unknown tone curve bends the line, so developed pictures must show the haze-free end of it.
    if veiled and veiled.uncertainty_ev < _MAX_UNCERTAINTY_EV and (veiled.from_haze_free or pair.target.is_raw):
        yield HAZE_FREE if veiled.from_haze_free else EVEN_AIRLIGHT, _net(pair, veiled, pair.input.exif)


def input_gain(pair: AlignedPair) -> float:
    """What the input would measure over the target without any degradation."""
    drift_ev = check_drift(pair).measurements.get("drift_ev", 0)
    return float(2 ** (drift_ev + _exposure_change_ev(pair.target.exif, pair.input.exif)))


SETTINGS = Check(check_settings, ("input",))
LIGHT_DRIFT = Check(
    check_drift, ("input",), ("drift_warning_ev", "drift_error_ev"), ("drift_ev", "drift_rgb_ev", "drift_method")
)
