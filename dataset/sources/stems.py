"""Finding each input's target by its stem, among the targets of one place.

The rules run from strict to loose. A loose rule never serves a name of a kind that a stricter rule explains: where
`1_1.png` has a target of its own name, `1_2.png` has lost its target, and does not belong to `1.png`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise
from os.path import commonprefix

from twinshot.core.naming import FILLERS, LEVEL, OUTRIGHT, ROLE_WORDS, Words, without_scale, words_of
from twinshot.dataset.sources.roles import PLACE_WORDS, SourcePicture

Matches = dict[SourcePicture, list[SourcePicture]]
"""For each input, the targets that could be its own."""
_Rule = Callable[[SourcePicture], Hashable]

_NO_NAME = frozenset({*ROLE_WORDS, *FILLERS, *PLACE_WORDS})
_LEVELS = frozenset(word for word, meaning in ROLE_WORDS.items() if meaning.rank == LEVEL)
_EXPOSURE_TIME = re.compile(r"(\d+)_\d+_\d+(?:\.\d+)?s")
_COUNTER = re.compile(r"(.*)(\d{4})(?:_[LRlr])?")
_NUMBER = re.compile(r"\d+")
_MOST = 0.8
_MAX_SHOTS_APART = 3


def match_stems(inputs: list[SourcePicture], targets: list[SourcePicture]) -> Matches:
    """Inputs without any target are left out of the result."""
    if len(inputs) == len(targets) == 1 and inputs[0].key == targets[0].key:
        return {inputs[0]: targets}
    found: Matches = {}
    waiting = inputs
    for rule in (_whole, _key, _bare):
        matched = _by(rule, waiting, targets)
        if found:
            # Beside names that match more strictly, sky_low and sky_high are two scenes.
            matched = {picture: own for picture, own in matched.items() if not _may_be_two_scenes(picture, own[0])}
        found |= matched
        explained = {len(picture.words) for picture in matched}
        if not (waiting := [picture for picture in waiting if len(picture.words) not in explained]):
            break
    _prefer_equal_spelling(found)
    found |= _by_beginning(waiting, targets, only_numbers=bool(found))
    return found or _by(_exposure_series, inputs, targets) or _by_varying_part(inputs, targets)


def match_neighbours(inputs: list[SourcePicture], targets: list[SourcePicture]) -> Matches:
    """Pair shots that keep the camera's counter, as in DPDD, if they were all taken two by two. Else nothing."""
    shots = []
    for picture in (*inputs, *targets):
        if not (match := _COUNTER.fullmatch(picture.stem)) or not match[1].strip("0123456789"):
            return {}
        shots.append((match[1], int(match[2]), picture))
    shots.sort(key=lambda shot: shot[:2])
    if len(inputs) != len(targets):
        return {}
    gaps = [after[1] - before[1] if after[0] == before[0] else 10_000 for before, after in pairwise(shots)]
    couples = [(first[2], second[2]) for first, second in zip(shots[::2], shots[1::2], strict=True)]
    if any(first.role == second.role for first, second in couples):
        return {}
    # If the first and the last shot were lost, each couple would join two scenes, across the longer gap.
    within, between = gaps[::2], gaps[1::2]
    if sum(gap > other for gap, other in zip(within, between, strict=False)) > (1 - _MOST) * len(within):
        return {}
    near = (couple for couple, gap in zip(couples, within, strict=True) if 0 < gap <= _MAX_SHOTS_APART)
    return {one: [other] for two in near for one, other in (two, two[::-1]) if one.role == "input"}


def _by(rule: _Rule, inputs: Iterable[SourcePicture], targets: list[SourcePicture]) -> Matches:
    index = _indexed(rule, targets)
    return {picture: index[name] for picture in inputs if (name := rule(picture)) in index}


def _indexed(rule: _Rule, targets: list[SourcePicture]) -> dict[Hashable, list[SourcePicture]]:
    index: defaultdict[Hashable, list[SourcePicture]] = defaultdict(list)
    for target in targets:
        index[rule(target)].append(target)
    index.pop(None, None)
    return dict(index)


def _whole(picture: SourcePicture) -> Words:
    return picture.words


