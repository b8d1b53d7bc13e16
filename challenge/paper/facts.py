"""What the release records about its own pairs, as the paper's tables and figures need it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from twinshot.calibration.monitor.passes import FOLDER, PANEL, REPORT, PassReport
from twinshot.calibration.panel.model import Panel
from twinshot.core.captures import FORMAT
from twinshot.core.degradations.profile import Figure
from twinshot.core.formats import read_versioned
from twinshot.dataset.exports.assessment import StoredAudit
from twinshot.dataset.release.release import Release, ReleasedPair

Item = TypeVar("Item")
_SMALLEST_RANGE = 0.1  # Of the largest value. One panel blurs all pairs alike, and the rest is the error of measuring.


@dataclass(frozen=True)
class Facts:
    """A release with its report. An export may have no report."""

    release: Release
    audit: StoredAudit | None

    def value(self, pair_id: str, name: str) -> float | None:
        """One of a pair's measurements, if it has it."""
        value = self._rows.get(pair_id, {}).get(name)
        return float(value) if isinstance(value, int | float) else None

    def colour(self, pair_id: str) -> dict[str, Any] | None:
        """The reading of the chart in a pair's target, if it has one."""
        report = self._rows.get(pair_id, {}).get("colour")
        return report if report and report.get("delta_e") is not None and report.get("patches") else None

    def varying(self, ids: Sequence[str]) -> list[Figure]:
        """The figures of the degradation that tell these pairs apart, the most telling first."""

        def varies(figure: Figure) -> bool:
            values = [value for name in ids if (value := self.value(name, figure.name)) is not None]
            return bool(values) and max(values) - min(values) > _SMALLEST_RANGE * max(map(abs, values))

        return list(filter(varies, self.release.recipe.profile.figures))

    def examples(self, count: int) -> list[ReleasedPair]:
        """Training pairs, spread evenly over the tracks and the range of the degradation."""
        training = [pair for pair in self.release.pairs if pair.split == "train"]
        leading = [figure.name for figure in self.varying([pair.id for pair in training])[:1]]
        training.sort(key=lambda pair: (pair.track, [self.value(pair.id, name) or 0 for name in leading]))
        return spread(training, count)

    @cached_property
    def leaking_scenes(self) -> set[str]:
        """The released scenes that the source had in several splits."""
        findings = self.audit.findings if self.audit else []
        ids = {
            name for found in findings if found.check == "leak" and found.ruling != "dismissed" for name in found.ids
        }
        return {pair.scene for pair in self.release.pairs if pair.id in ids}

    @cached_property
    def passes(self) -> list[tuple[PassReport, Panel | None]]:
        """The passes of a monitor rig, each with its measured panel."""
        return [
            (
                read_versioned(path, PassReport, FORMAT),
                Panel.load(path.with_name(PANEL)) if path.with_name(PANEL).is_file() else None,
            )
            for path in sorted((self.release.folder / FOLDER).glob(f"*/{REPORT}"))
        ]

    @cached_property
    def _rows(self) -> dict[str, dict[str, Any]]:
        return {row["id"]: row for row in self.audit.pairs} if self.audit else {}


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """The middle one of each of `count` equal parts. With fewer items, all of them."""
    count = min(count, len(items))
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]
