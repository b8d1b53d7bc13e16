"""The ways to pair a folder whose names pair up but do not tell the roles, as options for the user to choose from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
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
from twinshot.dataset.sources.roles import SourcePicture

_TOKENS = re.compile(r"[^\W_]+"), re.compile(r"[^\W0-9_]+")
_SPLIT = re.compile(rf"(?<![a-z])(?i:{'|'.join(sorted(SPLIT_WORDS, key=len, reverse=True))})(?![a-z])")
_MAX_SIDES = 8
_MAX_READINGS = 18
_MIN_SHARE = 0.02
_NUMBERED = 2
_Sides = dict[str, list[SourcePicture]]


@dataclass(frozen=True)
class PatternOption:
    """Two patterns that pair the pictures, with what they give."""

    input: str
    target: str
    pairs: int
    example: tuple[SourcePicture, SourcePicture]

    def __str__(self) -> str:
        degraded, target = (picture.path for picture in self.example)
        pairs = f"{self.pairs:,} pair{'s' * (self.pairs != 1)}"
        return f"If {degraded} is an input and {target} its target ({pairs}):\n  {as_options(self.input, self.target)}"


def find_readings(pictures: list[SourcePicture], *, by_folder_only: bool = False) -> list[PatternOption]:
    """Each reading has been tried, and gives its number of pairs. The likelier ones come first."""
    # Pairing sets roles, and these are only trials.
    pictures = [replace(picture) for picture in pictures]
    axes = {frozenset(map(frozenset, sides.values())): sides for sides in _axes(pictures, by_folder_only) if sides}
    readings: dict[tuple[str, str], PatternOption] = {}
    least = None
    for sides in sorted(axes.values(), key=_doubt):
        if least is not None and _doubt(sides) > least + _NUMBERED:
            break
        for two in permutations(sides.values(), 2):
            if reading := _reading(pictures, *two):
                readings.setdefault((reading.input, reading.target), reading)
                least = least or _doubt(sides)
    likely = [reading for reading in readings.values() if _against(reading) == 0]
    return sorted(likely or readings.values(), key=_likelihood, reverse=True)[:_MAX_READINGS]


def _axes(pictures: list[SourcePicture], by_folder_only: bool) -> Iterator[_Sides]:
    """Ways to divide the pictures into sides: by a folder, by a word in a folder's name or the stem, or by suffix."""

    def divided(values: Iterable[str]) -> _Sides:
        sides = defaultdict(list)
        for picture, value in zip(pictures, values, strict=True):
            sides[value].append(picture)
        large = {value: own for value, own in sides.items() if len(own) >= _MIN_SHARE * len(pictures)}
        return large if 2 <= len(large) <= _MAX_SIDES and 2 * sum(map(len, large.values())) >= len(pictures) else {}

    levels = []
    for depth in reversed(range(max(len(picture.folder) for picture in pictures))):
        names = ["".join(picture.folder[depth : depth + 1]) for picture in pictures]
        plain = {name: _SPLIT.sub("", name).casefold() for name in set(names)}
        levels.append([plain[name] for name in names])
        yield divided(levels[-1])
    if not by_folder_only:
        levels.append([picture.stem.casefold() for picture in pictures])
        yield divided(re.findall(r"[0-9]*\Z", stem)[0] for stem in levels[-1])
        yield divided(picture.name[len(picture.stem) :].lower() for picture in pictures)
    for names in levels:
        for token in _TOKENS:
            yield from map(divided, _by_frequent_words(names, token))


def _by_frequent_words(names: list[str], token: re.Pattern[str]) -> Iterator[list[str]]:
    """For each name, which it has of some frequent words that never occur together. It may have none."""
    holders = defaultdict(set)
    for index, name in enumerate(names):
        for word in token.findall(name):
            holders[word].add(index)
    frequent = [word for word, own in holders.items() if _MIN_SHARE * len(names) <= len(own) < len(names)]
    frequent.sort(key=lambda word: (-len(holders[word]), word))
    for first in frequent[:2]:
        values = [""] * len(names)
        for word in (first, *frequent):
            is_alike = 2 * len(holders[word]) >= len(holders[first]) or len(holders[word]) == values.count("")
            if is_alike and not any(values[index] for index in holders[word]):
                for index in holders[word]:
                    values[index] = word
                # Without a word of its own, the other side is the rest, as park is beside park_b.
                if word == first and 0.4 <= len(holders[word]) / len(names) <= 0.7:
                    yield values.copy()
        yield values


def _doubt(sides: _Sides) -> int:
    """Many sides, or sides that differ only in a number, are more likely scenes or frames than roles."""
    return len(sides) + _NUMBERED * (len({re.sub(r"[0-9]+", "", value) for value in sides}) == 1)