def _key(picture: SourcePicture) -> Words:
    return picture.key


def _bare(picture: SourcePicture) -> Words | None:
    """Without a scale or any word for a role: norain-1x2 is 1."""
    stem, scale = without_scale(picture.stem)
    words = words_of(stem) if scale else picture.words
    is_numbered = any(word[0].isdigit() for word in words)
    return tuple(word for word in words if word not in _NO_NAME or (word in _LEVELS and not is_numbered)) or None


def _exposure_series(picture: SourcePicture) -> str | None:
    """SID names a frame by scene, shot and exposure time, as in 00001_03_0.1s."""
    return match[1] if (match := _EXPOSURE_TIME.fullmatch(picture.stem)) else None


def _may_be_two_scenes(one: SourcePicture, other: SourcePicture) -> bool:
    words = {*one.words} ^ {*other.words}
    is_numbered = any(word[0].isdigit() for word in one.words)
    return not is_numbered and any(ROLE_WORDS[word].rank != OUTRIGHT for word in words if word in ROLE_WORDS)


def _prefer_equal_spelling(found: Matches) -> None:
    """Zeros and separators count where they are all that tells two names apart, as in 1.png and 01.png."""

    def spelling(picture: SourcePicture) -> list[str]:
        return _NUMBER.findall(picture.stem)

    takers = defaultdict(list)
    for picture, targets in found.items():
        if len(targets) > 1:
            same = [target for target in targets if target.stem.casefold() == picture.stem.casefold()]
            found[picture] = same or [target for target in targets if spelling(target) == spelling(picture)] or targets
        takers[picture.folder, picture.words, found[picture][0]].append(picture)
    for (_, _, target), pictures in takers.items():
        if len(pictures) > 1:
            exact = [picture for picture in pictures if picture.stem.casefold() == target.stem.casefold()]
            exact = exact or [picture for picture in pictures if spelling(picture) == spelling(target)]
            for picture in set(pictures) - set(exact):
                del found[picture]


def _by_beginning(inputs: list[SourcePicture], targets: list[SourcePicture], *, only_numbers: bool) -> Matches:
    """Several inputs of one target may be numbered after it, as 0001_0.8_0.2 is for 0001."""
    if not inputs:
        return {}
    index = _indexed(_key, targets)
    if len(targets) > 1:
        index.pop((), None)
    longest: dict[SourcePicture, int] = {}
    usual: dict[int, int] = {}
    for picture in inputs:
        key = picture.key
        for length in range(len(key) - 1, -1, -1):
            if key[:length] in index:
                if only_numbers and not _is_count(key[length:]):
                    break
                longest[picture], usual[len(key)] = length, max(length, usual.get(len(key), 0))
                break
    # A target that no input names in full may be the true one of a longer name.
    lengths = {len(key) for key in index if isinstance(key, tuple)}
    return {
        picture: index[picture.key[:length]]
        for picture, length in longest.items()
        if length == usual[len(picture.key)] and (len(picture.key) not in lengths or picture.key[length][0].isdigit())
    }


def _is_count(words: Words) -> bool:
    """Whether the end of a name holds only numbers, or begins with a scale as x4m does."""
    return all(word[0].isdigit() for word in words) or (words[0] == "x" and "".join(words[1:2]).isdigit())


def _by_varying_part(inputs: list[SourcePicture], targets: list[SourcePicture]) -> Matches:
    """Words that all the names of one side share name that side, as in left_01 and right_01."""
    if len(inputs) < 2 or len(targets) < 2:
        return {}
    varying: dict[SourcePicture, Words] = {}
    for side in (inputs, targets):
        keys = [picture.words for picture in side]
        start, end = commonprefix(keys), len(commonprefix([key[::-1] for key in keys]))  # noqa: RUF071
        # A number in front counts scenes, and s1_01 is no partner of s2_01.
        skipped = next((place for place, word in enumerate(start) if word[0].isdigit()), len(start))
        varying |= {picture: picture.words[skipped : len(picture.words) - end] for picture in side}
    found = _by(lambda picture: varying[picture] or None, inputs, targets)
    return found if len(found) >= _MOST * max(len(inputs), len(targets)) else {}
