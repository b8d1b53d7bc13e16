"""The monitor rig: the real window under Xvfb, photographed by the simulated camera through the real libgphoto2."""

import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import twinshot
from twinshot.acquisition.monitor.burst import save_mean, steady_frames
from twinshot.acquisition.monitor.display import Monitor
from twinshot.acquisition.simulated.framebuffer import read_xwd
from twinshot.calibration.frame import RgbFrame
from twinshot.calibration.geometry import project
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.board import measure_board, read_code
from twinshot.calibration.monitor.screen import Screen, code_of
from twinshot.calibration.monitor.view import ScreenView
from twinshot.core.errors import TwinshotError
from twinshot.core.images import read_image
from twinshot.core.pair_csv import format_pairs

from rig_truth import misalignment_px, panel_errors
from soak import journal
from support import DATA, encoded, manifest, raised, scene
from tired_operator import QUICK, SMALL, write_content

needs_xvfb = pytest.mark.skipif(not shutil.which("Xvfb"), reason="Xvfb is not installed")


@contextmanager
def x_server(folder, size):
    """Yields its frame buffer."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-fbdir", folder, "-nocursor", "-noreset"]
    with (
        subprocess.Popen([*command, "-nolisten", "tcp"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            patch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
            patch.setenv("QT_QPA_PLATFORM", "xcb")
            yield folder / "Xvfb_screen0"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    folder, said = tmp_path_factory.mktemp("monitor"), []
    content = DATA / "photos" if DATA.is_dir() else write_content(folder / "content", 8, (1280, 720))
    with x_server(folder, "1280x720") as framebuffer:
        faults = ["flash@39", "late-display@43", "nudge@55"]
        twinshot.capture_monitor(
            folder / "session",
            content,
            camera="sim",
            simulation={"size": (1264, 776), "framebuffer": framebuffer, "faults": faults},
            changes={"size": (1024, 512), "burst": 5, "settle_s": 0.02, "check_every": 4},
            say=said.append,
        )
    recipe = twinshot.load_recipe("udc", {"image.bayer_planes": True})
    return (
        folder,
        twinshot.build(folder / "session", folder / "release", recipe=recipe, baseline=False),
        "\n".join(said),
    )


@pytest.mark.parametrize("track", ["toled", "poled"])
def test_released_pairs_and_panel_measurements_against_the_truth(recorded, track):
    release = recorded[1].release
    assert misalignment_px(release, track, 1280) < 0.05
    transmission, mtf = panel_errors(release, track, 1280)
    assert transmission < 0.02 and mtf < 0.03


def test_a_late_display_a_flash_and_a_nudge_are_caught(recorded):
    events = journal(recorded[0] / "session")
    assert "did not show its code" in recorded[2] and "The last 4 pictures will be shot again" in recorded[2]
    assert sum(event["outliers"] for event in events if event["event"] == "picture") == 1
    assert "need about" in recorded[2] and "scaled by" in recorded[2]


def test_the_release_has_one_grid_one_split_for_each_picture_and_the_calibration(recorded):
    _, built, _ = recorded
    rows = manifest(built.release)
    assert len(rows) == 16 and not raised(built.findings) and twinshot.verify(built.release).ok
    assert rows.groupby("scene").split.nunique().max() == 1 == rows.groupby("scene").target_sha256.nunique().max()
    assert rows.groupby("track").exposure_ratio.first().astype(float).tolist() == pytest.approx([32, 5], rel=0.3)
    row = rows[rows.track == "poled"].iloc[0]
    target, degraded = (read_image(built.release / row[role]) for role in ("target", "input"))
    assert target.shape == (512, 1024, 3) and target.dtype == np.uint16
    cast = degraded.mean(axis=(0, 1)) / target.mean(axis=(0, 1))
    assert cast[2] < 0.65 * cast[1]
    assert {path.name for path in (built.release / "calibration/poled").iterdir()} >= {
        "panel.npz",
        "psf.png",
        "mtf.png",
    }
    assert "Point-spread function" in built.report.read_text()


def test_bayer_planes_lie_where_their_geometry_says(recorded):
    release = recorded[1].release
    row = manifest(release).iloc[0]
    info = json.loads((release / row.bayer_info).read_text())["target"]
    lens = info["distortion"]
    offsets = (
        project(np.array(info["released_to_planes"]), np.dstack(np.meshgrid(range(1024), range(512)))) - lens["centre"]
    )
    squared = (offsets**2).sum(axis=2, keepdims=True) / lens["radius"] ** 2
    positions = lens["centre"] + offsets * np.polyval([*lens["radial"][::-1], 1], squared)
    green = cv2.remap(
        np.load(release / row.target_bayer)[1:3].mean(axis=0), positions.astype("f"), None, cv2.INTER_LINEAR
    )
    assert np.corrcoef(green.ravel(), read_image(release / row.target)[..., 1].ravel())[0, 1] > 0.97


def test_a_measured_panel_simulates_its_own_inputs(recorded, tmp_path):
    from twinshot.calibration.panel.model import Panel

    release = recorded[1].release
    row = manifest(release).query("track == 'poled'").iloc[0]
    target, degraded = (read_image(release / row[role]) / np.float32(65535) for role in ("target", "input"))
    panel = Panel.load(release / "calibration/poled/panel.npz")
    made = panel.photograph(target, np.random.default_rng(0))
    assert np.abs(cv2.blur(made - degraded, (9, 9)))[60:-60, 60:-60].mean() < 0.05 * degraded.mean()
    made = twinshot.simulate(write_content(tmp_path / "in", 1), tmp_path / "out", through=release / "calibration/poled")
    assert [pair.track for pair in made.pairs] == ["poled"]


def test_build_catches_frames_of_another_picture_or_pass(recorded, tmp_path):
    pairs = twinshot.find_pairs(recorded[0] / "session").pairs
    wrong = [replace(pairs[0], input=pairs[2].input), replace(pairs[1], input=pairs[0].input)]
    (tmp_path / "pairs.csv").write_text(format_pairs(wrong, tmp_path))
    found = raised(twinshot.qa(tmp_path / "pairs.csv", tmp_path / "qa", recipe="udc").findings)
    assert {("mismatched", pairs[0].id), ("settings", pairs[1].id)} <= found
    with pytest.raises(TwinshotError, match="--recipe udc"):
        twinshot.qa(tmp_path / "pairs.csv", tmp_path / "qa-as-haze", recipe="haze")


@needs_xvfb
@pytest.mark.parametrize("scale", ["1", "1.5"])
def test_the_second_monitor_shows_every_pixel_exactly(tmp_path, monkeypatch, scale):
    monkeypatch.setenv("QT_SCALE_FACTOR", scale)
    pixels = np.random.default_rng(0).integers(0, 256, (540, 960, 3), np.uint8)
    with x_server(tmp_path, "1920x540") as framebuffer:
        for name, left in (("left", 0), ("right", 960)):
            output = "none" if left else "screen"
            subprocess.run(
                ["xrandr", "--setmonitor", name, f"960/254x540/143+{left}+0", output], check=True, capture_output=True
            )
        with closing(Monitor("right")) as monitor:
            assert monitor.describe() == ("right", (960, 540))
            monitor.show(pixels)
            assert np.array_equal(read_xwd(framebuffer)[:, 960:], pixels)
        with pytest.raises(TwinshotError, match=r"Choose from 1 \(\w+, 960×540\), 2"):
            Monitor("3")


def test_a_real_run_refuses_an_offscreen_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    with pytest.raises(TwinshotError, match="would photograph nothing"):
        twinshot.capture_monitor(tmp_path / "session", write_content(tmp_path / "content", 1))
    assert not (tmp_path / "session").exists()


def test_a_missing_screen_or_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(TwinshotError, match="could not connect to display"):
        Monitor(None)
    (tmp_path / "PySide6.py").write_text("raise ImportError('libEGL.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(TwinshotError, match=r"libEGL\.so.*Debian also needs libegl1"):
        Monitor(None)


def record(folder, faults=(), say=lambda line: None, **changes):
    return twinshot.capture_monitor(
        folder / "session",
        folder / "content",
        panels=["toled"],
        camera="sim",
        simulation=SMALL | {"faults": faults},
        changes=QUICK | changes,
        say=say,
    )


def test_odd_content_is_named_first_and_a_dimmed_run_resumes_where_it_stopped(tmp_path):
    content, said = write_content(tmp_path / "content", 2), []
    picture = Image.fromarray(encoded(scene(9, (640, 360))))
    picture.rotate(90, expand=True).save(content / "3 é.jpg")
    picture.convert("LA").save(content / "4.png")
    picture.resize((160, 90)).save(content / "small.png")
    (content / "broken.jpg").write_text("no")
    with pytest.raises(TwinshotError, match=r"changed by -10\.0%.*last 2 pictures"):
        record(tmp_path, ["dim@37"], said.append)
    for words in ("their side: 3 é", "Grey, and shown so: 4", "transparency: 4", "small.png: it is only", "broken.jpg"):
        assert words in "\n".join(said[:6])
    assert len(record(tmp_path).pairs) == 4
    shot = [event["name"] for event in journal(tmp_path / "session") if event["event"] == "picture"]
    assert shot[:6] == ["1", "2", "3 é", "4", "3 é", "4"]
    with pytest.raises(TwinshotError, match="was begun with"):
        record(tmp_path, size=(400, 240))
    shutil.copy(content / "2.png", content / "1.png")
    with pytest.raises(TwinshotError, match="has changed since"):
        record(tmp_path)


def test_flicker_changes_the_shutter_speed_and_moire_and_defocus_are_warned_of(tmp_path):
    write_content(tmp_path / "content", 1)
    bare = record(tmp_path, ["flicker", "moire"], f_number=5).passes[0]
    assert 120 / int(bare.exposure.split()[0][2:]) % 1 == 0 and bare.banding < 0.004
    assert [check for check, *_ in bare.warnings] == ["moire"]
    shutil.rmtree(tmp_path / "session")
    bare = record(tmp_path, ["flicker", "defocus:1"], shutter_s=1 / 50).passes[0]
    assert [check for check, *_ in bare.warnings] == ["flicker", "defocus"]
    assert ("flicker",) in raised(twinshot.qa(tmp_path / "session", tmp_path / "qa").findings)


@pytest.mark.parametrize("turns", range(4))
def test_a_camera_mounted_any_way_up_gives_upright_pictures_and_reads_no_blend(turns):
    screen = Screen.of((800, 450), (400, 200))
    picture = encoded(scene(1, screen.area))

    def photograph(pixels):
        padded = cv2.GaussianBlur(np.pad(pixels, ((20, 20), (30, 30), (0, 0))), (0, 0), 1)
        return RgbFrame(np.ascontiguousarray(np.rot90(padded, turns)), "linear")

    sighting = measure_board(screen, *(photograph(screen.board(inverse=inverse)) for inverse in (False, True)))
    frame = photograph(screen.picture(picture, 172))
    assert np.array_equal(read_code(screen, sighting, frame), code_of(172))
    blend = cv2.addWeighted(screen.picture(picture, 172), 0.75, screen.picture(picture, 171), 0.25, 0)
    assert read_code(screen, sighting, photograph(blend)) is None
    view = ScreenView(screen, sighting, frame.size, {}, [1, 1, 1], np.eye(3).tolist())
    rectified = view.rectify(frame, view.development, screen.area, 1).stored / 257
    assert np.abs(rectified - cv2.GaussianBlur(picture, (0, 0), 1))[5:-5, 5:-5].mean() < 0.3


def test_a_bursts_mean_has_less_noise_and_no_outlier(tmp_path):
    burst = np.random.default_rng(0).normal(20_000, 100, (16, 64, 256, 3)).astype(np.uint16)
    burst[3] += 2000
    burst[7, 10, 10] = 60_000
    frames = [RgbFrame(pixels, "linear") for pixels in burst]
    assert steady_frames(frames) == [index for index in range(16) if index != 3]
    mean = open_frame(save_mean(frames[4:], tmp_path / "a.b")).stored
    assert mean.std() == pytest.approx(100 / 12**0.5, rel=0.05) and mean.max() < 20_200
