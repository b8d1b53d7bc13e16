"""Training a baseline on any source as it is: on its own split, with no pair registered or left out."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.models import create_model
from twinshot.baseline.pairs import scale_of
from twinshot.baseline.scores import SCORES, Scores
from twinshot.baseline.validation import TrainingOptions, validate
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import TwinshotError
from twinshot.core.exif import read_exif
from twinshot.core.files import is_litter, write_text
from twinshot.core.images import is_raw
from twinshot.core.naming import Split
from twinshot.core.outputs import WORK, require_own_folder
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import Encoding, Recipe
from twinshot.core.templates import render_html
from twinshot.core.web import shared_file
from twinshot.dataset.release.release import read_release
from twinshot.dataset.scenes.splitting import assign_splits
from twinshot.dataset.sources.discovery import read_source, require_pairs
from twinshot.dataset.workspace import Workspace

REPORT = "report.html"
_WEIGHTS = "weights*.safetensors"


def train_on_source(source_path: Path, out: Path, recipe: Recipe, runner: Runner, options: TrainingOptions) -> Scores:
    """Write the weights, scores.json and report.html into `out`."""
    require_own_folder(out, "baseline train", _foreign_files)
    create_model(options.model, device=options.device)  # A wrong name is best found before anything is read.
    source = read_source(source_path, recipe, runner)
    require_pairs(source_path, source)
    if any(pair.views for pair in source.pairs):
        raise TwinshotError(f"{source_path} holds photographs of a monitor, not yet rectified. Train on its release.")
    workspace = Workspace(out)
    developed = workspace.work / "developed"
    with workspace.claimed():
        table = _readable_table(replace(source, pairs=_with_splits(source, recipe)), developed, recipe, runner)
        options = replace(options, checkpoints=workspace.work / "checkpoints")
        scores = validate(table, out, recipe.baseline, runner, options, unscored=_unscored_masks(source))
        values = {"name": source_path.resolve().name, "scores": scores, "theme": shared_file("theme.css")}
        write_text(out / REPORT, render_html("training.html.jinja", "twinshot.dataset.training", **values))
        for stale in set(out.glob(_WEIGHTS)) - {out / track.weights for track in scores.tracks if track.weights}:
            stale.unlink()
        shutil.rmtree(developed, ignore_errors=True)
    return scores


def _foreign_files(out: Path) -> list[str]:
    ours = (SCORES, REPORT, _WEIGHTS, WORK, ".*.partial") if (out / WORK).is_dir() else ()
    return [entry.name for entry in out.iterdir() if not is_litter(entry.name) and not any(map(entry.match, ours))]


def _is_simulated(source: PairTable) -> bool:
    said = source.simulated or any(pair.simulated for pair in source.pairs)
    return said or read_exif(source.pairs[0].target).simulated


def _with_splits(source: PairTable, recipe: Recipe) -> list[Pair]:
    scenes = _scenes(source.pairs)
    declared: dict[str, Split] = {scenes[pair.id]: pair.split for pair in source.pairs if pair.split}
    splits = assign_splits(Counter(scenes.values()), declared, recipe.split)
    return [replace(pair, scene=scenes[pair.id], split=pair.split or splits[scenes[pair.id]]) for pair in source.pairs]


def _scenes(pairs: Sequence[Pair]) -> dict[str, str]:
    """By id. Pairs without a named scene share one only if they share a target; `build` also compares the pictures."""
    by_target = {pair.target: pair.id for pair in reversed(pairs)}
    by_target |= {pair.target: pair.scene for pair in pairs if pair.scene}
    return {pair.id: pair.scene or by_target[pair.target] for pair in pairs}


def _unscored_masks(source: PairTable) -> dict[str, list[Path]]:
    """A release that keeps its charts out of scores does so here too."""
    if source.kind != "release":
        return {}
    release = read_release(source.root)
    return {pair.id: [mask.path for mask in release.unscored_masks(pair)] for pair in release.pairs}


def _readable_table(source: PairTable, folder: Path, recipe: Recipe, runner: Runner) -> PairTable:
    """Reads every pair, so that a fault is found before the training. RAW frames are developed into `folder`."""
    is_developed = any(not is_raw(pair.target) for pair in source.pairs)
    encoding = source.encoding or recipe.source.encoding if is_developed else recipe.image.encoding

    def read(pair: Pair) -> tuple[Pair, int]:
        if is_raw(pair.input) or is_raw(pair.target):
            return _developed(pair, folder, recipe.image.bits, encoding), 1
        return pair, scale_of(pair)

    scaled = list(runner.map("Reading the pairs", read, source.pairs))
    return replace(source, pairs=_with_scale_tracks(scaled), encoding=encoding, simulated=_is_simulated(source))


def _developed(pair: Pair, folder: Path, bits: int, encoding: Encoding) -> Pair:
    """Both frames get the target's as-shot balance."""
    degraded, target = open_frame(pair.input), open_frame(pair.target)
    if (degraded.size, degraded.is_raw) != (target.size, target.is_raw):
        raise TwinshotError(
            f"{pair.input} and its target {pair.target} differ in size or kind. Correct that pair, or train "
            "on a release made by `twinshot build`."
        )
    paths = [folder / role / f"{pair.id}.png" for role in ("input", "target")]
    for path, frame in zip(paths, (degraded, target), strict=True):
        write_png(path, frame.pixels(target.as_shot, bits, encoding))
    return replace(pair, input=paths[0], target=paths[1])


def _with_scale_tracks(scaled: Sequence[tuple[Pair, int]]) -> list[Pair]:
    """One model learns one scale. If every input is smaller than its target, each scale is a track."""
    if all(scale > 1 for _, scale in scaled):
        scaled = [(replace(pair, track=pair.track or f"x{scale}"), scale) for pair, scale in scaled]
    counts = Counter((pair.track, scale) for pair, scale in scaled)
    usual = dict(sorted(counts, key=counts.__getitem__))
    for pair, scale in scaled:
        if scale != usual[pair.track]:
            raise TwinshotError(
                f"{pair.input} and its target have the scale {scale}, but other pairs have {usual[pair.track]}. "
                "Correct that pair, or give each scale a track of its own."
            )
    return [pair for pair, _ in scaled]
