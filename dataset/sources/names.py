"""Pairing by the names of files and folders, as published datasets are laid out."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from twinshot.core.naming import Role, Split, panel_named, role_named, split_named, strip_role
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import Pair, PairTable


@dataclass(frozen=True)
class _Named:
    path: Path
    role: Role | None
    split: Split | None
    track: str
    folders: tuple[str, ...]
    """Those that state neither role, split nor track."""
    name: str
    """The stem without its role."""
    stem: str

    @property
    def picture(self) -> tuple[Split | None, tuple[str, ...], str]:
        return self.split, self.folders, self.name


def has_roles(root: Path, pictures: list[Path]) -> bool:
    """A stray name such as "IMG_clear.jpg" on a card does not make it a labelled folder."""
    return sum(_parse(root, picture).role is not None for picture in pictures) >= 0.25 * len(pictures)


def pair_by_names(root: Path, pictures: list[Path]) -> PairTable:
    files = [_parse(root, picture) for picture in pictures]
    # Beside 01_hazy.png alone, 01.png is the target.
    roles = {(file.picture, file.role) for file in files}
    files = [
        replace(file, role="target")
        if not file.role and (file.picture, "input") in roles and (file.picture, "target") not in roles
        else file
        for file in files
    ]
    targets = defaultdict(list)
    for file in files:
        if file.role == "target":
            targets[file.picture, file.track].append(file)
    several_tracks = len({file.track for file in files if file.role == "input"}) > 1

    pairs, unpaired = [], {}
    for file in files:
        if file.role == "target":
            continue
        # Several inputs of one target may be numbered after it, as 0001_0.8_0.2 is for 0001.
        names = [file.name, *(_comparable(file.name.rsplit("_", parts)[0]) for parts in (1, 2) if file.role)]
        keys = [((file.split, file.folders, name), track) for name in names for track in (file.track, "")]
        found = next((targets[key] for key in keys if key in targets), [])
        match [target for target in found if target.stem == file.stem] or found:
            case [target]:
                # Tracks of one picture share a split even where nothing in the picture can be matched.
                scene = "/".join(filter(None, [file.split, *file.folders, target.name])) if several_tracks else ""
                pairs.append(Pair("", file.path, target.path, scene, file.track, file.split))
            case []:
                unpaired[file.path] = (
                    "no target has its name. Add one, or remove it."
                    if file.role
                    else "its name and folder state no role. Rename it, or list it in a table."
                )
            case several:
                rivals = " and ".join(target.path.name for target in several)
                unpaired[file.path] = f"{rivals} could each be its target. Keep one, or list the pairs in a table."
    used = {pair.target for pair in pairs}
    for file in files:
        if file.role == "target" and file.path not in used:
            unpaired[file.path] = "no input was paired with it. Add one, or remove it."
    return PairTable("folders", root, with_ids(pairs), unpaired)


def _parse(root: Path, path: Path) -> _Named:
    name, own_role = strip_role(path.stem)
    folder_role, split, track, folders = None, None, panel_named(path.stem), []
    for folder in path.parent.relative_to(root).parts:
        meanings = role_named(folder), split_named(folder), panel_named(folder)
        folder_role, split, track = meanings[0] or folder_role, meanings[1] or split, meanings[2] or track
        if not any(meanings):
            folders.append(folder.casefold())
    role = folder_role or own_role or ("input" if track else None)
    return _Named(path, role, split, track or "", tuple(folders), _comparable(name), _comparable(path.stem))


def _comparable(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else name.casefold()
