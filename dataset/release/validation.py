"""The baseline of a release, trained again only if its pairs or its settings have changed."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from twinshot.baseline.scores import Scores
from twinshot.core.files import sha256, sha256_if_readable
from twinshot.core.memo import recall, remember
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.versions import key_of
from twinshot.dataset.release.layout import PAIR_FILES
from twinshot.dataset.release.workspace import Workspace
from twinshot.dataset.selection import Selection


@dataclass(frozen=True)
class _Trained:
    scores: Scores
    files: dict[str, str]


def validate_release(
    workspace: Workspace, selection: Selection, recipe: Recipe, runner: Runner, simulated: bool
) -> Scores:
    """Writes baseline/ into the staging folder, where the pairs are."""
    folder, memo = workspace.work / "baseline", workspace.work / "baseline.json"
    pairs = [
        (kept.member.pair.id, kept.scene, kept.member.pair.track, kept.split, kept.member.result.files)
        for kept in selection.kept
    ]
    key = key_of(pairs, recipe.baseline, recipe.chart.handling, recipe.image.encoding, simulated)
    trained = recall(memo, key, _Trained)
    if trained is None or any(sha256_if_readable(folder / name) != digest for name, digest in trained.files.items()):
        from twinshot.baseline.validation import TrainingOptions, validate  # PyTorch is slow to import.

        shutil.rmtree(folder, ignore_errors=True)
        staged, unscored = _staged(workspace, selection, recipe)
        table = PairTable("release", workspace.staging, staged, encoding=recipe.image.encoding, simulated=simulated)
        options = TrainingOptions(checkpoints=workspace.work / "checkpoints")
        scores = validate(table, folder, recipe.baseline, runner, options, unscored=unscored)
        trained = remember(memo, key, _Trained(scores, {path.name: sha256(path) for path in folder.iterdir()}))
    shutil.copytree(folder, workspace.staging / "baseline")
    return trained.scores


def _staged(workspace: Workspace, selection: Selection, recipe: Recipe) -> tuple[list[Pair], dict[str, list[Path]]]:
    pairs, unscored = [], {}
    for kept in selection.kept:
        pair = kept.member.pair
        degraded, target, chart = (
            workspace.staging / PAIR_FILES[name].format(split=kept.split, id=pair.id)
            for name in ("input", "target", "chart_mask")
        )
        unscored[pair.id] = [chart] if recipe.chart.handling == "unscored" and chart.exists() else []
        pairs.append(Pair(pair.id, degraded, target, kept.scene, pair.track, kept.split))
    return pairs, unscored
