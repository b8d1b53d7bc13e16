"""RAW files of other makes and sensors. They are written here byte by byte, and read by the real LibRaw."""

import os
import struct
import subprocess
import sys
from datetime import datetime

import cv2
import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from twinshot.calibration.loading import open_frame
from twinshot.core.errors import UnreadableError
from twinshot.core.exif import Exif, read_exif
from twinshot.core.metrics import psnr

from support import DATA, encoded, needs_shared, scene

BLACK, WHITE = 512, 16383
NEUTRAL = np.array([0.5, 1, 0.625])
X_TRANS = np.array(["RGB".index(site) for site in "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"]).reshape(6, 6)
BAYER = np.array([[0, 1], [1, 2]])
SENSORS = {
    "bayer": BAYER,
    "quad": BAYER.repeat(2, 0).repeat(2, 1),
    "nona": BAYER.repeat(3, 0).repeat(3, 1),
    "x-trans": X_TRANS,
    "linear": None,
}
Y, X = np.mgrid[:528, :540]  # LibRaw's X-Trans demosaic needs more than 512.
RAMP = np.dstack([0.1 + X / 1000, 0.1 + Y / 1000, np.full(X.shape, 0.3)])


def fractions(*values):
    return [part for value in values for part in (round(value * 10**4), 10**4)]


def write_dng(path, light, pattern=BAYER, tags=None, black=BLACK):
    """The camera's colours are sRGB's, under a light in which grey is `NEUTRAL`. A tag of `None` is left out."""
    xyz_to_srgb = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.204, 1.057]])
    values = (black + light * NEUTRAL * (WHITE - np.array(black))).round().clip(0, WHITE).astype(np.uint16)
    entries = {271: ("s", 0, "Maker"), 272: ("s", 0, "Model"), 50706: ("B", 4, (1, 4, 0, 0)), 50778: ("H", 1, 21)}
    entries |= {50714: ("H", np.size(black), black), 50717: ("I", 1, WHITE), 50728: ("2I", 3, fractions(*NEUTRAL))}
    entries[50721] = "2i", 9, fractions(*(xyz_to_srgb * NEUTRAL[:, None]).flat)
    if pattern is not None:
        y, x = np.indices(light.shape[:2])
        values = values[y, x, pattern[y % len(pattern), x % len(pattern)]]
        entries |= {33421: ("H", 2, pattern.shape), 33422: ("B", pattern.size, pattern.ravel().tolist())}
    extra = [(code, *entry, True) for code, entry in (entries | (tags or {})).items() if entry]
    layout = {"photometric": 34892, "planarconfig": "contig"} if pattern is None else {"photometric": 32803}
    tifffile.imwrite(path, values, metadata=None, extratags=extra, **layout)
    return path


def overwrite(path, tags):
    with tifffile.TiffFile(path, mode="r+b") as file:
        for code, value in tags.items():
            file.pages[0].tags[code].overwrite(value)


def developed(path):
    frame = open_frame(path)
    return frame.pixels(frame.as_shot, 16, "linear") / 65535


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1), (3, 2)])
def test_the_picture_area_from_an_odd_site(tmp_path, sensor, orientation, turns):
    tags = {274: ("H", 1, orientation), 50719: ("I", 2, (15, 7)), 50720: ("2I", 2, fractions(301, 219))}
    pixels = developed(write_dng(tmp_path / "a.dng", RAMP, SENSORS[sensor], tags))
    expected = np.rot90(RAMP[7:226, 15:316], turns)
    assert pixels.shape == expected.shape
    # One site further would be 0.001 off.
    assert np.abs((pixels - expected)[12:-12, 12:-12].mean(axis=(0, 1))).max() < 0.0003
    assert np.abs(pixels - expected)[12:-12, 12:-12].max() < 0.004


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_of_a_linear_dng(tmp_path, orientation):
    tags = {274: ("H", 1, orientation)}
    tifffile.imwrite(tmp_path / "a.tif", RAMP[:40, :50], photometric="rgb", extratags=[(274, "H", 1, orientation)])
    pixels = developed(write_dng(tmp_path / "a.dng", RAMP[:40, :50], None, tags))
    np.testing.assert_allclose(pixels, open_frame(tmp_path / "a.tif").stored / 65535, atol=5e-4)


@pytest.mark.parametrize(
    ("sensor", "black"), [*((sensor, BLACK) for sensor in SENSORS), ("linear", (700, 512, 600))], ids=str
)
def test_blown_highlights_are_white(tmp_path, sensor, black):
    light = RAMP.copy()
    light[100:200, 100:200] = 5
    assert developed(write_dng(tmp_path / "a.dng", light, SENSORS[sensor], black=black))[120:180, 120:180].min() > 0.999


def test_a_quad_bayer_photograph(tmp_path):
    light = cv2.GaussianBlur(scene(1), (0, 0), 1).clip(0, 1)
    assert psnr(encoded(developed(write_dng(tmp_path / "a.dng", light, SENSORS["quad"]))), encoded(light)) > 33