def _reading(
    pictures: list[SourcePicture], inputs: list[SourcePicture], targets: list[SourcePicture]
) -> PatternOption | None:
    """The strictest patterns that pair most of these two sides, and nothing else."""
    # A looser pattern must pair far more, since it may also give a stray picture another's target.
    best, sides = None, (set(inputs), set(targets))
    for patterns in _candidates(inputs, targets):
        with suppress(TwinshotError):
            matches = pair_by_patterns(pictures, *patterns).matches
            is_true = all(match.input in sides[0] and match.target in sides[1] for match in matches)
            # Pictures that all share one target would fit almost any folder.
            is_wide = 2 * len({match.target for match in matches}) >= len(targets) > (len(inputs) > 1)
            if is_true and (is_wide or len(pictures) == 2) and len(matches) > (1.5 * best.pairs if best else 0):
                best = PatternOption(*patterns, len(matches), (matches[0].input, matches[0].target))
        if best and 1.5 * best.pairs >= len(inputs):
            break
    return best if best and 2 * best.pairs >= len(inputs) else None


def _candidates(inputs: list[SourcePicture], targets: list[SourcePicture]) -> Iterator[tuple[str, str]]:
    folders = _folder_pattern(inputs), _folder_pattern(targets)
    suffixes = _suffix_pattern(inputs), _suffix_pattern(targets)
    (start, middle, end), (other_start, other_middle, other_end) = _affixes(inputs), _affixes(targets)
    # Each target may have a folder of inputs, as 7/1.png and 7/2.png are for Label/7.png.
    if folders[0].endswith("*/") and "*" not in folders[1]:
        yield f"{folders[0][:-2]}{{id}}/*{suffixes[0]}", f"{folders[1]}{{id}}{suffixes[1]}"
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
    # Every picture may be there in two formats.
    if suffixes == (".*", ".*"):
        suffix = inputs[0].name[len(inputs[0].stem) :]
        yield from ((folders[0] + own + suffix, folders[1] + other + suffix) for own, other in stems[:2])


def _folder_pattern(side: list[SourcePicture]) -> str:
    depth = Counter(len(picture.folder) for picture in side).most_common(1)[0][0]
    pattern = ""
    for level in zip(*{picture.folder for picture in side if len(picture.folder) == depth}, strict=True):
        names = sorted(set(level))
        masks = {_SPLIT.sub("{split}", _plain(name), 1) for name in names}
        if len({name.casefold() for name in names}) == 1:
            part = _plain(names[0])
        elif len(masks) == 1 and len(declared_splits(zip(names))) == len(names):
            part = masks.pop()
        elif all(panel_named(name) or not without_scale(name)[0] for name in names):
            part = "{track}"
        else:
            part = _plain("*".join(_shared_ends(names)))
        pattern += f"{part}/"
    return pattern


def _suffix_pattern(side: list[SourcePicture]) -> str:
    suffixes = [picture.name[len(picture.stem) :] for picture in side]
    return suffixes[0] if len({suffix.lower() for suffix in suffixes}) == 1 else ".*"


def _affixes(side: list[SourcePicture]) -> tuple[str, str | None, str]:
    """The text that all stems begin with, a word that all have inside, and their end. `None` if all are the same."""
    stems = [picture.stem for picture in side]
    if len(set(stems)) == 1:
        return _plain(stems[0]), None, ""
    start, end = _shared_ends(stems)
    inside = re.findall(r"[-_. ][^\W0-9_]+(?=[-_. ])", stems[0][len(start) :])
    middle = next((word for word in inside if all(word in stem for stem in stems)), "")
    return _plain(start), middle and middle + stems[0].partition(middle)[2][0], _plain(end)


def _shared_ends(names: list[str]) -> tuple[str, str]:
    """What different names all begin with, and what they all end with."""

    def shared_start(texts: list[str]) -> str:
        """Without a part of a number or a word."""
        start = commonprefix(texts)  # noqa: RUF071
        for kind in (r"[0-9]", r"[^\W0-9_]"):
            if any(re.match(kind, text[len(start) :]) for text in texts) and re.fullmatch(kind, start[-1:]):
                return re.sub(rf"{kind}+$", "", start)
        return start

    start = shared_start(names)
    return start, shared_start([name[len(start) :][::-1] for name in names])[::-1]


def _plain(text: str) -> str:
    """A pattern has no way to spell these characters."""
    return re.sub(r"[{}*\\]+", "*", text)


def _differing_words(reading: PatternOption) -> Iterator[tuple[str, str]]:
    own, others = ({*words_of(picture.path)} for picture in reading.example)
    yield from (("input", word) for word in own - others)
    yield from (("target", word) for word in others - own)


def _against(reading: PatternOption) -> int:
    """How many sure words contradict it."""
    meanings = ((role, ROLE_WORDS[word]) for role, word in _differing_words(reading) if word in ROLE_WORDS)
    return sum(meaning.role != role and meaning.rank < LEVEL for role, meaning in meanings)


def _likelihood(reading: PatternOption) -> int:
    return sum(
        (1 if ROLE_WORDS[word].role == role else -1) if word in ROLE_WORDS else -(word in SIDE_WORDS)
        for role, word in _differing_words(reading)
    )
