"""From many submissions to the table of a challenge report. It calls a held-out pair only by its exported number."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from twinshot.challenge.board.agreement import Agreement, agreements
from twinshot.challenge.board.ranking import STUDY, Row, deciding_measure, describe_rule, parse_rule, rank
from twinshot.challenge.board.significance import Comparison
from twinshot.challenge.entries import (
    UNPROCESSED,
    Entry,
    Restore,
    common_pairs,
    other_files,
    read_entries,
    with_references,
)
from twinshot.challenge.measuring import METRICS, Measures, Metric, MetricSet, read_ma_scores
from twinshot.challenge.pairs import Scope, ScoredPair, TargetSet
from twinshot.challenge.results import CopyFinder, Results
from twinshot.challenge.scoring import ImageScore, Scorer, means
from twinshot.challenge.study.opinions import Opinion, Opinions, read_opinions
from twinshot.challenge.submission import RejectedError
from twinshot.challenge.targets import check_files, read_targets
from twinshot.core.dataframes import dataframe
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import natural_key
from twinshot.core.progress import Runner
from twinshot.core.ssim_presets import PSNR_CAP_DB
from twinshot.core.transfer import Encoding

if TYPE_CHECKING:
    import pandas

FORMAT = 2
_STUDY_COLUMNS = {"rating": Metric("MOS", 2, 1), "choice": Metric("Bradley–Terry", 2, 1)}
_STATED = ("runtime_s", "training_time", "device", "ensemble", "extra_data")


@dataclass(frozen=True)
class Leaderboard:
    """The entries of a challenge with their places, and the tests behind the places."""

    title: str
    rule: str
    """In words."""
    deciding: str
    """The measure on which places are tested."""
    rows: list[Row]
    """The ranked in order, then the unranked, then the references."""
    rejected: dict[str, list[str]]
    """The problems of each entry that could not be scored."""
    comparisons: list[Comparison]
    columns: dict[str, Metric]
    metrics: dict[str, str]
    """The definition of each."""
    ssim_preset: str
    border: int
    masks: list[str]
    bits: int
    encoding: Encoding
    """The pictures were compared in this depth and encoding."""
    pictures: int
    scenes: int
    simulated: bool
    study: Opinions | None
    agreement: list[Agreement]
    remarks: list[str]
    private_remarks: list[str]
    """For the organiser. They may name private files, so no written file holds them."""
    format: int = FORMAT

    def table(self) -> list[dict[str, object]]:
        """The rows of leaderboard.csv."""
        return [self._cells(row) for row in self.rows]

    def to_dataframe(self) -> pandas.DataFrame:
        """A row for each entry, with the columns of leaderboard.csv."""
        return dataframe(self.table())

    def _cells(self, row: Row) -> dict[str, object]:
        cells: dict[str, object] = {"place": row.place, "name": row.name, "kind": row.kind}
        cells |= zip(("best_place", "worst_place"), row.places or (None, None), strict=True)
        for name in self.columns:
            value = row.values.get(name)
            cells |= {name: value and round(value, 6), f"{name}_rank": row.ranks.get(name)}
        cells |= {fact: getattr(row, fact) for fact in _STATED}
        cells |= {"tied_with": "; ".join(row.tied_with), "flags": "; ".join(row.flags)}
        cells |= {"ssim_preset": self.ssim_preset, "simulated": self.simulated, "note": row.note}
        return cells | {"bits": self.bits, "encoding": self.encoding}


@dataclass(frozen=True)
class Scored:
    """What a leaderboard was made from."""

    known: TargetSet
    pairs: Sequence[ScoredPair]
    entries: dict[str, Entry]
    images: dict[str, list[ImageScore]]
    """Both by the name of the row."""


def make_leaderboard(
    submissions: Path,
    where: Path,
    scope: Scope,
    measures: Measures,
    runner: Runner,
    *,
    rank_by: str,
    unranked: Sequence[str],
    study: Path | None,
    restore: Restore | None,
) -> tuple[Leaderboard, Scored]:
    """Score and rank the entries. One that cannot be scored is listed with its problems."""
    rule = parse_rule(rank_by, with_study=study is not None)
    opinions = read_opinions(study) if study else None
    known, entries = read_targets(where, scope), read_entries(submissions, unranked)
    pairs = common_pairs(entries, known)
    check_files(known, pairs, runner, inputs=True)
    measures = replace(
        measures, metrics=[*measures.metrics, *(name for step in rule for name in step if name != STUDY)]
    )
    bits, encoding = _usual_form(entries, known, pairs)
    metrics = MetricSet(measures, known, pairs, encoding, runner, with_pi=any(entry.ma for entry in entries))
    scorer = Scorer(known, pairs, metrics, measures.bits or bits, CopyFinder(known, inputs=True), runner)

    everyone = {entry.name: entry for entry in with_references(entries, known, pairs, restore)}
    scenes = scene_names(pairs)
    rows, images, rejected, remarks = [], {}, {}, []
    for name, entry in everyone.items():
        try:
            row, images[name], said = _score(entry, scorer, scenes)
        except RejectedError as error:
            rejected[name] = error.problems
        else:
            rows.append(row)
            remarks += [f"{name}: {remark}" for remark in said]
    if all(entry.name in rejected for entry in entries):
        raise RejectedError(submissions, [f"{name}: {problem}" for name, own in rejected.items() for problem in own])
    _flag_copies(rows, images)

    columns = {name: METRICS[name] for name in metrics.metrics}
    if opinions:
        columns[STUDY] = _STUDY_COLUMNS[opinions.mode]
        opinions = _add_opinions(rows, Scored(known, pairs, everyone, images), opinions, study)
        remarks += opinions.remarks
    rows, comparisons = rank(rows, rule, columns)
    name = known.release.name if known.release else where.resolve().stem
    parts = dict.fromkeys(filter(None, (part for pair in pairs for part in (pair.split, pair.track))))
    ignored = other_files(submissions)
    board = Leaderboard(
        ", ".join([name, *parts]),
        describe_rule(rule, columns),
        deciding_measure(rule),
        rows,
        rejected,
        comparisons,
        columns,
        metrics.definitions,
        measures.ssim,
        measures.border,
        metrics.mask_names,
        max(image.bits for own in images.values() for image in own),
        encoding,
        len(pairs),
        len(set(scenes.values())),
        known.simulated,
        opinions,
        agreements(rows, columns) if opinions else [],
        known.remarks + remarks,
        [f"Not taken for submissions: {some_of(ignored, 10)}."] if ignored else [],
    )
    return board, Scored(known, pairs, everyone, images)


def scene_names(pairs: Sequence[ScoredPair]) -> dict[str, str]:
    """By id, the public name of each pair's scene. A held-out scene is called by the number of its first pair."""
    numbers: dict[str, str] = {}
    for pair in sorted((pair for pair in pairs if pair.number), key=lambda pair: natural_key(pair.number)):
        numbers.setdefault(pair.scene, pair.number)
    return {pair.id: numbers.get(pair.scene, pair.scene) for pair in pairs}


