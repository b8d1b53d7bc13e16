"""One stage's last result, kept on disk with the key of what it was made from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from twinshot.core.files import write_json

Result = TypeVar("Result")


def recall(path: Path, key: str, kind: type[Result]) -> Result | None:
    """The result in the file `path`, if it was stored under `key`."""
    try:
        stored_key, stored = msgspec.json.decode(path.read_bytes(), type=tuple[str, msgspec.Raw])
        return msgspec.json.decode(stored, type=kind, dec_hook=_path) if stored_key == key else None
    except (OSError, msgspec.DecodeError):
        return None


def remember(path: Path, key: str, result: Result) -> Result:
    """Store `result` under `key` in the file `path`, and return it."""
    write_json(path, [key, result])
    return result


def remembered(path: Path, key: str, kind: type[Result], compute: Callable[[], Result]) -> Result:
    """The stored result for `key`, or else that of `compute`, which is then stored."""
    known = recall(path, key, kind)
    return remember(path, key, compute()) if known is None else known


def _path(kind: type, text: Any) -> Path:
    return Path(text)
