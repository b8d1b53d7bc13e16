"""From votes to scores: screening viewers, mean opinion scores, and Bradley–Terry scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from twinshot.challenge.study.store import VOTES, Mode, Store, Viewer, Vote
from twinshot.core.dataframes import dataframe
from twinshot.core.errors import TwinshotError

if TYPE_CHECKING:
    import pandas

ADVISED_VIEWERS = 15
PRIOR = 0.05
"""The weight of the squared Bradley–Terry scores, which keeps an entry that never lost from scoring infinity."""
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Opinion:
    """What the viewers think of one entry."""

    name: str
    score: float
    interval: tuple[float, float] | None
    """95%; `None` with a single viewer."""
    votes: int
    by_picture: dict[str, float]
    """The mean rating, or the share of choices won."""
    digests: dict[str, str]
    """Of the pictures that were shown."""
    by_viewer: dict[int, float]
    """The same mean for each viewer who counts, by the viewer's number."""


@dataclass(frozen=True)
class Opinions:
    """The scores of a viewer study."""

    mode: Mode
    scores: list[Opinion]
    """The best first."""
    viewers: int
    """Those who count."""
    rejected: list[int]
    """By the order in which they joined, from 1. Names stay in the study's own file."""
    votes: int
    simulated: bool
    remarks: list[str]
    unfinished: list[int]
    """Those who do not count, since they have answered less than half of their trials."""

    def to_dataframe(self) -> pandas.DataFrame:
        """A row for each entry: name, score, low and high (the 95% interval), and votes."""
        rows = (
            {"name": opinion.name, "score": opinion.score, "votes": opinion.votes}
            | dict(zip(("low", "high"), opinion.interval or (np.nan, np.nan), strict=True))
            for opinion in self.scores
        )
        return dataframe(rows, ("name", "score", "low", "high", "votes"))


@dataclass(frozen=True)
class Screening:
    """Which viewers count. `unfinished` and `rejected` hold viewers' numbers."""

    viewers: list[Viewer]
    unfinished: list[int]
    rejected: list[int]
    votes: list[Vote]
    """Of those who count."""


def screen_study(store: Store) -> Screening:
    """Leave out the viewers who have answered less than half of their trials, and screen the others."""
    viewers = store.viewers()
    unfinished = [own.number for own in viewers if 2 * (own.done - own.practice) < own.total - own.practice]
    counted = {viewer.number for viewer in viewers} - set(unfinished)
    votes, rejected = [vote for vote in store.votes() if vote.viewer in counted], []
    if votes:
        numbers, _, table = _score_table(votes)
        rejected = [number for number, is_out in zip(numbers, screen_viewers(table), strict=True) if is_out]
    return Screening(viewers, unfinished, rejected, [vote for vote in votes if vote.viewer not in rejected])


def read_opinions(folder: Path) -> Opinions:
    """The scores of the study in `folder`, from its votes so far."""
    store = Store(folder)
    screening = screen_study(store)
    if not (votes := screening.votes):
        raise TwinshotError(
            f"{folder} has no votes that count yet. A viewer counts after answering half of the trials that follow "
            "the practice. Let viewers take part first."
        )
    stimuli = {stimulus.id: stimulus for stimulus in store.stimuli}
    viewers, seen, table = _score_table(votes)
    columns = defaultdict(list)
    for column, stimulus in enumerate(seen):
        columns[str(stimuli[stimulus].entry)].append(column)
    names = list(columns)
    if store.mode == "rating":
        scores, intervals = zip(*(_mean_opinion(table[:, columns[name]]) for name in names), strict=True)
    else:
        sides = np.array(
            [[names.index(str(stimuli[side or 0].entry)) for side in (vote.first, vote.second)] for vote in votes]
        )
        groups = [np.array([vote.viewer for vote in votes]), np.array([stimuli[vote.first].scene for vote in votes])]
        scores, intervals = _choices(sides, np.array([vote.value for vote in votes]), groups, len(names))

    shown = [stimuli[side].entry for vote in votes for side in (vote.first, vote.second) if side is not None]
    opinions = [
        Opinion(
            name,
            float(score),
            interval,
            shown.count(name),
            {stimuli[seen[column]].picture: float(np.nanmean(table[:, column])) for column in columns[name]},
            {stimulus.picture: stimulus.digest for stimulus in store.stimuli if stimulus.entry == name},
            {
                viewer: float(np.nanmean(own))
                for viewer, own in zip(viewers, table[:, columns[name]], strict=True)
                if np.isfinite(own).any()
            },
        )
        for name, score, interval in zip(names, scores, intervals, strict=True)
    ]
    remarks = []
    if len(viewers) < ADVISED_VIEWERS:
        remarks.append(f"BT.500 asks for at least {ADVISED_VIEWERS} viewers, and the study has {len(viewers)}.")
    if unseen := {stimulus.entry for stimulus in store.stimuli if stimulus.entry} - set(names):
        remarks.append(f"No vote is in yet for {', '.join(sorted(unseen))}.")
    opinions.sort(key=lambda opinion: -opinion.score)
    return Opinions(
        store.mode,
        opinions,
        len(viewers),
        screening.rejected,
        len(votes),
        store.simulated,
        remarks,
        screening.unfinished,
    )


