"""Ordering entries by a declared rule, and finding the places that the data cannot tell apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product

from scipy.stats import rankdata

from twinshot.challenge.board.significance import EQUAL, Comparison, Method, compare
from twinshot.challenge.measuring import METRICS, Metric
from twinshot.core.errors import TwinshotError

STUDY, MEAN_RANK = "study", "mean_rank"
Rule = list[list[str]]
"""Steps, each of which breaks the ties of the one before. A step of several measures is the mean of their ranks."""


@dataclass
class Row:
    """An entry on the leaderboard."""

    name: str
    kind: str
    """ranked, unranked or reference."""
    values: dict[str, float | None]
    """By measure."""
    by_scene: dict[str, dict[str, float]]
    """By measure and scene. For a study of choices, it is the share of choices won."""
    runtime_s: float | None = None
    """For each picture."""
    training_time: str | None = None
    device: str | None = None
    ensemble: str | None = None
    extra_data: bool | None = None
    description: str | None = None
    flags: list[str] = field(default_factory=list)
    place: int | None = None
    places: tuple[int, int] | None = None
    """The best and the worst place that the tests leave open. `None` if the sample is too small for any test."""
    tied_with: list[str] = field(default_factory=list)
    ranks: dict[str, int] = field(default_factory=dict)
    """On each measure, among the ranked entries."""
    note: str | None = None
    """Why its place is open although it is not tied, such as "against b: won 5 of 5 scenes; too few to test"."""
    by_viewer: dict[int, float] = field(default_factory=dict)
    """Its mean score from each viewer of the study."""

    @property
    def could_be(self) -> str:
        """`places` as text, such as "1–3"."""
        return "–".join(map(str, dict.fromkeys(self.places or ())))


def parse_rule(text: str, *, with_study: bool) -> Rule:
    """The rule that a user typed, such as "psnr+ssim,lpips"."""
    rule = [[name.strip().lower() for name in step.split("+")] for step in text.split(",")]
    for name in (name for step in rule for name in step):
        if name in METRICS and not METRICS[name].sees_target:
            raise TwinshotError(
                f"{METRICS[name].title} never sees the target, and in NTIRE 2020 the unprocessed input won on it. "
                "Show it, but rank by another measure."
            )
        if name == STUDY and not with_study:
            raise TwinshotError("Ranking by the study needs its votes. Give its folder with --study.")
        if name not in (*METRICS, STUDY):
            choices = ", ".join(name for name, metric in METRICS.items() if metric.sees_target)
            raise TwinshotError(
                f"Entries cannot be ranked by {name!r}. Join {choices} or study with a comma or a plus."
            )
    return rule


def describe_rule(rule: Rule, columns: Mapping[str, Metric]) -> str:
    """The rule in words."""
    steps = [" and ".join(columns[name].title for name in step) for step in rule]
    return ", then ".join(
        f"the mean of the ranks on {words}" if step[1:] else words for step, words in zip(rule, steps, strict=True)
    )


def deciding_measure(rule: Rule) -> str:
    """The measure on which places are tested: that of the rule's first step."""
    return MEAN_RANK if rule[0][1:] else rule[0][0]


def method_for(measure: str) -> Method:
    """The test that suits a measure. Ranks have only an order, and a study's sample is its viewers."""
    return "permutation" if measure == STUDY else "sign" if measure == MEAN_RANK else "t"


