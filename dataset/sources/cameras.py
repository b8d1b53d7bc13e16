"""Telling whether pictures come straight from a camera. Only those are paired by time and content."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Literal

from twinshot.core.exif import read_exif
from twinshot.core.images import is_raw
from twinshot.dataset.sources.roles import SourcePicture
from twinshot.dataset.sources.walk import is_dcim

# The DCF standard gives a camera's folders three digits and five characters, and its files four and four.
_FOLDER = re.compile(r"[1-9]\d\d(?=.*[A-Z])[0-9A-Z_]{5}")
_FILE = re.compile(r"(?!\d{4})[0-9A-Z_]{4}\d{4}|(?:IMG|PXL)_\d{8}_\d{6,9}", re.IGNORECASE)
_SAMPLE = 20
_ONE_SITTING = timedelta(minutes=30)


def is_in_card(root: Path, pictures: list[SourcePicture]) -> bool:
    """Whether most lie in a camera's own folders, as in copies of several cards."""
    folders = [(*root.parts[-2:], *picture.folder) for picture in _sample(pictures)]
    return 2 * sum(any(map(is_dcim, folder)) or bool(_FOLDER.fullmatch(folder[-1])) for folder in folders) > len(
        folders
    )


def comes_from_camera(root: Path, pictures: list[SourcePicture]) -> Literal["named by it", "renamed"] | None:
    """Most must be RAW files, be named like DSC00001, or have a camera's make or a time of shooting in their EXIF."""

    def is_original(path: Path) -> bool:
        if is_raw(path) or (_FILE.fullmatch(path.stem) and "DSC" in path.stem):
            return True
        exif = read_exif(path)
        return bool(exif.make or exif.taken)

    sample = _sample(pictures)
    if 2 * sum(is_original(root / picture.path) for picture in sample) <= len(sample):
        return None
    return "named by it" if 2 * sum(bool(_FILE.fullmatch(one.stem)) for one in sample) > len(sample) else "renamed"


def are_separate_shots(one: Path, other: Path) -> bool:
    """Whether two namesakes only share a counter: the camera named them, on different occasions."""
    if not (_FILE.fullmatch(one.stem) and _FILE.fullmatch(other.stem)):
        return False
    first, second = read_exif(one).taken, read_exif(other).taken
    return bool(first and second and abs(first - second) > _ONE_SITTING)


def _sample(pictures: list[SourcePicture]) -> list[SourcePicture]:
    return pictures[:: len(pictures) // _SAMPLE + 1]
