"""The entries of a challenge, and the two reference rows that stand beside them."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import numpy as np

from twinshot.challenge.matching import is_hidden
from twinshot.challenge.pairs import ScoredPair, TargetSet
from twinshot.challenge.readme import Readme, parse_seconds, parse_yes_no
from twinshot.challenge.results import Results, results_of
from twinshot.challenge.submission import open_submission
from twinshot.core.errors import TwinshotError
from twinshot.core.files import is_litter, natural_key
from twinshot.core.outputs import WORK
from twinshot.core.tables import TABLE_SUFFIXES, read_rows
from twinshot.core.transfer import Encoding

MAX_ENTRIES = 500
UNPROCESSED, BASELINE = "Unprocessed input", "Baseline"
Restore = Callable[[Path, np.ndarray, Encoding], np.ndarray]
"""Given a baseline's weights, an input and its encoding."""

_PATH_COLUMNS, _NAME_COLUMNS = ("submission", "path", "file"), ("name", "team")
_BLANK = ("", "-", "n/a", "na")
_ARCHIVE = re.compile(r"(\.tar)?\.(zipx?|mat|rar|7z|tar|t?gz|t?bz2?|t?xz|t?zst|lzma|npz|h5|\d{3})$", re.IGNORECASE)
"""Among them kinds that cannot be read, so that such an entry is listed with its problem."""
_OUTPUTS = ("leaderboard.json", "votes.sqlite", "study-pictures")
_STATED: dict[str, Callable[[str], Any]] = {
    "runtime_s": parse_seconds,
    "device": str,
    "training_time": str,
    "ensemble": str,
    "extra_data": parse_yes_no,
    "description": str,
}


@dataclass(frozen=True)
class Entry:
    """A submission under the name that the leaderboard gives it, or a reference row."""

    name: str
    kind: Literal["ranked", "unranked", "reference"]
    origin: Path | Results
    stated: dict[str, Any] = field(default_factory=dict)
    """Fields of `Readme` that the organiser's table gives. They win over the entrant's own."""
    ma: Path | None = None

    @contextmanager
    def opened(self, known: TargetSet, pairs: Sequence[ScoredPair]) -> Iterator[tuple[Results, Readme]]:
        """Its results for `pairs`, and what is stated about it. Raises `RejectedError`."""
        if isinstance(self.origin, Results):
            yield self.origin, Readme()
            return
        with open_submission(self.origin, known.pixels) as submission:
            stated: dict[str, Any] = self.stated | ({"runtime_per": "image"} if "runtime_s" in self.stated else {})
            yield results_of(submission, known, pairs, public=True), replace(submission.readme or Readme(), **stated)


def read_entries(path: Path, unranked: Sequence[str] = ()) -> list[Entry]:
    """From a table, or from a folder with a zip file, a .mat file or a subfolder for each."""
    if path.is_dir():
        entries = [Entry(_name_of(entry), "ranked", entry) for entry in _inside(path) if _is_submission(entry)]
    elif path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        entries = _read_table(path)
    else:
        entries = []
    if not entries:
        raise TwinshotError(
            f"{path} {'holds no submission' if path.exists() else 'does not exist'}. Give a folder with a zip file or "
            "a subfolder for each entry, or a CSV table with the columns name and submission."
        )
    if len(entries) > MAX_ENTRIES:
        raise TwinshotError(
            f"{path} has {len(entries):,} entries, over the limit of {MAX_ENTRIES}. Keep each team's last."
        )
    names = Counter(name.casefold() for name in (UNPROCESSED, BASELINE, *(entry.name for entry in entries)))
    # A folder of the organiser's own that is called "baseline" takes that row's place.
    if twice := [entry.name for entry in entries if names[entry.name.casefold()] > 1 + _is_reference(entry.name)]:
        raise TwinshotError(f"{path} has two entries named {twice[0]!r}. Rename or remove one.")
    if unknown := [name for name in unranked if name not in {entry.name for entry in entries}]:
        raise TwinshotError(f"{path} has no entry {unknown[0]!r}. It has {', '.join(entry.name for entry in entries)}.")
    return [
        replace(
            entry,
            kind="reference" if _is_reference(entry.name) else "unranked" if entry.name in unranked else entry.kind,
        )
        for entry in entries
    ]


def other_files(path: Path) -> list[str]:
    """The names of the files in a folder of submissions that are not taken for one."""
    return [entry.name for entry in _inside(path) if not _is_submission(entry)] if path.is_dir() else []


