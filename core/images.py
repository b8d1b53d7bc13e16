"""Reading developed pictures, and telling pictures from the other files beside them."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from twinshot.core.colour_profiles import to_srgb
from twinshot.core.decoders import Header, read_header
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.memory import raise_if_out_of_memory, require_memory
from twinshot.core.recipe import Encoding
from twinshot.core.stacks import is_frame, open_stack, read_frame


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


DEVELOPED_SUFFIXES = _suffixes("png jpg jpeg jpe jfif tif tiff webp bmp ppm pgm pnm heic heif hif avif jxl exr npy")
RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw"
)
MAX_PIXELS = 250_000_000
MIN_SIDE = 32
"""Of a target. An input for super-resolution may be smaller."""
_MIN_READ_SIDE = 16

# Name, suffixes and first bytes.
_UNSUPPORTED: list[tuple[str, frozenset[str], bytes | tuple[bytes, ...]]] = [
    ("GIF", _suffixes("gif"), b"GIF8"),
    ("Photoshop", _suffixes("psd psb"), b"8BPS"),
    ("JPEG 2000", _suffixes("jp2 j2k jpf jpx"), (b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51")),
    ("JPEG XR", _suffixes("jxr wdp"), b"II\xbc"),
    ("Radiance HDR", _suffixes("hdr"), b"#?R"),
    ("PFM", _suffixes("pfm"), (b"PF\n", b"Pf\n")),
    ("GIMP", _suffixes("xcf"), b"gimp xcf"),
    ("QOI", _suffixes("qoi"), b"qoif"),
    ("FITS", _suffixes("fits fit"), b"SIMPLE  ="),
    ("DPX", _suffixes("dpx"), (b"SDPX", b"XPDS")),
    ("DDS", _suffixes("dds"), b"DDS "),
    ("Sigma RAW", _suffixes("x3f"), b"FOVb"),
    ("GoPro RAW", _suffixes("gpr"), ()),
    ("DICOM", _suffixes("dcm"), ()),
    ("Targa", _suffixes("tga"), ()),
    ("PCX", _suffixes("pcx"), ()),
    ("NumPy archive", _suffixes("npz"), ()),
]
_NOT_SUPPORTED = re.compile("not supported|unsupported|cannot handle|not implemented|requires the", re.IGNORECASE)
_DECODER_BYTES_PER_PIXEL = 12
_ROUNDING = 1e-4  # Floats this far outside 0 to 1 were meant to be at the limit.


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded file."""

    pixels: np.ndarray
    """(height, width, 3) upright RGB, uint8 or uint16 over the type's whole range."""
    conversion: str = ""
    """What was done to the values, such as "Adobe RGB (1998) to sRGB" or "12 to 16 bits". Empty if nothing was."""
    had_alpha: bool = False


def is_raw(path: Path) -> bool:
    """Whether the suffix is that of a camera's RAW file."""
    return path.suffix.lower() in RAW_SUFFIXES


def is_picture(path: Path) -> bool:
    """Whether the suffix is that of a picture that we read, RAW or developed."""
    return is_raw(path) or path.suffix.lower() in DEVELOPED_SUFFIXES


def unsupported_kind(path: Path) -> str | None:
    """The cause and the remedy, if the suffix is that of a kind of picture that we cannot read."""
    name = next((name for name, suffixes, _ in _UNSUPPORTED if path.suffix.lower() in suffixes), None)
    return name and unsupported(path, f"a {name} file").explanation


def unsupported(path: Path, kind: str, remedy: str = "Convert it to PNG or TIFF.") -> UnreadableError:
    """The error for a file that may well be sound. `kind` is such as "a GIF file"."""
    return UnreadableError(path, f"it is {kind}, which twinshot cannot read", remedy)


def check_size(path: Path, width: int, height: int) -> None:
    """Raise `UnreadableError` for a picture that is too large or too small to work on."""
    if width * height > MAX_PIXELS:
        limit = f"{MAX_PIXELS // 10**6} megapixels"
        raise UnreadableError(path, f"it is {width}×{height}, over the limit of {limit}", "Reduce or crop it.")
    if min(width, height) < _MIN_READ_SIDE:
        raise UnreadableError(path, f"it is only {width}×{height}", f"Use pictures of at least {MIN_SIDE} px a side.")


def read_image(path: Path, bits: int | None = None, encoding: Encoding = "srgb") -> np.ndarray:
    """The pixels of `read_picture`."""
    return read_picture(path, bits, encoding).pixels


