import itertools
from collections import Counter

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.calibration.geometry import translation
from twinshot.core.progress import Runner
from twinshot.core.recipe import CheckRecipe, SplitRecipe
from twinshot.dataset.scenes.features import describe
from twinshot.dataset.scenes.grouping import find_matches, join
from twinshot.dataset.scenes.splitting import assign_splits

from support import DATA, encoded, needs_shared, raised, scene, warped, write_pair

VIEWS = {
    "reframed": lambda pixels: pixels[:, 120:],
    "zoomed": lambda pixels: cv2.resize(pixels[120:270, 100:300], (400, 300)),
    "stretched": lambda pixels: cv2.resize(pixels, (330, 330)),
    "turned": np.rot90,
    "mirrored": lambda pixels: pixels[:, ::-1],
    "recompressed": lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], 1),
    "other light": lambda pixels: ((pixels / 255) ** 1.7 * [120, 150, 200]).astype(np.uint8),
}


def joined(pictures):
    return {
        (same.first, same.second)
        for same in find_matches(
            [describe(np.ascontiguousarray(pixels)) for pixels in pictures], Runner(), CheckRecipe().scene_coverage
        )
    }


def test_views_of_one_scene_are_found_through_the_shortlist():
    pictures = [encoded(scene(seed)) for seed in range(16)]
    pictures += [view(pictures[number]) for number, view in enumerate(VIEWS.values())]
    assert joined(pictures) == {(number, 16 + number) for number in range(len(VIEWS))}


def test_a_scene_shot_many_times_is_one_scene():
    views = [encoded(warped(scene(1), translation(3 * step, step))) for step in range(20)]
    links = joined([*views, *(encoded(scene(seed)) for seed in range(2, 8))])
    assert set(join(range(26), links).values()) == {0, *range(20, 26)}


@pytest.mark.parametrize("count", [3, 8, 16])
def test_a_logo_in_every_picture_joins_nothing(count):
    pictures = [encoded(scene(seed)) for seed in range(count)]
    for pixels in pictures:
        pixels[190:290, 10:130] = encoded(scene(99))[190:290, 100:220]
    assert joined([*pictures, pictures[0][:, 40:]]) == {(0, count)}


def test_flat_pictures_join_nothing():
    assert joined([np.zeros((100, 100, 3), np.uint8)] * 14) == set()


@given(st.lists(st.integers(1, 4), min_size=3, max_size=30), st.integers(0, 99), st.randoms())
def test_every_split_gets_a_scene_whatever_the_order(sizes, seed, random):
    scenes = [(f"s{number}", size) for number, size in enumerate(sizes)]
    splits = assign_splits(dict(scenes), {}, SplitRecipe(seed=seed))
    assert splits == assign_splits(dict(random.sample(scenes, len(scenes))), {}, SplitRecipe(seed=seed))
    assert splits.keys() == dict(scenes).keys()
    assert set(splits.values()) == {"train", "val", "test"}


@given(st.integers(0, 999))
def test_counts_are_met_exactly(seed):
    sizes = {str(number): size for number, size in enumerate([3] + [2] * 9 + [1] * 34)}
    pairs = Counter()
    for name, split in assign_splits(sizes, {}, SplitRecipe((45, 5, 5), seed)).items():
        pairs[split] += sizes[name]
    assert pairs == {"train": 45, "val": 5, "test": 5}


def test_test_wins_over_validation_and_validation_over_training(source, tmp_path):
    rows = [
        "01,01,,train",
        "02,02,,val",
        "03,03,,train",
        "04,04,Lake,train",
        "05,05,lake,test",
        "a,a,,val",
        "b,b,,test",
        "c,c,,val",
        "d,d,,",
    ]
    for name, seed, shift in (("a", 1, 25), ("b", 2, 25), ("c", 2, -25), ("d", 2, 50)):
        write_pair(source, name, warped(scene(seed), translation(shift, 0)))
    cells = (row.split(",") for row in rows)
    (source / "t.csv").write_text(
        "input,target,scene,split\n" + "".join(f"{a}_hazy.png,{b}_GT.png,{c},{d}\n" for a, b, c, d in cells)
    )
    result = twinshot.build(source / "t.csv", tmp_path / "out", baseline=False)
    assert result.pairs == {"train": ["03"], "val": ["a"], "test": ["05", "b", "d"]}
    assert {entry.name for entry in result.left_out} == {"01", "02", "04", "c"}


@needs_shared
def test_the_leaks_of_nh_haze_and_no_others(tmp_path):
    findings = twinshot.qa(DATA / "nh-haze-800.csv", tmp_path, against=DATA / "o-haze-800").findings
    errors = raised(findings, "error")
    inside = {error for error in errors if not error[-1].startswith("against:")}
    assert inside == {("leak", "11", "49"), ("leak", "12", "26", "52"), ("leak", "21", "53")}
    for ours, theirs in {"49": "12", "51": "06", "52": "38", "53": "17", "54": "08"}.items():
        assert any({ours, f"against:{theirs}"} <= set(error) for error in errors)
    repeats = {
        ids
        for check, *rest in raised(findings, "note")
        if check == "duplicate"
        for ids in itertools.combinations(rest, 2)
    }
    assert repeats == {("03", "39"), ("04", "40"), ("05", "41"), ("07", "43"), ("19", "27"), ("30", "44"), ("38", "45")}
