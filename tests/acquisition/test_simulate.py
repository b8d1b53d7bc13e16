import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.calibration.panel.optics import PRESETS, diffraction_psf
from twinshot.core.images import read_image
from twinshot.core.png import write_png

from support import DATA, encoded, manifest, needs_shared, scene, snapshot


@pytest.fixture
def pictures(tmp_path):
    for seed in range(1, 4):
        write_png(tmp_path / f"clean/{seed}.png", encoded(scene(seed)))
    return tmp_path / "clean"


def test_stripes_give_the_orders_of_a_slit_grating():
    psf = diffraction_psf(np.tile(np.arange(200) < 50, (2, 1)), 8)[48, :, 1]
    for order in range(3):
        energy = psf[48 + 8 * order - 4 : 48 + 8 * order + 4].sum()
        assert energy == pytest.approx(0.25 * np.sinc(0.25 * order) ** 2, rel=0.01)


@given(st.sampled_from(list(PRESETS)), st.integers(200, 4000))
def test_a_psf_keeps_its_light_and_its_centre_at_any_size(name, width):
    panel = PRESETS[name]()
    psf = panel.psf_at(width)
    assert psf.sum(axis=(0, 1)) == pytest.approx(panel.psf.sum(axis=(0, 1)), abs=1e-4)
    assert np.allclose(psf, psf[::-1, ::-1], atol=1e-6)


@pytest.mark.parametrize("through", [("haze",), ("T-OLED", "poled")])
def test_simulated_pairs_build_as_they_are_and_say_what_they_are(pictures, tmp_path, cli, through):
    options = [part for name in through for part in ("--through", name)]
    for out in ("a", "b"):
        cli("simulate", pictures, "--out", tmp_path / out, *options)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    cli("build", tmp_path / "a", tmp_path / "release", "--no-baseline")
    assert len(manifest(tmp_path / "release")) == 3 * len(through)
    assert json.loads((tmp_path / "release/release.json").read_text())["simulated"]


def test_bad_input_is_named_and_nothing_is_overwritten(pictures, tmp_path, cli):
    (pictures / "broken.png").write_text("no")
    assert "broken.png" in cli("simulate", pictures, "--out", tmp_path / "a", status=1).stderr
    assert len(list(tmp_path.glob("a/toled/*"))) == 3
    for out, through, words in (
        ("a", "toled", "not empty"),
        ("clean", "toled", "did not write"),
        ("b", "qled", "not a panel"),
    ):
        assert words in cli("simulate", pictures, "--out", tmp_path / out, "--through", through, status=1).stderr


@needs_shared
def test_the_presets_differ_as_the_real_panels_do_and_the_real_mask_works(tmp_path):
    def traits(toled, poled):
        fine = [
            cv2.GaussianBlur(image[..., 1], (0, 0), 2) - cv2.GaussianBlur(image[..., 1], (0, 0), 6)
            for image in (toled, poled)
        ]
        cast = poled.mean(axis=(0, 1)) / toled.mean(axis=(0, 1))
        return cast, fine[1].std() / fine[0].std() / cast[1]

    mask = DATA / "udc/poled_opening_mask.png"
    twinshot.simulate(DATA / "photos/van.jpg", tmp_path, through=["toled", "poled", mask])
    made = [read_image(tmp_path / track / "van.png").astype("f") for track in ("toled", "poled", mask.stem, "target")]
    real = traits(*(read_image(DATA / f"udc/{track}.png").astype("f") for track in ("toled", "poled")))
    ours = traits(*made[:2])
    assert ours[0] == pytest.approx(real[0], rel=0.15) and ours[1] < 0.7 and real[1] < 0.7
    assert 0.2 < traits(made[3], made[2])[1] < 0.7