def _usual_form(entries: Sequence[Entry], known: TargetSet, pairs: Sequence[ScoredPair]) -> tuple[int | None, Encoding]:
    """The depth and encoding that most entries came in, which are the export's. All entries are compared in these."""
    forms = Counter[tuple[int | None, Encoding]]({(None, known.scope.encoding or known.encoding): 0})
    for entry in entries if known.is_published or known.encoding == "linear" else ():
        with suppress(RejectedError), entry.opened(known, pairs) as (results, _):
            forms[results.bits, results.encoding] += not results.problems
    return forms.most_common(1)[0][0]


def _score(entry: Entry, scorer: Scorer, scenes: Mapping[str, str]) -> tuple[Row, list[ImageScore], list[str]]:
    ma_scores = read_ma_scores(entry.ma, scorer.pairs) if entry.ma else {}
    with entry.opened(scorer.known, scorer.pairs) as (results, readme):
        images, remarks = scorer.score(results, ma_scores, digests=True)
    values = means(images)
    by_scene = {
        metric: _by_scene((scenes[image.id], image.values[metric] or 0) for image in images)
        for metric, mean in values.items()
        if mean is not None
    }
    reasons = {reason for image in images for metric, reason in image.undefined.items() if metric != "pi"}
    row = Row(
        entry.name,
        entry.kind,
        values,
        by_scene,
        readme.seconds_per_image(fmean(image.megapixels for image in images)),
        readme.training_time,
        readme.device,
        readme.ensemble,
        readme.extra_data,
        readme.description,
    )
    return row, images, [*remarks, *(f"{reason}." for reason in sorted(reasons)), *readme.remarks]


