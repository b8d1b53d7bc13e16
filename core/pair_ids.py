"""Ids for pairs, which also name their files in a release."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from twinshot.core.files import natural_key
from twinshot.core.naming import strip_role, words_of
from twinshot.core.pairs import Pair

_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]|^\.')
_MAX_ID_BYTES = 200
_SEPARATORS = "-_. "


def with_ids(pairs: Iterable[Pair], names: Mapping[Path, str] | None = None) -> list[Pair]:
    """Give every pair an id, and sort by it. The result does not depend on the order of `pairs`.

    An id is made from the target's stem less its role, or from the target's entry in `names`.
    """
    named, tracks = [], set()
    series: defaultdict[tuple[str, str], list[Pair]] = defaultdict(list)
    for pair in pairs:
        tracks.add(pair.track)
        if pair.id:
            named.append(pair)
        else:
            series[str(pair.target), pair.track].append(pair)
    for own in series.values():
        if len(own) > 1:
            own.sort(key=lambda pair: (natural_key(str(pair.input.with_suffix(""))), pair.input))
    firsts = [own[0] for own in series.values()]
    stems = _told_apart(firsts, [_plain_name(pair, names or {}, with_track=len(tracks) > 1) for pair in firsts])

    namesakes = defaultdict(list)
    for key, stem in zip(series, stems, strict=True):
        namesakes[folded_name(stem)].append((key, stem))
    taken = {folded_name(pair.id) for pair in named}
    for folded, sharing in namesakes.items():
        if len(sharing) > 1:
            sharing.sort(key=lambda entry: (natural_key(entry[0][0]), entry[0][1]))
        number = int(folded in taken)
        for key, stem in sharing:
            for pair in series[key]:
                number += 1
                while number > 1 and (f"{folded}-{number}" in taken or f"{folded}-{number}" in namesakes):
                    number += 1
                named.append(replace(pair, id=f"{stem}-{number}" if number > 1 else stem))
    return sorted(named, key=lambda pair: natural_key(pair.id))


def _plain_name(pair: Pair, names: Mapping[Path, str], *, with_track: bool) -> str:
    if (name := names.get(pair.target) if names else None) is None:
        # What both files are called cannot be a role, as in input/sky_high.png and target/sky_high.png.
        name = stem if (stem := pair.target.stem) == pair.input.stem else strip_role(stem)[0]
    return f"{name}-{pair.track}" if with_track and pair.track else name


def _told_apart(pairs: list[Pair], plain: list[str]) -> list[str]:
    """Each name, with as many of its target's folders in front as tell it from its namesakes."""

    def candidates(index: int) -> list[str]:
        pair, name = pairs[index], plain[index]
        folders = [part for part in pair.target.parts[1:-1] if _is_more_than_role(part) and part.lower() != pair.track]
        longer = [name] if name else []
        for folder in reversed(folders):
            longer.append(name := f"{folder}-{name}" if name else folder)
        return longer or ["pair"]

    options = {index: candidates(index) for index, name in enumerate(plain) if not name}
    stems = [_safe(name or options[index][0]) for index, name in enumerate(plain)]
    while True:
        folded = list(map(folded_name, stems))
        uses = Counter(folded)
        clashing = [index for index, name in enumerate(folded) if uses[name] > 1]
        options |= {index: candidates(index) for index in clashing if index not in options}
        # Namesakes in one folder, such as 1.png and 1.jpg, cannot be told apart this way.
        ways = {index: (folded[index], folded_name(options[index][-1])) for index in clashing}
        twins = Counter(ways.values())
        longer = [index for index in clashing if uses[folded[index]] > twins[ways[index]] and options[index][1:]]
        if not longer:
            return stems
        for index in longer:
            del options[index][0]
            stems[index] = _safe(options[index][0])


@lru_cache(maxsize=1024)
def _is_more_than_role(folder: str) -> bool:
    return bool(strip_role(folder)[0])


def _safe(name: str) -> str:
    return _NOT_IN_FILE_NAMES.sub("_", _shortened(name))


def without_word(stem: str, word: str) -> str:
    """A stem less one word, which is spelt as `words_of` gives it: "0001_GT_SRGB" less "gt" is "0001_SRGB"."""
    runs = list(re.finditer(r"[^\W\d_]+", stem))
    for count in (1, 2):
        for first, last in reversed(list(zip(runs, runs[count - 1 :], strict=False))):
            if words_of(stem[first.start() : last.end()]) == (word,):
                before, after = stem[: first.start()], stem[last.end() :]
                return (before.rstrip(_SEPARATORS) + after if after[:1] in _SEPARATORS else before + after).strip(
                    _SEPARATORS
                )
    return stem


def _shortened(name: str) -> str:
    """Leaves room for a number after it."""
    return name.encode(errors="replace")[8 - _MAX_ID_BYTES :].decode(errors="ignore").strip()


def folded_name(name: str) -> str:
    """As Windows and macOS compare file names."""
    return unicodedata.normalize("NFC", name).casefold()


def is_safe_id(text: str) -> bool:
    """Whether it can be a file's name on any system."""
    return not _NOT_IN_FILE_NAMES.search(text) and 0 < len(text.encode()) <= _MAX_ID_BYTES
