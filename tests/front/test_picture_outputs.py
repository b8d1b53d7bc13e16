import json

import cv2
import numpy as np
import pytest
from PIL import Image

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.png_output import PngOutput

from support import encoded, scene

SIZE = (320, 240)
COMMANDS = {
    "develop": (("develop", "a.png", "--out", "out"), "out/a.png"),
    "chart": (("chart", "a.png", "--overlay", "out"), "out/a-chart.png"),
    "align": (("align", "a.png", "a.png", "--map", "out/map.png"), "out/map.png"),
}


def picture(seed=1):
    return encoded(scene(seed, SIZE))


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_png(tmp_path / "a.png", picture())
    return tmp_path


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_rerun_replaces_its_own_output_and_nothing_else(here, cli, name):
    arguments, result = COMMANDS[name][0], here / COMMANDS[name][1]
    cli(*arguments)
    first = result.read_bytes()
    write_png(here / "a.png", picture(2)[:200])
    cli(*arguments)
    assert result.read_bytes() != first

    edited = bytearray(first)
    edited[len(edited) // 2] ^= 1
    others = [
        lambda: result.write_bytes(edited),
        lambda: result.write_bytes(b""),
        lambda: cv2.imwrite(result, picture(3)),
        lambda: write_png(result, picture(3)),
        lambda: write_png(result, picture(3), signed_by="baseline restore"),
    ]
    for put in others:
        put()
        before = result.read_bytes()
        assert result.name in cli(*arguments, status=1).stderr
        assert result.read_bytes() == before
    result.rename(here / "moved.png")
    cli(*arguments)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_unsigned_file_with_the_same_pixels_is_accepted_and_does_not_become_ours(here, cli, name):
    arguments, result = COMMANDS[name][0], here / COMMANDS[name][1]
    cli(*arguments)
    write_png(result, read_image(result))
    cli(*arguments)
    assert not PngOutput(result, name).is_own


@pytest.mark.parametrize("name", COMMANDS)
def test_nothing_is_written_into_a_release(here, cli, name):
    (here / "out").mkdir()
    for file in ("release.json", "SHA256SUMS"):
        (here / "out" / file).touch()
    assert "in a release" in cli(*COMMANDS[name][0], status=1).stderr
    assert not written(here / "out")


def test_the_refusal_comes_before_any_work(here, cli):
    write_png(here / "b.png", picture(2))
    (here / "out").mkdir()
    (here / "out/b.png").write_text("mine")
    cli("develop", "a.png", "b.png", "--out", "out", status=1)
    assert written(here / "out") == ["b.png"]


def test_the_api_does_not_draw_over_a_picture(here):
    with pytest.raises(twinshot.TwinshotError, match="did not write"):
        twinshot.find_charts(picture(2), overlay="a.png")
    np.testing.assert_array_equal(read_image(here / "a.png"), picture())


def test_other_readers_open_a_signed_file(here):
    PngOutput(here / "b.png", "develop").write(picture())
    with Image.open(here / "b.png") as image:
        np.testing.assert_array_equal(image, picture())
        assert image.text["twinshot"].startswith("develop ")
    np.testing.assert_array_equal(cv2.imread(here / "b.png", cv2.IMREAD_COLOR_RGB), picture())


def test_folders_keep_their_subfolders_and_a_rerun_skips_its_results(here, cli):
    for seed, name in enumerate(["card/100/a.png", "card/101/a.png", "card/b.png", "card/.hidden/c.png"]):
        write_png(here / name, picture(seed))
    Sensor().write_dng(here / "card/b.dng", Sensor().expose(scene(1, SIZE), np.random.default_rng(0), np.ones(3)))
    for _ in range(2):
        assert "b.png" in cli("develop", "card", "--out", "card/developed").stderr
        assert written(here / "card/developed") == ["100/a.png", "101/a.png", "b.png"]
    np.testing.assert_array_equal(read_image(here / "card/developed/101/a.png"), picture(1))
    lines = cli("chart", "card/100", "a.png", "--json").stdout.splitlines()
    assert [json.loads(line)["file"] for line in lines] == ["card/100/a.png", "a.png"]


def test_one_stem_twice_and_an_empty_folder_are_refused(here, cli):
    write_png(here / "other/A.png", picture(2))
    assert "both be written" in cli("develop", "a.png", "other", "--out", "out", status=1).stderr
    (here / "empty").mkdir()
    assert "holds no picture" in cli("chart", "empty", status=1).stderr
    assert not (here / "out").exists()