def _by_scene(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Views of one scene are not independent, so each scene counts once in a test."""
    grouped = defaultdict(list)
    for scene, value in values:
        grouped[scene].append(value)
    return {scene: fmean(own) for scene, own in grouped.items()}


def _flag_copies(rows: Sequence[Row], images: Mapping[str, list[ImageScore]]) -> None:
    """By pixels, so that renaming them, or saving them anew in any depth, hides nothing."""
    pictures = {name: {(image.id, image.rounded_digest) for image in own} for name, own in images.items()}
    for row in rows:
        if row.kind == "reference":
            continue
        own = images[row.name]
        shared = {name: len(pictures[row.name] & theirs) for name, theirs in pictures.items() if name != row.name}
        shared[UNPROCESSED] = max(shared.get(UNPROCESSED, 0), sum(image.copy_of == "input" for image in own))
        shared["the targets"] = sum(image.copy_of == "target" or image.values["psnr"] == PSNR_CAP_DB for image in own)
        row.flags += [
            f"identical to {name}" + (f" in {count} of {len(own)} pictures" if count < len(own) else "")
            for name, count in shared.items()
            if count
        ]


def _add_opinions(rows: Sequence[Row], scored: Scored, opinions: Opinions, study: Path | None) -> Opinions:
    """Gives each row the score of the pictures that it has, whatever they were called in the study.

    Returns the opinions under the rows' names and the pairs' public names.
    """
    names, scenes = {pair.id: pair.public_name for pair in scored.pairs}, scene_names(scored.pairs)
    found = {row.name: _opinion_of(row, scored, opinions.scores, study) for row in rows}
    if not any(found[row.name] for row in rows):
        raise TwinshotError(f"{study} has votes on none of these entries. Give the study of this challenge.")
    scores = []
    for row in rows:
        row.values[STUDY] = None
        if opinion := found[row.name]:
            row.values[STUDY], row.by_viewer = opinion.score, opinion.by_viewer
            row.by_scene[STUDY] = _by_scene((scenes[name], value) for name, value in opinion.by_picture.items())
            by_picture = {names[name]: value for name, value in opinion.by_picture.items()}
            digests = {names[name]: digest for name, digest in opinion.digests.items()}
            scores.append(replace(opinion, name=row.name, by_picture=by_picture, digests=digests))
    remarks = list(opinions.remarks)
    if unseen := [name for name, opinion in found.items() if not opinion]:
        remarks.append(f"The study has no score for {', '.join(unseen)}.")
    if absent := [opinion.name for opinion in opinions.scores if opinion not in found.values()]:
        remarks.append(f"The study also showed {', '.join(absent)}, whose pictures no scored entry has.")
    return replace(opinions, scores=sorted(scores, key=lambda opinion: -opinion.score), remarks=remarks)


def _opinion_of(row: Row, scored: Scored, opinions: Sequence[Opinion], study: Path | None) -> Opinion | None:
    digests = {image.id: image.digest for image in scored.images[row.name]}
    named = [opinion for opinion in opinions if opinion.name == row.name]
    # A baseline's last bits may differ between computers, and its weights are the release's own.
    if named and isinstance(scored.entries[row.name].origin, Results) and named[0].digests.keys() <= digests.keys():
        return named[0]
    same = next((opinion for opinion in (*named, *opinions) if opinion.digests.items() <= digests.items()), None)
    if named and not same:
        raise TwinshotError(
            f"The viewers of {study} saw other pictures of {row.name} than those being scored. "
            "Give the submission and split that they saw, or run a new study."
        )
    return same
