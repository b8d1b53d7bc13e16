"""Scenes that cross splits, or that another dataset shows too.

Links chain: if A matches B and B matches C, all three are one scene. A leak therefore says which pairs are linked
directly, and which link of the chain is the weakest, since one wrong link can tie many scenes together.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from twinshot.core.errors import some_of
from twinshot.core.naming import SPLITS
from twinshot.dataset.findings import AGAINST, Finding, Severity
from twinshot.dataset.scenes.grouping import CERTAIN_COVERAGE, join
from twinshot.dataset.scenes.images import Matches
from twinshot.dataset.scenes.scenes import Link, Scene, precedence

_UNIT = "matched features"
_NAMED_PAIRS, _SHOWN_LINKS = 10, 6
_REASONS = {"name": "the same scene name", "file": "the same file", "decision": "joined by a decision"}


def check_scenes(
    scenes: Sequence[Scene], digests: Mapping[str, tuple[str, str]], matches: Matches
) -> Iterator[Finding]:
    """A leak, or a note of repeated views, for each scene that has one. The arguments are as for `group_scenes`."""
    against: defaultdict[str, Matches] = defaultdict(list)
    for own, other, match in matches:
        if other.id.startswith(AGAINST):
            against[own.sha256].append((own, other, match))
    for scene in scenes:
        by_target = {digests[name][1]: name for name in reversed(scene.ids)}
        if scene.crosses_splits:
            yield _across_splits(scene, digests)
        elif len(by_target) > 1 and len({pair.track for pair in scene.pairs}) == 1:
            names = some_of(scene.ids, _NAMED_PAIRS)
            message = f"{names} are views of one scene. Keep them in one split, as a build does."
            yield _finding("duplicate", message, scene.ids, sorted(scene.links, key=_strength)[:_SHOWN_LINKS])
        foreign = [
            Link(name, other.id, "features", match)
            for target, name in by_target.items()
            for _, other, match in against[target]
        ]
        if foreign:
            yield _across_datasets(scene, foreign)


def describe_leak(scene: Scene, digests: Mapping[str, tuple[str, str]]) -> str:
    """Where the pairs of a scene that crosses splits are, and what links them."""
    return _places(scene) + _evidence_across_splits(scene, digests).text


@dataclass(frozen=True)
class _Evidence:
    direct: list[Link]
    """The strongest first."""
    chained: list[str]
    """The pairs that have no direct link."""
    weakest: tuple[Link, int] | None
    """If there are such pairs, the weakest link and the number of pairs that depend on it."""

    @property
    def shown(self) -> list[Link]:
        """The strongest direct links, the weakest of the rest, and the chain's weakest link."""
        direct = self.direct[:_SHOWN_LINKS] + self.direct[_SHOWN_LINKS:][-1:]
        return direct + ([self.weakest[0]] if self.weakest else [])

    @property
    def text(self) -> str:
        text = f" Linked directly: {some_of(list(map(_described, self.direct)), _SHOWN_LINKS)}." if self.direct else ""
        if self.weakest:
            link, behind = self.weakest
            depend = "1 pair depends" if behind == 1 else f"{behind} pairs depend"
            text += f" Linked only through other pairs: {some_of(self.chained, _NAMED_PAIRS)}."
            text += f" The weakest link is {_described(link)}, and {depend} on it."
        return text


def _places(scene: Scene) -> str:
    by_split = {split: [pair.id for pair in scene.pairs if pair.split == split] for split in SPLITS}
    places = "; ".join(f"{some_of(ids, _NAMED_PAIRS)} in {split}" for split, ids in by_split.items() if ids)
    return f"One scene is in several splits: {places}."


def _across_splits(scene: Scene, digests: Mapping[str, tuple[str, str]]) -> Finding:
    evidence, winner = (
        _evidence_across_splits(scene, digests),
        max((pair.split for pair in scene.pairs), key=precedence),
    )
    message = f"{_places(scene)}{evidence.text} Keep the scene in {winner} only, as a build does."
    if _strength(link := min(evidence.shown, key=_strength)) < CERTAIN_COVERAGE:
        message += f" If {link.first} and {link.second} show different places, record that with"
        message += " `twinshot decide OUT separate`."
    return _finding("leak", message, scene.ids, evidence.shown)


