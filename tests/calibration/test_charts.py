import json

import colour
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.acquisition.simulated.scenery import chart_pose, paste_chart
from twinshot.calibration.calibrator import Calibrator, Preview
from twinshot.calibration.chart import finder
from twinshot.calibration.chart.layouts import CORNER_PATCHES, GRID, LAYOUTS, OUTLINE, published
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.colour import lab_to_srgb
from twinshot.calibration.frame import RgbFrame
from twinshot.calibration.geometry import project, translation
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.transfer import srgb_to_linear

from support import DATA, encoded, hazy, needs_shared, scene

SIZE = (800, 600)
POSE = chart_pose(np.array([400, 330]), 40, 10)


def with_chart(layout="classic", pose=POSE, size=SIZE, light=0.8):
    picture = scene(1, size)
    paste_chart(picture, layout, pose, light)
    return picture


def error(found, pose):
    """The worst patch's, in patches."""
    return np.abs(project(np.linalg.inv(pose), np.array(list(found.patches.values()))) - GRID).max()


def patch_mask(patch, share=0.45):
    square = GRID[published("classic").names.index(patch)] + share * np.sign(OUTLINE - 1)
    return cv2.fillConvexPoly(np.zeros(SIZE[::-1], np.uint8), project(POSE, square).astype(np.int32), 1) > 0


@given(
    st.sampled_from(LAYOUTS),
    st.floats(8, 70),
    st.floats(0, 360),
    st.floats(0, 45),
    st.floats(0, 180),
    st.floats(0, 0.8),
)
def test_any_size_turn_and_tilt_through_haze(layout, pitch, turn, tilt, axis, density):
    pose = chart_pose(np.array([410, 310]), pitch, turn, tilt, axis)
    (found,) = twinshot.find_charts(
        encoded(cv2.GaussianBlur(hazy(with_chart(layout, pose), density=density), (0, 0), 0.6))
    )
    assert found.layout == layout
    assert error(found, pose) < 0.25


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("cast", [(0.2, 1, 0.8), (0, 1, 0.8), (1, 0.5, 0)])
def test_a_strong_cast_does_not_turn_the_chart_over(turn, cast):
    pose = chart_pose(np.array([400, 300]), 30, turn)
    (found,) = twinshot.find_charts(encoded(with_chart(pose=pose) * np.float32(cast)))
    assert error(found, pose) < 0.1
    assert [list(found.patches)[index] for index in (0, 18)] == ["dark_skin", "white"]


def test_a_small_oblique_chart_in_20_megapixels_is_read_within_one_percent():
    light, pose = cv2.resize(scene(1, SIZE), (5456, 3632)), chart_pose(np.array([3000, 2000]), 30, 20, 35)
    paste_chart(light, "classic", pose, 0.8)
    (found,) = twinshot.find_charts(encoded(light, 16))
    np.testing.assert_allclose(found.reading.native, 0.8 * published("classic").linear.clip(0), rtol=0.01, atol=1e-4)


def test_a_linear_file_is_read_as_its_recipe_says(tmp_path):
    write_png(tmp_path / "a.png", (with_chart().clip(0, 1) * 4095).round().astype(np.uint16))
    recipe = twinshot.load_recipe(changes={"source.encoding": "linear", "source.bits": 12})
    (found,) = twinshot.find_charts(tmp_path / "a.png", recipe=recipe)
    np.testing.assert_allclose(found.reading.native, 0.8 * published("classic").linear.clip(0), atol=0.002)


def test_several_charts_in_one_frame():
    picture = with_chart("spyder24")
    paste_chart(picture, "classic", small := chart_pose(np.array([120, 500]), 12, 200))
    charts = twinshot.find_charts(encoded(picture))
    assert [chart.layout for chart in charts] == ["spyder24", "classic"]
    assert error(charts[1], small) < 0.2


def test_unsound_patches_are_named():
    picture = with_chart(light=0.9)
    picture[patch_mask("white")] *= 1.5
    picture[patch_mask("neutral_5")] *= 0.35
    picture[patch_mask("blue")] += 0.2
    picture[patch_mask("green")] = 0.5, 0.25, 0.2
    (found,) = twinshot.find_charts(encoded(picture))
    assert found.colour.faults == {"white": "clipped", "neutral_5": "shaded", "blue": "glared", "green": "faulty"}
    assert found.colour.delta_e < 0.5


