"""Every model at equal time, on half-size NH-HAZE and on the two simulated panels. Prints a table row for each run.

The time includes reading the training pairs and computing their features, but not loading the model. The panels'
pictures are NH-HAZE's 55 clear frames in its published split, and eight photographs: four for training, two for
validation and two for the test.

`--without-leaks` leaves out the training pairs that show a validation or test scene. `--fold N` is for choosing a
design: it validates on a third of the training scenes, and never reads the published validation and test pairs.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import twinshot
from twinshot.baseline.models import create_model, save_model
from twinshot.baseline.pairs import TrainingSet, read_pair
from twinshot.baseline.registry import MODELS
from twinshot.baseline.restorer import Budget
from twinshot.baseline.training import train
from twinshot.core.metrics import psnr, ssim
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.dataset.training.extra import extra_pairs
from twinshot.dataset.training.preparation import split_by_scene

from harness import DATA

DATASETS = ("nh-haze", "toled", "poled")


def pairs_of(source, track=""):
    return [replace(pair, scene=pair.id) for pair in twinshot.find_pairs(source).pairs if pair.track == track]


def load(dataset, panels):
    haze = pairs_of(DATA / "nh-haze-800.csv")
    if dataset == "nh-haze":
        return haze
    photos = dict(zip(sorted(DATA.glob("photos/*")), ["train", "val", "train", "test"] * 2, strict=True))
    clean = photos | {pair.target: pair.split for pair in haze}
    if not (panels / "pairs.csv").exists():
        twinshot.simulate(list(clean), panels)
    splits = {path.stem: split for path, split in clean.items()}
    return [replace(pair, split=splits[pair.target.stem]) for pair in pairs_of(panels, dataset)]


def with_scenes(pairs, folder):
    table = PairTable("table", DATA, [replace(pair, scene="") for pair in pairs])
    return split_by_scene(table, Recipe(), Path(tempfile.mkdtemp(dir=folder)), Runner())[0]


def chosen(pairs, options, folder):
    if not (options.without_leaks or options.extra or options.fold is not None):
        return pairs
    if options.fold is not None:
        table = with_scenes([pair for pair in pairs if pair.split == "train"], folder)
        held_out = sorted({pair.scene for pair in table.pairs})[options.fold :: 3]
        pairs = [replace(pair, split="val") if pair.scene in held_out else pair for pair in table.pairs]
        table = replace(table, pairs=pairs)
    else:
        table = with_scenes(pairs, folder)
    held_out = {pair.scene for pair in table.pairs if pair.split != "train" and options.without_leaks}
    leaking = [pair.id for pair in table.pairs if pair.split == "train" and pair.scene in held_out]
    extra, remarks = extra_pairs(options.extra, replace(table, encoding="srgb"), Recipe(), folder / "extra", Runner())
    print(*remarks, *([f"Left out: {', '.join(leaking)}."] if leaking else []), file=sys.stderr)
    return [pair for pair in table.pairs if pair.id not in leaking] + extra


def scores(restore, pairs):
    cells = []
    for split in ("val", "test"):
        if not any(pair.split == split for pair in pairs):
            cells.append("")
            continue
        pictures = (read_pair(pair) for pair in pairs if pair.split == split)
        results = ((restore(degraded), target) for degraded, target in pictures)
        cells.append("{:.2f} / {:.3f}".format(*np.mean([(psnr(*each), ssim(*each)) for each in results], axis=0)))
    return " | ".join(cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--models", nargs="+", default=["unprocessed", *MODELS])
    parser.add_argument("--seconds", nargs="+", type=float, default=[120])
    parser.add_argument("--steps", type=int, help="instead of a time")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--without-leaks", action="store_true")
    parser.add_argument("--extra", nargs="+", type=Path, default=[], help="more sources to train on")
    parser.add_argument("--fold", type=int, choices=range(3))
    parser.add_argument("--keep", type=Path, help="a folder for the simulated pairs and the weights")
    options = parser.parse_args()

    print("| Data | Model | Seed | Time | Steps | Validation | Test |\n|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        loaded = {name: chosen(load(name, folder / "panels"), options, Path(temporary)) for name in options.data}
        for dataset, name, seconds, seed in product(options.data, options.models, options.seconds, options.seeds):
            pairs = loaded[dataset]
            if name == "unprocessed":
                print(f"| {dataset} | {name} | | | | {scores(lambda pixels: pixels, pairs)} |", flush=True)
                continue
            model, start = create_model(name, seed), time.perf_counter()
            model.encoding = "srgb" if dataset == "nh-haze" else "linear"
            training = TrainingSet([pair for pair in pairs if pair.split == "train"], seed, Runner())
            steps = train(model, training, Budget(options.steps) if options.steps else Budget(1, seconds)).steps
            taken = time.perf_counter() - start
            save_model(model, name, folder / f"{dataset}-{name.replace('/', '-')}-{seconds:g}-{seed}.safetensors")
            row = f"| {dataset} | {name} | {seed} | {taken:.1f} s | {steps} | {scores(model.restore, pairs)} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
