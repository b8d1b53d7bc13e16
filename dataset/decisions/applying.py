"""Finding the pairs that decisions were made about, by their content, and working out what the decisions change."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from twinshot.core.errors import some_of
from twinshot.core.files import sha256_if_readable
from twinshot.core.naming import Role
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.dataset.decisions.decision import DIGEST_LENGTH, Decision
from twinshot.dataset.decisions.edits import Edits, SceneRulings
from twinshot.dataset.findings import AGAINST, Box, Finding


@dataclass
class Curation:
    """A table of pairs with the decisions applied. Pairs go by their present ids."""

    table: PairTable
    edits: dict[str, Edits] = field(default_factory=dict)
    dropped: dict[str, str] = field(default_factory=dict)
    """The reason, by a pair's id or a lone file's name."""
    scenes: SceneRulings = field(default_factory=SceneRulings)
    moved: dict[str, Decision] = field(default_factory=dict)
    """By id, the decisions that put a pair's scene in a split, oldest first."""
    applied: list[Decision] = field(default_factory=list)
    stale: list[Decision] = field(default_factory=list)
    """Those whose pictures have changed, or have left the source."""

    def rule(self, finding: Finding) -> Finding:
        """The finding, marked with what was decided about its pair or file."""
        if finding.is_general:
            return finding
        names = finding.ids or finding.files
        if names and all(name in self.dropped for name in names):
            return replace(finding, ruling="dropped")
        matched = {own for own, other in finding.links if other.startswith(AGAINST)}
        if finding.check == "leak" and matched and matched <= self.scenes.not_leaking:
            return replace(finding, ruling="dismissed")
        for name in finding.ids:
            edits = self.edits.get(name, Edits())
            # Keeping one pair does not excuse a fault that it shares with others.
            (finding,) = replace(edits, is_kept=edits.is_kept and len(finding.ids) == 1).rule([finding])
        return finding

    @property
    def remarks(self) -> list[str]:
        """What a run says about the decisions."""
        count = len(self.applied)
        remarks = [f"{count} decision{' was' if count == 1 else 's were'} applied."] if count else []
        if self.stale:
            listed = some_of([f"{decision.summary} [{decision.key}]" for decision in self.stale], 10)
            remarks.append(
                f"These decisions are stale, because their pictures have changed or left the source: {listed}. "
                "They were not applied. Decide again, and remove each with `twinshot decide OUT undo KEY`."
            )
        return remarks


def apply_decisions(
    table: PairTable, decisions: Sequence[Decision], runner: Runner, redacted: Mapping[str, Sequence[Box]]
) -> Curation:
    """Apply `decisions`, oldest first. `redacted` has, by id, the boxes that are blank in the source already."""
    edits = {
        name: Edits(redactions=tuple(("input", box) for box in boxes)) for name, boxes in redacted.items() if boxes
    }
    curation = Curation(table, edits)
    if decisions:
        curator = _Curator(curation, runner)
        for decision in decisions:
            curator.apply(decision)
        curator.finish()
    return curation


