"""The pictures to show. Each is looked at before the first shot, and whatever is done to it is stated.

The session keeps a copy of each, and shows that, so that every pass gets the same bytes.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinshot.acquisition.monitor.naming import option
from twinshot.acquisition.session import Say
from twinshot.calibration.framing import cover
from twinshot.calibration.geometry import Size
from twinshot.calibration.monitor.progress import KnownPicture, SessionProgress
from twinshot.core.errors import TwinshotError, UnreadableError, some_of
from twinshot.core.files import sha256, sha256_if_readable, write_durably
from twinshot.core.images import read_image, read_picture
from twinshot.core.progress import Runner
from twinshot.core.transfer import recode

_COPIES = "content"
_MAX_ENLARGEMENT = 2
_NAMED = 8


@dataclass(frozen=True)
class ContentPicture:
    """A picture to show. `scale` is the monitor's pixels for each of its own, and `changes` say what else is done."""

    name: str
    path: Path
    sha256: str
    pixels: str
    """A checksum of the decoded pixels."""
    scale: float
    changes: tuple[str, ...]
    number: int = -1
    """The session's for this content. It gives the code in the margin."""


def survey(pictures: dict[str, Path], area: Size, runner: Runner, say: Say) -> list[ContentPicture]:
    """Read every picture, say what will be done to which, and return those that can be shown."""

    def look(name: str) -> ContentPicture | str:
        try:
            return _look(name, pictures[name], area)
        except UnreadableError as error:
            return f"Left out {error}"

    looked = list(runner.map("Reading the pictures", look, list(pictures)))
    usable, changed = [entry for entry in looked if isinstance(entry, ContentPicture)], defaultdict(list)
    for entry in looked:
        if isinstance(entry, str):
            say(entry)
            continue
        for change in entry.changes:
            changed[change].append(entry.name)
    if not usable:
        raise TwinshotError("None of the pictures can be shown. Give a folder of others, as the lines above say.")
    for change, names in changed.items():
        say(f"{change}: {some_of(names, _NAMED)}.")
    scales = dict.fromkeys(f"{pick(entry.scale for entry in usable):.3g}" for pick in (min, max))
    scaled = "with no scaling" if all(entry.scale == 1 for entry in usable) else f"scaled by {' to '.join(scales)}"
    say(f"{len(usable)} pictures fill {area[0]}×{area[1]} of the monitor's pixels, cropped to shape and {scaled}.")
    return usable


def recognise(
    found: Sequence[ContentPicture], progress: SessionProgress, redone: Collection[str], say: Say
) -> list[ContentPicture]:
    """Number the pictures by their content, leave out second copies, and say what has changed since the last run.

    Raises `TwinshotError` for a picture that was edited after it was shot, unless its name is in `redone`.
    """
    shots = {number: sum(number in own.confirmed for own in progress.passes.values()) for number in progress.known}
    alike: dict[str, list[ContentPicture]] = defaultdict(list)
    for entry in found:
        alike[entry.pixels].append(entry)
    kept, copies, spare = {}, [], max(progress.known, default=-1) + 1
    for group in alike.values():
        names, checksums = [entry.name for entry in group], {entry.sha256 for entry in group}
        same = [old for old in progress.known.values() if old.sha256 in checksums or old.pixels == group[0].pixels]
        old = max(same, key=lambda old: (shots[old.number], old.name in names), default=None)
        entry = group[names.index(old.name) if old and old.name in names else 0]
        kept[entry.name] = replace(entry, number=old.number if old else spare)
        spare += old is None
        copies += [f"{name} (as {entry.name})" for name in names if name != entry.name]

    numbers = {entry.number for entry in kept.values()}
    gone = {name: number for name, number in progress.pictures.items() if number not in numbers}
    former = {number: name for name, number in progress.pictures.items()}
    moved = {
        entry.name: former[entry.number]
        for entry in kept.values()
        if former.get(entry.number, entry.name) != entry.name
    }
    edited = [entry for entry in found if entry.name in gone and entry.name not in moved]
    _refuse_losses(found, progress, {name for name in gone if shots[gone[name]]}, edited, redone)
    replaced = [entry.name for entry in edited if entry.name in kept]
    added = [name for name, entry in kept.items() if entry.number not in former and name not in replaced]
    for words, names in (
        ("Shown once, because they are copies", copies),
        ("Renamed, and not shot again", [f"{old} to {new}" for new, old in moved.items()]),
        ("Edited, and to be shot as they are now", replaced),
        ("No longer among the pictures, so in no pair (their frames are kept)", [n for n in gone if n not in replaced]),
        ("Added", added if progress.pictures else []),
    ):
        if names:
            say(f"{words}: {some_of(names, _NAMED)}.")
    return [kept[entry.name] for entry in found if entry.name in kept]


