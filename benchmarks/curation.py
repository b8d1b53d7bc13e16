"""A rebuild after one decision, beside the first build, on made-up pairs. No baseline is trained.

usage: python benchmarks/curation.py [PAIRS [WIDTH]]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from twinshot.acquisition.simulated.scenery import add_haze, smooth_noise
from twinshot.core.png import write_png
from twinshot.core.transfer import from_light
from twinshot.core.workers import parallel_each

from harness import TWINSHOT, run


def write_pair(folder, number, size):
    """The first pair's input is blown out, so that there is a finding to dismiss."""
    rng = np.random.default_rng(number)
    texture = sum(np.tanh(3 * smooth_noise(rng, size, cells)) for cells in (12, 25, 50, 100, 200))
    clear = (0.08 * np.exp(0.45 * texture))[..., None] * np.float32(rng.uniform(0.7, 1, 3))
    if number == 0:
        clear[: size[1] // 4] = 2
    for role, light in (("GT", clear), ("hazy", add_haze(rng, clear) if number else 0.7 * clear + 0.1)):
        write_png(folder / f"{number}_{role}.png", from_light(light * rng.normal(1, 0.01, light.shape)))


if __name__ == "__main__":
    count, width = map(int, (*sys.argv[1:], *["500", "800"][len(sys.argv) - 1 :]))
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "source"), Path(scratch, "out")
        parallel_each(lambda number: write_pair(source, number, (width, width * 3 // 4)), range(count))
        build = *TWINSHOT, "build", source, out, "--no-baseline"
        first = run(*build).seconds
        print(f"First build of {count} pairs: {first:.1f} s", flush=True)
        findings = json.loads((out / "qa/qa.json").read_text())["findings"]
        warning = next(finding for finding in findings if finding["severity"] == "warning" and finding["ids"])
        for decision in (
            ("drop", 7),
            ("dismiss", warning["ids"][0], "--check", warning["check"]),
            ("redact", 9, "--box", "40,40,120,60"),
        ):
            run(*TWINSHOT, "decide", out, *decision, "--why", "To time it.")
            seconds = run(*build).seconds
            print(f"After `{decision[0]}`: {seconds:.1f} s, {seconds / first:.1%} of the first", flush=True)
