"""Which pairs a release keeps, and in which split."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.naming import Split
from twinshot.core.pairs import Pair
from twinshot.dataset.audit import Audit
from twinshot.dataset.decisions.edits import Edits
from twinshot.dataset.release.history import HistoryEntry
from twinshot.dataset.release.release import LeftOut, Move
from twinshot.dataset.scenes.scenes import Scene, precedence
from twinshot.dataset.scenes.splitting import MIN_SCENES, assign_balanced_splits, balance_groups

Released = Mapping[str, Sequence[HistoryEntry]]
"""For each pair's id, the pairs of earlier versions that show its place."""
_RESPLIT = "A new split was asked for."


@dataclass(frozen=True)
class Selection:
    """The outcome of splitting."""

    pairs: list[Pair]
    """Those that are kept, each with its scene's name and its split."""
    left_out: list[LeftOut]
    moves: list[Move]
    moved: dict[HistoryEntry, Split]
    """The new split of each earlier pair that these moves concern."""


def select(audit: Audit, released: Released, *, resplit: bool = False) -> Selection:
    """Leave out the pairs with errors and those that leak, and give each scene a split.

    A released scene keeps its split, unless a decision moves it or `resplit` is set. If the source says otherwise,
    `TwinshotError` is raised.
    """
    left_out = _with_errors(audit)
    kept: dict[str, list[Pair]] = {}
    fixed: dict[str, Split] = {}
    reasons: dict[str, str] = {}
    for scene in audit.scenes:
        if not (sound := [pair for pair in scene.pairs if pair.id not in left_out]):
            continue
        if decided := [decision for name, decision in audit.curation.moved.items() if name in scene.ids]:
            split, reasons[scene.name] = decided[-1].split, decided[-1].why
        else:
            split, leaking = _settle(scene, sound, {} if resplit else released)
            # A pair that a person keeps goes with its scene, if it was never released.
            staying = {pair.id for pair in sound if audit.curation.edits.get(pair.id, Edits()).is_kept}
            staying -= {name for name in staying if any(entry.split != split for entry in released.get(name, ()))}
            left_out |= {entry.name: entry for entry in leaking if entry.name not in staying}
            reasons |= {scene.name: _RESPLIT} if resplit else {}
        if sound := [pair for pair in sound if pair.id not in left_out]:
            kept[scene.name] = sound
            fixed |= {scene.name: split} if split else {}

    omitted = [*(left_out.pop(name) for name in audit.pairs if name in left_out), *left_out.values()]
    _require_scenes(len(kept), omitted)
    sizes = {name: len(pairs) for name, pairs in kept.items()}
    splits = assign_balanced_splits(sizes, balance_groups(kept, audit.recipe.split.balance), fixed, audit.recipe.split)
    placed = {pair.id: replace(pair, scene=name, split=splits[name]) for name, pairs in kept.items() for pair in pairs}

    moves, moved = [], dict[HistoryEntry, Split]()
    for scene in (scene for scene in audit.scenes if scene.name in reasons and scene.name in kept):
        new, by_old = splits[scene.name], defaultdict(list)
        for entry in dict.fromkeys(entry for name in scene.ids for entry in released.get(name, ())):
            if entry.split != new:
                moved[entry] = new
                by_old[entry.split].append(entry.id)
        moves += [Move(tuple(ids), old, new, audit.recipe.version, reasons[scene.name]) for old, ids in by_old.items()]
    return Selection([placed[name] for name in audit.pairs if name in placed], omitted, moves, moved)


def _with_errors(audit: Audit) -> dict[str, LeftOut]:
    """The dropped pairs, those with an error of their own, and the files that are in no pair."""
    left_out = {name: LeftOut(name, "decision", why) for name, why in audit.curation.dropped.items()}
    for finding in audit.findings:
        if finding.ids and finding.is_error and finding.check != "leak" and not finding.is_general:
            left_out.setdefault(finding.ids[0], LeftOut(finding.ids[0], finding.check, finding.message))
    for check, files in (("unreadable", audit.table.unreadable), ("unpaired", audit.table.unpaired)):
        for path, why in files.items():
            left_out.setdefault(name := audit.table.name(path), LeftOut(name, check, why))
    return left_out


def _settle(scene: Scene, sound: list[Pair], released: Released) -> tuple[Split | None, list[LeftOut]]:
    """The split that the history or the source gives a scene, and the pairs that would leak if they stayed."""
    was = {name: {entry.split for entry in released.get(name, ())} for name in scene.ids}
    before, ids = set[Split]().union(*was.values()), some_of(scene.ids, 10)
    declared = max((pair.split for pair in sound), key=precedence)
    split = max(before, key=precedence, default=declared)
    move = f"`twinshot decide OUT move {sound[0].id} --split {{}} --why TEXT`"
    if len(before) > 1 and not any(link.by == "decision" for link in scene.links):
        raise TwinshotError(
            f"{ids} show one scene, but were released in {' and '.join(sorted(before))}. Remove the pair that joins "
            f"them, move the scene with {move.format('NAME')}, or ask for a new split with --resplit."
        )
    # A declared leak stays settled as it was, also while the pair that settled it is left out.
    is_declared = any(pair.split == split for pair in scene.pairs) and precedence(split) >= precedence(declared)
    if declared and not is_declared and declared not in before:
        raise TwinshotError(
            f"The scene of {ids} was released in {split}, and the source now puts it in {declared}. Put its pairs in "
            f"{split}, move the scene with {move.format(declared)}, or ask for a new split with --resplit."
        )
    elsewhere = {pair.id: ({pair.split} | was[pair.id]) - {None, split} for pair in scene.pairs}
    winners = some_of([pair.id for pair in scene.pairs if not elsewhere[pair.id]], 10) or "an earlier pair"
    return split, [
        LeftOut(
            pair.id,
            "leak",
            f"It is in {min(map(str, elsewhere[pair.id]))}, but shows the scene of {winners} in {split}.",
        )
        for pair in sound
        if elsewhere[pair.id]
    ]


def _require_scenes(count: int, left_out: list[LeftOut]) -> None:
    if count < MIN_SCENES:
        reasons = "".join(f"\n  {entry.name} ({entry.check}): {entry.reason}" for entry in left_out[:10])
        raise TwinshotError(
            f"The source has {count} sound scene{'' if count == 1 else 's'}, and a release needs at least three: one "
            f"each for training, validation and test. Add scenes.{' Left out were:' if reasons else ''}{reasons}"
        )
