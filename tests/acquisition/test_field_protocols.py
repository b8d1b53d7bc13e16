"""The udc, low-light and noise protocols, from the simulated rig to a release."""

import io
import json

import numpy as np
import pytest

import twinshot
from twinshot.acquisition.field.plan import load_plan
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.light import levels
from twinshot.core.exif import read_exif

from soak import journal
from support import manifest

RIG = {"size": (752, 496)}
QUICK = {"interval_s": 0, "pause_s": 0, "burst": 6}
TRACKS = {"udc": ["toled", "poled"], "low-light": ["ratio10", "ratio30", "ratio100"], "noise": ["iso800", "iso3200"]}


def record(session, recipe, faults=(), keys=None, **plan):
    said, rig = [], RIG | {"faults": faults}
    options = {"recipe": recipe, "plan": QUICK | plan, "keys": keys and io.StringIO(keys), "say": said.append}
    return twinshot.capture_field(session, camera="sim", simulation=rig, **options), "\n".join(said)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    sessions = {}

    def session_of(recipe):
        if recipe not in sessions:
            sessions[recipe] = record(tmp_path_factory.mktemp(recipe), recipe, scenes=[{}] * 3, closing=True)
        return sessions[recipe]

    return session_of


@pytest.mark.parametrize("recipe", TRACKS)
def test_a_session_becomes_a_release_of_its_own_kind(recorded, tmp_path, recipe):
    result, said = recorded(recipe)
    assert "RETAKE" not in said and json.loads((result.session / "capture.json").read_text())["recipe"] == recipe
    assert [pair.id for pair in result.pairs] == [f"00{n}-{track}" for n in (1, 2, 3) for track in TRACKS[recipe]]
    built = twinshot.build(result.session, tmp_path, baseline=False)
    assert not built.left_out and not [finding for finding in built.findings if finding.severity != "note"]
    assert twinshot.open_release(tmp_path).recipe.degradation == twinshot.load_recipe(recipe).degradation
    rows = manifest(tmp_path)
    assert set(rows.track) == set(TRACKS[recipe]) and list(rows.groupby("scene").split.nunique()) == [1, 1, 1]


def test_each_panel_is_measured_and_exposed_to_match(recorded):
    result = recorded("udc")[0]
    shares = {
        event["file"]: event["judgement"].get("light_share")
        for event in journal(result.session)
        if "judgement" in event
    }
    for pair in result.pairs:
        passes = {"toled": 0.2, "poled": 0.03}[pair.track]
        assert shares[f"originals/{pair.input.name}"] == pytest.approx(passes, rel=0.15)
        bare, behind = (levels(open_frame(path)) for path in (pair.target, pair.input))
        assert np.median(behind) / np.median(bare) == pytest.approx(1, abs=0.35)


def test_the_short_exposures_have_their_ratios(recorded):
    for pair in recorded("low-light")[0].pairs:
        ratio, (long, short) = int(pair.track.removeprefix("ratio")), map(read_exif, (pair.target, pair.input))
        assert long.shutter_s / short.shutter_s == pytest.approx(ratio, rel=0.15) and long.iso == short.iso
        bright, dark = (levels(open_frame(path)) for path in (pair.target, pair.input))
        assert np.median(bright) / np.median(dark) == pytest.approx(ratio, rel=0.25)


def test_the_mean_is_cleaner_than_a_frame_and_the_noise_grows_with_the_iso(recorded):
    low, high = recorded("noise")[0].pairs[:2]
    mean, single = (levels(open_frame(path)) for path in (low.target, low.closing))
    at_100, at_800, at_3200 = (np.std(levels(open_frame(path)) - mean) for path in (low.closing, low.input, high.input))
    assert [read_exif(pair.input).iso for pair in (low, high)] == [800, 3200]
    assert at_100 < at_800 < at_3200 and levels(open_frame(high.input)).mean() == pytest.approx(mean.mean(), rel=0.1)
    sky = np.s_[4:40:2, ::2]
    assert np.median(np.abs(np.diff(mean[sky], axis=0))) < 0.7 * np.median(np.abs(np.diff(single[sky], axis=0)))


def test_a_frame_that_someone_walked_through_is_left_out_of_the_mean(tmp_path):
    result, said = record(tmp_path, "noise", ["walker@4"], scenes=[{"meter_ev": 8}], isos=[800])
    assert "leaves out 1 of 6 frames" in said and "RETAKE" not in said and len(result.pairs) == 1


@pytest.mark.parametrize(
    ("recipe", "fault", "keys", "reason"),
    [
        ("udc", "no-panel", "  ", "no panel is before the lens"),
        ("udc", "same-panel", "   ", "Check that the panel was changed"),
        ("udc", "same-panel@7", "   k   ", "Check that it is the right panel"),
        ("low-light", "cloud@3", "  ", "The light changed by -0."),
        ("noise", "cloud@8", "  ", "The light changed by -0."),
    ],
)
def test_a_fault_gets_retake_and_no_pair(tmp_path, recipe, fault, keys, reason):
    meter_ev = {"udc": 12, "low-light": 5, "noise": 8}[recipe]
    result, said = record(tmp_path, recipe, [fault], keys, log={"meter_ev": meter_ev})
    assert any("RETAKE" in line and reason in line for line in said.splitlines()), said
    assert result.undecided and not [pair for pair in result.pairs if pair.id.startswith(f"00{result.undecided}")]


@pytest.mark.parametrize(
    ("recipe", "plan", "reason"),
    [
        ("low-light", {"ratios": [1000], "f_number": 4, "iso": 3200}, "and not 1/1000"),
        (
            "noise",
            {"isos": [6400], "log": {"meter_ev": 8}, "f_number": 4, "headroom_ev": 3, "burst": 2},
            "no shutter time for this ISO",
        ),
        ("noise", {"isos": [400_000], "burst": 2}, "has no ISO 400000"),
    ],
)
def test_a_setting_beyond_the_camera_is_named(tmp_path, recipe, plan, reason):
    assert reason in record(tmp_path, recipe, keys="  ", **plan)[1]


def test_one_faulty_frame_is_shot_again_and_the_session_remembers_its_protocol(tmp_path):
    record(tmp_path, "low-light", ["cloud@3"], "  ", log={"meter_ev": 5})
    result, said = record(tmp_path, None, keys=" k")
    assert "KEEP" in said and [pair.track for pair in result.pairs] == TRACKS["low-light"]
    assert result.pairs[0].input == sorted(tmp_path.glob("originals/*ratio10.ARW"))[1]
    with pytest.raises(twinshot.TwinshotError, match="Leave out --recipe"):
        record(tmp_path, "haze", keys="q")


def test_what_has_no_protocol_is_refused_before_a_folder_is_made(tmp_path):
    (tmp_path / "card").mkdir()
    with pytest.raises(twinshot.TwinshotError, match="haze, udc, low-light, noise"):
        record(tmp_path / "session", "rain", keys="q")
    with pytest.raises(twinshot.TwinshotError, match="needs a tethered camera"):
        twinshot.capture_field(tmp_path / "session", watch=tmp_path / "card", recipe="noise")
    assert not (tmp_path / "session").exists()


def test_lists_in_a_plan():
    plan = load_plan(None, {"ratios": "10, 100", "isos": "[1600]", "panels": "a-1,b"})
    assert (plan.ratios, plan.isos, plan.panels) == ((10, 100), (1600,), ("a-1", "b"))
    for wrong in ({"ratios": "1"}, {"isos": ""}, {"panels": "a,A"}, {"panels": "../a"}):
        with pytest.raises(twinshot.TwinshotError, match="The plan"):
            load_plan(None, wrong)
