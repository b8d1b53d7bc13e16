"""Figures and tables as files. Users' text stays text in both."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib
import pandas
from matplotlib.figure import Figure

from twinshot.core.files import write_text
from twinshot.core.tables import format_rows
from twinshot.core.templates import plain_latex

COLUMN_IN, PAGE_IN = 3.25, 6.75
"""The widths of a column and of the text, in inches. Figures are drawn at the size at which they are printed."""
INKS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""Okabe and Ito's colours, which readers with a colour vision deficiency can tell apart."""
Disclosure = Literal["targets", "measurements", "nothing"]
"""How much a file shows of the validation and test targets."""
Column = Callable[[Mapping[str, Any]], str | None]
"""Turns a row into a cell's LaTeX."""

_STYLE: dict[Any, Any] = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.titlepad": 3,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "image.interpolation": "none",
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
_SIMULATED = "Simulated data."
_ROWS_IN_A_FLOAT, _LETTERS_IN_A_LINE = 40, 105


@dataclass(frozen=True)
class Exhibit:
    """A figure or a table that has been written."""

    kind: Literal["figure", "table"]
    name: str
    caption: str
    discloses: Disclosure
    is_wide: bool = False
    is_long: bool = False
    """Whether it is a table that may run over several pages."""

    @property
    def files(self) -> list[str]:
        """Within the paper's folder."""
        suffixes = ["pdf"] if self.kind == "figure" else ["tex", "csv"]
        return [f"{self.kind}s/{self.name}.{suffix}" for suffix in suffixes]


class Exhibits(list[Exhibit]):
    """Writes figures and tables into a folder, and lists them."""

    def __init__(self, folder: Path, simulated: bool) -> None:
        self._folder, self._simulated = folder, simulated

    @contextmanager
    def figure(
        self, name: str, caption: str, discloses: Disclosure, height_in: float, *, wide: bool = False
    ) -> Iterator[Figure]:
        """Yields a figure to draw in, and then saves it with the same bytes each time."""
        exhibit = Exhibit("figure", name, self._captioned(caption), discloses, wide)
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure((PAGE_IN if wide else COLUMN_IN, height_in + 0.12 * self._simulated), layout="constrained")
            figure.get_layout_engine().set(w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)  # type: ignore[union-attr,call-arg]
            if self._simulated:
                figure.suptitle(_SIMULATED.rstrip("."), x=0.995, ha="right", fontsize=6, color="0.35")
            yield figure
            (self._folder / "figures").mkdir(exist_ok=True)
            figure.savefig(self._folder / exhibit.files[0], metadata={"CreationDate": None})
        self.append(exhibit)

    def table(
        self,
        name: str,
        caption: str,
        discloses: Disclosure,
        rows: Sequence[Mapping[str, Any]],
        columns: Sequence[tuple[str, Column]],
        *,
        wide: bool = False,
        long: bool = False,
    ) -> None:
        """The CSV file has the `rows` unrounded, and the LaTeX has the titled `columns`. Empty columns are dropped."""
        long = long or len(rows) > _ROWS_IN_A_FLOAT
        exhibit = Exhibit("table", name, self._captioned(caption), discloses, wide, long)
        keys = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
        stamp = {"simulated": True} if self._simulated else {}
        records = [{key: "" if row[key] is None else row[key] for key in keys} | stamp for row in rows]
        write_text(self._folder / exhibit.files[1], format_rows(records, [*keys, *stamp]))

        filled = [(title, cell) for title, cell in columns if any(map(cell, rows))]
        cells = pandas.DataFrame([[cell(row) or "--" for _, cell in filled] for row in rows])
        kinds = ["l" if isinstance(cell, Text) else "r" for _, cell in filled]
        options: dict[str, Any] = {
            "index": False,
            # pandas takes each title for a format string.
            "header": [latex(title).replace("{", "{{").replace("}", "}}") for title, _ in filled],
            "column_format": "@{}"
            + "".join(_wrapping(kinds, [title for title, _ in filled], cells) if long else kinds)
            + "@{}",
        }
        label, text = f"tab:{name}", latex(exhibit.caption)
        if long:
            body = cells.to_latex(longtable=True, caption=text, label=label, **options)
        else:
            environment = "table*" if wide else "table"
            body = (
                f"\\begin{{{environment}}}[tbp]\n\\centering\\small\\setlength{{\\tabcolsep}}{{4pt}}\n"
                f"\\caption{{{text}}}\\label{{{label}}}\\smallskip\n"
                "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
                f"{cells.to_latex(**options).rstrip()}}}\n\\end{{{environment}}}\n"
            )
        write_text(self._folder / exhibit.files[0], body)
        self.append(exhibit)

    def _captioned(self, caption: str) -> str:
        return f"{_SIMULATED} {caption}" if self._simulated else caption


@dataclass(frozen=True)
class Text:
    """A column of text."""

    key: str

    def __call__(self, row: Mapping[str, Any]) -> str | None:
        return None if row[self.key] is None else latex(row[self.key])


@dataclass(frozen=True)
class Number:
    """A column of numbers."""

    key: str
    digits: int = 0

    def __call__(self, row: Mapping[str, Any]) -> str | None:
        return None if row[self.key] is None else f"{row[self.key]:z.{self.digits}f}".replace("-", "$-$")


def _wrapping(kinds: list[str], titles: Sequence[str], cells: pandas.DataFrame) -> list[str]:
    """A table over several pages cannot be scaled down. If it is too wide, its columns share the line and wrap."""
    widest = [cells[column].str.len().max() + 2 for column in cells]
    if sum(max(length, len(title) + 2) for length, title in zip(widest, titles, strict=True)) <= _LETTERS_IN_A_LINE:
        return kinds
    needs = [3 + max(min(length, 20), *map(len, title.split())) for length, title in zip(widest, titles, strict=True)]
    return [
        f">{{\\ragged{'right' if kind == 'l' else 'left'}\\arraybackslash\\hspace{{0pt}}}}"
        f"p{{\\dimexpr{need / sum(needs):.4f}\\linewidth-2\\tabcolsep}}"
        for kind, need in zip(kinds, needs, strict=True)
    ]


def latex(text: object) -> str:
    """LaTeX that prints the text as it is."""
    return plain_latex(text).replace("σ", r"$\sigma$").replace("±", r"$\pm$").replace("†", r"\dag{}")
