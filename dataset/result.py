"""What a build and an audit return."""

from dataclasses import dataclass
from pathlib import Path

from twinshot.baseline.scores import Verdict
from twinshot.core.naming import Split
from twinshot.dataset.findings import Finding, Findings, has_error
from twinshot.dataset.release.release import LeftOut


@dataclass(frozen=True)
class BuildResult:
    """The outcome of a build."""

    release: Path
    verdict: Verdict
    pairs: dict[Split, list[str]]
    """The ids kept, by split."""
    left_out: list[LeftOut]
    findings: list[Finding]
    """Errors first, with `to_dataframe()`."""
    report: Path
    table: Path
    """The table of pairs, to correct and build from."""
    remarks: list[str]
    tracks: dict[str, dict[Split, int]]
    """The number of pairs, by track and split."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", Findings(self.findings))


@dataclass(frozen=True)
class QaResult:
    """The outcome of an audit."""

    pairs: int
    scenes: int
    findings: Findings
    """Errors first."""
    report: Path
    remarks: list[str]

    @property
    def ok(self) -> bool:
        """Whether no error counts."""
        return not has_error(self.findings)
