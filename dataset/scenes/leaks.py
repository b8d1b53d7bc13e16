"""Scenes that cross splits, or that another dataset shows too."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from twinshot.core.naming import SPLITS
from twinshot.dataset.findings import AGAINST, Finding
from twinshot.dataset.scenes.images import Matches
from twinshot.dataset.scenes.scenes import Scene, precedence

_UNIT = "matched features"


def check_scenes(
    scenes: Sequence[Scene], digests: Mapping[str, tuple[str, str]], matches: Matches
) -> Iterator[Finding]:
    """A leak, or a note of repeated views, for each scene that has one. The arguments are as for `group_scenes`."""
    against: defaultdict[str, Matches] = defaultdict(list)
    for own, other, match in matches:
        if other.id.startswith(AGAINST):
            against[own.sha256].append((own, other, match))
    for scene in scenes:
        targets = dict.fromkeys(digests[name][1] for name in scene.ids)
        yield from _within(scene, len(targets))
        if found := [entry for target in targets for entry in against[target]]:
            yield _against(scene, found)


def _within(scene: Scene, targets: int) -> Iterator[Finding]:
    by_split = defaultdict(list)
    for pair in scene.pairs:
        by_split[pair.split].append(pair.id)
    inliers = max((link.match.inliers for link in scene.links if link.match), default=None)
    links = tuple((link.first, link.second) for link in scene.links)
    places = [f"{', '.join(by_split[split])} in {split}" for split in SPLITS if split in by_split]
    if len(places) > 1:
        winner = max(by_split, key=precedence)
        message = f"One scene is in several splits: {'; '.join(places)}. Keep it in {winner} only, as a build does."
        yield Finding("leak", "error", message, inliers, _UNIT, ids=scene.ids, links=links)
    elif targets > 1 and len({pair.track for pair in scene.pairs}) == 1:
        message = f"{', '.join(scene.ids)} are views of one scene. Keep them in one split, as a build does."
        yield Finding("duplicate", "note", message, inliers, _UNIT, ids=scene.ids, links=links)


def _against(scene: Scene, matches: Matches) -> Finding:
    others = sorted({other.id for _, other, _ in matches})
    message = (
        f"The scene of {', '.join(scene.ids)} is also in the other dataset, as "
        f"{', '.join(name.removeprefix(AGAINST) for name in others)}. Do not train on one and test on the other."
    )
    inliers, links = max(match.inliers for *_, match in matches), tuple((own.id, other.id) for own, other, _ in matches)
    return Finding("leak", "error", message, inliers, _UNIT, ids=(*scene.ids, *others), links=links)
