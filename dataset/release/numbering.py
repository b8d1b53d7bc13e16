"""What entrants are given of the held-out splits, and under which numbers.

Releases of format 1 do not store their numbers, and stored submissions are named by them. So the numbers of a first
version must not change.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import natural_key
from twinshot.core.naming import SPLITS, Split, strip_role
from twinshot.core.pairs import Pair


class Numbering(NamedTuple):
    """How entrants know a pair."""

    number: str
    """Empty for a training pair."""
    is_offered: bool
    """Whether it is the one input of its scene that they get while the target is withheld."""


def number_pairs(
    pairs: Sequence[Pair], known: Mapping[str, Numbering] | None = None, used: Collection[str] = ()
) -> dict[str, Numbering]:
    """By id. Validation counts from 1001 and test from 2001, the offered pairs first.

    The pairs in `known` keep what they have, and no number in `used` is given again.
    """
    known, step, numbering = known or {}, _step(pairs), dict[str, Numbering]()
    taken = {int(number) for number in used} | _as_numbers(pair.id for pair in pairs)
    for thousands, split in enumerate(SPLITS):
        own = sorted((pair for pair in pairs if pair.split == split), key=lambda pair: natural_key(pair.id))
        if split == "train":
            numbering |= {pair.id: Numbering("", True) for pair in own}
            continue
        offered = _one_for_each_scene(own, {name for name in known if known[name].is_offered})
        free = (number for number in count(thousands * step + 1) if number not in taken)
        for pair in sorted(own, key=lambda pair: (pair.id not in offered, pair.track)):
            number = known[pair.id].number if pair.id in known else str(next(free))
            numbering[pair.id] = Numbering(number, pair.id in offered)
            taken.add(int(number))
    return numbering


def looks_like(pair_id: str, numbers: Collection[str]) -> bool:
    """Whether a file named after this id could be taken for one named after one of `numbers`."""
    return any(str(number) in numbers for number in _as_numbers([pair_id]))


def check_track(track: str | None, tracks: Iterable[str], where: object) -> None:
    """Raise `TwinshotError` if a track is asked for that is not among the `tracks` of `where`."""
    if track is not None and track not in (known := set(tracks)):
        choice = f"Choose from {', '.join(sorted(known))}" if any(known) else "It has no tracks, so leave --track out"
        raise TwinshotError(f"{where} has no track {track!r}. {choice}.")


def require_whole_tracks(pairs: Sequence[Pair], splits: Sequence[Split], track: str | None, where: object) -> None:
    """Raise `TwinshotError` if a track, or any track, has no pair in one of `splits` that the others fill."""
    filled = {(pair.track, pair.split) for pair in pairs}
    tracks = sorted({own for own, _ in filled if track in (None, own)})
    wanted = [split for split in splits if any(own == split for _, own in filled)]
    if empty := [
        f"{name or 'the unnamed track'} in {split}"
        for name in tracks
        for split in wanted
        if (name, split) not in filled
    ]:
        raise TwinshotError(
            f"{where} has no pair of {some_of(empty, 6)}, though another track has. Add the missing pairs and build "
            "again, or accept this with --unfinished."
        )


def _as_numbers(ids: Iterable[str]) -> set[int]:
    """The ids that are numbers, whatever zeros or role they have around them."""
    names = (strip_role(name)[0] for name in ids)
    return {int(name) for name in names if re.fullmatch(r"[0-9]+", name)}


def _step(pairs: Sequence[Pair]) -> int:
    """A power of ten at which no number can be taken for an id."""
    taken, counts, step = _as_numbers(pair.id for pair in pairs), Counter(pair.split for pair in pairs), 1000
    while max(counts["val"], counts["test"]) >= step or any(
        0 < number - step <= counts["val"] or 0 < number - 2 * step <= counts["test"] for number in taken
    ):
        step *= 10
    return step


def _one_for_each_scene(pairs: list[Pair], offered_before: set[str]) -> set[str]:
    """Scenes are dealt out to the tracks in turn, so that each track has some and no two show the same one."""
    chosen = {pair.id for pair in pairs} & offered_before
    dealt = Counter(pair.track for pair in pairs if pair.id in chosen)
    scenes = defaultdict(list)
    for pair in pairs:
        scenes[pair.scene].append(pair)
    for members in scenes.values():
        if not any(pair.id in chosen for pair in members):
            pair = min(members, key=lambda pair: dealt[pair.track])
            dealt[pair.track] += 1
            chosen.add(pair.id)
    return chosen
