"""Every method on the same pictures: scored by `score`, and ranked as on a leaderboard."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from scipy import stats

from twinshot.baseline.models import create_model
from twinshot.baseline.registry import ModelChoice, name_of
from twinshot.baseline.restorer import Budget
from twinshot.challenge.board.ranking import Row, rank
from twinshot.challenge.board.significance import Comparison
from twinshot.challenge.entries import UNPROCESSED
from twinshot.challenge.measuring import METRICS, Measures, Metric, MetricSet
from twinshot.challenge.pairs import TargetSet
from twinshot.challenge.paper.folder import PaperFolder, file_names
from twinshot.challenge.paper.running import ModelRun, Task, Timing, Training, label_of, write_unprocessed
from twinshot.challenge.readme import Readme
from twinshot.challenge.scoring import ImageScore, Scores, means, score_submission
from twinshot.challenge.targets import check_files
from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Runner

_RULE = [["psnr"], ["ssim"]]


@dataclass(frozen=True)
class Methods:
    """What the user wants to compare."""

    models: Sequence[ModelChoice]
    results: Mapping[str, Path]
    """Those of methods that were run elsewhere, by name."""
    budget: Budget
    seed: int
    device: str | None
    measures: Measures
    encoders: Mapping[str, Path]
    """By a model's name, the folder of its pretrained encoder, if that is not to come from its hub."""


@dataclass(frozen=True)
class Method:
    """One method's results and scores, on all its tracks."""

    label: str
    results: Path
    scores: Scores
    trainings: Mapping[str, Training] = field(default_factory=dict)
    """By track. Empty unless the model was trained here."""
    timing: Timing | None = None

    @property
    def is_outside(self) -> bool:
        """Whether it was run elsewhere."""
        return not self.trainings and self.label != UNPROCESSED


@dataclass(frozen=True)
class TrackBenchmark:
    """The ranking on one track."""

    track: str
    suffix: str
    """For the names of its files, such as "-toled"."""
    rows: list[Row]
    """The best first, and the unprocessed input last."""
    comparisons: list[Comparison]
    images: dict[str, list[ImageScore]]
    """By label. All have the same pictures in the same order."""
    metrics: dict[str, Metric]

    @property
    def pictures(self) -> list[ImageScore]:
        """The scores of the unprocessed inputs."""
        return self.images[UNPROCESSED]

    @property
    def scenes(self) -> int:
        """The size of the sample in each test."""
        return len({image.scene for image in self.pictures})


@dataclass(frozen=True)
class Benchmark:
    """All methods on all tracks."""

    task: Task
    asked: Methods
    methods: dict[str, Method]
    """By label."""
    tracks: list[TrackBenchmark]

    @property
    def split(self) -> str:
        """The one that was scored, as a word in a sentence."""
        return "validation" if self.task.known.scope.split == "val" else "test"

    @property
    def reference(self) -> Scores:
        """The unprocessed input's scores, which also say how all were measured."""
        return self.methods[UNPROCESSED].scores


def run_benchmark(known: TargetSet, asked: Methods, folder: PaperFolder, runner: Runner) -> Benchmark:
    """Whatever can be wrong with a name, an option or a result is found before the first training."""
    _check_methods(asked)
    check_files(known, known.pairs, runner, inputs=True)
    MetricSet(asked.measures, known, known.pairs, known.encoding, runner, with_pi=False)

    def scored(label: str, results: Path) -> Method:
        return Method(label, results, score_submission(results, known.path, known.scope, asked.measures, None, runner))

    outside = [scored(label, path) for label, path in asked.results.items()]
    task = _common_task(known, outside, every_track=bool(asked.models))
    tracks = list(dict.fromkeys(pair.track for pair in task.pairs))
    all_tracks = file_names(sorted({pair.track for pair in task.release.pairs} - {""}))
    suffixes = {track: f"-{all_tracks[track]}" if track else "" for track in tracks}
    names = file_names(["unprocessed", *map(name_of, asked.models)])

    write_unprocessed(task, names["unprocessed"], folder, runner)
    methods = [scored(UNPROCESSED, folder.out / "results" / names["unprocessed"])]
    _require_alike([*methods, *outside])
    for model in asked.models:
        name, encoder = names[name_of(model)], asked.encoders.get(name_of(model))
        run = ModelRun(model, name, asked.budget, asked.seed, asked.device, encoder, folder, runner)
        trainings = {track: run.train(task, track, suffixes[track]) for track in tracks}
        timing = run.restore(task, trainings)
        method = scored(label_of(model), folder.out / "results" / run.name)
        methods.append(replace(method, trainings=trainings, timing=timing))
    _require_alike(methods := methods + outside)
    ranked = [_ranked(track, suffixes[track], methods) for track in tracks]
    return Benchmark(task, asked, {method.label: method for method in methods}, ranked)