def test_a_hand_over_a_corner():
    picture = with_chart()
    for patch in ("dark_skin", "light_skin", "orange", "purplish_blue"):
        picture[patch_mask(patch, 0.55)] = 0.05, 0.2, 0.1
    (found,) = twinshot.find_charts(encoded(picture))
    assert error(found, POSE) < 0.15
    assert set(found.colour.faults) >= {"dark_skin", "light_skin", "orange", "purplish_blue"}


def as_a_camera_renders(linear):
    """More saturation, and an S-curve that crushes the shadows."""
    vivid = (1.25 * linear - 0.25 * linear.mean(axis=2, keepdims=True) - 0.022).clip(0)
    return encoded(vivid**1.1 / (vivid**1.1 + 0.4) * 1.2)


def test_a_crushed_black_is_not_a_fault_but_a_covered_one_is():
    picture = with_chart()
    assert twinshot.find_charts(as_a_camera_renders(picture))[0].colour.faults == {}
    picture[patch_mask("black")] = 0.1, 0.2, 0.05
    assert set(twinshot.find_charts(as_a_camera_renders(picture))[0].colour.faults) == {"black"}


@pytest.mark.parametrize("leaf", [(0.12, 0.16, 0.06), (0.4, 0.3, 0.15), (0.04, 0.07, 0.03)])
def test_patches_under_a_leaf_stay_out_of_the_balance(leaf):
    picture, covered = with_chart(), {"orange", "purplish_blue", "blue", "green", "white", "neutral_8"}
    for patch in covered:
        picture[patch_mask(patch, 0.55)] = leaf
    calibrator = Calibrator(twinshot.load_recipe(changes={"colour.balance": "chart"}))
    report = calibrator.calibrate(RgbFrame(as_a_camera_renders(picture)), Chart("classic", POSE, 1)).report
    assert {report.faults.get(patch) for patch in covered} == {"covered"}
    assert len(report.faults) <= len(covered) + 1  # A neighbour of the leaf's own colour cannot be told from it.
    np.testing.assert_allclose(report.gains, 1, atol=0.03)


def calibrated(pixels, corners=None, **changes):
    frame = RgbFrame(pixels)
    return Calibrator(twinshot.load_recipe(changes=changes)).calibrate_target(frame, Preview.of(frame), corners)


def masked(outlines, points):
    return np.array([any(cv2.pointPolygonTest(np.float32(o), p, False) > 0 for o in outlines) for p in points.tolist()])


def paste_grid(picture, pose, centres, colours):
    def fill(corners, linear):
        cv2.fillConvexPoly(picture, project(pose, corners).round().astype(np.int32), np.clip(linear, 0, 1).tolist())

    square = np.sign(OUTLINE - 1)
    fill(np.where(square > 0, centres.max(axis=0), centres.min(axis=0)) + 0.8 * square, [0.015] * 3)
    for centre, linear in zip(centres, colours, strict=True):
        fill(centre + 0.41 * square, 0.8 * linear)


@pytest.mark.parametrize("seed", range(6))
def test_a_build_outlines_every_chart(seed):
    rng, picture = np.random.default_rng(seed), scene(seed, SIZE)
    places = (130, 130), (640, 140), (400, 430)
    poses = [chart_pose(np.array(xy), rng.uniform(9, 28), *rng.uniform(0, (360, 40, 180))) for xy in places]
    for pose in poses:
        paste_chart(picture, LAYOUTS[rng.integers(2)], pose, rng.uniform(0.2, 0.9))
    outlines = calibrated(encoded(picture)).outlines
    assert len(outlines) == 3
    assert all(masked(outlines, project(pose, OUTLINE)).all() for pose in poses)


def test_corners_choose_the_chart_that_is_read_and_the_other_is_still_masked():
    picture = with_chart("spyder24")
    paste_chart(picture, "classic", small := chart_pose(np.array([120, 500]), 15, 200))
    calibration = calibrated(encoded(picture), project(small, GRID[CORNER_PATCHES]).tolist())
    assert (calibration.report.layout, len(calibration.outlines)) == ("classic", 2)
    missed = calibrated(encoded(picture), [(10, 10), (200, 10), (200, 130), (10, 130)])
    assert (missed.reading, len(missed.outlines)) == (None, 2)


def test_exposing_to_the_chart_searches_even_if_none_is_expected():
    pixels = encoded(with_chart())
    assert calibrated(pixels, **{"chart.expected": False}).outlines == ()
    assert calibrated(pixels, **{"chart.expected": False, "colour.exposure": "chart"}).reading


