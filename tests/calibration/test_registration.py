import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.calibration.framing import choose_framing
from twinshot.calibration.geometry import corners, distance_px, project, scaling, translation
from twinshot.calibration.resample import resample
from twinshot.core.images import read_image
from twinshot.core.png import write_png

from support import DATA, encoded, hazy, needs_shared, rotation, scene, warped

SIZE = (800, 600)
TILT = np.array([[1, 0, 0], [0, 1, 0], [1e-5, -2e-5, 1]])
warps = st.builds(
    lambda x, y, degrees, scale: translation(x, y) @ rotation(SIZE, degrees, scale) @ TILT,
    st.floats(-80, 80), st.floats(-60, 60), st.floats(-4, 4), st.floats(0.985, 1.015),
)  # fmt: skip


def error(found, warp):
    return distance_px(found.homography, warp, SIZE)


def waves(points):
    return 32768 + 14000 * (np.sin(points @ [0.31, 0.12]) + np.cos(points @ [-0.2, 0.45]))


def grid(size):
    return np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)


@given(warps)
def test_resampling_matches_the_analytic_picture(warp):
    moved = resample(waves(grid(SIZE)).astype(np.uint16)[None], warp, SIZE[0], range(100, 140))[0]
    points = project(warp, grid(SIZE)[100:140])
    inside = ((points > 3) & (points < np.subtract(SIZE, 4))).all(axis=2)
    assert np.abs(moved - waves(points))[inside].max() < 5


def test_reducing_keeps_coarse_detail_in_place_and_drops_what_would_alias():
    source = (waves(grid(SIZE) / 4) + 4000 * np.sin(grid(SIZE) @ [2.2, 1.9])).astype(np.uint16)
    reduced = resample(source[None], scaling(3.1), 250, range(190), 3.1)[0]
    assert np.abs(reduced - waves(project(scaling(3.1), grid((250, 190))) / 4))[4:-4, 4:-4].max() < 200


@given(warps, st.sampled_from([None, (400, 300), (100, 500)]))
def test_a_framing_invents_no_border(warp, size):
    framing = choose_framing(SIZE, warp, size)
    for to_frame in (framing.to_input, framing.to_target):
        points = project(to_frame, corners(framing.size))
        assert (points > -0.5).all()
        assert (points < np.subtract(SIZE, 0.5)).all()
    assert size in (None, framing.size)
    assert framing.to_input[0, 0] == framing.to_input[1, 1]


@given(warps, st.floats(0, 2.5))
def test_known_warps_under_haze(warp, density):
    found = twinshot.align(encoded(scene(1, SIZE)), encoded(hazy(warped(scene(1, SIZE), warp), density=density)))
    assert error(found, warp) < 0.04


@pytest.mark.parametrize(
    ("model", "warp"), [("shift", translation(3, -2)), ("similarity", rotation(SIZE, 1, 1.01)), ("homography", TILT)]
)
def test_the_simplest_model_that_fits(model, warp):
    noise = np.random.default_rng(0).normal(0, 0.004, (600, 800, 3))
    assert twinshot.align(encoded(scene(1, SIZE)), encoded(hazy(warped(scene(1, SIZE), warp)) + noise)).model == model


@pytest.mark.parametrize(("kind", "allowed_px"), [("dark", 0.2), ("blurred", 0.2)])
def test_dark_noisy_and_blurred_inputs(kind, allowed_px):
    warp = translation(11.3, -6.6) @ rotation(SIZE, 0.7)
    moved = warped(scene(1, SIZE), warp)
    dark = np.random.default_rng(0).poisson(moved.clip(0) * 20) / 4000
    found = twinshot.align(
        encoded(scene(1, SIZE)), encoded(dark if kind == "dark" else cv2.GaussianBlur(moved, (0, 0), 4))
    )
    assert error(found, warp) < allowed_px
    assert error(found, warp) < 6 * found.uncertainty_px + 0.02


