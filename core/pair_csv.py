"""A table of pairs as a CSV file. The facts of the whole table are repeated in every row, so any row may be deleted."""

import difflib
import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import relative_name, to_json
from twinshot.core.naming import SPLIT_WORDS, Role, Split, declared_splits, split_named, words_of
from twinshot.core.pair_ids import folded_name, is_safe_id, with_ids
from twinshot.core.pairs import LOG, Credit, Pair, PairTable, degradation_named
from twinshot.core.recipe import Recipe, stored_recipe
from twinshot.core.tables import format_rows, parse_number, parse_points, read_rows

Value = TypeVar("Value")
_Rows = Sequence[tuple[int, dict[str, str]]]

_FIRST_COLUMNS = ("id", "input", "target", "scene", "track", "split", "closing")
_PAIR_COLUMNS = tuple(field.name for field in fields(Pair) if field.name not in ("log", "extra"))
_CREDIT_COLUMNS = tuple(field.name for field in fields(Credit))
_TABLE_COLUMNS = ("degradation", "encoding", "recipe")
_EXPORT_COLUMNS = ("number", "scale", "chart_mask", "motion_mask", "redaction_mask")
_ROLES: tuple[Role, ...] = ("input", "target")
_SPLIT_COLUMNS = {"split", "splits", "subset", "partition"}
_YES_OR_NO = ("false", "true", "no", "yes", "0", "1")


def read_table(path: Path) -> PairTable:
    """Read a CSV table whose paths are relative to it. A row that names only one picture is unpaired."""
    rows = read_rows(path, {"input", "target"}.issubset, "the columns `input` and `target`")
    remarks = _read_splits(path, rows) + _unknown_columns(rows)
    pairs, lone, credits = [], dict[Path, Role](), dict[str, Credit]()
    lines: dict[str, int] = {}
    for line, row in rows:
        if not (row["input"] and row["target"]):
            lone |= {_locate(path, row[role]): role for role in _ROLES if row[role]}
            continue
        pairs.append(pair := _read_pair(path, line, row))
        if pair.id and (first := lines.setdefault(folded_name(pair.id), line)) != line:
            raise TwinshotError(f"{path}, lines {first} and {line}, share the id {pair.id!r}. Give each pair its own.")
        if pair.source:
            credits.setdefault(pair.source, Credit(**{name: row[name] for name in _CREDIT_COLUMNS if row.get(name)}))
    degradation, encoding, recipe = (_shared_cell(path, rows, column) for column in _TABLE_COLUMNS)
    facts = {"degradation": degradation, "source.encoding": encoding}
    stated = stored_recipe({key: value for key, value in facts.items() if value}, path)
    root = _root(path, [*lone, *(file for pair in pairs for file in pair.files)])
    name = _namer(root)
    names = [(name(pair.input), name(pair.target)) for pair in pairs]
    if rows and "split" not in rows[0][1]:
        pairs, remark = _with_folder_splits(pairs, names)
        remarks += remark
    if pairs:
        degraded, target = map(PairTable("table", root, []).name, pairs[0].files[:2])
        remarks.insert(0, f"The pairs are the rows of {path.name}, such as input {degraded} and target {target}.")
    return PairTable(
        "table",
        root,
        with_ids(pairs),
        dict.fromkeys(lone, "its row names only one picture. Complete or delete it."),
        degradation=stated.degradation if degradation else None if recipe else degradation_named(names),
        encoding=stated.source.encoding if encoding else None,
        recipe=_read_recipe(path, recipe) if recipe else None,
        credits=credits,
        documents=(path.resolve(),),
        remarks=tuple(remarks),
        lone_roles=lone,
    )


