"""What an export may hold. Layouts see only this plan, and so cannot let out what it withholds.

Columns, keys and files are taken from lists of those known to be safe. Whatever else a release holds stays behind.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.dataset.release.contents import read_checksums
from twinshot.dataset.release.layout import PAIR_FILES, Release, manifest_name
from twinshot.dataset.release.numbering import Numbered, check_track, numbered_pairs

Phase = Literal["development", "validation", "test", "final"]
PHASES: dict[Phase, tuple[tuple[Split, ...], tuple[Split, ...]]] = {
    "development": (("train",), ("train",)),
    "validation": (("train", "val"), ("train",)),
    "test": (SPLITS, ("train", "val")),
    "final": (SPLITS, SPLITS),
}
"""The splits whose inputs are shared, and those whose targets are."""

_INPUT_COLUMNS = ("width", "height", "input_sha256")
_PAIR_COLUMNS = (
    *_INPUT_COLUMNS,
    "target_sha256",
    "balance",
    "registered",
    "shift_px",
    "psnr_db",
    "ssim",
    "exposure_ratio",
)
# Even a training pair's source name points to its withheld neighbours.
_FINAL_COLUMNS = (*_PAIR_COLUMNS, "input_source", "target_source", "input_source_sha256", "target_source_sha256")
_KEYS = ("format", "name", "version", "licence", "verdict", "simulated", "libraries")
_RECIPE_KEYS = (
    "format",
    "description",
    "degradation",
    "source",
    "image",
    "sensor",
    "colour",
    "chart",
    "split",
    "checks",
    "baseline",
)
_FOLDERS, _FINAL_FOLDERS = ("calibration/",), ("calibration/", "baseline/", "qa/")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


@dataclass(frozen=True)
class ExportOptions:
    phase: Phase = "development"
    track: str | None = None
    all_inputs: bool = False
    bits: int | None = None
    creator: str | None = None
    url: str | None = None
    published: date | None = None
    ssim: str = "wang"
    """The preset by which a competition scores."""
    schedule: tuple[date, date, date] | None = None
    """When a competition's validation phase opens, when its test phase opens, and when that closes."""


@dataclass(frozen=True)
class Original:
    """A file of the release, with the checksum that it must have."""

    path: Path
    sha256: str


@dataclass(frozen=True)
class Item:
    """A pair as it is shared."""

    name: str
    """Its id; until the final phase, a held-out pair's number."""
    key: str
    """The name in ASCII, without dots or spaces."""
    number: str
    split: Split
    scene: str
    track: str
    files: dict[str, Original]
    """By manifest column. Only `input` while the target is withheld."""
    cells: dict[str, str]


@dataclass(frozen=True)
class Plan:
    options: ExportOptions
    description: dict[str, Any]
    items: list[Item]
    others: dict[str, Original]
    """Files that belong to no pair, by name."""
    track_names: dict[str, str]
    """For each track, a name that any file system takes."""
    remarks: list[str]

    @property
    def bits(self) -> int:
        return int(self.description["recipe"].get("image", {}).get("bits", 8))

    def groups(self) -> dict[tuple[Split, str], list[Item]]:
        """By split and track."""
        groups: dict[tuple[Split, str], list[Item]] = {}
        for item in self.items:
            groups.setdefault((item.split, item.track), []).append(item)
        return groups


