"""The steps that a build and an audit share: reading the source, taking the decisions, and recording the run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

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
from twinshot.dataset.decisions.decision import DECISIONS, append_decisions, decisions_lock, in_force, read_decisions
from twinshot.dataset.last_run import LastRun, save_last_run
from twinshot.dataset.release.contents import EXPORT_INDEX
from twinshot.dataset.release.release import ReleasedPair
from twinshot.dataset.request import Request
from twinshot.dataset.sources.discovery import open_source, require_pairs
from twinshot.dataset.sources.miniatures import MiniatureCache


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


def curate(request: Request, table: PairTable, runner: Runner) -> Curation:
    """Add the decisions of `--previous` and `--decisions` to those in OUT, and apply them all."""
    with decisions_lock(request.out):
        entries = {entry.key: entry for entry in read_decisions(request.out / DECISIONS)}
        places: Sequence[Path | None] = request.out, request.previous, request.decisions
        offered = (entry for place in places if place for entry in decisions_in(place))
        new = {entry.key: entry for entry in offered if entry.key not in entries}
        append_decisions(request.out, new.values())
    redacted = {pair.id: pair.redactions for pair in table.pairs if isinstance(pair, ReleasedPair)}
    return apply_decisions(table, in_force([*entries.values(), *new.values()]), runner, redacted)


def record_run(command: Literal["build", "qa"], request: Request, audit: Audit) -> None:
    """Keep what the review page needs."""
    table = audit.table
    originals = {table.name(path): (path, path) for path in (*table.unpaired, *table.unreadable)}
    originals |= {pair.id: (pair.input, pair.target) for pair in table.pairs}
    folders = {name: each.folder for name, each in audit.pairs.items()}
    save_last_run(LastRun(command, request, audit.recipe, originals, folders))
