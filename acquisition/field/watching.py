"""For a crew that shoots with a remote release: taking in the files that appear in a folder or on a card."""

import time
from dataclasses import dataclass
from pathlib import Path

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.operators import offer_keys
from twinshot.acquisition.field.sorting import FramePlacement, FrameSorter
from twinshot.acquisition.field.states import Press, TakeState
from twinshot.acquisition.session import Event
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.exif import read_exif
from twinshot.core.files import sha256
from twinshot.core.images import is_picture, is_raw, read_image
from twinshot.dataset.sources.card import in_shooting_order
from twinshot.dataset.sources.walk import files_under

_POLL_S = 0.15
_GIVE_UP_S = 10  # On a file that has stopped growing and still cannot be read.
_RAW_WAIT_S = 5  # For the RAW that may follow a JPEG.
_NO_RAW = "has no RAW file, so it cannot be paired with the RAW frames. Set the camera to RAW or RAW+JPEG."


@dataclass(frozen=True)
class WatchedFolder:
    """The values of --watch and --once."""

    path: Path
    once: bool


@dataclass
class _SeenFile:
    state: tuple[int, int]
    """Its size and its time of change."""
    since: float
    is_done: bool = False


class FolderWatcher:
    """Drives the machine with each new file. The folder itself is only read."""

    def __init__(self, machine: TakeMachine, folder: WatchedFolder, inbox: Inbox) -> None:
        self._machine, self._folder, self._inbox = machine, folder, inbox
        self._logbook, self._session = machine.logbook, machine.logbook.session
        self._sorter = FrameSorter(machine.logbook, machine.recorder.checker)
        self._seen: dict[Path, _SeenFile] = {}
        self._offered: tuple[str, TakeState] | None = None
        self._session.sweep("it was being copied when a run was interrupted")
        self._stored = {digest: event for event in self._session.events for digest in event.get("sha256", ())}
        if not folder.once:
            machine.tell(f"Watching {folder.path}.")

    def operate(self, machine: TakeMachine) -> None:
        """Look at the folder once, and take in what is ready."""
        if self._folder.once:
            self._take_in(self._scan())
            machine.apply(Press("quit"))
            return
        if self._offered != (machine.step, machine.state):
            self._offered = machine.step, machine.state
            offer_keys(machine)
        files = self._scan()
        # A press made during the scan, which is slow on a full card, is carried out before what the scan found.
        if not machine.take_press(0):
            self._take_in(files)
            machine.take_press(_POLL_S)

    def _scan(self) -> list[Path]:
        """The pictures that are there. A card may be pulled at any moment."""
        try:
            states = {path: _state(path) for path in filter(is_picture, files_under(self._folder.path))}
        except (OSError, TwinshotError):
            return []
        for path, state in states.items():
            if path not in self._seen or self._seen[path].state != state:
                self._seen[path] = _SeenFile(state, time.monotonic())
        return list(states)

    def _take_in(self, files: list[Path]) -> None:
        by_stem: dict[tuple[Path, str], list[Path]] = {}
        for path in sorted(files, key=lambda path: not is_raw(path)):
            by_stem.setdefault((path.parent, path.stem.lower()), []).append(path)
        shots = {own[0]: own[1:] for own in by_stem.values() if not all(self._seen[path].is_done for path in own)}
        frames = (event["files"][0] for event in self._session.events if event["event"] == "frame")
        shoots_raw = bool(shots) and any(is_raw(Path(name)) for name in (*files, *frames))
        for first in in_shooting_order(list(shots)):
            if not self._seen[first].is_done and not self._take(first, shots[first], shoots_raw=shoots_raw):
                if is_raw(first) or not shoots_raw:
                    return  # Later frames wait their turn.
                continue
            for companion in shots[first]:
                if not self._seen[companion].is_done:
                    self._take(companion, [], beside=first)

    def _age_s(self, path: Path) -> float:
        return _GIVE_UP_S if self._folder.once else time.monotonic() - self._seen[path].since

    def _take(self, path: Path, others: list[Path], *, shoots_raw: bool = False, beside: Path | None = None) -> bool:
        """Store one file, if it is whole. Returns whether it is done with. `beside` is its shot's first file."""
        age_s, seen = self._age_s(path), self._seen[path]
        if age_s < (_POLL_S if beside or is_raw(path) else _RAW_WAIT_S):
            return False
        try:
            if sha256(path) in self._stored:
                seen.is_done = True
                return True
            if beside or (shoots_raw and not is_raw(path)):
                self._machine.recorder.checker.calibrator.open(path)
                placement = None if beside else FramePlacement("spare", remark=_NO_RAW)
            elif self._is_raw_of_the_target(others):
                self._machine.recorder.checker.calibrator.open(path)
                placement = FramePlacement("target", ends_take="retake")
            else:
                placement = self._sorter.place(path)
            frame = self._stored.get(sha256(beside)) if beside else None
            whole = [other for other in others if self._is_whole(other)]
            contents = {file: file.read_bytes() for file in (path, *whole)}
            # What was checked and read must be what was seen, and not a copy that has gone on meanwhile.
            if any(_state(file) != self._seen[file].state for file in contents):
                return False
        except (UnreadableError, OSError) as error:
            seen.is_done = age_s >= _GIVE_UP_S
            if seen.is_done:
                self._machine.say(f"Passed over {error}")
            return seen.is_done

        self._inbox.require_room()
        copies = [self._inbox.save(file.name, data) for file, data in contents.items()]
        if placement:
            self._store_frame(copies, placement, path.name)
        else:
            stem = Path(frame["files"][0]).stem.partition("-")[2] if frame else "without-raw"
            self._note(self._session.store(copies, "companion", f"originals/{stem}", of=frame and frame["files"][0]))
        for file in contents:
            self._seen[file].is_done = True
        return True

    def _is_raw_of_the_target(self, companions: list[Path]) -> bool:
        """Whether a JPEG became the clear frame only because its RAW was so late."""
        take = self._logbook.take
        stored = (self._stored.get(sha256(path)) for path in companions)
        return not take.inputs and any(take.target and take.target.name in event["files"] for event in stored if event)

    def _is_whole(self, companion: Path) -> bool:
        """Whether a shot's further file can be stored with its first. If not, it follows on its own."""
        if self._age_s(companion) < _POLL_S or is_raw(companion) or sha256(companion) in self._stored:
            return False
        try:
            read_image(companion)
        except UnreadableError:
            return False
        return True

    def _store_frame(self, copies: list[Path], placement: FramePlacement, name_on_card: str) -> None:
        machine, logbook = self._machine, self._logbook
        if placement.ends_take:
            machine.decide(logbook.take, placement.ends_take, is_automatic=True)
        take = placement.late_for or logbook.take
        if placement.target or placement.role == "target":
            machine.recorder.begin(take)
        if placement.target:
            logbook.note("target", take, file=placement.target.name, exposure=placement.target.exposure)
        exif, (name, labels) = read_exif(copies[0]), logbook.naming(take, placement.role)
        exposure = Exposure(exif.shutter_s, exif.f_number, exif.iso)
        frame = self._note(self._session.store(copies, "frame", name, exposure=exposure, **labels))
        if placement.remark:
            machine.say(f"{name_on_card} {placement.remark}")
        machine.check_new_frames((frame["files"][0], placement.examination) if placement.examination else None)

    def _note(self, event: Event) -> Event:
        self._stored |= dict.fromkeys(event["sha256"], event)
        return event


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
