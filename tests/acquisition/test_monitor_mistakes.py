"""What a tired operator does to a monitor session, and what the rig then says."""

import json
import re
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect

import twinshot
from twinshot.acquisition.monitor import sequence
from twinshot.acquisition.monitor.naming import redo_of, track_names
from twinshot.acquisition.monitor.status import PassStatus, RunStatus
from twinshot.calibration.monitor.progress import unfinished_passes
from twinshot.core.errors import TwinshotError
from twinshot.core.png import write_png

from soak import journal
from support import REPOSITORY, encoded, manifest, scene, snapshot
from tired_operator import QUICK, KilledError, at, kill, record, release_faults, run_session, write_content

A_FIFTH = r"(19\.9|20\.0|20\.1)%"  # A quick reading is good to half a percent of its value.
BOTH = "toled", "poled"


@pytest.fixture(scope="module")
def _stages(tmp_path_factory):
    """One faultless session, copied when half of its panel's pass is shot, and at its end."""
    folder, said = tmp_path_factory.mktemp("stages"), []
    write_content(folder / "finished/content", 4)
    copy = at("Pass toled", 2, lambda: shutil.copytree(folder / "finished", folder / "half"))
    record(folder / "finished", progress=copy, say=said.append)
    return folder, said


@pytest.fixture
def half(_stages, tmp_path):
    return shutil.copytree(_stages[0] / "half", tmp_path / "half")


@pytest.fixture
def finished(_stages, tmp_path):
    return shutil.copytree(_stages[0] / "finished", tmp_path / "finished")


def shot(folder):
    return [(event["track"], event["name"]) for event in journal(folder / "session") if event["event"] == "picture"]


def unfinished(folder):
    return list(map(str, unfinished_passes(folder / "session")))


def test_a_faultless_run_shows_its_readings_warns_of_public_pictures_and_is_told_to_shoot_nothing_again(
    _stages, finished
):
    said = "\n".join(_stages[1])
    assert said.index("such as DIV2K") < said.index("The originals need")
    assert (
        re.search(rf"Panel toled: transmission {A_FIFTH}, red (0\.99|1\.00) and blue 0\.9", said)
        and "Warning" not in said
    )
    assert release_faults(finished, ["toled"]) == [] == unfinished(finished)


def test_the_same_panel_for_two_tracks_stops_the_run_until_that_is_accepted(finished):
    with pytest.raises(
        TwinshotError, match=r"poled panel measures the same as the toled.*--redo toled.*--accept poled"
    ):
        record(finished, ["wrong-panel"], panels=BOTH)
    assert unfinished(finished) == ["Pass poled has 0 of 4 pictures."]
    report = record(finished, ["wrong-panel"], panels=BOTH, accept="P-OLED").passes[2]
    assert "measures the same" in report.overruled[0]
    # This also shows that the comparison with the truth can fail.
    assert any("poled: transmission off" in fault for fault in release_faults(finished))


def test_a_panel_that_differs_from_its_earlier_readings_stops_a_resumed_run(half):
    # An --accept does not cover an objection that has not been shown.
    with pytest.raises(
        TwinshotError, match=rf"passes 3\.4% of the light, but the toled panel passed {A_FIFTH} earlier"
    ):
        record(half, ["wrong-panel"], accept="toled")
    said = []
    assert len(record(half, say=said.append).pairs) == 4 == sum(track == "toled" for track, _ in shot(half))
    assert any(re.match(f"Panel toled: transmission {A_FIFTH}", line) for line in said)


