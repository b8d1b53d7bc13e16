"""A source, checked pair by pair and then as a whole. `qa` reports the result, and `build` releases from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from twinshot.calibration.balance import Balanced, fit_matrix
from twinshot.calibration.calibrator import Calibrator, Preview
from twinshot.core.errors import UnreadableError
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.dataset.audit_checks import check_copies, check_dataset
from twinshot.dataset.decisions.applying import Curation
from twinshot.dataset.findings import Finding, Findings, stray_findings, worst_first
from twinshot.dataset.partners import pair_findings
from twinshot.dataset.processing.cache import PairCache
from twinshot.dataset.processing.monitor import RigPass, check_passes, passes_of, require_rig_recipe
from twinshot.dataset.processing.pair import ProcessedPair
from twinshot.dataset.scenes.images import Matches, SceneImage, compare_images
from twinshot.dataset.scenes.leaks import check_scenes
from twinshot.dataset.scenes.scenes import Scene, group_scenes
from twinshot.dataset.scenes.similar import Embeddings, embed_images, note_similar


@dataclass(frozen=True, eq=False)
class Audit:
    """Everything that is known about a source's pairs."""

    curation: Curation
    recipe: Recipe
    pairs: dict[str, ProcessedPair]
    """By id, with those that a person has dropped."""
    other_images: Sequence[SceneImage]
    """The targets from elsewhere that these were compared with."""
    matches: Matches
    scenes: list[Scene]
    """Without the dropped pairs."""
    findings: Findings
    passes: dict[str, RigPass]
    embeddings: Embeddings | None = None
    """Of the targets, if `similar` notes were asked for."""

    @property
    def table(self) -> PairTable:
        """The source's pairs, as the decisions have left them."""
        return self.curation.table

    def with_similar(self, pairs: Sequence[Pair]) -> "Audit":
        """With the `similar` notes, if they were asked for. `pairs` have the splits that count."""
        if self.embeddings is None:
            return self
        splits = {pair.id: pair.split for pair in pairs}
        targets = {name: each.target_sha256 for name, each in self.pairs.items()}
        notes = note_similar(self.scenes, splits, targets, self.embeddings, self.matches, self.curation.scenes)
        ruled = (self.curation.rule(_with_files(note, self.pairs, self.table)) for note in notes)
        return replace(self, findings=worst_first([*self.findings, *ruled]))

    def as_released(self) -> "Audit":
        """With the leaks marked as mended, since a release has none."""
        findings = (
            replace(each, ruling="mended") if each.check == "leak" and each.is_error else each for each in self.findings
        )
        return replace(self, findings=Findings(findings))

    def is_simulated(self, pair_id: str) -> bool:
        """Whether the source, the pair's row or its files say so."""
        processed = self.pairs[pair_id]
        return self.table.simulated or bool(processed.pair.simulated) or processed.result.simulated


def prepare_calibrator(table: PairTable, recipe: Recipe, runner: Runner) -> Calibrator:
    """The calibrator for these pairs. If the recipe asks for one colour matrix for all, their charts are read first."""
    require_rig_recipe(table.pairs, recipe)
    calibrator = Calibrator(recipe)
    if recipe.colour.matrix == "capture":
        targets = list({pair.target: pair for pair in table.pairs}.values())
        calibrator.capture_fit = fit_matrix(
            list(filter(None, runner.spread("Reading charts", partial(_chart_of, calibrator), targets)))
        )
    return calibrator


def _chart_of(calibrator: Calibrator, pair: Pair) -> Balanced | None:
    try:
        (frame,) = calibrator.open(pair.target)
    except UnreadableError:
        return None  # Processing names it.
    return calibrator.balanced(frame, calibrator.locate(frame, Preview.of(frame), pair.chart_corners))[1]


def audit_source(
    curation: Curation,
    recipe: Recipe,
    cache: PairCache,
    runner: Runner,
    others: Callable[[Sequence[SceneImage]], Sequence[SceneImage]],
    encoder: Path | None = None,
) -> Audit:
    """Process each pair, group the scenes and gather the findings.

    `others` is given the source's own targets, and returns those from elsewhere to compare them with. With the
    weights of an `encoder`, targets that look alike are compared too, and the audit is ready for `with_similar`.
    """
    table = curation.table
    pairs = cache.process(table.pairs, curation.edits, runner)
    images: dict[str, SceneImage] = {}
    for each in pairs.values():
        if each.is_readable:  # A target with several inputs is compared once.
            images.setdefault(each.target_sha256, SceneImage(each.pair.id, each.target_sha256, each.folder))
    other_images = others(own := list(images.values()))
    embeddings = embed_images([*own, *other_images], encoder, runner) if encoder else None
    alike = embeddings.nearest_images() if embeddings else []
    matches = compare_images(own, other_images, recipe, runner, cache.folder / "scenes.json", alike)

    live = [each for each in pairs.values() if each.pair.id not in curation.dropped]
    digests = {each.pair.id: (each.input_sha256, each.target_sha256) for each in live}
    grouped = [each.pair for each in live]
    scenes = group_scenes(grouped, digests, matches, curation.scenes, may_name_sites=recipe.privacy.log_text)
    passes = passes_of(table.pairs)

    def findings() -> Iterator[Finding]:
        yield from (*stray_findings(table), *check_passes(passes), *check_dataset(live, recipe))
        yield from pair_findings(pairs, table, recipe)
        yield from check_scenes(scenes, digests, matches)
        for scene in scenes:
            yield from check_copies([pairs[name] for name in scene.ids], recipe.checks.copy_levels)

    named = worst_first(curation.rule(_with_files(finding, pairs, table)) for finding in findings())
    return Audit(curation, recipe, pairs, other_images, matches, scenes, named, passes, embeddings)


def _with_files(finding: Finding, pairs: dict[str, ProcessedPair], table: PairTable) -> Finding:
    if not finding.ids:
        return finding
    frames = (finding.frame,) if finding.frame else ("input", "target") if len(finding.ids) == 1 else ("target",)
    paths: list[Path] = [getattr(pairs[name].pair, frame) for name in finding.ids if name in pairs for frame in frames]
    files = tuple(map(table.name, dict.fromkeys(paths)))
    return replace(finding, files=files, message=f"{files[0]}: {finding.message}" if finding.frame else finding.message)
