"""Opening a RAW file: levels, picture area, orientation and the camera's colours."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rawpy

from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.calibration.frame import Development, Frame, RgbFrame
from twinshot.calibration.raw.bayer import BayerFrame, turned_cell
from twinshot.calibration.raw.container import Area, Container, fits, picture_area, read_container
from twinshot.calibration.raw.damage import describe_damage
from twinshot.calibration.raw.gain_maps import apply_gain_map, read_gain_maps
from twinshot.calibration.raw.patterns import demosaic_any, needs_own_demosaic
from twinshot.core.errors import UnreadableError
from twinshot.core.exif import Exif, read_exif
from twinshot.core.images import check_size, unsupported, upright
from twinshot.core.libraw import surviving_crashes, unpack
from twinshot.core.memory import raise_if_out_of_memory, require_memory

# Where a Sony file does not state its white level, LibRaw assumes the full 14 bits, but the sensor stops being linear
# at 15360 (dnglab's figure for the ILCE-5000). A white level set too high turns blown sky pink.
_SONY_ASSUMED_WHITE, _SONY_WHITE = 16383, 15360
_FIXED: dict[str, Any] = {
    "no_auto_bright": True,
    "adjust_maximum_thr": 0,
    "gamma": (1, 1),
    "output_bps": 16,
    "user_flip": 0,
}
_NATIVE: dict[str, Any] = {"output_color": rawpy.ColorSpace.raw, "user_wb": [1.0, 1.0, 1.0, 1.0]}
_AS_SHOT: dict[str, Any] = {"output_color": rawpy.ColorSpace.raw, "use_camera_wb": True}
_QUARTER_TURNS = {0: 0, 3: 2, 5: 1, 6: 3}  # LibRaw's flip code to anticlockwise turns.
_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's code, by LibRaw's.
_ROTATE = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_JPEG_XL = 52546
_RAW_SIGNATURE = re.compile(rb"II|MM|....ftypcrx|FUJIFILM|\0MRM", re.DOTALL)
_CONVERT = "Convert it to a DNG of version 1.4, with Adobe DNG Converter for example, or develop it to a 16-bit TIFF."
_LIBRAW_BYTES = 2**27


def read_raw(path: Path) -> Frame:
    """A `BayerFrame`, or for any other sensor an `RgbFrame` of camera colours. Raises `UnreadableError`."""
    container = Container()
    try:
        container, length = read_container(path), path.stat().st_size
        if length < container.data_end:
            raise UnreadableError(path, f"it is cut off after {length:,} of {container.data_end:,} bytes")
        raw = unpack(path)
        return _frame(path, raw, read_exif(path, raw), container)
    except OSError as error:
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it cannot be read ({error.strerror})", "Check its name and place.") from error
    except rawpy.LibRawError as error:
        raise_if_out_of_memory(error)
        require_memory(_LIBRAW_BYTES)  # Some of its decoders call every failure a data error.
        raise _refusal(path, error, container) from error


def _refusal(path: Path, error: Exception, container: Container) -> UnreadableError:
    if container.compression == _JPEG_XL:
        return unsupported(path, "a DNG with JPEG XL compression", _CONVERT)
    if isinstance(error, rawpy.LibRawFileUnsupportedError | rawpy.LibRawNotImplementedError):
        with path.open("rb") as file:
            if _RAW_SIGNATURE.match(file.read(16)):
                return unsupported(path, "from a camera or in a compression that LibRaw does not know", _CONVERT)
        return UnreadableError(path, "it is not a camera's RAW file", "If it is a picture, convert it to PNG or TIFF.")
    reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
    return UnreadableError(path, f"LibRaw cannot unpack it ({reason})")


def _frame(path: Path, raw: Any, exif: Exif, container: Container) -> Frame:
    area, white = picture_area(raw.sizes, exif, container), _white_level(raw, exif)
    check_size(path, *area[2:])
    black = raw.black_level_per_channel[: 4 if _is_bayer(raw) else raw.num_colors]
    if white <= max(black):
        raise UnreadableError(path, f"its white level ({white}) is not above its black level, so it is corrupt")
    has_own_pattern = container.pattern is not None and needs_own_demosaic(container.pattern)
    if has_own_pattern or _is_bayer(raw):
        _refuse_if_damaged(path, _within(raw.raw_image, area), min(black), white, container)
    has_gain_maps = _apply_gain_maps(path, raw, white, container)
    frame: Frame
    if has_own_pattern:
        frame = _patterned_frame(path, raw, exif, container, area, white)
    elif _is_bayer(raw):
        frame = _bayer_frame(path, raw, exif, area, white)
    else:
        frame = _demosaiced_frame(path, raw, exif, container, area, white)
    if raw.num_colors == 4 or (raw.num_colors == 3 and not _are_usable(raw.camera_whitebalance)):
        frame.balance_source = "daylight"
    frame.conversion = "DNG gain map applied" if has_gain_maps else ""
    return frame


def _within(image: np.ndarray, area: Area) -> np.ndarray:
    left, top, width, height = area
    return image[top : top + height, left : left + width]


def _refuse_if_damaged(path: Path, sites: np.ndarray, black: float, white: float, container: Container) -> None:
    if damage := describe_damage(sites, black, white, length_checked=container.data_end > 0):
        raise UnreadableError(path, damage)


def _is_bayer(raw: Any) -> bool:
    if raw.raw_type != rawpy.RawType.Flat or raw.num_colors != 3 or raw.color_desc != b"RGBG":
        return False
    pattern, sizes = _channels(raw.raw_pattern), raw.sizes
    diagonal_greens = pattern.shape == (2, 2) and pattern.sum() == 4 and np.trace(pattern) == 2
    return bool(diagonal_greens and sizes.pixel_aspect == 1 and sizes.flip in _QUARTER_TURNS)


def _channels(pattern: np.ndarray) -> np.ndarray:
    """LibRaw numbers the second green 3."""
    return np.where(pattern == 3, 1, pattern).astype(np.int64)


def _apply_gain_maps(path: Path, raw: Any, white: int, container: Container) -> bool:
    """In LibRaw's own buffer, so that its demosaic sees the result too. Returns whether there were any."""
    try:
        before, after = (list(read_gain_maps(opcodes)) for opcodes in container.opcodes)
    except (ValueError, struct.error) as error:
        raise UnreadableError(path, f"its gain map is damaged ({error})") from error
    if not (before or after) or not container.active or not fits(container.active, raw.sizes):
        return False
    sites, (left, top, _, _) = _within(raw.raw_image, container.active), container.active
    levels = np.array(raw.black_level_per_channel)
    if sites.ndim == 3:
        for plane in range(raw.num_colors):
            for gain_map in before + after:
                apply_gain_map(sites[..., plane], np.array([[plane]]), levels[None, [plane]], white, gain_map)
        return True
    cell = np.roll(raw.raw_pattern, (-top, -left), (0, 1)).clip(0, 3)
    one_plane = np.zeros((1, 1), int)
    # A smooth gain on the colours after the demosaic is the same as that gain on their sites before it.
    for gain_maps, planes in (
        (before, one_plane),
        (after, one_plane if container.pattern is None else container.pattern),
    ):
        for gain_map in gain_maps:
            apply_gain_map(sites, planes, levels[cell], white, gain_map)
    return True