def test_a_panel_left_on_for_the_bare_pass_puts_that_pass_in_doubt_and_redo_mends_it(tmp_path):
    write_content(tmp_path / "content", 3)
    with pytest.raises(
        TwinshotError, match=r"passes 1\d\.\d% of the light, and such panels pass about 3\.4%.*--redo bare"
    ):
        record(tmp_path, ["panel-left-on"], panels=["poled"])
    with pytest.raises(TwinshotError, match=r"the bare pass is in doubt.*--redo bare"):
        record(tmp_path)
    first = snapshot(tmp_path / "session/originals")
    with pytest.raises(TwinshotError, match=r"passes all the light.*left on for the bare pass.*in doubt.*--redo bare"):
        record(tmp_path, ["panel-left-on"], redo="bare")
    with pytest.raises(TwinshotError, match="in doubt"):
        record(tmp_path)
    record(tmp_path, redo="bare")
    assert (
        release_faults(tmp_path, ["toled"]) == [] and first.items() <= snapshot(tmp_path / "session/originals").items()
    )
    assert (tmp_path / "session/earlier/bare-1/pass.json").exists()


@pytest.mark.parametrize(
    ("fault", "words"), [("swap-refocus", "focus has moved"), ("swap-dim", r"brightness has changed by -10\.0%")]
)
def test_a_change_while_a_panel_is_mounted_is_not_published_as_the_panels(finished, fault, words):
    with pytest.raises(TwinshotError, match=words):
        record(finished, [fault], redo="toled")
    assert unfinished(finished) == ["Pass toled has 0 of 4 pictures."]
    assert "toled" not in (finished / "session/pairs.csv").read_text()
    with pytest.raises(TwinshotError, match=r"since pass toled began.*--redo toled"):
        record(finished)
    record(finished, redo="toled")
    assert release_faults(finished, ["toled"]) == []


def test_the_operator_is_asked_for_each_step_reminded_of_a_panel_and_checks_again_after_a_night(half, monkeypatch):
    asked, clock = [], time.time

    def confirm(instruction):
        asked.append(instruction.split()[0])
        if len(asked) == 2:
            monkeypatch.setattr(sequence, "time", type("Tomorrow", (), {"time": lambda: clock() + 12 * 3600}))

    simulation = {"size": (624, 400), "prompts": True, "faults": ["no-swap@16"]}
    twinshot.capture_monitor(half / "session", half / "content", camera="sim", simulation=simulation, confirm=confirm)
    assert asked == ["Take", "Mount", "Take", "Mount", "Take", "Take"] and unfinished(half) == []


def test_an_accept_that_is_left_in_the_command_does_not_pass_a_panel_for_the_bare_lens(half):
    with pytest.raises(TwinshotError, match="so the toled panel seems to be on the lens"):
        record(half, ["panel-left-on:1"], accept="bare")


@pytest.mark.parametrize(("fault", "words"), [("gamma", r"tone curve.*2\.2 to 2\.[34]"), ("night-light", "colour has")])
def test_a_monitor_whose_tone_or_colour_has_changed_overnight_stops_the_run(half, fault, words):
    before = shot(half)
    with pytest.raises(TwinshotError, match=words):
        record(half, [fault])
    assert shot(half) == before


def test_pictures_that_a_killed_run_could_not_check_stand_only_if_they_still_look_the_same(half):
    record(half)
    lines = (half / "session/journal.jsonl").read_text().splitlines(keepends=True)
    last = max(number for number, line in enumerate(lines) if json.loads(line)["event"] == "picture")
    for spoilt in (False, True):
        (half / "session/journal.jsonl").write_text("".join(lines[: last + 1]))
        if spoilt:
            shutil.copy(
                max(half.glob("session/originals/toled/patterns/*white*")),
                half / "session" / json.loads(lines[last])["file"],
            )
        before = len(shot(half))
        assert len(record(half).pairs) == 4 and len(shot(half)) - before == 2 * spoilt


def test_a_calibration_during_which_the_monitor_dimmed_is_not_used(tmp_path):
    write_content(tmp_path / "content", 3)
    with pytest.raises(TwinshotError, match="brightness has changed"):
        record(tmp_path, ["dim@25"])
    record(tmp_path)
    assert release_faults(tmp_path, ["toled"]) == []


