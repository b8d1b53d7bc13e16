"""What a check has to say."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from twinshot.core.files import natural_key
from twinshot.core.pairs import PairTable

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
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


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    def key(finding: Finding) -> tuple[int, str, object]:
        return SEVERITIES.index(finding.severity), finding.check, natural_key(" ".join(finding.ids + finding.files))

    return sorted(findings, key=key)


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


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
