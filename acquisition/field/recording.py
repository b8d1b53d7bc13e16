"""A field session from start to end."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.acquisition.field.checking import FrameChecker, warm_up
from twinshot.acquisition.field.logbook import Logbook
from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.operators import TakeOperator, by_people, by_plan, by_script, terminal_keys
from twinshot.acquisition.field.plan import FieldPlan
from twinshot.acquisition.field.protocols.registry import protocol_for
from twinshot.acquisition.field.recorder import TakeRecorder
from twinshot.acquisition.field.tethered import TetheredCamera
from twinshot.acquisition.field.watching import FolderWatcher, WatchedFolder
from twinshot.acquisition.rig import CameraChoice, open_rig
from twinshot.acquisition.session import Say, open_session
from twinshot.acquisition.shooter import Shooter
from twinshot.core.captures import Capture, read_capture
from twinshot.core.errors import TwinshotError
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe, load_recipe
from twinshot.core.workers import single_threaded_blas


@dataclass(frozen=True)
class FieldResult:
    """What a field session holds after a run."""

    session: Path
    pairs: list[Pair]
    skipped: list[int]
    """The scenes that gave no pair."""
    undecided: int | None = None
    """The last scene, if it has inputs but is neither kept nor advised to be. It gives no pair until it is kept."""


def record_field(
    folder: Path,
    source: CameraChoice | WatchedFolder,
    plan: FieldPlan,
    recipe: Recipe | None,
    *,
    mirror: Path | None,
    address: tuple[str, int] | None,
    keys: TextIO | None,
    say: Say,
) -> FieldResult:
    """Record into `folder`, or go on there. Without a `recipe`, a session keeps its protocol, and a new one is haze."""
    _refuse_if_unworkable(folder, source, is_operated=bool(plan.scenes or address or keys))
    recipe = _recipe_for(folder, recipe)
    protocol = protocol_for(recipe, plan)
    if isinstance(source, WatchedFolder) and not protocol.can_watch:
        preset = recipe.profile.preset
        raise TwinshotError(
            f"The {preset} protocol sets each exposure itself, so it needs a tethered camera. Leave out --watch, "
            f"or shoot by hand and give the card to `twinshot build --recipe {preset}`."
        )
    capture = Capture("field", recipe.profile.preset, isinstance(source, CameraChoice) and source.is_simulated)
    script = keys if keys and not keys.isatty() and not address else None
    operator: TakeOperator = by_plan if plan.scenes else by_script(script) if script else by_people

    with ExitStack() as stack:
        session = stack.enter_context(open_session(folder, capture, mirror, say))
        stack.enter_context(single_threaded_blas())
        recorder = TakeRecorder(Logbook(session, protocol), FrameChecker(session.folder, recipe, protocol), say)
        machine = TakeMachine(recorder, say, is_attended=operator is by_people)
        session.say = machine.say
        warming = threading.Thread(target=warm_up, daemon=True)
        warming.start()
        if address:
            from twinshot.acquisition.field.page import serve_page

            stack.enter_context(serve_page(machine, address))
        stack.enter_context(_ending(machine))
        camera = None
        if isinstance(source, CameraChoice):
            shooter = Shooter(session, stack.enter_context(open_rig(source, session.inbox)), with_jpeg=True)
            camera = TetheredCamera(shooter, recorder, say)
        else:
            operator = FolderWatcher(machine, source, stack.enter_context(closing(Inbox(session.inbox)))).operate
        warming.join()
        if keys and keys.isatty():
            stack.enter_context(terminal_keys(machine, keys))
        machine.run(camera, operator)
        return _result(folder, machine)


def _result(folder: Path, machine: TakeMachine) -> FieldResult:
    logbook, verdict = machine.logbook, machine.verdict
    kept = {take.scene for take in logbook.takes if take.outcome == "keep"}
    skipped = [scene for scene in range(1, logbook.take.scene) if scene not in kept]
    is_undecided = logbook.take.inputs and not (verdict and verdict.says_keep)
    return FieldResult(folder, logbook.pairs(), skipped, logbook.take.scene if is_undecided else None)


@contextmanager
def _ending(machine: TakeMachine) -> Iterator[None]:
    """Tells the page how the run ended."""
    again = "To go on, run the same command again. This page will come back by itself."
    try:
        yield
    except BaseException as error:
        cause = f" {error}" if isinstance(error, TwinshotError | OSError) else ""
        machine.end(f"The run was stopped.{cause} Every frame so far is saved. {again}")
        raise
    count = len(machine.logbook.pairs())
    machine.end(f"The run has ended. The session holds {count} pair{'' if count == 1 else 's'}. {again}")


def _recipe_for(folder: Path, given: Recipe | None) -> Recipe:
    capture = read_capture(folder)
    if not capture or capture.kind != "field":
        return given or load_recipe()
    own = load_recipe(capture.recipe)
    if given and given.degradation != own.degradation:
        raise TwinshotError(
            f"{folder} was recorded with the recipe {capture.recipe}, which has another protocol. "
            "Leave out --recipe to go on with it, or give another folder."
        )
    return given or own


def _refuse_if_unworkable(folder: Path, source: CameraChoice | WatchedFolder, *, is_operated: bool) -> None:
    if isinstance(source, WatchedFolder):
        watched, inside = source.path.resolve(), folder.resolve()
        if not watched.is_dir():
            raise TwinshotError(f"{source.path} is not a folder. Give the card, or the folder where shots appear.")
        if watched.is_relative_to(inside) or inside.is_relative_to(watched):
            raise TwinshotError(f"{folder} and {source.path} lie in one another. Give the session its own folder.")
    elif source.is_genicam:
        raise TwinshotError("The field protocols drive cameras through libgphoto2. For another camera, use --watch.")
    elif not is_operated:
        raise TwinshotError(
            "Nothing would press the shutter. Give a plan with scenes, keys to read, or serve the page."
        )
