"""The folder of a leaderboard. A new run replaces only the files that an earlier run wrote and nobody has edited."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from twinshot.challenge.board.gallery import GALLERY, GalleryOptions, write_gallery
from twinshot.challenge.board.leaderboard import Leaderboard, Scored
from twinshot.challenge.board.pages import DATA, FILES, write_pages
from twinshot.core.files import exclusive, is_litter, relative_name, sha256, write_json
from twinshot.core.formats import read_versioned
from twinshot.core.outputs import WORK, require_own_folder
from twinshot.core.progress import Runner

_RECORD = f"{WORK}/leaderboard-files.json"
_SET_ASIDE = f"{WORK}/earlier-leaderboard"


@dataclass(frozen=True)
class _Written:
    checksums: dict[str, list[str]]
    """By file name. While a run replaces a file, the old checksum and the new one are both here."""
    format: int = 1


def check_folder(out: Path) -> None:
    """Raise `TwinshotError` if a leaderboard in `out` would replace a user's file."""
    require_own_folder(out, "leaderboard", _foreign)


def write_folder(board: Leaderboard, scored: Scored, out: Path, options: GalleryOptions, runner: Runner) -> Leaderboard:
    """Write the pages and the pictures. Returns the board with any further remarks for the organiser."""
    staging = out / WORK / "new-leaderboard"
    with exclusive(out / WORK / "leaderboard.lock", f"Another leaderboard is being written to {out}. Wait for it."):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            remarks = write_gallery(board, scored, staging, options, runner)
            write_pages(board, staging, GALLERY if (staging / GALLERY).exists() else None)
            check_folder(out)  # Scoring takes a while, and someone may have edited a page meanwhile.
            remarks += _set_aside_unrecorded(out)
            _move(staging, out)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    return replace(board, private_remarks=board.private_remarks + remarks)


def _move(staging: Path, out: Path) -> None:
    old, new = _recorded(out), {name: [sha256(staging / name)] for name in _names_in(staging)}
    write_json(out / _RECORD, _Written({name: old.get(name, []) + new.get(name, []) for name in old | new}))
    for name in set(_names_in(out)) - new.keys():
        (out / name).unlink()
    for name in new:
        (out / name).parent.mkdir(exist_ok=True)
        (staging / name).replace(out / name)
    with suppress(OSError):  # It goes only if it is empty.
        (out / GALLERY).parent.rmdir()
    write_json(out / _RECORD, _Written(new))


def _names_in(folder: Path) -> list[str]:
    """The files in the places where a leaderboard writes."""
    paths = [*(folder / name for name in FILES), *(folder / GALLERY).parent.rglob("*")]
    return [relative_name(path, folder) for path in paths if path.is_file() and not is_litter(path.name)]


def _recorded(out: Path) -> dict[str, list[str]]:
    return read_versioned(out / _RECORD, _Written).checksums if (out / _RECORD).exists() else {}


def _is_unrecorded(out: Path) -> bool:
    """Whether `out` holds a leaderboard without checksums: one of format 1, or a copy without its hidden folder."""
    return not (out / _RECORD).exists() and (out / DATA).is_file() and b'"ssim_preset"' in (out / DATA).read_bytes()


def _foreign(out: Path) -> Iterable[str]:
    recorded, may_move = _recorded(out), FILES if _is_unrecorded(out) else ()
    return [
        name for name in _names_in(out) if name not in may_move and sha256(out / name) not in recorded.get(name, [])
    ]


def _set_aside_unrecorded(out: Path) -> list[str]:
    """Nothing tells whether its pages have been edited, so they are kept."""
    if not _is_unrecorded(out):
        return []
    (out / _SET_ASIDE).mkdir(exist_ok=True)
    # The data goes last, since it marks the others as a leaderboard's.
    for name in sorted(_names_in(out), key=lambda name: name == DATA):
        (out / name).replace(out / _SET_ASIDE / name)
    return [
        f"The earlier pages may have been edited, so they were moved to {out / _SET_ASIDE}. "
        "They may name withheld pairs, so do not publish that folder."
    ]
