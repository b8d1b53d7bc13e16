"""A study's SQLite file. Each vote is on disk before the page moves on."""

import hashlib
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from twinshot.core.errors import TwinshotError
from twinshot.core.formats import check_format

FORMAT = 2
DATABASE, PICTURES = "votes.sqlite", "study-pictures"
MAX_VIEWERS = 10_000
Mode = Literal["rating", "choice"]
VOTES: dict[Mode, tuple[float, ...]] = {"rating": (1, 2, 3, 4, 5), "choice": (0, 0.5, 1)}
"""A choice is the share of the win that goes to the first of the two."""

_CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"  # Without 0, 1, I, L and O, which are easily confused.
_CODE_LENGTH = 8
_FORMAT_1 = """
CREATE TABLE study (mode TEXT NOT NULL, simulated INTEGER NOT NULL);
CREATE TABLE stimuli (
    id INTEGER PRIMARY KEY, entry TEXT, picture TEXT NOT NULL, scene TEXT NOT NULL, digest TEXT NOT NULL
);
CREATE TABLE viewers (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, token TEXT NOT NULL UNIQUE);
CREATE TABLE trials (
    viewer INTEGER NOT NULL REFERENCES viewers, position INTEGER NOT NULL, target INTEGER NOT NULL REFERENCES stimuli,
    first INTEGER NOT NULL REFERENCES stimuli, second INTEGER REFERENCES stimuli, warm_up INTEGER NOT NULL,
    vote REAL, voted_at TEXT, PRIMARY KEY (viewer, position)
);
"""
_TO_FORMAT_2 = """
BEGIN IMMEDIATE;
ALTER TABLE viewers ADD COLUMN session INTEGER NOT NULL DEFAULT 0;
ALTER TABLE viewers ADD COLUMN sequence INTEGER NOT NULL DEFAULT 0;
PRAGMA user_version = 2;
COMMIT;
"""


@dataclass(frozen=True)
class Stimulus:
    """One picture that viewers are shown: an entry's result for a pair, or the pair's target."""

    id: int
    entry: str | None
    """`None` for a target."""
    picture: str
    """The pair's id."""
    scene: str
    digest: str


@dataclass(frozen=True)
class Trial:
    """The stimuli of one question. `second` is `None` for a rating."""

    target: int
    first: int
    second: int | None
    warm_up: bool = False


@dataclass(frozen=True)
class Vote:
    """A viewer's answer on one or two stimuli."""

    viewer: int
    first: int
    second: int | None
    value: float


@dataclass(frozen=True)
class Viewer:
    """A person who has joined, and their progress. `done` and `total` include the `practice` trials."""

    number: int
    name: str
    token: str
    done: int
    total: int
    practice: int
    last_vote: float | None
    last_voted_at: str | None
    """In UTC."""

    @property
    def code(self) -> str:
        """What the viewer types to continue in another browser."""
        return _code_of(self.token)


