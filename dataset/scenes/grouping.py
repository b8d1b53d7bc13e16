"""Joining pictures into scenes."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from twinshot.core.progress import Runner
from twinshot.core.workers import parallel_map
from twinshot.dataset.scenes.features import Features
from twinshot.dataset.scenes.matching import Match, coverage, match_views
from twinshot.dataset.scenes.shortlist import shortlist

Member = TypeVar("Member", bound=Hashable)

_MIN_COVERAGE_UNWITNESSED = 0.2  # With too few other scenes to tell a prop from a place.
CERTAIN_COVERAGE = 0.45  # No prop or logo is that large.
_WITNESSES, _MIN_WITNESSES = 16, 3
_SHOWN_POINTS = 60


@dataclass(frozen=True)
class ImageMatch:
    """The evidence that two pictures, given by index, show one place."""

    first: int
    second: int
    inliers: int
    coverage: float
    mirrored: bool
    points: list[list[float]]
    """Some matches, as x and y in the first picture and in the second, from 0 to 1."""


def find_matches(
    pictures: Sequence[Features], runner: Runner, min_coverage: float, further: Iterable[tuple[int, int]] = ()
) -> list[ImageMatch]:
    """The pictures whose matched features cover at least `min_coverage` of a frame.

    Only those on the shortlist are compared, and the `further` pairs of indices.
    """
    candidates = sorted({*shortlist(pictures), *((min(both), max(both)) for both in further)})
    found = runner.map("Comparing scenes", lambda both: match_views(pictures[both[0]], pictures[both[1]]), candidates)
    matches = {both: match for both, match in zip(candidates, list(found), strict=True) if match}
    shares = {(a, b): coverage(pictures[a], pictures[b], match) for (a, b), match in matches.items()}
    certain = join(range(len(pictures)), (both for both, share in shares.items() if share >= CERTAIN_COVERAGE))

    def evidence(both: tuple[int, int]) -> ImageMatch | None:
        first, second = pictures[both[0]], pictures[both[1]]
        match, needed = matches[both], min_coverage
        if shares[both] < CERTAIN_COVERAGE:
            elsewhere = sorted(set(certain.values()) - {certain[both[0]], certain[both[1]]})
            witnesses = [pictures[index] for index in elsewhere[:: max(len(elsewhere) // _WITNESSES, 1)][:_WITNESSES]]
            match = _without_props(first, match, witnesses)
            needed = min_coverage if len(witnesses) >= _MIN_WITNESSES else max(min_coverage, _MIN_COVERAGE_UNWITNESSED)
        if (share := coverage(first, second, match)) < needed:
            return None
        points = np.hstack([first.points[match.first] / first.size, second.points[match.second] / second.size])
        shown = points[:: len(points) // _SHOWN_POINTS + 1].round(3).tolist()
        return ImageMatch(*both, len(points), share, match.mirrored, shown)

    return list(filter(None, parallel_map(evidence, [both for both, share in shares.items() if share >= min_coverage])))


def _without_props(picture: Features, match: Match, witnesses: list[Features]) -> Match:
    """Drop the matches on things that other scenes show too, such as a chart, a tripod or a logo."""
    matched = picture.select(match.first)
    elsewhere = [seen.first for witness in witnesses if (seen := match_views(matched, witness))]
    if len(elsewhere) < 2:
        return match
    prop = matched.points[np.unique(np.concatenate(elsewhere))]
    distance = np.linalg.norm(matched.points[:, None] - prop, axis=2).min(axis=1)
    return match.select(distance > 0.05 * picture.size.max())


def join(members: Iterable[Member], links: Iterable[tuple[Member, Member]]) -> dict[Member, Member]:
    """Each member's group, named by the earliest of the members that `links` connect it to."""
    order = {member: position for position, member in enumerate(members)}
    parent = {member: member for member in order}

    def root(member: Member) -> Member:
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    for link in links:
        earlier, later = sorted(map(root, link), key=order.__getitem__)
        parent[later] = earlier
    return {member: root(member) for member in order}
