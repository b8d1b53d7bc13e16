"""The main job: `twinshot build --no-baseline` beside the usual script, as whole processes on a full-size card.

usage: python benchmarks/build.py [SCENES [SEED]]
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import SHARED, TWINSHOT, make_card, run

ROUNDS = 3


def png_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.png"))


if __name__ == "__main__":
    scenes, seed = (*sys.argv[1:], *["12", "4"][len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as scratch:
        card, out = Path(scratch, "card"), Path(scratch, "out")
        make_card(card, "--scenes", scenes, "--seed", seed)
        commands = {
            "twinshot": (*TWINSHOT, "build", card, out, "--no-baseline"),
            "peer": (sys.executable, "-B", SHARED / "tools/peer_build.py", card, out),
        }
        run(*commands["twinshot"])  # Compiles the kernels, and reads the card into the page cache for both.
        costs, sizes = {name: [] for name in commands}, {}
        for _ in range(ROUNDS):
            for name, command in commands.items():
                shutil.rmtree(out)
                costs[name].append(run(*command))
                sizes[name] = png_bytes(out)
    seconds = {name: statistics.median(cost.seconds for cost in costs[name]) for name in commands}
    for name in commands:
        each, peak = ", ".join(f"{cost.seconds:.1f}" for cost in costs[name]), max(cost.peak_gb for cost in costs[name])
        print(f"{name}: {seconds[name]:.1f} s ({each}), largest process {peak:.2f} GB, PNGs {sizes[name] / 1e6:.0f} MB")
    print(
        f"{seconds['peer'] / seconds['twinshot']:.1f}× as fast, "
        + f"with PNGs {sizes['twinshot'] / sizes['peer']:.0%} of the size"
    )
