import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.geometry import translation

from support import DATA, encoded, hazy, needs_shared, scene, warped


def found_in(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    source = twinshot.find_pairs(folder)
    return source, {pair.id: (source.name(pair.input), source.name(pair.target)) for pair in source.pairs}


@pytest.mark.parametrize(
    ("name", "degraded", "target", "split"),
    [
        ("01", "NH-HAZE/01_hazy.png", "NH-HAZE/01_GT.png", None),
        ("01", "# O-HAZY NTIRE 2018/hazy/01_outdoor_hazy.JPG", "# O-HAZY NTIRE 2018/GT/01_outdoor_GT.jpg", None),
        ("46", "val/HAZY/46.png", "val/GT/46.png", "val"),
        ("1", "Train/Toled/LQ/1.png", "Train/Toled/HQ/1.png", "train"),
        ("79", "eval15/low/79.png", "eval15/high/79.png", "test"),
        ("7", "test_input/7.tif", "test_gt/7.tiff", "test"),
        ("0001", "hazy/0001_0.8_0.2.jpg", "clear/0001.png", None),
        ("train-station", "input/train-station.webp", "target/train-station.webp", None),
        ("blur_study", "input/blur_study.png", "target/blur_study.png", None),
        ("sky_high", "input/sky_high.png", "target/sky_high.png", None),
        ("park", "park/hazy.png", "park/gt.png", None),
        ("é 图", "é 图_hazy.png", "é 图.png", None),
    ],
)
def test_published_layouts(tmp_path, name, degraded, target, split):
    source, pairs = found_in(tmp_path, [degraded, target, ".hidden/x_GT.png", "__MACOSX/._01_GT.png", "notes.txt"])
    assert pairs == {name: (degraded, target)}
    assert (source.pairs[0].split, source.unpaired) == (split, {})


def test_tracks_share_a_scene_and_namesakes_keep_apart(tmp_path):
    source, _ = found_in(
        tmp_path,
        [
            f"{split}/{panel}/{role}/1.png"
            for split in ("Train", "Test")
            for panel in ("Toled", "Poled")
            for role in ("LQ", "HQ")
        ],
    )
    assert {(pair.id, pair.track, pair.scene) for pair in source.pairs} == {
        (f"{split}-1-{panel}", panel, f"{split.lower()}/1")
        for split in ("Train", "Test")
        for panel in ("toled", "poled")
    }


def test_strays_and_ambiguous_targets_are_named(tmp_path):
    source, pairs = found_in(
        tmp_path, ["1_hazy.png", "1_hazy2.png", "1_GT.png", "2_GT.png", "3_hazy.png", "3_GT.png", "3_GT.jpg"]
    )
    assert pairs == {"1": ("1_hazy.png", "1_GT.png"), "1-2": ("1_hazy2.png", "1_GT.png")}
    assert {path.name for path in source.unpaired} == {"2_GT.png", "3_hazy.png", "3_GT.png", "3_GT.jpg"}


def shoot(card, frames, minutes=None, names=None):
    """Each frame is like "C1" or "H1", clear or hazy of scene 1, and "C1'" for a reframed view."""
    for number, frame in enumerate(frames.split()):
        light = warped(scene(int(frame[1])), translation(30 if "'" in frame else 0, 0))
        mosaic = Sensor().expose(hazy(light, number) if frame[0] == "H" else light, np.random.default_rng(number))
        taken = datetime(2026, 1, 1) + timedelta(minutes=minutes[number] if minutes else 2 * number)
        Sensor().write_dng(card / "DCIM" / (names[number] if names else f"100/{number}.dng"), mosaic, taken=taken)


def numbered(source):
    return sorted(tuple(int(path.stem) for path in pair.files) for pair in source.pairs), sorted(
        int(path.stem) for path in source.unpaired
    )


@pytest.mark.parametrize(
    ("frames", "pairs", "left"),
    [
        ("C1 H1 H2 C2", [(1, 0), (2, 3)], []),
        ("C1 H1 H1 C1 C2", [(1, 0, 3), (2, 0, 3)], [4]),
        ("C1 H1 C1 H1", [(1, 0), (3, 2)], []),
        ("H1 C1 H1 C1", [(0, 1), (2, 3)], []),
        ("C1 C1 H1", [(2, 1)], [0]),
        ("C1 C2 H1", [(2, 0)], [1]),
        ("C1 H1 C1 C1' H1'", [(1, 0, 2), (4, 3)], []),
        ("H1 C1 C1' H1'", [(0, 1), (3, 2)], []),
        ("C1 H1 H1' C1'", [(1, 0), (2, 3)], []),
        ("C1 H1 C1'", [(1, 0)], [2]),
        ("H1 H1 H1", [], [0, 1, 2]),
    ],
)
def test_roles_on_an_unlabelled_card(tmp_path, frames, pairs, left):
    shoot(tmp_path, frames)
    assert numbered(twinshot.find_pairs(tmp_path)) == (pairs, left)


def test_frames_hours_apart_are_not_a_pair(tmp_path):
    shoot(tmp_path, "C1 H1", minutes=[0, 180])
    assert numbered(twinshot.find_pairs(tmp_path)) == ([], [0, 1])


def test_a_counter_that_wraps_and_a_clock_never_set(tmp_path):
    shoot(tmp_path / "a", "C1 H1 C2 H2", names=["100/9998.dng", "100/9999.dng", "100/1.dng", "100/2.dng"])
    assert numbered(twinshot.find_pairs(tmp_path / "a")) == ([(2, 1), (9999, 9998)], [])
    shoot(tmp_path / "b", "C1 H1 C2 H2", minutes=[0] * 4, names=["100/1.dng", "100/2.dng", "101/1.dng", "101/2.dng"])
    assert [pair.id for pair in twinshot.find_pairs(tmp_path / "b").pairs] == ["100-1", "101-1"]


def test_twins_thumbnails_and_dot_files_are_ignored(tmp_path):
    shoot(tmp_path, "C1 H1", names=["100/dsc1.dng", "100/DSC2.DNG"])
    for name in (
        "DCIM/100/DSC1.JPG",
        "DCIM/100/._DSC2.DNG",
        "DCIM/100/DSC2.THM",
        "DCIM/.thumbnails/1.jpg",
        "PRIVATE/M4ROOT/THMBNL/C1.JPG",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    source = twinshot.find_pairs(tmp_path)
    assert ([pair.id for pair in source.pairs], source.unpaired, source.unreadable) == (["dsc1"], {}, {})


def test_a_low_light_card_is_paired_by_brightness(tmp_path):
    (tmp_path / "DCIM").mkdir()
    for number, gain in enumerate([0.1, 1]):
        Image.fromarray(encoded(scene(1) * gain)).save(tmp_path / f"DCIM/{number}.jpg", quality=95)
    assert numbered(twinshot.find_pairs(tmp_path, recipe="low-light")) == ([(0, 1)], [])


@pytest.mark.parametrize("recipe", ["low-light", "blur", "udc", "noise", "other"])
@pytest.mark.parametrize("gain", [1, 2])
def test_no_recipe_pairs_a_hazy_card_backwards(tmp_path, recipe, gain):
    (tmp_path / "DCIM").mkdir()
    for number, light in enumerate([scene(1), gain * hazy(scene(1), 1), gain * hazy(scene(2), 2), scene(2)]):
        mosaic = Sensor().expose(0.45 * light, np.random.default_rng(number))
        Sensor().write_dng(tmp_path / f"DCIM/{number}.dng", mosaic)
    table = twinshot.find_pairs(tmp_path, recipe=recipe)
    assert numbered(table) == ([(1, 0), (2, 3)], []) and "roles were inferred" in table.remarks[0]


@pytest.mark.parametrize("recipe", ["haze", "noise"])
def test_noise_is_not_taken_for_contrast(tmp_path, recipe):
    (tmp_path / "DCIM").mkdir()
    clean = encoded(scene(1) * 0.6)
    for number, pixels in enumerate([clean, clean + np.random.default_rng(0).normal(0, 35, clean.shape)]):
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / f"DCIM/{number}.png")
    assert numbered(twinshot.find_pairs(tmp_path, recipe=recipe)) == ([], [0, 1])


@pytest.mark.parametrize(
    ("frames", "cut", "pairs", "left"),
    [
        ("C1 H1 C2 H2", [3], [(1, 0), (3, 2)], []),
        ("C1 H1 C2 H2", [0], [(1, 0), (3, 2)], []),
        ("H1 C1 H2 C2", [2], [(0, 1), (2, 3)], []),
        ("C1 H1 C2 H2 C3 H3", [3, 5], [(1, 0), (3, 2), (5, 4)], []),
        ("C1 H1 C2 H2 C3", [3], [(1, 0)], [2, 4]),
        ("C1 H1", [1], [], [0]),
    ],
)
def test_a_cut_off_frame_keeps_its_partner(tmp_path, frames, cut, pairs, left):
    shoot(tmp_path, frames)
    for path in (tmp_path / f"DCIM/100/{number}.dng" for number in cut):
        path.write_bytes(path.read_bytes()[:20_000])
    table = twinshot.find_pairs(tmp_path)
    assert numbered(table) == (pairs, left)
    assert all(f"its partner may be {cut[0]}.dng" in why for why in table.unpaired.values())
    assert all(f"{number}.dng" in str([table.remarks, table.unreadable]) for number in cut)


def test_cards_that_share_their_counters_are_no_parallel_folders(tmp_path):
    for day in (1, 2):
        shoot(tmp_path / "card", f"C{day} H{day}", [1440 * day, 1440 * day + 2], ["DSC00001.dng", "DSC00002.dng"])
        (tmp_path / "card/DCIM").rename(tmp_path / f"card/day {day}")
    assert [pair.id for pair in twinshot.find_pairs(tmp_path / "card").pairs] == ["day 1-DSC00001", "day 2-DSC00001"]


def test_a_picture_beside_the_cameras_folder_is_named(tmp_path):
    shoot(tmp_path, "C1 H1")
    (tmp_path / "5.png").touch()
    assert numbered(twinshot.find_pairs(tmp_path)) == ([(1, 0)], [5])


def test_the_pairs_command_never_overwrites_a_table(source, tmp_path, cli):
    cli("pairs", source, tmp_path / "t.csv")
    assert twinshot.find_pairs(tmp_path / "t.csv").pairs == twinshot.find_pairs(source).pairs
    assert "exists" in cli("pairs", source, tmp_path / "t.csv", status=1).stderr


@needs_shared
def test_real_haze_is_paired_without_labels(tmp_path):
    expected = []
    (tmp_path / "DCIM").mkdir()
    targets, inputs = (
        [*sorted(DATA.glob(f"nh-haze-800/*{role}*")), *sorted(DATA.glob(f"o-haze-800/{role}/*"))]
        for role in ("GT", "hazy")
    )
    for number, (target, degraded) in enumerate(zip(targets, inputs, strict=True)):
        order = (2 * number, 2 * number + 1) if number % 3 == 0 else (2 * number + 1, 2 * number)
        for path, place in zip((degraded, target), order, strict=True):
            shutil.copyfile(path, tmp_path / f"DCIM/{place}{path.suffix}")
        expected.append(order)
    assert numbered(twinshot.find_pairs(tmp_path)) == (expected, [])
