"""The server of the review page, asked as the page asks it."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.calibration.frame import RgbFrame
from twinshot.calibration.geometry import translation
from twinshot.core.images import decode_image, read_image
from twinshot.core.png import write_png
from twinshot.dataset.processing.editing import turned
from twinshot.dataset.report.originals import unturning

from support import REPOSITORY, encoded, hazy, scene, warped, write_pair, write_pairs


class Client:
    def __init__(self, address):
        self.address = address
        self.data = json.loads(re.search(rb'id="data"[^>]*>([^<]*)', self.get(""))[1])
        self.items = {item["id"]: item for item in self.data["items"]}

    def get(self, path, **query):
        with urlopen(f"{self.address}{path}?{urlencode(query)}") as response:
            return response.read()

    def post(self, path, body, **headers):
        address = f"{self.address}api/{path}?dataset={self.data['server']['dataset']}"
        request = Request(address, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
        with urlopen(request) as response:
            return json.load(response)

    def decide(self, key, action, name, **options):
        pictures = [self.items[name]["digests"]]
        body = {"key": key, "action": action, "ids": [name], "why": "So.", "pictures": pictures, "options": options}
        return self.post("decisions", body)

    def frame(self, name, role, **query):
        query |= {"id": name, "v": self.data["server"]["version"]}
        width, height = json.loads(self.get(f"frames/{role}/size", **query))
        return decode_image(self.get(f"frames/{role}/0,0,{width},{height}/1", **query), Path("part.png"))

    def rebuild(self, key, **order):
        status = self.post("rebuild", {"key": key, **order})["rebuild"]
        while status["state"] == "running":
            time.sleep(0.05)
            status = json.loads(self.get("api/state"))["rebuild"]
        return status


@contextmanager
def reviewing(out):
    with twinshot.review(out) as address:
        yield Client(address)


@contextmanager
def refused(status, text=""):
    with pytest.raises(HTTPError) as caught:
        yield
    with caught.value as error:
        assert error.code == status and text in error.read().decode()


def test_a_decision_is_stored_once_however_often_it_arrives(release):
    with reviewing(release) as client, ThreadPoolExecutor(8) as pool:
        requests = [(f"key{n % 4}", "drop", f"0{n % 4 + 1}") for n in range(12)]
        list(pool.map(lambda request: client.decide(*request), requests))
        assert client.decide("from-another-tab", "drop", "01")["key"] == "key0"
        for _ in range(2):
            client.post("undo", {"undoes": "key1"})
    with reviewing(release) as again:
        assert again.address == client.address
        again.decide("key1", "drop", "02")  # A late copy of what has been undone since.
    assert sorted(decision.ids for decision in twinshot.decisions(release)) == [("01",), ("03",), ("04",)]


def test_a_decision_that_cannot_be_stored_yet_is_asked_for_again(release):
    with reviewing(release) as client:
        (release / "qa").rename(aside := release / ".twinshot/ready")  # As while a build puts its result in place.
        with refused(503, "A run is replacing"):
            client.decide("key1", "drop", "01")
        aside.rename(release / "qa")
        (release / "decisions.toml").write_text("<<<<<<< HEAD")
        with refused(503, "decisions.toml"):
            client.decide("key1", "drop", "01")
        (release / "decisions.toml").unlink()
        assert [decision["key"] for decision in client.decide("key1", "drop", "01")["decisions"]] == ["key1"]


def test_requests_that_are_wrong_or_foreign_change_nothing(release):
    with reviewing(release) as client:
        for body in ([], {"key": "abcd"}, {"key": "a b", "action": "drop", "ids": ["01"], "why": "x", "pictures": []}):
            with refused(400, "not valid"):
                client.post("decisions", body)
        with refused(400, "covers no pixel"):
            client.decide("abcd", "redact", "01", box=[900, 0, 5, 5])
        with refused(400, "does not use"):
            client.decide("abcd", "drop", "01", why="again")
        with refused(403):
            client.post("undo", {"undoes": "abcd"}, Origin="http://elsewhere.example")
        version = client.data["server"]["version"]
        for path in ("pictures/input/..%2F..%2Frelease.json", "frames/input/0,0,401,300/1", "frames/x/size"):
            with refused(404):
                client.get(path, id="01", v=version)
        with refused(404):
            client.get("frames/input/size", id="../01", v=version)
        client.items["01"]["digests"].reverse()
        with refused(400, "have changed since you saw them"):
            client.decide("abcd", "drop", "01")
        client.data["server"]["dataset"] = "another"
        with refused(503, "another dataset"):
            client.decide("abcd", "drop", "02")
    assert twinshot.decisions(release) == [] and twinshot.verify(release).ok


def test_frames_are_sent_without_loss_and_as_their_thumbnails_show_them(source, tmp_path):
    write_pair(source, "01", scene(1), warped(hazy(scene(1)), translation(6, 4)))
    write_png(source / "02_GT.png", np.rot90(encoded(scene(2))))
    twinshot.build(source, out := tmp_path / "out", baseline=False)
    twinshot.decide(out, "turn", ["02"], why="On its side.", degrees=90, frame="target")
    twinshot.decide(out, "crop", ["02"], why="An edge.", box=(40, 30, 320, 200))
    twinshot.decide(out, "redact", ["03"], why="A face.", box=(10, 20, 30, 40))
    twinshot.build(source, out, baseline=False)
    released = {
        (pair.id, role): read_image(getattr(pair, role))
        for pair in twinshot.open_release(out).pairs
        for role in ("input", "target")
    }
    with reviewing(out) as client:
        assert all(np.array_equal(client.frame(*name), pixels) for name, pixels in released.items())
        assert client.frame("02", "target", original=1).shape == (400, 300, 3)
        assert not client.frame("03", "target", original=1)[20:60, 10:40].any()

    # Of a pair that is left out there are only the originals, which must give the same pictures.
    write_pairs(source, [6, 7])
    twinshot.decide(out, "drop", ["01", "02", "03"], why="Not needed.")
    twinshot.build(source, out, baseline=False)
    with reviewing(out) as client:
        for (name, role), pixels in released.items():
            assert np.abs(client.frame(name, role).astype(int) - pixels).mean() < 1, (name, role)
        write_pair(source, "03", scene(30))
        with refused(400, "has changed since the last run"):
            client.frame("03", "input", original=1)


@given(st.integers(2, 9), st.integers(2, 9), st.integers(0, 3))
def test_unturning_is_the_inverse_of_turning(width, height, turns):
    frame, matrix = turned(RgbFrame(np.zeros((height, width, 3), np.uint8)), turns)
    size, back = unturning((width, height), turns)
    assert size == frame.size and np.array_equal(back @ matrix, np.eye(3))


def test_a_rebuild_applies_the_decisions_or_says_why_it_cannot(source, tmp_path):
    twinshot.qa(source, audit := tmp_path / "audit")
    with reviewing(audit) as client:
        client.decide("key1", "drop", "01")
        assert "1 decision was applied." in client.rebuild("first")["remarks"]
        assert client.post("rebuild", {"key": "first"})["rebuild"]["state"] == "done"
        assert [entry["name"] for entry in Client(client.address).data["leftOut"]] == ["01"]
        with refused(404):
            client.frame("02", "input")

    twinshot.build(source, out := tmp_path / "out", baseline=False)
    with reviewing(out) as client:
        for name in ("01", "02", "03"):
            client.decide(f"key{name}", "drop", name)
        status = client.rebuild("first", version="1.1")
        assert status["state"] == "failed" and "needs at least three" in status["remarks"][0]
        client.post("rebuild", {"key": "stopped"})
    assert twinshot.verify(out).ok and twinshot.open_release(out).version == "1.0"


def test_a_copy_is_shown_from_its_own_files(release):
    shutil.rmtree(release / ".twinshot")
    (release / "qa/report.html").unlink()
    with reviewing(release) as client:
        assert not client.data["server"]["canRepeat"]
        assert client.get("pictures/input/01.jpg", id="01", v=client.data["server"]["version"])[:2] == b"\xff\xd8"
        assert np.array_equal(client.frame("01", "target"), encoded(scene(1)))
        with refused(400, "by hand"):
            client.rebuild("first")
        client.decide("key1", "redact", "01", box=[1, 2, 3, 4])
    assert twinshot.decisions(release)[0].box == (1, 2, 3, 4)


def test_a_release_of_format_1_is_shown_and_takes_decisions(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/data/release-format-1.zip", old := tmp_path / "old")
    pair = twinshot.open_release(old).pairs[0]
    with reviewing(old) as client:
        assert np.array_equal(client.frame(pair.id, "input"), read_image(pair.input))
        assert client.get(f"pictures/residual/{pair.id}.jpg", v=client.data["server"]["version"])[:2] == b"\xff\xd8"
        assert "toInput" not in client.items[pair.id]  # It was registered, and where it lies was not stored.
        client.decide("key1", "drop", pair.id)
    assert twinshot.decisions(old)[0].ids == (pair.id,) and twinshot.verify(old).ok


def test_the_command_serves_until_it_is_interrupted(release, tmp_path, cli):
    command = [sys.executable, "-m", "twinshot", "review", release]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert Client(process.stdout.readline().split()[-1]).items.keys() == {"01", "02", "03", "04", "05"}
            assert "--port" in cli("review", release, status=1).output
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0

    assert "neither a release nor an audit" in cli("review", tmp_path / "nothing", status=1).output
    assert not (tmp_path / "nothing").exists()
    twinshot.export(release, tmp_path / "export", format="folders")
    assert "is an export" in cli("review", tmp_path / "export", status=1).output
    (release / "qa/qa.json").write_text('{"format": 2}')
    assert "damaged" in cli("review", release, status=1).output
