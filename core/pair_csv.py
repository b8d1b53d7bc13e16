"""A table of pairs as a CSV file. The facts of the whole table are repeated in every row, so any row may be deleted."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TypeVar

from twinshot.core.errors import TwinshotError
from twinshot.core.files import relative_name, to_json
from twinshot.core.naming import Split, split_named
from twinshot.core.pair_ids import folded_name, is_safe_id, with_ids
from twinshot.core.pairs import LOG, Credit, Pair, PairTable
from twinshot.core.recipe import Recipe, stored_recipe
from twinshot.core.tables import format_rows, parse_number, parse_points, read_rows

Value = TypeVar("Value")
_Rows = Sequence[tuple[int, dict[str, str]]]

_FIRST_COLUMNS = ("id", "input", "target", "scene", "track", "split", "closing")
_PAIR_COLUMNS = tuple(field.name for field in fields(Pair) if field.name not in ("log", "extra"))
_CREDIT_COLUMNS = tuple(field.name for field in fields(Credit))
_TABLE_COLUMNS = ("degradation", "encoding", "recipe")


def read_table(path: Path) -> PairTable:
    """Read a CSV table whose paths are relative to it. A row that names only one picture is unpaired."""
    rows = read_rows(path, {"input", "target"}.issubset, "the columns `input` and `target`")
    pairs, lone, credits = [], [], dict[str, Credit]()
    lines: dict[str, int] = {}
    for line, row in rows:
        if not (row["input"] and row["target"]):
            lone += [_locate(path, row[role]) for role in ("input", "target") if row[role]]
            continue
        pairs.append(pair := _read_pair(path, line, row))
        if pair.id and (first := lines.setdefault(folded_name(pair.id), line)) != line:
            raise TwinshotError(f"{path}, lines {first} and {line}, share the id {pair.id!r}. Give each pair its own.")
        if pair.source:
            credits.setdefault(pair.source, Credit(**{name: row[name] for name in _CREDIT_COLUMNS if row.get(name)}))
    degradation, encoding, recipe = (_shared_cell(path, rows, column) for column in _TABLE_COLUMNS)
    facts = {"degradation": degradation, "source.encoding": encoding}
    stated = stored_recipe({key: value for key, value in facts.items() if value}, path)
    return PairTable(
        "table",
        _root(path, [*lone, *(file for pair in pairs for file in pair.files)]),
        with_ids(pairs),
        dict.fromkeys(lone, "its row names only one picture. Complete or delete it."),
        degradation=stated.degradation if degradation else None,
        encoding=stated.source.encoding if encoding else None,
        recipe=_read_recipe(path, recipe) if recipe else None,
        credits=credits,
        documents=(path.resolve(),),
    )


def _shared_cell(path: Path, rows: _Rows, column: str) -> str | None:
    """The one value that the rows have in a column. Empty cells do not count."""
    filled = [(line, row[column]) for line, row in rows if row.get(column)]
    for line, text in filled:
        if text.casefold() != filled[0][1].casefold():
            raise TwinshotError(
                f"{path}, lines {filled[0][0]} and {line}, differ in `{column}`. Give all rows the same value."
            )
    return filled[0][1] if filled else None


def _read_recipe(path: Path, text: str) -> Recipe:
    try:
        settings = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise TwinshotError(f"{path}: the column `recipe` is damaged. Delete it, and give --recipe.") from error
    return stored_recipe(settings, path)


def _root(table: Path, files: Sequence[Path]) -> Path:
    """The folder from which the table's files are named in a release."""
    root = table.parent.resolve()
    if all(file.is_relative_to(root) for file in files):
        return root
    root = Path(os.path.commonpath([file.parent for file in files]))
    return next((folder.parent for folder in (root, *root.parents) if folder.name.upper() == "DCIM"), root)