def common_pairs(entries: Sequence[Entry], known: TargetSet) -> list[ScoredPair]:
    """Those that most entries answer. All entries are then scored on these."""
    votes, choices, failure = Counter[tuple[str, ...]](), {}, None
    for entry in entries:
        assert isinstance(entry.origin, Path)
        try:
            with open_submission(entry.origin, known.pixels) as submission:
                if submission.pictures or submission.stack:
                    pairs = known.answered_by(submission)
                    choices[ids := tuple(pair.id for pair in pairs)] = pairs
                    votes[ids] += 1
        except TwinshotError as error:
            failure = failure or error
    if not votes:
        raise failure or TwinshotError(f"No entry holds a picture. Check that {entries[0].origin} is a submission.")
    return choices[max(votes, key=lambda ids: (votes[ids], len(ids)))]


def with_references(
    entries: Sequence[Entry], known: TargetSet, pairs: Sequence[ScoredPair], restore: Restore | None
) -> list[Entry]:
    """Adds the baseline, if `restore` is given and the release has one, and the inputs, if the pairs have them."""
    labels = {pair.id: pair.public_name for pair in pairs}
    files = {pair.id: f"The input of {pair.public_name}" for pair in pairs if pair.input}

    def restored(pair: ScoredPair) -> np.ndarray:
        assert restore
        return restore(weights[pair.track], known.read_input(pair, enlarged=False), known.encoding)

    weights = _baseline_weights(known) if restore else {}
    readers: dict[str, Callable[[ScoredPair], np.ndarray]] = {BASELINE: restored, UNPROCESSED: known.read_input}
    if not all(pair.track in weights for pair in pairs):
        del readers[BASELINE]
    taken = {entry.name.casefold() for entry in entries}
    return [
        *entries,
        *(
            Entry(name, "reference", Results(name, files, read, labels, known.encoding))
            for name, read in readers.items()
            if name.casefold() not in taken and len(files) == len(pairs)
        ),
    ]


def _baseline_weights(known: TargetSet) -> dict[str, Path]:
    if not known.release or not (path := known.release.folder / "baseline" / "scores.json").is_file():
        return {}
    with suppress(ValueError, KeyError, TypeError):
        tracks = json.loads(path.read_bytes())["tracks"]
        return {track["track"]: path.with_name(track["weights"]) for track in tracks if track["weights"]}
    raise TwinshotError(f"{path} is damaged. Restore it from a copy, or add --no-baseline.")


def _inside(folder: Path) -> list[Path]:
    found = (
        path for path in folder.iterdir() if not (is_hidden(path.name) or is_litter(path.name) or _is_output(path))
    )
    return sorted(found, key=lambda path: natural_key(path.name))


def _is_submission(path: Path) -> bool:
    # A download may have lost its suffix. Office files are zip files too, but keep theirs.
    return path.is_dir() or bool(_ARCHIVE.search(path.name)) or (not path.suffix and zipfile.is_zipfile(path))


def _is_output(path: Path) -> bool:
    """A leaderboard or a study that was put beside the submissions, also one that was stopped at its start."""
    is_begun = (path / WORK).is_dir() and len(list(path.iterdir())) == 1
    return is_begun or any((path / name).exists() for name in _OUTPUTS)


def _is_reference(name: str) -> bool:
    return name.casefold() in (UNPROCESSED.casefold(), BASELINE.casefold())


def _name_of(path: Path) -> str:
    return (path.name if path.is_dir() else _ARCHIVE.sub("", path.name)).encode(errors="replace").decode()


def _read_table(table: Path) -> list[Entry]:
    def cell(column: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(row[column])
        except ValueError as error:
            raise TwinshotError(f"{table}, line {line}: `{column}` is {row[column]!r}. {error}") from error

    def locate(name: str) -> Path:
        return table.parent / name.replace("\\", "/").replace("\0", "?")

    entries = []
    known = {*_PATH_COLUMNS, *_NAME_COLUMNS, *_STATED, "ranked", "ma"}
    for line, row in read_rows(table, lambda names: bool(names & {*_PATH_COLUMNS}), "the column `submission`"):
        _refuse_misspelt(table, row.keys() - known, known - row.keys())
        if not (file := next(row[column] for column in _PATH_COLUMNS if column in row)):
            raise TwinshotError(f"{table}, line {line}, names no submission. Complete or delete it.")
        name = next((row[column] for column in _NAME_COLUMNS if row.get(column)), _name_of(locate(file)))
        entries.append(
            Entry(
                " ".join(name.split()),
                "ranked" if not row.get("ranked") or cell("ranked", parse_yes_no) else "unranked",
                locate(file),
                {
                    column: cell(column, parse)
                    for column, parse in _STATED.items()
                    if row.get(column, "").lower() not in _BLANK
                },
                locate(row["ma"]) if row.get("ma") else None,
            )
        )
    return entries


def _refuse_misspelt(table: Path, unknown: set[str], unused: set[str]) -> None:
    """Other columns are the organiser's own business, but a near miss would be ignored in silence."""
    for column in sorted(unknown):
        if close := get_close_matches(column, sorted(unused & {*_STATED, "ranked"}), 1, 0.8):
            raise TwinshotError(f"{table} has the column `{column}`, which is not read. Did you mean `{close[0]}`?")
