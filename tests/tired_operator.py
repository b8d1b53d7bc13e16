"""Sessions on a tiny simulated monitor rig, whose operator makes mistakes and then does as the messages say.

benchmarks/monitor.py runs many of them, and the suite a few.
"""

import random
import re
import shlex
from contextlib import suppress

import cv2
import numpy as np

import twinshot
from twinshot.calibration.framing import cover
from twinshot.calibration.panel.optics import PRESETS
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.transfer import to_light

from rig_truth import panel_errors
from support import encoded, manifest, raised, scene

SMALL, SENSOR_WIDTH = {"size": (624, 400)}, 640
QUICK = {"size": (480, 240), "burst": 1, "settle_s": 0, "check_every": 2}
AT_THE_RIG = (
    "no-swap",
    "wrong-panel",
    "panel-left-on",
    "swap-refocus",
    "swap-dim",
    "dim",
    "gamma",
    "night-light",
    "refocus",
)
_MTF_LIMITS = {"toled": 0.08, "poled": 0.22}  # So small a rig takes some of the P-OLED's PSF for its veil.
AT_THE_DESK = "kill", "edit", "rename", "delete", "burst"


class KilledError(Exception):
    pass


def write_content(folder, count, size=(640, 360)):
    for seed in range(1, count + 1):
        write_png(folder / f"{seed}.png", encoded(scene(seed, size)))
    return folder


def record(folder, faults=(), *, panels=("toled",), seed=0, changes=QUICK, **options):
    simulation = SMALL | {"faults": faults, "seed": seed}
    return twinshot.capture_monitor(
        folder / "session",
        folder / "content",
        panels=panels,
        camera="sim",
        simulation=simulation,
        changes=changes,
        **options,
    )


def at(stage, done, action):
    """A `progress` that acts once, when a pass has that many pictures."""
    due = [action]
    return lambda now, so_far, total: due and (now, so_far) == (stage, done) and due.pop()()


def kill():
    raise KilledError


def run_session(folder, seed, mistakes):
    """Shoot four pictures through both panels, with that many mistakes. Returns them, and each stop's message.

    The rig of each later run is in order again, as after the operator has mended it.
    """
    rng, content = random.Random(seed), write_content(folder / "content", 4)
    made = [rng.choice(AT_THE_RIG + AT_THE_DESK) for _ in range(mistakes)]
    faults = [f"{name}@{1 if name == 'panel-left-on' else rng.randint(1, 120)}" for name in made if name in AT_THE_RIG]
    faults = [re.sub(r"(swap.*|wrong-panel)@.*", rf"\1@{rng.choice([1, 60])}", fault) for fault in faults]

    def at_the_desk():
        if "edit" in made:
            write_png(content / "4.png", encoded(scene(99, (640, 360))))
        if "rename" in made:
            (content / "1.png").rename(content / "first.png")
        if "delete" in made:
            (content / "2.png").unlink()
        if {"kill", "rename", "delete", "burst"} & set(made):
            kill()

    progress, stops, redo = at(f"Pass {rng.choice(['bare', 'toled', 'poled'])}", 2, at_the_desk), [], []
    for run in range(10):
        changes = QUICK | {"burst": 2} if run == 1 and "burst" in made else QUICK
        with suppress(KilledError):
            try:
                options = {"seed": seed + 100 * run, "changes": changes, "redo": redo, "progress": progress}
                said = []
                record(folder, () if run else faults, panels=("toled", "poled"), say=said.append, **options)
                if not any("changed or moved during the run" in line for line in said):
                    return [*faults, *(name for name in made if name in AT_THE_DESK)], stops
                redo = []
            except twinshot.TwinshotError as error:
                # First the plain remedy; if the run stops again, the --redo that it offers.
                offered = re.search(r"--redo (\S+?)\.?( |$)", str(error))
                redo = shlex.split(offered[1]) if offered and stops and "burst" not in str(error) else []
                stops.append(str(error))
    raise AssertionError(f"The remedies never ended the session: {made}, {stops}")


def release_faults(folder, tracks=("toled", "poled")):
    """Build the session, and say in what its release differs from the truth."""
    built = twinshot.build(folder / "session", folder / "release", baseline=False)
    rows, pictures = manifest(built.release), {path.stem: path for path in (folder / "content").glob("*.png")}
    faults = [f"{check} on {ids}" for check, *ids in raised(built.findings)]
    faults += [
        finding.message for finding in built.findings if re.search("shoot.*again|reshoot", finding.message, re.I)
    ]
    if set(rows.index) != {f"{name}-{track}" for name in pictures for track in tracks}:
        return [*faults, f"the pairs are {list(rows.index)}"]
    for track in tracks:
        transmission, mtf = panel_errors(built.release, track, SENSOR_WIDTH)
        faults += [f"{track}: transmission off by {transmission:.1%}, MTF by {mtf:.2f}"] * (
            transmission > 0.03 or mtf > _MTF_LIMITS[track]
        )
    for name, row in rows.iterrows():
        target, seen = (read_image(built.release / row[role]) / np.float32(65535) for role in ("target", "input"))
        shown = cover(to_light(read_image(pictures[name.rpartition("-")[0]])), (480, 240))
        expected = PRESETS[row.track]().transmit(target) * float(row.exposure_ratio)
        seen, expected, target, shown = (
            cv2.blur(each, (9, 9))[70:-70, 150:-150] for each in (seen, expected, target, shown)
        )
        if np.corrcoef(target.ravel(), shown.ravel())[0, 1] < 0.97:
            faults.append(f"{name}: its target is another picture")
        if (error := np.abs(seen - expected).mean() / expected.mean()) > 0.05:
            faults.append(f"{name}: its input is {error:.1%} from its target through the panel")
    return faults