class Store:
    """The study in `folder`. Reading its votes never changes the file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / DATABASE
        if not self._path.is_file():
            raise TwinshotError(
                f"{folder} is not a study, since it has no {DATABASE}. Give a folder made by `twinshot study`."
            )
        with self._connected() as database:
            mode, simulated = database.execute("SELECT mode, simulated FROM study").fetchone()
            check_format(self._path, database.execute("PRAGMA user_version").fetchone()[0], FORMAT)
            self.stimuli = [Stimulus(*row) for row in database.execute("SELECT * FROM stimuli ORDER BY id")]
        self.mode: Mode = mode
        self.simulated = bool(simulated)

    @staticmethod
    def create(folder: Path, mode: Mode, stimuli: Sequence[Stimulus], *, simulated: bool) -> None:
        """Write a study without viewers. The file appears whole or not at all."""
        partial = folder / PICTURES / f"{DATABASE}.partial"
        partial.unlink(missing_ok=True)
        with _explained(partial), closing(sqlite3.connect(partial)) as database, database:
            database.executescript(_FORMAT_1 + _TO_FORMAT_2)
            database.execute("INSERT INTO study VALUES (?, ?)", (mode, simulated))
            database.executemany("INSERT INTO stimuli VALUES (?, ?, ?, ?, ?)", map(astuple, stimuli))
        partial.replace(folder / DATABASE)

    def upgrade(self) -> None:
        """Bring the file to the newest format, which `open_session` and `record` need."""
        with self._connected() as database:
            if database.execute("PRAGMA user_version").fetchone()[0] == 1:
                database.executescript(_TO_FORMAT_2)

    def join(self, name: str, schedule: Callable[[], Sequence[Trial]], token: str | None = None) -> str:
        """Add a viewer, and return their token. A name that is taken gets a number.

        A page chooses the `token` itself, so that a request that it has to repeat adds no second viewer.
        """
        token = token or secrets.token_urlsafe(12)
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            known = dict(database.execute("SELECT token, name FROM viewers"))
            if token in known:
                return token
            if len(known) >= MAX_VIEWERS:
                raise TwinshotError(f"This study has reached the limit of {MAX_VIEWERS:,} viewers.")
            taken = {other.casefold() for other in known.values()}
            names = (f"{name} ({number})" if number > 1 else name for number in count(1))
            free = next(choice for choice in names if choice.casefold() not in taken)
            viewer = database.execute("INSERT INTO viewers (name, token) VALUES (?, ?)", (free, token)).lastrowid
            rows = ((viewer, position, *astuple(trial)) for position, trial in enumerate(schedule()))
            database.executemany("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)", rows)
        return token

    def token_for(self, code: str) -> str | None:
        """The token of the viewer who has this code, in any case and with any spaces or hyphens."""
        typed = "".join(filter(str.isalnum, code.upper()))
        with self._connected() as database:
            tokens = [token for (token,) in database.execute("SELECT token FROM viewers")]
        return next((token for token in tokens if _code_of(token).replace("-", "") == typed), None)

    def viewers(self, token: str | None = None) -> list[Viewer]:
        """All viewers in the order in which they joined, or only the one who has `token`."""
        query = """SELECT id, name, token, count(vote), count(*), sum(warm_up),
            (SELECT vote FROM trials WHERE viewer = id AND vote IS NOT NULL ORDER BY position DESC), max(voted_at)
            FROM viewers JOIN trials ON id = viewer WHERE :token IS NULL OR token = :token GROUP BY id ORDER BY id"""
        with self._connected() as database:
            return [Viewer(*row) for row in database.execute(query, {"token": token})]

    def progress(self, token: str) -> tuple[int, int]:
        """The trials done, and the trials in all. Both are 0 for an unknown viewer."""
        return next(((viewer.done, viewer.total) for viewer in self.viewers(token)), (0, 0))

    def trial(self, token: str, position: int) -> Trial | None:
        """A viewer's trial, counted from 0."""
        with self._connected() as database:
            query = """SELECT target, first, second, warm_up FROM trials JOIN viewers ON id = viewer
                WHERE token = ? AND position = ?"""
            row = database.execute(query, (token, position)).fetchone()
        return Trial(row[0], row[1], row[2], bool(row[3])) if row else None

    def open_session(self, token: str) -> int:
        """Give a page that has just opened its number. Votes of earlier pages that are still on their way are void."""
        with self._connected() as database:
            database.execute("UPDATE viewers SET session = session + 1, sequence = 0 WHERE token = ?", (token,))
            return int(
                database.execute("SELECT max(session) FROM viewers WHERE token = ?", (token,)).fetchone()[0] or 0
            )

    def record(self, token: str, position: int, vote: float, stamp: tuple[int, int] | None = None) -> bool:
        """Store a vote on the viewer's next trial. Returns whether it is stored, now or from an earlier request.

        `stamp` is the page's session, and the vote's number within that session. With it, a vote can also correct the
        last one, and a request that arrives late or twice never replaces a newer vote.
        """
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            query = """SELECT id, session, sequence, count(vote), count(*) FROM viewers JOIN trials ON id = viewer
                WHERE token = ?"""
            viewer, session, sequence, done, total = database.execute(query, (token,)).fetchone()
            if stamp and (stamp[0] != session or stamp[1] <= sequence):
                return stamp == (session, sequence)
            if position >= total or position not in ((done, done - 1) if stamp else (done,)):
                return False
            database.execute(
                "UPDATE trials SET vote = ?, voted_at = datetime('now') WHERE viewer = ? AND position = ?",
                (vote, viewer, position),
            )
            if stamp:
                database.execute("UPDATE viewers SET sequence = ? WHERE id = ?", (stamp[1], viewer))
            return True

    def votes(self) -> list[Vote]:
        """All votes but those of the practice."""
        with self._connected() as database:
            query = """SELECT viewer, first, second, vote FROM trials
                WHERE vote IS NOT NULL AND NOT warm_up ORDER BY viewer, position"""
            return [Vote(*row) for row in database.execute(query)]

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with _explained(self._path), closing(sqlite3.connect(self._path, timeout=20)) as database, database:
            yield database


def picture_path(folder: Path, stimulus: int) -> Path:
    """Where the study in `folder` keeps a stimulus, as 8-bit sRGB."""
    return folder / PICTURES / f"{stimulus}.png"


def _code_of(token: str) -> str:
    digest = hashlib.sha256(token.encode()).digest()
    letters = "".join(_CODE_LETTERS[byte % len(_CODE_LETTERS)] for byte in digest[:_CODE_LENGTH])
    return f"{letters[:4]}-{letters[4:]}"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise TwinshotError(
            f"{path}: {error}. Check the disk's free space, or restore the file from a copy."
        ) from error