def _bayer_frame(path: Path, raw: Any, exif: Exif, area: Area, white: int) -> BayerFrame:
    mosaic, pattern = raw.raw_image, raw.raw_pattern  # The array keeps LibRaw's buffer alive.
    black = np.array(raw.black_level_per_channel, float)[pattern]
    if turns := _QUARTER_TURNS[raw.sizes.flip]:
        mosaic = cv2.rotate(_within(mosaic, area), _ROTATE[turns])
        pattern, black = (turned_cell(cell, *area, turns) for cell in (pattern, black))
        area = 0, 0, mosaic.shape[1], len(mosaic)
    mosaic = np.ascontiguousarray(mosaic)
    return BayerFrame(
        mosaic, _channels(pattern), black, white, *area, _as_shot(path, raw), exif, _daylight_gains(raw), turns
    )


def _patterned_frame(path: Path, raw: Any, exif: Exif, container: Container, area: Area, white: int) -> RgbFrame:
    assert container.pattern is not None and container.active
    if set(container.pattern.flat) != {0, 1, 2} or raw.raw_type != rawpy.RawType.Flat:
        raise unsupported(path, "from a sensor with an unusual colour filter", "Develop it to a 16-bit TIFF.")
    camera, black = _as_shot(path, raw), max(raw.black_level_per_channel[:3])
    pattern = np.roll(container.pattern, (container.active[1] - area[1], container.active[0] - area[0]), (0, 1))
    stored = demosaic_any(_within(raw.raw_image, area), pattern, black, white, camera.gains)
    return _rgb_frame(stored, exif, camera, _daylight_gains(raw), raw.sizes.flip)


