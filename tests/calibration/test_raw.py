import json

import cv2
import numpy as np
import pytest
import rawpy

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import UnreadableError
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.transfer import recode, srgb_to_linear

from support import DATA, encoded, make_card, needs_shared, scene

PERFECT = Sensor(full_well=0)


def develop(path, **changes):
    """Linear, from 0 to 1, as shot."""
    recipe = twinshot.load_recipe(changes={"colour.balance": "as-shot", "image.encoding": "linear"} | changes)
    return twinshot.develop(path, bits=16, recipe=recipe).pixels / 65535


def libraw(path):
    with rawpy.imread(str(path)) as raw:
        return raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
        )


def shoot(path, light, sensor=PERFECT, **options):
    sensor.write_dng(path, sensor.expose(light, np.random.default_rng(0)), **options)
    return path


def grey(level, shape=(128, 160)):
    return np.full((*shape, 3), level, np.float32)


@pytest.mark.parametrize("order", ["RGGB", "BGGR", "GRBG", "GBRG"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_every_bayer_order_and_orientation(tmp_path, order, orientation, turns):
    light = cv2.GaussianBlur(scene(1), (0, 0), 1)
    path = shoot(tmp_path / "a.dng", light, Sensor(order, full_well=0), orientation=orientation)
    assert psnr(encoded(develop(path)), encoded(np.rot90(light, turns))) > 40


def test_a_window_is_the_same_as_that_part_of_the_whole(tmp_path):
    frame = open_frame(shoot(tmp_path / "a.dng", scene(1), Sensor()))
    whole = frame.planes(frame.as_shot).astype(int)
    for columns, rows in [(range(0, 9), range(0, 3)), (range(33, 400), range(121, 300)), (range(7, 8), range(5, 6))]:
        part = frame.window(frame.as_shot, columns, rows)
        assert np.abs(part - whole[:, rows.start : rows.stop, columns.start : columns.stop]).max() <= 1


@pytest.mark.parametrize("orientation", [1, 2], ids=["our kernel", "LibRaw's demosaic"])
def test_nothing_adapts_to_the_frame(tmp_path, orientation):
    with_patch = grey(0.18)
    with_patch[:30, :30] = 0.85
    lights = (grey(0.18), with_patch, grey(0.09))
    plain, patched, half = (
        develop(shoot(tmp_path / "a.dng", light, orientation=orientation))[80:100, 60:100].mean() for light in lights
    )
    assert plain == pytest.approx(0.18, rel=0.002)
    assert patched == pytest.approx(plain, rel=0.001)
    assert plain / half == pytest.approx(2, abs=0.01)


def test_an_x_trans_sensor_goes_through_libraw(tmp_path):
    colour, x_trans = np.float32([0.3, 0.2, 0.1]), Sensor("GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG", full_well=0)
    shoot(tmp_path / "x.dng", grey(1, (600, 600)) * colour, x_trans)
    np.testing.assert_allclose(develop(tmp_path / "x.dng")[50:-50, 50:-50].mean(axis=(0, 1)), colour, rtol=0.01)


def test_dark_and_flat_frames_and_hot_pixels(tmp_path):
    y, x = np.mgrid[:128, :160]
    shading = (1 - 0.4 * ((x - 80) ** 2 + (y - 64) ** 2) / 100**2).astype(np.float32)[..., None]
    glow = (x * 2).astype(np.uint16)
    glow[41, 50] = 9000
    PERFECT.write_dng(tmp_path / "dark.dng", PERFECT.expose(grey(0), None) + glow)
    shoot(tmp_path / "flat.dng", shading * np.float32([0.5, 0.4, 0.6]))
    mosaic = PERFECT.expose(shading * grey(0.2), None) + glow
    mosaic[41, 50] += 2000
    PERFECT.write_dng(tmp_path / "a.dng", mosaic, orientation=6)
    corrections = {
        "sensor.dark": str(tmp_path / "dark.dng"),
        "sensor.flat": str(tmp_path / "flat.dng"),
        "sensor.hot_pixels": True,
    }
    assert np.abs(develop(tmp_path / "a.dng") - 0.2)[12:-12, 12:-12].max() > 0.3
    assert np.abs(develop(tmp_path / "a.dng", **corrections) - 0.2)[12:-12, 12:-12].max() < 0.004


def test_hot_pixel_repair_spares_real_points_of_light(tmp_path):
    star = grey(0)
    star[30, 30] = 2
    light = grey(0.05) + cv2.GaussianBlur(star, (0, 0), 0.7)
    mosaic = PERFECT.expose(light, None)
    mosaic[80, 81] = 8000
    PERFECT.write_dng(tmp_path / "a.dng", mosaic)
    expected = develop(shoot(tmp_path / "b.dng", light))
    np.testing.assert_allclose(develop(tmp_path / "a.dng", **{"sensor.hot_pixels": True}), expected, atol=1e-3)


def test_noise_at_high_iso_is_not_taken_for_damage(tmp_path):
    mosaic = np.random.default_rng(0).normal(520, 200, (200, 2000)).clip(0).astype(np.uint16)
    PERFECT.write_dng(tmp_path / "a.dng", mosaic)
    assert develop(tmp_path / "a.dng").shape == (200, 2000, 3)


def test_develop_says_how_each_file_was_balanced_and_goes_on_after_a_bad_one(tmp_path, cli):
    shoot(tmp_path / "chart.dng", scene(1, chart="classic"))
    shoot(tmp_path / "none.dng", scene(1))
    (tmp_path / "bad.arw").write_text("not a picture")
    result = cli("develop", *sorted(tmp_path.iterdir()), "--out", tmp_path / "out", "--bits", 16, status=1)
    assert "bad.arw" in result.stderr
    assert ["classic chart" in line for line in result.stdout.splitlines()] == [True, False]
    assert "as shot" in result.stdout
    assert read_image(tmp_path / "out/none.png").dtype == np.uint16


def test_develop_never_overwrites_an_original(tmp_path, cli):
    (tmp_path / "a.png").write_text("precious")
    assert "overwritten" in cli("develop", tmp_path / "a.png", "--out", tmp_path, status=1).stderr
    assert "both be written" in cli("develop", "x/a.arw", "y/A.arw", "--out", tmp_path, status=1).stderr


@needs_shared
class TestOnRealFiles:
    @pytest.fixture(scope="class")
    @staticmethod
    def arw(tmp_path_factory):
        card = tmp_path_factory.mktemp("arw") / "card"
        make_card(card, "--scenes", 1)
        return min(card.rglob("*.ARW"))

    def test_the_a5000_picture_area_and_neutral_highlights(self, arw):
        developed = twinshot.develop(arw)
        assert developed.pixels.shape == (3632, 5456, 3)
        assert (developed.pixels[3656 // 8 - 12, 5504 // 2 - 8] == 255).all()
        frame = open_frame(arw)
        assert (frame.left, frame.top, frame.white) == (8, 12, 15360)

    @pytest.mark.parametrize("filling", [bytes(8192), np.random.default_rng(0).bytes(32768)], ids=["zeros", "noise"])
    def test_a_lost_stretch_of_an_arw_is_noticed(self, arw, tmp_path, filling):
        data = bytearray(arw.read_bytes())
        data[9_000_000 : 9_000_000 + len(filling)] = filling
        (tmp_path / "a.arw").write_bytes(data)
        with pytest.raises(UnreadableError, match="corrupt"):
            open_frame(tmp_path / "a.arw")

    def test_the_cut_off_arw_is_refused(self):
        with pytest.raises(UnreadableError, match=r"cut_short\.ARW: it is cut off"):
            open_frame(DATA / "raw/cut_short.ARW")

    @pytest.mark.parametrize("name", ["chart.dng", "kodak.KDC"])
    def test_flat_colours_agree_with_libraw(self, name):
        ours, theirs = (
            cv2.resize(x, (40, 30), interpolation=cv2.INTER_AREA)
            for x in (develop(DATA / "raw" / name), libraw(DATA / "raw" / name) / 65535)
        )
        assert np.percentile(np.abs(ours - theirs) / theirs.max(axis=2, keepdims=True), 90) < 0.02

    @pytest.mark.parametrize("name", ["photos/tulips.jpg", "photos/hut.jpg", "nh-haze-800/05_GT.webp"])
    def test_the_demosaic_beats_ahd(self, tmp_path, name):
        truth = read_image(DATA / name)
        path = shoot(tmp_path / "a.dng", srgb_to_linear(truth / np.float32(255)))
        assert psnr(encoded(develop(path)), truth) > psnr(recode(libraw(path), "linear", 8, "srgb"), truth) + 1

    def test_a_fitted_matrix_improves_the_real_dng(self, tmp_path, cli):
        output = cli("develop", DATA / "raw/chart.dng", "--out", tmp_path, "--set", "colour.matrix=scene", "--json")
        report = json.loads(output.stdout)
        assert report["matrix_source"] == "scene"
        assert report["delta_e"] < report["held_out_delta_e"] < report["camera_delta_e"] - 1
