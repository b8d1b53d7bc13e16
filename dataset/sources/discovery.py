"""Telling what kind of source a path is, and reading it."""

from pathlib import Path

from twinshot.core.captures import TABLE, read_capture
from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.pair_csv import read_table
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.dataset.findings import stray_findings
from twinshot.dataset.release.layout import read_release
from twinshot.dataset.sources.folder import MAX_PAIRS, read_folder
from twinshot.dataset.sources.miniatures import MiniatureCache

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_source(path: Path, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None = None) -> PairTable:
    """Raises `TwinshotError` if there is no picture in it. It may still hold no pair."""
    if not path.exists():
        raise TwinshotError(f"{path} does not exist. Give a memory card, a folder of pairs, a release or a CSV table.")
    if path.is_file():
        source = _read_table(path)
    elif read_capture(path):
        if not (path / TABLE).is_file():
            raise TwinshotError(f"{path} holds no finished pair yet. Run the command that made it again, to go on.")
        source = _read_table(path / TABLE)
    elif (path / DESCRIPTION).is_file():
        release = read_release(path)
        source = PairTable(
            "release",
            path.resolve(),
            release.pairs,
            encoding=release.encoding,
            simulated=release.simulated,
            documents=release.documents,
        )
    else:
        source = read_folder(path, recipe, runner, miniatures)
    if len(source.pairs) > MAX_PAIRS:
        raise TwinshotError(f"{path} has {len(source.pairs):,} pairs, over the limit of {MAX_PAIRS:,}. Divide it.")
    return source


def require_pairs(path: Path, source: PairTable) -> None:
    if not source.pairs:
        first = "".join(f"\n  {finding.message}" for finding in stray_findings(source)[:5])
        raise TwinshotError(
            f"{path} holds no pair. Name its files like 01_hazy.png and 01_GT.png, put them in folders named input "
            f"and target, or list them in a CSV table with the columns input and target.{first}"
        )


def _read_table(table: Path) -> PairTable:
    if table.suffix.lower() not in _TABLE_SUFFIXES:
        raise TwinshotError(f"{table} is not a CSV table. Give its folder, unpack it, or save it as CSV.")
    return read_table(table)
