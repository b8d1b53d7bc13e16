"""A capture folder: its journal, its originals, and a second copy of both.

A photograph is synced to the inbox by the camera's driver, then named in the journal, and only then moved among the
originals. Whatever step a run dies at, the next one finds each file either named or in the inbox.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from twinshot.acquisition.cameras.inbox import name_on_camera, waiting_in
from twinshot.core.captures import JOURNAL, MARKER, TABLE, Capture, read_capture, read_journal, trusting_journal
from twinshot.core.captures import Event as Event
from twinshot.core.errors import TwinshotError
from twinshot.core.files import (
    exclusive,
    is_litter,
    relative_name,
    replacing,
    sha256,
    sync,
    to_json,
    write_durably,
    write_text,
)
from twinshot.core.outputs import WORK, require_own_folder
from twinshot.core.pair_csv import format_pairs
from twinshot.core.pairs import Pair

Say = Callable[[str], None]


class Session:
    """An open capture folder. `events` are its journal's entries, and `say` tells the user something."""

    def __init__(self, folder: Path, capture: Capture, mirror: Path | None, say: Say) -> None:
        self.folder, self.capture, self.say = folder, capture, say
        self.on_warning: Say | None = None
        """Is also told of each warning, and of each fault of the camera."""
        self.work, self.inbox = folder / WORK, folder / WORK / "inbox"
        self.events = read_journal(folder)
        _drop_unfinished_line(folder / JOURNAL)
        self._stored = sum("files" in event for event in self.events)
        self._mirror = _Mirror(self, mirror) if mirror else None

    def warn(self, message: str) -> None:
        """Tell the user of something that may need attention."""
        self.say(f"Warning: {message}")
        if self.on_warning:
            self.on_warning(message)

    def note(self, kind: str, **values: Any) -> Event:
        """Add to the journal, on disk before it returns."""
        line = to_json({"event": kind, "time": datetime.now().astimezone().isoformat(timespec="seconds"), **values})
        with (self.folder / JOURNAL).open("ab", buffering=0) as journal:
            end, data = journal.tell(), line.encode(errors="replace") + b"\n"
            try:
                while data:
                    data = data[journal.write(data) :]
            except OSError:
                journal.truncate(end)
                raise
            os.fsync(journal.fileno())
        self.events.append(json.loads(line))
        if self._mirror and kind != "trigger":
            self._mirror.update()
        return self.events[-1]

    def trusting(self, number: int) -> AbstractContextManager[None]:
        """Around code that takes the journal's entry of that number, from 1, at its word."""
        return trusting_journal(self.folder / JOURNAL, number)

    def store(self, files: Sequence[Path], kind: str, name: str, **label: Any) -> Event:
        """Move files of the inbox to FOLDER/NUMBER-STEM, for a `name` of FOLDER/STEM."""
        folder, _, stem = name.rpartition("/")
        self._stored += 1
        event = self.note(
            kind,
            files=[f"{folder}/{self._stored:05}-{stem}{path.suffix}" for path in files],
            arrived_as=[path.name for path in files],
            sha256=list(map(sha256, files)),
            **label,
        )
        self._place(event)
        return event

    def _place(self, event: Event) -> None:
        for name, arrived in zip(event["files"], event["arrived_as"], strict=True):
            if (self.inbox / arrived).exists():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                (self.inbox / arrived).rename(self.folder / name)
                sync((self.folder / name).parent)
        if self._mirror:
            self._mirror.update()

    def sweep(self, reason: str) -> None:
        """Empty the inbox. What the journal does not name belongs to no pair, and goes among the strays."""
        if not waiting_in(self.inbox):
            return
        for event in self.events:
            if "files" in event:
                self._place(event)
        for path in waiting_in(self.inbox):
            event = self.store([path], "stray", f"strays/{name_on_camera(path)}", reason=reason)
            self.say(f"Set aside {event['files'][0]}: {reason}.")

    def write_table(self, pairs: Sequence[Pair]) -> None:
        """Write pairs.csv. A table that the user has edited is copied aside first."""
        table, as_written = self.folder / TABLE, self.work / TABLE
        text = format_pairs(pairs, self.folder).encode()
        before = as_written.read_bytes() if as_written.exists() else None
        if table.exists() and (text == before or not (pairs or before)):
            return
        if table.exists() and table.read_bytes() not in (before, text):
            edited = shutil.copyfile(table, self.folder / f"pairs-edited-{sha256(table)[:8]}.csv")
            self.say(f"{TABLE} is written anew from the journal. Your corrections are saved as {edited}.")
        write_durably(table, text)
        write_durably(as_written, text)
        if self._mirror:
            self._mirror.update()

    def close(self) -> None:
        """Wait for the mirror to catch up."""
        if self._mirror:
            self._mirror.close()