def plan_export(release: Release, options: ExportOptions) -> Plan:
    check_track(options.track, (row["track"] for _, row in release.rows), release.folder)
    checksums = read_checksums(release.folder)
    if not {DESCRIPTION, *map(manifest_name, SPLITS)} <= checksums.keys():
        raise TwinshotError(f"{release.folder / CHECKSUMS} is missing or damaged. Restore it from a copy.")

    def original(name: str) -> Original:
        if name not in checksums or PurePosixPath(name).is_absolute() or ".." in re.split(r"[/\\]", name):
            raise TwinshotError(f"{release.folder} names {name}, which is not one of its files. Run `twinshot verify`.")
        return Original(release.folder / name, checksums[name])

    with_inputs, with_targets = PHASES[options.phase]
    is_final, pairs = options.phase == "final", numbered_pairs(release)
    keys = portable_names(pair.row["id"] for pair in pairs)
    scene_numbers: dict[str, str] = {}
    for pair in sorted(pairs, key=lambda pair: pair.number):
        scene_numbers.setdefault(pair.row["scene"], pair.number)

    def item(pair: Numbered) -> Item:
        row, is_whole, is_named = pair.row, pair.split in with_targets, is_final or not pair.number
        columns = _FINAL_COLUMNS if is_final else _PAIR_COLUMNS if is_whole else _INPUT_COLUMNS
        return Item(
            row["id"] if is_named else pair.number,
            keys[row["id"]] if is_named else pair.number,
            pair.number,
            pair.split,
            row["scene"] if is_named else scene_numbers[row["scene"]],
            row["track"],
            {column: original(row[column]) for column in (PAIR_FILES if is_whole else ["input"]) if row.get(column)},
            {column: row[column] for column in columns if column in row},
        )

    wanted = [pair for pair in pairs if pair.split in with_inputs and options.track in (None, pair.row["track"])]
    shared = [pair for pair in wanted if pair.split in with_targets or pair.is_offered or options.all_inputs]
    items = [item(pair) for pair in shared]
    if not items:
        raise TwinshotError(
            f"{release.folder} has no pair to share in the {options.phase} phase. Give a later --phase."
        )
    _refuse_leaks(release.folder, items, [pair for pair in pairs if pair.split not in with_targets])

    description = {key: release.description.get(key) for key in _KEYS}
    description["recipe"] = {
        key: part for key, part in release.description.get("recipe", {}).items() if key in _RECIPE_KEYS
    }
    others = {name: original(name) for name in checksums if name.startswith(_FINAL_FOLDERS if is_final else _FOLDERS)}
    tracks = portable_names(sorted({row["track"] for _, row in release.rows} - {""}))
    return Plan(options, description, items, others, tracks | {"": ""}, _remarks(options, wanted, shared))


def portable_names(names: Iterable[str]) -> dict[str, str]:
    """Distinct names of ASCII letters, digits, - and _, whatever the case. A name that is one already stays."""
    names = list(names)
    plain = {name: unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode() for name in names}
    plain = {name: re.sub(r"[^\w-]+", "_", text).strip("_") or "x" for name, text in plain.items()}
    taken, portable = set(), {}
    for name in sorted(names, key=lambda name: plain[name] != name):
        choice, count = plain[name], 1
        while choice.lower() in taken or _WINDOWS_DEVICE.fullmatch(choice):
            count += 1
            choice = f"{plain[name]}-{count}"
        taken.add(choice.lower())
        portable[name] = choice
    return portable


def _refuse_leaks(folder: Path, items: Sequence[Item], withheld: Sequence[Numbered]) -> None:
    """A release as `build` makes it has none. One put together in another way may."""
    digests = {original.sha256 for item in items for original in item.files.values()}
    scenes = {item.scene for item in items if item.split == "train"}
    if leaked := [
        pair.row["id"] for pair in withheld if pair.row["target_sha256"] in digests or pair.row["scene"] in scenes
    ]:
        raise TwinshotError(
            f"In {folder}, the withheld {some_of(leaked, 5)} would be given away by a pair that is shared. "
            "Run `twinshot qa` on it, and build it again."
        )


def _remarks(options: ExportOptions, wanted: Sequence[Numbered], shared: Sequence[Numbered]) -> list[str]:
    with_inputs, with_targets = PHASES[options.phase]
    filled = {pair.split for pair in shared}
    remarks = [f"There is no {split} pair to share." for split in with_inputs if split not in filled]
    if held_back := len(wanted) - len(shared):
        remarks.append(
            f"{held_back} further inputs of withheld scenes were left out, since a second input helps to answer the "
            "first. With several tracks, each has its own scenes. --all-inputs shares them all."
        )
    elif any(not pair.is_offered and pair.split not in with_targets for pair in shared):
        remarks.append(
            "All inputs are shared. Where a withheld scene has two, here or in another track's export, one helps to "
            "answer the other. Score with --all-inputs too."
        )
    return remarks
