"""The verdict on sound pairs and on broken ones, with no other check. Prints a row for each run.

The samples of published sets are split by scene, with every fourth scene for validation. No real pairs with reflections
or shadows could be had, so those are simulated on 16 of NH-HAZE's clear frames.
"""

import argparse
import re
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from baseline import DATASETS, load
from twinshot.baseline.pairs import read_pair
from twinshot.baseline.validation import validate
from twinshot.core.images import read_image, shrink
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe
from twinshot.core.transfer import from_light, to_light

from harness import DATA

PUBLISHED = {
    "noise": ("polyu/*/*_real.JPG", "polyu/*/*_mean.JPG"),
    "rain": ("rain100L/*/small/rain/*", "rain100L/*/small/norain/*"),
    "raindrop": ("raindrop/rain_image/*", "raindrop/clean_image/*"),
    "underwater": ("euvp/A/*", "euvp/GTr_A/*"),
    "flare": ("udc-flare/LQ/*", "udc-flare/HQ/*"),
    **{f"x{scale}": (f"set5/LR_bicubic/X{scale}/*", "set5/HR/*") for scale in (2, 3, 4)},
}


def reflected(light, other, rng):
    return 0.85 * light + rng.uniform(0.2, 0.5) * cv2.GaussianBlur(other, (0, 0), rng.uniform(2, 5))


def shadowed(light, other, rng):
    outline = cv2.convexHull((rng.random((5, 2)) * light.shape[1::-1]).astype(np.int32))
    shade = cv2.GaussianBlur(cv2.fillConvexPoly(np.zeros(light.shape[:2]), outline, 1), (0, 0), 3)[..., None]
    return light * (1 - shade * (1 - rng.uniform(0.15, 0.3) * np.array([0.8, 1, 1.3])))


SIMULATED = {"reflection": reflected, "shadow": shadowed}


def pairs_of(dataset, folder):
    if dataset in DATASETS:
        return load(dataset, folder / "panels")
    if dataset in PUBLISHED:
        files = list(zip(*(sorted((DATA / "published").glob(pattern)) for pattern in PUBLISHED[dataset]), strict=True))
    else:
        rng, targets = np.random.default_rng(0), sorted(DATA.glob("nh-haze-800/*_GT.*"))[:16]
        lights = [to_light(shrink(read_image(target), 400)) for target in targets]
        files = [(folder / f"{dataset}/{n}-input.png", folder / f"{dataset}/{n}.png") for n in range(len(lights))]
        for number, (degraded, target) in enumerate(files):
            write_png(degraded, from_light(SIMULATED[dataset](lights[number], lights[number - 1][:, ::-1], rng)))
            write_png(target, from_light(lights[number]))
    # Crops of one photograph differ in their last number.
    scenes = [re.sub(r"_s?\d+(_mean)?$", "", str(target.with_suffix(""))) for _, target in files]
    held_out = sorted(set(scenes))[1::4]
    return [
        Pair(str(number), *paths, scene, split="val" if scene in held_out else "train")
        for number, (paths, scene) in enumerate(zip(files, scenes, strict=True))
    ]


def shuffled(pairs, rng):
    """Within each split and size, every pair gets another's target."""
    groups = {}
    for index in rng.permutation(len(pairs)):
        pair = pairs[index]
        groups.setdefault((pair.split, read_pair(pair)[1].shape), []).append(pair)
    return [
        replace(pair, target=other.target)
        for group in groups.values()
        for pair, other in zip(group, group[1:] + group[:1], strict=True)
        if other is not pair
    ]


KINDS = {
    "sound": lambda pairs, rng: pairs,
    "shuffled": shuffled,
    "equal": lambda pairs, rng: [replace(pair, target=pair.input) for pair in pairs],
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", nargs="+", choices=[*DATASETS, *PUBLISHED, *SIMULATED], default=DATASETS)
parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
parser.add_argument("--steps", type=int, default=BaselineRecipe().steps)
parser.add_argument("--training-pairs", type=int, help="use only so many")
parser.add_argument("--keep", type=Path, help="a folder for the simulated pairs")
options = parser.parse_args()

print("| Data | Pairs | Seed | Verdict | The four leads | Suspects |\n|---|---|--:|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for dataset, kind, seed in product(options.data, options.kinds, options.seeds):
        rng, pairs = np.random.default_rng(seed), pairs_of(dataset, options.keep or Path(folder))
        training = [pairs[index] for index in rng.permutation(len(pairs)) if pairs[index].split == "train"]
        pairs = training[: options.training_pairs] + [pair for pair in pairs if pair.split == "val"]
        table = PairTable("table", Path(folder), KINDS[kind](pairs, rng))
        (track,) = validate(table, Path(folder), BaselineRecipe(options.steps, seed), Runner()).tracks
        leads = ", ".join(f"{margin.mean:+.3f}" for margin in track.margins)
        suspects = " ".join(suspect.id for suspect in track.suspects)
        print(f"| {dataset} | {kind} | {seed} | {track.verdict} | {leads} | {suspects} |", flush=True)
