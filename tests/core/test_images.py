import hashlib
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from twinshot.core.errors import UnreadableError
from twinshot.core.huffman import deflate_literals
from twinshot.core.images import decode_image, read_image
from twinshot.core.png import write_png
from twinshot.core.transfer import decode, encode

from support import encoded, scene


@given(st.integers(1, 200), st.integers(1, 40), st.sampled_from([8, 16]), st.booleans(), st.sampled_from([1, 4, 2**16]))
def test_libpng_reads_back_what_we_write(tmp_path_factory, height, width, bits, grey, spread):
    shape = (height, width) if grey else (height, width, 3)
    pixels = np.random.default_rng(height).integers(min(spread, 2**bits), size=shape).astype(f"uint{bits}")
    path = tmp_path_factory.mktemp("png") / "a.png"
    assert write_png(path, pixels) == hashlib.sha256(path.read_bytes()).hexdigest()
    read = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(read if grey else read[..., ::-1], pixels)
    with Image.open(path) as image:
        image.verify()


@given(st.integers(0, 3000) | st.just(2_000_001), st.floats(0.01, 0.95))
def test_zlib_inflates_our_blocks(length, skew):
    data = np.random.default_rng(length).geometric(skew, length).astype(np.uint8)
    block = bytes(deflate_literals(data))
    assert zlib.decompress(block + block + b"\x03\x00", -15) == 2 * data.tobytes()


def test_a_sample_that_misses_every_common_byte_still_fits():
    data = np.random.default_rng(0).integers(20, 256, 1_700_000).astype(np.uint8)
    data[::17] = np.random.default_rng(1).geometric(0.5, 100_000)
    assert zlib.decompress(bytes(deflate_literals(data)) + b"\x03\x00", -15) == data.tobytes()


def test_every_8_bit_value_survives_linear_light():
    pixels = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    np.testing.assert_array_equal(encode(decode(pixels, "srgb"), 8, "srgb"), pixels)


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "LA"])
def test_grey_palette_and_alpha_become_rgb(tmp_path, mode):
    image = Image.fromarray(encoded(scene(1))).convert(mode)
    image.save(tmp_path / "é 图.png")
    np.testing.assert_array_equal(read_image(tmp_path / "é 图.png"), np.asarray(image.convert("RGB")))


def test_16_bit_tiff_keeps_its_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels := encoded(scene(1), 16))
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_rotation_is_honoured(tmp_path, suffix):
    exif, pixels = Image.Exif(), encoded(scene(1))
    exif[274] = 6
    Image.fromarray(pixels).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.abs(read_image(tmp_path / f"a.{suffix}") - np.rot90(pixels, -1).astype(float)).mean() < 8


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.7])
def test_a_cut_off_file_is_refused(tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(encoded(scene(1))).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UnreadableError, match=path.name):
        read_image(path)


def test_an_enormous_picture_is_refused_from_its_header(tmp_path):
    write_png(path := tmp_path / "a.png", encoded(scene(1)))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(UnreadableError, match="limit of 250 megapixels"):
        read_image(path)


def png_of(lines, width, bits):
    """From filtered rows, in chunks of an awkward length."""
    stream = zlib.compress(lines.tobytes())
    chunks = [b"IHDR" + struct.pack(">IIBB3x", width, len(lines), bits, 2), b"tEXtk\0v"]
    chunks += [*(b"IDAT" + stream[at : at + 97] for at in range(0, len(stream), 97)), b"IEND"]
    parts = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


@given(st.integers(32, 60), st.integers(32, 200), st.sampled_from([8, 16]), st.sampled_from([3, 256]))
def test_we_decode_every_filter_as_libpng_does(height, width, bits, spread):
    random = np.random.default_rng([height, width])
    lines = random.integers(spread, size=(height, 1 + 3 * width * bits // 8), dtype=np.uint8)
    lines[:, 0] = random.integers(5, size=height)
    data = png_of(lines, width, bits)
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]
    np.testing.assert_array_equal(decode_image(data, Path("a.png")), expected, strict=True)


def test_a_damaged_png_is_refused_or_unchanged(capfd):
    random = np.random.default_rng(0)
    whole = png_of(random.integers(5, size=(32, 97), dtype=np.uint8), 32, 8)
    expected, refused = decode_image(whole, Path("a.png")), 0
    for place in range(len(whole)):
        for data in (whole[:place], whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]):
            try:
                np.testing.assert_array_equal(decode_image(data, Path("a.png")), expected)
            except UnreadableError:
                refused += 1
    assert refused > 1.5 * len(whole)
    for lines in (np.full((32, 97), 5, np.uint8), np.zeros((32, 96), np.uint8)):
        with pytest.raises(UnreadableError, match="damaged"):
            decode_image(png_of(lines, 32, 8), Path("a.png"))
    assert decode_image(png_of(np.zeros((32, 9700), np.uint8), 32, 8), Path("a.png")).shape == (32, 32, 3)
    assert capfd.readouterr() == ("", "")