def _score_table(votes: Sequence[Vote]) -> tuple[list[int], list[int], np.ndarray]:
    """The viewers, the stimuli, and each one's mean score of each as (viewers, stimuli), with NaN for none."""
    given = defaultdict(list)
    for vote in votes:
        given[vote.viewer, vote.first].append(vote.value)
        if vote.second is not None:
            given[vote.viewer, vote.second].append(1 - vote.value)
    viewers, seen = (sorted(set(keys)) for keys in zip(*given, strict=True))
    table = np.full((len(viewers), len(seen)), np.nan)
    rows, columns = (
        np.searchsorted(known, keys) for known, keys in zip((viewers, seen), zip(*given, strict=True), strict=True)
    )
    table[rows, columns] = [sum(values) / len(values) for values in given.values()]
    return viewers, seen, table


def screen_viewers(table: np.ndarray) -> np.ndarray:
    """Whom ITU-R BT.500 rejects: those often far off, on both sides. `table` is (viewers, stimuli), NaN for none."""
    gaps = table - np.nanmean(table, axis=0)
    counts = np.isfinite(table).sum(axis=0)
    variance = np.nanmean(gaps**2, axis=0)
    varies = variance > 1e-12
    kurtosis = np.nanmean(gaps**4, axis=0) / np.where(varies, variance, 1) ** 2
    deviation = np.sqrt(variance * counts / np.maximum(counts - 1, 1))
    bound = np.where(varies, np.where((kurtosis >= 2) & (kurtosis <= 4), 2, np.sqrt(20)) * deviation, np.inf)
    above, below = (gaps >= bound).sum(axis=1), (gaps <= -bound).sum(axis=1)
    rejected = (above + below > 0.05 * np.isfinite(table).sum(axis=1)) & (np.abs(above - below) < 0.3 * (above + below))
    return rejected & ~rejected.all()


def bradley_terry(wins: np.ndarray) -> np.ndarray:
    """Scores with a mean of 0, from how often each row's entry beat each column's. P(i wins) = logistic(sᵢ − sⱼ)."""
    scores, games = np.zeros(len(wins)), wins + wins.T
    for _ in range(200):
        chances = expit(scores[:, None] - scores)
        slope = (wins - games * chances).sum(axis=1) - 2 * PRIOR * scores
        weights = games * chances * (1 - chances)
        step = np.linalg.solve(np.diag(weights.sum(axis=1) + 2 * PRIOR) - weights, slope)
        scores += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-9:
            break
    return scores


def _mean_opinion(ratings: np.ndarray) -> tuple[float, tuple[float, float] | None]:
    """From one entry's (viewers, pictures). The interval is Student's over the viewers, cut to the rating scale."""
    from scipy import stats

    score = float(np.nanmean(ratings, axis=0).mean())
    own = np.nanmean(ratings[np.isfinite(ratings).any(axis=1)], axis=1)
    if len(own) < 2:
        return score, None
    ends = score + stats.sem(own) * np.array(stats.t.interval(_CONFIDENCE, len(own) - 1))
    low, high = ends.clip(min(VOTES["rating"]), max(VOTES["rating"])).tolist()
    return score, (low, high)


def _choices(
    sides: np.ndarray, shares: np.ndarray, groups: list[np.ndarray], count: int
) -> tuple[tuple[float, ...], tuple[tuple[float, float] | None, ...]]:
    """Scores and intervals. The variance is a jackknife's over the viewers, plus one's over the scenes."""
    from scipy import stats

    def fit(chosen: np.ndarray) -> np.ndarray:
        wins, (first, second) = np.zeros((count, count)), sides[chosen].T
        np.add.at(wins, (first, second), shares[chosen])
        np.add.at(wins, (second, first), 1 - shares[chosen])
        return bradley_terry(wins)

    scores, squares = fit(np.ones(len(shares), bool)), np.zeros(count)
    if len(set(groups[0])) < 2:
        return tuple(scores), (None,) * count
    for group in groups:
        if len(members := np.unique(group)) > 1:
            variance = (len(members) - 1) * np.var([fit(group != member) for member in members], axis=0)
            squares += stats.t.interval(_CONFIDENCE, len(members) - 1)[1] ** 2 * variance
    lows, highs = ((scores + sign * np.sqrt(squares)).tolist() for sign in (-1, 1))
    return tuple(scores), tuple(zip(lows, highs, strict=True))
