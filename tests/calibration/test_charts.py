import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.acquisition.simulated.scenery import chart_pose, paste_chart
from twinshot.calibration.chart import finder
from twinshot.calibration.chart.layouts import CORNER_PATCHES, GRID, LAYOUTS, OUTLINE, published
from twinshot.calibration.geometry import project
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
