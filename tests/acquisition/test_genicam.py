"""Acquisition against the producer that comes with Harvesters, and settings against a real GenApi node map."""

from pathlib import Path

import genicam
import numpy as np
import pytest
from genicam import genapi

import twinshot
from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.genicam import encode_frame
from twinshot.acquisition.cameras.genicam_features import CameraFeatures
from twinshot.acquisition.session import Session
from twinshot.calibration.frame import NATIVE
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.light import samples
from twinshot.calibration.panel.optics import toled
from twinshot.core.exif import Exif
from twinshot.core.png import write_png

from support import encoded, manifest, raised, scene

PRODUCER = Path(genicam.__file__).with_name("viky.cti")


def node_map():
    def choice(name, *entries, locked_by=None):
        lock = f"<pIsLocked>{locked_by}</pIsLocked>" if locked_by else ""
        listed = "".join(f'<EnumEntry Name="{entry}"><Value>{n}</Value></EnumEntry>' for n, entry in enumerate(entries))
        return f'<Enumeration Name="{name}">{lock}{listed}<Value>0</Value></Enumeration>'

    def number(name, value, low, high):
        return f'<Float Name="{name}"><Value>{value}</Value><Min>{low}</Min><Max>{high}</Max></Float>'

    nodes = [
        choice("ExposureAuto", "Continuous", "Off"),
        choice("GainAuto", "Continuous", "Off"),
        choice("PixelFormat", "Mono8", "RGB8", "BayerRG8", "BayerRG12p", "BayerRG16"),
        choice("TriggerSource", "Line0", "Software", locked_by="TriggerMode"),
        choice("AcquisitionFrameRateAuto", "Continuous", "Off"),
        '<Boolean Name="AcquisitionFrameRateEnabled"><Value>1</Value></Boolean>',
        choice("TriggerMode", "Off", "On"),
        '<Integer Name="Fired"><Value>0</Value></Integer>',
        '<Command Name="TriggerSoftware"><pValue>Fired</pValue><CommandValue>1</CommandValue></Command>',
        number("ExposureTime", 5000, 20, 2e6),
        number("Gain", 3, 0, 24.1),
        number("Gamma", 2.2, 0.5, 4),
    ]
    guid = "00000000-0000-0000-0000-000000000000"
    nodes_map = genapi.NodeMap()
    nodes_map.load_xml_from_string(
        '<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" ModelName="Test" VendorName="Test" '
        'StandardNameSpace="None" SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" '
        f'MajorVersion="1" MinorVersion="0" SubMinorVersion="0" ProductGuid="{guid}" VersionGuid="{guid}">'
        f'<Category Name="Root"/>{"".join(nodes)}</RegisterDescription>'
    )
    return nodes_map


def test_features_are_made_manual_and_set_within_their_limits():
    features = CameraFeatures(nodes := node_map())
    features.make_manual()
    assert (nodes.ExposureAuto.value, nodes.GainAuto.value, nodes.Gamma.value) == ("Off", "Off", 1)
    assert nodes.PixelFormat.value == "BayerRG16" and features.is_triggered
    features.trigger()
    assert nodes.Fired.value == 1
    assert features.apply(Exposure(0.125, None, 200)).matches(Exposure(0.125, None, 200))
    assert (nodes.ExposureTime.value, nodes.Gain.value) == pytest.approx((125_000, 6.02), abs=0.01)
    assert features.apply(Exposure(30, None, 12_800)).matches(Exposure(2, None, 1600))


def test_a_trigger_that_was_left_on_is_taken_over_and_then_restored():
    first, second = CameraFeatures(nodes := node_map()), CameraFeatures(nodes)
    nodes.TriggerMode.value = "On"
    assert not genapi.is_writable(nodes.TriggerSource)
    first.make_manual()
    assert first.is_triggered
    assert (nodes.AcquisitionFrameRateAuto.value, nodes.AcquisitionFrameRateEnabled.value) == ("Off", False)
    second.make_manual(first)  # As after a lost connection.
    second.restore_trigger()
    assert (nodes.TriggerSource.value, nodes.TriggerMode.value) == ("Line0", "On")


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_libraw_reads_a_bayer_frame_with_its_colours_and_settings(tmp_path, order):
    tile = np.array([{"R": 3000, "G": 2000, "B": 500}[colour] for colour in order], np.uint16).reshape(2, 2)
    name, data = encode_frame(np.tile(tile, (32, 48))[..., None], f"Bayer{order[:2]}12", Exif(shutter_s=0.125, iso=200))
    (tmp_path / name).write_bytes(data)
    frame = open_frame(tmp_path / name)
    assert frame.planes(NATIVE).mean(axis=(1, 2)) / 16 == pytest.approx([3000, 2000, 500], rel=0.01)
    assert (frame.exif.shutter_s, frame.exif.iso) == (0.125, 200)


def test_a_frame_comes_from_the_bundled_producer():
    found = {entry.subject: entry for entry in twinshot.doctor(camera=str(PRODUCER), shoot=True)}
    assert found["shot"].state == "ok" and found["shot"].message.startswith("PNG of ")


@pytest.mark.parametrize(
    ("camera", "words"), [(f"{PRODUCER}#nothing", "finds only"), ("missing.cti", "does not exist")]
)
def test_a_missing_producer_or_camera_is_named(cli, camera, words):
    assert words in cli("doctor", "--camera", camera, "--shoot", status=1).stdout


@pytest.mark.parametrize("kind", ["BayerRG12", "RGB12"])
def test_a_monitor_session_of_such_frames_becomes_a_release(tmp_path, monkeypatch, kind):
    """The bundled producer cannot see a monitor, so the simulated sensor's values are stored as this driver would."""
    store = Session.store

    def store_converted(session, files, *arguments, **label):
        values, black, white = samples(frame := open_frame(files[0]))
        light = ((values - black) / (white - black)).clip(0, 1)[..., None]
        if "Bayer" not in kind:
            light = np.moveaxis(frame.planes(NATIVE) / 65535, 0, -1)
        exif = Exif(model="Flea", shutter_s=frame.exif.shutter_s, iso=frame.exif.iso)
        name, data = encode_frame((light * 4095).round(), kind, exif)
        files[0].unlink()
        (converted := files[0].with_suffix(Path(name).suffix)).write_bytes(data)
        return store(session, [converted], *arguments, **label)

    monkeypatch.setattr(Session, "store", store_converted)
    for seed in range(3):
        write_png(tmp_path / f"content/{seed}.png", encoded(scene(seed, (640, 360))))
    changes = {"size": (480, 240), "burst": 2, "settle_s": 0}
    options = {"panels": ["toled"], "camera": "sim", "simulation": {"size": (624, 400)}, "changes": changes}
    recorded = twinshot.capture_monitor(tmp_path / "session", tmp_path / "content", **options)
    assert recorded.passes[1].panel.transmission == pytest.approx(toled().transmission, rel=0.03)
    built = twinshot.build(tmp_path / "session", tmp_path / "release", baseline=False)
    assert not raised(built.findings) and manifest(built.release).shift_px.astype(float).max() < 0.05
