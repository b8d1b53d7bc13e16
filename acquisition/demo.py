"""Two small sessions on the simulated rigs, and their releases."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from twinshot.acquisition.field.plan import load_plan
from twinshot.acquisition.field.recording import record_field
from twinshot.acquisition.monitor.recording import MonitorRequest, record_monitor
from twinshot.acquisition.rig import CameraChoice
from twinshot.acquisition.simulated.scenery import park
from twinshot.core.captures import read_capture
from twinshot.core.outputs import require_own_folder
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import RecipeChoice, load_recipe
from twinshot.core.transfer import from_light
from twinshot.dataset.build import build_release
from twinshot.dataset.request import Request
from twinshot.dataset.result import BuildResult

_SCENES, _PICTURE_SIZE = 16, (960, 540)
_PLAN = {
    "haze_s": 0,
    "interval_s": 0,
    "clearing_s": 0,
    "pause_s": 0,
    "frames": 2,
    "log": {"weather": "overcast", "haze_machines": 2, "fan": True},
    "scenes": [{"wind_kmh": 1 + scene % 3, "depth_m": 20 + scene % 10} for scene in range(_SCENES)],
}
_RECIPE = {"licence": "CC0-1.0", "split.sizes": "10/3/3", "baseline.steps": 300}


@dataclass(frozen=True)
class DemoResult(BuildResult):
    """The haze release's result, which also holds the other's."""

    udc: BuildResult


def run_demo(out: Path, runner: Runner) -> DemoResult:
    """Record both sessions in `out`, or go on with them, and build their releases."""

    def release(preset: str, name: str) -> BuildResult:
        recipe = load_recipe(preset, _RECIPE | {"name": name})
        source = out / f"{preset}-session"
        return build_release(Request(source, out / preset, RecipeChoice(recipe)), runner)

    require_own_folder(out, "demo", _foreign)
    _record_haze(out / "haze-session", runner)
    haze = release("haze", "Simulated haze")
    _write_content(out / "content")
    camera, changes = CameraChoice.of("sim", {"size": (848, 520)}), {"size": (640, 320), "burst": 4, "settle_s": 0}
    request = MonitorRequest(out / "udc-session", out / "content", ("toled", "poled"), camera, changes)
    record_monitor(request, None, lambda message: None, runner)
    return DemoResult(**vars(haze), udc=release("udc", "Simulated under-display camera"))


def _foreign(out: Path) -> list[str]:
    """Each session and release guards its own folder, which leaves the pictures for the monitor."""
    return ["content"] if (out / "content").exists() and not read_capture(out / "haze-session") else []


def _record_haze(session: Path, runner: Runner) -> None:
    runner.progress("Recording in the field", 0, 1)
    camera, plan = CameraChoice.of("sim", {"size": (944, 616)}), load_plan(_PLAN, {})
    record_field(session, camera, plan, load_recipe(), mirror=None, address=None, keys=None, say=lambda message: None)
    runner.progress("Recording in the field", 1, 1)


def _write_content(folder: Path) -> None:
    """Made-up parks, each in its own colours."""
    for number in range(1, _SCENES + 1):
        rng = np.random.default_rng([7, number])
        tint = np.eye(3)[rng.permutation(3)] * 0.5 + np.diag(rng.uniform(0.7, 1.5, 3))
        write_png(folder / f"{number:02}.png", from_light(cv2.transform(park(rng, _PICTURE_SIZE), tint)))
