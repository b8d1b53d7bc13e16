"""Validating a dataset by training on it: one model and one verdict for each track."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path

import cv2
import numpy as np

from twinshot.baseline.cells import summarise
from twinshot.baseline.examples import Example
from twinshot.baseline.model import ReferenceModel, save_model
from twinshot.baseline.scores import METHODS, PairScores, Quality, Scores, TrackScores, Verdict
from twinshot.baseline.training import train
from twinshot.baseline.verdict import judge
from twinshot.core.files import write_json
from twinshot.core.images import shrink, to_grey
from twinshot.core.metrics import psnr, ssim
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe

MAX_TRAINING_PAIRS = 1000
_TARGET_MEANS = 8  # The term of a summary.
_WORST_FIRST: tuple[Verdict, ...] = ("failed", "unvalidated", "passed")


def validate(examples: Sequence[Example], out: Path, recipe: BaselineRecipe, runner: Runner) -> Scores:
    """Writes the weights and scores.json into `out`. Test pairs are scored, and influence nothing."""
    names = sorted({example.track for example in examples})
    tracks = []
    for number, name in enumerate(names, 1):
        weights = out / ("weights.safetensors" if len(names) == 1 else f"weights-{number}.safetensors")
        tracks.append(
            _validate_track([example for example in examples if example.track == name], weights, recipe, runner)
        )
    scores = Scores(min((track.verdict for track in tracks), key=_WORST_FIRST.index), recipe.steps, recipe.seed, tracks)
    write_json(out / "scores.json", scores)
    return scores


def _validate_track(examples: list[Example], weights: Path, recipe: BaselineRecipe, runner: Runner) -> TrackScores:
    track, remarks = examples[0].track, []
    if not any(example.split == "val" for example in examples):
        scenes = sorted({example.scene for example in examples if example.split == "train"})
        held_out = set(scenes[1::8])
        examples = [replace(example, split="val") if example.scene in held_out else example for example in examples]
        remarks.append(
            f"There is no validation split, so the baseline held out {len(held_out)} of the training scenes."
        )
    if not {"train", "val"} <= {example.split for example in examples}:
        reason = "The baseline needs a training scene and another to validate on, so there is no verdict."
        return TrackScores(track, "unvalidated", [reason], None, 0, [], {}, [], [])

    training = [example for example in examples if example.split == "train"]
    training = training[:: (len(training) - 1) // MAX_TRAINING_PAIRS + 1]
    summaries = list(runner.map("Preparing the baseline", lambda example: summarise(*example.read()), training))
    model, curve = train(summaries, recipe, lambda step: runner.progress("Training the baseline", step, recipe.steps))
    save_model(model, weights)
    # The best that can be done without looking: the mean target, smoothed so that it remembers no scene.
    control = np.mean(
        [
            cv2.resize(summary[_TARGET_MEANS].transpose(1, 2, 0), (4, 4), interpolation=cv2.INTER_AREA)
            for summary in summaries
        ],
        axis=0,
    )

    scored = [example for example in examples if example.split != "train"]
    pairs = list(runner.map("Scoring the baseline", lambda example: _score(example, model, control), scored))
    margins, failures = judge([pair for pair in pairs if pair.split == "val"])
    if margins[0].interval is None:
        remarks.append("The verdict rests on fewer than three validation scenes, too few for an interval.")
    means = {
        split: {
            method: Quality(*np.mean([astuple(pair.methods[method]) for pair in inside], axis=0).tolist())
            for method in METHODS
        }
        for split in ("val", "test")
        if (inside := [pair for pair in pairs if pair.split == split])
    }
    return TrackScores(
        track,
        "failed" if failures else "passed",
        failures + remarks,
        weights.name,
        len(training),
        curve,
        means,
        margins,
        pairs,
    )


def _score(example: Example, model: ReferenceModel, control: np.ndarray) -> PairScores:
    degraded, target = example.read()
    keep, wanted = example.scored_pixels(), _detail(target)

    def quality(result: np.ndarray) -> Quality:
        found = _detail(result)
        structure = (found * wanted).sum() / np.sqrt((found * found).sum() * (wanted * wanted).sum() + 1e-9)
        return Quality(psnr(result, target, keep), ssim(result, target, keep), float(structure))

    blind = cv2.resize((control * np.iinfo(target.dtype).max + 0.5).astype(target.dtype), target.shape[1::-1])
    methods = quality(degraded), quality(blind), quality(model.restore(degraded))
    return PairScores(example.id, example.scene, example.split, dict(zip(METHODS, methods, strict=True)))


def _detail(pixels: np.ndarray) -> np.ndarray:
    grey = shrink(to_grey(pixels), 400).astype(float)
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)
