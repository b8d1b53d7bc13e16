"""Which files a release or an export holds, and which it should."""

import os
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from twinshot.core.files import is_litter
from twinshot.core.outputs import CHECKSUMS, WORK

NOT_RELEASED = (WORK, ".git")


def files_in(folder: Path) -> list[str]:
    names = []
    for place, subfolders, files in os.walk(folder):
        inside = Path(place).relative_to(folder)
        if not inside.parts:
            subfolders[:] = [name for name in subfolders if name not in NOT_RELEASED]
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