def rank(rows: Sequence[Row], rule: Rule, columns: Mapping[str, Metric]) -> tuple[list[Row], list[Comparison]]:
    """Fills in the rows' places. Returns them in order, and the comparisons on every measure."""
    ranked = [row for row in rows if row.kind == "ranked"]
    for row, name in product(ranked, (name for step in rule for name in step)):
        if row.values.get(name) is None:
            raise TwinshotError(
                f"{row.name} has no {columns[name].title} to be ranked by. Add --unranked, or change the rule."
            )
    for name, column in columns.items():
        scores = {row.name: column.sign * value for row in ranked if (value := row.values.get(name)) is not None}
        for row in ranked:
            if row.name in scores:
                row.ranks[name] = 1 + sum(score > scores[row.name] + EQUAL for score in scores.values())
    keys = {row.name: [sum(row.ranks[name] for name in step) for step in rule] for row in ranked}
    for row in ranked:
        row.place = 1 + sum(key < keys[row.name] for key in keys.values())
    ranked.sort(key=lambda row: keys[row.name])
    first = rule[0][0]
    others = sorted(
        (row for row in rows if row.kind != "ranked"),
        key=lambda row: (
            row.kind == "reference",
            row.values.get(first) is None,
            -columns[first].sign * (row.values.get(first) or 0),
        ),
    )

    deciding = deciding_measure(rule)
    if deciding == MEAN_RANK:
        _add_mean_ranks(ranked, rule[0], columns)
    # Two families, so that a further reference row changes no tie between entries.
    rivals = list(combinations([row.name for row in ranked], 2))
    beside = [(row.name, other.name) for place, other in enumerate(others) for row in (*ranked, *others[:place])]
    families = {
        name: [_compare_on(name, rows, pairs, columns) for pairs in (rivals, beside)]
        for name in dict.fromkeys([*columns, deciding])
    }
    _open_places(ranked, families[deciding][0])
    return ranked + others, [found for own in families.values() for family in own for found in family]


def _compare_on(
    measure: str, rows: Sequence[Row], pairs: Sequence[tuple[str, str]], columns: Mapping[str, Metric]
) -> list[Comparison]:
    if measure == STUDY:
        scores = {row.name: row.values.get(STUDY) or 0 for row in rows}
        found = compare(STUDY, {row.name: row.by_viewer for row in rows}, pairs, method_for(STUDY))
        return [replace(own, difference=scores[own.first] - scores[own.second]) for own in found]
    values = {row.name: row.by_scene[measure] for row in rows if measure in row.by_scene}
    return compare(measure, values, pairs, method_for(measure), -1 if measure == MEAN_RANK else columns[measure].sign)


def _open_places(ranked: Sequence[Row], comparisons: Sequence[Comparison]) -> None:
    """Fills in what the tests between the `ranked` rows, which are in order, leave open."""
    against: dict[str, list[Comparison]] = {row.name: [] for row in ranked}
    for found in comparisons:
        against[found.first].append(found)
        against[found.second].append(found.reversed())
    order = {row.name: index for index, row in enumerate(ranked)}
    for row in ranked:
        own, place = against[row.name], row.place or 1
        outcomes = Counter(found.outcome for found in own)
        row.tied_with = [found.second for found in own if found.outcome == "tied"]
        if not own or outcomes["too_few"] < len(own):
            row.places = min(1 + outcomes["worse"], place), max(len(ranked) - outcomes["better"], place)
        # The nearest rival says most: the next one below, or failing that the next one above.
        if unproven := [found for found in own if not found.differs and found.outcome != "tied"]:
            steps = {found.second: order[found.second] - order[row.name] for found in unproven}
            nearest = min(unproven, key=lambda found: (steps[found.second] < 0, abs(steps[found.second])))
            row.note = f"against {nearest.second}: {nearest.verdict}"


def _add_mean_ranks(rows: Sequence[Row], names: Sequence[str], columns: Mapping[str, Metric]) -> None:
    """Gives each row the mean of its ranks within each scene that has every measure."""
    scenes = [scene for row in rows[:1] for scene in row.by_scene[names[0]]]
    scenes = [scene for scene in scenes if all(scene in row.by_scene[name] for row in rows for name in names)]
    if not scenes:
        return
    values = [[[-columns[name].sign * row.by_scene[name][scene] for scene in scenes] for row in rows] for name in names]
    for row, ranks in zip(rows, rankdata(values, "min", axis=1).mean(axis=0).tolist(), strict=True):
        row.by_scene[MEAN_RANK] = dict(zip(scenes, ranks, strict=True))
