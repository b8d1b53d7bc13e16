"""Each kind of picture file: what its header says, and the one library call that decodes it.

To add a kind, write a function from an open file to a `Header`, and list it in `_KINDS`. Nothing here changes a value:
`images.py` brings the samples to RGB, to their depth and to sRGB.
"""

import io
import logging
import re
import struct
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import imagecodecs
import numpy as np
from zlib_ng import zlib_ng

from twinshot.core.colour_profiles import adobe_rgb, profile_for_codes
from twinshot.core.memory import raise_if_out_of_memory

# They warn of odd metadata in sound files. What matters is raised.
logging.getLogger("imagecodecs").setLevel(logging.CRITICAL)
logging.getLogger("tifffile").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")

_MAX_PROFILE_BYTES = 2**24
_LOST_DATA = re.compile(
    r"premature end|bad Huffman|found marker|\d{3,} extraneous bytes before marker 0xd9", re.IGNORECASE
)
_ORIENTATION, _EXIF_DIRECTORY, _COLOUR_SPACE, _INTEROPERABILITY = 0x0112, 0x8769, 0xA001, 0xA005


@dataclass(frozen=True)
class Header:
    """What a file says about its picture, before any pixel is decoded."""

    size: tuple[int, int]
    """Width and height, as stored."""
    decode: Callable[[], np.ndarray]
    """Gives (height, width) or (height, width, channels) samples of any type. The file must still be open."""
    open_depth: bool = False
    """Whether the samples are whole numbers of over 8 bits, and the file does not say how many of those are used."""
    white: int | None = None
    """The sample value of white, where the file states it."""
    significant_bits: int | None = None
    """PNG's `sBIT`: the depth of the original, which the writer may or may not have scaled to 16 bits."""
    orientation: int = 1
    """EXIF's code."""
    profile: bytes | None = None
    """An ICC profile."""
    linear: bool = False
    """Whether the kind of file always holds linear light."""
    cmyk: bool = False
    note: str = ""
    """What the manifest must say about how the file was understood."""


def read_header(file: BinaryIO) -> Header | None:
    """By the file's first bytes, whatever its name; `None` if it is of no kind that we read.

    The libraries raise what they like for a damaged file. `NotImplementedError` names a sound one that we cannot read.
    """
    start = file.read(32)
    file.seek(0)
    return next((read(file) for signature, read in _KINDS if re.match(signature, start, re.DOTALL)), None)


