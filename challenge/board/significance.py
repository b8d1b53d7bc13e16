"""Which of two entries is better: a paired test that suits the measure, with Holm's correction.

SciPy has the tests but not the correction. No test is a bootstrap, which would be far too narrow on five scenes.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from scipy import stats

ALPHA = 0.05
Method = Literal["t", "sign", "permutation"]
Outcome = Literal["better", "worse", "tied", "not_significant", "too_few"]
"""Of the first entry. It is "not_significant", and not "tied", if one entry won everywhere. It is "too_few" if no
result on so small a sample could have passed."""

METHODS: dict[Method, str] = {
    "t": "paired t tests over the scenes",
    "sign": "sign tests over the scenes",
    "permutation": "paired permutation tests over the viewers",
}
EQUAL = 1e-9
"""Scores that are closer than this differ only by rounding."""
_RESAMPLES, _RESAMPLES_PER_PAIR = 9999, 80
_BATCH_VALUES = 2_000_000


@dataclass(frozen=True)
class Comparison:
    """Two entries on one measure."""

    measure: str
    first: str
    second: str
    test: Method
    sample: int
    """The number of scenes, or of viewers for a permutation test."""
    wins: int
    losses: int
    """Of the first entry. The rest of the sample is equal."""
    difference: float
    """The first's value less the second's."""
    interval: tuple[float, float] | None
    """95%, for this comparison alone. Only a t test has one."""
    holm_interval: tuple[float, float] | None
    """At the level that Holm's procedure gives it, so that it leaves out 0 just when the two differ."""
    p: float | None
    holm_p: float | None
    outcome: Outcome

    @property
    def differs(self) -> bool:
        """Whether the test found a difference."""
        return self.outcome in ("better", "worse")

    @property
    def record(self) -> str:
        """Such as "won 4 of 5 scenes"."""
        unit = ("viewer" if self.test == "permutation" else "scene") + "s" * (self.sample != 1)
        verb, count = ("lost", self.losses) if self.losses > self.wins else ("won", self.wins)
        return f"{verb} {'with ' * (self.test == 'permutation')}{count} of {self.sample} {unit}"

    @property
    def verdict(self) -> str:
        """The outcome in words."""
        reasons = {"too_few": "too few to test", "not_significant": "not significant"}
        return f"{self.record}; {reasons[self.outcome]}" if self.outcome in reasons else self.outcome

    def reversed(self) -> "Comparison":
        """The same comparison, seen from the second entry."""
        opposites: dict[Outcome, Outcome] = {"better": "worse", "worse": "better"}
        return replace(
            self,
            first=self.second,
            second=self.first,
            wins=self.losses,
            losses=self.wins,
            difference=-self.difference,
            interval=self.interval and (-self.interval[1], -self.interval[0]),
            holm_interval=self.holm_interval and (-self.holm_interval[1], -self.holm_interval[0]),
            outcome=opposites.get(self.outcome, self.outcome),
        )


def compare(
    measure: str,
    values: Mapping[str, Mapping[str, float]] | Mapping[str, Mapping[int, float]],
    pairs: Sequence[tuple[str, str]],
    test: Method = "t",
    sign: int = 1,
) -> list[Comparison]:
    """One family of comparisons, in which a false difference has a chance of at most `ALPHA`.

    `values` are by entry, and then by scene or viewer. Pairs with no sample in common are passed over. `sign` is 1 if
    higher is better, and -1 otherwise.
    """
    pairs, gaps = _gaps(values, pairs)
    if not pairs:
        return []
    sizes, means = np.isfinite(gaps).sum(axis=1), np.nanmean(gaps, axis=1)
    wins, losses = (sign * gaps > 0).sum(axis=1), (sign * gaps < 0).sum(axis=1)
    leads = wins > losses if test == "sign" else sign * means > 0
    intervals: list[list[tuple[float, float] | None]] = [[None] * len(pairs)] * 2
    if test == "t":
        p, errors = _t_tests(gaps)
        can_pass = sizes > 1
    else:
        p = np.array(list(map(_sign_test, wins.tolist(), losses.tolist()))) if test == "sign" else _permute(gaps)
        can_pass = 2.0 ** (1 - sizes) * len(pairs) < ALPHA
    holm_p, holm_levels = _holm(p)
    if test == "t":
        intervals = [_t_intervals(means, errors, sizes, level) for level in (ALPHA, holm_levels)]

    def outcome(row: int) -> Outcome:
        if holm_p[row] < ALPHA:
            return "better" if leads[row] else "worse"
        if not can_pass[row]:
            return "too_few"
        return "not_significant" if sizes[row] in (wins[row], losses[row]) else "tied"

    return [
        Comparison(
            measure,
            first,
            second,
            test,
            int(sizes[row]),
            int(wins[row]),
            int(losses[row]),
            float(means[row]),
            intervals[0][row],
            intervals[1][row],
            float(p[row]) if sizes[row] > 1 else None,
            float(holm_p[row]) if sizes[row] > 1 else None,
            outcome(row),
        )
        for row, (first, second) in enumerate(pairs)
    ]