def _read_splits(path: Path, rows: _Rows) -> list[str]:
    """Move a split that another column declares into `split`, and say so. Raises where it cannot be read safely."""
    declaring = ["split"] if any(row.get("split") for _, row in rows) else []
    for column in _other_columns(rows):
        cells = {row[column] for _, row in rows} - {""}
        is_near = bool(
            _SPLIT_COLUMNS.intersection(words_of(column)) or difflib.get_close_matches(column, ["split"], 1, 0.75)
        )
        is_flag = not SPLIT_WORDS.keys().isdisjoint(words_of(column)) and {*map(str.lower, cells)} <= {*_YES_OR_NO, "x"}
        splits = {cell for cell in cells if split_named(cell)}
        if not cells or "split" in declaring:
            continue
        if splits == cells:
            declaring.append(column)
        elif is_near or is_flag or 2 * sum(row[column] in splits for _, row in rows) > len(rows):
            raise TwinshotError(
                f"{path}: the column `{column}` seems to declare the split, but holds "
                f"{some_of([repr(cell) for cell in sorted(cells - splits)])}. Name it `split` and fill it with train, "
                "val or test. If it declares no split, delete it or put `log_` in front of its name."
            )
    if not declaring or declaring == ["split"]:
        return []
    for line, row in rows:
        if len(stated := {split_named(row[column]) for column in declaring} - {None}) > 1:
            columns = " and ".join(f"`{column}`" for column in declaring)
            raise TwinshotError(f"{path}, line {line}: {columns} declare different splits. Name the right one `split`.")
        row["split"] = next(filter(None, stated), "")
        for column in declaring:
            del row[column]
    return [f"The column `{column}` was read as `split`." for column in declaring]


def _other_columns(rows: _Rows) -> list[str]:
    return [column for column in (rows[0][1] if rows else ()) if column and not _is_known(column)]


def _unknown_columns(rows: _Rows) -> list[str]:
    """A remark that names the columns which have no effect, each with the known one that it resembles."""

    def described(column: str) -> str:
        known = [name for name in (*_PAIR_COLUMNS, *_TABLE_COLUMNS) if not any(row.get(name) for _, row in rows)]
        near = [word for word in words_of(column) if word in known] or difflib.get_close_matches(column, known, 1, 0.75)
        return f"`{column}`" + (f" (did you mean `{near[0]}`?)" if near else "")

    unknown = [described(column) for column in _other_columns(rows) if column not in _EXPORT_COLUMNS]
    return [f"These columns are unknown, and have no effect: {', '.join(unknown)}."] if unknown else []


def _with_folder_splits(pairs: list[Pair], names: list[tuple[str, str]]) -> tuple[list[Pair], list[str]]:
    """For a table without the column: the splits that the folders of its pictures declare, and a remark."""
    folders = [tuple(degraded.split("/")[:-1]) for degraded, _ in names]
    declared = declared_splits(set(folders))
    splits = [declared[folder][0] if folder in declared else None for folder in folders]
    if len(set(splits)) < 2:
        return pairs, []
    told = some_of(sorted({name for _, name in declared.values()}), 6)
    remark = (
        f"The table has no column `split`, so the folders {told} declare it. To draw a new one, add an empty column."
    )
    return [replace(pair, split=split) for pair, split in zip(pairs, splits, strict=True)], [remark]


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
    return bool(_YES_OR_NO.index(text.lower()) % 2)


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
    name = _namer(folder.resolve())
    rows = [
        _row(pair, name) | (vars(table.credits[pair.source]) if pair.source in table.credits else {}) | facts
        for pair in pairs
    ]
    return _format(rows + [{table.lone_roles.get(path, "input"): name(path)} for path in table.unpaired])


def format_pairs(pairs: Iterable[Pair], folder: Path) -> str:
    """The CSV text of bare pairs, for saving in `folder`."""
    name = _namer(folder.resolve())
    return _format([_row(pair, name) for pair in pairs])


def _namer(folder: Path) -> Callable[[Path], str]:
    """`relative_name` for many files, which share few folders."""

    @cache
    def way(parent: str) -> str:
        above, name = os.path.split(parent)
        # Below the point where the two paths part, a folder only adds its name.
        if name not in ("", "..") and parent[0] == os.sep and not f"{folder}{os.sep}".startswith(parent + os.sep):
            return f"{way(above)}{name}/"
        return "" if (name := relative_name(Path(parent), folder)) == "." else f"{name}/"

    def named(path: Path) -> str:
        parent, name = os.path.split(path)
        return way(parent) + name

    return named


def _row(pair: Pair, name: Callable[[Path], str]) -> dict[str, object]:
    row: dict[str, object] = dict(pair.log + pair.extra)
    for column in _PAIR_COLUMNS:
        if isinstance(value := getattr(pair, column), Path):
            row[column] = name(value)
        elif value is not None:
            row[column] = " ".join(f"{x:g},{y:g}" for x, y in value) if isinstance(value, tuple) else value
    return row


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
