"""How well each metric agrees with the viewers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import kendalltau, pearsonr, spearmanr

from twinshot.challenge.board.ranking import STUDY, Row
from twinshot.challenge.measuring import Metric

_FEWEST = 3  # Two points always agree or disagree perfectly.


@dataclass(frozen=True)
class Agreement:
    """Correlations, signed so that 1 is agreement also where a lower value is better. `None` if not measurable."""

    metric: str
    entries: int
    spearman: float | None
    """Between the entries' means, on the scenes that were shown."""
    kendall: float | None
    pearson: float | None
    within_scenes: float | None
    """Spearman's within each scene, averaged."""


def agreements(rows: Sequence[Row], columns: Mapping[str, Metric]) -> list[Agreement]:
    """For each metric among `columns`, over the rows that have both it and the study's score."""

    def correlation(test: Callable[..., Any], pairs: Sequence[tuple[float, float]]) -> float | None:
        sides = np.array(pairs).T
        if len(pairs) < _FEWEST or min(np.ptp(sides, axis=1)) < 1e-9:
            return None
        return float(test(*sides).statistic)

    found = []
    for name, column in columns.items():
        if name == STUDY:
            continue
        seen = [row for row in rows if STUDY in row.by_scene and name in row.by_scene]
        scenes = list(dict.fromkeys(scene for row in seen for scene in row.by_scene[STUDY]))
        overall = [
            (column.sign * float(np.mean([row.by_scene[name][scene] for scene in scenes])), row.values[STUDY] or 0)
            for row in seen
        ]
        each = [
            correlation(
                spearmanr,
                [
                    (column.sign * row.by_scene[name][scene], row.by_scene[STUDY][scene])
                    for row in seen
                    if scene in row.by_scene[STUDY]
                ],
            )
            for scene in scenes
        ]
        within = [value for value in each if value is not None]
        spearman, kendall, pearson = (correlation(test, overall) for test in (spearmanr, kendalltau, pearsonr))
        found.append(Agreement(name, len(seen), spearman, kendall, pearson, float(np.mean(within)) if within else None))
    return found
