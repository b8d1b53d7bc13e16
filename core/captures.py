"""A folder that `capture` or `simulate` made: its marker and its journal. docs/formats.md describes such folders."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from twinshot.core.errors import TwinshotError
from twinshot.core.formats import read_versioned

FORMAT = 1
MARKER, TABLE, JOURNAL = "capture.json", "pairs.csv", "journal.jsonl"
Event = dict[str, Any]
"""An entry of the journal."""


@dataclass(frozen=True)
class Capture:
    """The content of capture.json."""

    kind: Literal["field", "monitor", "simulation"]
    recipe: str
    """The preset that suits it."""
    simulated: bool
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    format: int = FORMAT


def read_capture(folder: Path) -> Capture | None:
    """`None` for a folder of any other kind."""
    return read_versioned(folder / MARKER, Capture, FORMAT) if (folder / MARKER).is_file() else None


def read_journal(folder: Path) -> list[Event]:
    """A capture's entries. A last line that a power cut left unfinished is ignored: nothing was done after it."""
    path, events = folder / JOURNAL, []
    data = path.read_bytes() if path.exists() else b""
    for number, line in enumerate(data[: data.rfind(b"\n") + 1].splitlines(), 1):
        try:
            if line.strip():
                events.append(event := json.loads(line))
                names = (event["event"], *event.get("files", ()), *event.get("arrived_as", ()))
                if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
                    raise ValueError(line)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise TwinshotError(
                f"{path}, line {number}, is damaged. Restore it from the mirror, or delete it."
            ) from error
    return events


@contextmanager
def trusting_journal(path: Path, number: int) -> Iterator[None]:
    """Around code that takes the journal's entry of that number, from 1, at its word."""
    try:
        yield
    except (KeyError, TypeError, IndexError, AttributeError, StopIteration, msgspec.ValidationError) as error:
        raise TwinshotError(f"{path}, entry {number}, is damaged. Restore it from the mirror.") from error
