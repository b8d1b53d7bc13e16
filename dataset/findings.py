"""What a check has to say."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from twinshot.core.dataframes import dataframe
from twinshot.core.files import natural_key
from twinshot.core.pairs import PairTable

if TYPE_CHECKING:
    import pandas

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""
AGAINST = "against:"
"""Stands before the ids and files of the dataset that an audit is compared against."""


@dataclass(frozen=True)
class Finding:
    """One fault or remark, about some pairs or files."""

    check: str
    severity: Severity
    message: str
    """The cause, and what to do about it."""
    value: float | None = None
    """`None` where it could not be measured, which is never the same as 0."""
    unit: str = ""
    threshold: float | None = None
    ids: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """Relative to the source."""
    frame: Literal["input", "target", "closing"] | None = None
    """The frame of the pair that is at fault, if it is only one."""
    cause: str = ""
    """A fixed word for programs, where a check finds several kinds of fault."""
    decision: str = ""
    """The arguments of `twinshot decide OUT` that follow the message's advice, with {id} for the pair's id."""
    boxes: tuple[Box, ...] = ()
    """Where it is, in the input's pixels."""
    links: tuple[tuple[str, str], ...] = ()
    """Ids, two by two, of the pictures that show the evidence side by side."""
    is_general: bool = False
    """Whether it is about the dataset as a whole, although it names pairs."""
    ruling: Literal["dismissed", "confirmed", "kept", "dropped", "mended"] | None = None
    """What a person decided about it, or "mended" if the build has removed the fault."""

    @property
    def is_error(self) -> bool:
        """Whether it is an error that still counts."""
        return self.severity == "error" and self.ruling in (None, "confirmed")

    def with_command(self) -> Finding:
        """With the command for its decision at the end of its message, if it is about one pair and is still open."""
        if not self.decision or len(self.ids) != 1 or self.ruling:
            return self
        decision = self.decision.replace("{id}", shlex.quote(self.ids[0]), 1)
        message = f"{self.message} To do so, run `twinshot decide OUT {decision} --why TEXT`."
        return replace(self, message=message, decision=decision)


class Findings(list[Finding]):
    """A list of findings that can be turned into a table."""

    def to_dataframe(self) -> pandas.DataFrame:
        """A row for each finding."""
        columns = ("check", "severity", "ids", "files", "value", "unit", "threshold", "message", "ruling")
        return dataframe(({name: getattr(finding, name) for name in columns} for finding in self), columns)


def worst_first(findings: Iterable[Finding]) -> Findings:
    """Sorted by severity, check and id."""

    def key(finding: Finding) -> tuple[int, str, object]:
        return SEVERITIES.index(finding.severity), finding.check, natural_key(" ".join(finding.ids + finding.files))

    return Findings(sorted(findings, key=key))


def has_error(findings: Iterable[Finding]) -> bool:
    """Whether any is an error that no person has overruled."""
    return any(finding.is_error for finding in findings)


def stray_findings(table: PairTable) -> list[Finding]:
    """A finding for each file of a source that is in no pair."""
    kinds: list[tuple[str, Severity, dict[Path, str]]] = [
        ("unreadable", "error", table.unreadable),
        ("unpaired", "warning", table.unpaired),
    ]
    return [
        Finding(check, severity, f"{table.name(path)}: {why}", 1, "files", files=(table.name(path),))
        for check, severity, files in kinds
        for path, why in files.items()
    ]
