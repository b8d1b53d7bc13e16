"""Training a baseline on any source as it is: on its own split, with no check and no pair left out."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.examples import Example
from twinshot.baseline.model import create_model
from twinshot.baseline.scores import SCORES, Scores
from twinshot.baseline.validation import Plan, validate
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.exif import read_exif
from twinshot.core.files import is_litter, write_text
from twinshot.core.images import is_raw
from twinshot.core.naming import Split
from twinshot.core.outputs import WORK, refuse_if_in_release
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.templates import render_html
from twinshot.dataset.release.layout import read_release
from twinshot.dataset.release.workspace import Workspace
from twinshot.dataset.report.plots import Axis
from twinshot.dataset.scenes.splitting import assign_splits
from twinshot.dataset.sources.discovery import read_source, require_pairs

REPORT = "report.html"
_WEIGHTS = "weights*.safetensors"


def train_on_source(source_path: Path, out: Path, recipe: Recipe, runner: Runner, plan: Plan) -> Scores:
    _refuse_if_foreign(out)
    create_model(plan.model, device=plan.device)  # A wrong name is best found before anything is read.
    source = read_source(source_path, recipe, runner)
    require_pairs(source_path, source)
    if any(pair.views for pair in source.pairs):
        raise TwinshotError(f"{source_path} holds photographs of a monitor, not yet rectified. Train on its release.")
    workspace = Workspace(out)
    developed = workspace.work / "developed"
    with workspace.claimed():
        examples = _examples(source, recipe)
        examples = list(runner.map("Reading the pairs", lambda each: _readable(each, developed, recipe), examples))
        plan = replace(plan, checkpoints=workspace.work / "checkpoints", simulated=_is_simulated(source))
        scores = validate(examples, out, recipe.baseline, runner, plan)
        page = render_html(
            "training.html.jinja",
            "twinshot.dataset.report",
            name=source_path.resolve().name,
            scores=scores,
            axis_around=Axis.around,
        )
        write_text(out / REPORT, page)
        for stale in set(out.glob(_WEIGHTS)) - {out / track.weights for track in scores.tracks if track.weights}:
            stale.unlink()
        shutil.rmtree(developed, ignore_errors=True)
    return scores


def _refuse_if_foreign(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise TwinshotError(f"{out} is a file. Give a new or empty folder for the baseline.")
    refuse_if_in_release(out)
    ours = (SCORES, REPORT, _WEIGHTS, WORK, ".*.partial") if (out / WORK).is_dir() else ()
    entries = sorted(out.iterdir()) if out.exists() else []
    if foreign := [entry.name for entry in entries if not is_litter(entry.name) and not any(map(entry.match, ours))]:
        raise TwinshotError(
            f"{out} holds files that `baseline train` did not write ({some_of(foreign)}). Give a new or empty folder."
        )


def _is_simulated(source: PairTable) -> bool:
    said = source.simulated or any(pair.simulated for pair in source.pairs)
    return said or read_exif(source.pairs[0].target).simulated


def _examples(source: PairTable, recipe: Recipe) -> list[Example]:
    scenes = _scenes(source.pairs)
    declared: dict[str, Split] = {scenes[pair.id]: pair.split for pair in source.pairs if pair.split}
    splits = assign_splits(Counter(scenes.values()), declared, recipe.split)
    encoding, unscored = source.encoding or recipe.source.encoding, _unscored_masks(source)
    return [
        Example(
            pair.id,
            scenes[pair.id],
            pair.track,
            pair.split or splits[scenes[pair.id]],
            pair.input,
            pair.target,
            unscored.get(pair.id),
            encoding,
        )
        for pair in source.pairs
    ]


def _scenes(pairs: Sequence[Pair]) -> dict[str, str]:
    """By id. Pairs without a named scene share one only if they share a target; `build` also compares the pictures."""
    by_target = {pair.target: pair.id for pair in reversed(pairs)}
    by_target |= {pair.target: pair.scene for pair in pairs if pair.scene}
    return {pair.id: pair.scene or by_target[pair.target] for pair in pairs}


def _unscored_masks(source: PairTable) -> dict[str, Path]:
    """A release that keeps its charts out of scores does so here too."""
    if source.kind != "release":
        return {}
    release = read_release(source.root)
    if release.description.get("recipe", {}).get("chart", {}).get("handling") != "unscored":
        return {}
    return {row["id"]: source.root / row["chart_mask"] for _, row in release.rows if row.get("chart_mask")}


def _readable(example: Example, folder: Path, recipe: Recipe) -> Example:
    """A fault in any pair is found now, and not after the training. RAW frames get the target's as-shot balance."""
    if is_raw(example.input) or is_raw(example.target):
        degraded, target = (open_frame(path, example.encoding) for path in (example.input, example.target))
        if (degraded.size, degraded.is_raw) != (target.size, target.is_raw):
            raise TwinshotError(
                f"{example.input} and its target {example.target} differ in size or kind. Correct that pair, or train "
                "on a release made by `twinshot build`."
            )
        paths = [folder / role / f"{example.id}.png" for role in ("input", "target")]
        for path, frame in zip(paths, (degraded, target), strict=True):
            write_png(path, frame.pixels(target.as_shot, recipe.image.bits, recipe.image.encoding))
        return replace(example, input=paths[0], target=paths[1], encoding=recipe.image.encoding)
    example.read()
    return example
