"""The splits that a folder declares: by its folders' names, its files' names, or lists such as Sony_test_list.txt.

Where declarations differ, test wins over validation and validation over training, so that no target leaks.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import read_text
from twinshot.core.naming import ROLE_WORDS, SPLIT_WORDS, SPLITS, Folder, Split, declared_splits, words_of
from twinshot.core.pair_csv import read_table
from twinshot.dataset.sources.names import NameMatch
from twinshot.dataset.sources.walk import Listing

FolderSplits = Mapping[Folder, tuple[Split, str]]
"""As `declared_splits` gives them."""
_MAX_DEPTH = 2


def apply_splits(listing: Listing, splits: FolderSplits, matches: list[NameMatch]) -> tuple[list[Path], list[str]]:
    """Set the split of each pair for which one is declared. Returns the lists that were read, and remarks.

    Raises `TwinshotError` for a folder whose name looks like a misspelt split.
    """
    for match in matches if splits else ():
        declared = {splits[own.folder][0] for own in (match.input, match.target) if own.folder in splits}
        match.split = match.split or max(declared, key=SPLITS.index, default=None)
    remarks = describe_splits(splits, (match.input.folder for match in matches)) + _apply_stems(matches)
    lists, listed = _apply_lists(listing, matches)
    if 0 < len(free := [match for match in matches if match.split is None]) < len(matches):
        _refuse_near_miss(listing.root, splits, {match.input.folder for match in free})
        listed.append(f"No split is declared for {len(free):,} of the pairs, such as that of {free[0].input.path}.")
    return lists, remarks + listed


def describe_splits(splits: FolderSplits, folders: Iterable[Folder]) -> list[str]:
    """A remark that says which names of these folders were read as which split, if any was."""
    declared = {splits[folder] for folder in set(folders) if folder in splits}
    names = {split: sorted(f"{name}/" for own, name in declared if own == split) for split in SPLITS}
    told = "; ".join(f"{split} is {some_of(own)}" for split, own in names.items() if own)
    return [f"The folders declare the split: {told}."] if told else []


def _apply_stems(matches: list[NameMatch]) -> list[str]:
    """For names such as test_07_hazy. One test_tube among the scenes, or a word in every name, divides nothing."""
    told = [
        (match, SPLIT_WORDS[words.pop()])
        for match in matches
        if match.split is None and len(words := SPLIT_WORDS.keys() & match.input.words) == 1
    ]
    numbered = [(match, split) for match, split in told if any(word.isdigit() for word in match.input.words)]
    told = told if len(told) == len(matches) else numbered
    splits = {split for _, split in told}
    if len(splits) < 2 and (splits <= {"train"} or len(told) == len(matches)):
        return []
    for match, split in told:
        match.split = split
    return [f"The names of files declare the split, as {told[0][0].input.name} does."]


def _refuse_near_miss(root: Path, splits: FolderSplits, folders: set[Folder]) -> None:
    parents = {folder[: folder.index(name)] for folder, (_, name) in splits.items()}
    beside = {folder[: depth + 1] for folder in folders for depth in range(len(folder)) if folder[:depth] in parents}
    for folder in sorted(beside):
        for word in (word for word in words_of(folder[-1]) if word not in ROLE_WORDS and word not in SPLIT_WORDS):
            if near := difflib.get_close_matches(word, SPLIT_WORDS, 1, 0.75):
                raise TwinshotError(
                    f"{root.joinpath(*folder)} stands beside a split, and its name is close to `{near[0]}`. If it is "
                    f"that split, rename it `{SPLIT_WORDS[near[0]]}`. "
                    "Otherwise give it another name, or list the pairs in a table."
                )


def _apply_lists(listing: Listing, matches: list[NameMatch]) -> tuple[list[Path], list[str]]:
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
        path, listed = listing.root.joinpath(*folder, name), dict[int, tuple[NameMatch, Split]]()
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


def _by_ending(matches: list[NameMatch]) -> dict[str, list[NameMatch]]:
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


def _named(entry: str, folder: Folder, split: Split, index: dict[str, list[NameMatch]]) -> list[NameMatch]:
    parts = entry.casefold().split("/")
    # The list may begin its paths above the source.
    for start in range(max(len(parts) - 1, 1)):
        if found := index.get("/".join(parts[start:])):
            found = [match for match in found if match.input.folder[: len(folder)] == folder] or found
            # Each split's folder may count its pictures from 1.
            return [match for match in found if match.split == split] or found
    return []
