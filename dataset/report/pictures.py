"""The pictures of a report: inside its page, or for a large dataset in a folder beside it."""

import base64
import hashlib
import mimetypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twinshot.calibration.loading import open_frame
from twinshot.calibration.miniature import LONG_SIDE
from twinshot.calibration.monitor.passes import PICTURES
from twinshot.core.errors import UnreadableError
from twinshot.core.files import link_or_copy
from twinshot.core.images import shrink
from twinshot.core.pair_ids import is_safe_id
from twinshot.core.workers import parallel_map
from twinshot.dataset.audit import Audit
from twinshot.dataset.findings import AGAINST
from twinshot.dataset.processing.rendering import THUMBNAILS
from twinshot.dataset.report.originals import redacted_boxes, visible
from twinshot.dataset.report.record import LEFT_OUT, Record
from twinshot.dataset.sources.walk import REPORT_PICTURES
from twinshot.dataset.thumbnails import SCENE, thumbnail_path, to_jpeg

Pictures = dict[str, str | bytes]
"""By `picture_name`, the path of a file or its content. Thousands of `Path` objects would be slow."""
_QUALITY = 75


def picture_key(name: str) -> str:
    """Stands for a pair, a lone file or a pass in the names of its pictures."""
    return name if is_safe_id(name) else f"~{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def picture_name(kind: str, name: str) -> str:
    """Where the thumbnail of a pair or a lone file lies among a report's pictures. No rebuild changes it."""
    return f"{kind}/{picture_key(name)}.jpg"


def cached_pictures(folders: Mapping[str, Path]) -> Pictures:
    """The thumbnails in the cache, given each pair's folder by its id."""
    pictures, files = Pictures(), {kind: thumbnail_path(Path(), kind).name for kind in THUMBNAILS}
    for name, folder in folders.items():
        key, present = picture_key(name), os.listdir(folder) if folder.is_dir() else ()  # noqa: PTH208
        pictures |= {f"{kind}/{key}.jpg": f"{folder}{os.sep}{file}" for kind, file in files.items() if file in present}
    return pictures


def rig_pictures(name: str, folder: Path) -> Pictures:
    """The plots of one pass of a monitor rig, which lie in `folder`."""
    return {f"rig/{picture_key(name)}-{file}": str(folder / file) for file in PICTURES if (folder / file).is_file()}


def gather_pictures(audit: Audit, record: Record, *, is_release: bool) -> Pictures:
    """All that a report shows. That of a release shows nothing that the release has left out."""
    pictures = cached_pictures({r["id"]: audit.pairs[r["id"]].folder for r in record.pairs if r["split"] != LEFT_OUT})
    for name, entry in audit.passes.items():
        pictures |= rig_pictures(name, entry.folder)
    if is_release:
        return pictures
    linked = {name for finding in record.findings for link in finding.links for name in link}
    for image in audit.other_images:
        if image.id.startswith(AGAINST) and image.id in linked:
            pictures[picture_name("target", image.id)] = thumbnail_path(image.folder, SCENE).read_bytes()
    return pictures | _lone_frames(audit, record)


def _lone_frames(audit: Audit, record: Record) -> Pictures:
    source, rows = audit.recipe.source, {row["id"]: row for row in record.files}
    paths = {audit.table.name(path): path for path in audit.table.unpaired}

    def thumbnail(name: str) -> bytes | None:
        try:
            frame = open_frame(paths[name], source.encoding, source.bits)
        except UnreadableError:
            return None  # It is named all the same.
        shown = visible(frame, None, redacted_boxes(rows[name], "input", record.decisions), frame.step_for(LONG_SIDE))
        return to_jpeg(shrink(shown.stored, LONG_SIDE), _QUALITY)

    made = zip(paths, parallel_map(thumbnail, list(paths)), strict=True)
    return {picture_name("input", name): data for name, data in made if data}


def embedded(pictures: Pictures) -> dict[str, str]:
    """Each picture as a data address."""

    def address(name: str, picture: str | bytes) -> str:
        data = picture if isinstance(picture, bytes) else Path(picture).read_bytes()
        return f"data:{mimetypes.types_map[name[-4:]]};base64,{base64.b64encode(data).decode()}"

    return {name: address(name, picture) for name, picture in pictures.items()}


def place_beside(folder: Path, pictures: Pictures) -> None:
    """Put the pictures into a new folder beside the report in `folder`. Thumbnails in the cache are only linked."""
    root = folder / REPORT_PICTURES
    for kind in {name.partition("/")[0] for name in pictures}:
        (root / kind).mkdir(parents=True)
    for name, picture in pictures.items():
        if isinstance(picture, bytes):
            (root / name).write_bytes(picture)
        elif name.startswith("rig/"):  # These are the user's own files.
            (root / name).write_bytes(Path(picture).read_bytes())
        else:
            try:
                os.link(picture, f"{root}{os.sep}{name}")
            except OSError:
                link_or_copy(Path(picture), root / name)


def stored_pictures(folder: Path, in_page: Mapping[str, Any], *, is_numbered: bool) -> Pictures:
    """Those of the report in `folder`, whose page holds `in_page`. Format 1 lists the addresses by number."""
    root, beside = folder / REPORT_PICTURES, Pictures()
    for place, _, names in os.walk(root):
        prefix = Path(place).relative_to(root).as_posix()
        beside |= {f"{prefix}/{name}": f"{place}{os.sep}{name}" for name in names if name.endswith((".jpg", ".png"))}

    def picture(address: str) -> str | bytes:
        is_inside = address.startswith("data:")
        return base64.b64decode(address.partition(",")[2]) if is_inside else beside[f"./{address.rpartition('/')[2]}"]

    if not is_numbered:
        return beside | {name: picture(address) for name, address in in_page.items()}
    return {
        picture_name(kind, pair["id"]): picture(in_page["pictures"][number])
        for pair in in_page["pairs"]
        for kind, number in pair["pictures"].items()
        if number is not None
    }
