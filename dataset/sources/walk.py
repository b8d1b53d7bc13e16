"""The files of a source's folder."""

import os
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import WORK

REPORT_PICTURES = "report-pictures"
MAX_FILES = 1_000_000
_NOT_PHOTOGRAPHS = {"__macosx", "@eadir", "$recycle.bin", "thmbnl", "thumbs", "thumbnails", REPORT_PICTURES}


def cameras_in(root: Path) -> list[Path]:
    """The DCIM folder, if it is a memory card."""
    return [entry for entry in root.iterdir() if entry.name.upper() == "DCIM" and entry.is_dir()]


def files_under(root: Path) -> list[Path]:
    """In order, without hidden ones. Of a memory card, only the camera's."""

    def refuse(error: OSError) -> None:
        raise TwinshotError(f"{error.filename} cannot be listed ({error.strerror}). Check its permissions.")

    found, seen = [], set()
    for top in cameras_in(root) or [root]:
        for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
            place = Path(folder).resolve()
            # Neither a loop of links nor a release built inside the source is part of the source.
            if place in seen or (WORK in subfolders and Path(folder) != top):
                subfolders.clear()
                continue
            seen.add(place)
            subfolders[:] = sorted(
                name for name in subfolders if name[0] != "." and name.lower() not in _NOT_PHOTOGRAPHS
            )
            found += [Path(folder, name) for name in sorted(names) if name[0] != "."]
            if len(found) > MAX_FILES:
                raise TwinshotError(
                    f"{root} holds over {MAX_FILES:,} files, which is the limit. Give a smaller folder."
                )
    return found
