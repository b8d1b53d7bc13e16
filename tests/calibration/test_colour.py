import csv
import subprocess
import sys

import colour
import numpy as np
import pytest

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.chart.layouts import published
from twinshot.calibration.chart.measured import read_measured
from twinshot.calibration.colour import (
    approximate_temperature_k,
    colour_temperature_k,
    delta_e_2000,
    lab_to_srgb,
    srgb_to_lab,
)

from support import DATA, hazy, needs_shared, scene

D50 = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]["D50"]


def test_colour_difference_agrees_with_colour_science_and_sharma():
    first, second = np.random.default_rng(0).uniform((0, -90, -90), (100, 90, 90), (2, 2000, 3))
    np.testing.assert_allclose(delta_e_2000(first, second), colour.delta_E(first, second), atol=1e-9)
    assert delta_e_2000(np.array([50, 2.6772, -79.7751]), np.array([50, 0, -82.7485])) == pytest.approx(
        2.0425, abs=1e-4
    )


def test_lab_agrees_with_colour_science():
    lab = published("classic").lab
    expected = colour.XYZ_to_sRGB(colour.Lab_to_XYZ(lab, D50), D50, "Bradford", apply_cctf_encoding=False)
    np.testing.assert_allclose(lab_to_srgb(lab), expected, atol=3e-4)
    np.testing.assert_allclose(srgb_to_lab(lab_to_srgb(lab)), lab, atol=1e-9)


@pytest.mark.parametrize(("chart", "edition"), [("classic", "After"), ("classic-before-2014", "Before")])
def test_classic_references_are_those_of_colour_science(chart, edition):
    checker = colour.CCS_COLOURCHECKERS[f"ColorChecker24 - {edition} November 2014"]
    expected = colour.XYZ_to_Lab(colour.xyY_to_XYZ(list(checker.data.values())), checker.illuminant)
    np.testing.assert_allclose(published(chart).lab, expected, atol=1e-3)


@needs_shared
def test_spyder_references_are_the_published_ones():
    rows = list(csv.DictReader((DATA / "spyder24.csv").read_text().splitlines()))
    assert published("spyder24").names == tuple(row["patch"] for row in rows)
    np.testing.assert_array_equal(published("spyder24").lab, [[float(row[key]) for key in "Lab"] for row in rows])


