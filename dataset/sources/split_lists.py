"""Splits that a list beside the pictures declares, such as SID's Sony_test_list.txt."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import read_text
from twinshot.core.naming import SPLITS, Folder, Split, declared_splits
from twinshot.core.pair_csv import read_table
from twinshot.dataset.sources.names import Match
from twinshot.dataset.sources.walk import Listing

_MAX_DEPTH = 2


def apply_split_lists(listing: Listing, matches: list[Match]) -> tuple[list[Path], list[str]]:
    """Set the split of the pairs that a list or a table names. Returns the files that did, and remarks.

    Where declarations differ, test wins over validation and validation over training, so that no target leaks.
    """
    texts = [
        (folder, name)
        for folder, names in listing.files.items()
        if len(folder) <= _MAX_DEPTH
        for name in names
        if name[-4:].lower() in (".txt", ".csv")
    ]
    # The name of a list cannot be that of a place, so no doubt is left about a split's word in it.
    declared = declared_splits([("test",), *((name[:-4],) for _, name in texts)])
    texts = [text for text in texts if (text[1][:-4],) in declared or (not text[0] and text[1][-4:].lower() == ".csv")]
    index = _by_ending(matches) if texts else {}
    used, remarks, disputed = [], [], set()
    for folder, name in texts:
        path, listed = listing.root.joinpath(*folder, name), dict[int, tuple[Match, Split]]()
        own = declared.get((name[:-4],))
        for entry, split in _entries(path, own[0]) if own else _table_entries(path, listing.root):
            listed |= {id(match): (match, split) for match in _named(entry, folder, split, index)}
        for key, (match, split) in listed.items():
            if match.split not in (None, split):
                disputed.add(key)
            match.split = max(split, match.split or split, key=SPLITS.index)
        if listed:
            used.append(path)
        elif own and any(match.split is None for match in matches):
            remarks.append(f"{'/'.join((*folder, name))} seems to declare a split, but names none of the pairs.")
    if used:
        names = some_of([path.relative_to(listing.root).as_posix() for path in used], 6)
        remarks.append(f"The splits were read from {names}.")
    if disputed:
        remarks.append(f"Pairs that are declared in two splits ({len(disputed):,}) are in the more held-out one.")
    return used, remarks


def _entries(path: Path, split: Split) -> Iterator[tuple[str, Split]]:
    """Each line and each of its fields, any of which may be a picture's name."""
    for line in read_text(path).splitlines():
        fields = {line, *re.split(r"[,;|\t]", line), *re.split(r"[,;|\s]", line)}
        names = {field.strip("\"' ").replace("\\", "/").removeprefix("./") for field in fields} - {""}
        # Beside a file's name, a bare number is a setting or a label.
        files = {name for name in names if re.search(r"\.[A-Za-z]\w{1,3}$", name)}
        yield from ((name, split) for name in files or names)


def _table_entries(path: Path, root: Path) -> Iterator[tuple[str, Split]]:
    with suppress(TwinshotError):  # It need not be a table of pairs.
        for pair in read_table(path).pairs:
            if pair.split and pair.input.is_relative_to(root):
                yield pair.input.relative_to(root).as_posix(), pair.split


def _by_ending(matches: list[Match]) -> dict[str, list[Match]]:
    """By each way in which a list may name a pair: a file's path or an end of it, a stem, or a folder."""
    index = defaultdict(list)
    for match in matches:
        names = set()
        for picture in (match.input, match.target):
            parts = (*picture.folder, picture.name)
            names |= {"/".join(parts[start:]) for start in range(len(parts))} | {picture.stem, *picture.folder}
        for name in names:
            index[name.casefold()].append(match)
    return dict(index)


def _named(entry: str, folder: Folder, split: Split, index: dict[str, list[Match]]) -> list[Match]:
    parts = entry.casefold().split("/")
    # The list may begin its paths above the source.
    for start in range(max(len(parts) - 1, 1)):
        if found := index.get("/".join(parts[start:])):
            found = [match for match in found if match.input.folder[: len(folder)] == folder] or found
            # Each split's folder may count its pictures from 1.
            return [match for match in found if match.split == split] or found
    return []
