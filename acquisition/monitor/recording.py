"""A monitor session from start to end."""

import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from twinshot.acquisition.monitor.content import ContentPicture, copy_into, journal_entries, recognise, survey
from twinshot.acquisition.monitor.display import Display, Monitor
from twinshot.acquisition.monitor.inspecting import Inspector
from twinshot.acquisition.monitor.naming import ALL, Redo, accepted_tracks, option, redo_of, track_names
from twinshot.acquisition.monitor.operator import Operator
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.sequence import PassSequence
from twinshot.acquisition.monitor.settings import MonitorSettings, earlier_settings, monitor_settings, refuse_changes
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.monitor.status import RunStatus
from twinshot.acquisition.rig import CameraChoice, open_rig
from twinshot.acquisition.session import Say, Session, open_session
from twinshot.acquisition.shooter import Shooter
from twinshot.acquisition.simulated.framebuffer import FileDisplay
from twinshot.acquisition.simulated.pairs import load_panel
from twinshot.calibration.monitor.passes import BARE, FOLDER, REPORT, PassReport
from twinshot.calibration.monitor.progress import SessionProgress, UnfinishedPass, read_progress
from twinshot.calibration.monitor.screen import Screen
from twinshot.core.captures import Capture
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import sha256_if_readable, to_builtins
from twinshot.core.formats import read_versioned
from twinshot.core.listing import named_pictures
from twinshot.core.pairs import Pair
from twinshot.core.progress import Runner
from twinshot.core.workers import single_threaded_blas

_WARM_UP_S = 600
_COOLS_IN = timedelta(minutes=15)
_CALIBRATION_FRAMES, _CHECK_FRAMES = 45, 3
_PUBLIC_CONTENT = (
    "Entrants can look up published pictures, such as DIV2K's, and so have the targets. "
    "A hidden test set needs pictures that have never been published."
)


@dataclass(frozen=True)
class MonitorRequest:
    """What to shoot. `twinshot.capture_monitor` describes each field."""

    folder: Path
    content: Path
    panels: Sequence[str] | None
    camera: CameraChoice
    changes: Mapping[str, Any]
    monitor: str | None = None
    mirror: Path | None = None
    redo: Sequence[str] = ()
    accept: Sequence[str] = ()
    address: tuple[str, int] | None = None
    """The page's host and port, if it is to be served."""


@dataclass(frozen=True)
class MonitorResult:
    """What a monitor session holds."""

    session: Path
    pairs: list[Pair]
    passes: list[PassReport]
    unfinished: list[UnfinishedPass] = field(default_factory=list)
    """Passes that an earlier run began, and that this one was not asked to shoot."""


def record_monitor(
    request: MonitorRequest, confirm: Callable[[str], object] | None, say: Say, runner: Runner
) -> MonitorResult:
    """Shoot what the session still lacks. Without `confirm`, the terminal and the page are asked to change panels."""
    folder, pictures, status = request.folder, named_pictures([request.content]), RunStatus()
    if folder.resolve().is_relative_to(request.content.resolve()):
        raise TwinshotError(
            f"{folder} lies in {request.content}, so its files would be shown too. Give another folder."
        )

    def tell(message: str) -> None:
        status.tell(message)
        say(message)

    earlier = read_progress(folder)
    mounts = _mounts(request, earlier, tell)
    tracks = list(dict.fromkeys([*mounts, *earlier.panels]))
    accepted, redos = (
        accepted_tracks(request.accept, tracks),
        [redo_of(name, tracks, pictures) for name in request.redo],
    )
    remembered = earlier_settings(folder, earlier)
    settings = monitor_settings(request.changes, remembered)
    with ExitStack() as stack:
        camera, display = _display(stack, request.camera, request.monitor)
        name, size = display.describe()
        screen = Screen.of(size, settings.size, settings.area_width)
        display.show(screen.flat(255))
        warming_since = time.monotonic()
        tell(f"Showing on {name}, {size[0]}×{size[1]}.")
        found = survey(pictures, screen.area, runner, tell)
        capture = Capture("monitor", "udc", camera.is_simulated)
        session = stack.enter_context(open_session(folder, capture, request.mirror, tell))
        state, session.on_warning = MonitorState(session), status.warn
        found = recognise(found, state.now, {redo.picture for redo in redos if redo.picture}, tell)
        redone = _redo_events(redos, found, state.now, tell)
        _refuse_changes(session, redone, screen, settings, remembered)
        shown = [copy_into(session.folder, picture) for picture in found]
        panels = [track for track in mounts if track != BARE]
        session.note(
            "content",
            screen=screen,
            pictures=journal_entries(shown),
            panels=panels,
            settings=settings,
            redo=[redo.what for redo in redos],
        )
        for event in redone:
            session.note("redo", **event)
        state.write_table()
        if request.address:
            from twinshot.acquisition.monitor.page import serve_page

            stack.enter_context(serve_page(status, session, *request.address, say))

        if not all(map(state.now.is_finished, mounts)):
            if not any(own.confirmed for own in state.now.passes.values()):
                tell(_PUBLIC_CONTENT)
            stack.enter_context(single_threaded_blas())
            rig = stack.enter_context(open_rig(camera, session.inbox))
            at_screen = ScreenCamera(Shooter(session, rig, with_jpeg=False), display, screen, settings.settle_s)
            is_asked = not camera.is_simulated or camera.simulation.prompts
            operator = Operator(rig, mounts, status, confirm, is_asked=is_asked, has_page=bool(request.address))
            inspector = Inspector(at_screen, state, settings.dimming, accepted)
            sequence = PassSequence(at_screen, state, settings, inspector, operator, status)
            sequence.plan(list(mounts))
            warm_at = warming_since + _warm_up_s(session, settings, camera)
            _require_disk(at_screen, settings, {track: len(state.now.missing(track)) for track in mounts})
            if (wait_s := warm_at - time.monotonic()) > 0:
                status.activity = "The monitor is warming up"
                tell(f"The monitor warms up for another {wait_s:.0f} s.")
                time.sleep(wait_s)
            sequence.run(shown, runner.progress)
        return _finish(state, found, list(mounts))


