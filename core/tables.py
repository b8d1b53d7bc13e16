"""CSV and Excel tables as people save them, and CSV as spreadsheets open them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import MAX_TEXT_BYTES, read_text
from twinshot.core.memory import raise_if_out_of_memory

# It warns of styles and extensions that it skips, none of which hold cells.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".xlsm", ".ods", ".numbers")
_Line = tuple[int, list[str]]

# A spreadsheet runs a cell that begins like this as a formula, unless an apostrophe stands before it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HEADER_WITHIN = 30
MAX_ROWS = 100_000


def read_rows(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> list[tuple[int, dict[str, str]]]:
    """The line number and the cells of each row below the header, by lower-case column name.

    The header is the first row whose names satisfy `is_header`; `wanted` describes it for the error.
    """
    if (suffix := path.suffix.lower()) in _OTHER_SPREADSHEETS:
        raise TwinshotError(f"{path} is a kind of spreadsheet that twinshot cannot read. Save it as .xlsx or CSV.")
    if suffix == ".xlsx":
        sheets = {name: _below_header(path, lines, is_header) for name, lines in _read_sheets(path).items()}
        tables = {name: rows for name, rows in sheets.items() if rows is not None}
        if len(filled := [name for name, rows in tables.items() if rows]) > 1:
            raise TwinshotError(f"{path} has {wanted} on several sheets: {some_of(filled)}. Put all rows on one.")
        if tables:
            return max(tables.values(), key=len)
    else:
        text = read_text(path)
        for separator in ",;\t|":
            if (rows := _below_header(path, _split_text(path, text, separator), is_header)) is not None:
                return rows
    raise TwinshotError(f"{path} has no header row with {wanted}. Add one at the top.")


def _split_text(path: Path, text: str, separator: str) -> Iterator[_Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise TwinshotError(f"{path}, line {reader.line_num}: {error}. Save it as a plain CSV table.") from error


def _read_sheets(path: Path) -> dict[str, Iterator[_Line]]:
    import openpyxl  # type: ignore[import-untyped, unused-ignore]

    def text(cell: Any) -> str:
        """Excel shows the id 007 by a number format, and stores 7."""
        if type(cell.value) is int and re.fullmatch("0+", cell.number_format or ""):
            return str(cell.value).zfill(len(cell.number_format))
        return "" if cell.value is None else str(cell.value)

    def lines(sheet: Any) -> Iterator[_Line]:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        rows = enumerate(([text(cell) for cell in row] for row in sheet.rows), 1)
        return iter([(number, cells) for number, cells in rows if any(cells)])

    with path.open("rb") as file:
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_TEXT_BYTES:
                raise TwinshotError(f"{path} expands to over {MAX_TEXT_BYTES >> 20} MB, which is the limit. Divide it.")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {sheet.title: lines(sheet) for sheet in book.worksheets}
        except TwinshotError:
            raise
        except Exception as error:  # The reader fails in many ways on a damaged file.
            raise_if_out_of_memory(error)
            raise TwinshotError(
                f"{path} is damaged, has a password, or is not an Excel file ({error}). Save it again as .xlsx or CSV."
            ) from error


def _below_header(
    path: Path, lines: Iterator[_Line], is_header: Callable[[set[str]], bool]
) -> list[tuple[int, dict[str, str]]] | None:
    for number, cells in lines:
        names = [re.sub(r"[\s\-]+", "_", cell.strip().lower()) for cell in cells]
        if is_header(set(names)):
            return _rows(path, names, lines, is_header)
        if number > _HEADER_WITHIN:
            break
    return None


def _rows(
    path: Path, names: list[str], lines: Iterable[_Line], is_header: Callable[[set[str]], bool]
) -> list[tuple[int, dict[str, str]]]:
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise TwinshotError(f"{path} has the column `{twice[0]}` twice. Keep one.")
    rows: list[tuple[int, dict[str, str]]] = []
    for number, cells in lines:
        if len(rows) > MAX_ROWS:
            raise TwinshotError(f"{path} has over {MAX_ROWS:,} rows, which is the limit. Divide it.")
        cells = [cell.strip() for cell in cells]
        if any(cells[len(names) :]):
            raise TwinshotError(f"{path}, line {number}, has more cells than the header. Quote cells with a separator.")
        is_fence = "".join(cells) == "```"  # Of a table that was pasted from Markdown.
        if any(cells) and not is_fence and not is_header({cell.lower() for cell in cells}):
            plain = (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells)
            row = dict.fromkeys(names, "") | dict(zip(names, plain, strict=False))
            rows.append((number, {name: cell for name, cell in row.items() if name or cell}))
    return rows


def format_rows(rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> str:
    """A CSV table in which text stays text."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [columns, *([guarded(row.get(name)) for name in columns] for row in rows)]
    )
    return text.getvalue()


def parse_number(cell: str) -> float:
    """With a decimal point or a decimal comma. Raises `ValueError`."""
    number = float(cell.replace(",", ".").replace("−", "-"))
    if not abs(number) < 1e9:
        raise ValueError(cell)
    return number


def parse_points(text: str) -> tuple[tuple[float, float], ...]:
    """Four points typed as "x,y x,y x,y x,y". Raises `ValueError`."""
    numbers = [parse_number(part) for part in re.split(r"[\s,;()\[\]]+", text) if part]
    if len(numbers) != 8:
        raise ValueError(text)
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))
