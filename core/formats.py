"""Stored files carry the version of their format. A file from a newer twinshot is refused."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from twinshot.core.errors import TwinshotError

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class _Versioned:
    format: int


def check_format(origin: object, found: object, newest: int) -> None:
    """Raise `TwinshotError` unless `found` is a format from 1 to `newest`. `origin` names the file in the message."""
    if str(found) not in map(str, range(1, newest + 1)):
        known = "1" if newest == 1 else f"1 to {newest}"
        raise TwinshotError(f"{origin} has format {found}, and this twinshot reads {known}. Upgrade twinshot.")


def read_versioned(path: Path, kind: type[Stored], newest: int = 1) -> Stored:
    """Read a JSON file that has a "format" key into the dataclass `kind`."""
    try:
        data = path.read_bytes()
        check_format(path, msgspec.json.decode(data, type=_Versioned).format, newest)
        return msgspec.json.decode(data, type=kind)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise TwinshotError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error
