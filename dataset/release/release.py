"""A release, typed. Export, scoring, training, review and `diff` all read this."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Literal

from twinshot.core.dataframes import dataframe
from twinshot.core.errors import TwinshotError
from twinshot.core.formats import read_versioned
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import DESCRIPTION, WORK
from twinshot.core.pair_csv import log_of
from twinshot.core.pair_ids import is_safe_id
from twinshot.core.pairs import LOG, Credit, Pair
from twinshot.core.recipe import Encoding, Recipe, stored_recipe
from twinshot.core.tables import format_rows, read_rows
from twinshot.dataset.decisions.decision import Decision
from twinshot.dataset.findings import Box
from twinshot.dataset.release.contents import EXPORT_INDEX, is_file_column, manifest_name, read_checksums
from twinshot.dataset.release.numbering import number_pairs

if TYPE_CHECKING:
    import pandas

FORMAT = 2
FIXED_COLUMNS = (
    "id", "scene", "track", "input", "target", "width", "height", "input_sha256", "target_sha256", "input_source",
    "target_source",
)  # fmt: skip
_TYPED_COLUMNS = (*FIXED_COLUMNS[:9], "number", "offered", "source")
_NUMBERS = ("width", "height", "shift_px", "psnr_db", "ssim", "exposure_ratio")


@dataclass(frozen=True)
class StoredFile:
    """A file of a release, with the checksum that it must have."""

    path: Path
    sha256: str

    def read(self) -> bytes:
        """Its content. Raises `TwinshotError` if that has changed."""
        if self.path.is_file() and hashlib.sha256(data := self.path.read_bytes()).hexdigest() == self.sha256:
            return data
        raise TwinshotError(f"{self.path} is missing, or has changed since the build. Run `twinshot verify`.")


@dataclass(frozen=True, kw_only=True)
class ReleasedPair(Pair):
    """A pair of a release. `input` and `target` are the released pictures."""

    split: Split = "train"
    size: tuple[int, int]
    """Width and height, as the manifest gives them."""
    stored: Mapping[str, StoredFile] = field(hash=False)
    """Its pictures, masks and Bayer planes, by manifest column."""
    number: str = ""
    """The name of a held-out pair in exports, until the final phase."""
    is_offered: bool = True
    """Whether it is the one input of its scene that entrants get while the target is withheld."""
    cells: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The manifest's other columns."""

    @property
    def masks(self) -> dict[str, StoredFile]:
        """By kind: "chart", "motion" or "redaction"."""
        return {column.removesuffix("_mask"): file for column, file in self.stored.items() if column.endswith("_mask")}

    @property
    def redactions(self) -> list[Box]:
        """The boxes that have been blanked, in its own pixels."""
        boxes = re.findall(r"(\d+),(\d+),(\d+),(\d+)", self.cells.get("redactions", ""))
        return [(int(left), int(top), int(width), int(height)) for left, top, width, height in boxes]

    def digests(self, role: str) -> tuple[str, ...]:
        """The checksums of the "input" or the "target": of its original, if that is known, and as released."""
        return tuple(dict.fromkeys(filter(None, (self.cells.get(f"{role}_source_sha256"), self.stored[role].sha256))))


@dataclass(frozen=True)
class LeftOut:
    """A pair or a file of the source that is not in the release."""

    name: str
    """A pair's id, or the name of a file that is in no pair."""
    check: str
    """The check that it failed, "decision" or "unfinished"."""
    reason: str


@dataclass(frozen=True)
class Move:
    """A released scene that a person has put in another split."""

    ids: tuple[str, ...]
    old: Split
    new: Split
    version: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Description:
    """The content of release.json."""

    format: int = FORMAT
    name: str
    version: str = "1.0"
    licence: str = "not stated"
    verdict: Literal["passed", "failed", "unvalidated"] = "unvalidated"
    simulated: bool = False
    pairs: dict[Split, int] = field(default_factory=dict)
    scenes: dict[Split, int] = field(default_factory=dict)
    sources: dict[str, Credit] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    recipe: dict[str, Any] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Release:
    """A release, or an export in the `folders` format. Get one from `open_release`."""

    folder: Path
    name: str
    recipe: Recipe
    pairs: list[ReleasedPair]
    """By split, and then as in the manifests."""
    verdict: Literal["passed", "failed", "unvalidated"] = "unvalidated"
    simulated: bool = False
    credits: Mapping[str, Credit] = field(default_factory=dict)
    """The terms of each merged source, by its name."""
    left_out: list[LeftOut] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    """In this version and all earlier ones."""
    decisions: list[Decision] = field(default_factory=list)
    libraries: Mapping[str, str] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def version(self) -> str:
        """The dataset's own."""
        return self.recipe.version

    @property
    def licence(self) -> str:
        """Of the whole; merged sources have theirs in `credits`."""
        return self.recipe.licence

    @property
    def encoding(self) -> Encoding:
        """Of its pictures."""
        return self.recipe.image.encoding

    @property
    def is_export(self) -> bool:
        """Whether it is a copy to share, which may lack pairs and history."""
        return (self.folder / EXPORT_INDEX).is_file()

    @property
    def documents(self) -> tuple[Path, ...]:
        """release.json and the manifests."""
        return tuple(self.folder.resolve() / name for name in (DESCRIPTION, *map(manifest_name, SPLITS)))

    def unscored_masks(self, pair: ReleasedPair) -> list[StoredFile]:
        """The masks of what is kept out of the pair's scores: redactions, and the chart if the recipe says so."""
        kinds = ("redaction", "chart") if self.recipe.chart.handling == "unscored" else ("redaction",)
        return [pair.masks[kind] for kind in kinds if kind in pair.masks]

    def description(self) -> Description:
        """For release.json."""
        return Description(
            name=self.name,
            version=self.version,
            licence=self.licence,
            verdict=self.verdict,
            simulated=self.simulated,
            pairs={split: sum(pair.split == split for pair in self.pairs) for split in SPLITS},
            scenes={split: len({pair.scene for pair in self.pairs if pair.split == split}) for split in SPLITS},
            sources=dict(self.credits),
            left_out=self.left_out,
            moves=self.moves,
            decisions=self.decisions,
            recipe=self.recipe.to_json(),
            libraries=dict(self.libraries),
        )

    def row(self, pair: ReleasedPair) -> dict[str, object]:
        """The pair's row in its manifest."""
        root = self.folder.resolve()
        return {
            "id": pair.id,
            "scene": pair.scene,
            "track": pair.track,
            "width": pair.size[0],
            "height": pair.size[1],
            **{f"{role}_sha256": pair.stored[role].sha256 for role in ("input", "target")},
            **pair.cells,
            "number": pair.number,
            "offered": pair.is_offered,
            **({"source": pair.source} if pair.source else {}),
            **{column: file.path.relative_to(root).as_posix() for column, file in pair.stored.items()},
            **dict(pair.log),
        }

    def to_dataframe(self) -> pandas.DataFrame:
        """The manifests as one table, with a column `split`. Ids stay text, and paths are relative to `folder`."""
        import pandas

        table = dataframe((self.row(pair) | {"split": pair.split} for pair in self.pairs), ("split", *FIXED_COLUMNS))
        return table.assign(**{name: pandas.to_numeric(table[name], "coerce") for name in _NUMBERS if name in table})


