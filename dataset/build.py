"""The main job: from a source to a validated release."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import sha256_if_readable
from twinshot.core.naming import SPLITS
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.pair_csv import format_table
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.workers import single_threaded_blas
from twinshot.dataset.audit import Audit, audit_source, prepare_calibrator
from twinshot.dataset.building.changelog import write_changelog
from twinshot.dataset.building.pair_files import ReleaseRenderer
from twinshot.dataset.building.remarks import changes_from, remarks_on
from twinshot.dataset.building.validation import BASELINE, validate_release
from twinshot.dataset.building.writer import assemble_release, seal, track_counts, write_card, write_pairs
from twinshot.dataset.continuity import EarlierVersions
from twinshot.dataset.decisions.decision import DECISIONS
from twinshot.dataset.last_run import read_last_run
from twinshot.dataset.processing.cache import PairCache
from twinshot.dataset.release.contents import CARD, files_in, read_checksums
from twinshot.dataset.release.export_index import read_export_index
from twinshot.dataset.release.history import read_history
from twinshot.dataset.release.release import Release, read_release
from twinshot.dataset.report.page import PAGE, write_report
from twinshot.dataset.request import Request, record_result, source_listing
from twinshot.dataset.result import BuildResult
from twinshot.dataset.runs import curate, read_pairs, record_run, unfinished_sessions
from twinshot.dataset.scenes.similar import encoder_weights
from twinshot.dataset.selection import select
from twinshot.dataset.sources.guard import ChangeGuard, on_disk
from twinshot.dataset.sources.miniatures import MiniatureCache
from twinshot.dataset.workspace import Workspace

_QA = "qa"


def build_release(request: Request, runner: Runner) -> BuildResult:
    """Source, table of pairs, processing, findings, scenes, splits, release, baseline and report, in that order."""
    workspace, listing = Workspace(request.out), source_listing(request.source)
    workspace.finish_interrupted()
    workspace.require_release_or_empty()
    previous, guard = _previous_release(request), ChangeGuard(listing)
    encoder = encoder_weights(request.similar, request.encoder)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="twinshot-")))
        miniatures = MiniatureCache(scratch / "miniatures", workspace.work.resolve() / "miniatures")
        with single_threaded_blas():
            existing = _release_in(request.out)
            table, recipe = read_pairs(request, runner, _recipe_of(existing or previous), miniatures)
            guard.add(table.files)
            guard.require_unchanged(table.files)
            _refuse_losses(table, request.out, existing)
            unfinished = unfinished_sessions(table, is_accepted=request.unfinished)
            calibrator = prepare_calibrator(table, recipe, runner)
            stack.enter_context(workspace.claimed())
            miniatures.keep()
            remarks = [*table.remarks, *_save_table(workspace, table, request.source)]

            existing, origin = _release_in(request.out), read_release(table.root) if table.kind == "release" else None
            earlier = EarlierVersions(list(filter(None, (existing, previous, origin))), scratch / "earlier", runner)
            decided = sha256_if_readable(request.out / DECISIONS)
            curation, cache = curate(request, table, runner), PairCache(workspace.cache, calibrator, ReleaseRenderer)
            audit = audit_source(curation, recipe, cache, runner, earlier.absent_images, encoder)
            guard.require_unchanged(table.files)
            released = earlier.entries_by_pair(audit)
            selection = select(audit, released, resplit=request.resplit)
            selection = replace(selection, left_out=selection.left_out + unfinished)

        name = recipe.name or request.out.resolve().name
        release, history = assemble_release(workspace.staging, name, audit, selection, earlier, released)
        write_pairs(release, history, audit)
        remarks += [*curation.remarks, *remarks_on(release), *earlier.store_features(history, release)]
        scores = validate_release(workspace, release, runner) if request.baseline else None
        release = replace(release, verdict=scores.verdict if scores else "unvalidated")
        audit = audit.with_similar(selection.pairs).as_released()
        write_changelog(workspace, release, existing, previous)
        write_report(release.folder / _QA, name, audit, release, scores)
        write_card(release, audit, scores)
        seal(release)

        result = _result(workspace, release, audit, [*remarks, *(scores.reasons if scores else ())])
        if release.verdict == "failed" and existing and existing.verdict == "passed":
            return _set_aside(workspace, result)
        before = existing or previous or origin
        news = list(changes_from(before, release, selection, resplit=request.resplit)) if before else []
        news += _keep_users_files(workspace, has_baseline=scores is not None)
        workspace.require_release_or_empty()
        workspace.publish()
        cache.keep_only(audit.pairs.values())
        record_run("build", request, audit)
        _record_result(request, result, listing, audit, previous, decided)
        return replace(result, remarks=result.remarks + news)


def _previous_release(request: Request) -> Release | None:
    if request.previous is None:
        return None
    if request.resplit:
        raise TwinshotError("--previous keeps a split and --resplit makes a new one. Give only one of them.")
    index = read_export_index(request.previous)
    if index and not (index.is_whole and (request.previous / DESCRIPTION).is_file()):
        raise TwinshotError(
            f"{request.previous} is an export that lacks some of the release, so withheld scenes could end up in "
            "training. Give --previous the release that it was exported from."
        )
    return read_release(request.previous)


def _release_in(out: Path) -> Release | None:
    if read_export_index(out):
        raise TwinshotError(
            f"{out} is an export, which a build would replace. Give the release's folder, or a new one."
        )
    try:
        return read_release(out) if (out / DESCRIPTION).exists() else None
    except TwinshotError as error:
        raise TwinshotError(f"{error} Or build into another folder.") from error


def _recipe_of(release: Release | None) -> Recipe | None:
    """A release stores only the names of its calibration files. Its last run knows where they are."""
    if release is None or not release.recipe.files:
        return release.recipe if release else None
    run = read_last_run(release.folder)
    return run.recipe if run and not run.recipe.differences(release.recipe) else release.recipe


def _refuse_losses(table: PairTable, out: Path, existing: Release | None) -> None:
    files, inside = [file for pair in table.pairs for file in pair.files], out.resolve()
    if any(file.is_relative_to(inside) for file in files):
        raise TwinshotError(f"{out} holds the source's own pictures, which a build would replace. Give another folder.")
    history = existing and read_history(existing)
    if history and not any(history.with_files([sha256_if_readable(file)]) for file in files):
        raise TwinshotError(
            f"{out} holds a release of other pictures. Give another folder. If the source is a new version of that "
            f"release, add --previous {out}."
        )


def _save_table(workspace: Workspace, table: PairTable, source: Path) -> list[str]:
    if source.resolve().parent == workspace.work.resolve() or workspace.save_table(format_table(table, workspace.work)):
        return []
    return [
        f"Your corrections in {workspace.table} were kept, but not used. To use them, give that file as the source."
    ]


def _result(workspace: Workspace, release: Release, audit: Audit, remarks: list[str]) -> BuildResult:
    ids = {split: [pair.id for pair in release.pairs if pair.split == split] for split in SPLITS}
    out, report = workspace.out, workspace.out / _QA / PAGE
    return BuildResult(
        out,
        release.verdict,
        ids,
        release.left_out,
        audit.findings,
        report,
        workspace.table,
        remarks,
        track_counts(release),
    )


def _set_aside(workspace: Workspace, result: BuildResult) -> BuildResult:
    folder = workspace.set_aside()
    remark = f"{workspace.out} still holds the earlier release, which passed. To replace it, build into a new folder."
    return replace(result, release=folder, report=folder / _QA / PAGE, remarks=[*result.remarks, remark])


def _keep_users_files(workspace: Workspace, *, has_baseline: bool) -> list[str]:
    """Save what the new release would cost the user: edited files, and weights that it does not train again."""
    remarks = []
    if edited := workspace.edited_files():
        remedy = (
            "Put lasting text in the recipe's `description`."
            if edited == [CARD]
            else "A build makes every file from the originals. To hide something, use `twinshot decide OUT redact`."
        )
        remarks.append(
            f"You had edited {some_of(edited, 10)}. Your files are saved in {workspace.keep(edited)}. {remedy}"
        )
    if not has_baseline and (trained := [f"{BASELINE}/{name}" for name in files_in(workspace.out / BASELINE)]):
        remarks.append(f"The earlier release's weights and scores are saved in {workspace.keep(trained) / BASELINE}.")
    return remarks


def _record_result(
    request: Request, result: BuildResult, listing: list[Path], audit: Audit, previous: Release | None, decided: str
) -> None:
    """`decided` is the checksum that the decisions had before they were read, so that a later one is not missed."""
    if any(finding.check == "unreadable" for finding in audit.findings):
        return  # It may only have been out of reach.
    out = request.out.resolve()
    known = {out / name: digest for name, digest in read_checksums(out).items()} | {out / DECISIONS: decided}
    known |= {path: digest for each in audit.pairs.values() for path, digest in each.digests.items()}
    others = [out / CHECKSUMS, result.table, *(previous.documents if previous else ()), *audit.recipe.files]
    others += [file for entry in audit.passes.values() for file in entry.files]
    others += [
        place / DECISIONS if place.is_dir() else place for place in (request.previous, request.decisions) if place
    ]
    files = [*known, *audit.table.files, *(path.resolve() for path in others)]
    record_result(request, result, listing, map(on_disk, files), known)
