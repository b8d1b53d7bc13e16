"""Builds and audits beside an earlier release, which is installed in an environment of its own.

usage: python benchmarks/versus_release.py PATH_TO_ITS_TWINSHOT [ROUNDS [JOB...]]
"""

import resource
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import DATA, make_card, run

TWINSHOT = Path(sys.executable).with_name("twinshot")


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(name, arguments, out, programs, rounds):
    costs = {program: [] for program in programs}
    for _ in range(rounds + 1):  # The first round compiles the kernels.
        for program in programs:
            shutil.rmtree(out, ignore_errors=True)
            before = processor_seconds()
            cost = run(program, *arguments, ok=(0, 1))
            costs[program].append((cost.seconds, processor_seconds() - before, cost.peak_gb))
    old, new = ([statistics.median(column) for column in zip(*costs[each][1:], strict=True)] for each in programs)
    print(
        f"{name}: {old[0]:.1f} s -> {new[0]:.1f} s ({new[0] / old[0] - 1:+.0%}); processor {old[1]:.1f} s -> "
        f"{new[1]:.1f} s ({new[1] / old[1] - 1:+.0%}); memory {old[2]:.2f} -> {new[2]:.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    programs, rounds = (Path(sys.argv[1]), TWINSHOT), int(sys.argv[2]) if sys.argv[2:] else 3
    with tempfile.TemporaryDirectory() as scratch:
        card, out = Path(scratch, "card"), Path(scratch, "out")
        jobs = {
            "qa-png": ("qa", DATA / "nh-haze-800.csv", out),
            "build-png": ("build", DATA / "nh-haze-800.csv", out, "--no-baseline"),
            "build-jpeg": ("build", DATA / "o-haze-800", out, "--no-baseline"),
            "build-card": ("build", card, out, "--no-baseline"),
        }
        for name in sys.argv[3:] or jobs:
            if name == "build-card":
                make_card(card, "--scenes", 12, "--seed", 4)
            compare(name, jobs[name], out, programs, rounds)
