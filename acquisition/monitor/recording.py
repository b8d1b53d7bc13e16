"""A monitor session from start to end."""

import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from twinshot.acquisition.monitor.content import Picture, survey
from twinshot.acquisition.monitor.display import Display, Monitor
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.acquisition.monitor.shooting import PassShooter
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.rig import CameraChoice, open_rig
from twinshot.acquisition.session import Say, Session, open_session
from twinshot.acquisition.shooter import Shooter
from twinshot.acquisition.simulated.framebuffer import FileDisplay
from twinshot.acquisition.simulated.pairs import load_panel
from twinshot.calibration.monitor.passes import BARE, FOLDER, REPORT, PassReport
from twinshot.calibration.monitor.screen import Screen
from twinshot.core.captures import Capture
from twinshot.core.errors import TwinshotError
from twinshot.core.files import to_builtins
from twinshot.core.formats import read_versioned
from twinshot.core.listing import named_pictures
from twinshot.core.pair_ids import is_safe_id
from twinshot.core.pairs import Pair
from twinshot.core.progress import Runner
from twinshot.core.workers import single_threaded_blas

_WARM_UP_S = 600
_COOLS_IN = timedelta(minutes=15)
_CALIBRATION_FRAMES, _CHECK_FRAMES = 35, 4
_MAX_TRACK_BYTES = 40


@dataclass(frozen=True)
class MonitorResult:
    """What a monitor session holds."""

    session: Path
    pairs: list[Pair]
    passes: list[PassReport]


def record_monitor(
    folder: Path,
    content: Path,
    panels: Sequence[str],
    camera: CameraChoice,
    settings: MonitorSettings,
    *,
    monitor: str | None,
    mirror: Path | None,
    confirm: Callable[[str], object],
    say: Say,
    runner: Runner,
) -> MonitorResult:
    """Shoot what the session still lacks. `twinshot.capture_monitor` describes the arguments."""
    tracks, pictures = _tracks(panels, camera), named_pictures([content])
    if folder.resolve().is_relative_to(content.resolve()):
        raise TwinshotError(f"{folder} lies in {content}, so its files would be shown too. Give another folder.")
    with ExitStack() as stack:
        camera, display = _display(stack, camera, monitor)
        name, size = display.describe()
        screen = Screen.of(size, settings.size, settings.area_width)
        display.show(screen.flat(255))
        warming_since = time.monotonic()
        say(f"Showing on {name}, {size[0]}×{size[1]}.")
        shown = survey(pictures, screen.area, runner, say)
        session = stack.enter_context(open_session(folder, Capture("monitor", "udc", camera.is_simulated), mirror, say))
        state, warm_up_s = MonitorState(session), _warm_up_s(session, settings, camera)
        _note_content(session, state, shown, screen)
        stack.enter_context(single_threaded_blas())
        rig = stack.enter_context(open_rig(camera, session.inbox))
        screen_camera = ScreenCamera(Shooter(session, rig, with_jpeg=False), display, screen, settings.settle_s)

        left = {track: sum(entry.name not in state.passes[track].confirmed for entry in shown) for track in tracks}
        if any(left.values()):
            _require_disk(screen_camera, settings, left)
            if (wait_s := warming_since + warm_up_s - time.monotonic()) > 0:
                say(f"The monitor warms up for another {wait_s:.0f} s.")
                time.sleep(wait_s)
        for track in (track for track in tracks if left[track]):
            display.show(screen.flat(255))
            if not camera.is_simulated:
                confirm("Take any panel off the lens." if track == BARE else f"Mount the {track} panel.")
            rig.stage(panel=tracks[track])
            screen_camera.shooter.check_battery()
            PassShooter(screen_camera, state, settings, track).run(shown, runner.progress)
        session.write_table(state.pairs())
        reports = [read_versioned(folder / FOLDER / track / REPORT, PassReport) for track in tracks]
        return MonitorResult(folder, state.pairs(), reports)


