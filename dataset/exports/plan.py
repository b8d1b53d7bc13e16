"""What an export may hold. Formats see only this plan, and so cannot let out what it withholds.

Columns, keys and files are taken from lists of those known to be safe. Whatever else a release holds stays behind.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import natural_key
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import CHECKSUMS
from twinshot.core.recipe import Encoding, SourceRecipe
from twinshot.dataset.release.contents import CHANGELOG, read_checksums
from twinshot.dataset.release.export_index import Storage
from twinshot.dataset.release.history import HISTORY
from twinshot.dataset.release.numbering import check_track, looks_like, require_whole_tracks
from twinshot.dataset.release.privacy import is_site, measured_log
from twinshot.dataset.release.release import Release, ReleasedPair, StoredFile

Phase = Literal["development", "validation", "test", "final"]
PHASES: dict[Phase, tuple[tuple[Split, ...], tuple[Split, ...]]] = {
    "development": (("train",), ("train",)),
    "validation": (("train", "val"), ("train",)),
    "test": (SPLITS, ("train", "val")),
    "final": (SPLITS, SPLITS),
}
"""The splits whose inputs are shared, and those whose targets are."""

_INPUT_COLUMNS = ("licence", "simulated", "scale")
_PAIR_COLUMNS = (
    *_INPUT_COLUMNS, "balance", "registered", "shift_px", "psnr_db", "ssim", "exposure_ratio", "conversion",
    "redactions",
)  # fmt: skip
# Even a training pair's source name points to its withheld neighbours.
_FINAL_COLUMNS = (*_PAIR_COLUMNS, "input_source", "target_source", "input_source_sha256", "target_source_sha256")
_FILE_COLUMNS = (
    "input", "target", "chart_mask", "motion_mask", "redaction_mask", "input_bayer", "target_bayer", "bayer_info",
)  # fmt: skip
_OTHERS, _FINAL_OTHERS = ("calibration/",), ("calibration/", "baseline/", "qa/", HISTORY, CHANGELOG)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


@dataclass(frozen=True)
class ExportOptions:
    """What the user asked of an export."""

    phase: Phase = "development"
    track: str | None = None
    all_inputs: bool = False
    bits: int | None = None
    encoding: Encoding | None = None
    creator: str | None = None
    url: str | None = None
    published: date | None = None
    ssim: str = "wang"
    """The preset by which a competition scores."""
    schedule: tuple[date, date, date] | None = None
    """When a competition's validation phase opens, when its test phase opens, and when that closes."""
    unfinished: bool = False
    """Whether a track that has no pair in one of the splits is accepted."""
    storage: Storage | None = None
    sub_images: int | None = None
    """The side of the squares that training pairs are also cut into, in the target's pixels."""


@dataclass(frozen=True)
class SharedPair:
    """As much of a released pair as may be shared."""

    name: str
    """Its id; until the final phase, a held-out pair's number."""
    key: str
    """The name in ASCII, without dots or spaces."""
    number: str
    is_offered: bool
    split: Split
    scene: str
    track: str
    source: str
    size: tuple[int, int]
    """The target's width and height."""
    files: dict[str, StoredFile]
    """By manifest column. Only `input` while the target is withheld."""
    cells: dict[str, str]

    @property
    def scale(self) -> int:
        """The target's size over the input's. It is above 1 for super-resolution."""
        return int(self.cells.get("scale") or 1)

    @property
    def input_size(self) -> tuple[int, int]:
        """The input's width and height."""
        return self.size[0] // self.scale, self.size[1] // self.scale

    @property
    def masks(self) -> dict[str, StoredFile]:
        """By manifest column. They have the target's size."""
        return {column: file for column, file in self.files.items() if column.endswith("_mask")}


@dataclass(frozen=True)
class ExportPlan:
    """Everything that an export may hold."""

    options: ExportOptions
    release: Release
    """Without its pairs, and with only those of its other facts that may be shared."""
    pairs: list[SharedPair]
    others: dict[str, StoredFile]
    """Files that belong to no pair, by name."""
    track_names: dict[str, str]
    """For each track, a name that any file system takes."""
    is_whole: bool
    """Whether every pair of the release is shared."""
    remarks: list[str]
    whole_names: dict[str, str]
    """By their ids in the release, the names of the pairs whose targets are shared."""

    def groups(self) -> dict[tuple[Split, str], list[SharedPair]]:
        """By split and track."""
        groups: dict[tuple[Split, str], list[SharedPair]] = {}
        for pair in self.pairs:
            groups.setdefault((pair.split, pair.track), []).append(pair)
        return groups


