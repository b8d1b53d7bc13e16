"""Training a baseline on any source as it is: on its own split, with no pair registered or left out."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.models import create_model
from twinshot.baseline.scores import SCORES, Scores
from twinshot.baseline.validation import TrainingOptions, validate
from twinshot.core.files import is_litter, sha256, sha256_if_readable, write_text
from twinshot.core.outputs import CHECKSUMS, WORK, require_own_folder
from twinshot.core.progress import Runner
from twinshot.core.templates import render_html
from twinshot.core.web import shared_file
from twinshot.dataset.release.contents import format_checksums, read_checksums
from twinshot.dataset.request import Request
from twinshot.dataset.training.extra import extra_pairs
from twinshot.dataset.training.preparation import read_for_training, readable_table, split_by_scene, unscored_masks
from twinshot.dataset.workspace import Workspace

REPORT = "report.html"
_RECORD = f"{WORK}/trained"
_WEIGHTS = re.compile(r"weights(-\d+)?\.safetensors")


def train_on_source(request: Request, runner: Runner, options: TrainingOptions, extra: Sequence[Path] = ()) -> Scores:
    """Write the weights, scores.json and report.html into the request's OUT. `extra` are more sources to train on."""
    out, workspace = request.out, Workspace(request.out)
    require_own_folder(out, "baseline train", _foreign_files)
    if not options.start_from:
        # A wrong name or a failed download is best found before anything is read.
        create_model(options.model, device=options.device, encoder=options.encoder)
    source, recipe = read_for_training(request, runner)
    converted = workspace.work / "developed"
    with workspace.claimed():
        with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
            split, leaks = split_by_scene(source, recipe, Path(scratch), runner)
        table = readable_table(split, recipe, converted, runner)
        more, about_more = extra_pairs(extra, table, recipe, converted / "extra", runner)
        options = replace(options, checkpoints=workspace.work / "checkpoints", extra=more)
        (out / _RECORD / CHECKSUMS).unlink(missing_ok=True)
        remarks = [*source.remarks, *leaks, *about_more]
        scores = validate(
            table, out, recipe.baseline, runner, options, unscored=unscored_masks(source), remarks=remarks
        )
        values = {"name": request.source.resolve().name, "scores": scores, "theme": shared_file("theme.css")}
        write_text(out / REPORT, render_html("training.html.jinja", "twinshot.dataset.training", **values))
        written = [SCORES, REPORT, *(track.weights for track in scores.tracks if track.weights)]
        for path in out.iterdir():
            if _WEIGHTS.fullmatch(path.name) and path.name not in written:
                path.unlink()
        write_text(out / _RECORD / CHECKSUMS, format_checksums({name: sha256(out / name) for name in written}))
        shutil.rmtree(converted, ignore_errors=True)
    return scores


def _foreign_files(out: Path) -> list[str]:
    """In a new folder, every file. In an earlier run's, the files that a new run would replace but did not write."""
    names = [entry.name for entry in out.iterdir() if not is_litter(entry.name)]
    is_ours = (out / WORK).is_dir() and ((out / SCORES).is_file() or not (out / REPORT).exists())
    if not is_ours:
        return [name for name in names if name != WORK]
    # An interrupted run has no checksums, and neither has one by twinshot 0.2.
    checksums = read_checksums(out / _RECORD)
    replaced = [name for name in names if name in (SCORES, REPORT) or _WEIGHTS.fullmatch(name)]
    return [name for name in replaced if checksums and checksums.get(name) != sha256_if_readable(out / name)]
