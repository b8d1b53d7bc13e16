"""Auditing a dataset as it is, without changing it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from twinshot.core.files import link_or_copy, sha256, sha256_if_readable, write_text
from twinshot.core.outputs import CHECKSUMS, require_own_folder
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe, RecipeChoice
from twinshot.core.workers import single_threaded_blas
from twinshot.dataset.audit import Audit, audit_source, prepare_calibrator
from twinshot.dataset.findings import AGAINST, Finding, worst_first
from twinshot.dataset.processing.cache import PairCache
from twinshot.dataset.processing.rendering import Renderer
from twinshot.dataset.release.contents import files_in, format_checksums, pair_file_name, read_checksums
from twinshot.dataset.report.page import DATA, PAGE, is_report, write_report
from twinshot.dataset.request import Request
from twinshot.dataset.result import QaResult
from twinshot.dataset.runs import curate, read_pairs, record_run, unfinished_sessions
from twinshot.dataset.scenes.images import SceneImage, describe_targets
from twinshot.dataset.scenes.similar import encoder_weights
from twinshot.dataset.sources.discovery import open_source, require_pairs
from twinshot.dataset.sources.walk import REPORT_PICTURES
from twinshot.dataset.workspace import Workspace

_ENTRIES = (DATA, PAGE, REPORT_PICTURES, "masks")


def run_qa(request: Request, runner: Runner) -> QaResult:
    """Check the source, and write qa.json, the report and the masks that they mention into OUT."""
    workspace = Workspace(request.out)
    workspace.finish_interrupted()
    require_own_folder(request.out, "qa", lambda _: _foreign_files(workspace))
    encoder = encoder_weights(request.similar, request.encoder)
    with single_threaded_blas(), tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
        table, recipe = read_pairs(request, runner)
        against, unreadable = _other_dataset(request.against, recipe, Path(scratch), runner)
        calibrator = prepare_calibrator(table, recipe, runner)
        with workspace.claimed():
            curation, cache = curate(request, table, runner), PairCache(workspace.cache, calibrator, Renderer)
            audit = audit_source(curation, recipe, cache, runner, lambda _: against, encoder).with_similar(
                curation.table.pairs
            )
            audit = replace(audit, findings=worst_first([*audit.findings, *unreadable]))
            _publish(workspace, recipe.name or request.source.resolve().name, audit)
            cache.keep_only(audit.pairs.values())
            record_run("qa", request, audit)
    unfinished = [entry.reason for entry in unfinished_sessions(table, is_accepted=True)]
    remarks = [*table.remarks, *unfinished, *curation.remarks]
    return QaResult(len(audit.pairs), len(audit.scenes), audit.findings, request.out / PAGE, remarks)


def _other_dataset(
    path: Path | None, recipe: Recipe, folder: Path, runner: Runner
) -> tuple[list[SceneImage], list[Finding]]:
    if path is None:
        return [], []
    choice = RecipeChoice(replace(recipe, source=replace(recipe.source, input=None, target=None, bits=None)))
    table, own = open_source(path, choice, runner)
    require_pairs(path, table)
    return describe_targets(table, own, folder, runner, AGAINST)


def _publish(workspace: Workspace, name: str, audit: Audit) -> None:
    staging = workspace.staging
    write_report(staging, name, audit, out=workspace.out)
    for pair_id, each in audit.pairs.items():
        for column in each.result.files:
            link_or_copy(each.folder / column, staging / pair_file_name(column, "train", pair_id))
    require_own_folder(workspace.out, "qa", lambda _: _foreign_files(workspace))
    ours = {name: sha256(staging / name) for name in files_in(staging)}
    (workspace.work / CHECKSUMS).unlink(missing_ok=True)
    workspace.publish(_ENTRIES)
    write_text(workspace.work / CHECKSUMS, format_checksums(ours))


def _foreign_files(workspace: Workspace) -> list[str]:
    """Other files may lie beside a report. Only those that a new one would replace count."""
    out, ours = workspace.out, read_checksums(workspace.work)
    names = [name for name in _ENTRIES if (out / name).is_file()]
    names += [f"{name}/{inside}" for name in _ENTRIES for inside in files_in(out / name)]
    if not ours and is_report(out):  # By twinshot 0.2, which wrote no masks, or by a run that was interrupted.
        return [name for name in names if name.startswith("masks/") and not workspace.cache.is_dir()]
    return [name for name in names if ours.get(name) != sha256_if_readable(out / name)]
