"""The names that users give to passes and pictures, in --panel, --redo and --accept."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from twinshot.calibration.monitor.passes import BARE
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.pair_ids import folded_name, is_safe_id

ALL = "all"
_MAX_TRACK_BYTES = 40


@dataclass(frozen=True)
class Redo:
    """One value of --redo: a picture in these tracks, or with no picture, all of them."""

    what: str
    """In the spelling of the session."""
    tracks: tuple[str, ...]
    picture: str | None = None


def name_key(name: str) -> str:
    """The same for `toled`, `Toled` and `T-OLED`."""
    return re.sub(r"[\s_-]", "", folded_name(name))


def option(flag: str, value: str) -> str:
    """An option as it can be typed into a shell."""
    return f"{flag} {shlex.quote(value)}"


def track_names(typed: Sequence[str], earlier: Iterable[str]) -> list[str]:
    """The panels' names, each in the spelling that the session already has for it."""
    keys = [BARE, *map(name_key, typed)]
    for name in typed:
        if keys.count(name_key(name)) > 1 or not is_safe_id(name) or len(name.encode()) > _MAX_TRACK_BYTES:
            raise TwinshotError(
                f"A panel cannot be named {name!r}. Give each a short name of its own, other than {BARE}."
            )
    spelling = {name_key(name): name for name in reversed(list(earlier))}
    return [spelling.get(name_key(name), name) for name in typed]


def accepted_tracks(typed: Iterable[str], tracks: Sequence[str]) -> set[str]:
    """The tracks that --accept names."""
    spelling = {name_key(track): track for track in tracks}
    if wrong := [name for name in typed if name_key(name) not in spelling]:
        raise TwinshotError(f"--accept takes a pass, and {wrong[0]!r} is none. Choose from {', '.join(tracks)}.")
    return {spelling[name_key(name)] for name in typed}


def redo_of(typed: str, tracks: Sequence[str], pictures: Mapping[str, object]) -> Redo:
    """A pass, `all`, a picture or its file, or a pair's id. A pass goes before a picture of the same name."""
    for track in tracks:
        if name_key(track) == name_key(typed):
            return Redo(track, (track,))
    if name_key(typed) == ALL:
        return Redo(ALL, tuple(tracks))
    choices = {folded_name(f"{name}-{t}"): Redo(f"{name}-{t}", (t,), name) for name in pictures for t in tracks}
    choices |= {folded_name(name): Redo(f"picture {name}", tuple(tracks), name) for name in pictures}
    if found := choices.get(folded_name(typed)) or choices.get(folded_name(PurePath(typed).stem)):
        return found
    raise TwinshotError(
        f"There is nothing named {typed!r} to shoot again. Give --redo a pass ({', '.join(tracks)} or {ALL}), "
        f"a picture ({some_of(list(pictures))}), or a pair's id, which is PICTURE-PASS."
    )
