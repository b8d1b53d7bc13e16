"""Every model at equal time, on half-size NH-HAZE and on the two simulated panels. Prints a table row for each run.

The time includes reading the training pairs. The panels' pictures are NH-HAZE's 55 clear frames in its published
split, and eight photographs: four for training, two for validation and two for the test.
"""

import argparse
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
from twinshot.core.progress import Runner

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


def scores(restore, pairs):
    cells = []
    for split in ("val", "test"):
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
    parser.add_argument("--keep", type=Path, help="a folder for the simulated pairs and the weights")
    options = parser.parse_args()

    print("| Data | Model | Seed | Time | Steps | Validation | Test |\n|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        for dataset, name, seconds, seed in product(options.data, options.models, options.seconds, options.seeds):
            pairs = load(dataset, folder / "panels")
            if name == "unprocessed":
                print(f"| {dataset} | {name} | | | | {scores(lambda pixels: pixels, pairs)} |", flush=True)
                continue
            model, start = create_model(name, seed), time.perf_counter()
            training = TrainingSet([pair for pair in pairs if pair.split == "train"], seed, Runner())
            steps = train(model, training, Budget(options.steps) if options.steps else Budget(1, seconds)).steps
            taken = time.perf_counter() - start
            save_model(model, name, folder / f"{dataset}-{name}-{seconds:g}-{seed}.safetensors")
            row = f"| {dataset} | {name} | {seed} | {taken:.1f} s | {steps} | {scores(model.restore, pairs)} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
