"""Pairing 100,000 empty files by name, through `twinshot pairs`: the start, the listing, the ids and the table."""

import resource
import tempfile
from pathlib import Path

from harness import TWINSHOT, run

PAIRS = 50_000
LAYOUTS = {
    "role in the name": ("{n:05}_hazy.png", "{n:05}_GT.png"),
    "parallel folders": ("{split}/input/{n:05}.png", "{split}/target/{n:05}.png"),
    "500 sequences": (
        "{split}/GOPR{sequence:04}/blur/{frame:06}.png",
        "{split}/GOPR{sequence:04}/sharp/{frame:06}.png",
    ),
    "numbered after the target": ("hazy/{n}_1_0.85.png", "clear/{n}.png"),
    "a folder for each pair": ("{n}/hazy.png", "{n}/gt.png"),
    "patterns": (
        "X/{n:05}.png",
        "Y/{n:05}.png",
        "--set",
        "source.input=X/{id}.png",
        "--set",
        "source.target=Y/{id}.png",
    ),
}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    print("| Layout | Seconds | CPU seconds |\n|---|---|---|")
    for name, (degraded, target, *options) in LAYOUTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, table = Path(scratch, "source"), Path(scratch, "pairs.csv")
            for n in range(PAIRS):
                values = {"n": n, "sequence": n // 100, "frame": n % 100, "split": "train" if n >= 5000 else "test"}
                for template in (degraded, target):
                    path = source / template.format(**values)
                    if not n % 100 or template.startswith("{n}/"):
                        path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch()
            before = cpu_seconds()
            cost = run(*TWINSHOT, "pairs", source, table, *options)
            if len(table.read_text().splitlines()) != PAIRS + 1:
                raise SystemExit(f"{name}: not every file was paired")
            print(f"| {name} | {cost.seconds:.1f} | {cpu_seconds() - before:.1f} |", flush=True)


if __name__ == "__main__":
    main()
