"""Where things are in a release, and reading one back."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import DESCRIPTION, WORK
from twinshot.core.pair_csv import log_of
from twinshot.core.pair_ids import is_safe_id
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Encoding
from twinshot.core.tables import read_rows

FORMAT = 1
EXPORT_INDEX = "export.json"

PAIR_FILES = {
    "input": "{split}/input/{id}.png",
    "target": "{split}/target/{id}.png",
    "chart_mask": "masks/chart/{id}.png",
    "motion_mask": "masks/motion/{id}.png",
    "input_bayer": "bayer/input/{id}.npy",
    "target_bayer": "bayer/target/{id}.npy",
    "bayer_info": "bayer/info/{id}.json",
}
"""By manifest column."""

FIXED_COLUMNS = (
    "id", "scene", "track", "input", "target", "width", "height", "input_sha256", "target_sha256", "input_source",
    "target_source",
)  # fmt: skip


def manifest_name(split: Split) -> str:
    return f"manifests/{split}.csv"


@dataclass(frozen=True)
class Release:
    folder: Path
    description: dict[str, Any]
    rows: list[tuple[Split, dict[str, str]]]

    @property
    def pairs(self) -> list[Pair]:
        root = self.folder.resolve()
        return [
            Pair(
                row["id"], root / row["input"], root / row["target"], row["scene"], row["track"], split, log=log_of(row)
            )
            for split, row in self.rows
        ]

    @property
    def documents(self) -> tuple[Path, ...]:
        return tuple(self.folder.resolve() / name for name in (DESCRIPTION, *map(manifest_name, SPLITS)))

    @property
    def encoding(self) -> Encoding:
        return "linear" if self.description.get("recipe", {}).get("image", {}).get("encoding") == "linear" else "srgb"

    @property
    def simulated(self) -> bool:
        return bool(self.description.get("simulated"))


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    if not path.is_file():
        unfinished = (
            " Its build was interrupted: run it again."
            if (folder / WORK).is_dir()
            else " Give a folder made by `twinshot build`."
        )
        raise TwinshotError(f"{folder} is not a finished release, since it has no {DESCRIPTION}.{unfinished}")
    try:
        description = json.loads(path.read_bytes())
        version = description["format"]
    except (ValueError, TypeError, KeyError) as error:
        raise TwinshotError(f"{path} is damaged, or is not twinshot's. Restore it from a copy.") from error
    if version != FORMAT:
        raise TwinshotError(f"{path} has format {version}, and this twinshot reads {FORMAT}. Upgrade twinshot.")
    return dict(description)


def read_manifest(folder: Path, split: Split) -> list[dict[str, str]]:
    path = folder / manifest_name(split)
    if not path.is_file():
        raise TwinshotError(f"{path} is missing. Restore it from a copy.")
    rows = read_rows(path, set(FIXED_COLUMNS).issubset, "a manifest's columns")
    for line, row in rows:
        if any(
            Path(row[role]).is_absolute() or ".." in Path(row[role]).parts for role in ("input", "target")
        ) or not is_safe_id(row["id"]):
            raise TwinshotError(f"{path}, line {line}, points outside the release. Restore it from a copy.")
    return [row for _, row in rows]


def read_manifests(folder: Path) -> Iterator[tuple[Split, dict[str, str]]]:
    return ((split, row) for split in SPLITS for row in read_manifest(folder, split))


def read_release(folder: Path) -> Release:
    description = read_description(folder)
    # An export lists the inputs whose targets it withholds, and those are no pairs.
    return Release(folder, description, [(split, row) for split, row in read_manifests(folder) if row["target"]])
