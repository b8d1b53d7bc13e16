"""Recording and undoing decisions about the pairs of a release or an audit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.formats import read_versioned
from twinshot.core.outputs import DESCRIPTION
from twinshot.dataset.decisions.decision import (
    ACTIONS,
    DECISIONS,
    DIGEST_LENGTH,
    Action,
    Decision,
    append_decisions,
    decisions_lock,
    in_force,
    needed_option,
    read_decisions,
)
from twinshot.dataset.decisions.edits import FINAL_ERRORS
from twinshot.dataset.findings import Box, Finding
from twinshot.dataset.release.contents import EXPORT_INDEX
from twinshot.dataset.release.release import read_description, read_release

QA_FORMAT = 2
_OPTIONAL: dict[Action, tuple[str, ...]] = {"turn": ("frame",), "join": ("split",)}
_ABOUT_SEVERAL: tuple[Action, ...] = ("join", "separate", "partner")
_MAX_WHY = 2000


@dataclass(frozen=True)
class _Row:
    """What a decision needs of a pair, or of a file that is in no pair, in qa.json."""

    id: str
    input_sha256: str = ""
    target_sha256: str = ""
    scene: str = ""
    input_size: tuple[int, int] | None = None
    homography: list[list[float]] | None = None


@dataclass(frozen=True)
class _Checked:
    format: int
    pairs: list[_Row]
    findings: list[Finding]
    files: list[_Row] = field(default_factory=list)


def decisions_in(place: Path) -> list[Decision]:
    """Every entry of a decisions file, or of the one in a folder. A release that has lost its file has its own."""
    if place.is_file() or (place := place / DECISIONS).is_file():
        return read_decisions(place)
    return read_description(place.parent).decisions if (place.parent / DESCRIPTION).is_file() else []


def list_decisions(out: Path) -> list[Decision]:
    """The decisions in force for the release or audit in `out`, oldest first."""
    if not (out / DECISIONS).is_file():
        _read_checked(out)
    return in_force(decisions_in(out))


def record_decisions(
    out: Path, action: str, ids: Sequence[str], why: str, options: Mapping[str, Any], key: str | None = None
) -> list[Decision]:
    """Record an action: one decision for each id, or one for all where they belong together.

    Nothing is added if `key` has been recorded before, or if the last decision about these pairs is the same.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if problem := usage_problem(action, ids, why, given):
        raise TwinshotError(problem)
    checked = _read_checked(out)
    rows = _rows_named(out, checked, action, ids)
    new = []
    for number, group in enumerate([rows] if action in _ABOUT_SEVERAL else [[row] for row in rows]):
        pictures = [(row.input_sha256[:DIGEST_LENGTH], row.target_sha256[:DIGEST_LENGTH]) for row in group]
        entry = {"action": action, "ids": [row.id for row in group], "why": why.strip(), "pictures": pictures, **given}
        try:
            decision = msgspec.convert(entry | ({"key": f"{key}-{number}" if number else key} if key else {}), Decision)
        except msgspec.ValidationError as error:
            raise TwinshotError(f"The decision is not valid: {error}. Correct it.") from error
        new.append(_fitted(decision, group[0], checked.findings))
    with decisions_lock(out):
        entries = _own_entries(out)
        recorded = [_recorded_before(decision, entries) or decision for decision in new]
        append_decisions(out, [decision for decision in recorded if decision not in entries])
    return recorded


def undo_decisions(out: Path, keys: Sequence[str], why: str = "") -> list[Decision]:
    """Undo decisions by their keys, or the last one if no key is given. Returns those that it named."""
    list_decisions(out)
    with decisions_lock(out):
        entries = _own_entries(out)
        standing, known = in_force(entries), {entry.key: entry for entry in entries if entry.action != "undo"}
        if unknown := [key for key in keys if key not in known]:
            raise TwinshotError(f"{out} has no decision {unknown[0]!r}. `twinshot decide {out} list` shows the keys.")
        if not (chosen := [known[key] for key in dict.fromkeys(keys)] or standing[-1:]):
            raise TwinshotError(f"{out} has no decision to undo.")
        append_decisions(out, [Decision("undo", why=why, undoes=entry.key) for entry in chosen if entry in standing])
    return chosen


def _own_entries(out: Path) -> list[Decision]:
    """Those of the file in `out`, which is first written again from the release if it has been lost."""
    if not (out / DECISIONS).is_file():
        append_decisions(out, decisions_in(out))
    return read_decisions(out / DECISIONS)


def _recorded_before(decision: Decision, entries: list[Decision]) -> Decision | None:
    if same_key := next((entry for entry in entries if entry.key == decision.key), None):
        return same_key
    about = (entry for entry in reversed(in_force(entries)) if set(entry.pictures) & set(decision.pictures))
    last = next(about, None)
    return last if last and replace(last, key=decision.key, date=decision.date, why=decision.why) == decision else None


