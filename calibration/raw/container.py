"""What the TIFF structure of a RAW file says, where LibRaw does not report it or reports it wrongly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from twinshot.core.exif import Exif
from twinshot.core.memory import raise_if_out_of_memory

Area = tuple[int, int, int, int]
"""Left, top, width and height, within the whole mosaic."""

_NO_OFFSET = 0xFFFFFFFF  # Panasonic's StripOffsets, where the true one is in a tag of its own.
_MAX_BORDER = 128  # An EXIF size further than this from the sensor's describes a preview, not the picture.
_RAW_PHOTOMETRICS = tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW
_CFA_SIZE, _CFA_PATTERN, _CROP_ORIGIN, _CROP_SIZE, _ACTIVE_AREA = 33421, 33422, 50719, 50720, 50829
_OPCODE_LISTS = 51009, 51022


@dataclass(frozen=True, eq=False)
class Container:
    """The defaults stand for a file that is not TIFF. All from `active` on are read only from a DNG."""

    data_end: int = 0
    """How many bytes the file must have; 0 if it does not say."""
    states_crop: bool = False
    compression: int = 0
    active: Area | None = None
    """The sites that saw light. Patterns and gain maps begin at its corner."""
    crop: Area | None = None
    pattern: np.ndarray | None = None
    """The colour filter's repeating cell: 0 red, 1 green, 2 blue."""
    opcodes: tuple[bytes, bytes] = (b"", b"")
    """The lists for before and after the demosaic."""


def read_container(path: Path) -> Container:
    """Raises only `OSError`."""
    with path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                return _described([page.aspage() for top in tiff.pages for page in (top, *(top.pages or ()))])
        except Exception as error:  # Many RAW formats are not TIFF, or bend it; LibRaw judges those.
            raise_if_out_of_memory(error)
            return Container()


def _described(pages: list[tifffile.TiffPage]) -> Container:
    parts = [part for page in pages for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
    data_end = 0 if any(_NO_OFFSET in part for part in parts) else max(map(sum, parts), default=0)
    states_crop = any(_CROP_ORIGIN in page.tags for page in pages)
    raws = [page for page in pages if page.photometric in _RAW_PHOTOMETRICS]
    if not (raws and pages[0].is_dng):
        return Container(data_end, states_crop)
    page = max(raws, key=lambda page: page.imagewidth * page.imagelength)

    def numbers(code: int) -> list[int]:
        if (tag := page.tags.get(code)) is None:
            return []
        values = list(tag.value)
        if tag.dtype == tifffile.DATATYPE.RATIONAL:
            return [round(top / bottom) for top, bottom in zip(values[::2], values[1::2], strict=True)]
        return [int(value) for value in values]

    top, left, bottom, right = numbers(_ACTIVE_AREA) or (0, 0, page.imagelength, page.imagewidth)
    active = left, top, right - left, bottom - top
    (x, y), (width, height) = numbers(_CROP_ORIGIN) or (0, 0), numbers(_CROP_SIZE) or active[2:]
    crop = left + x, top + y, min(width, active[2] - x), min(height, active[3] - y)
    is_mosaic = page.photometric == tifffile.PHOTOMETRIC.CFA and _CFA_PATTERN in page.tags
    pattern = np.reshape(numbers(_CFA_PATTERN), numbers(_CFA_SIZE) or (2, 2)) if is_mosaic else None
    before, after = (bytes(page.tags.valueof(code, b"")) for code in _OPCODE_LISTS)
    return Container(data_end, states_crop, int(page.compression), active, crop, pattern, (before, after))


def fits(area: Area, sizes: Any) -> bool:
    """Whether an area lies within the mosaic that rawpy's `sizes` describe."""
    left, top, width, height = area
    return bool(0 <= left < left + width <= sizes.raw_width and 0 <= top < top + height <= sizes.raw_height)


def picture_area(sizes: Any, exif: Exif, container: Container) -> Area:
    """What the camera's own JPEG shows, from rawpy's `sizes`."""
    # LibRaw moves an odd origin to the next even site, which costs a row or a column.
    if container.crop and container.states_crop and fits(container.crop, sizes):
        return container.crop
    width, height = sizes.width, sizes.height
    exif_width, exif_height = int(exif.width or 0), int(exif.height or 0)
    if 0 < sizes.crop_width <= width and 0 < sizes.crop_height <= height:
        width, height = sizes.crop_width, sizes.crop_height
        area = sizes.crop_left_margin, sizes.crop_top_margin, width, height
        if fits(area, sizes) and (area[0] or area[1] or container.states_crop):
            return area
    elif 0 <= width - exif_width <= _MAX_BORDER and 0 <= height - exif_height <= _MAX_BORDER and exif_width:
        width, height = exif_width, exif_height
    elif container.crop and fits(container.crop, sizes):
        return container.crop
    # Given a size and no origin, the picture is the middle of the sensor.
    left, top = sizes.left_margin + (sizes.width - width) // 2, sizes.top_margin + (sizes.height - height) // 2
    return left, top, min(width, sizes.raw_width - left), min(height, sizes.raw_height - top)