@pytest.mark.parametrize(("shear", "length", "taper"), [(0, 1, 0), (0.3, 0.8, 0.02), (-0.2, 1.1, -0.02), (0, 0.65, 0)])
def test_both_pages_of_a_spydercheckr_48_at_any_opening(shear, length, taper):
    picture, pose = scene(1, SIZE), chart_pose(np.array([530, 300]), 30, -80)
    page = pose @ translation(2.5, 4.1) @ [[1, shear, 0], [0, length, 0], [0, taper, 1]] @ translation(-2.5, 1.15)
    pastels = np.random.default_rng(0).uniform(0.2, 0.9, (24, 3)) * np.where(GRID[:, :1] > 4, 0.03, 1)
    paste_grid(picture, page, GRID, pastels)
    paste_chart(picture, "spyder24", pose, 0.8)
    calibration = calibrated(encoded(cv2.GaussianBlur(picture, (0, 0), 0.8)))
    assert calibration.report.layout == "spyder48"
    assert masked(calibration.outlines, np.vstack([project(pose, OUTLINE), project(page, OUTLINE)])).all()
    assert not masked(calibration.outlines, project(page, np.array([[2.5, 6], [-3, 2], [8, 2]]))).any()


def test_two_charts_side_by_side_are_not_one():
    picture, pose = scene(1, SIZE), chart_pose(np.array([400, 180]), 30, 0)
    for place in (pose, pose @ translation(0, 5.2)):
        paste_chart(picture, "spyder24", place, 0.8)
    assert [found.layout for found in twinshot.find_charts(encoded(picture))] == ["spyder24"] * 2


@pytest.mark.parametrize(("pitch", "turn", "tilt"), [(30, 5, 0), (14, 130, 30)])
def test_the_middle_of_a_digital_sg_is_not_read_as_a_classic(tmp_path, cli, pitch, turn, tilt):
    checker = colour.CCS_COLOURCHECKERS["ColorCheckerSG - After November 2014"]
    centres = np.array([(ord(name[0]) - ord("E"), int(name[1:]) - 2) for name in checker.data], float)
    colours = lab_to_srgb(colour.XYZ_to_Lab(colour.xyY_to_XYZ(list(checker.data.values())), checker.illuminant))
    picture, pose = scene(1, SIZE), chart_pose(np.array([400, 240]), pitch, turn, tilt)
    paste_grid(picture, pose, centres, colours)
    write_png(tmp_path / "a.png", pixels := encoded(cv2.GaussianBlur(picture, (0, 0), 0.8)))
    calibration = calibrated(pixels)
    assert calibration.reading is None
    assert masked(calibration.outlines, project(pose, centres + 0.5 * np.sign(centres - 2.5))).all()
    assert not masked(calibration.outlines, project(pose, np.array([[-7, 3], [12, 3], [2, -4], [2, 11]]))).any()
    assert "larger chart of unknown layout" in cli("chart", tmp_path / "a.png").stdout
    line = json.loads(cli("chart", tmp_path / "a.png", "--json").stdout)
    assert (line["charts"], len(line["unread"])) == ([], 1)


def test_other_grids_of_colours_are_not_charts():
    rng, colours = np.random.default_rng(0), encoded(published("classic").linear)
    for _ in range(8):
        grid = colours[rng.integers(24, size=(10, 10))].repeat(20, 0).repeat(20, 1)
        grid[np.arange(200) % 20 < 3] = grid[:, np.arange(200) % 20 < 3] = 20
        assert twinshot.find_charts(grid) == []
    assert twinshot.find_charts(encoded(with_chart()[:, ::-1])) == []


@pytest.mark.parametrize("shape", [(1, 1), (33, 900), (64, 64)])
def test_flat_and_tiny_pictures_have_none(shape):
    assert twinshot.find_charts(np.zeros((*shape, 3), np.uint8), expected=True) == []


@pytest.mark.parametrize("points", [GRID[CORNER_PATCHES], OUTLINE * 1.04], ids=["corner patches", "outer corners"])
def test_corners_given_by_the_user_in_any_order(tmp_path, cli, points):
    write_png(tmp_path / "a.png", encoded(with_chart("spyder24")))
    corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in project(POSE, points)[[2, 0, 1, 3]])
    (chart,) = json.loads(cli("chart", tmp_path / "a.png", "--corners", corners, "--json").stdout)["charts"]
    np.testing.assert_allclose(chart["patches"]["black"]["xy"], project(POSE, GRID[23]), atol=3)
    assert "no chart" in cli("chart", tmp_path / "a.png", "--corners", "10,10 200,10 200,130 10,130").stdout


