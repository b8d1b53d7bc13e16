"""Telling what kind of source a path is, and reading it."""

import tempfile
from pathlib import Path

from twinshot.core.captures import TABLE, read_capture
from twinshot.core.errors import TwinshotError
from twinshot.core.images import is_picture, is_raw
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.pair_csv import read_table
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.stacks import is_stack
from twinshot.core.tables import MAX_ROWS
from twinshot.dataset.findings import stray_findings
from twinshot.dataset.release.layout import read_release
from twinshot.dataset.sources.card import pair_card
from twinshot.dataset.sources.folders import has_roles, pair_by_names
from twinshot.dataset.sources.looks import Looks
from twinshot.dataset.sources.mat import parse_stack_name, with_stacks
from twinshot.dataset.sources.walk import cameras_in, files_under

MAX_PAIRS = MAX_ROWS
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_source(path: Path, recipe: Recipe, runner: Runner, looks: Looks | None = None) -> PairTable:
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
        source = _read_folder(path, recipe, runner, looks)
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


def _read_folder(folder: Path, recipe: Recipe, runner: Runner, looks: Looks | None) -> PairTable:
    root = folder.resolve()
    files = files_under(root)
    stacks = [file for file in files if is_stack(file) and parse_stack_name(file.stem)]
    pictures = list(filter(is_picture, files))
    if len(pictures) > 4 * MAX_PAIRS:
        raise TwinshotError(f"{folder} has {len(pictures):,} pictures, over the limit of {4 * MAX_PAIRS:,}. Divide it.")
    if not pictures and stacks:
        return with_stacks(PairTable("folders", root, []), stacks)
    if not pictures:
        raise TwinshotError(
            f"{folder} holds no RAW, PNG, JPEG, TIFF or WebP picture. Check that it is the right folder."
        )
    # A camera's JPEG beside its RAW is the same shot.
    raws = {(picture.parent, picture.stem.lower()) for picture in pictures if is_raw(picture)}
    pictures = [
        picture for picture in pictures if is_raw(picture) or (picture.parent, picture.stem.lower()) not in raws
    ]
    if not cameras_in(root) and has_roles(root, pictures):
        return with_stacks(pair_by_names(root, pictures), stacks)
    if looks:
        return pair_card(root, pictures, recipe, runner, looks)
    with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
        return pair_card(root, pictures, recipe, runner, Looks(Path(scratch)))
