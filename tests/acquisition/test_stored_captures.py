"""Captures as format 1 stores them must keep opening. These are simulated, and lack their test shots."""

import io
import zipfile

import pytest

import twinshot
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.session import open_session
from twinshot.calibration.panel.model import Panel
from twinshot.core.captures import Capture

from support import REPOSITORY, raised


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/data/captures-format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("kind", ["field", "monitor"])
def test_its_pair_is_sound(stored, kind):
    checked = twinshot.qa(stored / kind, stored / "qa")
    assert checked.pairs == 1 and not raised(checked.findings)


def test_its_journal_gives_its_table_again(stored):
    resumed = twinshot.capture_field(stored / "field", camera="sim", keys=io.StringIO())
    assert [pair.files for pair in resumed.pairs] == [
        pair.files for pair in twinshot.find_pairs(stored / "field").pairs
    ]
    assert dict(resumed.pairs[0].log)["log_site"] == "pond" and not list(stored.glob("field/pairs-edited*"))
    with open_session(stored / "monitor", Capture("monitor", "udc", True), None, print) as session:
        assert MonitorState(session).pairs() == twinshot.find_pairs(stored / "monitor").pairs
    assert Panel.load(stored / "monitor/calibration/toled/panel.npz").transmission[1] == pytest.approx(0.2, rel=0.02)
