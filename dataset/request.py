"""What a build or an audit was asked for, and telling at once that the release in OUT already answers it.

That takes only the checksums of every file that went in or came out, so nothing heavy is imported here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.files import relative_name, sha256
from twinshot.core.memo import recall, remember
from twinshot.core.outputs import WORK
from twinshot.core.pair_csv import read_table
from twinshot.core.recipe import RecipeChoice
from twinshot.core.versions import key_of
from twinshot.core.workers import parallel_map
from twinshot.dataset.release.contents import files_in
from twinshot.dataset.result import BuildResult
from twinshot.dataset.sources.merged import is_merge_list, read_merge_list
from twinshot.dataset.sources.walk import files_under

_RECORD = "last-build.json"


@dataclass(frozen=True)
class Request:
    """The arguments of `build` or `qa`."""

    source: Path
    out: Path
    recipe: RecipeChoice = field(default_factory=RecipeChoice)
    decisions: Path | None = None
    """An audit, a release or a file whose decisions are taken over."""
    similar: bool = False
    encoder: Path | None = None
    """A folder with the model for `similar`."""
    against: Path | None = None
    baseline: bool = True
    previous: Path | None = None
    resplit: bool = False
    unfinished: bool = False
    """Whether a monitor rig's unfinished pass is accepted."""


def source_listing(source: Path) -> list[Path]:
    """Every file that a source has or names. A table's files can change through a link to a folder."""
    source = source.resolve()
    try:
        if is_merge_list(source):
            return [source, *(file for entry in read_merge_list(source) for file in source_listing(Path(entry.path)))]
        if source.is_file():
            return [source, *(file for pair in read_table(source).pairs for file in pair.files)]
    except TwinshotError:
        return [source]  # Reading the source says what is wrong.
    return files_under(source) if source.is_dir() else [source]


@dataclass(frozen=True)
class _Record:
    digests: dict[str, str]
    """By path from OUT."""
    result: BuildResult


def unchanged_result(request: Request) -> BuildResult | None:
    """The last build's result, if it was asked for the same and no file has changed since."""
    if not (path := request.out / WORK / _RECORD).is_file():
        return None
    if (record := recall(path, _key(request, source_listing(request.source)), _Record)) is None:
        return None
    out = request.out.resolve()
    found = parallel_map(lambda name: _digest(out / name), record.digests)
    if any(digest != known for digest, known in zip(found, record.digests.values(), strict=True)):
        return None
    remarks = [*record.result.remarks, "Nothing has changed since the last build."]
    report, table = (request.out / path for path in (record.result.report, record.result.table))
    return replace(record.result, release=request.out, report=report, table=table, remarks=remarks)


def record_result(
    request: Request, result: BuildResult, listing: list[Path], files: Iterable[Path], known: Mapping[Path, str]
) -> None:
    """Keep a result for `unchanged_result`. `files` are all that were read or written; `known` has some checksums."""
    paths, out = sorted(set(files)), request.out.resolve()
    digests = parallel_map(lambda path: known[path] if path in known else _digest(path), paths)
    report, table = (path.relative_to(request.out) for path in (result.report, result.table))
    record = _Record(
        dict(zip((relative_name(path, out) for path in paths), digests, strict=True)),
        replace(result, release=Path(), report=report, table=table),
    )
    remember(request.out / WORK / _RECORD, _key(request, listing), record)


def _key(request: Request, listing: list[Path]) -> str:
    arguments = {name: value.resolve() if isinstance(value, Path) else value for name, value in vars(request).items()}
    return key_of(arguments | {"recipe": request.recipe.stated}, listing, files_in(request.out))


def _digest(path: Path) -> str:
    try:
        return sha256(path) if path.is_file() else ""
    except OSError:
        return ""
