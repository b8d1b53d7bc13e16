"""The API for whole datasets."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinshot.core.cluster import connected
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import reporting_lack_of_memory
from twinshot.core.progress import Progress, Runner, silent
from twinshot.core.recipe import Recipe, RecipeChoice

if TYPE_CHECKING:
    from twinshot.acquisition.demo import DemoResult
    from twinshot.core.pairs import PairTable
    from twinshot.dataset.release.release import Release
    from twinshot.dataset.release.verification import Verification
    from twinshot.dataset.result import BuildResult, QaResult


def build(
    source: str | Path,
    out: str | Path,
    *,
    recipe: str | Path | Recipe | None = None,
    changes: Mapping[str, Any] | None = None,
    input: str | None = None,
    target: str | None = None,
    baseline: bool = True,
    previous: str | Path | None = None,
    resplit: bool = False,
    decisions: str | Path | None = None,
    similar: bool = False,
    encoder: str | Path | None = None,
    unfinished: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> BuildResult:
    """Build a release, or update the one in `out`.

    Args:
        source: A memory card, a capture, a folder of pairs, a table, a release, or a TOML list of these.
        out: A new folder, or a release to update.
        recipe: A preset's name, a TOML file or a `Recipe`. By default, that of the earlier release or of the source.
        changes: Recipe keys to set, such as `{"version": "1.1"}`. The other keys keep their values.
        input: A pattern for the inputs' paths, such as "{split}/lq/{id}.png".
        target: A pattern for the targets' paths.
        baseline: Whether to train the baseline that validates the release.
        previous: An earlier version, whose splits, recipe and decisions are kept.
        resplit: Split all scenes anew, although `out` holds a release.
        decisions: An audit, a release or a decisions file, whose decisions are taken over.
        similar: Also look for one place seen from another side, with a pretrained model.
        encoder: A folder with that model, instead of its hub.
        unfinished: Accept a monitor session with an unfinished pass.
        workers: How many pairs are worked on at once.
        scheduler: The address of a Dask cluster for the work on each pair.
        progress: Called with a stage's name, the steps done and the steps in all.

    >>> result = twinshot.build(pairs, "v1", changes={"licence": "CC-BY-4.0"}, baseline=False)
    >>> {split: len(ids) for split, ids in result.pairs.items()}
    {'train': 3, 'val': 1, 'test': 1}
    """
    from twinshot.dataset.request import Request, unchanged_result

    request = Request(
        Path(source),
        Path(out),
        _choice(recipe, changes, input, target),
        decisions=_path(decisions),
        similar=similar or bool(encoder),
        encoder=_path(encoder),
        baseline=baseline,
        previous=_path(previous),
        resplit=resplit,
        unfinished=unfinished,
    )
    if result := unchanged_result(request):
        return result
    from twinshot.dataset.build import build_release

    with reporting_lack_of_memory(), connected(scheduler) as cluster:
        return build_release(request, Runner(workers, progress, cluster))


def qa(
    source: str | Path,
    out: str | Path,
    *,
    against: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
    changes: Mapping[str, Any] | None = None,
    input: str | None = None,
    target: str | None = None,
    decisions: str | Path | None = None,
    similar: bool = False,
    encoder: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> QaResult:
    """Check a dataset as it is, and write qa.json and report.html.

    Args:
        source: As for `build`, like the arguments that are not listed here.
        out: The folder for the report.
        against: Another dataset. A scene that both show is a leak.

    >>> result = twinshot.qa(pairs, "audit")
    >>> result.ok, result.pairs
    (True, 5)
    """
    from twinshot.dataset.qa import run_qa
    from twinshot.dataset.request import Request

    request = Request(
        Path(source),
        Path(out),
        _choice(recipe, changes, input, target),
        decisions=_path(decisions),
        similar=similar or bool(encoder),
        encoder=_path(encoder),
        against=_path(against),
    )
    with reporting_lack_of_memory(), connected(scheduler) as cluster:
        return run_qa(request, Runner(workers, progress, cluster))


def open_release(path: str | Path) -> Release:
    """Read a release's recipe and manifests. No picture is opened.

    Args:
        path: The folder of a release, or of an export in the `folders` format.

    >>> opened = twinshot.open_release(release)
    >>> opened.version, opened.recipe.image.bits, sorted(opened.to_dataframe()["id"])
    ('1.0', 8, ['01', '02', '03', '04', '05'])
    """
    from twinshot.dataset.release.release import read_release

    return read_release(Path(path))


def verify(release: str | Path, *, progress: Progress = silent) -> Verification:
    """Check the files of a release, or of an export's folder, against its checksums and manifests.

    Args:
        release: The folder.
        progress: As for `build`.

    >>> twinshot.verify(release).ok
    True
    """
    from twinshot.dataset.release.verification import verify_release

    return verify_release(Path(release), Runner(progress=progress))


def find_pairs(
    source: str | Path,
    table: str | Path | None = None,
    *,
    recipe: str | Path | Recipe | None = None,
    changes: Mapping[str, Any] | None = None,
    input: str | None = None,
    target: str | None = None,
    progress: Progress = silent,
) -> PairTable:
    """The pairs that `build` would start from.

    Args:
        source: As for `build`, like the arguments that are not listed here.
        table: A new CSV file for the pairs and their recipe, to correct and build from.

    >>> found = twinshot.find_pairs(pairs, input="{id}_hazy.png", target="{id}_GT.png")
    >>> found.pairs[0].input.name, len(found.to_dataframe())
    ('01_hazy.png', 5)
    """
    from twinshot.core.files import write_text
    from twinshot.core.outputs import refuse_if_in_release
    from twinshot.core.pair_csv import format_table
    from twinshot.dataset.sources.discovery import open_source

    if table:
        refuse_if_in_release(Path(table))
        if Path(table).exists():
            raise TwinshotError(f"{table} exists, and may hold your corrections. Give a new file name.")
    with reporting_lack_of_memory():
        found, _ = open_source(Path(source), _choice(recipe, changes, input, target), Runner(progress=progress))
    if table:
        write_text(Path(table), format_table(found, Path(table).parent))
    return found


def demo(out: str | Path, *, progress: Progress = silent) -> DemoResult:
    """Record a session on each simulated rig, and build a release from each. This takes over a minute.

    Args:
        out: A new folder. The releases are `out`/haze and `out`/udc.
        progress: As for `build`.
    """
    from twinshot.acquisition.demo import run_demo

    return run_demo(Path(out), Runner(progress=progress))


def _choice(
    recipe: str | Path | Recipe | None, changes: Mapping[str, Any] | None, inputs: str | None, targets: str | None
) -> RecipeChoice:
    patterns = {"source.input": inputs, "source.target": targets}
    return RecipeChoice(
        recipe, {**(changes or {}), **{key: text for key, text in patterns.items() if text is not None}}
    )


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None
