"""export.json, by which a folder says that it is an export, and what its pictures are."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from twinshot.core.errors import TwinshotError
from twinshot.core.formats import read_versioned
from twinshot.core.recipe import Encoding
from twinshot.dataset.release.contents import CARD, EXPORT_INDEX

FORMAT = 2
Storage = Literal["png", "lmdb", "parquet"]


@dataclass(frozen=True, kw_only=True)
class ExportIndex:
    """The content of export.json."""

    format: int = FORMAT
    name: str
    version: str
    licence: str
    simulated: bool
    layout: str
    phase: str
    organisers_only: bool
    is_whole: bool = False
    """Whether it has every pair of the release."""
    bits: int | None = None
    """Of the pictures as exported."""
    encoding: Encoding = "srgb"
    storage: Storage = "png"
    recipe: dict[str, Any] = field(default_factory=dict)
    """The release's, with the depth and encoding as exported."""
    sources: dict[str, dict[str, str]] = field(default_factory=dict)
    pairs: list[dict[str, str]]


def read_export_index(folder: Path) -> ExportIndex | None:
    """`None` for a folder that is no export."""
    if not (folder / EXPORT_INDEX).is_file():
        return None
    index = read_versioned(folder / EXPORT_INDEX, ExportIndex, FORMAT)
    if index.format > 1:
        return index
    # Format 1 states the degradation, the depth and the encoding only in its card.
    card = (folder / CARD).read_text(errors="replace") if (folder / CARD).is_file() else ""
    encoding: Encoding = "linear" if "-bit linear RGB" in card else "srgb"
    bits = 16 if "as 16-bit" in card else 8
    recipe = {"version": index.version, "licence": index.licence, "image": {"bits": bits, "encoding": encoding}}
    recipe |= (
        {"degradation": kind[1]}
        if (kind := re.search(r"a degraded input \((haze|panel|low-light|blur)\)", card))
        else {}
    )
    is_whole = index.phase == "final"
    return replace(index, is_whole=is_whole, bits=bits, encoding=encoding, recipe=recipe)


def require_picture_files(folder: Path, index: ExportIndex) -> None:
    """Raise `TwinshotError` if the export's pictures are in containers that only `PairPatches` reads."""
    if index.storage != "png":
        raise TwinshotError(
            f"{folder} keeps its pictures in {index.storage} files, which this command does not read. Give the "
            "release, or an export that was made with --storage png."
        )
