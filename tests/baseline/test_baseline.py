import json

import cv2
import numpy as np
import pytest
import torch

import twinshot
from twinshot.baseline.cells import compose, summarise
from twinshot.baseline.examples import Example
from twinshot.baseline.model import ReferenceModel, squared_errors
from twinshot.baseline.validation import validate
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe

from support import encoded, hazy, manifest, scene, write_pair

SIZE = (200, 150)
SPLITS = ["train"] * 6 + ["val"] * 3 + ["test"]


def trained(folder, make_input, splits=SPLITS, steps=120):
    """`make_input` gives the input for a scene's seed."""
    examples = []
    for seed, split in enumerate(splits):
        write_pair(folder, seed, scene(seed, SIZE), make_input(seed))
        examples.append(
            Example(str(seed), str(seed), "", split, folder / f"{seed}_hazy.png", folder / f"{seed}_GT.png")
        )
    return validate(examples, folder / "baseline", BaselineRecipe(steps), Runner())


def under_haze(seed):
    return hazy(scene(seed, SIZE), seed)


@pytest.mark.parametrize("bits", [8, 16])
def test_an_untrained_model_returns_its_input(bits):
    pixels = encoded(scene(1, (333, 250)), bits)
    assert np.abs(ReferenceModel().restore(pixels) - pixels.astype(int)).max() <= (bits == 16)


def test_the_error_from_cell_sums_is_the_error_at_full_resolution():
    target, degraded = encoded(scene(1, (800, 600))), encoded(hazy(scene(1, (800, 600))))
    cells = summarise(degraded, target)
    gains = np.ones((3, *cells.shape[1:]), np.float32) * np.float32([1.6, 0.8, 1.3]).reshape(3, 1, 1, 1)
    means = 0.8 * cells[0]
    predicted = squared_errors(*(torch.from_numpy(part)[None] for part in (cells, means, gains))).mean()
    assert -10 * np.log10(float(predicted)) == pytest.approx(
        psnr(compose(degraded, cells[0], means, gains), target), abs=0.3
    )


@pytest.mark.parametrize(
    ("make_input", "verdict"),
    [
        (under_haze, "passed"),
        (lambda seed: cv2.GaussianBlur(scene(seed, SIZE), (0, 0), 1), "passed"),
        (lambda seed: scene(seed, SIZE) * 0.05, "passed"),
        (lambda seed: under_haze(seed + 20), "failed"),
        (lambda seed: scene(seed, SIZE), "failed"),
    ],
    ids=["haze", "blur", "low light", "shuffled targets", "targets equal to inputs"],
)
def test_the_verdict(tmp_path, make_input, verdict):
    scores = trained(tmp_path, make_input)
    assert (scores.verdict, bool(scores.reasons)) == (verdict, verdict == "failed")
    assert json.loads((tmp_path / "baseline/scores.json").read_text())["verdict"] == verdict


def test_training_repeats_and_test_pairs_change_nothing(tmp_path):
    first = trained(tmp_path / "a", under_haze, steps=10)
    second = trained(tmp_path / "b", lambda seed: under_haze(seed if seed < 9 else 50), steps=10)
    assert len({(tmp_path / name / "baseline/weights.safetensors").read_bytes() for name in "ab"}) == 1
    assert first.tracks[0].margins == second.tracks[0].margins
    assert first.tracks[0].means["test"] != second.tracks[0].means["test"]


def test_without_a_validation_split_training_scenes_are_held_out(tmp_path):
    (track,) = trained(tmp_path, under_haze, ["train"] * 4 + ["test"], steps=5).tracks
    assert (track.trained_on, [pair.split for pair in track.pairs]) == (3, ["val", "test"])
    assert trained(tmp_path, under_haze, ["test"] * 3).verdict == "unvalidated"


def test_a_release_restores_with_its_own_weights(source, tmp_path, cli):
    cli("build", source, out := tmp_path / "out", "--set", "baseline.steps=80")
    row = manifest(out).query("split == 'test'").iloc[0]
    cli("baseline", "restore", out / "baseline", out / row.input, "--out", tmp_path / "restored")
    recorded = json.loads((out / "baseline/scores.json").read_text())["tracks"][0]["means"]["test"]["baseline"]["psnr"]
    assert psnr(read_image(tmp_path / f"restored/{row.name}.png"), read_image(out / row.target)) == pytest.approx(
        recorded, abs=0.01
    )
    assert twinshot.verify(out).ok


def test_a_failed_verdict_is_recorded_and_fails_the_command(source, tmp_path, cli):
    assert "Verdict: failed" in cli("build", source, tmp_path / "out", "--set", "baseline.steps=1", status=1).stdout
    assert json.loads((tmp_path / "out/release.json").read_text())["verdict"] == "failed"
