"""Dealing scenes into training, validation and test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import SPLITS, Split
from twinshot.core.pairs import Pair
from twinshot.core.recipe import SplitRecipe

MIN_SCENES = 3
_MAX_GROUPS = 200


def assign_splits(sizes: Mapping[str, int], fixed: Mapping[str, Split], recipe: SplitRecipe) -> dict[str, Split]:
    """The split of each scene, from its number of pairs. Scenes in `fixed` stay where they are.

    Counts that add up to the number of pairs are met exactly where whole scenes allow; any others are a ratio.
    """
    share = sum(sizes.values()) / sum(recipe.sizes)
    wanted = {
        split: max(round(size * share), 1) if size else 0 for split, size in zip(SPLITS, recipe.sizes, strict=True)
    }
    splits = dict(fixed)
    held: Counter[Split] = Counter()
    for scene, split in fixed.items():
        held[split] += sizes[scene]
    # Ranking by a hash keeps a scene's place in the draw whatever else is in it.
    free = sorted(
        sizes.keys() - fixed.keys(), key=lambda scene: hashlib.sha256(f"{recipe.seed} {scene}".encode()).digest()
    )

    for split in SPLITS[:0:-1]:
        spare = len(free) - sum(1 for later in SPLITS[: SPLITS.index(split)] if wanted[later] and not held[later])
        chosen = _filling(free, sizes, wanted[split] - held[split])
        if not chosen and wanted[split] and not held[split]:
            chosen = sorted(free, key=sizes.__getitem__)[:1]
        splits |= dict.fromkeys(chosen[: max(spare, 0)], split)
        free = [scene for scene in free if scene not in splits]
    return splits | dict.fromkeys(free, "train")


def assign_balanced_splits(
    sizes: Mapping[str, int], groups: Mapping[str, str], fixed: Mapping[str, Split], recipe: SplitRecipe
) -> dict[str, Split]:
    """As `assign_splits`, but each group of scenes, such as a source, gets its own share of every split.

    Groups too small for one pair in each split are dealt one after another, so that together they get their share.
    """
    members = defaultdict(list)
    for scene in sizes:
        members[groups[scene]].append(scene)
    smallest_share = min(filter(None, recipe.sizes)) / sum(recipe.sizes)
    splits, pool = dict(fixed), dict[str, int]()
    for _, scenes in sorted(members.items()):
        own = {scene: sizes[scene] for scene in scenes}
        if len(own) < MIN_SCENES or not round(sum(own.values()) * smallest_share):
            own = pool = pool | own
        splits |= assign_splits(own, {scene: splits[scene] for scene in own if scene in splits}, recipe)
    wanted = {split for split, size in zip(SPLITS, recipe.sizes, strict=True) if size}
    return splits if wanted <= set(splits.values()) else assign_splits(sizes, fixed, recipe)


def balance_groups(scenes: Mapping[str, Sequence[Pair]], column: str) -> dict[str, str]:
    """Each scene's value in the column by which the split is balanced: that of its first pair."""
    key = "_".join(column.lower().replace("-", " ").split())
    rows = {
        name: {"source": first.source, "track": first.track, **dict(first.log + first.extra)}
        for name, (first, *_) in scenes.items()
    }
    if key and key not in (known := {column for row in rows.values() for column in row}):
        raise TwinshotError(
            f"`split.balance` is {column!r}, but the source has no such column. Choose from {', '.join(sorted(known))}."
        )
    groups = {name: row.get(key, "").casefold() for name, row in rows.items()}
    if (count := len(set(groups.values()))) > _MAX_GROUPS:
        raise TwinshotError(
            f"`split.balance` is {column!r}, which has {count:,} different values. The limit is {_MAX_GROUPS}. "
            "Give a column with fewer."
        )
    return groups


def _filling(scenes: list[str], sizes: Mapping[str, int], room: int) -> list[str]:
    """Scenes that fill as much of `room` as any can, favouring the earlier ones."""
    if room <= 0:
        return []
    # Bit n of reachable[i] says that the scenes from i on can make up exactly n pairs.
    reachable = [1]
    for scene in reversed(scenes):
        reachable.append((reachable[-1] | reachable[-1] << sizes[scene]) & ((2 << room) - 1))
    reachable.reverse()
    left, chosen = reachable[0].bit_length() - 1, []
    for scene, rest in zip(scenes, reachable[1:], strict=True):
        if sizes[scene] <= left and rest >> (left - sizes[scene]) & 1:
            chosen.append(scene)
            left -= sizes[scene]
    return chosen
