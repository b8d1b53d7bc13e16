"""The API for recording what people decide about a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twinshot.dataset.decisions.decision import Decision


def decide(
    out: str | Path,
    action: str,
    ids: str | Sequence[str],
    *,
    why: str,
    check: str | None = None,
    box: Sequence[int] | None = None,
    degrees: int | None = None,
    frame: str | None = None,
    corners: Sequence[Sequence[float]] | None = None,
    split: str | None = None,
) -> list[Decision]:
    """Record a decision. The next `build` or `qa` in `out` applies it. docs/curation.md describes the actions.

    Args:
        out: The folder of a release or an audit.
        action: drop, keep, dismiss, confirm, swap, partner, turn, crop, chart, redact, join, separate or move.
        ids: The pairs that it is about.
        why: The reason, which the report and the dataset card show.
        check: For dismiss and confirm, the finding's check.
        box: For crop and redact: left, top, width and height, in the pixels of the input file.
        degrees: For turn: 90, 180 or 270, clockwise.
        frame: For turn: "input" or "target", to turn only that one.
        corners: For chart: four (x, y) points in the target file.
        split: For move, and for join if the scenes are in different splits.

    >>> _ = twinshot.qa(pairs, "audit")
    >>> [decision.summary for decision in twinshot.decide("audit", "drop", "03", why="A car drove past.")]
    ['drop 03']
    """
    from twinshot.dataset.deciding import record_decisions

    names = [ids] if isinstance(ids, str) else list(map(str, ids))
    options = {"check": check, "box": box, "degrees": degrees, "frame": frame, "corners": corners, "split": split}
    return record_decisions(Path(out), action, names, why, options)


def decisions(out: str | Path) -> list[Decision]:
    """The decisions in force, oldest first.

    Args:
        out: The folder of a release or an audit.

    >>> twinshot.decisions(release)
    []
    """
    from twinshot.dataset.deciding import list_decisions

    return list_decisions(Path(out))


def undo(out: str | Path, keys: str | Sequence[str] = (), *, why: str = "") -> list[Decision]:
    """Take decisions back, and return them.

    Args:
        out: The folder of a release or an audit.
        keys: The `key` of each decision. By default, the last one is undone.
        why: A reason, which is kept in the decisions file.

    >>> _ = twinshot.qa(pairs, "audit"), twinshot.decide("audit", "swap", "03", why="A slip.")
    >>> twinshot.undo("audit")[0].summary, twinshot.decisions("audit")
    ('swap 03', [])
    """
    from twinshot.dataset.deciding import undo_decisions

    return undo_decisions(Path(out), [keys] if isinstance(keys, str) else keys, why)