def usage_problem(action: str, ids: Sequence[str], why: str, options: Mapping[str, Any]) -> str | None:
    """What is wrong with a request, whatever the dataset. Options that are `None` were not given."""
    if action not in ACTIONS or action == "undo":
        return f"There is no action {action!r}. Choose from {', '.join(ACTIONS[:-1])}."
    if not why.strip() or len(why) > _MAX_WHY:
        return f"A decision needs a reason of at most {_MAX_WHY:,} characters. Give one with --why."
    count, needed = len(set(ids)), needed_option(action)
    if count < (2 if action in ("join", "partner") else 1) or (action == "partner" and count > 2):
        return f"`{action}` needs {'two different ids' if action in ('join', 'partner') else 'an id'}."
    given = {name for name, value in options.items() if value is not None}
    if needed and needed not in given:
        return f"`{action}` needs --{needed}."
    if unused := sorted(given - {needed, *_OPTIONAL.get(action, ())}):
        return f"`{action}` does not use --{unused[0]}. Leave it out."
    return None


def _read_checked(out: Path) -> _Checked:
    if (out / EXPORT_INDEX).is_file():
        raise TwinshotError(f"{out} is an export. Decide on its release, build that again, and export it again.")
    path = out / "qa" / "qa.json" if (out / DESCRIPTION).is_file() else out / "qa.json"
    if not path.is_file():
        raise TwinshotError(f"{out} holds neither a release nor an audit. Give the OUT of `twinshot build` or `qa`.")
    checked = read_versioned(path, _Checked, QA_FORMAT)
    if checked.format > 1:
        return checked
    if not (out / DESCRIPTION).is_file():
        raise TwinshotError(f"{path} has no checksums, since twinshot 0.2 wrote it. Run `twinshot qa` again.")
    digests = {pair.id: (pair.digests("input")[0], pair.digests("target")[0]) for pair in read_release(out).pairs}
    rows = [
        _Row(row.id, *digests[row.id], row.scene, None, row.homography) for row in checked.pairs if row.id in digests
    ]
    return replace(checked, pairs=rows)


def _rows_named(out: Path, checked: _Checked, action: str, ids: Sequence[str]) -> list[_Row]:
    """A scene's name stands for its first pair, and a file's name for a file that is in no pair."""
    rows = {row.scene: row for row in reversed(checked.pairs)} if action in ("move", "join", "separate") else {}
    rows |= {row.id: row for row in (*(checked.files if action in ("drop", "partner") else ()), *checked.pairs)}
    if unknown := [name for name in ids if name not in rows]:
        known = some_of([row.id for row in checked.pairs], 5)
        raise TwinshotError(f"{out} has no pair {unknown[0]!r} to {action}. Its ids are {known}.")
    return [rows[name] for name in dict.fromkeys(ids)]


def _fitted(decision: Decision, row: _Row, findings: Sequence[Finding]) -> Decision:
    """Refuse a decision that cannot apply to the pair, and add the place of a redaction in the target."""
    own = [finding for finding in findings if row.id in finding.ids]
    if decision.check and decision.check not in (checks := sorted({finding.check for finding in own})):
        others = f"Choose from {', '.join(checks)}" if checks else "It has none at all"
        raise TwinshotError(f"Pair {row.id} has no finding of the check {decision.check!r}. {others}.")
    for finding in own if decision.action in ("keep", "dismiss") else ():
        if finding.severity == "error" and finding.check in FINAL_ERRORS and decision.check in (None, finding.check):
            raise TwinshotError(f"No decision can keep pair {row.id}. {finding.message}")
    if decision.corners and (len(decision.corners) != 4 or not all(map(math.isfinite, sum(decision.corners, ())))):
        raise TwinshotError("A chart has four corners. Give four points.")
    if not decision.box:
        return decision
    (left, top, width, height), size = decision.box, row.input_size or (2**20, 2**20)
    right, bottom = min(left + width, size[0]), min(top + height, size[1])
    if right <= max(left, 0) or bottom <= max(top, 0):
        raise TwinshotError(
            f"The box {left},{top},{width},{height} covers no pixel of the input of {row.id}, which is "
            f"{size[0]}×{size[1]}. Give its left, top, width and height."
        )
    box = max(left, 0), max(top, 0), right - max(left, 0), bottom - max(top, 0)
    return replace(decision, box=box, target_box=_in_target(box, row) if decision.action == "redact" else None)


def _in_target(box: Box, row: _Row) -> Box:
    import numpy as np

    from twinshot.calibration.geometry import project
    from twinshot.dataset.processing.editing import moved_box

    to_target = np.linalg.inv(row.homography or np.eye(3))
    ends = np.array([box[:2], np.add(box[:2], box[2:])], float)
    return box if np.abs(project(to_target, ends) - ends).max() < 0.5 else moved_box(box, to_target)