def gain_map(gains, top=0, left=0, pitch=1):
    down, across, planes = gains.shape
    place = top, left, 528, 540, 0, planes, pitch, pitch
    body = struct.pack(">10I4dI", *place, down, across, 1 / (down - 1), 1 / (across - 1), 0, 0, planes)
    return struct.pack(">4I", 9, 0x01030000, 1, len(body) + 4 * gains.size) + body + gains.astype(">f4").tobytes()


@pytest.mark.parametrize("sensor", ["bayer", "bayer by site", "quad", "linear"])
def test_a_gain_map_undoes_the_shading(tmp_path, sensor):
    corners = np.array([[[2, 1.5, 1], [1, 1, 1.2]], [[1.4, 1.1, 1.8], [3, 2, 2.5]]])
    y, x = (Y[..., None] + 0.5) / 528, (X[..., None] + 0.5) / 540
    gains = (1 - y) * ((1 - x) * corners[0, 0] + x * corners[0, 1]) + y * ((1 - x) * corners[1, 0] + x * corners[1, 1])
    maps, tag = [gain_map(corners)], 51022
    if sensor == "bayer by site":
        maps, tag = [gain_map(corners[..., [BAYER[site]]], *site, 2) for site in np.ndindex(2, 2)], 51009
    opcodes = struct.pack(">I", len(maps)) + b"".join(maps)
    path = write_dng(tmp_path / "a.dng", RAMP / gains, SENSORS[sensor.split()[0]], {tag: (7, len(opcodes), opcodes)})
    assert np.abs(developed(path) - RAMP)[12:-12, 12:-12].max() < 0.003
    assert open_frame(path).conversion == "DNG gain map applied"
    with pytest.raises(UnreadableError, match="gain map is damaged"):
        open_frame(write_dng(path, RAMP, tags={tag: (7, 90, opcodes[:90])}))


def test_daylight_is_called_daylight(tmp_path):
    assert open_frame(write_dng(tmp_path / "a.dng", RAMP)).balance_source == "as-shot"
    frame = open_frame(write_dng(tmp_path / "a.dng", RAMP, tags={50728: None}))
    assert frame.balance_source == "daylight"
    np.testing.assert_allclose(frame.as_shot.gains, 1 / NEUTRAL, rtol=0.01)


@pytest.mark.parametrize("sigma", [200, 300, 600, 1500])
def test_strong_noise_is_not_damage_and_a_lost_sector_in_it_is(tmp_path, sigma):
    light = np.random.default_rng(0).normal(20, sigma, (240, 2000, 3)) / NEUTRAL / (WHITE - BLACK)
    path = write_dng(tmp_path / "a.dng", light)
    assert open_frame(path).size == (2000, 240)
    data = path.read_bytes()
    for filling, place in (
        (bytes(2048), 500_000),
        (np.random.default_rng(1).integers(2**14, size=470_000, dtype="u2").tobytes(), 9000),
    ):
        path.write_bytes(data[:place] + filling + data[place + len(filling) :])
        with pytest.raises(UnreadableError, match="corrupt"):
            open_frame(path)