@pytest.mark.parametrize(("illuminant", "kelvin"), [("A", 2856), ("D50", 5003), ("D75", 7504)])
def test_colour_temperature_of_standard_lights(illuminant, kelvin):
    xyz = colour.xy_to_XYZ(colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"][illuminant])
    light = colour.XYZ_to_sRGB(xyz, apply_cctf_encoding=False)
    assert colour_temperature_k(light) == pytest.approx(kelvin, rel=0.002)
    assert approximate_temperature_k(light) == pytest.approx(kelvin, rel=0.025)


def test_a_green_light_has_no_colour_temperature():
    assert colour_temperature_k(np.array([0.2, 1, 0.2])) is None


def test_colour_science_is_imported_only_when_needed_and_leaves_no_trace(tmp_path):
    developed(tmp_path, scene(1, (800, 600), "classic"))
    program = (
        "import sys, numpy, twinshot; options = numpy.get_printoptions();"
        "assert twinshot.develop('a.dng').colour.temperature_k and 'colour' not in sys.modules; import torch;"
        "assert abs(twinshot.find_charts('a.dng')[0].colour.temperature_k - 6504) < 100 and 'colour' in sys.modules;"
        "assert numpy.get_printoptions() == options"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def developed(tmp_path, light, cast=1, sensor=None, **changes):
    mosaic = (sensor or Sensor()).expose(light, np.random.default_rng(0), np.array(cast))
    Sensor().write_dng(tmp_path / "a.dng", mosaic)
    return twinshot.develop(tmp_path / "a.dng", recipe=twinshot.load_recipe(changes=changes))


@pytest.mark.parametrize("layout", ["classic", "spyder24"])
def test_grey_balance_undoes_a_cast_and_reports_exposure_and_light(tmp_path, layout):
    light = scene(1, (800, 600), layout)
    neutral, warm = developed(tmp_path, light), developed(tmp_path, light, cast=(1.4, 1, 0.6))
    assert np.abs(warm.pixels - neutral.pixels.astype(float)).mean() < 2
    assert warm.colour.delta_e < 0.6
    assert warm.colour.exposure_ev == pytest.approx(np.log2(0.7), abs=0.02)
    assert neutral.colour.temperature_k == pytest.approx(6504, rel=0.02)
    assert 3000 < warm.colour.temperature_k < 4000


def test_exposing_to_the_chart(tmp_path):
    light, changes = scene(1, (800, 600), "classic"), {"colour.exposure": "chart"}
    assert (
        np.abs(
            developed(tmp_path, light / 2, **changes).pixels
            - developed(tmp_path, light, **changes).pixels.astype(float)
        ).mean()
        < 3
    )


def test_a_fitted_matrix_is_used_only_where_it_is_better(tmp_path):
    light, changes = scene(1, (800, 600), "classic"), {"colour.matrix": "scene"}
    muddy = light @ np.float32([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0, 0.2, 0.8]]).T
    report = developed(tmp_path, muddy, **changes).colour
    assert report.matrix_source == "scene"
    assert report.held_out_delta_e < 0.7 < 2 < report.camera_delta_e
    np.testing.assert_allclose(np.sum(report.matrix, axis=1), 1)
    assert developed(tmp_path, hazy(light, density=4), **changes).colour.matrix_source == "camera"


@pytest.mark.parametrize("form", ["csv", "cgats", "xyz"])
def test_measured_values_in_any_order(tmp_path, form):
    own = published("classic").lab + np.array([1, 0.5, -1])
    shuffled = np.random.default_rng(0).permutation(own)
    if form == "xyz":
        text = "X,Y,Z\n" + "".join("{},{},{}\n".format(*row) for row in 100 * colour.Lab_to_XYZ(shuffled, D50))
    elif form == "csv":
        text = "My chart\nPatch;L*;a*;b*\n" + "".join("p;{};{};{}\n".format(*row).replace(".", ",") for row in shuffled)
    else:
        rows = "".join('"A 1"\t{}\t{}\t{}\n'.format(*row) for row in shuffled)
        text = (
            f"CGATS.17\nBEGIN_DATA_FORMAT\nSAMPLE_NAME Lab_L Lab_a Lab_b\nEND_DATA_FORMAT\nBEGIN_DATA\n{rows}END_DATA\n"
        )
    (tmp_path / "chart.txt").write_text(text)
    np.testing.assert_allclose(read_measured(tmp_path / "chart.txt")["classic"].lab, own, atol=1e-6)


@pytest.mark.parametrize(("heading", "scale"), [("SPECTRAL_NM{}", 1), ("SPEC_{}", 100), ("nm{}", 1), ("{} nm", 100)])
def test_measured_spectra_give_the_colours_published_with_them(tmp_path, heading, scale):
    def write(wavelengths):
        rows = [spectrum[wavelengths] * scale for spectrum in colour.SDS_COLOURCHECKERS["BabelColor Average"].values()]
        np.savetxt(tmp_path / "a.csv", rows, "%f", ",", header=",".join(map(heading.format, wavelengths)), comments="")
        return tmp_path / "a.csv"

    checker = colour.CCS_COLOURCHECKERS["BabelColor Average"]
    expected = colour.XYZ_to_Lab(colour.xyY_to_XYZ(list(checker.data.values())), checker.illuminant)
    assert delta_e_2000(read_measured(write(np.arange(380, 731, 10)))["classic"].lab, expected).max() < 0.2
    with pytest.raises(twinshot.TwinshotError, match="from 450 to 730 nm"):
        read_measured(write(np.arange(450, 731, 10)))


def test_measured_values_set_the_balance(tmp_path):
    yellowed = published("classic").lab + np.array([0, 0, 4])
    (tmp_path / "chart.csv").write_text("L,a,b\n" + "".join("{},{},{}\n".format(*row) for row in yellowed))
    light = scene(1, (800, 600), "classic")
    own, usual = developed(tmp_path, light, **{"chart.values": str(tmp_path / "chart.csv")}), developed(tmp_path, light)
    assert own.colour.gains[2] < 0.95 * usual.colour.gains[2]


def test_values_of_something_else_are_refused(tmp_path):
    (tmp_path / "chart.csv").write_text("L,a,b\n" + "50,0,0\n" * 24)
    with pytest.raises(twinshot.TwinshotError, match="no colour near"):
        read_measured(tmp_path / "chart.csv")