def _tracks(panels: Sequence[str], camera: CameraChoice) -> dict[str, str | None]:
    """By name, with what a simulated rig mounts for each."""
    names = [load_panel(panel)[0] if camera.is_simulated else panel.strip() for panel in panels]
    folded = [BARE, *(name.casefold() for name in names)]
    for name in names:
        if folded.count(name.casefold()) > 1 or not is_safe_id(name) or len(name.encode()) > _MAX_TRACK_BYTES:
            raise TwinshotError(
                f"A panel cannot be named {name!r}. Give each a short name of its own, other than {BARE}."
            )
    return {BARE: None} | dict(zip(names, panels, strict=True))


def _display(stack: ExitStack, camera: CameraChoice, monitor: str | None) -> tuple[CameraChoice, Display]:
    """A simulated camera needs no real screen, unless it is told of one's frame buffer."""
    if camera.name != "sim" or camera.simulation.framebuffer:
        return camera, stack.enter_context(closing(Monitor(monitor)))
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="twinshot-")), "screen.xwd")
    width = max(camera.simulation.size[0], 480)
    camera = replace(camera, simulation=replace(camera.simulation, framebuffer=str(path)))
    return camera, FileDisplay(path, (width, width * 9 // 16))


def _warm_up_s(session: Session, settings: MonitorSettings, camera: CameraChoice) -> float:
    if settings.warm_up_s is not None:
        return settings.warm_up_s
    shot = [datetime.fromisoformat(event["time"]) for event in session.events if event["event"] == "check"]
    is_warm = camera.is_simulated or (shot and datetime.now().astimezone() - shot[-1] < _COOLS_IN)
    return 0 if is_warm else _WARM_UP_S


def _note_content(session: Session, state: MonitorState, shown: list[Picture], screen: Screen) -> None:
    """Every pass must show the same pictures in the same way."""
    known, layout = state.content, to_builtins(screen)
    begun = any(own.views for own in state.passes.values())
    layouts = [event["screen"] for event in session.events if event["event"] == "content"]
    if begun and layouts[-1] != {key: list(value) for key, value in layout.items()}:
        raise TwinshotError(
            f"{session.folder} was begun with {layouts[-1]}. Use that monitor, size and area_width, or a new session."
        )
    is_shot = {name for own in state.passes.values() for name in (*own.confirmed, *own.unconfirmed)}
    if changed := [entry for entry in shown if entry.name in is_shot and known[entry.name]["sha256"] != entry.sha256]:
        raise TwinshotError(f"{changed[0].path} has changed since it was photographed. Restore it, or rename it.")
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*known, *(entry.name for entry in shown)]))}
    entries = {
        entry.name: {"number": numbers[entry.name], "sha256": entry.sha256, "scale": entry.scale} for entry in shown
    }
    session.note("content", screen=layout, pictures=entries)


def _require_disk(screen_camera: ScreenCamera, settings: MonitorSettings, left: dict[str, int]) -> None:
    session, screen_camera.track = screen_camera.shooter.session, BARE
    frame_bytes = screen_camera.shoot("patterns/size", screen_camera.shooter.status.exposure).stat().st_size
    # A mean takes about twice the room of a compressed RAW.
    frames = left[BARE] * (settings.burst + 1) + sum(
        _CALIBRATION_FRAMES + count + _CHECK_FRAMES * count / settings.check_every for count in left.values() if count
    )
    needed_gb, free_gb = frames * frame_bytes / 1e9, shutil.disk_usage(session.folder).free / 1e9
    if needed_gb > free_gb:
        raise TwinshotError(
            f"The originals need about {needed_gb:.1f} GB, and {session.folder} has {free_gb:.1f} GB free. "
            "Free some space, use another disk, or set a shorter burst."
        )
    session.say(f"The originals need about {needed_gb:.1f} GB; {free_gb:.1f} GB are free.")