def _gaps(
    values: Mapping[str, Mapping[str, float]] | Mapping[str, Mapping[int, float]], pairs: Sequence[tuple[str, str]]
) -> tuple[list[tuple[str, str]], np.ndarray]:
    """The pairs that can be compared, and their differences as (pairs, sample), with NaN for none."""
    known: dict[str, dict[Hashable, float]] = {name: dict(own.items()) for name, own in values.items()}
    units = list(dict.fromkeys(unit for own in known.values() for unit in own))
    rows = {name: np.array([own.get(unit, np.nan) for unit in units], float) for name, own in known.items()}
    usable = [(first, second) for first, second in pairs if known.get(first, {}).keys() & known.get(second, {}).keys()]
    gaps = np.array([rows[first] - rows[second] for first, second in usable])
    return usable, np.where(np.abs(gaps) < EQUAL, 0, gaps)


def _t_tests(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two-sided p and the standard error of each row. All entries have a metric on the same scenes."""
    if gaps.shape[1] < 2:
        return np.ones(len(gaps)), np.zeros(len(gaps))
    # SciPy refuses a row without spread. Its p is the limit of the others': 0, unless the entries are equal.
    varies = np.ptp(gaps, axis=1) > EQUAL
    p, errors = np.where(gaps.any(axis=1), 0.0, 1.0), np.zeros(len(gaps))
    if varies.any():
        p[varies], errors[varies] = stats.ttest_1samp(gaps[varies], 0, axis=1).pvalue, stats.sem(gaps[varies], axis=1)
    return p, errors


def _t_intervals(
    means: np.ndarray, errors: np.ndarray, sizes: np.ndarray, levels: float | np.ndarray
) -> list[tuple[float, float] | None]:
    if sizes.min() < 2:
        return [None] * len(means)
    lows, highs = ((means + errors * end).tolist() for end in stats.t.interval(1 - levels, sizes - 1))
    return list(zip(lows, highs, strict=True))


@cache
def _sign_test(wins: int, losses: int) -> float:
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def _permute(gaps: np.ndarray) -> np.ndarray:
    """The two-sided p of each row's sum, if each viewer's gap could as well have had the other sign.

    It is exact up to 13 viewers. Beyond, there are enough seeded draws for Holm's strictest level to be reached.
    """
    if gaps.shape[1] < 2:
        return np.ones(len(gaps))
    # Whole numbers, so that rounding cannot tell two equal sums apart.
    whole = np.round(np.nan_to_num(gaps) * 720_720)
    return np.asarray(
        stats.permutation_test(
            (whole,),
            np.sum,
            permutation_type="samples",
            vectorized=True,
            n_resamples=max(_RESAMPLES, _RESAMPLES_PER_PAIR * len(gaps)),
            batch=max(_BATCH_VALUES // gaps.size, 1),
            axis=1,
            random_state=0,
        ).pvalue
    )


def _holm(p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each adjusted p, and the level at which it was tested."""
    order, divisors = np.argsort(p, kind="stable"), np.arange(len(p), 0, -1)
    adjusted = np.maximum.accumulate(p[order] * divisors).clip(max=1)
    # The procedure stops at its first failure, and so does the widening of the levels.
    levels = ALPHA / np.maximum(divisors, (adjusted >= ALPHA).sum())
    back = np.argsort(order)
    return adjusted[back], levels[back]