def _demosaiced_frame(path: Path, raw: Any, exif: Exif, container: Container, area: Area, white: int) -> RgbFrame:
    """LibRaw's own demosaic, with everything off that would adapt to the frame."""
    sizes, three_colours = raw.sizes, raw.num_colors == 3
    # Sensors with one or four colours have no 3×3 matrix of ours, so LibRaw takes those to sRGB under fixed daylight.
    camera = _as_shot(path, raw) if three_colours else Development()
    daylight_gains, options = _daylight_gains(raw), _NATIVE if three_colours else {}
    if three_colours and container.active is None and _is_balanced_already(path, raw):
        # The camera's white level is that of its mosaic, from which it made this picture.
        white, options = raw.white_level, _AS_SHOT
        daylight_gains = None if daylight_gains is None else daylight_gains / raw.camera_whitebalance[:3]
        camera = replace(camera, gains=np.ones(3))
    # LibRaw counts white from black. The channel with the highest black must reach it too, or highlights are tinted.
    saturation = white - max(raw.black_level_per_channel[: raw.num_colors])
    stored = _postprocess(path, raw, user_sat=saturation, **options)
    # LibRaw stretches pixels that are not square and turns diagonal sensors, after which no area applies.
    if stored.shape[:2] == (sizes.height, sizes.width):
        stored = _within(stored, (max(area[0] - sizes.left_margin, 0), max(area[1] - sizes.top_margin, 0), *area[2:]))
    _refuse_if_damaged(path, stored[..., stored.shape[2] // 2], 0, 65535, container)
    stored = np.repeat(stored, 3, axis=2) if stored.shape[2] == 1 else stored
    return _rgb_frame(stored, exif, camera, daylight_gains, sizes.flip)


def _rgb_frame(
    stored: np.ndarray, exif: Exif, camera: Development, daylight_gains: np.ndarray | None, flip: int
) -> RgbFrame:
    frame = RgbFrame(upright(stored, _ORIENTATIONS[flip & 7]), "linear", exif, camera)
    frame.daylight_gains = daylight_gains
    return frame


def _postprocess(path: Path, raw: Any, **options: Any) -> np.ndarray:
    with surviving_crashes(path):
        return np.asarray(raw.postprocess(**_FIXED, **options))


def _is_balanced_already(path: Path, raw: Any) -> bool:
    """Sony's lossless M and S files and Nikon's small RAW hold three colours, to which the camera applied its gains.

    rawpy does not report this, but asking LibRaw for the camera's gains then brightens no channel.
    """
    if raw.raw_type != rawpy.RawType.Stack or not _are_usable(raw.camera_whitebalance):
        return False
    return bool((_postprocess(path, raw, **_AS_SHOT) <= _postprocess(path, raw, **_NATIVE)).all())


def _white_level(raw: Any, exif: Exif) -> int:
    stated = min(raw.camera_white_level_per_channel or [0])
    if raw.white_level / 2 < stated <= raw.white_level:
        return int(stated)
    is_sony = str(exif.make).upper() == "SONY"
    return _SONY_WHITE if is_sony and raw.white_level == _SONY_ASSUMED_WHITE else int(raw.white_level)


def _daylight_gains(raw: Any) -> np.ndarray | None:
    has_matrix = raw.num_colors == 3 and (raw.color_matrix.any() or raw.rgb_xyz_matrix.any())
    return np.array(raw.daylight_whitebalance[:3], float) if has_matrix else None


def _are_usable(gains: list[float]) -> bool:
    return all(0 < gain < np.inf for gain in gains[:3])


def _as_shot(path: Path, raw: Any) -> Development:
    gains = np.array(
        next(filter(_are_usable, (raw.camera_whitebalance, raw.daylight_whitebalance)), [1] * 3)[:3], float
    )
    matrix = np.array(raw.color_matrix[:, :3], float)
    srgb_to_camera = raw.rgb_xyz_matrix[:3] @ SRGB_TO_XYZ
    if not matrix.any() and srgb_to_camera.any():
        matrix = np.linalg.inv(srgb_to_camera / srgb_to_camera.sum(axis=1, keepdims=True))
    return Development(gains / gains.min(), matrix if matrix.any() else _built_in_matrix(path))


def _built_in_matrix(path: Path) -> np.ndarray:
    """For some old cameras LibRaw has a matrix that it does not report; two small developments reveal it."""
    with unpack(path) as raw:
        native, srgb = (
            _postprocess(path, raw, output_color=space, half_size=True).reshape(-1, 3).astype(float)
            for space in (rawpy.ColorSpace.raw, rawpy.ColorSpace.sRGB)
        )
    unclipped = ((srgb > 0) & (srgb < 65535)).all(axis=1)
    matrix, _, rank, _ = np.linalg.lstsq(native[unclipped], srgb[unclipped], rcond=1e-4)
    return matrix.T / matrix.sum(axis=0)[:, None] if rank == 3 else np.eye(3)