def _whole(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()


def _exif_facts(data: bytes | None) -> tuple[int, bytes | None]:
    """The orientation, and Adobe RGB's profile if a camera has marked the picture so."""
    if not data:
        return 1, None
    from PIL import Image

    orientation, exif = 1, Image.Exif()
    try:
        exif.load(data)
        orientation, details = exif.get(_ORIENTATION, 1), exif.get_ifd(_EXIF_DIRECTORY)
        # The DCF standard's mark is the rule "R03". Some cameras also use 2 for the colour space.
        rule = exif.get_ifd(_INTEROPERABILITY).get(1) if _INTEROPERABILITY in details else None
        space = details.get(_COLOUR_SPACE)
        return orientation, adobe_rgb() if space == 2 or (rule == "R03" and space != 1) else None
    except Exception as error:  # Damaged metadata does not make the picture unsound.
        raise_if_out_of_memory(error)
        return orientation, None


def _png(file: BinaryIO) -> Header:
    chunks, place, kind = dict[bytes, bytes](), 8, b""
    while kind != b"IEND":
        file.seek(place)
        if len(start := file.read(8)) < 8:
            raise EOFError("its end is missing")
        length, kind = struct.unpack(">I4s", start)
        if kind in (b"IHDR", b"sBIT", b"eXIf", b"iCCP", b"cICP"):
            chunks[kind] = file.read(min(length, _MAX_PROFILE_BYTES))
        place += length + 12
    width, height, bits = struct.unpack_from(">IIB", chunks.get(b"IHDR", b""))
    orientation, profile = _exif_facts(chunks.get(b"eXIf"))
    if b"cICP" in chunks:
        profile = profile_for_codes(*chunks[b"cICP"][:2])
    elif b"iCCP" in chunks:
        profile = zlib_ng.decompressobj().decompress(chunks[b"iCCP"].partition(b"\0")[2][1:], _MAX_PROFILE_BYTES)
    significant = chunks.get(b"sBIT", b"\x10")[0]
    stated = significant if bits == 16 and 8 <= significant < 16 else None
    return Header(
        (width, height),
        lambda: imagecodecs.png_decode(_whole(file)),
        open_depth=bits == 16 and not stated,
        significant_bits=stated,
        orientation=orientation,
        profile=profile,
    )


def _jpeg(file: BinaryIO) -> Header:
    import simplejpeg
    from PIL import JpegImagePlugin

    image = JpegImagePlugin.JpegImageFile(file)

    def decode() -> np.ndarray:
        try:
            # Only a strict decoder says that data was lost. The others give a picture that is wrong from there on.
            pixels = simplejpeg.decode_jpeg(_whole(file), "RGB", strict=True)
        except ValueError as error:
            if _LOST_DATA.search(str(error)):
                raise
            return np.array(image)
        return np.array(image) if image.mode == "CMYK" else pixels

    orientation, marked = _exif_facts(image.info.get("exif"))
    profile = image.info.get("icc_profile") or marked
    return Header(image.size, decode, orientation=orientation, profile=profile, cmyk=image.mode == "CMYK")


def _webp(file: BinaryIO) -> Header:
    from PIL import WebPImagePlugin

    image = WebPImagePlugin.WebPImageFile(file)
    orientation, marked = _exif_facts(image.info.get("exif"))
    return Header(
        image.size,
        lambda: imagecodecs.webp_decode(_whole(file), index=0),
        orientation=orientation,
        profile=image.info.get("icc_profile") or marked,
    )


def _bmp(file: BinaryIO) -> Header:
    from PIL import BmpImagePlugin

    image = BmpImagePlugin.BmpImageFile(file)
    return Header(image.size, lambda: np.array(image.convert("RGB")))


def _tiff(file: BinaryIO) -> Header:
    import tifffile
    from tifffile import COMPRESSION, PHOTOMETRIC

    tiff = tifffile.TiffFile(file)
    page = tiff.pages.first
    ends = (start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > tiff.filehandle.size:
        raise EOFError("its end is missing")
    kind, bits = page.photometric, page.bitspersample
    if kind in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW) or page.is_dng:
        raise NotImplementedError("a RAW file under another name")
    if page.dtype is None or page.samplesperpixel > (3 if kind <= PHOTOMETRIC.MINISBLACK else 8) or page.imagedepth > 1:
        raise NotImplementedError(f"a TIFF file with {page.samplesperpixel} samples of {bits} bits")
    orientation = int(page.tags.valueof("Orientation", 1))
    size, profile = (page.imagewidth, page.imagelength), page.tags.valueof("InterColorProfile")
    is_jpeg_colour = kind == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if kind > PHOTOMETRIC.PALETTE and kind != PHOTOMETRIC.SEPARATED and not is_jpeg_colour:
        if bits > 8:
            raise NotImplementedError(f"a {bits}-bit TIFF file in the colour model {getattr(kind, 'name', kind)}")
        # libtiff converts Lab and YCbCr, and mirrors the picture itself.
        return Header(size, lambda: imagecodecs.tiff_decode(_whole(file), asrgb=True)[..., :3])

    white = None
    if page.dtype.kind in "ub" and kind != PHOTOMETRIC.PALETTE:
        highest = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
        white = 2**bits - 1 if bits != 16 else highest if highest in (1023, 4095, 16383) else None
    pages = [other for other in tiff.pages[:4] if other.shape == page.shape]
    if page.samplesperpixel == 1 and len(tiff.pages) < 3:
        file.seek(tiff.pages.next_page_offset or 0)
        if any(file.read(4)):
            raise EOFError("further pages are missing")
    # Scientific programs store the channels of a colour picture as pages.
    is_stacked = len(pages) == 3 and page.samplesperpixel == 1 and kind == PHOTOMETRIC.MINISBLACK

    def decode() -> np.ndarray:
        if is_stacked:
            return np.dstack([other.asarray(maxworkers=1) for other in pages])
        samples = page.asarray(maxworkers=1)
        samples = np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples
        if kind == PHOTOMETRIC.PALETTE:
            colours = np.asarray(page.colormap).T
            index = np.atleast_3d(samples)[..., 0].astype(np.uint16)
            return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[index]
        if kind == PHOTOMETRIC.MINISWHITE:
            return 1 - samples if samples.dtype.kind == "f" else (white or 65535) - samples.astype(f"u{-(-bits // 8)}")
        return samples

    return Header(
        size,
        decode,
        open_depth=page.dtype.kind in "ui" and white is None and kind != PHOTOMETRIC.PALETTE,
        white=white,
        orientation=orientation,
        profile=profile,
        cmyk=kind == PHOTOMETRIC.SEPARATED,
        note="3 grey pages to RGB" if is_stacked else "first of several pages" if len(pages) > 1 else "",
    )


def _heif(file: BinaryIO) -> Header:
    """HEIC and AVIF share a container."""
    import pillow_heif

    image = pillow_heif.open_heif(data := _whole(file), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    codes, white = image.info.get("nclx_profile"), 2 ** image.info["bit_depth"] - 1
    profile = codes and profile_for_codes(codes["color_primaries"], codes["transfer_characteristics"])
    profile = image.info.get("icc_profile") or profile
    if not re.search(b"avi[fs]", data[8 : int.from_bytes(data[:4])]):
        return Header(image.size, lambda: np.array(image), white=white, profile=profile)
    # pillow-heif has no AV1 decoder, and imagecodecs does not turn the picture. Pillow says how to.
    from PIL import AvifImagePlugin

    avif = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    return Header(
        avif.size,
        lambda: imagecodecs.avif_decode(data, index=0, numthreads=1),
        white=white,
        orientation=avif.getexif().get(_ORIENTATION, 1),
        profile=profile,
    )


def _by_openimageio(file: BinaryIO, suffix: str) -> Header:
    from twinshot.core.openimageio import read_contents

    contents = read_contents(data := _whole(file), suffix, decode=False)
    names, stated = contents.channels, contents.attributes
    if suffix == ".exr" and names[:3] != ("R", "G", "B") and names not in (("Y",), ("Y", "A")):
        raise NotImplementedError(f"an EXR file with the channels {', '.join(names[:6])}")
    note, profile, codes = "", stated["ICCProfile"], stated["CICP"]
    if suffix == ".jxl" and codes and codes[:2] == (1, 8):
        # imagecodecs marks every picture of over 8 bits as linear, so the mark proves nothing.
        note, profile = "marked as linear, read as source.encoding says", None
    elif codes:
        profile = profile_for_codes(*codes[:2]) or profile
    primaries = stated["chromaticities"]
    if primaries and not np.allclose(primaries[:6], (0.64, 0.33, 0.3, 0.6, 0.15, 0.06), atol=0.002):
        raise NotImplementedError("an EXR file with other primaries than sRGB's")
    return Header(
        contents.size,
        lambda: np.asarray(read_contents(data, suffix, decode=True).samples),
        # OpenImageIO scales any other range to 16 bits, and does not report it.
        open_depth=suffix == ".ppm" and re.sub(rb"#.*", b"", data[:1024]).split()[3:4] == [b"65535"],
        orientation=stated["Orientation"] or 1,
        profile=None if profile is None else bytes(profile),
        linear=suffix == ".exr",
        note=note,
    )


def _npy(file: BinaryIO) -> Header:
    reader = np.lib.format
    version = reader.read_magic(file)
    shape, _, dtype = (reader.read_array_header_1_0 if version == (1, 0) else reader.read_array_header_2_0)(file)
    sides = [side for side in shape if side > 4]
    kept = [side for side in shape if side != 1]
    channels_first = len(kept) == 3 and kept[0] <= 4
    if dtype.kind not in "uif" or len(sides) != 2 or (kept != sides and {kept[0], kept[-1]}.isdisjoint({3, 4})):
        raise NotImplementedError(f"an array of {'×'.join(map(str, shape)) or 1} {dtype} values, not one picture")
    if len(kept) > 3:
        raise NotImplementedError("an array of several pictures")

    def decode() -> np.ndarray:
        file.seek(0)
        samples = reader.read_array(file, allow_pickle=False).squeeze()
        samples = np.moveaxis(samples, 0, -1) if channels_first else samples
        # An array does not say what its channels are, and a fourth may well be a Bayer plane.
        if samples.shape[2:] == (4,) and np.ptp(samples[..., 3]):
            raise NotImplementedError("an array with four channels, which may be Bayer planes or transparency")
        return samples.astype(dtype.newbyteorder("="), copy=False)

    return Header((sides[1], sides[0]), decode, open_depth=dtype.kind in "ui" and dtype != np.uint8)


_KINDS: list[tuple[bytes, Callable[[BinaryIO], Header]]] = [
    (rb"\x89PNG", _png),
    (rb"\xff\xd8", _jpeg),
    (rb"II[*+]\0|MM\0[*+]", _tiff),
    (rb"RIFF....WEBP", _webp),
    (rb"BM", _bmp),
    (rb"....ftyp(hei|hev|mif|msf|avi)", _heif),
    (rb"P[1-6]\s", lambda file: _by_openimageio(file, ".ppm")),
    (rb"\xff\x0a|....JXL ", lambda file: _by_openimageio(file, ".jxl")),
    (rb"v/1\x01", lambda file: _by_openimageio(file, ".exr")),
    (rb"\x93NUMPY", _npy),
]