@pytest.mark.parametrize("portrait", [False, True])
def test_the_second_source_of_candidates(portrait):
    picture = np.full((1000, 1600, 3), 0.3, np.float32)
    paste_chart(picture, "classic", pose := chart_pose(np.array([600, 400]), 90, 4))
    pixels, centres = encoded(picture), project(pose, GRID)
    if portrait:
        pixels, centres = np.rot90(pixels), centres[:, ::-1] * [1, -1] + [0, 1599]
    (chart,) = finder.second_opinion(pixels)
    np.testing.assert_allclose(chart.centres, centres, atol=8)


def test_the_overlay_shows_the_picture_and_the_chart_enlarged(tmp_path, cli):
    write_png(tmp_path / "a.png", encoded(with_chart()))
    cli("chart", tmp_path / "a.png", "--overlay", tmp_path)
    assert len(twinshot.find_charts(tmp_path / "a-chart.png")) == 2


@needs_shared
def test_every_labelled_photograph(cli):
    labels = json.loads((DATA / "chart_labels.json").read_text())
    lines = cli("chart", *(DATA / name for name in labels), "--json").stdout.splitlines()
    for line, (name, label) in zip(map(json.loads, lines), labels.items(), strict=True):
        assert [chart["layout"] for chart in line["charts"]] == ([label.pop("layout")] if label else []), name
        for patch, xy in (label or {}).items():
            pitch = np.hypot(*np.subtract(label["white"], label["black"])) / 5
            assert np.hypot(*np.subtract(line["charts"][0]["patches"][patch]["xy"], xy)) < pitch / 3, name


@needs_shared
@pytest.mark.parametrize(
    ("name", "layout", "far_corners"),
    [
        ("charts-hard/ansel_spyder48.jpg", "spyder48", [(-0.5, 8.8), (5.5, 8.8)]),
        ("charts-hard/ansel_calibration_before.jpg", "spyder48", [(-0.5, 8.8), (5.5, 8.8)]),
        ("charts/passport_dim.jpg", "classic", [(-1, -6.2), (6, -6.2)]),
        ("charts/passport_on_leaves.jpg", "classic", [(-1, -6.2), (6, -6.2)]),
        ("charts-hard/arcu_7.jpg", "classic", []),
        ("charts-hard/pcv_classic.png", "classic", []),
    ],
)
def test_real_charts_are_outlined_whole_and_have_no_false_fault(name, layout, far_corners):
    calibration = calibrated(read_image(DATA / name))
    assert (calibration.report.layout, len(calibration.outlines)) == (layout, 2 if far_corners else 1)
    assert masked(calibration.outlines, project(calibration.chart.homography, np.array([*OUTLINE, *far_corners]))).all()
    assert set(calibration.report.faults.values()) <= {"clipped"}


@needs_shared
def test_a_second_page_does_not_hide_another_chart_in_the_shade():
    pixels = read_image(DATA / "charts/passport_on_leaves.jpg")
    light = srgb_to_linear(pixels / np.float32(255)).astype(np.float32)
    paste_chart(light, "spyder24", pose := chart_pose(np.array([300, 300]), 12, 30), 0.15)
    assert masked(calibrated(encoded(light)).outlines, project(pose, OUTLINE)).all()


@needs_shared
def test_a_real_leaf():
    faults = calibrated(read_image(DATA / "charts-hard/pcv_partial.png")).report.faults
    assert {"orange", "purplish_blue", "blue", "green", "white", "neutral_8"} <= set(faults)
    assert not {"neutral_5", "neutral_3_5", "black"} & set(faults)


@needs_shared
def test_rendered_charts_in_real_photographs():
    rng, right = np.random.default_rng(0), 0
    for path in sorted(DATA.glob("photos/*")) * 3:
        light = srgb_to_linear(read_image(path)[:870, :1000] / np.float32(255)).astype(np.float32)
        layout, pitch = LAYOUTS[rng.integers(2)], np.exp(rng.uniform(np.log(8), np.log(70)))
        pose = chart_pose(rng.uniform(300, 570, 2), pitch, rng.uniform(0, 360), rng.uniform(0, 45), rng.uniform(0, 180))
        paste_chart(light, layout, pose, rng.uniform(0.4, 1))
        light = cv2.GaussianBlur(hazy(light, density=rng.uniform(0, 0.8)) * rng.uniform(0.3, 1, 3), (0, 0), pitch / 14)
        noisy = (encoded(light) + rng.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)
        charts = twinshot.find_charts(
            cv2.imdecode(
                cv2.imencode(".jpg", noisy[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR_RGB
            )
        )
        assert all(chart.layout == layout and error(chart, pose) < 1 / 3 for chart in charts)
        right += len(charts)
    assert right >= 23
