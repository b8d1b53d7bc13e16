import io
import os
import pty
import re
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import closing

import pytest

import twinshot
from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.acquisition.field.operators import log_line
from twinshot.acquisition.field.plan import SceneLog, load_plan
from twinshot.core.exif import read_exif

from soak import journal, soak
from support import DATA, REPOSITORY, manifest, needs_shared, snapshot

RIG = {"size": (752, 496)}
QUICK = {"haze_s": 0, "interval_s": 0, "clearing_s": 0, "pause_s": 0, "frames": 1}


def record(session, scenes=({},), faults=(), rig=RIG, plan=(), **options):
    said = []
    result = twinshot.capture_field(
        session,
        camera="sim",
        simulation=rig | {"faults": faults},
        plan=QUICK | dict(plan) | {"scenes": list(scenes)},
        say=said.append,
        **options,
    )
    return result, "\n".join(said)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    scenes = [
        {"site": "pond", "wind_kmh": 5, "notes": "=1+1"},
        {"site": "Pond", "weather": "sunny"},
        {},
        {"depth_m": 25},
    ]
    plan = {"frames": 2, "closing": True, "log": {"haze_machines": 2, "fan": True}}
    return folder, *record(folder / "session", scenes, plan=plan, mirror=folder / "mirror")


def test_a_session_becomes_a_release_with_its_log(recorded, tmp_path):
    folder, result, said = recorded
    assert "Wind of 5 km/h" in said and "Direct sun" in said
    assert [pair.id for pair in result.pairs] == ["001", "002", "003", "004"]
    built = twinshot.build(folder / "session", tmp_path, baseline=False)
    assert not built.left_out and {finding.severity for finding in built.findings} == {"note"}
    rows = manifest(tmp_path)
    assert rows.split["001"] == rows.split["002"] and set(rows.balance) == {"chart"}
    assert rows.loc["001", ["log_wind_kmh", "log_fan", "log_battery_percent"]].tolist() == ["5", "True", "87"]
    assert "log_notes" not in rows and "pond" not in rows.to_csv().lower()
    assert "'=1+1" in (folder / "session/pairs.csv").read_text()
    assert "Simulated data" in (tmp_path / "README.md").read_text()


def test_exposure_and_balance_come_from_the_chart_and_stay_locked(recorded):
    for pair in recorded[1].pairs:
        colour = twinshot.develop(pair.target).colour
        assert colour.exposure_ev == pytest.approx(-1, abs=0.3)
        assert float(dict(pair.log)["log_kelvin"]) == pytest.approx(colour.temperature_k, abs=100)
        assert len({(exif.shutter_s, exif.iso, exif.automatic_balance) for exif in map(read_exif, pair.files)}) == 1


def test_the_best_frame_by_coverage_and_unevenness_is_the_pair(recorded):
    judged = {
        event["file"]: event["judgement"] for event in journal(recorded[0] / "session") if event["event"] == "judged"
    }
    for pair in recorded[1].pairs:
        series = {name: found for name, found in judged.items() if f"scene{pair.id}-take1-hazy" in name}
        best = max(series, key=lambda name: series[name]["coverage"] * series[name]["non_homogeneity"])
        assert len(series) == 2 and pair.input.name in best


def test_the_mirror_is_a_whole_session(recorded):
    session = {name: data for name, data in snapshot(recorded[0] / "session").items() if not name.startswith(".")}
    assert snapshot(recorded[0] / "mirror") == session


def test_a_meter_reading_sets_the_exposure(tmp_path):
    (pair,) = record(tmp_path, [{"meter_ev": 12, "meter_after_ev": 11.8}], plan={"retakes": 0})[0].pairs
    assert read_exif(pair.target).shutter_s == pytest.approx(1 / 100)
    assert "judged by the meter" in str([event for event in journal(tmp_path) if event["event"] == "drift"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("defocus@2", "Refocus and reshoot"),
        ("no-chart@2", "No chart was found"),
        ("walker@3", "Something moved"),
        ("cloud@3", "The light changed by -0.7"),
        ("no-haze@3", "Haze covers only"),
        ("nudge@3", "The camera moved"),
        ("zoom@3", "zoom or the view has changed"),
        ("refocus@3", "focus has moved"),
    ],
)
def test_a_fault_gets_retake_with_its_reason_and_the_files_stay(tmp_path, fault, reason):
    result, said = record(tmp_path, [{"meter_ev": 12}], [fault])
    assert any("take 1: RETAKE" in line and reason in line for line in said.splitlines()), said
    assert list(tmp_path.glob("originals/*take1-clear.ARW"))
    if fault != "refocus@3":
        assert "take 2: KEEP" in said and "take2" in result.pairs[0].input.name


@needs_shared
def test_a_rehearsal_on_real_photographs(tmp_path):
    result, _ = record(tmp_path, [{}] * 3, rig={"size": (1008, 672), "photos": DATA / "photos"})
    assert len(result.pairs) == 3


def test_keys_from_a_pipe_and_a_second_run_that_goes_on(tmp_path):
    def press(keys):
        return twinshot.capture_field(tmp_path, camera="sim", simulation=RIG, changes=QUICK, keys=io.StringIO(keys))

    assert press("klsite=old park; wind_kmh=2,5; fan=yes\n ").pairs == []
    (tmp_path / "journal.jsonl").write_bytes((tmp_path / "journal.jsonl").read_bytes() + b'{"event": "fra')
    (pair,) = press(" r  ckq ").pairs
    assert (pair.scene, dict(pair.log)["log_wind_kmh"]) == ("old park", "2.5")
    assert "take2" in pair.input.name and pair.closing
    (tmp_path / "pairs.csv").write_text("my corrections")
    assert len(press("  k").pairs) == 2
    assert [path.read_text() for path in tmp_path.glob("pairs-edited-*")] == ["my corrections"]


