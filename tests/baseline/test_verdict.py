import json
from dataclasses import astuple

import cv2
import numpy as np
import pytest
import torch
from scipy import stats

from twinshot.baseline.scores import PairScores, Quality
from twinshot.baseline.validation import TrainingOptions, validate
from twinshot.baseline.verdict import doubts, find_suspects, measure_margins, reach_verdict
from twinshot.calibration.panel.optics import poled
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe
from twinshot.core.transfer import from_light

from support import DATA, encoded, hazy, needs_shared, scene

SPLITS = ["train"] * 6 + ["val"] * 3 + ["test"]


def clear(seed):
    return scene(seed, (128, 96))


def under_haze(seed):
    return hazy(clear(seed), seed)


@pytest.fixture
def trained(pairs_from):
    def run(make_input, splits=SPLITS, steps=50, stored=encoded):
        """`make_input` gives the input for a scene's seed. Returns the scores and their folder."""
        pairs = pairs_from([(make_input(seed), clear(seed)) for seed in range(len(splits))], splits, stored)
        out = pairs[0].input.parent / "baseline"
        return validate(PairTable("folders", out.parent, pairs), out, BaselineRecipe(steps), Runner()), out

    return run


@pytest.mark.parametrize(
    ("make_input", "verdict"),
    [
        (under_haze, "passed"),
        (lambda seed: cv2.GaussianBlur(clear(seed), (0, 0), 1), "passed"),
        (lambda seed: clear(seed) * 0.01 * 2 ** (seed % 3), "passed"),
        (lambda seed: under_haze(seed + 20), "failed"),
        (clear, "failed"),
        (lambda seed: 0 * clear(seed), "failed"),
    ],
    ids=["haze", "blur", "low light", "shuffled targets", "targets equal to inputs", "black inputs"],
)
def test_the_verdict(trained, make_input, verdict):
    scores, out = trained(make_input)
    assert scores.verdict == json.loads((out / "scores.json").read_text())["verdict"] == verdict
    assert any(reason.startswith("The baseline") for reason in scores.reasons) == (verdict == "failed")


@pytest.mark.parametrize(("shift", "verdict"), [(0, "passed"), (20, "failed")])
def test_a_few_steps_give_a_verdict_on_linear_panel_pairs(trained, shift, verdict):
    def behind(seed):
        return poled().photograph(clear(seed + shift), np.random.default_rng(seed))

    assert trained(behind, steps=10, stored=lambda light: from_light(light, 16, "linear"))[0].verdict == verdict


@needs_shared
def test_eightfold_enlargement_carries_over_to_a_larger_picture(tmp_path):
    folder, splits = DATA / "published/set5", {"bird": "train", "butterfly": "train", "head": "train", "baby": "val"}
    pairs = [
        Pair(name, folder / f"LR_bicubic/X8/{name}x8.png", folder / f"HR/{name}.png", name, split=split)
        for name, split in splits.items()
    ]
    assert validate(PairTable("folders", folder, pairs), tmp_path, BaselineRecipe(3), Runner()).verdict == "passed"


def test_noise_gives_the_whole_training_to_the_fine_network(trained):
    def noisy(seed):
        grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 0.08, (96, 128, 3)), (0, 0), 0.9)
        return clear(seed) + grain * np.sqrt(clear(seed))

    (track,) = trained(noisy, steps=20)[0].tracks
    assert (track.verdict, track.stages) == ("passed", [("fine network", 20)])


def test_a_mismatched_pair_is_a_suspect_unless_it_is_a_test_pair(trained):
    scores, _ = trained(lambda seed: under_haze(seed + 20 * (seed in (2, 9))))
    assert [(suspect.id, suspect.split) for suspect in scores.tracks[0].suspects] == [("2", "train")]
    assert [pictures.id for pictures in scores.tracks[0].shown_suspects] == ["2"]


def test_training_repeats_and_test_pairs_change_nothing(trained):
    first, first_out = trained(under_haze, steps=6)
    second, second_out = trained(lambda seed: under_haze(seed if seed < 9 else 50), steps=6)
    assert (first_out / "weights.safetensors").read_bytes() == (second_out / "weights.safetensors").read_bytes()
    for part in ("margins", "suspects", "shown", "reasons"):
        assert getattr(first.tracks[0], part) == getattr(second.tracks[0], part)
    assert first.tracks[0].means["test"] != second.tracks[0].means["test"]