class _Curator:
    def __init__(self, curation: Curation, runner: Runner) -> None:
        self._curation, table = curation, curation.table
        self._pairs, self._unpaired = {pair.id: pair for pair in table.pairs}, dict(table.unpaired)
        self._lone = {table.name(path): path for path in (*table.unpaired, *table.unreadable)}
        paths = list({*self._lone.values(), *(path for pair in table.pairs for path in (pair.input, pair.target))})
        digests = runner.map("Finding the decided pairs", sha256_if_readable, paths)
        self._digests = {path: digest[:DIGEST_LENGTH] for path, digest in zip(paths, list(digests), strict=True)}
        self._names: defaultdict[frozenset[str], list[str]] = defaultdict(list)
        for name, path in self._lone.items():
            self._names[frozenset((self._digests[path], ""))].append(name)
        for pair in table.pairs:
            self._put(pair)
        self._boxes: defaultdict[str, list[Box]] = defaultdict(list)
        self._corners: dict[str, tuple[tuple[float, float], ...] | None] = {}

    def apply(self, decision: Decision) -> None:
        found = [self._find(name, pictures) for name, pictures in zip(decision.ids, decision.pictures, strict=True)]
        ids = tuple(name for name in found if name)
        if decision.action in ("redact", "chart"):
            is_applied = self._apply_to_files(decision)
        elif decision.action == "partner":
            is_applied = bool(found[0]) and self._give_partner(
                ids[0], decision.pictures[1][1] or decision.pictures[1][0]
            )
        else:
            enough = min(len(found), 2) if decision.action in ("join", "separate") else len(found)
            is_applied = len(ids) >= enough and self._apply_to_pairs(decision, ids)
        if is_applied:
            now = tuple(new or old for new, old in zip(found, decision.ids, strict=True))
            self._curation.applied.append(replace(decision, ids=now))
        else:
            self._curation.stale.append(decision)

    def finish(self) -> None:
        for name, pair in self._pairs.items():
            own: dict[Role, str] = {"input": self._digests[pair.input], "target": self._digests[pair.target]}
            if boxes := tuple((role, box) for role, digest in own.items() for box in self._boxes.get(digest, ())):
                self._edit(name, redactions=self._edits(name).redactions + boxes)
            if own["target"] in self._corners:
                self._pairs[name] = replace(pair, chart_corners=self._corners[own["target"]])
        for decision in self._curation.stale:
            # What had to be hidden is probably in the new picture too.
            for name in self._pairs.keys() & decision.ids if decision.action == "redact" else ():
                self._curation.dropped[name] = (
                    f"Its pictures have changed since it was redacted. Redact it again, and undo {decision.key}."
                )
        used = {path for pair in self._pairs.values() for path in (pair.input, pair.target)}
        unpaired = {path: why for path, why in self._unpaired.items() if path not in used}
        pairs = with_ids(self._pairs.values())
        self._curation.scenes.splits.update((pair.id, pair.split) for pair in pairs)
        self._curation.table = replace(self._curation.table, pairs=pairs, unpaired=unpaired)

    def _find(self, name: str, pictures: tuple[str, str]) -> str | None:
        """Of several copies of the pictures, the one that still has the name."""
        names = self._names.get(frozenset(pictures), [])
        return name if name in names else names[0] if names and any(pictures) else None

    def _put(self, pair: Pair) -> None:
        self._pairs[pair.id] = pair
        self._names[frozenset((self._digests[pair.input], self._digests[pair.target]))].append(pair.id)

    def _edits(self, name: str) -> Edits:
        return self._curation.edits.get(name, Edits())

    def _edit(self, name: str, **changes: object) -> None:
        self._curation.edits[name] = replace(self._edits(name), **changes)  # type: ignore[arg-type]

    def _apply_to_files(self, decision: Decision) -> bool:
        """These hold for every pair that has one of the files, such as the other tracks of a picture."""
        present, is_applied = set(self._digests.values()) - {""}, False
        for input_digest, target_digest in decision.pictures:
            if decision.box:
                self._boxes[input_digest].append(decision.box)
                self._boxes[target_digest].append(decision.target_box or decision.box)
            else:
                self._corners[target_digest] = decision.corners
            is_applied |= target_digest in present or (bool(decision.box) and input_digest in present)
        return is_applied

    def _give_partner(self, name: str, target_digest: str) -> bool:
        if not (
            targets := sorted(path for path, digest in self._digests.items() if digest and digest == target_digest)
        ):
            return False
        if old := self._pairs.get(name):
            self._unpaired[old.target] = "a decision gave its input another target. Pair it, or drop it."
            self._put(replace(old, target=targets[0], closing=None, chart_corners=None))
        else:
            new = Pair("", self._lone[name], targets[0])
            self._put(next(pair for pair in with_ids([*self._pairs.values(), new]) if pair.id not in self._pairs))
        return True

    def _apply_to_pairs(self, decision: Decision, ids: tuple[str, ...]) -> bool:
        curation, action = self._curation, decision.action
        if action != "drop" and not set(ids) <= self._pairs.keys():
            return False
        if action == "join":
            curation.scenes.joined.append(ids)
        elif action == "separate":
            curation.scenes.separated.append(ids)
        elif (action, decision.check) == ("dismiss", "leak"):
            curation.scenes.not_leaking.update(ids)
            return True
        for name, pictures in zip(ids, decision.pictures, strict=False):
            edits = self._edits(name)
            if decision.split:
                curation.moved.pop(name, None)
                curation.moved[name] = decision
            elif action == "drop":
                curation.dropped[name] = decision.why
            elif action == "keep":
                curation.dropped.pop(name, None)
                self._edit(name, is_kept=True)
            elif action in ("dismiss", "confirm"):
                self._edit(name, rulings=(*edits.rulings, (decision.check, f"{action}ed")))
            elif action == "crop":
                self._edit(name, crop=decision.box)
            elif decision.degrees:
                for role in [decision.frame] if decision.frame else ["input", "target"]:
                    self._edit(
                        name, **{f"{role}_turns": (getattr(edits, f"{role}_turns") + decision.degrees // 90) % 4}
                    )
            elif action == "swap":
                pair = self._pairs[name]
                if self._digests[pair.input] != pictures[0]:  # The source has been corrected since.
                    return False
                self._pairs[name] = replace(pair, input=pair.target, target=pair.input, chart_corners=None)
        return True
