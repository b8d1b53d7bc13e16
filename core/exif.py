"""The few EXIF fields that pairing and the checks use. Position and serial numbers are never kept."""

import io
import logging
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import exifread

from twinshot.core.errors import UnreadableError
from twinshot.core.memory import raise_if_out_of_memory

# It warns of every file without EXIF, which is most published pictures.
logging.getLogger("exifread").setLevel(logging.ERROR)

SIMULATED = "twinshot simulated"
"""The make or software by which a release knows that it holds simulated data."""

_MANUAL_PROGRAM = 1
_HEAD_BYTES = 2**18


@dataclass(frozen=True)
class Exif:
    """`None` stands for a field that the file does not have."""

    make: str | None = None
    model: str | None = None
    taken: datetime | None = None
    shutter_s: float | None = None
    f_number: float | None = None
    iso: float | None = None
    focal_mm: float | None = None
    automatic_exposure: bool | None = None
    automatic_balance: bool | None = None
    width: float | None = None
    height: float | None = None
    simulated: bool = False


def read_exif(path: Path, raw: Any = None) -> Exif:
    """A file's settings; empty if it has none or cannot be read.

    CRW, MRW, RW2 and other RAW files keep them where only LibRaw looks, and it must unpack the picture to report them.
    Give `raw`, the file's `rawpy.RawPy`, if that was done already.
    """
    from twinshot.core.images import is_raw

    exif = _read_tags(path)
    if (exif.taken and exif.shutter_s and exif.iso) or not is_raw(path) or path.suffix.lower() == ".dng":
        return exif
    import rawpy

    from twinshot.core.libraw import unpack

    try:
        other = (raw or unpack(path)).other
    except (rawpy.LibRawError, OSError, UnreadableError, ValueError, OverflowError) as error:
        raise_if_out_of_memory(error)
        return exif

    def number(value: float) -> float | None:
        return float(f"{value:.6g}") if 0 < value < 1e9 else None

    taken = other.timestamp if other.timestamp.year > 1971 else None
    if taken and path.suffix.lower() == ".crw":  # It counts the camera's clock in seconds, which is in no time zone.
        taken = taken.astimezone(UTC).replace(tzinfo=None)
    return replace(
        exif,
        taken=exif.taken or taken,
        shutter_s=exif.shutter_s or number(other.shutter_speed),
        f_number=exif.f_number or number(other.aperture),
        iso=exif.iso or number(other.iso_speed),
        focal_mm=exif.focal_mm or number(other.focal_length),
    )


def _tagged_parts(file: BinaryIO) -> list[BinaryIO]:
    """Current Canon and Fujifilm files wrap ordinary EXIF. Reading that is far quicker than unpacking a whole card."""
    start = file.read(92)
    if start.startswith(b"FUJIFILM"):
        file.seek(int.from_bytes(start[84:88]))  # To the preview JPEG.
        return [io.BytesIO(file.read(_HEAD_BYTES))]
    if start[4:12] == b"ftypcrx ":
        head = file.read(_HEAD_BYTES)
        return [io.BytesIO(head[box.end() :]) for box in re.finditer(rb"CMT[12](?=II\*\0)", head)]
    file.seek(0)
    return [file]


def _read_tags(path: Path) -> Exif:
    try:
        with path.open("rb") as file:
            tags: dict[str, Any] = {}
            for part in _tagged_parts(file):
                tags |= exifread.process_file(part, details=False, extract_thumbnail=False)
    except Exception as error:  # The parser fails in many ways on damaged metadata, beside a sound picture too.
        raise_if_out_of_memory(error)
        return Exif()

    def value(name: str) -> Any:
        tag = tags.get(f"EXIF {name}") or tags.get(f"Image {name}")
        if tag is None or not tag.values:
            return None
        return tag.values.strip() if isinstance(tag.values, str) else tag.values[0]

    def number(name: str) -> float | None:
        try:
            return float(value(name)) or None
        except (TypeError, ValueError, ZeroDivisionError):
            return None

    try:
        taken = datetime.strptime(value("DateTimeOriginal"), "%Y:%m:%d %H:%M:%S")
    except (TypeError, ValueError):
        taken = None
    program, balance = number("ExposureProgram"), value("WhiteBalance")
    return Exif(
        make=value("Make"),
        model=value("Model"),
        taken=taken,
        shutter_s=number("ExposureTime"),
        f_number=number("FNumber"),
        iso=number("ISOSpeedRatings"),
        focal_mm=number("FocalLength"),
        automatic_exposure=None if program is None else program != _MANUAL_PROGRAM,
        automatic_balance=None if balance is None else balance == 0,
        width=number("ExifImageWidth"),
        height=number("ExifImageLength"),
        simulated=SIMULATED in (value("Make"), value("Software")),
    )