def test_a_picture_that_is_edited_during_the_run_is_shown_unchanged_to_every_pass(finished):
    path, said = finished / "content/4.png", []
    original = path.read_bytes()
    edit = at("Pass toled", 3, lambda: write_png(path, encoded(scene(99, (640, 360)))))
    record(finished, redo="4-toled", progress=edit, say=said.append)
    assert "4 changed or moved during the run" in said[-1]
    edited = path.read_bytes()
    path.write_bytes(original)
    assert release_faults(finished, ["toled"]) == []
    path.write_bytes(edited)
    with pytest.raises(TwinshotError, match=r"4\.png has changed since.*--redo 4\.png"):
        record(finished)
    record(finished, redo="4.png")
    assert release_faults(finished, ["toled"]) == [] and shot(finished)[-2:] == [("bare", "4"), ("toled", "4")]


def test_pictures_are_known_by_their_content(finished):
    content, said, before = finished / "content", [], shot(finished)
    inputs = {pair.scene: pair.input for pair in record(finished).pairs}
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", "saved again")
    Image.open(content / "1.png").save(content / "first.png", pnginfo=notes)
    deleted = (content / "2.png").read_bytes()
    (content / "1.png").unlink()
    (content / "3.png").replace(content / "2.png")
    shutil.copy(content / "4.png", content / "0 copy.png")
    pairs = record(finished, say=said.append).pairs
    assert {pair.scene: pair.input for pair in pairs} == {"first": inputs["1"], "2": inputs["3"], "4": inputs["4"]}
    for words in ("copies: 0 copy (as 4).", "not shot again: 3 to 2, 1 to first.", "their frames are kept): 2."):
        assert words in "\n".join(said)
    (content / "back.png").write_bytes(deleted)
    assert {pair.scene: pair.input for pair in record(finished).pairs}["back"] == inputs["2"] and shot(
        finished
    ) == before
    shutil.rmtree(content)
    write_png(content / "other.png", encoded(scene(7, (640, 360))))
    with pytest.raises(TwinshotError, match="None of the session's pictures"):
        record(finished)


def test_an_unfinished_pass_says_so(half, finished, tmp_path):
    assert unfinished(half) == ["Pass toled has 2 of 4 pictures."] and unfinished_passes(tmp_path) == []
    with pytest.raises(KilledError):
        record(finished, redo="2-toled", progress=at("Pass toled", 4, kill))
    assert unfinished(finished) == ["Pass toled lacks its closing check without the panel."]
    # The same command goes on, and does not shoot it a third time.
    assert len(record(finished, redo="2-toled").pairs) == 4 and shot(finished).count(("toled", "2")) == 2
    assert unfinished(finished) == []


def test_build_stops_for_an_unfinished_pass_unless_that_is_accepted(finished, cli):
    with pytest.raises(KilledError):
        record(finished, redo="2-toled", progress=at("Pass toled", 3, kill))
    command = "build", finished / "session", finished / "release", "--no-baseline"
    refusal = cli(*command, status=1).stderr
    assert "Pass toled has 3 of 4 pictures." in refusal and "--unfinished" in refusal
    said = cli(*command, "--unfinished").stdout
    assert "Pass toled has 3 of 4 pictures." in said and "Nothing was left out" not in said
    assert sorted(manifest(finished / "release").index) == ["1-toled", "3-toled", "4-toled"]


def test_other_spellings_name_the_same_pass_or_picture():
    assert track_names(["Toled", "P-OLED", "glass"], ["toled", "poled"]) == ["toled", "poled", "glass"]
    with pytest.raises(TwinshotError, match="cannot be named"):
        track_names(["t-oled", "Toled"], [])
    tracks, pictures = ["bare", "toled"], dict.fromkeys(["a", "toled"])
    found = [redo_of(typed, tracks, pictures) for typed in ("Toled", "toled.png", "A-toled")]
    assert [(redo.picture, redo.tracks) for redo in found] == [
        (None, ("toled",)),
        ("toled", (*tracks,)),
        ("a", ("toled",)),
    ]
    with pytest.raises(TwinshotError, match="nothing named 'b'"):
        redo_of("b", tracks, pictures)


