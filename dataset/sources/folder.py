"""Reading a folder of pictures: by patterns, by their names, or as a memory card."""

import gc
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import is_litter
from twinshot.core.images import DEVELOPED_SUFFIXES, RAW_SUFFIXES, is_raw, unsupported_kind
from twinshot.core.naming import ROLE_WORDS, WEAK, declared_splits
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import Pair, PairTable, degradation_named
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.tables import MAX_ROWS
from twinshot.dataset.sources.cameras import are_separate_shots, comes_from_camera, is_in_card
from twinshot.dataset.sources.mat import parse_stack_name, with_stacks
from twinshot.dataset.sources.miniatures import MiniatureCache
from twinshot.dataset.sources.names import Layout, pair_by_names
from twinshot.dataset.sources.patterns import as_options, pair_by_patterns
from twinshot.dataset.sources.readings import find_readings
from twinshot.dataset.sources.roles import SourcePicture
from twinshot.dataset.sources.splits import FolderSplits, apply_splits, describe_splits
from twinshot.dataset.sources.walk import Listing, is_dcim, list_folder

MAX_PAIRS = MAX_ROWS
_LABELLED = 0.25  # The share of names with a role. A stray IMG_clear.jpg does not make a card a labelled folder.
# Files that may hold pictures, though none is read from them.
_CONTAINERS = frozenset({".mat", ".h5", ".hdf5", ".npz", ".mdb", ".pt", ".pkl", ".zip", ".tar", ".gz", ".7z", ".rar"})
_USUAL_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"})


