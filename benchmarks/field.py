"""Field recording on the simulated rig: how soon the verdict comes, and a long run under faults and kills.

python benchmarks/field.py [verdict] [soak] [protocols]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import twinshot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import soak as soaking


def verdict(folder):
    """From the moment at which the camera's driver has the RAW in memory, which is in the name it gives the file."""
    session, said = folder / "timed", []
    plan = {"haze_s": 0, "interval_s": 0, "pause_s": 0, "frames": 3, "scenes": [{}] * 3}
    twinshot.capture_field(
        session,
        camera="sim",
        simulation={"size": (5456, 3632)},
        plan=plan,
        serve=True,
        say=lambda line: said.append(time.time()) if ", take " in line else None,
    )
    frames = [event for event in soaking.journal(session) if event["event"] == "frame" and event["role"] != "test"]
    delays = np.array(
        [at - int(frame["arrived_as"][0].split("-")[0]) / 1e9 for frame, at in zip(frames, said, strict=True)]
    )
    for role in ("clear", "hazy"):
        own = delays[[frame["role"] == role for frame in frames]]
        print(f"Verdict on {len(own)} {role} frames of 20 MP: median {np.median(own):.2f} s, worst {own.max():.2f} s")


def soak(folder):
    print(soaking.soak(folder, scenes=34, kills=50, seed=1))


def protocols(folder):
    """Sixteen scenes of each further protocol, and their release with its baseline."""
    plan = {"interval_s": 0, "pause_s": 0, "burst": 8, "scenes": [{}] * 16}
    for recipe in ("udc", "low-light", "noise"):
        session = folder / f"{recipe}-session"
        pairs = twinshot.capture_field(
            session, camera="sim", simulation={"size": (752, 496)}, recipe=recipe, plan=plan
        ).pairs
        print(f"{recipe}: {len(pairs)} pairs recorded", flush=True)
        settings = ["--set", "split.sizes=10/3/3", "--set", "baseline.steps=300"]
        subprocess.run([sys.executable, "-m", "twinshot", "build", session, folder / recipe, *settings], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["verdict", "soak"]:
            globals()[part](Path(scratch))