def half_interval(row: Row, metric: str) -> float | None:
    """Half the width of a 95% t interval over the scenes. `None` with a single scene."""
    values = list(row.by_scene.get(metric, {}).values())
    return float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)) if values[1:] else None


def _check_methods(asked: Methods) -> None:
    labels = [label.casefold() for label in (UNPROCESSED, *map(label_of, asked.models), *asked.results)]
    if twice := [label for label in labels if labels.count(label) > 1]:
        raise TwinshotError(f"Two methods are called {twice[0]!r}. Remove one, or give its results another name.")
    if not all(label.strip() for label in labels):
        raise TwinshotError("One set of results has no name. Give --results NAME=DIR.")
    if unused := sorted(asked.encoders.keys() - set(map(name_of, asked.models))):
        raise TwinshotError(f"There is an encoder for {unused[0]!r}, but no such model. Add --model {unused[0]}.")
    for model in asked.models:
        create_model(model, device=asked.device, encoder=asked.encoders.get(name_of(model)))


def _common_task(known: TargetSet, outside: Sequence[Method], *, every_track: bool) -> Task:
    """Results from elsewhere may answer an export, which has fewer inputs, or another depth or encoding."""
    assert known.release
    answered = {image.id for method in outside for image in method.scores.images}
    tracks = {pair.track for pair in known.pairs if pair.id in answered}
    is_partial = any(pair.track in tracks and pair.id not in answered for pair in known.pairs)
    files = {
        pair.id: f"{pair.number if is_partial else pair.names[0]}.png"
        for pair in known.pairs
        if (pair.is_offered or not is_partial) and (every_track or pair.track in tracks)
    }
    if outside:
        return Task(known.release, known, files, outside[0].scores.bits, outside[0].scores.encoding)
    return Task(known.release, known, files, known.release.recipe.image.bits, known.encoding)


def _require_alike(methods: Sequence[Method]) -> None:
    """The first method has every track."""
    first = methods[0].scores
    for method in methods[1:]:
        own = method.scores
        tracks = {image.track for image in own.images}
        if [image.id for image in own.images] != [image.id for image in first.images if image.track in tracks]:
            raise TwinshotError(
                f"{method.results} has results for only some of the pictures that another method has. "
                "Give results for the same pictures."
            )
        if (own.bits, own.encoding) != (first.bits, first.encoding):
            raise TwinshotError(
                f"{method.results} would be scored as {own.bits}-bit {own.encoding}, and other methods as "
                f"{first.bits}-bit {first.encoding}. Give all results in one encoding, or add --bits 8."
            )


def _ranked(track: str, suffix: str, methods: Sequence[Method]) -> TrackBenchmark:
    rows, images = [], {}
    for method in methods:
        if own := [image for image in method.scores.images if image.track == track]:
            images[method.label], values = own, means(own)
            by_scene = {metric: _by_scene(own, metric) for metric, mean in values.items() if mean is not None}
            readme = method.scores.readme or Readme()
            stated = readme.seconds_per_image(fmean(image.megapixels for image in own))
            kind = "reference" if method.label == UNPROCESSED else "ranked"
            rows.append(
                Row(method.label, kind, values, by_scene, method.timing.seconds[track] if method.timing else stated)
            )
    metrics = {name: METRICS[name] for name in methods[0].scores.metrics}
    return TrackBenchmark(track, suffix, *rank(rows, _RULE, metrics), images, metrics)


def _by_scene(images: Sequence[ImageScore], metric: str) -> dict[str, float]:
    grouped = defaultdict(list)
    for image in images:
        grouped[image.scene].append(image.values[metric] or 0)
    return {scene: fmean(values) for scene, values in grouped.items()}