def _mounts(request: MonitorRequest, earlier: SessionProgress, say: Say) -> dict[str, str | None]:
    """By track, what a simulated rig mounts for it. With no panels given, they are the last run's."""
    given = request.panels or earlier.last_start.get("panels") or ("toled", "poled")
    typed = [load_panel(panel)[0] if request.camera.is_simulated else panel.strip() for panel in given]
    names = track_names(typed, earlier.panels)
    for new, old in zip(typed, names, strict=True):
        if new != old:
            say(f"Panel {new} is the session's {old}.")
    return {BARE: None} | dict(zip(names, given, strict=True))


def _display(stack: ExitStack, camera: CameraChoice, monitor: str | None) -> tuple[CameraChoice, Display]:
    """A simulated camera needs no real screen, unless it is told of one's frame buffer."""
    if camera.name != "sim" or camera.simulation.framebuffer:
        return camera, stack.enter_context(closing(Monitor(monitor)))
    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="twinshot-")), "screen.xwd")
    width = max(camera.simulation.size[0], 480)
    camera = replace(camera, simulation=replace(camera.simulation, framebuffer=str(path)))
    return camera, FileDisplay(path, (width, width * 9 // 16))


def _redo_events(
    redos: Sequence[Redo], pictures: Sequence[ContentPicture], now: SessionProgress, say: Say
) -> list[dict[str, Any]]:
    """The journal's entries for --redo. One that an interrupted run has already carried out goes on instead."""
    numbers, events = {picture.name: picture.number for picture in pictures}, []
    for redo in dict.fromkeys(redos):
        tracks, chosen = list(redo.tracks), None
        if redo.what in now.redoing:
            say(
                f"The last run's --redo of {redo.what} goes on where it stopped. "
                "To start it afresh, first run the command once without it."
            )
            continue
        if redo.picture:
            chosen = [numbers[redo.picture]] if redo.picture in numbers else []
        elif redo.what == BARE and now.has_proven_panel:
            chosen = list(now.passes[BARE].confirmed)  # The panels' figures rest on its calibration, which stays.
        elif redo.what in (BARE, ALL):
            tracks = list(dict.fromkeys([BARE, *now.passes]))
        events.append({"what": redo.what, "tracks": tracks, "numbers": chosen})
        what = f"{redo.picture} in" if redo.picture else "all pictures of"
        say(f"Shooting again: {what} {', '.join(tracks)}. The earlier files are kept.")
    return events


def _refuse_changes(
    session: Session, redone: list[dict[str, Any]], screen: Screen, settings: MonitorSettings, before: MonitorSettings
) -> None:
    """Every pass must show the same pictures in the same way. A pass that is begun anew may change its settings."""
    after = read_progress(session.folder)
    after.drop_unchecked_calibrations()
    for event in redone:
        after.apply({"event": "redo", **event})
    if after.passes[BARE].views:
        began = after.last_start["screen"]
        if began != {key: list(value) for key, value in to_builtins(screen).items()}:
            monitor, area, grid = ("{}x{}".format(*began[key]) for key in ("size", "area", "grid"))
            raise TwinshotError(
                f"{session.folder} was begun with a monitor of {monitor}, an area of {area} and size={grid}. "
                f"Use that monitor, size and area_width, or add --redo {ALL} to start again."
            )
        refuse_changes(session.folder, after, settings, before)
    now, then = asdict(settings), asdict(before)
    if after.last_start and (keys := [key for key in now if now[key] != then[key] and key != "warm_up_s"]):
        session.say(f"From now on, {', '.join(f'{key} is {now[key]}' for key in keys)}.")


def _warm_up_s(session: Session, settings: MonitorSettings, camera: CameraChoice) -> float:
    if settings.warm_up_s is not None:
        return settings.warm_up_s
    shot = [event["time"] for event in session.events if event["event"] in ("check", "reading")]
    is_warm = shot and datetime.now().astimezone() - datetime.fromisoformat(shot[-1]) < _COOLS_IN
    return 0 if camera.is_simulated or is_warm else _WARM_UP_S


def _require_disk(camera: ScreenCamera, settings: MonitorSettings, left: dict[str, int]) -> None:
    session, camera.track = camera.shooter.session, BARE
    frame_bytes = camera.shoot("patterns/size", camera.shooter.status.exposure).stat().st_size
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


def _finish(state: MonitorState, pictures: Sequence[ContentPicture], tracks: list[str]) -> MonitorResult:
    session, unfinished = state.session, state.now.unfinished()
    session.note("finished")
    state.write_table()
    if changed := [picture.name for picture in pictures if sha256_if_readable(picture.path) != picture.sha256]:
        session.warn(
            f"{some_of(changed)} changed or moved during the run. Every pass was shown the earlier version. "
            "Run the same command again to take the change in."
        )
    for entry in unfinished:
        session.warn(f"{entry} To finish it, run this again with {option('--panel', entry.track)}.")
    reports = [read_versioned(session.folder / FOLDER / track / REPORT, PassReport) for track in tracks]
    return MonitorResult(session.folder, state.pairs(), reports, unfinished)