def read_picture(path: Path, bits: int | None = None, encoding: Encoding = "srgb") -> Picture:
    """A developed file, or with `FILE.mat/N` the Nth frame of a MATLAB stack. Raises `UnreadableError`.

    `bits` is how many bits are used in a file of over 8 that does not say so. A file that states its colours, by a
    profile or by being EXR, is converted to `encoding`; any other is taken to have that encoding.
    """
    if is_frame(path):
        samples = read_frame(path)
        return _picture(samples, Header((0, 0), lambda: samples, open_depth=samples.itemsize > 1), path, bits, encoding)
    with _opened(path) as file:
        data = file.read()
    return _decoded(data, path, bits, encoding)


def decode_image(data: bytes, path: Path, bits: int | None = None, encoding: Encoding = "srgb") -> np.ndarray:
    """As `read_image`, from a file's bytes. `path` names it in errors."""
    return _decoded(data, path, bits, encoding).pixels


def stored_size(file: BinaryIO, path: Path) -> tuple[int, int]:
    """Width and height from the header alone, so that an enormous picture is refused before it is decoded."""
    return _header(file, path).size


def has_open_depth(path: Path) -> bool:
    """Whether a file has samples of over 8 bits and does not say how many are used. Reads only the header."""
    if is_frame(path):
        return open_stack(path.parent).bits > 8
    with _opened(path) as file:
        return _header(file, path).open_depth


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it cannot be read ({error.strerror})", "Check its name and place.") from error


@contextmanager
def _blaming(path: Path, pixels: int = 0) -> Iterator[None]:
    """Turn a library's error into one about the file, unless the machine is at fault."""
    try:
        yield
    except Exception as error:  # The libraries fail in many ways on a damaged file.
        raise_if_out_of_memory(error)
        if isinstance(error, ImportError | TwinshotError) or (isinstance(error, OSError) and error.filename):
            raise
        # Some decoders give one error for every cause.
        require_memory(min(pixels * _DECODER_BYTES_PER_PIXEL, 2**30) + 2**26)
        reason = " ".join(str(error).split()).rstrip(".")[:200]
        if isinstance(error, NotImplementedError) and re.match("an? ", reason):
            raise unsupported(path, reason) from error
        if _NOT_SUPPORTED.search(reason):
            raise unsupported(path, f"an unusual variant of its format ({reason})") from error
        raise UnreadableError(path, f"it is damaged or cut off ({reason or type(error).__name__})") from error


def _header(file: BinaryIO, path: Path) -> Header:
    if is_raw(path):
        raise UnreadableError(path, "it is a RAW file", "Run `twinshot develop` on it, and give the result.")
    with _blaming(path):
        if header := read_header(file):
            return header
    if not (start := file.read(16)):
        raise UnreadableError(path, "it is empty")
    for name, suffixes, signature in _UNSUPPORTED:
        if start.startswith(signature) or path.suffix.lower() in suffixes:
            raise unsupported(path, f"a {name} file")
    raise UnreadableError(path, "it is not a picture of a kind that twinshot reads", "Give a PNG or TIFF file.")


def _decoded(data: bytes, path: Path, bits: int | None, encoding: Encoding) -> Picture:
    header = _header(io.BytesIO(data), path)
    check_size(path, *header.size)
    with _blaming(path, header.size[0] * header.size[1]):
        samples = header.decode()
    return _picture(samples, header, path, bits, encoding)


def _picture(samples: np.ndarray, header: Header, path: Path, bits: int | None, encoding: Encoding) -> Picture:
    samples = np.atleast_3d(samples)
    colours = 4 if header.cmyk else 3 if samples.shape[2] > 2 else 1
    had_alpha = samples.shape[2] > colours
    if had_alpha:
        is_plain = samples.dtype == np.uint8 and samples.shape[2] == 4
        samples = cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB) if is_plain else samples[..., :colours]
    if samples.dtype.kind == "f":
        samples, depth = _from_floats(samples, header, path, bits, encoding)
    else:
        samples, depth = _from_integers(samples, header, path, bits)
    colour = ""
    if header.profile:
        samples, colour = to_srgb(samples, header.profile, encoding)
    if samples.shape[2] == 4:
        ink = 1 - samples / np.float32(np.iinfo(samples.dtype).max)
        samples = (ink[..., :3] * ink[..., 3:] * np.iinfo(samples.dtype).max + 0.5).astype(samples.dtype)
        colour = "CMYK to RGB without a profile"
    pixels = upright(samples, header.orientation)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else pixels
    return Picture(pixels, "; ".join(filter(None, (header.note, depth, colour))), had_alpha)


