"""A source, inspected pair by pair and then as a whole. `qa` reports the result, and `build` releases from it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from twinshot.calibration.balance import Balanced, fit_matrix
from twinshot.calibration.calibrator import Calibrator, Preview
from twinshot.calibration.miniature import Miniature
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import sha256_if_readable
from twinshot.core.memo import remembered
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import ColourRecipe, Recipe
from twinshot.core.versions import key_of
from twinshot.dataset.cache import NOT_SHARED, Inspected, InspectionCache, batches
from twinshot.dataset.checks.across import (
    AGAINST,
    Scene,
    check_copies,
    check_scene,
    check_unusual,
    note_unmeasured_drift,
)
from twinshot.dataset.examination import scene_features
from twinshot.dataset.findings import Finding, stray_findings, worst_first
from twinshot.dataset.inspection import load_signatures
from twinshot.dataset.monitor_pairs import RigPass, check_passes, passes_of
from twinshot.dataset.report.pictures import save_thumbnails
from twinshot.dataset.scenes.grouping import SameView, find_same_views, join
from twinshot.dataset.scenes.stored import StoredFeatures, save_features


@dataclass(frozen=True, eq=False)
class View:
    """A target, of this dataset or of the one it is compared against."""

    id: str
    folder: Path
    """Holds its features and its thumbnail."""


@dataclass(frozen=True, eq=False)
class Audit:
    source: PairTable
    recipe: Recipe
    pairs: list[Inspected]
    views: list[View]
    scenes: list[Scene]
    matches: list[tuple[View, View, SameView]]
    findings: list[Finding]
    passes: dict[str, RigPass]

    @property
    def simulated(self) -> bool:
        return self.source.simulated or any(member.result.simulated or member.pair.simulated for member in self.pairs)


def prepare_calibrator(source: PairTable, recipe: Recipe, runner: Runner) -> Calibrator:
    if any(pair.views for pair in source.pairs):
        if recipe.degradation != "panel" or recipe.colour != ColourRecipe() or recipe.chart.expected:
            raise TwinshotError(
                "These pairs are photographs of a monitor, whose colours its displayed chart has set. "
                "Use --recipe udc, or a recipe that extends it and leaves [colour] and [chart] alone."
            )
        source = replace(source, encoding="linear")
    if source.encoding:
        recipe = replace(recipe, source=replace(recipe.source, encoding=source.encoding))
    calibrator = Calibrator(recipe)
    if recipe.colour.matrix == "capture":
        targets = list({pair.target: pair for pair in source.pairs}.values())
        calibrator.capture_fit = fit_matrix(
            list(filter(None, runner.spread("Reading charts", partial(_chart_of, calibrator), targets)))
        )
    return calibrator


def _chart_of(calibrator: Calibrator, pair: Pair) -> Balanced | None:
    try:
        (frame,) = calibrator.open(pair.target)
    except UnreadableError:
        return None  # Its inspection names it.
    return calibrator.balanced(frame, calibrator.locate(frame, Preview.of(frame), pair.chart_corners))[1]


def audit_source(
    source: PairTable, recipe: Recipe, cache: InspectionCache, runner: Runner, against: Sequence[View] = ()
) -> Audit:
    done = runner.spread("Checking pairs", cache.inspect, batches(source.pairs))
    inspected = {member.pair.id: member for batch in done for member in batch}
    pairs = [inspected[pair.id] for pair in source.pairs]
    unread = (path for member in pairs for path, digest in member.digests.items() if not digest)
    if runner.cluster and (hidden := next(filter(sha256_if_readable, unread), None)):
        raise TwinshotError(NOT_SHARED.format(hidden))
    views: dict[str, View] = {}
    signatures = {}
    for member in pairs:
        if (loaded := load_signatures(member.folder)) is not None:
            # A target with several inputs is compared once.
            views.setdefault(member.target_sha256, View(member.pair.id, member.folder))
            signatures[member.pair.id] = loaded
    compared = [*views.values(), *against]
    same = remembered(
        cache.folder / "scenes.json",
        key_of([view.folder for view in compared], recipe.checks.scene_coverage),
        list[SameView],
        lambda: compare_views(compared, recipe, runner),
    )
    matches = [(compared[found.first], compared[found.second], found) for found in same if found.first < len(views)]
    scenes = _scenes(pairs, matches)

    passes = passes_of(source.pairs)
    findings = [*stray_findings(source), *check_passes(passes), *check_unusual(pairs), *note_unmeasured_drift(pairs)]
    findings += [replace(finding, ids=(member.pair.id,)) for member in pairs for finding in member.result.findings]
    for scene in scenes:
        findings += [*check_copies(scene, signatures, recipe.checks.copy_levels), *check_scene(scene)]
    by_id = {pair.id: pair for pair in source.pairs}
    named = worst_first(_with_files(finding, by_id, source) for finding in findings)
    return Audit(source, recipe, pairs, list(views.values()), scenes, matches, named, passes)


def compare_views(views: Sequence[View], recipe: Recipe, runner: Runner) -> list[SameView]:
    return find_same_views(StoredFeatures([view.folder for view in views]), runner, recipe.checks.scene_coverage)


def views_of(source: PairTable, recipe: Recipe, folder: Path, runner: Runner) -> tuple[list[View], list[Finding]]:
    """The targets of another dataset, and a finding for each that cannot be read."""
    calibrator = Calibrator(Recipe(source=replace(recipe.source, encoding=source.encoding or recipe.source.encoding)))

    def look(numbered: tuple[int, Pair]) -> View | Finding:
        number, pair = numbered
        try:
            (frame,) = calibrator.open(pair.target)
        except UnreadableError as error:
            name = AGAINST + source.name(pair.target)
            return Finding(
                "unreadable", "warning", f"{name} was not compared: {error.explanation}", 1, "files", files=(name,)
            )
        miniature, place = Miniature.of(frame, frame.as_shot), folder / str(number)
        place.mkdir(parents=True)
        save_thumbnails(place, miniature)
        save_features(place, scene_features(miniature, None))
        return View(AGAINST + pair.id, place)

    targets = list({pair.target: pair for pair in reversed(source.pairs)}.values())[::-1]
    looked = list(runner.map("Reading the other dataset", look, list(enumerate(targets))))
    views = [entry for entry in looked if isinstance(entry, View)]
    return views, [entry for entry in looked if isinstance(entry, Finding)]


def _scenes(pairs: list[Inspected], matches: list[tuple[View, View, SameView]]) -> list[Scene]:
    def links() -> Iterator[tuple[str, str]]:
        first_with: dict[tuple[str, str], str] = {}
        for member in pairs:
            shared = (
                ("scene", member.pair.scene.casefold()),
                ("file", member.target_sha256),
                ("file", member.input_sha256),
            )
            yield from ((first_with.setdefault(key, member.pair.id), member.pair.id) for key in shared if key[1])
        yield from ((first.id, second.id) for first, second, _ in matches if not second.id.startswith(AGAINST))

    group = join((member.pair.id for member in pairs), links())
    members, against, inliers = defaultdict(list), defaultdict(set), defaultdict(list)
    for member in pairs:
        members[group[member.pair.id]].append(member)
    for first, second, evidence in matches:
        inliers[group[first.id]].append(evidence.inliers)
        if second.id.startswith(AGAINST):
            against[group[first.id]].add(second.id.removeprefix(AGAINST))

    given = {member.pair.scene.casefold() for member in pairs}
    scenes = []
    for first_id, inside in members.items():
        name = next((member.pair.scene for member in inside if member.pair.scene), None)
        if name is None:
            name = first_id
            while name.casefold() in given:
                name += "+"
            given.add(name.casefold())
        scenes.append(Scene(name, inside, sorted(against[first_id]), max(inliers[first_id], default=None)))
    return scenes


def _with_files(finding: Finding, pairs: dict[str, Pair], source: PairTable) -> Finding:
    """Put the names of its pairs' files in place of their roles."""
    if not finding.ids:
        return finding
    roles = finding.files or (("input", "target") if len(finding.ids) == 1 else ("target",))
    files = tuple(
        dict.fromkeys(
            source.name(getattr(pairs[name], role)) for name in finding.ids if name in pairs for role in roles
        )
    )
    return replace(finding, files=files, message=f"{files[0]}: {finding.message}" if finding.files else finding.message)