def format_manifests(rows: Iterable[tuple[Split, Mapping[str, object]]], always: Iterable[str] = ()) -> dict[str, str]:
    """Each manifest's text, by its name. All have the same columns, with those in `always` among them."""
    listed = list(rows)
    used = dict.fromkeys([*FIXED_COLUMNS, *always, *(column for _, row in listed for column in row)])
    columns = [column for column in used if not column.startswith(LOG)] + sorted(c for c in used if c.startswith(LOG))
    return {
        manifest_name(split): format_rows((row for own, row in listed if own == split), columns) for split in SPLITS
    }


def read_description(folder: Path) -> Description:
    """The release.json of a folder. Raises `TwinshotError` if the folder is no finished release."""
    if not (folder / DESCRIPTION).is_file():
        unfinished = (folder / WORK).is_dir() and not (folder / "qa.json").exists()
        remedy = "Its build was interrupted: run it again" if unfinished else "Give a folder made by `twinshot build`"
        raise TwinshotError(f"{folder} is not a finished release, since it has no {DESCRIPTION}. {remedy}.")
    return read_versioned(folder / DESCRIPTION, Description, FORMAT)


def read_manifests(folder: Path) -> list[tuple[Split, dict[str, str]]]:
    """Every row with its split. An export also lists the inputs whose targets it withholds."""
    rows = []
    for split in SPLITS:
        if not (path := folder / manifest_name(split)).is_file():
            raise TwinshotError(f"{path} is missing. Restore it from a copy.")
        for line, row in read_rows(path, set(FIXED_COLUMNS).issubset, "a manifest's columns"):
            names = (row[column] for column in row if is_file_column(column))
            if any(map(_leads_outside, names)) or not is_safe_id(row["id"]):
                raise TwinshotError(f"{path}, line {line}, points outside the release. Restore it from a copy.")
            numbers = row["width"], row["height"], row.get("number") or "0"
            if not row["input"] or not all(re.fullmatch(r"[0-9]{1,18}", number) for number in numbers):
                raise TwinshotError(f"{path}, line {line}, is damaged. Restore it from a copy.")
            rows.append((split, row))
    return rows


def read_release(folder: Path) -> Release:
    """Read a release of any format. No picture is opened."""
    stored, checksums, root = read_description(folder), read_checksums(folder), folder.resolve()
    rows = [(split, row) for split, row in read_manifests(folder) if row["target"]]
    pairs = [_pair(root, split, row, checksums) for split, row in rows]
    if stored.format == 1:
        derived = number_pairs(pairs)
        pairs = [
            replace(pair, number=pair.number or derived[pair.id].number, is_offered=derived[pair.id].is_offered)
            for pair in pairs
        ]
    recipe = stored_recipe(stored.recipe | {"version": stored.version, "licence": stored.licence}, folder / DESCRIPTION)
    return Release(
        folder,
        stored.name,
        recipe,
        pairs,
        stored.verdict,
        stored.simulated,
        stored.sources,
        stored.left_out,
        stored.moves,
        stored.decisions,
        stored.libraries,
        stored.format,
    )


def _leads_outside(name: str) -> bool:
    return PurePosixPath(name).is_absolute() or Path(name).is_absolute() or ".." in re.split(r"[/\\]", name)


def _pair(root: Path, split: Split, row: dict[str, str], checksums: Mapping[str, str]) -> ReleasedPair:
    stored = {
        column: StoredFile(root / name, row.get(f"{column}_sha256") or checksums.get(name, ""))
        for column, name in row.items()
        if name and is_file_column(column)
    }
    return ReleasedPair(
        row["id"],
        stored["input"].path,
        stored["target"].path,
        row["scene"],
        row["track"],
        split=split,
        simulated=row["simulated"].lower() == "true" if "simulated" in row else None,
        log=log_of(row),
        source=row.get("source", ""),
        size=(int(row["width"]), int(row["height"])),
        stored=stored,
        number=row.get("number", ""),
        is_offered=row.get("offered", "").lower() != "false",
        cells={
            column: text
            for column, text in row.items()
            if not (column in _TYPED_COLUMNS or is_file_column(column) or column.startswith(LOG))
        },
    )
