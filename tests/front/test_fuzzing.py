"""Whatever is in a file that we parse, the outcome is a result or an error for the user."""

import io
import json
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twinshot
from twinshot.acquisition.field.logbook import Logbook
from twinshot.acquisition.field.plan import FieldPlan, load_plan
from twinshot.acquisition.field.protocols.haze import HazeProtocol
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.session import open_session
from twinshot.acquisition.simulated.faults import Faults
from twinshot.calibration.chart.layouts import published
from twinshot.calibration.chart.measured import read_measured
from twinshot.calibration.panel.model import Panel
from twinshot.calibration.panel.optics import toled
from twinshot.core.captures import Capture, read_capture
from twinshot.core.errors import TwinshotError
from twinshot.core.naming import role_named, split_named, strip_role
from twinshot.core.pair_csv import read_table
from twinshot.dataset.release.release import read_release

COLOURS = "\n".join(" ".join(f"{value:.1f}" for value in lab) for lab in published("classic").lab)
EVENTS = [
    {"event": "log", "log": {"site": "a"}},
    {"event": "frame", "role": "clear", "files": ["a.ARW"], "arrived_as": ["1-a.ARW"], "exposure": {"iso": 100}},
    {"event": "frame", "role": "hazy", "files": ["b.ARW"], "arrived_as": ["2-b.ARW"], "exposure": {"iso": 100}},
    {"event": "judged", "file": "b.ARW", "judgement": {"coverage": 0.5}},
    {"event": "decision", "decision": "keep", "keep": 1},
    {"event": "content", "pictures": {"a": {"number": 0, "sha256": "", "scale": 1.0}}},
    *(
        event | {"track": track}
        for track in ("bare", "toled")
        for event in (
            {"event": "check", "view": "v.json", "is_steady": False},
            {"event": "picture", "name": "a", "file": "a.dng"},
            {"event": "check", "view": "w.json", "is_steady": True},
        )
    ),
]


def read_journal(path):
    (path.parent / "capture.json").write_text('{"kind": "field", "recipe": "haze", "simulated": true, "format": 1}')
    with open_session(path.parent, Capture("field", "haze", True), None, print) as session:
        return Logbook(session, HazeProtocol(FieldPlan())).pairs() + MonitorState(session).pairs()


PARSERS = {
    "pairs.csv": (
        read_table,
        "id,input,target,split,chart_corners,input_meter_ev\n1,a.png,b.png,val,1 2 3 4 5 6 7 8,12\n",
    ),
    "recipe.toml": (
        twinshot.load_recipe,
        'extends = "udc"\nname = "a"\n[image]\nsize = "64x48"\n[sensor]\ndark = []\n',
    ),
    "plan.toml": (lambda path: load_plan(path, {}), 'haze_s = 9\n[log]\nfan = true\n[[scenes]]\nwind_kmh = "2,5"\n'),
    "chart.csv": (read_measured, "L,a,b\n" + COLOURS.replace(" ", ",")),
    "chart.txt": (
        read_measured,
        f"BEGIN_DATA_FORMAT\nLAB_L LAB_A LAB_B\nEND_DATA_FORMAT\nBEGIN_DATA\n{COLOURS}\nEND_DATA",
    ),
    "journal.jsonl": (read_journal, "".join(json.dumps(event) + "\n" for event in EVENTS)),
    "capture.json": (
        lambda path: read_capture(path.parent),
        '{"kind": "field", "recipe": "haze", "simulated": true, "format": 1}',
    ),
}
SCRAPS = [
    b"",
    b"\0",
    b'"',
    b",",
    b"\n",
    b"[",
    b"]",
    b"{",
    b"=",
    b"-",
    b"9" * 30,
    b"nan",
    b"null",
    b"1e999",
    b"\xff",
    b"[]",
]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(SCRAPS) | st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)


def mutated(data, changes):
    for place, removed, added in changes:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    return data


def survives(parse, path, sound, examples=150):
    path.write_bytes(sound)
    assert parse(path)

    @settings(max_examples=examples)
    @given(edits)
    def check(changes):
        path.write_bytes(mutated(sound, changes))
        with suppress(TwinshotError):
            parse(path)

    check()


@pytest.mark.parametrize("name", PARSERS)
def test_text_files(tmp_path, name):
    survives(PARSERS[name][0], tmp_path / name, PARSERS[name][1].encode())


@pytest.mark.parametrize("name", ["release.json", "manifests/val.csv", "SHA256SUMS"])
def test_a_releases_records(release, name):
    def read(path):
        return twinshot.verify(release) and read_release(release).pairs and read_release(release).encoding

    survives(read, release / name, (release / name).read_bytes(), 40)


def test_a_workbook(tmp_path):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in (["input", "target"], ["a.png", "b.png"]):
        book.active.append(row)
    book.save(data)
    survives(read_table, tmp_path / "pairs.xlsx", data.getvalue(), 40)


def test_a_panels_calibration(tmp_path):
    toled().save(path := tmp_path / "panel.npz")
    survives(Panel.load, path, path.read_bytes(), 40)


@given(st.text())
def test_names_and_switches(text):
    assert strip_role(text)[0] in text and role_named(text) in (None, "input", "target")
    assert split_named(text) in (None, "train", "val", "test")
    with suppress(TwinshotError):
        Faults([text], 0)
