"""Leak search among 500 targets, beside comparing all pairs of them with the same SIFT features and verification.

The targets are 100 real ones, 300 made-up scenes, and 100 altered views of either kind. It also times `qa` of NH-HAZE,
with and without `--similar`. With the argument `qa` it does only that.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from twinshot.acquisition.simulated.scenery import park
from twinshot.core.images import read_image, shrink
from twinshot.core.progress import Runner
from twinshot.core.recipe import CheckRecipe
from twinshot.core.transfer import linear_to_srgb
from twinshot.core.workers import parallel_map, single_threaded_blas
from twinshot.dataset.scenes.features import describe
from twinshot.dataset.scenes.grouping import find_matches, join

from harness import DATA, TWINSHOT, best_of, real_pairs, run


def altered(pixels, rng):
    """Zoomed up to twice, stretched, turned, perhaps mirrored, in other light, and recompressed."""
    size = np.array(pixels.shape[1::-1])
    crop = (size * rng.uniform(0.5, 0.9) * rng.uniform(0.88, 1.1, 2)).astype(int)
    left, top = rng.integers(size - crop + 1)
    view = np.rot90(cv2.resize(pixels[top : top + crop[1], left : left + crop[0]], size), rng.integers(4))[
        :, :: rng.choice([-1, 1])
    ]
    lit = ((view / 255) ** rng.uniform(0.6, 1.6) * rng.uniform(0.6, 1, 3) * 255).astype(np.uint8)
    return cv2.imdecode(
        cv2.imencode(".jpg", lit, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))])[1], cv2.IMREAD_COLOR
    )


def scenes(pictures, candidates=()):
    features = list(parallel_map(lambda pixels: describe(shrink(pixels, 480)), pictures))
    return join(
        range(len(pictures)),
        (
            (same.first, same.second)
            for same in find_matches(features, Runner(), CheckRecipe().scene_coverage, candidates)
        ),
    )


def together(groups):
    return {(a, b) for a, b in itertools.combinations(groups, 2) if groups[a] == groups[b]}


def audit(*options):
    """The seconds and the findings of `qa` in a new folder, so that nothing is cached."""
    with tempfile.TemporaryDirectory() as out:
        seconds = run(*TWINSHOT, "qa", DATA / "nh-haze-800.csv", out, *options, ok=(1,)).seconds
        return seconds, json.loads(Path(out, "qa.json").read_text())["findings"]


if __name__ == "__main__":
    audit("--similar")  # Downloads the encoder, and compiles the kernels.
    (plain, _), (similar, findings) = audit(), audit("--similar")
    print(f"qa of NH-HAZE: {plain:.1f} s")
    print(f"The same against O-HAZE: {audit('--against', DATA / 'o-haze-800')[0]:.1f} s")
    print(f"The same with --similar: {similar:.1f} s, which is {(similar - plain) / 55:.3f} s more for each target")
    print(*(each["message"] for each in findings if each["check"] == "similar" and each["ids"][0] == "47"))
    if sys.argv[1:] == ["qa"]:
        sys.exit()

    rng = np.random.default_rng(0)
    pictures = [read_image(target) for target, _ in real_pairs()]
    pictures += [(linear_to_srgb(park(rng, (800, 600)).clip(0, 1)) * 255).astype(np.uint8) for _ in range(300)]
    originals = [*range(0, 100, 2), *range(100, 150)]
    pictures += [altered(pictures[number], rng) for number in originals]
    with single_threaded_blas():
        fast, ours = best_of(1, scenes, pictures)
        slow, theirs = best_of(1, scenes, pictures, list(itertools.combinations(range(len(pictures)), 2)))
    print(f"Shortlist {fast:.1f} s, all pairs {slow:.0f} s: {slow / fast:.0f}×")
    for name, groups in (("Shortlist", ours), ("All pairs", theirs)):
        found = sum(groups[400 + view] == groups[original] for view, original in enumerate(originals))
        print(f"{name}: {len(set(groups.values()))} scenes, {found} of 100 altered views found")
    print(f"Joined by one method only: {sorted(together(ours) ^ together(theirs))}")
