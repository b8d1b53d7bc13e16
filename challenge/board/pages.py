"""A leaderboard as HTML, CSV, LaTeX and JSON."""

from itertools import pairwise
from pathlib import Path

from twinshot.challenge.board.leaderboard import Leaderboard
from twinshot.challenge.board.ranking import MEAN_RANK, STUDY, Row
from twinshot.challenge.measuring import Metric
from twinshot.core.errors import TwinshotError
from twinshot.core.files import write_json, write_text
from twinshot.core.outputs import refuse_if_in_release
from twinshot.core.tables import format_rows
from twinshot.core.templates import render_html, render_latex

PAGE = "leaderboard.html"
_DATA = "leaderboard.json"
_FILES = (PAGE, _DATA, "leaderboard.csv", "leaderboard.tex", "comparisons.csv")
_FACTS = ("runtime_s", "training_time", "device", "ensemble", "extra_data")
_COMPARED = (
    "measure",
    "first",
    "second",
    "scenes",
    "difference",
    "low",
    "high",
    "holm_low",
    "holm_high",
    "p",
    "holm_p",
    "differs",
)
_ALL_PAIRS_UP_TO = 300


def refuse_if_foreign(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise TwinshotError(f"{out} is a file. Give a folder for the leaderboard.")
    refuse_if_in_release(out)
    is_ours = (out / _DATA).is_file() and b'"ssim_preset"' in (out / _DATA).read_bytes()
    if not is_ours and (there := [name for name in _FILES if (out / name).exists()]):
        raise TwinshotError(f"{out} holds a {there[0]} that twinshot did not write. Give another folder.")


def write_pages(board: Leaderboard, out: Path) -> None:
    titles = {
        name: column.title + (f" ({board.ssim_preset})" if name == "ssim" else "")
        for name, column in board.columns.items()
    }
    ranked = [row.name for row in board.rows if row.kind == "ranked"]
    references = [row.name for row in board.rows if row.kind == "reference"]
    deciding = {(found.first, found.second): found for found in board.comparisons if found.measure == board.deciding}
    tables = {
        "Each entry against the next": [deciding[pair] for pair in pairwise(ranked) if pair in deciding],
        "Against the best reference": [found for pair, found in deciding.items() if pair[1] in references[:1]],
    }
    shown = [found for table in tables.values() for found in table]
    values = {
        "board": board,
        "titles": titles,
        "measure": board.columns.get(board.deciding, Metric("mean rank", 2, -1)),
        "tables": tables,
        "all_pairs": list(deciding.values()) if len(deciding) <= _ALL_PAIRS_UP_TO else [],
        "reach": max((abs(end) for found in shown for end in found.holm_interval or [found.difference]), default=0)
        or 1,
        "intervals": {opinion.name: opinion.interval for opinion in board.study.scores} if board.study else {},
        "scene_measure": next(iter(board.columns)) if board.deciding in (MEAN_RANK, STUDY) else board.deciding,
    }
    texts = {
        PAGE: render_html("leaderboard.html.jinja", "twinshot.challenge.board", "twinshot.dataset.report", **values),
        "leaderboard.tex": render_latex("leaderboard.tex.jinja", "twinshot.challenge.board", **values),
        "leaderboard.csv": format_rows(cells := [_cells(board, row) for row in board.rows], list(cells[0])),
        "comparisons.csv": format_rows(
            (
                vars(found)
                | dict(zip(("low", "high"), found.interval or (), strict=False))
                | dict(zip(("holm_low", "holm_high"), found.holm_interval or (), strict=False))
                | {"differs": found.differs}
                for found in board.comparisons
            ),
            _COMPARED,
        ),
    }
    # First, because it is what marks the others as ours.
    write_json(out / _DATA, board)
    for name, text in texts.items():
        write_text(out / name, text)


def _cells(board: Leaderboard, row: Row) -> dict[str, object]:
    best, worst = row.places or (None, None)
    cells: dict[str, object] = {
        "place": row.place,
        "name": row.name,
        "kind": row.kind,
        "best_place": best,
        "worst_place": worst,
    }
    for name in board.columns:
        value = row.values.get(name)
        cells |= {name: value and round(value, 6), f"{name}_rank": row.ranks.get(name)}
    cells |= {fact: getattr(row, fact) for fact in _FACTS}
    return cells | {
        "tied_with": "; ".join(row.tied_with),
        "flags": "; ".join(row.flags),
        "ssim_preset": board.ssim_preset,
        "simulated": board.simulated,
    }
