"""The files of a source's folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import Folder
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION, WORK

REPORT_PICTURES = "report-pictures"
MAX_FILES = 1_000_000
_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "thmbnl", REPORT_PICTURES}
_THUMBNAILS = {"thumbs", "thumbnails"}
_OUTPUTS = {
    "an export": {"export.json", CHECKSUMS},
    "a release": {DESCRIPTION, CHECKSUMS},
    "an audit": {"qa.json", "report.html"},
}


@dataclass(frozen=True)
class Listing:
    """What a source's folder holds, without hidden files."""

    root: Path
    files: dict[Folder, list[str]] = field(default_factory=dict)
    """The names in each folder, in order."""
    skipped: dict[Folder, str] = field(default_factory=dict)
    """Folders that are no part of the source, each with what it is."""


def is_dcim(name: str) -> bool:
    """Whether a folder has the name under which cameras keep their pictures."""
    return name.upper() == "DCIM"


def list_folder(root: Path) -> Listing:
    """List `root` and the folders in it. Links are followed, and a folder that they reach twice is listed once."""
    listing, seen, count = Listing(root), set(), 0
    waiting: list[tuple[Folder, str, str]] = [((), str(root), os.path.realpath(root))]
    while waiting:
        folder, path, real = waiting.pop()
        if real in seen:
            listing.skipped[folder] = "a link to a folder that was already read"
            continue
        seen.add(real)
        subfolders, names = _entries(path)
        if folder and (kind := _kind_if_no_source(folder[-1], subfolders, names)):
            listing.skipped[folder] = kind
            continue
        if names:
            listing.files[folder] = names
        if (count := count + len(names)) > MAX_FILES:
            raise TwinshotError(f"{root} holds over {MAX_FILES:,} files, which is the limit. Give a smaller folder.")
        for name, entry in sorted(subfolders.items(), reverse=True):
            if name[0] != "." and name.lower() not in _SYSTEM_FOLDERS:
                place = os.path.realpath(entry.path) if entry.is_symlink() else real + os.sep + name
                waiting.append(((*folder, name), entry.path, place))
    return listing


def files_under(root: Path) -> list[Path]:
    """In order, without hidden ones. Of a memory card, only the camera's."""
    tops = [entry for entry in root.iterdir() if is_dcim(entry.name) and entry.is_dir()] or [root]
    listed = ((top.joinpath(*folder), names) for top in tops for folder, names in list_folder(top).files.items())
    return [place / name for place, names in listed for name in names]


def _entries(path: str) -> tuple[dict[str, os.DirEntry[str]], list[str]]:
    """The folders in a folder by name, and the names of its visible files."""
    subfolders, names = {}, []
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                    subfolders[entry.name] = entry
                elif entry.name[0] != ".":
                    names.append(entry.name)
    except OSError as error:
        raise TwinshotError(f"{path} cannot be listed ({error.strerror}). Check its permissions.") from error
    return subfolders, sorted(names)


def _kind_if_no_source(name: str, subfolders: dict[str, os.DirEntry[str]], names: list[str]) -> str | None:
    if name.lower() in _THUMBNAILS:
        return "a folder of thumbnails"
    kind = next((kind for kind, markers in _OUTPUTS.items() if all(marker in names for marker in markers)), None)
    return kind or ("an output of twinshot" if WORK in subfolders else None)