def test_frames_of_different_size():
    target, degraded = encoded(scene(1, SIZE)), encoded(hazy(scene(1, SIZE)))
    assert error(twinshot.align(target, degraded[12:-12, 8:-8]), translation(-8, -12)) < 0.03
    assert error(twinshot.align(target, degraded[60:-60, 80:-80]), translation(-80, -60)) < 0.03
    half = cv2.resize(degraded[6:-6, 8:-8], (392, 294), interpolation=cv2.INTER_AREA)
    assert error(twinshot.align(target, half), scaling(0.5) @ translation(-8, -6)) < 0.05


def test_the_map_shows_what_a_homography_cannot_explain():
    target = scene(1, SIZE)
    degraded = target.copy()
    degraded[400:, :250] = warped(target, translation(0.6, 0))[400:, :250]
    found = twinshot.align(encoded(target), encoded(hazy(degraded)))
    x, y = np.moveaxis(found.residuals.centres, -1, 0)
    assert error(found, np.eye(3)) < 0.05
    assert np.nanmedian(found.residuals.offset_px[(x < 230) & (y > 420)][:, 0]) == pytest.approx(0.6, abs=0.12)
    assert np.nanmedian(np.abs(found.residuals.offset_px[x > 300])) < 0.05


def test_failure_is_an_answer_and_never_a_zero(tmp_path, cli):
    target = scene(1, SIZE)
    inputs = {
        "flat": np.full_like(target, 0.3),
        "unrelated": hazy(scene(2, SIZE)),
        "shifted": hazy(warped(target, translation(40.25, -17.5))),
    }
    for name, light in (inputs | {"target": target}).items():
        write_png(tmp_path / f"{name}.png", encoded(light))
    for name in ("flat", "unrelated"):
        result = cli("align", tmp_path / "target.png", tmp_path / f"{name}.png", "--json", status=1)
        assert json.loads(result.stdout) == {"status": "failed", "homography": None}
    result = json.loads(
        cli("align", tmp_path / "target.png", tmp_path / "shifted.png", "--json", "--map", tmp_path / "map.png").stdout
    )
    assert result["status"] == "ok"
    assert distance_px(np.array(result["homography"]), translation(40.25, -17.5), SIZE) < 0.03
    assert read_image(tmp_path / "map.png").shape == (900, 1200, 3)


@needs_shared
def test_known_warps_of_real_pairs():
    rng, errors = np.random.default_rng(0), []
    for number in range(1, 56, 3):
        target, degraded = (read_image(DATA / f"nh-haze-800/{number:02}_{role}.webp") for role in ("GT", "hazy"))
        warp = translation(*rng.uniform(-60, 60, 2)) @ rotation(SIZE, rng.uniform(-3, 3))
        errors.append(
            error(twinshot.align(target, warped(degraded, warp)), warp @ twinshot.align(target, degraded).homography)
        )
    assert np.mean(errors) < 0.015


@needs_shared
def test_blur_that_turns_detail_over_does_not_move_the_answer():
    disc = cv2.circle(np.zeros((13, 13)), (6, 6), 6, 1, -1)
    for number in (2, 5, 9, 20):
        target = read_image(DATA / f"nh-haze-800/{number:02}_GT.webp")
        assert twinshot.align(target, cv2.filter2D(target, -1, disc / disc.sum())).shift_px < 0.3
        assert twinshot.align(target, cv2.blur(target, (31, 1))).shift_px < 1.5


@needs_shared
def test_the_two_panels_register_to_each_other():
    toled, poled = read_image(DATA / "udc/toled.png"), read_image(DATA / "udc/poled.png")
    found, warp = twinshot.align(toled, poled), translation(14.5, -9.25)
    assert found.shift_px < 3
    assert (
        distance_px(twinshot.align(toled, warped(poled, warp)).homography, warp @ found.homography, (2048, 1024)) < 0.3
    )


@needs_shared
def test_unrelated_real_scenes_never_register():
    targets, inputs = (
        [read_image(DATA / f"nh-haze-800/{number:02}_{role}.webp") for number in range(1, 16)]
        for role in ("GT", "hazy")
    )
    assert [(a, b) for a in range(15) for b in range(15) if twinshot.align(targets[a], inputs[b])] == [
        (n, n) for n in range(15)
    ]
