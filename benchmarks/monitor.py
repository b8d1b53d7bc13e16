"""The monitor rig, simulated: its accuracy, what twinshot adds to the rig's own time, and a full-size release.

python benchmarks/monitor.py [accuracy] [overhead] [release] [mistakes] [faultless] [checks] [OPTIONS]

`checks` times a session against another version of twinshot, whose command --old gives.
"""

import argparse
import shutil
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

import twinshot
from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.rig import CameraChoice, open_rig
from twinshot.acquisition.simulated.framebuffer import FileDisplay
from twinshot.acquisition.simulated.scenery import park
from twinshot.core.png import write_png
from twinshot.core.transfer import from_light

from harness import DATA, TWINSHOT, run

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from rig_truth import misalignment_px, panel_errors
from tired_operator import release_faults, run_session, write_content

RIG, SENSOR_WIDTH = {"size": (2080, 1552)}, 2112


def accuracy(folder):
    said, rig = [], RIG | {"faults": ["late-display@55", "nudge@103"]}
    changes = {"burst": 4, "settle_s": 0, "check_every": 4}
    twinshot.capture_monitor(
        folder / "session", DATA / "photos", camera="sim", simulation=rig, changes=changes, say=said.append
    )
    print(*(line for line in said if "again" in line or "moved" in line), sep="\n")
    twinshot.build(folder / "session", folder / "release", baseline=False)
    for track in ("toled", "poled"):
        transmission, mtf = panel_errors(folder / "release", track, SENSOR_WIDTH)
        apart = misalignment_px(folder / "release", track, SENSOR_WIDTH)
        print(f"{track}: pairs {apart:.3f} px apart, transmission off by {transmission:.2%}, MTF by {mtf:.3f}")


def overhead(folder):
    """Single frames, where our share is largest. The peer only shows a ready picture, waits, and fetches a frame."""
    content, times = write_parks(folder / "content", 12), []
    rig = RIG | {"real_time": True}
    result = twinshot.capture_monitor(
        folder / "timed", content, panels=["toled"], camera="sim", simulation=rig, changes={"burst": 1}
    )
    for pair in result.pairs:
        times.append(pair.input.stat().st_mtime)
    ours = np.median(np.diff(times))

    choice = CameraChoice.of("sim", rig | {"framebuffer": folder / "screen.xwd"})
    display, times = FileDisplay(folder / "screen.xwd", (2080, 1170)), []
    screens = [from_light(park(np.random.default_rng(seed), (2080, 1170))) for seed in range(2)]
    with open_rig(choice, folder / "inbox") as bare:
        bare.stage(panel="toled")
        bare.camera.connect(False)
        bare.camera.apply(Exposure(1 / 20, 5.6, 500), None)
        for number in range(12):
            display.show(screens[number % 2])
            time.sleep(0.2)
            bare.camera.shoot(False)
            times.append(time.time())
    theirs = np.median([after - before for before, after in pairwise(times)])
    print(f"A picture takes {ours:.3f} s; camera and display alone {theirs:.3f} s: {ours / theirs - 1:+.1%}")


def release(folder):
    session = folder / "large"
    if not (session / "done").exists():
        changes = {"burst": 1, "settle_s": 0, "check_every": 50}
        twinshot.capture_monitor(
            session, write_parks(folder / "parks", 300), camera="sim", simulation=RIG, changes=changes
        )
        (session / "done").touch()
    shutil.rmtree(folder / "large-release", ignore_errors=True)
    cost = run(*TWINSHOT, "build", session, folder / "large-release", "--no-baseline")
    print(f"300 pictures in two tracks: {cost.seconds:.0f} s, {cost.peak_gb:.2f} GB")


def mistakes(folder, count=3):
    """Twenty seeded sessions on a tiny rig, each with up to `count` mistakes."""
    wrong = stopped = 0
    for seed in range(20):
        made, stops = run_session(folder / f"{count}-{seed}", seed, count and 1 + seed % count)
        faults = release_faults(folder / f"{count}-{seed}")
        wrong, stopped = wrong + bool(faults), stopped + bool(stops)
        print(seed, made, [stop.partition(". ")[0] for stop in stops], faults or "true release", flush=True)
        shutil.rmtree(folder / f"{count}-{seed}")
    print(f"Of 20 sessions, {stopped} were stopped, and {wrong} ended in a wrong release or were told to reshoot.")


def faultless(folder):
    mistakes(folder, 0)


def checks(folder):
    """Single frames and no waiting, where the checks' share is largest."""
    content = write_content(folder / "many", 300)
    for name, command in (("now", TWINSHOT), *([("old", [options.old])] if options.old else [])):
        settings = "--sim", "size=624x400", "--set", "size=480x240", "--set", "burst=1", "--set", "settle_s=0"
        cost = run(*command, "capture", "monitor", folder / name, "--content", content, "--camera", "sim", *settings)
        frames = len(list((folder / name).glob("originals/**/*.ARW")))
        print(f"{name}: 300 pictures in three passes take {frames} frames and {cost.seconds:.1f} s")


def write_parks(folder, count):
    for seed in range(count):
        if not (path := folder / f"{seed + 1}.png").exists():
            write_png(path, from_light(park(np.random.default_rng(seed), (2040, 1080))))
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["accuracy", "overhead", "release"])
    parser.add_argument("--keep", type=Path, help="Keep the large session here, and use it again.")
    parser.add_argument("--old", help="The twinshot command of the version to compare with.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            globals()[part](options.keep if part == "release" and options.keep else Path(scratch))
