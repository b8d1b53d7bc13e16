"""Each kind of degradation: it is no fault, its clean frame is told, and things that move under it are found."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import twinshot
from twinshot.calibration.calibrator import Calibrator
from twinshot.calibration.frame import RgbFrame
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.images import read_image
from twinshot.core.pairs import Pair
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.examination import examine
from twinshot.dataset.checks.registry import CHECKS, measurement_names

from support import DATA, encoded, hazy, needs_shared, raised, scene

CLEAR = scene(6, (480, 360))
OBJECT = np.s_[200:290, 90:130]


def checked(preset, target, degraded):
    """From linear light, or from 8-bit pixels."""
    recipe = twinshot.load_recipe(preset, {"chart.expected": False})
    first, second = (
        RgbFrame(np.ascontiguousarray(each if each.dtype == np.uint8 else encoded(each))) for each in (target, degraded)
    )
    calibrated = CalibratedTarget.of(first, Calibrator(recipe), expected=False)
    return examine(Pair("", Path(), Path()), recipe, calibrated, second).result


def noisy(light, levels=12):
    return (encoded(light) + np.random.default_rng(0).normal(0, levels, light.shape)).round().clip(0, 255).astype("u1")


def rainy(light):
    streaks = np.zeros(light.shape, np.float32)
    for x, y in np.random.default_rng(0).integers(0, 480, (250, 2)).tolist():
        cv2.line(streaks, (x, y), (x + 6, y + 30), (0.25,) * 3)
    return light + cv2.GaussianBlur(streaks, (0, 0), 0.6)


def shadowed(light):
    shade = cv2.fillPoly(np.ones(light.shape, np.float32), [np.array([[60, 360], [200, 120], [330, 360]])], (0.25,) * 3)
    return light * cv2.GaussianBlur(shade, (0, 0), 1)


def with_reflection(light):
    window = np.zeros_like(light)
    window[40:300, 60:260] = scene(9, (480, 360))[40:300, 60:260]
    return light + 0.4 * window


def behind_panel(light):
    lamps = cv2.GaussianBlur(30 * (light > 0.99).all(axis=2).astype(np.float32), (0, 0), 6)
    return 0.5 * cv2.GaussianBlur(light, (0, 0), 1.3) + lamps[..., None]


DEGRADE = {
    "haze": lambda light: hazy(light, density=0.7),
    "noise": noisy,
    "low-light": lambda light: noisy(0.05 * light, 2),
    "rain": rainy,
    "reflection": with_reflection,
    "shadow": shadowed,
    "underwater": lambda light: light * np.float32([0.15, 0.5, 0.6]) + np.float32([0.01, 0.1, 0.15]),
    "udc": behind_panel,
}


def with_lamps(light):
    return cv2.circle(cv2.circle(light.copy(), (350, 220), 4, (1, 1, 1), -1), (400, 300), 3, (1, 1, 1), -1)


@pytest.mark.parametrize("preset", DEGRADE)
def test_the_degradation_is_described_and_is_no_fault(preset):
    clear = with_lamps(CLEAR)
    result = checked(preset, clear, degraded := DEGRADE[preset](clear))
    assert raised(result.findings) == set()
    assert {figure.name for figure in twinshot.load_recipe(preset).profile.figures} <= result.measurements.keys()
    assert raised(checked("other", clear, degraded).findings) == set()
    assert raised(checked("haze", clear, degraded).findings, "error") == set()


@pytest.mark.parametrize("preset", DEGRADE)
def test_each_kind_tells_its_clean_frame(preset):
    assert raised(checked(preset, DEGRADE[preset](CLEAR), CLEAR).findings) == {("swapped",)}


@pytest.mark.parametrize("has_vanished", [False, True])
@pytest.mark.parametrize("preset", DEGRADE)
def test_an_object_under_the_degradation_is_found_and_outlined(preset, has_vanished):
    changed = CLEAR.copy()
    changed[OBJECT] = cv2.resize(np.random.default_rng(1).random((18, 8, 3), np.float32) ** 4, (40, 90), None, 0, 0, 0)
    changed[245:290, 90:130] *= 0.02
    target, seen = (changed, CLEAR) if has_vanished else (CLEAR, changed)
    result = checked(preset, target, DEGRADE[preset](seen))
    (finding,) = (each for each in result.findings if each.check == "motion")
    assert finding.severity == "warning"
    # What is new and bright may be a reflection, so only the dark half counts there.
    top = 245 if (preset, has_vanished) == ("reflection", False) else 200
    np.testing.assert_allclose(finding.boxes, [(90, top, 40, 290 - top)], atol=32)
    assert result.masks["motion"][top:290, 90:130].mean() > 0.6


def test_haze_behind_a_fence_is_not_motion():
    bars = np.zeros((360, 480, 1), bool)
    bars[140:330, 100:380][:, np.arange(280) % 14 < 3] = True
    behind = np.zeros((360, 480, 1), np.float32)
    behind[120:340, 80:400] = 0.97
    behind = cv2.GaussianBlur(behind, (0, 0), 12)[..., None]
    target, degraded = (np.where(bars, 0.12, light) for light in (CLEAR, CLEAR * (1 - behind) + 0.5 * behind))
    assert ("motion",) not in raised(checked("haze", target, degraded).findings)


def test_figures_have_their_true_values():
    assert checked("noise", CLEAR, noisy(CLEAR)).measurements["noise_levels"] == pytest.approx(12, rel=0.1)
    assert checked("low-light", CLEAR, CLEAR / 8).measurements["brightness_ev"] == pytest.approx(-3, abs=0.05)
    assert checked("underwater", CLEAR, CLEAR * (0.25, 1, 1)).measurements["red_loss_ev"] == pytest.approx(2, abs=0.05)
    shadow = checked("shadow", CLEAR, shadowed(CLEAR)).measurements
    assert (shadow["shadow_share"], shadow["shadow_ev"]) == pytest.approx((0.19, -2), rel=0.1)


def test_profiles_name_only_what_exists():
    for profile in DEGRADATIONS.values():
        assert {figure.name for figure in profile.figures} <= set(measurement_names())
        assert set(profile.skipped_checks) <= set(CHECKS)


@pytest.mark.parametrize(
    ("change", "check", "cause", "words"),
    [
        (lambda pixels: pixels[:, ::-1], "misaligned", "mirrored", "left to right"),
        (lambda pixels: pixels[::-1], "misaligned", "mirrored", "top to bottom"),
        (np.rot90, "misaligned", "turned", "clockwise by 90°"),
        (lambda pixels: np.roll(pixels[::-1, ::-1], 25, axis=1), "misaligned", "turned", "180°"),
        (lambda pixels: pixels[..., ::-1], "channels", "order", "red and blue"),
        (lambda pixels: pixels[..., [1, 1, 1]], "channels", "grey", "input is grey"),
        (lambda pixels: pixels[::2, ::2], "size", "", "--recipe super-resolution"),
    ],
)
def test_a_wrongly_saved_input_is_an_error_that_names_the_cause(change, check, cause, words):
    (finding,) = checked("haze", CLEAR, change(hazy(CLEAR))).findings
    assert (finding.check, finding.severity, finding.cause) == (check, "error", cause)
    assert words in finding.message


def test_two_grey_frames_are_a_sound_pair_and_a_tiny_target_is_not():
    assert raised(checked("haze", CLEAR[..., [1, 1, 1]], hazy(CLEAR)[..., [1, 1, 1]]).findings) == set()
    assert raised(checked("haze", CLEAR[:20, :40], hazy(CLEAR)[:20, :40]).findings, "error") == {("size",)}


@pytest.mark.parametrize(
    ("target", "degraded"),
    [(CLEAR, 0.5 * CLEAR + 0.25), (cv2.GaussianBlur(CLEAR, (0, 0), 2), hazy(CLEAR))],
    ids=["even haze", "soft target"],
)
def test_no_drift_is_inferred_where_the_haze_model_fails(target, degraded):
    assert "drift_ev" not in checked("haze", target, degraded).measurements


@needs_shared
@pytest.mark.parametrize("number", ["02", "06", "23", "25", "46"])
def test_real_haze_behind_things_is_no_motion_and_a_mirrored_symmetric_scene_is_an_error(number):
    target, degraded = (read_image(next(DATA.glob(f"nh-haze-800/{number}_{role}.*"))) for role in ("GT", "hazy"))
    assert "motion" not in {finding.check for finding in checked("haze", target, degraded).findings}
    assert [finding.cause for finding in checked("haze", target, degraded[:, ::-1]).findings] == ["mirrored"]