def plan_export(release: Release, options: ExportOptions) -> ExportPlan:
    """Choose what the phase allows. The release's documents must be as they were built."""
    check_track(options.track, (pair.track for pair in release.pairs), release.folder)
    checksums, root = read_checksums(release.folder), release.folder.resolve()
    for path in release.documents:
        if (digest := checksums.get(path.relative_to(root).as_posix())) is None:
            raise TwinshotError(f"{release.folder / CHECKSUMS} is missing or damaged. Restore it from a copy.")
        StoredFile(path, digest).read()

    with_inputs, with_targets = PHASES[options.phase]
    pairs = sorted(release.pairs, key=lambda pair: (SPLITS.index(pair.split), natural_key(pair.id)))
    wanted = [pair for pair in pairs if pair.split in with_inputs and options.track in (None, pair.track)]
    shared = [pair for pair in wanted if pair.split in with_targets or pair.is_offered or options.all_inputs]
    if not shared:
        raise TwinshotError(
            f"{release.folder} has no pair to share in the {options.phase} phase. Give a later --phase."
        )
    if not options.unfinished:
        require_whole_tracks(pairs, with_inputs, options.track, f"{release.folder}")
    projected = _project(release, shared, options.phase)
    _refuse_leaks(release.folder, shared, with_targets, [pair for pair in pairs if pair.split not in with_targets])

    remarks, prefixes = _remarks(options, wanted, shared), _FINAL_OTHERS if options.phase == "final" else _OTHERS
    names = [name for name in checksums if name.startswith(prefixes) and ".." not in re.split(r"[/\\]", name)]
    if release.format == 1 and options.phase == "final" and (release.left_out or any(map(is_site, pairs))):
        names = [name for name in names if not name.startswith("qa/") and name != "baseline/scores.json"]
        remarks.append(
            "The report and the baseline's scores were left out, since twinshot 0.2 put left-out pictures and site "
            "names in them. To share them, build the release again."
        )
    others = {name: StoredFile(release.folder / name, checksums[name]) for name in names}
    tracks = portable_names(sorted({pair.track for pair in pairs} - {""})) | {"": ""}
    is_whole = options.phase == "final" and len(shared) == len(pairs)
    whole = {pair.id: own.name for pair, own in zip(shared, projected, strict=True) if "target" in own.files}
    return ExportPlan(options, _public(release, options.phase), projected, others, tracks, is_whole, remarks, whole)


def _project(release: Release, shared: Sequence[ReleasedPair], phase: Phase) -> list[SharedPair]:
    is_final, with_text = phase == "final", release.recipe.privacy.log_text
    numbers = {pair.number for pair in release.pairs}
    # A later version may add an id that entrants know as another pair's number.
    names = {
        pair.id: pair.id + "-train" * (not is_final and not pair.number and looks_like(pair.id, numbers))
        for pair in release.pairs
    }
    keys, scene_numbers, scene_names = portable_names(names.values()), dict[str, str](), dict[str, str]()
    for pair in sorted(release.pairs, key=lambda pair: natural_key(pair.number or pair.id)):
        scene_numbers.setdefault(pair.scene, pair.number)
        if is_site(pair) and not with_text:  # Format 1 names scenes after their sites.
            scene_names.setdefault(pair.scene, pair.id)

    def project(pair: ReleasedPair) -> SharedPair:
        is_whole, is_named = pair.split in PHASES[phase][1], is_final or not pair.number
        columns = _FINAL_COLUMNS if is_final else _PAIR_COLUMNS if is_whole else _INPUT_COLUMNS
        log = (pair.log if with_text else measured_log(pair)) if is_final else ()
        return SharedPair(
            names[pair.id] if is_named else pair.number,
            keys[names[pair.id]] if is_named else pair.number,
            pair.number,
            pair.is_offered,
            pair.split,
            scene_names.get(pair.scene, pair.scene) if is_named else scene_numbers[pair.scene],
            pair.track,
            pair.source,
            pair.size,
            {
                column: file
                for column, file in pair.stored.items()
                if column in (_FILE_COLUMNS if is_whole else ["input"])
            },
            {column: pair.cells[column] for column in columns if column in pair.cells} | dict(log),
        )

    return list(map(project, shared))


def _public(release: Release, phase: Phase) -> Release:
    """Before the final phase, only the decisions about released training pairs are named."""
    training = {pair.id for pair in release.pairs if pair.split == "train"}
    is_final = phase == "final"
    source = SourceRecipe(
        encoding=release.recipe.source.encoding, max_gap_minutes=release.recipe.source.max_gap_minutes
    )
    return Release(
        Path(),
        release.name,
        replace(release.recipe, source=source),
        [],
        release.verdict,
        release.simulated,
        release.credits,
        moves=[move for move in release.moves if is_final or set(move.ids) <= training],
        decisions=[decision for decision in release.decisions if is_final or set(decision.ids) <= training],
        libraries=release.libraries,
    )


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


def _refuse_leaks(
    folder: Path, shared: Sequence[ReleasedPair], with_targets: Sequence[Split], withheld: Sequence[ReleasedPair]
) -> None:
    """A release as `build` makes it has none. One put together in another way may."""
    digests = {pair.stored["input"].sha256 for pair in shared}
    digests |= {pair.stored["target"].sha256 for pair in shared if pair.split in with_targets}
    scenes = {pair.scene for pair in shared if pair.split == "train"}
    if leaked := [pair.id for pair in withheld if pair.stored["target"].sha256 in digests or pair.scene in scenes]:
        raise TwinshotError(
            f"In {folder}, the withheld {some_of(leaked, 5)} would be given away by a pair that is shared. "
            "Run `twinshot qa` on it, and build it again."
        )


def _remarks(options: ExportOptions, wanted: Sequence[ReleasedPair], shared: Sequence[ReleasedPair]) -> list[str]:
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