def test_single_key_presses_on_a_terminal(tmp_path, request):
    keyboard, terminal = pty.openpty()
    options = ["--camera", "sim", "--sim", "size=752x496", "--set", "frames=1", "--set", "haze_s=0"]
    command = [sys.executable, "-m", "twinshot", "capture", "field", tmp_path, *options]
    run, keys = subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True), iter("  kq")
    request.addfinalizer(run.kill)
    for line in run.stdout:
        if "q: quit]" in line:
            os.write(keyboard, next(keys).encode())
    run.communicate()
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert run.returncode == 0 and "holds 1 pair" in line


def test_a_watched_card_gets_the_same_verdicts(recorded, tmp_path):
    card = tmp_path / "card/DCIM/100MSDCF"
    card.mkdir(parents=True)
    for path in (recorded[0] / "session/originals").iterdir():
        shutil.copy(path, card / f"DSC{path.name[:5]}{path.suffix}")
    before, said = snapshot(card), []
    for _ in range(2):
        watched = twinshot.capture_field(tmp_path / "session", watch=tmp_path / "card", once=True, say=said.append)
    assert snapshot(card) == before
    for ours, theirs in zip(watched.pairs, recorded[1].pairs, strict=True):
        assert [path.read_bytes() for path in ours.files] == [path.read_bytes() for path in theirs.files]

    def verdicts(lines):
        return [line.partition(": ")[2] for line in lines if "KEEP" in line]

    assert verdicts(said) == verdicts(recorded[2].splitlines())


def test_a_watched_file_is_judged_once_it_is_whole(recorded, tmp_path):
    pair, folder = recorded[1].pairs[0], tmp_path / "in"
    folder.mkdir()
    shutil.copy(pair.target, folder / "DSC1.ARW")
    (folder / "DSC2.ARW").write_bytes(pair.input.read_bytes()[:100_000])
    command = [sys.executable, "-m", "twinshot", "capture", "field", tmp_path / "session", "--watch", folder]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout:
            if "GOOD" in line:
                time.sleep(0.5)
                shutil.copy(pair.input, folder / "DSC2.ARW")
            elif ", take " in line:
                break
        run.terminate()
    assert "KEEP" in line


def test_kills_and_faults_lose_and_mislabel_nothing(tmp_path):
    outcome = soak(tmp_path, scenes=5, kills=5, seed=2)
    assert (outcome.lost, outcome.mislabelled, outcome.pairs, outcome.kills) == ([], [], 5, 5)


def test_a_full_disk_stops_before_the_shutter_and_the_run_resumes(small_disk):
    session, ballast, said = small_disk / "session", small_disk / "ballast", []

    def fill_after_the_first_scene(line):
        if line == "Scene 1 is kept.":
            ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 2**20))

    options = {"camera": "sim", "simulation": RIG, "plan": QUICK | {"scenes": [{}, {}]}}
    with pytest.raises(OSError, match="no shot was taken"):
        twinshot.capture_field(session, say=fill_after_the_first_scene, **options)
    ballast.unlink()
    assert len(twinshot.capture_field(session, say=said.append, **options).pairs) == 2


def test_a_frame_is_saved_even_if_the_disk_fills_during_its_exposure(small_disk):
    with closing(Inbox(small_disk / "inbox")) as inbox:
        inbox.require_room()
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert inbox.save("DSC00001.ARW", b"x" * 20_000_000).stat().st_size == 20_000_000


def test_wrong_requests_are_refused_with_the_remedy(recorded, tmp_path, cli):
    def refusal(*arguments):
        return cli("capture", "field", *arguments, status=1).stderr

    (tmp_path / "plan.toml").write_text("[[scenes]]\nwind = 3")
    assert "Did you mean `scenes.wind_kmh`" in refusal(tmp_path / "a", "--plan", tmp_path / "plan.toml")
    assert "Did you mean drop?" in refusal(tmp_path / "a", "--camera", "sim", "--fault", "dorp")
    assert "simulated field capture" in refusal(recorded[0] / "session")
    assert "did not write" in refusal(recorded[0], "--camera", "sim")
    assert "not a place for a copy" in refusal(tmp_path / "b", "--camera", "sim", "--mirror", recorded[0] / "mirror")
    assert "is not a camera" in refusal(tmp_path / "a", "--camera", "canon")


@pytest.mark.parametrize(
    ("weather", "warns"), [("Direct sun", True), ("overcast, no sun", False), ("Sunday fog", False)]
)
def test_weather_outside_the_protocol(weather, warns):
    assert bool(SceneLog(weather=weather).warnings) == warns


def test_a_site_that_looks_like_a_number_stays_as_typed(tmp_path):
    (tmp_path / "plan.toml").write_text("[log]\nsite = 2.50\n[[scenes]]\nsite = 1.10\nwind_kmh = 1.10")
    plan = load_plan(tmp_path / "plan.toml", {})
    assert (plan.log.site, plan.scenes[0]) == ("2.50", SceneLog(site="1.10", wind_kmh=1.1))
    assert (
        load_plan(None, {"log.site": "1.10"}).log.site == SceneLog().changed(log_line("site=1.10").log).site == "1.10"
    )
    with pytest.raises(twinshot.TwinshotError, match="Give it as text"):
        load_plan({"log": {"site": 1.10}}, {})
    with pytest.raises(twinshot.TwinshotError, match="has format 2"):
        load_plan({"format": 2}, {})


def test_the_manuals_plan_loads():
    (text,) = re.findall(r"(?s)```toml\n(.*?)```", (REPOSITORY / "docs/field.md").read_text())
    assert load_plan(tomllib.loads(text), {}).scenes
