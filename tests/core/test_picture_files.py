"""Every kind of picture file gives the right values, or the right reason why not."""

import io
import struct
import zlib
from contextlib import suppress

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from twinshot.calibration.loading import open_frame
from twinshot.core.colour_profiles import adobe_rgb
from twinshot.core.depth import require_known_depth
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import read_image, read_picture, stored_size, unsupported_kind, with_bits
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png
from twinshot.core.stacks import write_stack

from support import encoded, scene

LIGHT = cv2.resize(scene(1), (80, 48), interpolation=cv2.INTER_AREA).clip(0, 1)
RGB8, RGB16 = encoded(LIGHT), encoded(LIGHT, 16)
RGB12 = (RGB16 / 65535 * 4095).round().astype(np.uint16)
FROM12 = (RGB12 / 4095 * 65535).round().astype(np.uint16)
GREY8, GREY16 = (pixels[..., 1:2].repeat(3, axis=2) for pixels in (RGB8, RGB16))
FLOATS = (RGB16 / 65535).astype(np.float32)


def tiff(samples, photometric="rgb", **options):
    return lambda path: tifffile.imwrite(path, samples, photometric=photometric, **options)


def pillow(mode="RGB", **options):
    return lambda path: Image.fromarray(RGB8).convert(mode).save(path, **options)


def raw_bytes(make):
    return lambda path: path.write_bytes(make())


def array(samples):
    return lambda path: np.save(path, samples)


def exr(samples):
    """Uncompressed, as the format's specification lays it out."""
    height, width = samples.shape[:2]
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    attributes = {
        b"channels\0chlist": b"".join(name + struct.pack("<x4i", 2, 0, 1, 1) for name in (b"B", b"G", b"R")) + b"\0",
        b"compression\0compression": b"\0",
        b"dataWindow\0box2i": window,
        b"displayWindow\0box2i": window,
        b"lineOrder\0lineOrder": b"\0",
        b"pixelAspectRatio\0float": struct.pack("<f", 1),
        b"screenWindowCenter\0v2f": bytes(8),
        b"screenWindowWidth\0float": struct.pack("<f", 1),
    }
    head = b"v/1\1\2\0\0\0" + b"".join(k + struct.pack("<xi", len(v)) + v for k, v in attributes.items()) + b"\0"
    rows = [struct.pack("<2i", y, 12 * width) + row.T[::-1].astype("<f4").tobytes() for y, row in enumerate(samples)]
    offsets = (len(head) + 8 * height + len(rows[0]) * np.arange(height)).astype("<u8")
    return raw_bytes(lambda: head + offsets.tobytes() + b"".join(rows))


def heic(samples, mode="RGB", **options):
    image = pillow_heif.from_bytes(mode, samples.shape[1::-1], samples.tobytes())
    return lambda path: image.save(path, quality=-1, chroma=444, matrix_coefficients=0, **options)


def png_with(samples, chunk):
    data = imagecodecs.png_encode(samples)
    return raw_bytes(
        lambda: data[:33] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    )


