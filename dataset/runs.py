"""The steps that a build and an audit share: reading the source, taking the decisions, and recording the run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from twinshot.calibration.monitor.progress import unfinished_passes
from twinshot.core.captures import MARKER
from twinshot.core.depth import require_known_depth
from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.dataset.audit import Audit
from twinshot.dataset.deciding import decisions_in
from twinshot.dataset.decisions.applying import Curation, apply_decisions
from twinshot.dataset.decisions.decision import (
    DECISIONS,
    DIGEST_LENGTH,
    Decision,
    append_decisions,
    decisions_lock,
    in_force,
    read_decisions,
)
from twinshot.dataset.last_run import LastRun, save_last_run
from twinshot.dataset.release.contents import EXPORT_INDEX
from twinshot.dataset.release.release import LeftOut, Release, ReleasedPair, read_release
from twinshot.dataset.request import Request
from twinshot.dataset.sources.discovery import open_source, require_pairs
from twinshot.dataset.sources.miniatures import MiniatureCache

_ABOUT_FINDINGS = ("keep", "dismiss", "confirm", "separate")


def read_pairs(
    request: Request, runner: Runner, remembered: Recipe | None = None, miniatures: MiniatureCache | None = None
) -> tuple[PairTable, Recipe]:
    """The source's pairs and their recipe. Raises `TwinshotError` if there are none, or their depth is in doubt."""
    if request.decisions and not (request.decisions.is_file() or decisions_in(request.decisions)):
        raise TwinshotError(f"{request.decisions} holds no decision. Give an audit, a release or their {DECISIONS}.")
    table, recipe = open_source(request.source, request.recipe, runner, remembered, miniatures)
    require_pairs(request.source, table)
    if recipe.source.bits is None and not _is_twinshots(request.source):
        require_known_depth(list(dict.fromkeys(pair.target for pair in table.pairs)), "--set source.bits=")
    return table, recipe


def _is_twinshots(source: Path) -> bool:
    """Whether it is a release, an export or a capture, whose pictures use their whole range."""
    folder = source.parent if source.is_file() else source
    return any((folder / name).is_file() for name in (DESCRIPTION, EXPORT_INDEX, MARKER))


def unfinished_sessions(table: PairTable, *, is_accepted: bool) -> list[LeftOut]:
    """What each unfinished pass of a monitor session lacks. Unless that is accepted, `TwinshotError` is raised."""
    sessions = {view.parents[2] for pair in table.pairs for view in pair.views if len(view.parents) > 2}
    passes = [each for folder in sorted(sessions) for each in unfinished_passes(folder)]
    if passes and not is_accepted:
        raise TwinshotError(
            f"A monitor session is not finished. {' '.join(map(str, passes))} To finish it, run its `twinshot capture "
            "monitor` command again. To release what it has, add --unfinished."
        )
    return [LeftOut(f"the rest of pass {each.track}", "unfinished", str(each)) for each in passes]


def curate(request: Request, table: PairTable, runner: Runner) -> Curation:
    """Add the decisions of `--previous`, `--decisions` and a source release to those in OUT, and apply them all."""
    origin = read_release(table.root) if table.kind == "release" else None
    with decisions_lock(request.out):
        entries = {entry.key: entry for entry in read_decisions(request.out / DECISIONS)}
        places: Sequence[Path | None] = request.out, request.previous, request.decisions
        offered = [entry for place in places if place for entry in decisions_in(place)]
        new = {
            entry.key: entry for entry in (*(origin.decisions if origin else ()), *offered) if entry.key not in entries
        }
        append_decisions(request.out, new.values())
    decisions, done = in_force([*entries.values(), *new.values()]), list[Decision]()
    if origin:
        decisions, done = _for_release(decisions, origin)
    redacted = {pair.id: pair.redactions for pair in table.pairs if isinstance(pair, ReleasedPair)}
    curation = apply_decisions(table, decisions, runner, redacted)
    return replace(curation, applied=done + curation.applied)


def _for_release(decisions: Sequence[Decision], source: Release) -> tuple[list[Decision], list[Decision]]:
    """The decisions still to apply to a release's own pictures, and those that the pictures show already."""
    applied, pairs = {decision.key: decision for decision in source.decisions}, {pair.id: pair for pair in source.pairs}
    pending, done = [], []
    for decision in decisions:
        if (known := applied.get(decision.key)) is None:
            pending.append(decision)
        elif known.action in _ABOUT_FINDINGS and set(known.ids) <= pairs.keys():
            files = (pairs[name].stored for name in known.ids)
            pictures = ((own["input"].sha256[:DIGEST_LENGTH], own["target"].sha256[:DIGEST_LENGTH]) for own in files)
            pending.append(replace(known, pictures=tuple(pictures)))
        else:
            done.append(known)
    return pending, done


def record_run(command: Literal["build", "qa"], request: Request, audit: Audit) -> None:
    """Keep what the review page needs."""
    table = audit.table
    originals = {table.name(path): (path, path) for path in (*table.unpaired, *table.unreadable)}
    originals |= {pair.id: (pair.input, pair.target) for pair in table.pairs}
    folders = {name: each.folder for name, each in audit.pairs.items()}
    save_last_run(LastRun(command, request, audit.recipe, originals, folders))
