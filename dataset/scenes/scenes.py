"""Which pairs show one scene. Builds, audits and training all group their pairs here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from twinshot.core.naming import SPLITS, Split
from twinshot.core.pairs import Pair
from twinshot.dataset.decisions.edits import SceneRulings
from twinshot.dataset.release.privacy import is_site
from twinshot.dataset.scenes.grouping import ImageMatch, join
from twinshot.dataset.scenes.images import Matches


@dataclass(frozen=True)
class Link:
    """One reason why two pairs are in one scene."""

    first: str
    second: str
    by: Literal["name", "file", "features", "decision"]
    match: ImageMatch | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """Pairs that must share a split."""

    name: str
    pairs: list[Pair]
    links: list[Link]

    @property
    def ids(self) -> tuple[str, ...]:
        """Of its pairs."""
        return tuple(pair.id for pair in self.pairs)

    @property
    def crosses_splits(self) -> bool:
        """Whether the source declares more than one split for its pairs."""
        return len({pair.split for pair in self.pairs if pair.split}) > 1


def precedence(split: Split | None) -> int:
    """Test wins over validation, and validation over training."""
    return SPLITS.index(split) if split else -1


def group_scenes(
    pairs: Sequence[Pair],
    digests: Mapping[str, tuple[str, str]],
    matches: Matches,
    rulings: SceneRulings | None = None,
    *,
    may_name_sites: bool = False,
) -> list[Scene]:
    """Join pairs that have one scene name or one file, whose targets match, or that a person has joined.

    `digests` has the checksums of each pair's input and target, by id. A scene takes its given name, or else its first
    id. The name of a site in the field log is private, unless `may_name_sites` is set.
    """
    links = list(_links(pairs, digests, matches, rulings or SceneRulings()))
    group = join((pair.id for pair in pairs), ((link.first, link.second) for link in links))
    members, inside = defaultdict(list), defaultdict(list)
    for pair in pairs:
        members[group[pair.id]].append(pair)
    for link in links:
        inside[group[link.first]].append(link)

    given, used, scenes = {pair.scene.casefold() for pair in pairs}, set(), []
    for first_id, own in members.items():
        name = next((pair.scene for pair in own if pair.scene and (may_name_sites or not is_site(pair))), None)
        if name is None or name.casefold() in used:
            name = first_id
            while name.casefold() in given or name.casefold() in used:
                name += "+"
        used.add(name.casefold())
        scenes.append(Scene(name, own, inside[first_id]))
    return scenes


def _links(
    pairs: Sequence[Pair], digests: Mapping[str, tuple[str, str]], matches: Matches, rulings: SceneRulings
) -> Iterator[Link]:
    with_target, with_input, named = defaultdict(list), defaultdict(list), defaultdict(list)
    for pair in pairs:
        input_sha256, target_sha256 = digests[pair.id]
        with_input[input_sha256 or pair.id].append(pair.id)
        with_target[target_sha256 or pair.id].append(pair.id)
        if pair.scene:
            named[pair.scene.casefold()].append(pair.id)
    siblings = {name: ids for ids in with_target.values() for name in ids}

    for ids in (*with_target.values(), *with_input.values()):
        yield from (Link(ids[0], other, "file") for other in ids[1:])
    for ids in named.values():
        for place, name in enumerate(ids):
            allowed = (ids[at] for at in range(place) if not rulings.separates(siblings[ids[at]], siblings[name]))
            if first := next(allowed, None):
                yield Link(first, name, "name")
    for one, other, match in matches:
        # An image of another dataset, or of an earlier version, is in no scene here.
        ours, theirs = with_target.get(one.sha256), with_target.get(other.sha256)
        if ours and theirs and ours is not theirs and not rulings.separates(ours, theirs):
            yield Link(ours[0], theirs[0], "features", match)
    for joined in rulings.joined:
        yield from (Link(*both, "decision") for both in pairwise(name for name in joined if name in siblings))
