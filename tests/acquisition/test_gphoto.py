"""The driver, through the real libgphoto2, against the emulator in its own process."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import rawpy
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import twinshot
from twinshot.acquisition.cameras.camera import Exposure, SetupError
from twinshot.acquisition.cameras.gphoto import installed_versions, require_versions
from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.acquisition.cameras.values import number_in
from twinshot.acquisition.simulated.ptpip import tell_stage
from twinshot.core.exif import read_exif
from twinshot.core.files import sha256

from simulated_body import EXPOSURE, shoot, shooting


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    with shooting(tmp_path_factory.mktemp("session")) as connected:
        yield connected


@pytest.mark.parametrize("protocol", [2, 3])
def test_settings_reach_the_files_which_libraw_opens_as_an_a5000s(tmp_path, protocol):
    with shooting(tmp_path, protocol=protocol) as (shooter, _):
        assert shooter.settle(Exposure(1 / 70, 6, 90)) == Exposure(1 / 80, 6.3, 100)
        assert shooter.settle(Exposure(0.5, 22, 100)).shutter_s == 0.5
        assert bool(shooter.status.remarks) == (protocol == 2)
        levels = []
        for exposure in (Exposure(1 / 400, 8, 100), Exposure(1 / 200, 8, 100), Exposure(1 / 400, 16, 800)):
            raw, jpeg = shoot(shooter, exposure)
            with rawpy.imread(str(raw)) as opened, Image.open(jpeg) as picture:
                levels.append(np.median(opened.raw_image) - opened.black_level_per_channel[0])
                assert opened.rgb_xyz_matrix[0, 0] == pytest.approx(0.5991)
                assert picture.getexif()[272] == "ILCE-5000"
            exif = read_exif(raw)
            assert (exif.shutter_s, exif.f_number, exif.iso) == pytest.approx(tuple(vars(exposure).values()))
            assert exif.simulated and not exif.automatic_balance
        assert np.divide(levels, levels[0]) == pytest.approx([1, 2, 2], rel=0.03)


@pytest.mark.parametrize(
    "faults",
    [
        ["busy", "left-over"],
        ["unsupported", "left-over-one", "old-event"],
        ["error", "refuse"],
        ["drop"],
        ["drop-download"],
        ["switched-off"],
        ["stall"],
        ["ignore-shutter"],
        ["late-file", "ignore-setting", "late-setting", "wrong-step"],
        ["slip"],
    ],
    ids="+".join,
)
def test_a_fault_loses_no_file_and_the_shot_is_the_newest_exposure(camera, faults):
    shooter, port = camera
    shooter.settle(Exposure(1 / 30, 8, 200))
    before = tell_stage(port, faults=faults, truth=True)
    raw, jpeg = shoot(shooter)
    truth = tell_stage(port, truth=True)
    assert sorted(truth["faults"][len(before["faults"]) :]) == sorted(faults)
    assert [file["sha256"] for file in truth["delivered"][-2:]] == [sha256(jpeg), sha256(raw)]
    assert read_exif(raw).shutter_s == pytest.approx(EXPOSURE.shutter_s)
    kept = {sha256(path) for path in shooter.session.folder.glob("[os]*/*")}
    assert {file["sha256"] for file in truth["delivered"]} == kept


@pytest.mark.parametrize(("fault", "remedy"), [("mode-dial", "shooting mode to M"), ("mtp", "PC Remote")])
def test_a_body_in_the_wrong_mode_is_named_with_the_remedy(tmp_path, fault, remedy):
    with pytest.raises(SetupError, match=remedy), shooting(tmp_path, faults=[fault]):
        pass


def test_a_value_that_the_lens_lacks_is_an_error_and_not_a_silent_neighbour(camera):
    with pytest.raises(SetupError, match=r"f-number stays at f/3\.5 instead of f/2"):
        camera[0].rig.camera.apply(Exposure(f_number=2), None)


def test_doctor_tries_a_body_and_gives_the_remedy_without_one(cli):
    report = cli("doctor", "--camera", "sim", "--sim", "size=496x328", "--shoot", "--fault", "low-battery").stdout
    assert "ARW + JPG of 496×328 at 1/60 s, f/8, ISO 200" in report
    assert "battery is at 9%" in report
    found = {entry.subject: entry for entry in twinshot.doctor()}
    assert found["camera"].state == "warning" and "PC Remote" in found["camera"].message
    assert found["disk"].state != "error"


def test_the_librarys_own_virtual_camera_takes_a_shot_and_keeps_it_on_its_card(tmp_path):
    Image.effect_noise((96, 64), 40).convert("RGB").save(tmp_path / "a.jpg")

    def run(*command):
        environment = os.environ | {"VCAMERADIR": str(tmp_path)}
        return subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True, check=True)

    report = run("-m", "twinshot", "doctor", "--shoot").stdout
    assert "JPG of 96×64 at 1/50 s, f/8" in report and "no profile for this maker" in report
    script = f"""
