"""Whether this computer, and what is plugged into it, is ready for a shoot."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import rawpy

from twinshot.acquisition.cameras.camera import Exposure, SetupError
from twinshot.acquisition.monitor.display import describe_monitors, list_monitors
from twinshot.acquisition.rig import CameraChoice, open_rig
from twinshot.acquisition.session import open_session
from twinshot.acquisition.shooter import Shooter
from twinshot.calibration.loading import open_frame
from twinshot.core.captures import Capture
from twinshot.core.errors import TwinshotError
from twinshot.core.versions import library_versions

_SCENES, _SHOTS_A_SCENE = 55, 8
_USUAL_SHOT_BYTES = 27_000_000  # The A5000's RAW + JPEG.
_EXTRAS = {"gphoto2": "a tethered camera", "PySide6": "the monitor", "harvesters": "GenICam cameras"}
_TRIAL = Exposure(1 / 60, 8, 200)


@dataclass(frozen=True)
class Diagnosis:
    """One line of `doctor`'s report."""

    subject: Literal["libraries", "disk", "display", "camera", "shot"]
    state: Literal["ok", "warning", "error"]
    message: str


def diagnose(folder: Path, camera: CameraChoice, *, shoot: bool) -> list[Diagnosis]:
    """Check each part. A missing camera is an error only if a shot is asked of it."""
    existing = next(place for place in (folder.resolve(), *folder.resolve().parents) if place.is_dir())
    of_camera, shot_bytes = _camera(camera, shoot)
    return [*_libraries(), _disk(existing, shot_bytes), _display(), *of_camera]


def _libraries() -> Iterator[Diagnosis]:
    versions = library_versions() | {"LibRaw": ".".join(map(str, rawpy.libraw_version))}
    if find_spec("gphoto2"):
        from twinshot.acquisition.cameras.gphoto import installed_versions, require_versions

        versions |= installed_versions()
        try:
            require_versions(versions)
        except SetupError as error:
            yield Diagnosis("libraries", "error", str(error))
    yield Diagnosis("libraries", "ok", ", ".join(f"{name} {number}" for name, number in versions.items()))
    for module, purpose in _EXTRAS.items():
        if not find_spec(module):
            remedy = "Use Linux or macOS, or --watch." if module == "gphoto2" else "Run pip install '.[monitor]'."
            yield Diagnosis("libraries", "warning", f"{module}, for {purpose}, is missing. {remedy}")


def _disk(folder: Path, shot_bytes: int | None) -> Diagnosis:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Diagnosis("disk", "error", f"{folder} cannot be written to ({error.strerror}). Choose another folder.")
    free_gb = shutil.disk_usage(folder).free / 1e9
    needed_gb = _SCENES * _SHOTS_A_SCENE * (shot_bytes or _USUAL_SHOT_BYTES) / 1e9
    body = "this camera" if shot_bytes else "an A5000 (add --shoot to measure your camera's files)"
    need = f"{_SCENES} scenes take {needed_gb:.1f} GB with {body}."
    if free_gb < needed_gb:
        return Diagnosis("disk", "warning", f"Only {free_gb:.1f} GB are free. {need} Make room.")
    return Diagnosis("disk", "ok", f"{free_gb:.0f} GB are free in {folder}. {need}")


def _display() -> Diagnosis:
    try:
        return Diagnosis("display", "ok", f"Monitors: {describe_monitors(list_monitors())}.")
    except TwinshotError as error:
        return Diagnosis("display", "warning", f"{error} Only the monitor rig needs one.")


def _camera(choice: CameraChoice, shoot: bool) -> tuple[list[Diagnosis], int | None]:
    """The diagnoses, and the size of the trial shot. A folder with strays is kept: they may be someone's only copy."""
    found: list[Diagnosis] = []
    shot_bytes = None
    folder, said = Path(tempfile.mkdtemp(prefix="twinshot-doctor-")), list[str]()
    try:
        with (
            open_session(folder, Capture("field", "haze", choice.is_simulated), None, said.append) as session,
            open_rig(choice, session.inbox) as rig,
        ):
            shooter = Shooter(session, rig, with_jpeg=True, patient=False)
            shooter.check_battery()
            battery = shooter.status.battery_percent
            charge = "" if battery is None else f", battery {battery}%"
            found.append(Diagnosis("camera", "ok", f"{shooter.status.model} is in manual control{charge}."))
            if shoot:
                found.append(_trial_shot(shooter))
                shot_bytes = shooter.shot_bytes
    except TwinshotError as error:
        found.append(Diagnosis("camera", "error" if shoot else "warning", str(error)))
    found += (Diagnosis("camera", "warning", line) for line in dict.fromkeys(said) if not line.startswith("Set aside"))
    if (folder / "strays").exists():
        found.append(Diagnosis("camera", "warning", f"Files that were left in the camera are in {folder / 'strays'}."))
    else:
        shutil.rmtree(folder)
    return found, shot_bytes


def _trial_shot(shooter: Shooter) -> Diagnosis:
    """Changes each setting, and holds the files' EXIF against them."""
    exposure = shooter.settle(_TRIAL, 5500)
    start = time.monotonic()
    files = [shooter.session.folder / name for name in shooter.shoot(exposure, "originals/trial", 5500)["files"]]
    seconds, frame = time.monotonic() - start, open_frame(files[0])
    frame.preview(frame.as_shot, 2)
    kinds = " + ".join(path.suffix[1:].upper() for path in files)
    return Diagnosis("shot", "ok", f"{kinds} of {frame.width}×{frame.height} at {exposure} arrived in {seconds:.1f} s.")