def _from_floats(
    samples: np.ndarray, header: Header, path: Path, bits: int | None, encoding: Encoding
) -> tuple[np.ndarray, str]:
    from twinshot.core.transfer import linear_to_srgb

    if not np.isfinite(samples).all():
        raise UnreadableError(path, "it holds NaN or infinite values", "Replace them, and save it again.")
    low, high = float(samples.min()), float(samples.max())
    # Values just above 1 are a result that overshoots, not a black picture of 10 bits.
    white = 2**bits - 1 if bits and high > 2 and not header.linear else 1
    if low < -_ROUNDING * white or high > (1 + _ROUNDING) * white:
        remedy = f"Scale or clip them to 0 to {white}, in the same way for every picture."
        if white == 1 and high > 2 and not header.linear:
            remedy += " If white is 255, 1023 or the like, give its bits as source.bits (--source-bits in `score`)."
        cause = f"it holds {samples.dtype} values from {low:.5g} to {high:.5g}, and twinshot clips nothing unasked"
        raise UnreadableError(path, cause, remedy)
    levels, said = (samples.astype(np.float32) / white).clip(0, 1), f"{samples.dtype} (0 to {white}) to 16 bits"
    if header.linear and encoding == "srgb":
        levels, said = linear_to_srgb(levels), f"{said}; linear to sRGB"
    return (levels * 65535 + 0.5).astype(np.uint16), said


def _from_integers(samples: np.ndarray, header: Header, path: Path, bits: int | None) -> tuple[np.ndarray, str]:
    white = header.white
    if header.open_depth:
        white = 2 ** (bits or 16) - 1
    elif header.significant_bits and _is_unscaled(samples, header.significant_bits):
        white = 2**header.significant_bits - 1
    if white is None or (samples.dtype, white) in ((np.uint8, 255), (np.uint16, 65535)):
        return samples, ""
    low, high, used = int(samples.min()), int(samples.max()), white.bit_length()
    if low < 0 or high > white:
        cause = f"it holds values from {low} to {high}, which do not fit in {used} bits"
        if header.open_depth and bits and low >= 0 and high <= 65535:
            raise UnreadableError(path, cause, "Correct source.bits (--source-bits), or save every picture with it.")
        raise UnreadableError(path, cause, "Save it with 8 or 16 bits, without a sign.")
    if used > 16:
        return (samples / white * 65535 + 0.5).astype(np.uint16), f"{used} to 16 bits"
    depth = 8 if used < 8 else 16
    table = np.linspace(0, 2**depth - 1, white + 1).round().astype(f"uint{depth}")
    said = f"{samples.dtype if used == depth else used} to {depth} bits"
    return table[samples.astype(np.uint16, copy=False)], said


def _is_unscaled(samples: np.ndarray, bits: int) -> bool:
    """The PNG standard wants the values scaled to 16 bits, which leaves gaps between them. Not every writer obeys."""
    if samples.max() >= 2**bits:
        return False
    used = np.flatnonzero(np.bincount(samples.ravel()))
    return len(used) > 1 and np.diff(used).min() < 2 ** (16 - bits)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """(height, width, channels) pixels turned and mirrored as EXIF's `orientation` says, and contiguous."""
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels).reshape(pixels.shape[1], pixels.shape[0], -1)
    if orientation in (2, 3, 4, 6, 7, 8):
        axis = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}[orientation]
        pixels = cv2.flip(pixels, axis).reshape(pixels.shape)
    return np.ascontiguousarray(pixels)


def with_bits(pixels: np.ndarray, bits: int) -> np.ndarray:
    """In 8 or 16 bits, with white kept white; the same array if it has that depth."""
    if 8 * pixels.itemsize == bits:
        return pixels
    return pixels * np.uint16(257) if bits == 16 else cv2.convertScaleAbs(pixels, alpha=1 / 257)


def shrink(image: np.ndarray, long_side: int) -> np.ndarray:
    """An area-averaged copy no longer than `long_side`; the same array if it is that small already."""
    height, width = image.shape[:2]
    scale = long_side / max(width, height)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # OpenCV halves an even-sized picture several times faster than it averages by any other factor.
    while image.shape[1] >= 2 * size[0] and image.shape[1] % 2 == image.shape[0] % 2 == 0:
        image = halve(image)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 block; an odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def to_grey(image: np.ndarray) -> np.ndarray:
    """(height, width) luma of RGB values; the same array if it has no channels."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
