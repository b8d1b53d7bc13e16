"""The main job: from a source to a validated release."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from twinshot.core.errors import TwinshotError
from twinshot.core.files import write_text
from twinshot.core.naming import SPLITS
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.pair_csv import format_table
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.workers import single_threaded_blas
from twinshot.dataset.audit import Audit, audit_source, prepare_calibrator
from twinshot.dataset.cache import InspectionCache
from twinshot.dataset.continuity import released_splits, shares_pictures
from twinshot.dataset.release.card import dataset_card
from twinshot.dataset.release.contents import read_checksums
from twinshot.dataset.release.layout import Release, read_release
from twinshot.dataset.release.validation import validate_release
from twinshot.dataset.release.workspace import Workspace
from twinshot.dataset.release.writer import describe_release, place_pairs, seal
from twinshot.dataset.report.page import write_report
from twinshot.dataset.request import Request
from twinshot.dataset.result import BuildResult
from twinshot.dataset.selection import Selection, select
from twinshot.dataset.sources.discovery import read_source, require_pairs
from twinshot.dataset.sources.guard import ChangeGuard, on_disk
from twinshot.dataset.sources.miniatures import MiniatureCache

_REPORT = "qa/report.html"


def build_release(request: Request, runner: Runner) -> BuildResult:
    workspace, listing = Workspace(request.out), request.listing()
    workspace.refuse_if_foreign()
    if request.previous and request.resplit:
        raise TwinshotError("--previous keeps a split and --resplit makes a new one. Give only one of them.")
    previous, guard = read_release(request.previous) if request.previous else None, ChangeGuard(listing)
    with ExitStack() as stack:
        with single_threaded_blas(), tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
            miniatures = MiniatureCache(Path(scratch), workspace.work.resolve() / "looks")
            source = read_source(request.source, request.recipe, runner, miniatures)
            guard.add(source.files)
            guard.require_unchanged(source.files)
            require_pairs(request.source, source)
            _refuse_losses(source, request.out)
            calibrator = prepare_calibrator(source, request.recipe, runner)
            stack.enter_context(workspace.claimed())
            miniatures.keep()

        table_remarks, existing = _save_table(workspace, source, request.source), _release_in(request.out)
        earlier = previous or (None if request.resplit else existing)
        cache = InspectionCache(workspace.cache, calibrator, for_release=True)
        with single_threaded_blas():
            audit = audit_source(source, calibrator.recipe, cache, runner)
            guard.require_unchanged(source.files)
            released = released_splits(audit, earlier, runner) if earlier else {}
            selection = select(audit, released, may_redeclare=previous is None)
        result = _stage(request, workspace, audit, selection, runner)
        result = replace(
            result, remarks=[*table_remarks, *_remarks(selection, request.recipe, earlier), *result.remarks]
        )
        if result.verdict == "failed" and existing and existing.description.get("verdict") == "passed":
            return _set_aside(workspace, result)

        news = _news(workspace, selection, earlier)
        workspace.publish()
        cache.keep_only(audit.pairs)
        _record(request, result, listing, audit, previous)
        return replace(result, remarks=result.remarks + news)


def _stage(request: Request, workspace: Workspace, audit: Audit, selection: Selection, runner: Runner) -> BuildResult:
    """Put the whole release together, beside any that is in place."""
    staging, out, recipe = workspace.staging, request.out, request.recipe
    checksums = place_pairs(staging, audit, selection)
    scores = validate_release(workspace, selection, recipe, runner, audit.simulated) if request.baseline else None
    name, verdict = recipe.name or out.resolve().name, scores.verdict if scores else "unvalidated"
    description = describe_release(name, audit, selection, verdict)
    write_report(staging / "qa", name, audit, selection, scores)
    write_text(staging / "README.md", dataset_card(description, audit, selection, scores))
    seal(staging, description, checksums)
    ids = {split: [kept.member.pair.id for kept in selection.kept if kept.split == split] for split in SPLITS}
    remarks = scores.reasons if scores else []
    return BuildResult(out, verdict, ids, selection.left_out, audit.findings, out / _REPORT, workspace.table, remarks)


def _set_aside(workspace: Workspace, result: BuildResult) -> BuildResult:
    folder = workspace.set_aside()
    remark = f"{workspace.out} still holds the earlier release, which passed. To replace it, build into a new folder."
    return replace(result, release=folder, report=folder / _REPORT, remarks=[*result.remarks, remark])


def _news(workspace: Workspace, selection: Selection, earlier: Release | None) -> list[str]:
    """What replacing the earlier release changes, which is said only once."""
    news, kept_ids = [], {kept.member.pair.id for kept in selection.kept}
    if earlier and (dropped := [row["id"] for _, row in earlier.rows if row["id"] not in kept_ids]):
        news.append(f"Ids of the earlier release that are not in this one: {', '.join(dropped)}.")
    if edited := workspace.keep_edited_card():
        news.append(f"Your edited dataset card is saved as {edited}. Put lasting text in the recipe's `description`.")
    return news


def _record(request: Request, result: BuildResult, listing: list[Path], audit: Audit, previous: Release | None) -> None:
    if any(finding.check == "unreadable" for finding in audit.findings):
        return  # It may only have been out of reach.
    out = request.out.resolve()
    known = {out / name: digest for name, digest in read_checksums(out).items()}
    known |= {path: digest for member in audit.pairs for path, digest in member.digests.items()}
    others = [out / CHECKSUMS, result.table.resolve(), *(previous.documents if previous else ())]
    others += [file for entry in audit.passes.values() for file in entry.files]
    request.record(result, listing, map(on_disk, [*known, *audit.source.files, *others]), known)


def _refuse_losses(source: PairTable, out: Path) -> None:
    inside = out.resolve()
    if any(file.is_relative_to(inside) for pair in source.pairs for file in pair.files):
        raise TwinshotError(f"{out} holds the source's own pictures, which a build would replace. Give another folder.")
    if (existing := _release_in(out)) and not shares_pictures(source, existing):
        raise TwinshotError(f"{out} holds a release of other pictures. Give another folder, or delete that release.")


def _save_table(workspace: Workspace, source: PairTable, source_path: Path) -> list[str]:
    if source_path.resolve().parent == workspace.work.resolve():
        return []
    if workspace.save_table(format_table(source, workspace.work)):
        return []
    return [
        f"Your corrections in {workspace.table} were kept, but not used. To use them, give that file as the source."
    ]


def _release_in(out: Path) -> Release | None:
    try:
        return read_release(out) if (out / DESCRIPTION).exists() else None
    except TwinshotError as error:
        raise TwinshotError(f"{error} Or build into another folder.") from error


def _remarks(selection: Selection, recipe: Recipe, earlier: Release | None) -> list[str]:
    remarks = []
    balances = {
        kept.member.pair.id: kept.member.result.colour.balance for kept in selection.kept if kept.member.result.colour
    }
    if as_shot := [name for name, balance in balances.items() if balance == "as-shot"]:
        which = "all pairs" if len(as_shot) == len(balances) else ", ".join(as_shot)
        remarks.append(f"No chart was used for {which}: both frames have the target's as-shot white balance.")
    filled = {kept.split for kept in selection.kept}
    if empty := [split for split, size in zip(SPLITS, recipe.split.sizes, strict=True) if size and split not in filled]:
        remarks.append(f"No pair is in {' or '.join(empty)}: the source or the earlier release puts all elsewhere.")
    asked: dict[str, Any] = {"sizes": list(recipe.split.sizes), "seed": recipe.split.seed}
    if earlier and earlier.description.get("recipe", {}).get("split") != asked:
        remarks.append(
            "Released scenes stayed in their splits, though the recipe's split differs. For a new split, add --resplit."
        )
    if recipe.image.bayer_planes and not all("input_bayer" in kept.member.result.files for kept in selection.kept):
        remarks.append("Bayer planes were written only for pairs of RAW files from a Bayer sensor.")
    return remarks
