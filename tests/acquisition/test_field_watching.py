"""`capture field --watch`: each frame must reach the right take in the right role, and arrive whole."""

import shutil

import cv2
import numpy as np
import pytest

import twinshot
from twinshot.acquisition.field import watching
from twinshot.acquisition.simulated.scenery import AIRLIGHT, add_haze, chart_pose, park, paste_chart
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.core.transfer import from_light
from twinshot.dataset.thumbnails import to_jpeg

from field_runs import running
from soak import journal

SIZE = 752, 496


def with_cloud(light, x, y, transmission):
    """Over 6% of the frame."""
    cloud = cv2.circle(np.zeros(light.shape[:2], np.float32), (x, y), 84, 1, -1)
    veil = cv2.GaussianBlur(cloud, (0, 0), 10)[..., None] * (1 - transmission)
    return light * (1 - veil) + AIRLIGHT * veil


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(3)
    a, b = park(rng, SIZE), park(rng, SIZE)
    for light in (a, b):
        paste_chart(light, "spyder24", chart_pose(np.array([480, 390]), 16, 3))
    lights = {
        "a": a,
        "a-again": a,
        "a-cloud": with_cloud(a, 200, 330, 0.5),
        "a-thin-cloud": with_cloud(a, 200, 330, 0.9),
        "a-cloud-in-the-sky": with_cloud(a, 380, 20, 0.2),
        "a-soft": cv2.GaussianBlur(a, (0, 0), 3),
        "a-hazy": add_haze(rng, a),
        "a-hazy-2": add_haze(rng, a),
        "b": b,
        "b-hazy": add_haze(rng, b),
    }
    for name, light in lights.items():
        Sensor().write_dng(folder / f"{name}.dng", Sensor().expose(0.6 * light, rng))
        (folder / f"{name}.jpg").write_bytes(to_jpeg(from_light(0.6 * light), 95))
    return folder


@pytest.fixture
def card(tmp_path, frames):
    class Card:
        folder, count = tmp_path / "card", 0

        def add(self, *names, suffix="dng"):
            for name in names:
                self.count += 1
                shutil.copy(frames / f"{name}.{suffix}", self.folder / f"DSC{self.count:05}.{suffix}")

        def names(self, pairs):
            known = {path.read_bytes(): path.stem for path in frames.iterdir()}
            return [[known[path.read_bytes()] for path in pair.files] for pair in pairs]

        def watch_once(self):
            said = []
            result = twinshot.capture_field(tmp_path / "session", watch=self.folder, once=True, say=said.append)
            return result, "\n".join(said)

    Card.folder.mkdir()
    return Card()


@pytest.mark.parametrize("worse", ["a-cloud", "a-thin-cloud", "a-cloud-in-the-sky", "a-soft"])
def test_a_worse_frame_never_replaces_the_clear_one(card, worse):
    card.add("a", worse, "a-hazy")
    result, said = card.watch_once()
    assert card.names(result.pairs) == [["a-hazy", "a"]] and said.count("GOOD") == 1


@pytest.mark.parametrize("first", ["a-cloud", "a-soft", "a-again", "b"])
def test_a_frame_that_is_no_worse_does(card, first):
    card.add(first, "a", "a-hazy")
    assert card.names(card.watch_once()[0].pairs) == [["a-hazy", "a"]]


def test_a_stray_picture_does_not_make_the_haze_the_clear_frame(card):
    card.add("a", "b", "a-hazy")
    assert card.names(card.watch_once()[0].pairs) == [["a-hazy", "a"]]


def test_a_take_that_was_told_retake_and_never_decided_gives_no_pair(card, cli, tmp_path):
    card.add("a", "a-cloud")
    printed = cli("capture", "field", tmp_path / "session", "--watch", card.folder, "--once").stdout
    assert "RETAKE. Haze covers only" in printed and "holds 0 pairs" in printed and "Scene 1 is undecided" in printed
    with running(tmp_path / "session", watch=card.folder) as run:
        assert not run.pairs
        run.press("keep")
        assert card.names(run.pairs) == [["a-cloud", "a"]]