@contextmanager
def open_session(folder: Path, wanted: Capture, mirror: Path | None, say: Say) -> Iterator[Session]:
    """A new capture, or one of the same kind to go on with."""
    folder = folder.resolve()
    capture = _capture_in(folder) or wanted
    if (capture.kind, capture.simulated) != (wanted.kind, wanted.simulated):
        kind = f"{'simulated' if capture.simulated else 'real'} {capture.kind}"
        raise TwinshotError(f"{folder} holds a {kind} capture, which this would be mixed into. Give another folder.")
    if mirror:
        mirror = mirror.resolve()
        if mirror.is_relative_to(folder) or folder.is_relative_to(mirror) or _capture_in(mirror) not in (None, capture):
            raise TwinshotError(f"{mirror} is not a place for a copy of {folder}. Give a new folder on another disk.")
        write_durably(mirror / MARKER, to_json(capture).encode())
    with exclusive(folder / WORK / "lock", f"Another capture is writing to {folder}. Stop it, or give another folder."):
        if not (folder / MARKER).exists():
            write_text(folder / WORK / ".gitignore", "*\n")
            write_durably(folder / MARKER, to_json(capture).encode())
        session = Session(folder, capture, mirror, say)
        try:
            yield session
        finally:
            session.close()


def _capture_in(folder: Path) -> Capture | None:
    def foreign(folder: Path) -> list[str]:
        # Crews keep their plan beside the capture.
        others = (entry.name for entry in folder.iterdir() if entry.name[0] != "." and entry.suffix != ".toml")
        return [] if (folder / MARKER).is_file() else [name for name in others if not is_litter(name)]

    require_own_folder(folder, "capture", foreign)
    return read_capture(folder)


def _drop_unfinished_line(journal: Path) -> None:
    data = journal.read_bytes() if journal.exists() else b""
    if data and not data.endswith(b"\n"):
        os.truncate(journal, data.rfind(b"\n") + 1)


class _Mirror:
    """Copies in the background, since a slow stick must not hold up the verdict."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._folder = session, folder
        self._copied: dict[Path, tuple[int, int]] = {}
        self._is_due = self._has_failed = False
        self._copier = ThreadPoolExecutor(1)
        self.update()

    def update(self) -> None:
        if not self._is_due:
            self._is_due = True
            self._copier.submit(self._copy)

    def _copy(self) -> None:
        self._is_due, root = False, self._session.folder
        try:
            # An unplugged disk leaves a bare mount point, which is no second copy.
            (self._folder / MARKER).stat()
            names = (relative_name(path, root) for path in root.rglob("*") if path.is_file())
            for name in sorted((name for name in names if "/." not in f"/{name}"), key=lambda name: "/" not in name):
                self._copy_file(root / name, self._folder / name)
            self._has_failed = False
        except OSError as error:
            if not self._has_failed:
                self._session.warn(f"the mirror {self._folder} is falling behind ({error.strerror}). Check its disk.")
            self._has_failed = True

    def _copy_file(self, source: Path, copy: Path) -> None:
        status = source.stat()
        state = status.st_size, status.st_mtime_ns
        if source not in self._copied and copy.exists() and sha256(copy) == sha256(source):
            self._copied[source] = state
        if self._copied.get(source) != state:
            with source.open("rb") as original, replacing(copy, durable=True) as file:
                shutil.copyfileobj(original, file)
            self._copied[source] = state

    def close(self) -> None:
        self.update()
        self._copier.shutdown()
