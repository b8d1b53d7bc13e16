"""Opening a RAW file: levels, picture area, orientation and the camera's colours."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rawpy
import tifffile

from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.calibration.frame import Development, Frame, RgbFrame
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.calibration.raw.crashes import surviving_crashes
from twinshot.calibration.raw.damage import describe_damage
from twinshot.core.errors import UnreadableError
from twinshot.core.exif import Exif, read_exif
from twinshot.core.images import check_size
from twinshot.core.memory import raise_if_out_of_memory

# It warns of every maker's private tags.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

# Where a Sony file does not state its white level, LibRaw assumes the full 14 bits, but the sensor stops being linear
# at 15360 (dnglab's figure for the ILCE-5000). A white level set too high turns blown sky pink.
_SONY_ASSUMED_WHITE, _SONY_WHITE = 16383, 15360
_MAX_BORDER = 128  # An EXIF size further than this from the sensor's describes a preview, not the picture.
_FIXED: dict[str, Any] = {"no_auto_bright": True, "adjust_maximum_thr": 0, "gamma": (1, 1), "output_bps": 16}
_QUARTER_TURNS = {0: 0, 3: 2, 5: 1, 6: 3}  # LibRaw's flip code to anticlockwise turns.
_ROTATE = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True)
class _Container:
    """What the TIFF structure of a RAW file says, where it has one."""

    data_end: int = 0
    states_crop: bool = False


def read_raw(path: Path) -> Frame:
    """A `BayerFrame`, or for any other sensor an `RgbFrame` of camera colours."""
    exif = read_exif(path)
    try:
        container, length = _read_container(path), path.stat().st_size
        if length < container.data_end:
            raise UnreadableError(path, f"it is cut off after {length:,} of {container.data_end:,} bytes")
        raw = rawpy.RawPy()
        with surviving_crashes(path):
            raw.open_file(str(path))
            check_size(path, raw.sizes.raw_width, raw.sizes.raw_height)
            raw.unpack()
        return (
            _bayer_frame(path, raw, exif, container)
            if _is_bayer(raw)
            else _demosaiced_frame(path, raw, exif, container)
        )
    except OSError as error:
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it cannot be read ({error.strerror})", "Check its name and place.") from error
    except rawpy.LibRawError as error:
        raise_if_out_of_memory(error)
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise UnreadableError(path, f"LibRaw cannot unpack it ({reason})") from error


def _read_container(path: Path) -> _Container:
    with path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                pages = [page.aspage() for top in tiff.pages for page in (top, *(top.pages or ()))]
                ends = [
                    sum(part) for page in pages for part in zip(page.dataoffsets, page.databytecounts, strict=False)
                ]
                return _Container(max(ends, default=0), any("DefaultCropOrigin" in page.tags for page in pages))
        except Exception as error:  # Many RAW formats are not TIFF, or bend it; LibRaw judges those.
            raise_if_out_of_memory(error)
            return _Container()


def _is_bayer(raw: Any) -> bool:
    if raw.raw_type != rawpy.RawType.Flat or raw.num_colors != 3 or raw.color_desc != b"RGBG":
        return False
    pattern, sizes = _channels(raw.raw_pattern), raw.sizes
    diagonal_greens = pattern.shape == (2, 2) and pattern.sum() == 4 and np.trace(pattern) == 2
    return bool(diagonal_greens and sizes.pixel_aspect == 1 and sizes.flip in _QUARTER_TURNS)


def _channels(pattern: np.ndarray) -> np.ndarray:
    """LibRaw numbers the second green 3."""
    return np.where(pattern == 3, 1, pattern).astype(np.int64)


def _bayer_frame(path: Path, raw: Any, exif: Exif, container: _Container) -> BayerFrame:
    mosaic, pattern = raw.raw_image, raw.raw_pattern  # The array keeps LibRaw's buffer alive.
    black = np.array(raw.black_level_per_channel, float)[pattern]
    left, top, width, height = _picture_area(raw.sizes, exif, container)
    check_size(path, width, height)
    if damage := describe_damage(
        mosaic[top : top + height, left : left + width], black.min(), length_checked=container.data_end > 0
    ):
        raise UnreadableError(path, damage)
    white = _white_level(raw, exif)
    if white <= black.max():
        raise UnreadableError(path, f"its white level ({white}) is not above its black level, so it is corrupt")
    if turns := _QUARTER_TURNS[raw.sizes.flip]:
        mosaic = cv2.rotate(mosaic[top : top + height // 2 * 2, left : left + width // 2 * 2], _ROTATE[turns])
        pattern, black = (np.rot90(np.roll(sites, (-top, -left), (0, 1)), turns) for sites in (pattern, black))
        left, top, (height, width) = 0, 0, mosaic.shape
    mosaic = np.ascontiguousarray(mosaic)
    area = left, top, width, height
    return BayerFrame(
        mosaic, _channels(pattern), black, white, *area, _as_shot(path, raw), exif, _daylight_gains(raw), turns
    )


def _picture_area(sizes: Any, exif: Exif, container: _Container) -> tuple[int, int, int, int]:
    """Left, top, width and height of what the camera's own JPEG shows, within the whole mosaic."""
    width, height = sizes.width, sizes.height
    exif_width, exif_height = int(exif.width or 0), int(exif.height or 0)
    if 0 < sizes.crop_width <= width and 0 < sizes.crop_height <= height:
        width, height = sizes.crop_width, sizes.crop_height
        left, top = sizes.crop_left_margin, sizes.crop_top_margin
        fits = left + width <= sizes.raw_width and top + height <= sizes.raw_height
        if fits and (left or top or container.states_crop):
            return left, top, width, height
    elif 0 <= width - exif_width <= _MAX_BORDER and 0 <= height - exif_height <= _MAX_BORDER and exif_width:
        width, height = exif_width, exif_height
    # Given a size and no origin, the picture is the middle of the sensor.
    left, top = sizes.left_margin + (sizes.width - width) // 2, sizes.top_margin + (sizes.height - height) // 2
    return left, top, min(width, sizes.raw_width - left), min(height, sizes.raw_height - top)


