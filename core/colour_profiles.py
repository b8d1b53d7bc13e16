"""Converting pictures from their ICC profile to sRGB, with Little CMS."""

import io
from functools import cache, lru_cache

import imagecodecs
import numpy as np

from twinshot.core.memory import raise_if_out_of_memory
from twinshot.core.recipe import Encoding
from twinshot.core.workers import parallel_each, strips

_D65 = 0.3127, 0.3290, 1.0
# By their code in ITU-T H.273: x and y of red, green and blue.
_PRIMARIES = {
    1: ("sRGB", (0.64, 0.33, 0.30, 0.60, 0.15, 0.06)),
    9: ("Rec. 2020", (0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),
    12: ("Display P3", (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)),
}
_LINEAR, _HDR_CURVES = 8, {16: "PQ", 18: "HLG"}
_SPACES = {b"RGB ": ("rgb", 3), b"GRAY": ("gray", 1), b"CMYK": ("cmyk", 4)}
_RELATIVE_COLORIMETRIC = 1
_OWN_NAMES: dict[bytes, str] = {}


@cache
def _built(name: str, primaries: tuple[float, ...], gamma: float | None) -> bytes:
    """Without `gamma`, it has sRGB's curve."""
    from twinshot.core.transfer import srgb_to_linear

    curve = None if gamma else srgb_to_linear(np.linspace(0, 1, 4096)).astype(np.float32)
    points = [part for x, y in zip(primaries[::2], primaries[1::2], strict=True) for part in (x, y, 1.0)]
    profile = imagecodecs.cms_profile("rgb", whitepoint=_D65, primaries=points, gamma=gamma, transferfunction=curve)
    _OWN_NAMES[profile] = name
    return profile


def adobe_rgb() -> bytes:
    """The profile that a camera means by its Adobe RGB mark."""
    return _built("Adobe RGB (1998)", (0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256)


def profile_for_codes(primaries: int, curve: int) -> bytes | None:
    """The profile for the H.273 codes of a HEIC, AVIF or PNG file; `None` for sRGB and its close relatives.

    Raises `NotImplementedError` for HDR curves, whose light sRGB cannot hold.
    """
    if curve in _HDR_CURVES:
        raise NotImplementedError(f"an HDR picture with the {_HDR_CURVES[curve]} curve")
    name, points = _PRIMARIES.get(primaries, _PRIMARIES[1])
    if curve == _LINEAR:
        return _built(f"linear {name}", points, 1.0)
    return None if name == "sRGB" else _built(name, points, None)


def to_srgb(samples: np.ndarray, profile: bytes, encoding: Encoding) -> tuple[np.ndarray, str]:
    """(height, width, 1, 3 or 4) uint8 or uint16 samples in sRGB's primaries and `encoding`, and what was done.

    Four channels are CMYK. Under an sRGB profile nothing is done: programs add one to whatever they save, linear data
    too. Colours outside sRGB are clipped to it.
    """
    space, channels = _SPACES.get(profile[16:20], ("", 0))
    name = _name(profile)
    if name is None or channels not in (samples.shape[2], 3 if samples.shape[2] == 1 else None):
        return samples, "colour profile ignored (it is damaged, or for another colour model)"
    if space != "cmyk" and (_matches(profile, "srgb") or _matches(profile, encoding)):
        return samples, ""
    samples = np.broadcast_to(samples, (*samples.shape[:2], channels))
    # Between linear light and a curve, 8 bits would lose the shadows.
    pixels = np.empty((*samples.shape[:2], 3), np.uint16 if encoding == "linear" else samples.dtype)

    def convert(rows: range) -> None:
        part = np.s_[rows.start : rows.stop]
        pixels[part] = _transform(samples[part], profile, encoding, pixels.dtype)

    parallel_each(convert, strips(len(pixels), 512))
    return pixels, f"{name} to {'linear ' * (encoding == 'linear')}sRGB"


def _transform(samples: np.ndarray, profile: bytes, encoding: Encoding, dtype: np.dtype) -> np.ndarray:
    space = _SPACES[profile[16:20]][0]
    # Little CMS's short cut is a coarse table, which is several levels wrong near the edge of the gamut.
    is_exact_anyway = space == "rgb" and samples.dtype == dtype == np.uint8
    return imagecodecs.cms_transform(
        np.ascontiguousarray(samples[..., 0] if space == "gray" else samples),
        profile,
        imagecodecs.cms_profile("srgb") if encoding == "srgb" else _built("linear sRGB", _PRIMARIES[1][1], 1.0),
        colorspace=space,
        outcolorspace="rgb",
        outdtype=dtype,
        intent=_RELATIVE_COLORIMETRIC,
        flags=0 if is_exact_anyway else imagecodecs.CMS.FLAGS.NOOPTIMIZE,
    )


@lru_cache(maxsize=64)
def _matches(profile: bytes, encoding: Encoding) -> bool:
    """Whether conversion would move no colour by over one level of 255. There are hundreds of sRGB profiles."""
    levels = np.array([0, 4, 12, 32, 64, 128, 192, 255], np.uint16) * 257
    colours = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(8, 64, 3)
    is_grey = profile[16:20] == b"GRAY"
    samples = colours[..., :1] if is_grey else colours
    error = np.abs(_transform(samples, profile, encoding, samples.dtype).astype(int) - samples)
    # The rounding of a profile's primaries shows in the weak channels of vivid colours, where nobody sees it.
    return bool((error <= 257 + np.ptp(samples, axis=2, keepdims=True) * (samples < 64 * 257) // 50).all())


@lru_cache(maxsize=64)
def _name(profile: bytes) -> str | None:
    """`None` if Little CMS cannot convert from the profile."""
    from PIL import ImageCms

    try:
        channels = _SPACES[profile[16:20]][1]
        _transform(np.zeros((8, 8, channels), np.uint16), profile, "srgb", np.dtype(np.uint16))
        text = _OWN_NAMES.get(profile) or ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.profile_description
    except Exception as error:  # Both libraries fail in many ways on a damaged profile.
        raise_if_out_of_memory(error)
        return None
    return " ".join((text or "").split())[:60] or "an unnamed colour profile"
