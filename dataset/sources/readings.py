"""The ways to pair a folder whose names pair up but do not tell the roles, as options for the user to choose from."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from os.path import commonprefix

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import (
    LEVEL,
    ROLE_WORDS,
    SIDE_WORDS,
    SPLIT_WORDS,
    declared_splits,
    panel_named,
    without_scale,
    words_of,
)
from twinshot.dataset.sources.patterns import as_options, pair_by_patterns
from twinshot.dataset.sources.roles import Picture

_TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+")
_SPLIT = re.compile(rf"(?<![a-z])(?i:{'|'.join(sorted(SPLIT_WORDS, key=len, reverse=True))})(?![a-z])")
_MAX_SIDES = 8
_MAX_READINGS = 12
_MIN_SHARE = 0.02


@dataclass(frozen=True)
class Reading:
    """Two patterns that pair the pictures, with what they give."""

    input: str
    target: str
    pairs: int
    example: tuple[Picture, Picture]

    def __str__(self) -> str:
        degraded, target = (picture.path for picture in self.example)
        pairs = f"{self.pairs:,} pair{'s' * (self.pairs != 1)}"
        return f"If {degraded} is an input and {target} its target ({pairs}):\n  {as_options(self.input, self.target)}"


def find_readings(pictures: list[Picture], *, by_folder_only: bool = False) -> list[Reading]:
    """Each reading has been tried, and gives its number of pairs. The likelier ones come first."""
    # Pairing sets roles, and these are only trials.
    pictures = [replace(picture) for picture in pictures]
    axes = [sides for sides in _axes(pictures, by_folder_only) if 2 <= len(sides) <= _MAX_SIDES]
    readings: dict[tuple[str, str], Reading] = {}
    explained: set[frozenset[frozenset[Picture]]] = set()
    # Names that differ only in a number usually count scenes or frames.
    for sides in sorted(axes, key=lambda sides: (_are_numbered(sides), _are_numbered(sides) * len(sides))):
        if (readings and _are_numbered(sides)) or len(readings) >= _MAX_READINGS:
            break
        if (division := frozenset(map(frozenset, sides.values()))) not in explained:
            found = [_reading(pictures, *two) for two in permutations(sides.values(), 2)]
            readings |= {(reading.input, reading.target): reading for reading in found if reading}
            explained |= {division} if any(found) else set()
    likely = [reading for reading in readings.values() if _against(reading) == 0]
    return sorted(likely or readings.values(), key=_likelihood, reverse=True)[:_MAX_READINGS]


def _axes(pictures: list[Picture], by_folder_only: bool) -> Iterator[dict[str, list[Picture]]]:
    """Ways to divide the pictures into sides: by one folder, by one word of the stem, or by suffix."""
    axes: defaultdict[Hashable, defaultdict[str, list[Picture]]] = defaultdict(lambda: defaultdict(list))
    deepest = max(len(picture.folder) for picture in pictures)
    for depth in reversed(range(deepest)):
        for picture in pictures:
            axes[depth][_SPLIT.sub("", "".join(picture.folder[depth : depth + 1])).casefold()].append(picture)
    for picture in () if by_folder_only else pictures:
        tokens = _TOKEN.findall(picture.stem.casefold()) or [""]
        letters = [token for token in tokens if not token.isdigit()]
        for place in range(1, 5):
            axes["word from the end", place]["".join(letters[-place:][:1] * (len(letters) >= place))].append(picture)
            axes["word", place]["".join(letters[place - 1 : place])].append(picture)
        axes["end"][tokens[-1]].append(picture)
        axes["start"][tokens[0]].append(picture)
        axes["suffix"][picture.name[len(picture.stem) :].lower()].append(picture)
    for axis, sides in axes.items():
        large = {value: own for value, own in sides.items() if len(own) >= _MIN_SHARE * len(pictures)}
        yield large if 2 * sum(map(len, large.values())) >= len(pictures) else {}
        # One side may have a word that the other lacks, as park_b does beside park.
        if axis in ("end", "start"):
            value, marked = max(sides.items(), key=lambda side: len(side[1]))
            if 0.4 <= len(marked) / len(pictures) <= 0.6:
                yield {value: marked, "": [picture for own in sides.values() if own is not marked for picture in own]}


def _are_numbered(sides: dict[str, list[Picture]]) -> bool:
    return len({re.sub(r"[0-9]+", "", value) for value in sides}) == 1


def _reading(pictures: list[Picture], inputs: list[Picture], targets: list[Picture]) -> Reading | None:
    """The patterns that pair most of these two sides, and nothing else."""
    best, sides = None, (set(inputs), set(targets))
    for patterns in _candidates(inputs, targets):
        with suppress(TwinshotError):
            matches = pair_by_patterns(pictures, *patterns).matches
            is_true = all(match.input in sides[0] and match.target in sides[1] for match in matches)
            # Pictures that all share one target would fit almost any folder.
            is_wide = 2 * len({match.target for match in matches}) >= len(targets) > (len(inputs) > 1)
            if is_true and (is_wide or len(pictures) == 2) and len(matches) > (best.pairs if best else 0):
                best = Reading(*patterns, len(matches), (matches[0].input, matches[0].target))
        if best and best.pairs >= 0.9 * len(inputs):
            break
    return best if best and 2 * best.pairs >= len(inputs) else None


def _candidates(inputs: list[Picture], targets: list[Picture]) -> Iterator[tuple[str, str]]:
    folders = _folder_pattern(inputs), _folder_pattern(targets)
    suffixes = _suffix_pattern(inputs), _suffix_pattern(targets)
    (start, middle, end), (other_start, other_middle, other_end) = _affixes(inputs), _affixes(targets)
    stems = []
    if middle is None and other_middle is None:
        # The folder names the pair, as in park/a.png and park/b.png.
        folders = tuple("{id}".join(folder.rsplit("*", 1)) for folder in folders)  # type: ignore[assignment]
        stems = [(start, other_start), ("{id}", "{id}")]
    else:
        if start == other_start:
            start = other_start = ""
        own, other = f"{start}{{id}}", f"{other_start}{{id}}"
        stems = [("{id}", "{id}"), (own + end, other + other_end), (own + end, "{id}"), ("{id}", other + other_end)]
        if middle and other_middle and middle != other_middle:
            stems.append((f"{{id}}{middle}*", f"{{id}}{other_middle}*"))
        stems += [(f"{own}{mark}*", other + other_end) for mark in "_-x"] + [(f"{own}_*", f"{other}_*")]
    for input_stem, target_stem in dict.fromkeys(stems):
        yield folders[0] + input_stem + suffixes[0], folders[1] + target_stem + suffixes[1]


def _folder_pattern(side: list[Picture]) -> str:
    depth = Counter(len(picture.folder) for picture in side).most_common(1)[0][0]
    pattern = ""
    for level in zip(*{picture.folder for picture in side if len(picture.folder) == depth}, strict=True):
        names = sorted(set(level))
        masks = {_SPLIT.sub("{split}", _plain(name), 1) for name in names}
        if len({name.casefold() for name in names}) == 1:
            part = _plain(names[0])
        elif len(masks) == 1 and len(declared_splits(zip(names))) == len(names):
            part = masks.pop()
        else:
            part = "{track}" if all(panel_named(name) or not without_scale(name)[0] for name in names) else "*"
        pattern += f"{part}/"
    return pattern


def _suffix_pattern(side: list[Picture]) -> str:
    suffixes = [picture.name[len(picture.stem) :] for picture in side]
    return suffixes[0] if len({suffix.lower() for suffix in suffixes}) == 1 else ".*"


def _affixes(side: list[Picture]) -> tuple[str, str | None, str]:
    """The text that all stems begin with, a word that all have inside, and their end. `None` if all are the same."""
    stems = [picture.stem for picture in side]
    if len(set(stems)) == 1:
        return _plain(stems[0]), None, ""

    def shared_start(texts: list[str]) -> str:
        """Without a part of a number or a word."""
        start = commonprefix(texts)  # noqa: RUF071
        for kind in (r"[0-9]", r"[^\W0-9_]"):
            if any(re.match(kind, text[len(start) :]) for text in texts) and re.fullmatch(kind, start[-1:]):
                return re.sub(rf"{kind}+$", "", start)
        return start

    start, end = shared_start(stems), shared_start([stem[::-1] for stem in stems])[::-1]
    inside = re.findall(r"[-_. ][^\W0-9_]+(?=[-_. ])", stems[0][len(start) :])
    middle = next((word for word in inside if all(word in stem for stem in stems)), "")
    return _plain(start), middle and middle + stems[0].partition(middle)[2][0], _plain(end)


def _plain(text: str) -> str:
    """A pattern has no way to spell these characters."""
    return re.sub(r"[{}*\\]+", "*", text)


def _differing_words(reading: Reading) -> Iterator[tuple[str, str]]:
    own, others = ({*words_of(picture.path)} for picture in reading.example)
    yield from (("input", word) for word in own - others)
    yield from (("target", word) for word in others - own)


def _against(reading: Reading) -> int:
    """How many sure words contradict it."""
    meanings = ((role, ROLE_WORDS[word]) for role, word in _differing_words(reading) if word in ROLE_WORDS)
    return sum(meaning.role != role and meaning.rank < LEVEL for role, meaning in meanings)


def _likelihood(reading: Reading) -> int:
    return sum(
        (1 if ROLE_WORDS[word].role == role else -1) if word in ROLE_WORDS else -(word in SIDE_WORDS)
        for role, word in _differing_words(reading)
    )
