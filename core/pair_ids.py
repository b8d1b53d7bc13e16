"""Ids for pairs, which also name their files in a release."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from twinshot.core.files import natural_key
from twinshot.core.naming import strip_role
from twinshot.core.pairs import Pair

_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]|^\.')
_MAX_ID_BYTES = 200


def with_ids(pairs: Iterable[Pair]) -> list[Pair]:
    """Give every pair an id, and sort by it. The result does not depend on the order of `pairs`."""
    pairs = sorted(
        pairs,
        key=lambda pair: (
            natural_key(str(pair.target)),
            pair.track,
            natural_key(str(pair.input.with_suffix(""))),
            pair.input,
        ),
    )
    several_tracks = len({pair.track for pair in pairs}) > 1

    def candidates(pair: Pair) -> list[str]:
        """The plain name, and then with more and more of the folders that tell it from its namesakes."""
        # What both files are called cannot be a role, as in input/sky_high.png and target/sky_high.png.
        stem = pair.target.stem if pair.target.stem == pair.input.stem else strip_role(pair.target.stem)[0]
        name = stem + (f"-{pair.track}" if several_tracks and pair.track else "")
        folders = [part for part in pair.target.parent.parts[1:] if strip_role(part)[0] and part.lower() != pair.track]
        names = ["-".join(filter(None, [*folders[len(folders) - depth :], name])) for depth in range(len(folders) + 1)]
        return [_NOT_IN_FILE_NAMES.sub("_", _shortened(name)) for name in names if name] or ["pair"]

    options = {(pair.target, pair.track): candidates(pair) for pair in reversed(pairs) if not pair.id}
    while True:
        uses = Counter(folded_name(names[0]) for names in options.values())
        # Namesakes in one folder, such as 1.png and 1.jpg, cannot be told apart this way.
        twins = Counter(tuple(map(folded_name, names)) for names in options.values())
        clashing = [
            names for names in options.values() if uses[folded_name(names[0])] > twins[tuple(map(folded_name, names))]
        ]
        if not (longer := [names for names in clashing if len(names) > 1]):
            break
        for names in longer:
            del names[0]

    taken = {folded_name(pair.id) for pair in pairs}
    reserved = {folded_name(names[0]) for names in options.values()}
    named = []
    for pair in pairs:
        if not pair.id:
            name = stem = options[pair.target, pair.track][0]
            number = 1
            while folded_name(name) in taken or (number > 1 and folded_name(name) in reserved):
                number += 1
                name = f"{stem}-{number}"
            taken.add(folded_name(name))
            pair = replace(pair, id=name)
        named.append(pair)
    return sorted(named, key=lambda pair: natural_key(pair.id))


def _shortened(name: str) -> str:
    """Leaves room for a number after it."""
    return name.encode(errors="replace")[8 - _MAX_ID_BYTES :].decode(errors="ignore").strip()


def folded_name(name: str) -> str:
    """As Windows and macOS compare file names."""
    return unicodedata.normalize("NFC", name).casefold()


def is_safe_id(text: str) -> bool:
    """Whether it can be a file's name on any system."""
    return not _NOT_IN_FILE_NAMES.search(text) and 0 < len(text.encode()) <= _MAX_ID_BYTES