def _evidence_across_splits(scene: Scene, digests: Mapping[str, tuple[str, str]]) -> _Evidence:
    winner = max((pair.split for pair in scene.pairs), key=precedence)
    held_out = [pair.id for pair in scene.pairs if pair.split == winner]
    others = [pair.id for pair in scene.pairs if pair.split not in (None, winner)]
    direct = _direct_links(scene, {name: digests[name][1] or name for name in scene.ids})
    chained = [name for name in others if name not in direct]
    weakest = _weakest_link(scene.links, held_out, others) if chained else None
    return _Evidence(sorted(direct.values(), key=_strength, reverse=True), chained, weakest)


def _across_datasets(scene: Scene, foreign: list[Link]) -> Finding:
    others, direct = sorted({link.second for link in foreign}), sorted(foreign, key=_strength, reverse=True)
    same_file = join(scene.ids, ((link.first, link.second) for link in scene.links if link.by == "file"))
    linked = {same_file[link.first] for link in foreign}
    chained = [name for name in scene.ids if same_file[name] not in linked]
    weakest = _weakest_link([*scene.links, *foreign], others, scene.ids) if chained else None
    evidence = _Evidence(direct, chained, weakest)
    message = (
        f"The scene of {some_of(scene.ids, _NAMED_PAIRS)} is also in the other dataset, as "
        f"{some_of([name.removeprefix(AGAINST) for name in others], _NAMED_PAIRS)}."
        f"{evidence.text} Do not train on one and test on the other."
    )
    return _finding("leak", message, (*scene.ids, *others), evidence.shown)


def _direct_links(scene: Scene, targets: Mapping[str, str]) -> dict[str, Link]:
    """For each pair that is linked to one in a more protected split, the strongest such link, from that one."""
    rank = {pair.id: precedence(pair.split) for pair in scene.pairs}
    # A scene stores one link for a whole group: the pairs that share a target, a file or a name.
    groups: dict[str, Mapping[str, str]] = {"features": targets, "decision": {name: name for name in scene.ids}}
    for by in ("file", "name"):
        groups[by] = join(scene.ids, ((link.first, link.second) for link in scene.links if link.by == by))
    members = defaultdict(list)
    for by, group in groups.items():
        for name in scene.ids:
            members[by, group[name]].append(name)

    best: dict[str, Link] = {}
    by_groups = {(link.by, groups[link.by][link.first], groups[link.by][link.second]): link for link in scene.links}
    for (by, *ends), link in by_groups.items():
        for one, other in (ends, ends[::-1]):
            held_out = max(members[by, one], key=rank.__getitem__)
            for name in members[by, other]:
                if 0 <= rank[name] < rank[held_out] and (name not in best or _strength(link) > _strength(best[name])):
                    best[name] = replace(link, first=held_out, second=name)
    return best


def _weakest_link(links: Sequence[Link], start: Sequence[str], goals: Sequence[str]) -> tuple[Link, int]:
    """The weakest link on the strongest chains from `start` to the `goals`, and the number of goals that lie behind it.

    The chains form a maximum spanning tree, which Prim's method grows from `start`.
    """
    touching = defaultdict(list)
    for number, link in enumerate(links):
        touching[link.first].append((number, link.second))
        touching[link.second].append((number, link.first))
    weakest_before: dict[str, int | None] = {}
    waiting: list[tuple[float, int, str, int | None]] = [(-math.inf, -1, name, None) for name in sorted(start)]
    while waiting:
        *_, name, weakest = heapq.heappop(waiting)
        if name in weakest_before:
            continue
        weakest_before[name] = weakest
        for number, other in touching[name]:
            strength = _strength(links[number])
            is_weaker = weakest is None or strength < _strength(links[weakest])
            heapq.heappush(waiting, (-strength, number, other, number if is_weaker else weakest))
    behind = Counter(found for name in goals if (found := weakest_before[name]) is not None)
    number = min(behind, key=lambda number: (_strength(links[number]), -behind[number]))
    return links[number], behind[number]


def _strength(link: Link) -> float:
    """The share of the frame that matches, and a little for the number of features. Other links are certain."""
    if link.match:
        return link.match.coverage + 1e-6 * link.match.inliers
    return 3 if link.by == "file" else 2


def _described(link: Link) -> str:
    match = link.match
    why = f"{match.inliers} features over {match.coverage:.0%} of the frame" if match else _REASONS[link.by]
    return f"{link.first} with {link.second} ({why})"


def _finding(check: str, message: str, ids: tuple[str, ...], shown: Sequence[Link]) -> Finding:
    inliers = max((link.match.inliers for link in shown if link.match), default=None)
    links = {frozenset((link.first, link.second)): (link.first, link.second) for link in reversed(shown)}
    severity: Severity = "error" if check == "leak" else "note"
    return Finding(check, severity, message, inliers, _UNIT, ids=ids, links=tuple(links.values())[::-1])
