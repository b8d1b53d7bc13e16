"""What the benchmarks share. They read real photographs and the peer's script from the folder ../shared."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
TWINSHOT = [sys.executable, "-m", "twinshot"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    """Of the largest single process."""


def run(*command, ok=(0,)) -> Cost:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, *(part.memory_info().rss for part in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.returncode not in ok:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return Cost(time.perf_counter() - start, peak / 1e9)


def best_of(repeats, function, *arguments):
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), result


def make_card(card, *options):
    run(sys.executable, "-B", SHARED / "tools/make_card.py", card, *options)


def real_pairs():
    """The target and the input of the 55 NH-HAZE and the 45 O-HAZE pairs."""
    targets = [*sorted(DATA.glob("nh-haze-800/*GT*")), *sorted(DATA.glob("o-haze-800/GT/*"))]
    inputs = [*sorted(DATA.glob("nh-haze-800/*hazy*")), *sorted(DATA.glob("o-haze-800/hazy/*"))]
    return list(zip(targets, inputs, strict=True))
