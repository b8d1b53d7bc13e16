"""Putting a release together in an empty folder."""

import shutil
from pathlib import Path
from typing import Any

from twinshot.calibration.monitor.passes import FOLDER as CALIBRATION
from twinshot.core.files import link_or_copy, sha256, write_json, write_text
from twinshot.core.naming import SPLITS
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.tables import format_rows
from twinshot.core.versions import library_versions
from twinshot.dataset.audit import Audit
from twinshot.dataset.release.contents import files_in
from twinshot.dataset.release.layout import FIXED_COLUMNS, FORMAT, PAIR_FILES, manifest_name
from twinshot.dataset.selection import Kept, Selection

_MEASURES = "shift_px", "psnr_db", "ssim", "exposure_ratio"
_COLUMNS = (
    *FIXED_COLUMNS,
    "input_source_sha256",
    "target_source_sha256",
    "balance",
    "registered",
    "shift_px",
    "psnr_db",
    "ssim",
    "chart_mask",
    "motion_mask",
)


def place_pairs(folder: Path, audit: Audit, selection: Selection) -> dict[str, str]:
    """Write the pairs' files and the manifests. Returns the checksums already known, by file name."""
    checksums = {}
    for split in SPLITS:
        for role in ("input", "target"):
            (folder / split / role).mkdir(parents=True)
    for kept in selection.kept:
        for column, name in _file_names(kept).items():
            link_or_copy(kept.member.folder / column, folder / name)
            checksums[name] = kept.member.result.files[column]
    for name, entry in audit.passes.items():
        (folder / CALIBRATION / name).mkdir(parents=True)
        for file in entry.files:
            shutil.copyfile(file, folder / CALIBRATION / name / file.name)
    logged = ["exposure_ratio"] * bool(audit.passes) + sorted(
        {column for kept in selection.kept for column, _ in kept.member.pair.log}
    )
    columns = list(dict.fromkeys([*_COLUMNS, *(PAIR_FILES if audit.recipe.image.bayer_planes else ()), *logged]))
    for split in SPLITS:
        rows = [_row(audit, kept) for kept in selection.kept if kept.split == split]
        write_text(folder / manifest_name(split), format_rows(rows, columns))
    return checksums


def describe_release(name: str, audit: Audit, selection: Selection, verdict: str) -> dict[str, Any]:
    recipe = audit.recipe
    return {
        "format": FORMAT,
        "name": name,
        "version": recipe.version,
        "licence": recipe.licence,
        "verdict": verdict,
        "simulated": audit.simulated,
        "pairs": {split: sum(kept.split == split for kept in selection.kept) for split in SPLITS},
        "scenes": {split: len({kept.scene for kept in selection.kept if kept.split == split}) for split in SPLITS},
        "left_out": [vars(entry) for entry in selection.left_out],
        "recipe": recipe.to_json(),
        "libraries": library_versions(),
    }


def seal(folder: Path, description: dict[str, Any], known: dict[str, str]) -> None:
    write_json(folder / DESCRIPTION, description)
    write_text(
        folder / CHECKSUMS,
        "".join(f"{known.get(name) or sha256(folder / name)}  {name}\n" for name in files_in(folder)),
    )


def _file_names(kept: Kept) -> dict[str, str]:
    return {
        column: PAIR_FILES[column].format(split=kept.split, id=kept.member.pair.id)
        for column in kept.member.result.files
    }


def _row(audit: Audit, kept: Kept) -> dict[str, object]:
    pair, result = kept.member.pair, kept.member.result
    assert result.size and result.colour
    return {
        "id": pair.id,
        "scene": kept.scene,
        "track": pair.track,
        "width": result.size[0],
        "height": result.size[1],
        "input_sha256": result.files["input"],
        "target_sha256": result.files["target"],
        "input_source": audit.source.name(pair.input),
        "target_source": audit.source.name(pair.target),
        "input_source_sha256": kept.member.input_sha256,
        "target_source_sha256": kept.member.target_sha256,
        "balance": result.colour.balance,
        "registered": result.registered,
        **{name: value and round(value, 4) for name, value in vars(result.measures).items() if name in _MEASURES},
        **_file_names(kept),
        **dict(pair.log),
    }
