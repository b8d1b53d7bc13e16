"""The verdict on sound pairs and on broken ones, with no other check, over several seeds. Prints a row for each run."""

import argparse
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from baseline import DATASETS, load
from twinshot.baseline.pairs import read_pair
from twinshot.baseline.validation import validate
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe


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
parser.add_argument("--data", nargs="+", choices=DATASETS, default=DATASETS)
parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
parser.add_argument("--steps", type=int, default=BaselineRecipe().steps)
parser.add_argument("--training-pairs", type=int, help="use only so many")
parser.add_argument("--keep", type=Path, help="a folder for the simulated pairs")
options = parser.parse_args()

print("| Data | Pairs | Seed | Verdict | The four leads | Suspects |\n|---|---|--:|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for dataset, kind, seed in product(options.data, options.kinds, options.seeds):
        rng, pairs = np.random.default_rng(seed), load(dataset, (options.keep or Path(folder)) / "panels")
        training = [pairs[index] for index in rng.permutation(len(pairs)) if pairs[index].split == "train"]
        pairs = training[: options.training_pairs] + [pair for pair in pairs if pair.split == "val"]
        table = PairTable("table", Path(folder), KINDS[kind](pairs, rng))
        (track,) = validate(table, Path(folder), BaselineRecipe(options.steps, seed), Runner()).tracks
        leads = ", ".join(f"{margin.mean:+.2f}" for margin in track.margins)
        suspects = " ".join(suspect.id for suspect in track.suspects)
        print(f"| {dataset} | {kind} | {seed} | {track.verdict} | {leads} | {suspects} |", flush=True)