def test_settings_are_remembered_and_a_change_is_applied_or_refused(half):
    for change, words in (("burst", "burst=1"), ("f_number", r"f_number=5\.6"), ("shutter_s", r"shutter_s=0\.05")):
        with pytest.raises(TwinshotError, match=f"begun with {words}, and cannot go on with 8.*--redo"):
            record(half, changes={change: 8})
    said = []
    assert record(half, changes={"check_every": 1}, say=said.append).passes[0].grid == QUICK["size"]
    assert "From now on, check_every is 1." in said
    bare = record(half, changes={"burst": 2, "f_number": 8}, redo="all").passes[0]
    assert bare.burst == 2 and "f/8" in bare.exposure


def test_a_session_of_the_first_format_says_whether_it_is_finished(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/data/captures-format-1.zip") as archive:
        archive.extractall(tmp_path)
    assert unfinished_passes(tmp_path / "monitor") == []
    lines = (tmp_path / "monitor/journal.jsonl").read_text().splitlines(keepends=True)
    first_of_panel = next(number for number, line in enumerate(lines) if json.loads(line).get("track") == "toled")
    for kept in (lines[:-1], lines[: first_of_panel + 1]):
        (tmp_path / "monitor/journal.jsonl").write_text("".join(kept))
        assert list(map(str, unfinished_passes(tmp_path / "monitor"))) == ["Pass toled has 0 of 1 pictures."]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_mistakes_end_in_a_true_release(tmp_path, seed):
    made, stops = run_session(tmp_path, seed, 2)
    assert release_faults(tmp_path) == [], (made, stops)


def test_the_page_shows_the_run_takes_the_panel_change_and_comes_back_after_a_stop(half, browser):
    links = SimpleQueue()

    def run(*faults):
        return twinshot.capture_monitor(
            half / "session",
            half / "content",
            camera="sim",
            simulation={"size": (624, 400), "prompts": True, "faults": faults},
            serve=True,
            say=lambda line: line.startswith("Live page: ") and links.put(line.split()[-1]),
        )

    def confirm(instruction):
        expect(page.locator("#prompt")).to_have_text(instruction, timeout=120_000)
        page.click("#done")

    page = browser.new_page(viewport={"width": 360, "height": 740})
    with ThreadPoolExecutor(1) as runner:
        first = runner.submit(run, "wrong-panel")
        page.goto(link := links.get(timeout=120))
        confirm("Take any panel off the lens.")
        expect(page.locator("#passes")).to_contain_text("toled 2 of 4")
        expect(page.locator("#prompt")).to_have_text("Mount the toled panel.", timeout=120_000)
        assert "already been confirmed" in page.request.post(f"{link}done", data={"id": "late"}).json()["error"]
        confirm("Mount the toled panel.")
        expect(page.locator("#trouble")).to_contain_text(re.compile(f"passed {A_FIFTH} earlier"), timeout=120_000)
        assert isinstance(first.exception(), TwinshotError)

        second = runner.submit(run, "low-battery")
        confirm("Take any panel off the lens.")
        confirm("Mount the toled panel.")
        expect(page.locator("#passes")).to_contain_text("toled 4 of 4", timeout=120_000)
        expect(page.locator("#warnings")).to_contain_text("battery is at 9%")
        expect(page.locator("figcaption")).to_have_text(["4, toled", "3, toled"])
        expect(page.locator("#frames img").first).to_have_js_property("naturalWidth", 312)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        confirm("Take any panel off the lens.")
        expect(page.locator("#ended")).to_have_text("Every pass of this run is finished.", timeout=120_000)
        assert len(second.result().pairs) == 4 and links.get() == link


def test_the_time_left_follows_the_pace_and_the_frames_of_each_pass(tmp_path):
    status = RunStatus(passes={"bare": PassStatus("bare", 0, 10, 4), "toled": PassStatus("toled", 0, 10, 1)})
    assert status.seconds_left() is None
    status.shot("bare", "a", tmp_path / "00001-a.ARW", 1, 8.0)
    assert (status.seconds_left("bare"), status.seconds_left()) == (72, 92)
