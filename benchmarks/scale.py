"""`twinshot qa` on 500 and on 5,000 made-up pairs of 400×300, a fiftieth of which repeat a training scene in test."""

import json
import tempfile
from pathlib import Path

import numpy as np

from twinshot.acquisition.simulated.scenery import add_haze, smooth_noise
from twinshot.core.png import write_png
from twinshot.core.transfer import linear_to_srgb
from twinshot.core.workers import parallel_each

from harness import TWINSHOT, run


def write_pair(folder, number):
    leaks = number % 50 == 49
    rng = np.random.default_rng(number - 49 if leaks else number)
    texture = sum(np.tanh(3 * smooth_noise(rng, (480, 360), cells)) for cells in (12, 25, 50, 100))
    clear = (0.08 * np.exp(0.5 * texture))[..., None] * np.float32(rng.uniform(0.7, 1, 3))
    clear = clear[60:, 80:] if leaks else clear[:300, :400]
    for role, light in (("GT", clear), ("hazy", add_haze(np.random.default_rng([number, 1]), clear))):
        pixels = (linear_to_srgb(light.clip(0, 1)) * 255).round().astype(np.uint8)
        write_png(folder / ("test" if leaks else "train") / f"{number}_{role}.png", pixels)


def audit(count):
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        parallel_each(lambda number: write_pair(source, number), range(count))
        cost = run(*TWINSHOT, "qa", source, out, ok=(1,))
        leaks = [
            finding["ids"]
            for finding in json.loads((out / "qa.json").read_text())["findings"]
            if finding["check"] == "leak"
        ]
    right = sum(ids == [str(int(ids[-1]) - 49), ids[-1]] for ids in leaks)
    print(
        f"{count} pairs: {cost.seconds:.0f} s, {cost.peak_gb:.2f} GB; "
        f"{right} of {count // 50} leaks, {len(leaks) - right} false",
        flush=True,
    )
    return cost.seconds


if __name__ == "__main__":
    small = audit(500)
    print(f"{audit(5000) / small:.1f}× the time")