PLANAR = {"planarconfig": "separate"}
EXACT = {
    "planar.tif": (tiff(RGB16.transpose(2, 0, 1), **PLANAR), RGB16),
    "planar tiles.tif": (tiff(RGB16.transpose(2, 0, 1), tile=(32, 32), compression="lzw", **PLANAR), RGB16),
    "big-endian.tif": (tiff(RGB16, byteorder=">", compression="zlib", predictor=True), RGB16),
    "bigtiff.tif": (tiff(RGB8, bigtiff=True), RGB8),
    "alpha.tif": (tiff(np.dstack([RGB8, RGB8[..., 0]]), extrasamples=["unassalpha"]), RGB8),
    "grey alpha.tif": (tiff(RGB16[..., 1:], "minisblack", extrasamples=["unassalpha"]), GREY16),
    "min-is-white.tif": (tiff(~RGB16[..., 1], "miniswhite"), GREY16),
    "min-is-white 8.tif": (tiff(~RGB8[..., 1], "miniswhite"), GREY8),
    "bilevel.tif": (tiff(RGB8[..., 1] < 99, "miniswhite"), (GREY8 >= 99) * np.uint8(255)),
    "palette.tif": (pillow("P"), np.array(Image.fromarray(RGB8).convert("P").convert("RGB"))),
    "cmyk.tif": (pillow("CMYK"), RGB8),
    "pages.tif": (tiff(RGB16.transpose(2, 0, 1), "minisblack"), RGB16),
    "float.tif": (tiff(FLOATS), RGB16),
    "32 bits.tif": (tiff(RGB16 * np.uint32(65537)), RGB16),
    "packed.tif": (tiff(RGB12, bitspersample=12), FROM12),
    "stated.tif": (tiff(RGB12, extratags=[(281, "H", 3, [4095] * 3, True)]), FROM12),
    "stated.png": (png_with(RGB12, b"sBIT\14\14\14"), FROM12),
    "scaled and dark.png": (png_with(RGB12 // 16 * 16, b"sBIT\14\14\14"), RGB12 // 16 * 16),
    "a.bmp": (pillow(), RGB8),
    "a.ppm": (pillow(), RGB8),
    "a.pgm": (raw_bytes(lambda: b"P5 80 48 65535\n" + RGB16[..., 1].astype(">u2").tobytes()), GREY16),
    "a.webp": (pillow(lossless=True), RGB8),
    "a.heic": (heic(RGB8), RGB8),
    "a.avif": (raw_bytes(lambda: imagecodecs.avif_encode(RGB8, level=100, speed=10)), RGB8),
    "12.avif": (raw_bytes(lambda: imagecodecs.avif_encode(RGB12, level=100, speed=10, bitspersample=12)), FROM12),
    "a.jxl": (raw_bytes(lambda: imagecodecs.jpegxl_encode(RGB8, lossless=True, effort=1)), RGB8),
    "16.jxl": (raw_bytes(lambda: imagecodecs.jpegxl_encode(RGB16, lossless=True, effort=1)), RGB16),
    "a.npy": (array(RGB8), RGB8),
    "tensor.npy": (array(FLOATS.transpose(2, 0, 1)[None]), RGB16),
    "grey.npy": (array(RGB16[..., 1].astype(">u2")), GREY16),
}
CLOSE = {
    "a.exr": (exr(LIGHT), 90),
    "12.ppm": (raw_bytes(lambda: b"P6\n# 65535\n80 48\n4095\n" + RGB12.astype(">u2").tobytes()), 80),
    "12.jxl": (raw_bytes(lambda: imagecodecs.jpegxl_encode(RGB12, lossless=True, effort=1, bitspersample=12)), 80),
    "10.heic": (heic(RGB16, "RGB;16"), 60),
    "jpeg.tif": (tiff(RGB8, compression="jpeg", compressionargs={"level": 98}), 30),
    "ycbcr.tif": (pillow("YCbCr"), 40),
    "cmyk.jpg": (pillow("CMYK", quality=98), 40),
    "a.jpg": (pillow(quality=98, subsampling=0, progressive=True), 40),
}


@pytest.mark.parametrize("name", EXACT)
def test_lossless_kinds_give_the_same_values(tmp_path, name):
    write, expected = EXACT[name]
    write(path := tmp_path / name)
    np.testing.assert_array_equal(pixels := read_image(path), expected, strict=True)
    assert pixels.flags.c_contiguous and pixels.flags.writeable
    assert stored_size(io.BytesIO(path.read_bytes()), path) == (80, 48)


@pytest.mark.parametrize("name", CLOSE)
def test_other_kinds_give_nearly_the_same_values(tmp_path, name):
    write, least_db = CLOSE[name]
    write(tmp_path / name)
    assert psnr(with_bits(read_image(tmp_path / name), 16), RGB16) > least_db


@pytest.mark.parametrize("name", EXACT | CLOSE)
def test_damage_is_refused_and_no_library_prints(tmp_path, capfd, name):
    (EXACT | CLOSE)[name][0](path := tmp_path / name)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    capfd.readouterr()
    for kept in (0.01, 0.6):
        path.write_bytes(whole[: int(kept * len(whole))])
        with pytest.raises(UnreadableError) as refusal:
            read_image(path)
        assert "cannot read" not in str(refusal.value)
    for place in random.integers(min(len(whole), 300), size=12):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        with suppress(UnreadableError):
            assert read_image(path).shape[2] == 3
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif", "avif", "heic"])
def test_every_orientation(tmp_path, orientation, suffix):
    image, path = Image.fromarray(RGB8), tmp_path / f"a.{suffix}"
    image.getexif()[274] = orientation
    expected = np.array(ImageOps.exif_transpose(image))
    if suffix == "heic":
        heic(RGB8, exif=image.getexif().tobytes())(path)
    else:
        image.save(path, exif=image.getexif(), quality=100 if suffix == "avif" else None, subsampling="4:4:4", speed=10)
    assert psnr(read_image(path), expected) > 45


def in_space(to_space, curve):
    """The scene, by the matrix from linear sRGB that the space's specification gives."""
    return curve(LIGHT @ np.array(to_space).T)


ADOBE = in_space([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]], lambda light: light ** (256 / 563))
P3 = in_space([[0.82246, 0.17754, 0], [0.03319, 0.96681, 0], [0.01708, 0.07240, 0.91052]], lambda x: encoded(x, 16))
ADOBE8, ADOBE16 = (ADOBE * 255).round().astype(np.uint8), (ADOBE * 65535).round().astype(np.uint16)


def marked_by_a_camera(path):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    Image.fromarray(ADOBE8).save(path, exif=exif, quality=100, subsampling=0)


@pytest.mark.parametrize(
    ("name", "write", "space", "levels"),
    [
        ("16.tif", tiff(ADOBE16, iccprofile=adobe_rgb()), "Adobe RGB (1998)", 0.05),
        ("16.png", png_with(ADOBE16, b"iCCPa\0\0" + zlib.compress(adobe_rgb())), "Adobe RGB (1998)", 0.05),
        ("8.png", png_with(ADOBE8, b"iCCPa\0\0" + zlib.compress(adobe_rgb())), "Adobe RGB (1998)", 2),
        ("a.jpg", marked_by_a_camera, "Adobe RGB (1998)", 7),
        ("p3.png", png_with(P3, b"cICP\14\15\0\1"), "Display P3", 0.1),
        ("p3.heic", heic(P3, "RGB;16", color_primaries=12, transfer_characteristics=13), "Display P3", 1),
    ],
)
def test_a_stated_colour_space_is_converted_and_named(tmp_path, name, write, space, levels):
    write(tmp_path / name)
    frame = open_frame(tmp_path / name)
    error = np.abs(with_bits(frame.stored, 16) / 257 - RGB16 / 257)
    assert error.max() < levels and error.mean() < 1 and frame.conversion.endswith(f"{space} to sRGB")
    assert np.abs(read_image(tmp_path / name, encoding="linear") / 65535 - LIGHT).mean() < 0.004


@pytest.mark.parametrize("encoding", ["srgb", "linear"])
def test_an_srgb_profile_changes_nothing_and_a_broken_one_is_named(tmp_path, encoding):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile, said in ((srgb, ""), (srgb[:200], "colour profile ignored")):
        tiff(RGB16, iccprofile=profile)(tmp_path / "a.tif")
        picture = read_picture(tmp_path / "a.tif", encoding=encoding)
        assert np.array_equal(picture.pixels, RGB16) and picture.conversion.partition(" (")[0] == said


def test_a_grey_profile(tmp_path):
    tiff(
        (LIGHT[..., 1] ** (1 / 1.8) * 65535).astype(np.uint16),
        "minisblack",
        iccprofile=imagecodecs.cms_profile("gray", gamma=1.8, whitepoint=(0.3457, 0.3585, 1)),
    )(tmp_path / "a.tif")
    assert psnr(read_image(tmp_path / "a.tif"), GREY16) > 60


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("hdr.exr", exr(LIGHT * 40), "clips nothing unasked"),
        ("over.tif", tiff(FLOATS + 0.3), "clips nothing unasked"),
        ("255.npy", array(FLOATS * 255), "source.bits"),
        ("nan.npy", array(FLOATS * np.nan), "NaN"),
        ("bayer.npy", array(np.dstack([RGB12, RGB12[..., 0]])), "Bayer planes"),
        ("bands.tif", tiff(np.dstack([RGB12] * 2), "minisblack", planarconfig="contig"), "6 samples"),
        ("labels.npy", array(np.arange(99)), "not one picture"),
        ("pq.png", png_with(RGB16, b"cICP\11\20\0\1"), "HDR picture"),
        ("a.gif", pillow(), "GIF file, which twinshot cannot read. Convert"),
        ("gif.png", pillow(format="GIF"), "GIF file"),
        ("a.jp2", pillow(), "JPEG 2000"),
    ],
)
def test_a_sound_file_that_we_cannot_use_is_not_called_damaged(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(UnreadableError, match=words) as refusal:
        read_image(tmp_path / name)
    assert "damaged" not in refusal.value.explanation and "Copy it again" not in refusal.value.explanation


def test_kinds_by_suffix(tmp_path):
    assert "Photoshop" in unsupported_kind(tmp_path / "a.PSD") and unsupported_kind(tmp_path / "a.txt") is None


def test_the_users_depth_applies_only_where_the_file_is_silent(tmp_path):
    write_png(tmp_path / "12.png", RGB12)
    frame = open_frame(tmp_path / "12.png", bits=12)
    assert np.array_equal(frame.stored, FROM12) and frame.conversion == "12 to 16 bits"
    write_stack(tmp_path / "a.mat", "results", RGB12[None])
    np.save(tmp_path / "counts.npy", RGB12.astype(np.float32))
    np.save(tmp_path / "long.npy", RGB12.astype(np.int64))
    for name in ("a.mat/1", "counts.npy", "long.npy"):
        assert np.abs(read_image(tmp_path / name, 12).astype(int) - FROM12).max() <= 1
    for name in ("a.bmp", "float.tif", "stated.png", "packed.tif"):
        EXACT[name][0](tmp_path / name)
        np.testing.assert_array_equal(read_image(tmp_path / name, 14), EXACT[name][1])
    with pytest.raises(UnreadableError, match="do not fit in 10 bits"):
        read_image(tmp_path / "12.png", 10)


def targets_ending_at(folder, *peaks):
    for number, peak in enumerate(peaks):
        write_png(folder / f"{number}.png", (RGB16 / RGB16.max() * peak).round().astype(np.uint16))
    (folder / "cut.png").write_bytes(b"\x89PNG")
    return sorted(folder.iterdir())


@pytest.mark.parametrize(("peak", "bits"), [(255, 8), (1023, 10), (4095, 12), (3400, 12), (16383, 14)])
def test_targets_that_end_at_a_smaller_white_raise_the_question(tmp_path, peak, bits):
    with pytest.raises(TwinshotError, match=f"`--source-bits {bits}`.*`--source-bits 16`"):
        require_known_depth(targets_ending_at(tmp_path, peak // 3, peak, peak // 2), "--source-bits")


@pytest.mark.parametrize("peaks", [(4095, 4095, 50000), (3000, 2000), (9000, 4095), (13107,), (0,)])
def test_dim_targets_do_not(tmp_path, peaks):
    assert require_known_depth(targets_ending_at(tmp_path, *peaks), "--source-bits") is None


def test_nor_do_files_that_state_their_depth(tmp_path):
    for name in ("a.ppm", "stated.png", "scaled and dark.png", "packed.tif"):
        EXACT[name][0](tmp_path / name)
    assert require_known_depth(list(tmp_path.iterdir()), "--source-bits") is None
