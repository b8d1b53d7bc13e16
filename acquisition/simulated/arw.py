"""Files as an ILCE-5000 writes them: the ARW 2 format with its lossy compression, and the JPEG beside it."""

import io
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.calibration.geometry import Size
from twinshot.core.exif import SIMULATED
from twinshot.core.jit import kernel

BLACK = 512
ORIGIN = 8, 12
"""Of the picture within the mosaic."""
_FULL_PICTURE, _FULL_MOSAIC = (5456, 3632), (5504, 3656)
_KNEES = 8000, 10400, 12900, 14100
_EXIF_AT, _RAW_AT = 1024, 2048
_BYTE, _ASCII, _SHORT, _LONG, _RATIONAL, _SIGNED_SHORT = 1, 2, 3, 4, 5, 8
_Tags = dict[int, tuple[int, object]]


@dataclass(frozen=True)
class ShotFacts:
    """What a file says of its shot. `gains` are the white balance's, for red, green and blue."""

    exposure: Exposure
    focal_mm: float
    gains: np.ndarray
    automatic_balance: bool
    taken: datetime


def sizes_near(picture: Size) -> tuple[Size, Size]:
    """The picture's size and the mosaic's. The format packs rows in runs of 32 sites."""
    if picture == _FULL_PICTURE:
        return picture, _FULL_MOSAIC
    width, height = -(-(picture[0] + 2 * ORIGIN[0]) // 32) * 32, picture[1] // 2 * 2 + 2 * ORIGIN[1]
    return (width - 2 * ORIGIN[0], height - 2 * ORIGIN[1]), (width, height)


def encode_arw(mosaic: np.ndarray, picture: Size, shot: ShotFacts) -> bytes:
    """`mosaic` is RGGB, with the black level added."""
    height, width = mosaic.shape
    packed = np.empty((height, width // 8), np.uint64)
    _pack(mosaic, _codes(), packed)
    red, green, blue = (shot.gains / shot.gains[1] * 1024).round().astype(int).tolist()
    raw: _Tags = {
        254: (_LONG, 0),
        256: (_SHORT, width),
        257: (_SHORT, height),
        258: (_SHORT, 12),
        259: (_SHORT, 32767),  # Sony's compression
        262: (_SHORT, 32803),  # A colour filter array
        273: (_LONG, 0),  # Pillow counts this from the directory's end.
        277: (_SHORT, 1),
        278: (_SHORT, height),
        279: (_LONG, packed.nbytes),
        0x7000: (_SHORT, 2),
        0x7010: (_SHORT, _KNEES),
        0x7310: (_SHORT, (BLACK,) * 4),
        0x7313: (_SIGNED_SHORT, (red, green, green, blue)),
        33421: (_SHORT, (2, 2)),
        33422: (_BYTE, bytes([0, 1, 1, 2])),
    }
    top = _camera_tags() | {254: (_LONG, 1), 330: (_LONG, _RAW_AT), 34665: (_LONG, _EXIF_AT)}
    head = b"II*\0\x08\0\0\0" + _directory(top, 8)
    head = head.ljust(_EXIF_AT, b"\0") + _directory(_exif_tags(picture, shot), _EXIF_AT)
    return head.ljust(_RAW_AT, b"\0") + _directory(raw, _RAW_AT) + packed.astype("<u8", copy=False).tobytes()


def encode_jpeg(pixels: np.ndarray, shot: ShotFacts) -> bytes:
    """A JPEG of (height, width, 3) uint8 sRGB pixels, with the shot's EXIF."""
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({tag: value for tag, (_, value) in _camera_tags().items()})
    exif[34665] = {tag: value for tag, (_, value) in _exif_tags(pixels.shape[1::-1], shot).items()}
    Image.fromarray(pixels).save(file, "JPEG", quality=90, exif=exif)
    return file.getvalue()


def _camera_tags() -> _Tags:
    return {271: (_ASCII, "SONY"), 272: (_ASCII, "ILCE-5000"), 274: (_SHORT, 1), 305: (_ASCII, SIMULATED)}


def _exif_tags(picture: Size, shot: ShotFacts) -> _Tags:
    def rational(value: float | None) -> tuple[int, object]:
        return _RATIONAL, IFDRational(Fraction(value or 0).limit_denominator(32000))

    return {
        33434: rational(shot.exposure.shutter_s),
        33437: rational(shot.exposure.f_number),
        34850: (_SHORT, 1),  # Manual exposure
        34855: (_SHORT, int(shot.exposure.iso or 0)),
        36867: (_ASCII, f"{shot.taken:%Y:%m:%d %H:%M:%S}"),
        37386: rational(shot.focal_mm),
        40962: (_LONG, picture[0]),
        40963: (_LONG, picture[1]),
        41987: (_SHORT, int(not shot.automatic_balance)),
    }


def _directory(tags: _Tags, offset: int) -> bytes:
    directory = ImageFileDirectory_v2(prefix=b"II")
    for tag, (kind, value) in tags.items():
        directory.tagtype[tag], directory[tag] = kind, value
    return directory.tobytes(offset)


def _codes() -> np.ndarray:
    """The 11-bit code for each sensor value. The curve's step doubles at each knee."""
    doublings = np.searchsorted(np.array(_KNEES) // 4, np.arange(1, 4096))
    values = np.concatenate([[0], np.cumsum(2**doublings)])[::2]
    return np.interp(np.arange(2**14), values, np.arange(len(values))).round().astype(np.int64)


@kernel
def _pack(mosaic: np.ndarray, codes: np.ndarray, packed: np.ndarray) -> None:
    """Sixteen sites of one colour take 128 bits: the highest, the lowest, their places, and 7 bits for each other."""
    block = np.empty(16, np.int64)
    for y in range(len(mosaic)):
        for run in range(mosaic.shape[1] // 16):
            for site in range(16):
                block[site] = codes[mosaic[y, run // 2 * 32 + run % 2 + 2 * site]]
            top, bottom = block.argmax(), block.argmin()
            bottom = (top + 1) % 16 if bottom == top else bottom
            shift = 0
            while shift < 4 and 128 << shift <= block[top] - block[bottom]:
                shift += 1
            low, high, at = block[top] | block[bottom] << 11 | top << 22 | bottom << 26, 0, 30
            for site in range(16):
                if site not in (top, bottom):
                    step = min(block[site] - block[bottom] + (1 << shift >> 1) >> shift, 127)
                    if at < 64:
                        low |= step << at
                    if at > 57:
                        high |= step >> 64 - at if at < 64 else step << at - 64
                    at += 7
            packed[y, 2 * run], packed[y, 2 * run + 1] = low, high