from pathlib import Path
from twinshot.acquisition.cameras.gphoto import GphotoCamera
driver = GphotoCamera(Path({str(tmp_path / "inbox")!r}), None, 0.1, 5)
driver.connect(True)
(shot,) = driver.shoot(False)
print(shot.name.partition("-")[2], *driver._camera.folder_list_files("/store_00010001/DCIM/100GPHOT").keys())
"""
    arrived, *on_card = run("-c", script).stdout.split()
    assert on_card == [arrived]


def test_a_library_that_cannot_pair_a_shots_files_is_refused():
    require_versions(installed_versions())
    require_versions({"python-gphoto2": "2.10.0", "libgphoto2": "2.5.34.1"})
    for package, library, named in (("2.6.3", "2.5.34", "python-gphoto2 2.6.3"), ("2.6.4", "2.5.30", "2.5.30")):
        with pytest.raises(SetupError, match=f"{named} is too old.*pip install"):
            require_versions({"python-gphoto2": package, "libgphoto2": library})


@pytest.mark.parametrize(("faults", "has_copy"), [([], True), (["no-card"], False)])
def test_the_card_is_used_only_if_there_is_one_and_both_files_arrive(tmp_path, faults, has_copy):
    with shooting(tmp_path, protocol=3, faults=faults) as (shooter, _):
        assert [path.suffix for path in shoot(shooter)] == [".ARW", ".JPG"]
        assert any("no copy on its card" in remark for remark in shooter.status.remarks) != has_copy


def test_a_body_that_sends_no_raw_has_its_menu_items_named_and_its_jpegs_kept(tmp_path):
    with shooting(tmp_path, faults=["jpeg-only:1"]) as (shooter, _):
        with pytest.raises(SetupError, match=r"no RAW file.*Still Img\. Save Dest.*RAW\+J PC Save Img"):
            shoot(shooter)
        shooter.session.sweep("it has no RAW")
        assert len(list(tmp_path.glob("strays/*.JPG"))) == 2


def test_room_is_reckoned_from_the_last_shot(camera, tmp_path):
    shooter, _ = camera
    size = sum(path.stat().st_size for path in shoot(shooter))
    assert shooter.shot_bytes == size
    assert shooter.shots_left() == pytest.approx(shutil.disk_usage(tmp_path).free / size, rel=0.05)
    with closing(Inbox(tmp_path)) as inbox:
        os.truncate(large := inbox.save("large.ARW", b""), 80_000_000)
        inbox.expect([large])
        inbox.require_room()
        assert (tmp_path / ".reserve").stat().st_size == 100_000_000


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("f/3,5", 3.5),
        ("4.5", 4.5),
        ("5/10", 0.5),
        ("1/60", 1 / 60),
        ("f/655.34", None),
        ("Bulb", None),
        ("0/0", None),
        ("0.0100s", 0.01),
    ],
)
def test_values_as_bodies_spell_them(text, number):
    assert number_in(text) == number


@given(st.text())
def test_any_other_spelling_is_unknown_or_positive(text):
    assert (number_in(text) or 1) > 0
