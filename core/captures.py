"""The file by which a folder says that `capture` or `simulate` made it. docs/formats.md describes such folders."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from twinshot.core.formats import read_versioned

FORMAT = 1
MARKER, TABLE = "capture.json", "pairs.csv"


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


def preset_for(source: str | Path) -> str | None:
    """The recipe for a capture, or its table, when the user names none."""
    path = Path(source)
    capture = read_capture(path.parent if path.is_file() else path)
    return capture.recipe if capture else None