def test_nikons_small_raw_is_not_balanced_twice(tmp_path):
    """Each six bytes hold two lumas and the two chromas, in 12 bits. A chroma of 2048 is grey."""
    lumas = 900 + Y[:240, :162].astype("<u8")
    packed = lumas | lumas << 12 | 2048 << 24 | 2048 << 36
    names = [(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON D810"), (50728, "2I", 3, fractions(*NEUTRAL))]
    data = packed[..., None].view(np.uint8)[..., :6].reshape(240, -1)
    tifffile.imwrite(path := tmp_path / "a.nef", data, photometric=32803, metadata=None, extratags=names)
    overwrite(path, {256: 324, 258: 12, 259: 34713})
    pixels = developed(path)
    np.testing.assert_allclose(pixels[..., ::2], pixels[..., [1, 1]], rtol=0.01)
    with rawpy.imread(str(path)) as raw:
        theirs = raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
        )
    np.testing.assert_allclose(pixels, theirs / 65535, rtol=0.01)


SETTINGS = {33434: IFDRational(1, 50), 33437: IFDRational(8), 37386: IFDRational(35), 36867: "2026:05:01 10:00:00"}


def write_mrw(path):
    exif = Image.Exif()
    exif.update({271: "Minolta Co., Ltd.", 272: "DiMAGE 7", 34665: SETTINGS | {34855: 200}})
    tags = exif.tobytes()[6:]
    blocks = b"\0PRD" + struct.pack(">I8s4H8B", 24, b"27730001", 528, 540, 528, 540, 16, 12, 0x52, 0, 0, 0, 0, 1)
    blocks += b"\0TTW" + struct.pack(">I", len(tags)) + tags
    path.write_bytes(b"\0MRM" + struct.pack(">I", len(blocks)) + blocks + (X + Y).astype(">u2").tobytes())


def write_rw2(path):
    """A black picture at the offset in Panasonic's own tag, with its own tag for ISO too."""
    exif = Image.Exif()
    exif.endian = "<"
    exif.update({1: b"0310", 2: 540, 3: 528, 9: 1, 10: 12, 23: 200, 271: "Panasonic", 272: "DMC-FZ50", 280: 4096})
    exif.update({273: 0xFFFFFFFF, 279: 0, 34665: SETTINGS})
    # Pillow adds the directory's length to StripOffsets, so that tag is written under a free number.
    exif[275] = exif.pop(273)
    tags = exif.tobytes()[10:].replace(struct.pack("<2H", 275, 4), struct.pack("<2H", 273, 4))
    tags = tags.replace(struct.pack("<2H", 280, 3), struct.pack("<2H", 280, 4))
    path.write_bytes((b"IIU\0" + tags).ljust(4096, b"\0") + bytes(528 * 540 * 2))


@pytest.mark.parametrize(("name", "write"), [("a.mrw", write_mrw), ("a.RW2", write_rw2)])
def test_settings_that_only_libraw_finds(tmp_path, name, write):
    write(path := tmp_path / name)
    exif = read_exif(path)
    assert (exif.shutter_s, exif.f_number, exif.iso, exif.focal_mm) == (0.02, 8, 200, 35)
    assert exif.taken == datetime(2026, 5, 1, 10) and open_frame(path).exif == exif


def test_settings_of_cr3_and_raf_files_are_read_from_their_first_bytes(tmp_path):
    def tagged(tags):
        exif = Image.Exif()
        exif.endian = "<"
        exif.update(tags)
        return exif

    def box(name, body):
        return struct.pack(">I", 8 + len(body)) + name + body

    settings = SETTINGS | {34855: 200, 34850: 3}
    parts = box(b"CMT1", tagged({271: "Maker"}).tobytes()[6:]) + box(b"CMT2", tagged(settings).tobytes()[6:])
    canon = box(b"uuid", bytes(16) + box(b"CNCV", bytes(30)) + box(b"CTBO", bytes(84)) + parts)
    (tmp_path / "a.CR3").write_bytes(box(b"ftyp", b"crx \0\0\0\1crx isom") + box(b"moov", canon))
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=tagged({271: "Maker", 34665: settings}))
    head = b"FUJIFILMCCD-RAW 0201".ljust(84) + struct.pack(">I", 148)
    (tmp_path / "a.RAF").write_bytes(head.ljust(148) + (tmp_path / "a.jpg").read_bytes())
    expected = Exif("Maker", None, datetime(2026, 5, 1, 10), 0.02, 8, 200, 35, automatic_exposure=True)
    assert read_exif(tmp_path / "a.CR3") == read_exif(tmp_path / "a.RAF") == expected


def test_libraw_prints_nothing_about_a_cut_off_file(tmp_path, capfd):
    write_mrw(path := tmp_path / "a.mrw")
    path.write_bytes(path.read_bytes()[:300_000])
    with pytest.raises(UnreadableError, match="Copy it again"):
        open_frame(path)
    assert capfd.readouterr() == ("", "")


def test_an_unknown_compression_is_not_called_damage(tmp_path):
    overwrite(path := write_dng(tmp_path / "a.dng", RAMP, None), {259: 52546})
    with pytest.raises(UnreadableError, match=r"JPEG XL compression, which twinshot cannot read\. Convert"):
        open_frame(path)


@pytest.mark.parametrize("crash", ["ctypes.string_at(0)", "ctypes.CDLL(None).abort()"])
def test_a_crash_in_libraw_names_the_file_and_the_next_run_goes_on(tmp_path, crash):
    """No such file is at hand, so a hook makes the process die as LibRaw opens one."""
    hook = f"class Crashing(rawpy.RawPy):\n    def open_file(self, path): {crash}\nrawpy.RawPy = Crashing"
    (tmp_path / "sitecustomize.py").write_text(f"import ctypes, rawpy\n{hook}")
    program = "import pathlib, sys, twinshot.core.libraw as libraw; libraw.unpack(pathlib.Path(sys.argv[1]))"
    command = [sys.executable, "-c", program, write_dng(tmp_path / "a.dng", RAMP)]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
    first, second = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert first.returncode == 1 and "a.dng. Nothing was lost. Run the same command again" in first.stderr
    assert "a.dng: LibRaw crashes on it" in second.stderr


@needs_shared
class TestOnRealFiles:
    def test_a_canon_crw(self):
        frame = open_frame(DATA / "raw/canon_d30.CRW")
        assert (frame.size, frame.balance_source, frame.exif.iso, frame.exif.focal_mm) == (
            (2160, 1440),
            "daylight",
            100,
            100,
        )
        assert frame.exif.taken == datetime(2002, 11, 24, 15, 11, 22)

    def test_a_lossy_dng_agrees_with_libraw(self):
        with rawpy.imread(str(path := DATA / "raw/canon_6d_lossy.dng")) as raw:
            theirs = raw.postprocess(
                use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(1, 1), output_bps=16
            )
        assert np.abs(developed(path) - theirs / 65535).mean() < 1e-3

    def test_a_jpeg_xl_dng(self):
        with pytest.raises(UnreadableError, match="JPEG XL"):
            open_frame(DATA / "raw/nikon_z9_lossy.dng")
