"""A leaderboard as HTML, CSV, LaTeX and JSON."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from twinshot.challenge.board.leaderboard import Leaderboard
from twinshot.challenge.board.ranking import MEAN_RANK, STUDY, method_for
from twinshot.challenge.board.significance import METHODS, Comparison
from twinshot.challenge.measuring import Metric
from twinshot.core.files import to_builtins, write_json, write_text
from twinshot.core.tables import format_rows
from twinshot.core.templates import render_html, render_latex
from twinshot.core.web import shared_file

PAGE, DATA = "leaderboard.html", "leaderboard.json"
FILES = (PAGE, DATA, "leaderboard.csv", "leaderboard.tex", "comparisons.csv")
_ALL_PAIRS_UP_TO = 300
_MEAN_RANK = Metric("mean rank", 2, -1)
_COMPARED = (
    "measure", "first", "second", "scenes", "difference", "low", "high", "holm_low", "holm_high", "p", "holm_p",
    "differs", "test", "viewers", "wins", "losses", "outcome",
)  # fmt: skip


def write_pages(board: Leaderboard, folder: Path, gallery: str | None) -> None:
    """Write `FILES` into `folder`. `gallery` is the address of the page of pictures, if there is one."""
    measures = board.columns | {MEAN_RANK: _MEAN_RANK}
    titles = {name: own.title + (f" ({board.ssim_preset})" if name == "ssim" else "") for name, own in measures.items()}
    deciding = [found for found in board.comparisons if found.measure == board.deciding]
    values = {
        "board": board,
        "titles": titles,
        "measures": measures,
        "method": METHODS[method_for(board.deciding)],
        "tables": _tables(board),
        "all_pairs": deciding if len(deciding) <= _ALL_PAIRS_UP_TO else [],
        "scene_title": _scene_title(board, titles),
        "scenes": list(dict.fromkeys(scene for row in board.rows for scene in row.by_scene.get(board.deciding, {}))),
        "seconds": _seconds,
        "gallery": gallery,
        "theme": shared_file("theme.css"),
    }
    write_text(folder / PAGE, render_html("leaderboard.html.jinja", "twinshot.challenge.board", **values))
    write_text(folder / "leaderboard.tex", render_latex("leaderboard.tex.jinja", "twinshot.challenge.board", **values))
    write_text(folder / "leaderboard.csv", format_rows(cells := board.table(), list(cells[0])))
    write_text(folder / "comparisons.csv", format_rows(map(_compared, board.comparisons), _COMPARED))
    write_json(folder / DATA, {key: value for key, value in to_builtins(board).items() if key != "private_remarks"})


def _tables(board: Leaderboard) -> dict[str, list[Comparison]]:
    """By heading, the comparisons that the page shows at once."""
    found = {(own.measure, own.first, own.second): own for own in board.comparisons}
    names = {kind: [row.name for row in board.rows if row.kind == kind] for kind in ("ranked", "unranked", "reference")}
    wanted = {"Each entry against the next": [(board.deciding, *pair) for pair in pairwise(names["ranked"])]}
    # Only ranked entries have a mean rank.
    measure = "psnr" if board.deciding == MEAN_RANK else board.deciding
    for reference in names["reference"]:
        wanted[f"Against “{reference}”"] = [(measure, name, reference) for name in names["ranked"] + names["unranked"]]
    return {heading: [found[key] for key in keys if key in found] for heading, keys in wanted.items()}


def _scene_title(board: Leaderboard, titles: dict[str, str]) -> str:
    if board.deciding == STUDY and board.study and board.study.mode == "choice":
        return "Share of choices won"
    return titles[board.deciding][0].upper() + titles[board.deciding][1:]


def _seconds(value: float | None) -> str:
    """Three significant digits, and all digits before the point."""
    if value is None:
        return "–"
    return f"{value:.0f}" if value >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")


def _compared(found: Comparison) -> dict[str, object]:
    return (
        vars(found)
        | {"viewers" if found.test == "permutation" else "scenes": found.sample, "differs": found.differs}
        | dict(zip(("low", "high"), found.interval or (), strict=False))
        | dict(zip(("holm_low", "holm_high"), found.holm_interval or (), strict=False))
    )
