"""The API for whole datasets."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.core.captures import preset_for
from twinshot.core.cluster import connected
from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Progress, Runner, silent
from twinshot.core.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from twinshot.acquisition.demo import DemoResult
    from twinshot.core.pairs import PairTable
    from twinshot.dataset.qa import QaResult
    from twinshot.dataset.release.verification import Verification
    from twinshot.dataset.result import BuildResult


def build(
    source: str | Path,
    out: str | Path,
    *,
    recipe: str | Path | Recipe | None = None,
    baseline: bool = True,
    previous: str | Path | None = None,
    resplit: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildResult:
    """Build a release in `out` from a memory card, a folder of pairs, a CSV table or another release.

    Scenes keep the split that they have in `previous`, or in a release already in `out`, unless `resplit` is set.
    `scheduler` is the address of a Dask cluster for the work on each pair.
    """
    from twinshot.dataset.request import Request

    loaded, earlier = load_recipe(recipe or preset_for(source)), Path(previous) if previous else None
    request = Request(Path(source), Path(out), loaded, baseline, earlier, resplit)
    if result := request.answered():
        return result
    from twinshot.dataset.build import build_release

    with connected(scheduler) as cluster:
        return build_release(request, Runner(workers, progress, cluster))


def qa(
    source: str | Path,
    out: str | Path,
    *,
    against: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> QaResult:
    """Check `source` as it is, and write qa.json and report.html to `out`. Scenes also in `against` are leaks."""
    from twinshot.dataset.qa import run_qa

    loaded, other = load_recipe(recipe or preset_for(source)), Path(against) if against else None
    with connected(scheduler) as cluster:
        return run_qa(Path(source), Path(out), loaded, Runner(workers, progress, cluster), other)


def verify(release: str | Path, *, progress: Progress = silent) -> Verification:
    """Check the files of a release, or of an export's folder, against its checksums and manifests."""
    from twinshot.dataset.release.verification import verify_release

    return verify_release(Path(release), Runner(progress=progress))


def find_pairs(
    source: str | Path,
    table: str | Path | None = None,
    *,
    recipe: str | Path | Recipe | None = None,
    progress: Progress = silent,
) -> PairTable:
    """The pairs that `build` would start from. `table` names a new CSV file for them, to correct and build from."""
    from twinshot.core.files import write_text
    from twinshot.core.pair_csv import format_table
    from twinshot.dataset.sources.discovery import read_source

    if table and Path(table).exists():
        raise TwinshotError(f"{table} exists, and may hold your corrections. Give a new file name.")
    found = read_source(Path(source), load_recipe(recipe or preset_for(source)), Runner(progress=progress))
    if table:
        write_text(Path(table), format_table(found, Path(table).parent))
    return found


def demo(out: str | Path, *, progress: Progress = silent) -> DemoResult:
    """Record a session on each simulated rig, and build the releases `out`/haze and `out`/udc from them."""
    from twinshot.acquisition.demo import run_demo

    return run_demo(Path(out), Runner(progress=progress))
