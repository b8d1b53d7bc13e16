"""The few EXIF fields that pairing and the checks use. Position and serial numbers are never kept."""

import logging
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import exifread

from twinshot.core.memory import raise_if_out_of_memory

# It warns of every file without EXIF, which is most published pictures.
logging.getLogger("exifread").setLevel(logging.ERROR)

SIMULATED = "twinshot simulated"
"""The make or software by which a release knows that it holds simulated data."""

_MANUAL_PROGRAM = 1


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


def read_exif(path: Path) -> Exif:
    try:
        with path.open("rb") as file:
            tags = exifread.process_file(file, details=False, extract_thumbnail=False)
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
