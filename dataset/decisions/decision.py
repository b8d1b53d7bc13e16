"""A decision, and the plain-text file that holds all of them."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock

from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text, to_json, write_durably
from twinshot.core.formats import check_format
from twinshot.core.naming import Role, Split
from twinshot.core.outputs import WORK
from twinshot.core.settings import converted, parse_toml, tidied
from twinshot.dataset.findings import Box

FORMAT = 1
DECISIONS = "decisions.toml"
Action = Literal[
    "drop", "keep", "dismiss", "confirm", "swap", "partner", "turn", "crop", "chart", "redact", "join", "separate",
    "move", "undo",
]  # fmt: skip
ACTIONS: tuple[Action, ...] = get_args(Action)
DIGEST_LENGTH = 16
_HEADER = f"""# Decisions about this dataset. `twinshot decide` adds to this file, and every build reads it.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Decision:
    """What a person ruled about some pairs, and why. It holds for the pictures that they had then."""

    action: Action
    ids: tuple[str, ...] = ()
    """Of pairs, or the names of files that are in no pair."""
    why: str = ""
    date: str = field(default_factory=lambda: date.today().isoformat())
    key: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    """Its name, for undoing it."""
    pictures: tuple[tuple[str, str], ...] = ()
    """For each id, the start of the SHA-256 of the input and of the target."""
    check: str | None = None
    box: Box | None = None
    """In the input's pixels."""
    target_box: Box | None = None
    """The same place in the target's pixels."""
    degrees: Literal[90, 180, 270] | None = None
    frame: Role | None = None
    corners: tuple[tuple[float, float], ...] | None = None
    split: Split | None = None
    undoes: str | None = None

    def __post_init__(self) -> None:
        if len(self.pictures) != len(self.ids):
            raise ValueError("it needs an entry in `pictures` for each id, which `twinshot decide` writes")
        if (needed := _NEEDS.get(self.action)) and getattr(self, needed) is None:
            raise ValueError(f"`{self.action}` needs `{needed}`")

    @property
    def details(self) -> str:
        """Its options in a few words, such as "box 10,20,80,40"."""
        parts = (
            self.check,
            self.box and f"box {','.join(map(str, self.box))}",
            self.degrees and f"{self.frame or 'both frames'} by {self.degrees}°",
            self.corners and " ".join(f"{x:g},{y:g}" for x, y in self.corners),
            self.split and f"to {self.split}",
        )
        return ", ".join(str(part) for part in parts if part)

    @property
    def summary(self) -> str:
        """Action, ids and options, such as "dismiss 07 (motion)"."""
        return f"{self.action} {', '.join(self.ids)}" + (f" ({self.details})" if self.details else "")


_NEEDS = {
    "dismiss": "check",
    "confirm": "check",
    "turn": "degrees",
    "crop": "box",
    "redact": "box",
    "chart": "corners",
    "move": "split",
    "undo": "undoes",
}


@dataclass(frozen=True)
class _File:
    format: int = FORMAT
    decision: tuple[Decision, ...] = ()


def needed_option(action: Action) -> str | None:
    """The option without which the action means nothing."""
    return _NEEDS.get(action)


def read_decisions(path: Path) -> list[Decision]:
    """Every entry of a decisions file, oldest first, with those that undo others. A missing file has none."""
    if not path.is_file():
        return []
    settings = parse_toml(read_text(path), str(path))
    check_format(path, settings.get("format", FORMAT), FORMAT)
    settings = tidied(settings, _File, str(path), hint="docs/curation.md lists the keys.")
    for number, entry in enumerate(settings.get("decision", ()), 1):
        if not entry.get("key"):
            raise TwinshotError(f"{path}: decision {number} has no `key`. Give it a short name that no other has.")
    return list(converted(settings, _File, str(path)).decision)


def in_force(entries: Sequence[Decision]) -> list[Decision]:
    """The decisions that have not been undone, each once."""
    undone = {entry.undoes for entry in entries}
    return list({entry.key: entry for entry in entries if entry.action != "undo" and entry.key not in undone}.values())


def decisions_lock(out: Path) -> FileLock:
    """Hold this from reading the decisions in `out` to adding to them, so that two people lose none."""
    (out / WORK).mkdir(parents=True, exist_ok=True)
    return FileLock(out / WORK / "decisions.lock")


def append_decisions(out: Path, entries: Iterable[Decision]) -> None:
    """Add entries to the file in `out`. What is there stays as it was typed, and the new file outlasts a power cut."""
    if added := "".join(map(_as_toml, entries)):
        path = out / DECISIONS
        try:
            write_durably(path, ((read_text(path) if path.is_file() else _HEADER) + added).encode())
        except UnicodeEncodeError as error:
            raise TwinshotError("The decision holds characters that are not text. Type it again.") from error


def _as_toml(entry: Decision) -> str:
    values = ((each.name, getattr(entry, each.name)) for each in fields(entry))
    # JSON's strings and lists are TOML's too, but for this one character.
    lines = (
        f"{key} = {to_json(value)}\n".replace("\x7f", "\\u007f") for key, value in values if value not in (None, ())
    )
    return "\n[[decision]]\n" + "".join(lines)