def _refuse_losses(
    found: Sequence[ContentPicture],
    progress: SessionProgress,
    lost: set[str],
    edited: Sequence[ContentPicture],
    redone: Collection[str],
) -> None:
    """`lost` names the pictures that have been shot, and whose content is gone."""
    if changed := [entry for entry in edited if entry.name in lost and entry.name not in redone]:
        options = " ".join(
            option("--redo", entry.path.name if entry.path.stem == entry.name else entry.name) for entry in changed
        )
        others = f" So have {some_of([entry.name for entry in changed[1:]])}." if changed[1:] else ""
        raise TwinshotError(
            f"{changed[0].path} has changed since it was photographed.{others} Restore it, or add {options} to shoot "
            "the new version in its place."
        )
    if lost and lost == set(progress.pictures) and not edited:
        raise TwinshotError(
            f"None of the session's pictures ({some_of(list(progress.pictures))}) is in {found[0].path.parent}, so "
            "all its pairs would be dropped. Give the folder that holds them, with any new ones, or a new session."
        )


def journal_entries(pictures: Sequence[ContentPicture]) -> dict[str, KnownPicture]:
    """By name, what the journal keeps of each picture."""
    return {each.name: KnownPicture(each.number, each.sha256, each.scale, each.pixels, each.name) for each in pictures}


def copy_into(session: Path, picture: ContentPicture) -> ContentPicture:
    """The same picture, with the path of the session's own copy."""
    copy = session / _COPIES / f"{picture.sha256[:16]}{picture.path.suffix.lower()}"
    if sha256_if_readable(copy) != picture.sha256:
        data = picture.path.read_bytes()
        if hashlib.sha256(data).hexdigest() != picture.sha256:
            raise TwinshotError(f"{picture.path} changed while it was read. Close its editor, and run this again.")
        write_durably(copy, data)
    return replace(picture, path=copy)


def prepare(path: Path, area: Size) -> np.ndarray:
    """The picture as 8-bit sRGB that fills the area."""
    return cover(recode(_lying_like(read_image(path), area), "srgb", 8, "srgb"), area)


def _lying_like(pixels: np.ndarray, area: Size) -> np.ndarray:
    is_across = (len(pixels) - pixels.shape[1]) * (area[1] - area[0]) < 0
    return np.ascontiguousarray(np.rot90(pixels)) if is_across else pixels


def _look(name: str, path: Path, area: Size) -> ContentPicture:
    picture = read_picture(path)
    stored = np.ascontiguousarray(picture.pixels)
    pixels = _lying_like(stored, area)
    scale = max(area[0] / pixels.shape[1], area[1] / len(pixels))
    if scale > _MAX_ENLARGEMENT:
        cause = f"it is only {stored.shape[1]}×{len(stored)}, under half of the {area[0]}×{area[1]} to fill"
        raise UnreadableError(path, cause, "Use a larger one, or set a smaller area_width.")
    changes = {
        "Turned on their side": pixels is not stored,
        "Grey, and shown so": not np.ptp(pixels[::7, ::7], axis=2).any(),
        "Shown without their transparency": picture.had_alpha,
        f"Converted from {picture.conversion}": bool(picture.conversion),
        "Reduced to 8 bits": pixels.itemsize > 1,
    }
    applied = tuple(change for change, applies in changes.items() if applies)
    return ContentPicture(
        name, path, sha256(path), f"{stored.shape}{hashlib.sha256(stored.data).hexdigest()[:32]}", scale, applied
    )
