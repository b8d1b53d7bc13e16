"""Where things are in a release or an export, and which files it holds."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from twinshot.core.files import is_litter
from twinshot.core.naming import Split
from twinshot.core.outputs import CHECKSUMS, WORK
from twinshot.dataset.decisions.decision import DECISIONS

NOT_RELEASED = (WORK, ".git", DECISIONS)
"""What may lie in a release's folder without being part of it."""
EXPORT_INDEX = "export.json"
CARD, CHANGELOG = "README.md", "CHANGELOG.md"

_PAIR_FILES = {
    "input": "{split}/input/{id}.png",
    "target": "{split}/target/{id}.png",
    "input_bayer": "bayer/input/{id}.npy",
    "target_bayer": "bayer/target/{id}.npy",
    "bayer_info": "bayer/info/{id}.json",
}


def is_file_column(column: str) -> bool:
    """Whether a column of the manifests names a file of the pair."""
    return column in _PAIR_FILES or bool(re.fullmatch(r"(?!log_)[a-z_]+_mask", column))


def pair_file_name(column: str, split: Split, pair_id: str) -> str:
    """Where a pair's file lies, by its column in the manifests."""
    pattern = _PAIR_FILES.get(column) or f"masks/{column.removesuffix('_mask')}/{{id}}.png"
    return pattern.format(split=split, id=pair_id)


def manifest_name(split: Split) -> str:
    """Where a split's manifest lies."""
    return f"manifests/{split}.csv"


def files_in(folder: Path) -> list[str]:
    """The names of the files below a folder, sorted, without those that are never released."""
    names = []
    for place, subfolders, files in os.walk(folder):
        inside = Path(place).relative_to(folder)
        if not inside.parts:
            subfolders[:], files = ([name for name in part if name not in NOT_RELEASED] for part in (subfolders, files))
        links = [name for name in subfolders if Path(place, name).is_symlink()]
        names += [(inside / name).as_posix() for name in (*files, *links) if not is_litter(name)]
    return sorted(names)


def sealed(names: Iterable[str]) -> list[str]:
    """Those that have a checksum. Merely reading an LMDB database changes its lock file."""
    return [name for name in names if name != CHECKSUMS and not name.endswith(".lmdb/lock.mdb")]


def read_checksums(folder: Path | zipfile.Path) -> dict[str, str]:
    """By file name; empty if there are none."""
    path = folder / CHECKSUMS
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return {name: digest for digest, name in re.findall(r"(?m)^([0-9a-f]{64}) [ *](.+)$", text)}


def format_checksums(checksums: Mapping[str, str]) -> str:
    """The text of SHA256SUMS."""
    return "".join(f"{digest}  {name}\n" for name, digest in checksums.items())