def _white_level(raw: Any, exif: Exif) -> int:
    stated = min(raw.camera_white_level_per_channel or [0])
    if raw.white_level / 2 < stated <= raw.white_level:
        return int(stated)
    is_sony = str(exif.make).upper() == "SONY"
    return _SONY_WHITE if is_sony and raw.white_level == _SONY_ASSUMED_WHITE else int(raw.white_level)


def _daylight_gains(raw: Any) -> np.ndarray | None:
    has_matrix = raw.num_colors == 3 and (raw.color_matrix.any() or raw.rgb_xyz_matrix.any())
    return np.array(raw.daylight_whitebalance[:3], float) if has_matrix else None


def _as_shot(path: Path, raw: Any) -> Development:
    candidates = (np.array(gains[:3], float) for gains in (raw.camera_whitebalance, raw.daylight_whitebalance))
    gains = next((gains for gains in candidates if (gains > 0).all() and np.isfinite(gains).all()), np.ones(3))
    matrix = np.array(raw.color_matrix[:, :3], float)
    srgb_to_camera = raw.rgb_xyz_matrix[:3] @ SRGB_TO_XYZ
    if not matrix.any() and srgb_to_camera.any():
        matrix = np.linalg.inv(srgb_to_camera / srgb_to_camera.sum(axis=1, keepdims=True))
    return Development(gains / gains.min(), matrix if matrix.any() else _built_in_matrix(path))


def _built_in_matrix(path: Path) -> np.ndarray:
    """For some old cameras LibRaw has a matrix that it does not report; two small developments reveal it."""
    with rawpy.imread(str(path)) as raw:
        native, srgb = (
            raw.postprocess(output_color=space, half_size=True, **_FIXED).reshape(-1, 3).astype(float)
            for space in (rawpy.ColorSpace.raw, rawpy.ColorSpace.sRGB)
        )
    unclipped = ((srgb > 0) & (srgb < 65535)).all(axis=1)
    matrix, _, rank, _ = np.linalg.lstsq(native[unclipped], srgb[unclipped], rcond=1e-4)
    return matrix.T / matrix.sum(axis=0)[:, None] if rank == 3 else np.eye(3)


def _demosaiced_frame(path: Path, raw: Any, exif: Exif, container: _Container) -> RgbFrame:
    """LibRaw's own demosaic, with everything off that would adapt to the frame."""
    # Sensors with one or four colours have no 3×3 matrix of ours, so LibRaw takes those to sRGB under fixed daylight.
    three_colours = raw.num_colors == 3
    camera = _as_shot(path, raw) if three_colours else Development()
    daylight_gains = _daylight_gains(raw)
    stored = raw.postprocess(
        output_color=rawpy.ColorSpace.raw if three_colours else rawpy.ColorSpace.sRGB,
        user_wb=[1.0, 1.0, 1.0, 1.0] if three_colours else None,
        user_sat=_white_level(raw, exif) - min(raw.black_level_per_channel),  # LibRaw counts it from black.
        **_FIXED,
    )
    if damage := describe_damage(stored[..., stored.shape[2] // 2], black=0, length_checked=container.data_end > 0):
        raise UnreadableError(path, damage)
    frame = RgbFrame(np.repeat(stored, 3, axis=2) if stored.shape[2] == 1 else stored, "linear", exif, camera)
    frame.daylight_gains = daylight_gains
    return frame
