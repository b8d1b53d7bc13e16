"""What a build was asked for, and telling at once that the release in OUT already answers it.

That takes only checksums, of every file that went in or came out, so nothing heavy is imported here.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.files import relative_name, sha256
from twinshot.core.memo import recall, remember
from twinshot.core.outputs import WORK
from twinshot.core.pair_csv import read_table
from twinshot.core.recipe import Recipe
from twinshot.core.versions import key_of
from twinshot.core.workers import parallel_map
from twinshot.dataset.release.contents import files_in
from twinshot.dataset.result import BuildResult
from twinshot.dataset.sources.walk import files_under

_RECORD = "last-build.json"


@dataclass(frozen=True)
class Request:
    source: Path
    out: Path
    recipe: Recipe
    baseline: bool = True
    previous: Path | None = None
    resplit: bool = False

    def listing(self) -> list[Path]:
        source = self.source.resolve()
        return files_under(source) if source.is_dir() else [source]

    def _key(self, listing: list[Path]) -> str:
        places = [path and path.resolve() for path in (self.source, self.out, self.previous, *self.recipe.files)]
        return key_of(places, self.recipe, self.baseline, self.resplit, listing, self._named(), files_in(self.out))

    def _named(self) -> list[Path]:
        """The files that a table names. They change with a link to a folder, though the table does not."""
        try:
            return (
                [file for pair in read_table(self.source).pairs for file in pair.files] if self.source.is_file() else []
            )
        except TwinshotError:
            return []

    def answered(self) -> BuildResult | None:
        if not (path := self.out / WORK / _RECORD).is_file():
            return None
        if (record := recall(path, self._key(self.listing()), _Record)) is None:
            return None
        out = self.out.resolve()
        found = parallel_map(lambda name: _digest(out / name), record.digests)
        if any(digest != known for digest, known in zip(found, record.digests.values(), strict=True)):
            return None
        remarks = [*record.result.remarks, "Nothing has changed since the last build."]
        report, table = (self.out / path for path in (record.result.report, record.result.table))
        return replace(record.result, release=self.out, report=report, table=table, remarks=remarks)

    def record(
        self, result: BuildResult, listing: list[Path], files: Iterable[Path], known: Mapping[Path, str]
    ) -> None:
        """`files` are all that were read or written, and `known` has the checksums of some."""
        files = sorted({*files, *(path.resolve() for path in self.recipe.files)})
        digests = parallel_map(lambda path: known.get(path) or _digest(path), files)
        report, table = (path.relative_to(self.out) for path in (result.report, result.table))
        out = self.out.resolve()
        names = [relative_name(path, out) for path in files]
        record = _Record(
            dict(zip(names, digests, strict=True)), replace(result, release=Path(), report=report, table=table)
        )
        remember(self.out / WORK / _RECORD, self._key(listing), record)


@dataclass(frozen=True)
class _Record:
    digests: dict[str, str]
    """By path from OUT."""
    result: BuildResult


def _digest(path: Path) -> str:
    try:
        return sha256(path) if path.is_file() else ""
    except OSError:
        return ""
