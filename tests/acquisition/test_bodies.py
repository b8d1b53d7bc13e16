"""The makers' profiles, through the real libgphoto2, against emulators that take their settings from real bodies."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.acquisition.cameras.camera import Exposure, SetupError
from twinshot.acquisition.cameras.profiles.registry import PROFILES
from twinshot.acquisition.simulated.bodies.dumps import read_dump
from twinshot.acquisition.simulated.bodies.properties import Property
from twinshot.acquisition.simulated.ptpip import tell_stage
from twinshot.core.exif import read_exif
from twinshot.core.png import write_png

from simulated_body import SMALL, shoot, shooting
from support import DATA, encoded, needs_shared, scene

DUMPS = sorted((DATA / "cameras").glob("*.txt"))
PLAN = {"haze_s": 0, "interval_s": 0, "clearing_s": 0, "pause_s": 0, "frames": 1, "closing": False, "scenes": [{}]}
HEAD = "Camera summary:\nManufacturer: {}\nModel: {}\n"
MADE_UP = (
    HEAD.format("Sony Corporation", "ILCE-TEST")
    + """\
White Balance             (5005 ro u16): Enumeration [2,4,6] value: Automatic (2)
F-Number                  (5007 ro u16): Enumeration [] value: f/2,8 (280)
Exposure Program Mode     (500e ro u32): Enumeration [65538,131075,1] value: 131075
Shutter speed             (d20d ro u32): Enumeration [0,1966081,65537,65596,65636,65936] value: 0
Battery Level(0xd218):(readwrite) (type=0x2) Range [255 - 100, step 1] value: 255
Capture Target(0xd222):(readwrite) (type=0x4) Enumeration [1,17,16] value: 16
ISO(0xd21e):(read only) (type=0x6) Enumeration [] value: 16777215
Image Stabilization       (d0d9 ro u8 ): Enumeration [2,1] value: 2
Property 0xd220: error 2002 on query.
[Unknown Property]        (d1ca rw str): 'DSC'
[Unknown Property]        (d1d4 ro u8 ): Enumerat"""
)


class StartedError(Exception):
    pass


@needs_shared
@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
def test_doctor_a_field_scene_and_a_monitor_pass_work_on_each_real_body(tmp_path, dump):
    simulation = {"size": (624, 400), "body": dump}
    found = twinshot.doctor(camera="sim", shoot=True, simulation=simulation)
    assert [entry.state for entry in found if entry.subject == "shot"] == ["ok"]
    report = "\n".join(entry.message for entry in found)
    assert re.search(r"Model: (.*)", dump.read_text())[1] in report
    assert all(int(percent) <= 100 for percent in re.findall(r"(\d+)%", report))

    assert len(twinshot.capture_field(tmp_path / "field", camera="sim", plan=PLAN, simulation=simulation).pairs) == 1

    def stop_after_the_first_picture(stage, done, total):
        if stage.startswith("Pass") and done:
            raise StartedError

    write_png(tmp_path / "content/1.png", encoded(scene(1, (640, 360))))
    with pytest.raises(StartedError):
        twinshot.capture_monitor(
            tmp_path / "monitor",
            tmp_path / "content",
            camera="sim",
            simulation=simulation,
            changes={"size": (480, 240), "burst": 1, "settle_s": 0},
            progress=stop_after_the_first_picture,
        )
    assert not list(tmp_path.glob("*/strays"))


@pytest.mark.parametrize("card", ["store_00010001:\n", ""], ids=["card", "no card"])
@pytest.mark.parametrize(("maker", "suffix"), [("Canon.Inc", ".cr3"), ("Nikon Corporation", ".nef")])
def test_a_shot_has_its_own_files_and_nothing_leaves_the_card(tmp_path, maker, suffix, card):
    (dump := tmp_path / "dump.txt").write_text(HEAD.format(maker, "Test") + card)
    with shooting(tmp_path / "session", body=dump, faults=["left-over-one", "late-file"]) as (shooter, port):
        for exposure in (Exposure(1 / 250, 11, 400), Exposure(2, 4, 100)):
            files = shoot(shooter, exposure)
            assert [path.suffix.lower() for path in files] == [suffix, ".jpg"]
            for exif in map(read_exif, files):
                assert Exposure(exif.shutter_s, exif.f_number, exif.iso) == exposure and not exif.automatic_balance
        assert tell_stage(port, truth=True)["deleted"] == []
        assert any("no copy" in remark for remark in shooter.status.remarks) == (not card)
    assert len(list(tmp_path.glob("session/strays/*"))) == 1
    with (
        pytest.raises(SetupError, match="shooting mode to M"),
        shooting(tmp_path / "a", body=dump, faults=["mode-dial"]),
    ):
        pass


@needs_shared
@pytest.mark.parametrize(("maker", "dump"), [("canon", "canon-eos-r6.txt"), ("nikon", "nikon-z6.txt")])
def test_a_profile_asks_for_what_gphoto2_listed_on_the_real_body(maker, dump):
    profile, listed = PROFILES[maker], read_dump(DATA / "cameras" / dump).choices
    for wanted in (profile.raw, profile.raw_and_jpeg):
        assert set(wanted) & set(listed[profile.quality_name])
    for name, wanted in profile.needed.items():
        assert set(wanted) & set(listed[name])
    for names in (profile.shutter_names, profile.aperture_names, profile.program_names):
        assert set(names) & set(listed)


def test_a_body_with_locked_and_missing_settings_is_shot_as_far_as_it_allows(tmp_path):
    (dump := tmp_path / "dump.txt").write_text(MADE_UP, newline="\r\n")
    with shooting(tmp_path / "session", body=dump) as (shooter, _):
        assert shooter.settle(Exposure(1 / 80, 8, 800), 5500) == Exposure(1 / 100, 2.8, 800)
        assert shooter.status.battery_percent is None and shooter.status.shutters_s == [1 / 400, 1 / 100, 1 / 60, 1, 30]
        assert any("It is f/2.8. Set it on the lens" in remark for remark in shooter.status.remarks)
        assert any("keeps its stabiliser on" in remark for remark in shooter.status.remarks)
        assert not read_exif(shoot(shooter)[0]).automatic_balance


def test_both_layouts_of_a_dump_are_read(tmp_path):
    (dump := tmp_path / "dump.txt").write_text(MADE_UP)
    found = read_dump(dump).properties
    assert found[0x5007] == Property("H", 280, settable=False)
    assert found[0xD218] == Property("B", 255, limits=(255, 100, 1))
    assert found[0xD222].choices == (1, 17, 16) and not {0xD220, 0xD1D4} & set(found)


@given(st.integers(len(HEAD) + 30, len(MADE_UP)), st.text(max_size=8))
def test_a_cut_or_garbled_dump_gives_only_properties_that_can_be_sent(tmp_path_factory, end, noise):
    (dump := tmp_path_factory.getbasetemp() / "garbled.txt").write_text(MADE_UP[:end] + noise + MADE_UP[end + 3 :])
    for code, setting in read_dump(dump).properties.items():
        assert setting.described(code, b"\1")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a shopping list", "not a camera's summary"),
        (HEAD.format("FUJIFILM", "X-T5"), "only Sony, Canon and Nikon"),
        (HEAD.format("Sony Corporation", "ILCE-7"), "not in PC Remote mode"),
    ],
)
def test_a_file_that_cannot_be_rehearsed_on_is_named(cli, tmp_path, text, words):
    (dump := tmp_path / "dump.txt").write_text(text)
    size = "size={}x{}".format(*SMALL["size"])
    report = cli("doctor", "--shoot", "--camera", "sim", "--sim", f"body={dump}", "--sim", size, status=1).stdout
    assert words in report and "dump.txt" in report