@dataclass
class _Contents:
    """A source's files by kind."""

    listing: Listing
    splits: FolderSplits
    pictures: list[SourcePicture] = field(default_factory=list)
    stacks: list[Path] = field(default_factory=list)
    unpaired: dict[Path, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def path(self, picture: SourcePicture) -> Path:
        return self.listing.root / picture.path

    def completed(self, table: PairTable) -> PairTable:
        return replace(table, unpaired=table.unpaired | self.unpaired, remarks=(*table.remarks, *self.remarks))

    def drop_twins(self, pictures: list[SourcePicture]) -> list[SourcePicture]:
        """A camera's JPEG beside its RAW is the same shot, and 1.npy beside 1.png is a copy or a map of it."""
        if len({_precedence(picture) for picture in pictures}) < 2:
            return pictures
        best: dict[object, SourcePicture] = {}
        kept, copies = [], []
        for picture in sorted(pictures, key=_precedence):
            best.setdefault((picture.folder, picture.stem.lower(), picture.role), picture)
        for picture in pictures:
            first = best[picture.folder, picture.stem.lower(), picture.role]
            if _precedence(first) == _precedence(picture):
                kept.append(picture)
            elif is_raw(Path(first.name)):
                copies.append(picture.path)
            else:
                self.unpaired[self.path(picture)] = f"{first.name} was used in its place. To use it, give patterns."
        if copies:
            self.remarks.append(f"Developed copies beside RAW files were not used: {some_of(copies)}.")
        return kept


class RolesNotToldError(TwinshotError):
    """The names pair up without telling the roles. The message has the options for each reading."""


def read_folder(folder: Path, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None) -> PairTable:
    """The pairs in a folder, with remarks that say how they were found.

    Raises `TwinshotError` if it holds no picture, and `RolesNotToldError` where the user must choose.
    """
    contents = _contents(folder, recipe)
    table = _by_patterns_or_names(folder, contents, recipe) or _as_card(contents, recipe, runner, miniatures)
    return contents.completed(table)


def pairs_by_name(folder: Path, recipe: Recipe) -> PairTable:
    """As `read_folder`, but no frame is paired by time and content. A folder of targets alone has no pairs."""
    contents = _contents(folder, recipe)
    table = _by_patterns_or_names(folder, contents, recipe)
    return contents.completed(table or _table(contents, contents.pictures, Layout("by name")))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Names become very many small objects. Searching them for garbage would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def _contents(folder: Path, recipe: Recipe) -> _Contents:
    if bool(recipe.source.input) != bool(recipe.source.target):
        given, missing = ("input", "target") if recipe.source.input else ("target", "input")
        raise TwinshotError(
            f"--{given} (source.{given}) was given without --{missing}. Give both patterns, or neither."
        )
    contents = _sort_files(list_folder(folder.resolve()))
    if (count := len(contents.pictures)) > 4 * MAX_PAIRS:
        raise TwinshotError(f"{folder} has {count:,} pictures, over the limit of {4 * MAX_PAIRS:,}. Divide it.")
    if not contents.pictures and not contents.stacks:
        others = [f"{path.name}: {why}" for path, why in list(contents.unpaired.items())[:3]] + contents.remarks
        raise TwinshotError(
            f"{folder} holds no RAW, PNG, JPEG, TIFF or other picture that twinshot reads. "
            "Check that it is the right folder." + "".join(f"\n  {line}" for line in others)
        )
    return contents


@_without_collection()
def _by_patterns_or_names(folder: Path, contents: _Contents, recipe: Recipe) -> PairTable | None:
    if recipe.source.input and recipe.source.target:
        return _by_patterns(folder, contents, recipe.source.input, recipe.source.target)
    table = _by_names(folder, contents)
    return with_stacks(table, contents.stacks) if table and contents.stacks else table


def _sort_files(listing: Listing) -> _Contents:
    contents, unread = _Contents(listing, declared_splits(listing.files)), []
    suffixes = DEVELOPED_SUFFIXES | RAW_SUFFIXES
    for folder, names in listing.files.items():
        for name in names:
            stem, _, suffix = name.rpartition(".")
            if stem and (suffix := f".{suffix.lower()}") in suffixes:
                contents.pictures.append(SourcePicture(folder, name, stem))
            elif suffix == ".mat" and parse_stack_name(stem):
                contents.stacks.append(listing.root.joinpath(*folder, name))
            elif suffix in _CONTAINERS:
                unread.append("/".join((*folder, name)))
            elif not is_litter(name) and _is_unsupported(suffix):
                path = listing.root.joinpath(*folder, name)
                contents.unpaired[path] = unsupported_kind(path) or ""
    for folder, kind in listing.skipped.items():
        contents.remarks.append(f"{'/'.join(folder)} is {kind}, so it was not searched for pairs.")
    if unread:
        contents.remarks.append(f"Archives and arrays were not opened: {some_of(unread)}.")
    return contents


@cache
def _is_unsupported(suffix: str) -> bool:
    return unsupported_kind(Path(f"picture{suffix}")) is not None


def _precedence(picture: SourcePicture) -> int:
    suffix = picture.name[len(picture.stem) :].lower()
    return 0 if suffix in RAW_SUFFIXES else 1 if suffix in _USUAL_SUFFIXES else 2


def _by_patterns(folder: Path, contents: _Contents, *patterns: str) -> PairTable:
    layout = pair_by_patterns(contents.pictures, *patterns)
    if len(pictures := contents.drop_twins(contents.pictures)) < len(contents.pictures):
        layout = pair_by_patterns(pictures, *patterns)
    if not layout.matches:
        counts = [sum(picture.role == role for picture in pictures) for role in ("input", "target")]
        why = next(iter(layout.reasons.values()), "No input has the same {id} as a target.") if all(counts) else ""
        raise TwinshotError(
            f"{as_options(*patterns)} give no pair in {folder}: {counts[0]:,} pictures fit the first and {counts[1]:,} "
            f"the second. {why or 'A pattern must match the whole path from the source.'} "
            f"Its files are named like {some_of([picture.path for picture in pictures[:: len(pictures) // 3 + 1]])}."
        )
    if neither := [picture for picture in pictures if picture.role is None]:
        names = some_of([picture.path for picture in neither])
        contents.remarks.append(f"Pictures that fit neither pattern ({len(neither):,}) were not used: {names}.")
        layout.reasons |= dict.fromkeys(neither, "it fits neither pattern. To use it, make a pattern wider.")
    contents.unpaired |= dict.fromkeys(contents.stacks, "patterns do not apply to MATLAB files. List it in a table.")
    return _table(contents, pictures, layout)


def _by_names(folder: Path, contents: _Contents) -> PairTable | None:
    """`None` for the frames of a camera, whose names tell nothing."""
    root = contents.listing.root
    if on_card := [picture for picture in contents.pictures if picture.folder and is_dcim(picture.folder[0])]:
        why = "it lies beside the card's DCIM folder. To use it, move it there, or give its own folder as the source."
        outside = (picture for picture in contents.pictures if not (picture.folder and is_dcim(picture.folder[0])))
        contents.unpaired |= {contents.path(picture): why for picture in outside}
        contents.pictures = contents.drop_twins(on_card)
        return None
    pictures = contents.pictures = contents.drop_twins(contents.pictures)
    tree = defaultdict(list)
    for picture in pictures:
        tree[picture.folder].append(picture)
    layout = pair_by_names(tree, contents.splits)
    is_labelled = bool(layout.matches) and sum(bool(one.role) for one in pictures) >= _LABELLED * len(pictures)
    if not pictures or (is_labelled and not _may_be_chance(layout, pictures)):
        return _table(contents, pictures, layout)
    if not is_labelled and is_in_card(root, pictures):
        return None
    from_camera = None if is_labelled else comes_from_camera(root, pictures)
    readings = find_readings(pictures, by_folder_only=from_camera == "named by it")
    if from_camera and all(are_separate_shots(*map(contents.path, reading.example)) for reading in readings):
        return None
    if readings and not (is_labelled and max(reading.pairs for reading in readings) < len(layout.matches)):
        raise RolesNotToldError(
            f"The names in {folder} pair up, but do not say which pictures are the inputs and which the targets. "
            "Run the command again with the options that are right.\n"
            + "\n".join(map(str, readings))
            + "\nIf they are frames to pair by time and content, put them in a folder named DCIM." * bool(from_camera)
        )
    return _table(contents, pictures, layout)


def _may_be_chance(layout: Layout, pictures: list[SourcePicture]) -> bool:
    """Whether the pictures that are left over cast doubt on the words by which the others were paired."""
    first = layout.matches[0]
    if all(word in ROLE_WORDS and ROLE_WORDS[word].rank == WEAK for word in (first.input.word, first.target.word)):
        # Weak words leave room for a third picture of each scene to be the input or the target.
        return 2 * sum(one.role is None or one in layout.reasons for one in pictures) >= len(layout.matches)
    # Among park and lake, sky_low and sky_high are scenes. A file such as streak-1 goes with the pair 1.
    keys = {match.target.key for match in layout.matches}
    folders = {match.input.folder for match in layout.matches if match.input.folder == match.target.folder}
    words = {own.word for match in layout.matches for own in (match.input, match.target)} - {""}
    paired = {own for match in layout.matches for own in (match.input, match.target)}
    strangers = [
        picture
        for picture in pictures
        if picture not in paired
        and picture.folder in folders
        and words.isdisjoint(picture.words)
        and keys.isdisjoint(picture.words[:at] + picture.words[at + 1 :] for at in range(len(picture.words) + 1))
    ]
    return 2 * len(strangers) > len(layout.matches)


def _table(contents: _Contents, pictures: list[SourcePicture], layout: Layout) -> PairTable:
    matches = layout.matches
    documents, remarks = apply_splits(contents.listing, contents.splits, matches)
    targets = {target: contents.path(target) for target in {match.target for match in matches}}
    pairs = [Pair("", contents.path(m.input), targets[m.target], m.scene, m.track, m.split) for m in matches]
    names = {targets[match.target]: match.name for match in matches if match.name is not None}
    used = {match.input for match in matches}
    left = {contents.path(picture): picture for picture in pictures if picture not in used and picture not in targets}
    reasons = {
        "input": "no target has its name. Add one, or remove it.",
        "target": "no input was paired with it. Add one, or remove it.",
        None: "its name and folder state no role. Give --input and --target, or list it in a table. "
        "To pair frames by time and content, put them in a folder named DCIM.",
    }
    if matches:
        first = matches[0]
        example = f"such as input {first.input.path} and target {first.target.path}"
        remarks.insert(0, f"The pairs were found {layout.description}, {example}.")
    sample = matches[:: len(matches) // 200 + 1]
    return PairTable(
        "folders",
        contents.listing.root,
        with_ids(pairs, names),
        {path: layout.reasons.get(picture) or reasons[picture.role] for path, picture in left.items()},
        degradation=degradation_named(
            [(f"{m.input.word}/{m.input.path}", f"{m.target.word}/{m.target.path}") for m in sample]
        ),
        documents=tuple(documents),
        remarks=tuple(remarks),
        lone_roles={path: picture.role for path, picture in left.items() if picture.role},
    )


def _as_card(contents: _Contents, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None) -> PairTable:
    from twinshot.dataset.sources.card import pair_card

    root, folders = contents.listing.root, {contents.path(picture): picture.folder for picture in contents.pictures}
    with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
        table = pair_card(root, list(folders), recipe, runner, miniatures or MiniatureCache(Path(scratch)))
    contents.unpaired |= dict.fromkeys(contents.stacks, "it lies among a camera's frames. Give it a folder of its own.")
    splits = contents.splits
    declared = {path: splits[folder][0] for path, folder in folders.items() if folder in splits}
    pairs = [replace(pair, split=declared.get(pair.input)) for pair in table.pairs]
    remarks = describe_splits(splits, (folders[pair.input] for pair in pairs))
    return replace(table, pairs=pairs, remarks=(*table.remarks, *remarks))
