"""What decisions change in the processing of one pair, and in the grouping of scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from twinshot.core.naming import Role, Split
from twinshot.dataset.findings import Box, Finding

FINAL_ERRORS = ("unreadable", "size")
"""Errors that leave nothing to release, so that no decision overrules them."""


@dataclass(frozen=True)
class Edits:
    """Boxes are in the pixels of the original files, before any turn."""

    input_turns: int = 0
    """Clockwise quarter turns."""
    target_turns: int = 0
    crop: Box | None = None
    """In the input."""
    redactions: tuple[tuple[Role, Box], ...] = ()
    rulings: tuple[tuple[str, Literal["dismissed", "confirmed"]], ...] = ()
    """By check; the last one counts."""
    is_kept: bool = False

    def rule(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings, each marked with what was decided about it."""
        rulings = dict(self.rulings)

        def marked(finding: Finding) -> Finding:
            is_error = finding.severity == "error"
            if is_error and finding.check in FINAL_ERRORS:
                return finding
            if is_error and self.is_kept:
                return replace(finding, ruling="kept")
            return replace(finding, ruling=rulings.get(finding.check, finding.ruling))

        return list(map(marked, findings))


@dataclass(frozen=True)
class SceneRulings:
    """What people have decided about scenes, by the ids of pairs."""

    joined: list[tuple[str, ...]] = field(default_factory=list)
    separated: list[tuple[str, ...]] = field(default_factory=list)
    """Pairs that show different places. A single id stands for that pair and any other."""
    not_leaking: set[str] = field(default_factory=set)
    """Pairs whose leak was dismissed. They lose their links to other splits, and keep the rest."""
    splits: dict[str, Split | None] = field(default_factory=dict)
    """The declared split of each pair."""

    def separates(self, first: Sequence[str], second: Sequence[str]) -> bool:
        """Whether two targets, each given as the ids of its pairs, were ruled to show different places."""
        both = {*first, *second}
        if both & self.not_leaking and len({self.splits.get(name) for name in both} - {None}) > 1:
            return True
        return any((bool({*ids} & {*first}) + bool({*ids} & {*second})) >= min(len(ids), 2) for ids in self.separated)