def test_without_a_validation_split_training_scenes_are_held_out(trained):
    (track,) = trained(under_haze, ["train"] * 4 + ["test"], steps=2)[0].tracks
    assert (track.trained_on, [pair.split for pair in track.pairs]) == (3, ["val", "test"])
    assert trained(under_haze, ["test"] * 3)[0].verdict == "unvalidated"


def scored(name, scene, psnr, unprocessed=10, split="val"):
    methods = {"unprocessed": Quality(unprocessed, 0.4, 0.5), "control": Quality(5, 0.1, 0)}
    return PairScores(name, scene, split, methods | {"baseline": Quality(psnr, 0.6, 0.8)})


def test_intervals_are_scipys_paired_t_over_scenes():
    ours, theirs = np.random.default_rng(0).normal([[[14]], [[10]]], 2, (2, 5, 2))
    pairs = [scored(f"{s}-{v}", str(s), ours[s, v], theirs[s, v]) for s in range(5) for v in range(2)]
    margin = measure_margins(pairs)[0]
    assert margin.scenes == 5
    assert margin.interval == pytest.approx(stats.ttest_rel(ours.mean(1), theirs.mean(1)).confidence_interval())


@pytest.mark.parametrize(
    ("psnrs", "said"), [((15, 16), "too few for an interval"), ((9, 15, 20), "too few to be sure"), ((15, 16, 15), "")]
)
def test_too_few_scenes_are_said_to_be(psnrs, said):
    pairs = [scored(str(n), str(n), psnr) for n, psnr in enumerate(psnrs)]
    margins = measure_margins(pairs)
    assert reach_verdict(margins, pairs, is_reference=True) == ("passed", [])
    assert [said in doubt for doubt in doubts(margins)] == [True] * bool(said)


def test_suspects_are_far_below_their_own_split():
    training = [scored(f"t{n}", "", psnr, split="train") for n, psnr in enumerate((30, 31, 29, 30, 32, 27, 19))]
    others = [scored("v", "", 18), scored("hidden", "", 3, split="test")]
    assert [suspect.id for suspect in find_suspects(training + others)] == ["t6"]


@pytest.mark.parametrize(
    ("unprocessed", "is_reference", "verdict", "said"),
    [
        (Quality(20, 0.7, 0.8), False, "unvalidated", "says nothing against the data"),
        (Quality(20, 0.7, 0.8), True, "failed", "Train for more steps"),
        (Quality(9, 0.1, 0.01), False, "failed", "may be mismatched"),
        (Quality(100, 1, 1), False, "failed", "may be the same pictures"),
    ],
)
def test_the_data_is_blamed_only_for_what_its_inputs_show(unprocessed, is_reference, verdict, said):
    methods = {"unprocessed": unprocessed, "control": Quality(10, 0.1, 0), "baseline": Quality(8, 0.1, 0.1)}
    pairs = [PairScores("1", "1", "val", methods)]
    found, reasons = reach_verdict(measure_margins(pairs), pairs, is_reference)
    assert found == verdict
    assert said in reasons[-1]


def test_masked_regions_are_in_no_score(pairs_from, tmp_path):
    def run(level, masks):
        lights = [(under_haze(seed).copy(), clear(seed)) for seed in range(4)]
        for light in (*lights[2], *lights[3]):
            light[20:50, 30:70] = level * light[20:50, 30:70]
        table = PairTable("folders", tmp_path, pairs_from(lights, ["train", "train", "val", "val"]))
        options = TrainingOptions(torch.nn.Identity)
        return validate(table, tmp_path / "out", BaselineRecipe(), Runner(), options, unscored=masks).tracks[0]

    halves = np.zeros((2, 96, 128), np.uint8)
    halves[0, 15:55, 25:50] = halves[1, 15:55, 50:75] = 255  # With the reach of SSIM's window.
    for name, mask in (("left", halves[0]), ("right", halves[1]), ("all", 0 * halves[0] + 255)):
        write_png(tmp_path / f"{name}.png", mask)
    masks = {"2": [tmp_path / "left.png", tmp_path / "right.png"], "3": [tmp_path / "all.png"]}
    (plain,), (blackened,) = (run(level, masks).pairs for level in (1, 0))
    for method in ("unprocessed", "control", "baseline"):
        assert astuple(blackened.methods[method]) == pytest.approx(astuple(plain.methods[method]), abs=1e-4)
    assert run(0, {}).pairs[0].methods["baseline"].psnr > plain.methods["baseline"].psnr + 0.2
    assert run(0, dict.fromkeys("23", masks["3"])).verdict == "unvalidated"
