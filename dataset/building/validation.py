"""The baseline of a release, trained again only if its pairs or its settings have changed."""

import shutil
from dataclasses import dataclass

from twinshot.baseline.scores import Scores
from twinshot.core.files import natural_key, sha256, sha256_if_readable
from twinshot.core.memo import recall, remember
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.versions import key_of
from twinshot.dataset.release.release import Release
from twinshot.dataset.workspace import Workspace

BASELINE = "baseline"


@dataclass(frozen=True)
class _Trained:
    scores: Scores
    files: dict[str, str]


def validate_release(workspace: Workspace, release: Release, runner: Runner) -> Scores:
    """Write baseline/ into the staged release, whose pairs are in place."""
    folder, memo, recipe = workspace.work / BASELINE, workspace.work / "baseline.json", release.recipe
    unscored = {pair.id: release.unscored_masks(pair) for pair in release.pairs}
    pairs = [
        (pair.id, pair.scene, pair.track, pair.split, [file.sha256 for file in files])
        for pair in release.pairs
        for files in [(pair.stored["input"], pair.stored["target"], *unscored[pair.id])]
    ]
    key = key_of(pairs, recipe.baseline, release.encoding, release.simulated)
    trained = recall(memo, key, _Trained)
    if trained is None or any(sha256_if_readable(folder / name) != digest for name, digest in trained.files.items()):
        from twinshot.baseline.validation import TrainingOptions, validate  # PyTorch is slow to import.

        shutil.rmtree(folder, ignore_errors=True)
        ordered = sorted(release.pairs, key=lambda pair: natural_key(pair.id))
        table = PairTable("release", release.folder, [*ordered], encoding=release.encoding, simulated=release.simulated)
        options = TrainingOptions(checkpoints=workspace.work / "checkpoints")
        masks = {name: [file.path for file in files] for name, files in unscored.items()}
        scores = validate(table, folder, recipe.baseline, runner, options, unscored=masks)
        trained = remember(memo, key, _Trained(scores, {path.name: sha256(path) for path in folder.iterdir()}))
    shutil.copytree(folder, release.folder / BASELINE)
    return trained.scores