def _read_pair(table: Path, line: int, row: dict[str, str]) -> Pair:
    def cell(column: str, parse: Callable[[str], Value], expected: str) -> Value | None:
        try:
            return parse(row[column]) if row.get(column) else None
        except ValueError as error:
            raise TwinshotError(f"{table}, line {line}: `{column}` is {row[column]!r}. Give {expected}.") from error

    def file(column: str) -> Path | None:
        return _locate(table, row[column]) if row.get(column) else None

    if bool(row.get("target_view")) != bool(row.get("input_view")):
        raise TwinshotError(f"{table}, line {line}, has only one of `target_view` and `input_view`. Give both.")
    return Pair(
        cell("id", _checked_id, 'a short id without / \\ : * ? " < > | or a leading dot') or "",
        _locate(table, row["input"]),
        _locate(table, row["target"]),
        # Names that look the same must be the same, or their pairs would land in different splits.
        _as_it_looks(row.get("scene", "")),
        _as_it_looks(row.get("track", "")),
        cell("split", _checked_split, "train, val or test, or leave it empty"),
        file("closing"),
        cell("chart_corners", parse_points, 'four points, as "x,y x,y x,y x,y"'),
        cell("target_meter_ev", parse_number, "a number"),
        cell("input_meter_ev", parse_number, "a number"),
        file("target_view"),
        file("input_view"),
        cell("simulated", _yes_or_no, "true or false"),
        log_of(row),
        _as_it_looks(row.get("source", "")),
        tuple((column, text) for column, text in row.items() if column and text and not _is_known(column)),
    )


def log_of(row: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """The cells of a row that belong to the field log."""
    return tuple((column, text) for column, text in row.items() if column.startswith(LOG) and text)


def _is_known(column: str) -> bool:
    return column in (*_PAIR_COLUMNS, *_CREDIT_COLUMNS, *_TABLE_COLUMNS) or column.startswith(LOG)


def _yes_or_no(text: str) -> bool:
    return bool(("false", "true", "no", "yes", "0", "1").index(text.lower()) % 2)


def _as_it_looks(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def _locate(table: Path, name: str) -> Path:
    """The file keeps its own name even where it is a link."""
    path = table.parent / name.replace("\\", "/").replace("\0", "?")
    return path.parent.resolve() / path.name


def format_table(table: PairTable, folder: Path) -> str:
    """The CSV text of a table and its facts, for saving in `folder`. `read_table` gives it back."""
    changed = table.recipe and {key: value for key, (_, value) in table.recipe.differences(Recipe()).items()}
    recipe = None if changed is None else to_json(changed)
    facts = dict(zip(_TABLE_COLUMNS, (table.degradation, table.encoding, recipe), strict=True))
    pairs = [replace(pair, simulated=True) for pair in table.pairs] if table.simulated else table.pairs
    rows = [
        _row(pair, folder) | (vars(table.credits[pair.source]) if pair.source in table.credits else {}) | facts
        for pair in pairs
    ]
    return _format(rows + [{"input": _cell(path, folder)} for path in table.unpaired])


def format_pairs(pairs: Iterable[Pair], folder: Path) -> str:
    """The CSV text of bare pairs, for saving in `folder`."""
    return _format([_row(pair, folder) for pair in pairs])


def _row(pair: Pair, folder: Path) -> dict[str, object]:
    return {column: _cell(getattr(pair, column), folder) for column in _PAIR_COLUMNS} | dict(pair.log + pair.extra)


def _cell(value: object, folder: Path) -> object:
    if isinstance(value, tuple):
        return " ".join(f"{x:g},{y:g}" for x, y in value)
    return relative_name(value, folder.resolve()) if isinstance(value, Path) else value


def _format(rows: Sequence[Mapping[str, object]]) -> str:
    used = {column for row in rows for column, value in row.items() if value not in (None, "")}
    last = (*_CREDIT_COLUMNS, *_TABLE_COLUMNS)
    order = (*_PAIR_COLUMNS, *sorted(used - {*_PAIR_COLUMNS, *last}), *last)
    return format_rows(rows, [*_FIRST_COLUMNS, *(name for name in order if name in used - {*_FIRST_COLUMNS})])


def _checked_id(text: str) -> str:
    if not is_safe_id(text):
        raise ValueError(text)
    return text


def _checked_split(text: str) -> Split:
    if split := split_named(text):
        return split
    raise ValueError(text)