def test_a_jpeg_that_is_copied_slowly_after_its_raw_is_stored_whole(card, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "_GIVE_UP_S", 0.5)
    jpeg = (frames / "a.jpg").read_bytes()
    with running(tmp_path / "session", watch=card.folder) as run:
        (card.folder / "DSC00001.jpg").write_bytes(jpeg[: len(jpeg) // 2])
        card.add("a")
        run.wait_for_line("Passed over")
        (card.folder / "DSC00001.jpg").write_bytes(jpeg)
        card.add("a-hazy")
        run.wait_for_line("KEEP")
        shutil.copy(frames / "a-hazy.jpg", card.folder / "DSC00002.jpg")
        run.wait_for(lambda: list(run.session.glob("originals/*hazy.jpg")))
    card.watch_once()
    stored = sorted(run.session.glob("originals/*.jpg"))
    assert [path.read_bytes() for path in stored] == [jpeg, (frames / "a-hazy.jpg").read_bytes()]
    beside = [event["of"] for event in journal(run.session) if event["event"] == "companion"]
    assert [run.session / name for name in beside] == [run.pairs[0].target, run.pairs[0].input]


def test_a_shot_without_its_raw_is_stored_and_named(card, frames):
    card.add("a")
    card.add("a-hazy-2", suffix="jpg")
    card.add("a-hazy")
    result, said = card.watch_once()
    assert "DSC00002.jpg has no RAW file" in said and card.names(result.pairs) == [["a-hazy", "a"]]
    assert next(result.session.glob("originals/*.jpg")).read_bytes() == (frames / "a-hazy-2.jpg").read_bytes()


def test_a_raw_that_comes_long_after_its_jpeg_takes_its_place(card, frames):
    shutil.copy(frames / "a.jpg", card.folder / "DSC00001.jpg")
    card.watch_once()
    card.add("a", "a-hazy")
    (pair,) = card.watch_once()[0].pairs
    assert card.names([pair]) == [["a-hazy", "a"]] and pair.target.suffix == ".dng"


def test_a_camera_that_gives_only_jpeg_files_is_followed(card):
    card.add("a", "a-hazy", "b", "b-hazy", suffix="jpg")
    assert card.names(card.watch_once()[0].pairs) == [["a-hazy", "a"], ["b-hazy", "b"]]


@pytest.mark.parametrize(
    ("press", "late", "expected"),
    [
        ("keep", ["a-hazy-2", "a-again"], [["a-hazy", "a", "a-again"]]),
        ("keep", ["a-again", "a-hazy-2"], [["a-hazy", "a", "a-again"], ["a-hazy-2", "a-again"]]),
        ("skip", ["a-hazy-2"], []),
        ("retake", ["a-hazy-2"], []),
    ],
)
def test_frames_that_arrive_after_a_decision_are_not_the_next_clear_frame(card, tmp_path, press, late, expected):
    card.add("a", "a-hazy")
    with running(tmp_path / "session", watch=card.folder) as run:
        run.wait_for_line("KEEP")
        run.press(press)
    card.add(*late, "b", "b-hazy")
    result, said = card.watch_once()
    assert card.names(result.pairs) == [*expected, ["b-hazy", "b"]] and "frame of scene 1" in said
    assert not [event for event in journal(result.session) if event.get("automatic") and event["decision"] != "keep"]


def test_the_next_site_does_not_overwrite_the_last(card, tmp_path):
    with running(tmp_path / "session", watch=card.folder) as run:
        run.press("log", log={"site": "pond"})
        card.add("a", "a-hazy")
        run.wait_for_line("KEEP")
        assert "Saved for scene 2" in run.press("log", scene=1, log={"site": "1.10", "wind_kmh": "2"})["message"]
        assert run.pairs[0].scene == "pond"
        run.press("log", scene=1, names_scene=True, log={"site": "old pond"})
        card.add("b", "b-hazy")
        run.wait_for_line("KEEP", 2)
        assert "Saved for scene 2" in run.press("log", scene=1, log={"site": "1.10"})["message"]
    logs = [(pair.scene, dict(pair.log)["log_site"], dict(pair.log).get("log_wind_kmh")) for pair in run.pairs]
    assert logs == [("old pond", "old pond", None), ("1.10", "1.10", "2")]
    assert not [path for path in run.session.rglob("*") if "pond" in path.name]
