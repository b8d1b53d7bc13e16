"""Cards from the independent tool, held against its truth."""

import json
from pathlib import Path

import colour
import cv2
import numpy as np
import pytest
from skimage.registration import phase_cross_correlation

import twinshot
from twinshot.calibration.chart.layouts import published
from twinshot.calibration.geometry import distance_px, translation
from twinshot.core.images import read_image

from support import make_card, manifest, needs_shared, raised

pytestmark = needs_shared
FAULTS = [
    "bump",
    "lonely",
    "truncated",
    "twin",
    "reversed",
    "series",
    "closing",
    "settings",
    "drift",
    "nochart",
    "motion",
]


@pytest.fixture(scope="module", params=[10, 21], ids=["classic", "spyder24"])
def built(request, tmp_path_factory):
    """The truth by fault, the result and the release."""
    folder = tmp_path_factory.mktemp("sony")
    faults = [f"--fault={number}:{fault}" for number, fault in enumerate(FAULTS, 1)]
    truth = make_card(folder / "card", "--small", "--scenes", 12, "--seed", request.param, *faults)
    result = twinshot.build(folder / "card", folder / "out", baseline=False)
    return {scene["fault"]: scene | {"id": scene["target"][:-4]} for scene in truth}, result, folder / "out"


def test_every_good_pair_is_released_with_the_right_roles(built):
    truth, result, release = built
    good = [scene for fault, scene in truth.items() if fault not in ("lonely", "truncated", "settings")]
    expected = {(scene[role], scene["target"]) for scene in good for role in scene if role.startswith("input")}
    assert {
        (Path(row.input_source).name, Path(row.target_source).name) for row in manifest(release).itertuples()
    } == expected
    assert {(Path(entry.name).stem, entry.check) for entry in result.left_out} == {
        (truth["lonely"]["id"], "unpaired"),
        (truth["truncated"]["id"], "unreadable"),
        (truth["settings"]["id"], "settings"),
    }


def test_each_fault_is_found_on_its_pair_and_nowhere_else(built):
    truth, result, _ = built
    checks = {
        "bump": "misaligned",
        "settings": "settings",
        "drift": "light_drift",
        "nochart": "chart",
        "motion": "motion",
    }
    assert raised(result.findings) == {
        ("unreadable", truth["truncated"]["id"]),
        ("unpaired",),
        *((check, truth[fault]["id"]) for fault, check in checks.items()),
    }
    (drift,) = (finding for finding in result.findings if finding.ids == (truth["drift"]["id"],))
    assert drift.severity == "warning"  # It is only inferred from the haze.
    assert drift.value == pytest.approx(-0.5, abs=0.1)


def test_twins_and_series_share_a_split(built):
    truth, _, release = built
    rows, series = manifest(release), truth["series"]["id"]
    for ids in ([truth[None]["id"], truth["twin"]["id"]], [series, f"{series}-2", f"{series}-3"]):
        assert len(rows.loc[ids, ["scene", "split"]].drop_duplicates()) == 1
    assert rows.scene.nunique() == 8


def test_the_homography_is_the_true_one(built):
    truth, _, release = built
    pairs = {pair["id"]: pair for pair in json.loads((release / "qa/qa.json").read_text())["pairs"]}
    for scene in (scene for scene in truth.values() if scene["id"] in pairs and scene["fault"] != "truncated"):
        true = translation(-8, -12) @ scene["homography"] @ translation(8, 12)
        assert distance_px(np.array(pairs[scene["id"]]["homography"]), true, (1808, 1192)) < 0.03


def test_released_pairs_are_aligned_by_an_independent_measure(built):
    _, _, release = built
    window = np.outer(np.hanning(256), np.hanning(256))
    for row in manifest(release).itertuples():
        greens = (read_image(release / name)[..., 1] / 255 for name in (row.target, row.input))
        lights = (colour.cctf_decoding(green).astype(np.float32) for green in greens)
        bands = [cv2.GaussianBlur(light, (0, 0), 1) - cv2.GaussianBlur(light, (0, 0), 3) for light in lights]
        tiles = [np.s_[top : top + 256, left : left + 256] for top in (50, 450, 850) for left in (20, 500, 1000, 1450)]
        tiles = sorted(tiles, key=lambda tile: np.median(np.abs(bands[1][tile])))[-5:]  # The least hazy.
        bands = [band / np.sqrt(cv2.blur(band**2, (31, 31)) + 1e-8) for band in bands]
        shifts = [
            phase_cross_correlation(*(band[tile] * window for band in bands), upsample_factor=200, normalization=None)[
                0
            ]
            for tile in tiles
        ]
        assert np.median(np.linalg.norm(shifts, axis=1)) < 0.05, row.Index


def test_the_released_chart_has_its_reference_colours(built):
    truth, _, release = built
    d50 = colour.CCS_ILLUMINANTS["CIE 1931 2 Degree Standard Observer"]["D50"]
    reference = published(truth[None]["layout"])
    for row in manifest(release).query("balance == 'chart'").itertuples():
        pixels = read_image(release / row.target)
        (chart,) = twinshot.find_charts(pixels)
        centres = np.round([chart.patches[name] for name in reference.names]).astype(int)
        linear = np.array(
            [colour.cctf_decoding(pixels[y - 3 : y + 4, x - 3 : x + 4] / 255).mean(axis=(0, 1)) for x, y in centres]
        )
        xyz = colour.sRGB_to_XYZ(linear, d50, "Bradford", apply_cctf_decoding=False)
        xyz *= colour.Lab_to_XYZ(reference.lab, d50)[20:22, 1].sum() / xyz[20:22, 1].sum()
        assert colour.delta_E(colour.XYZ_to_Lab(xyz, d50), reference.lab).mean() < 0.8
        mask = read_image(release / row.chart_mask)[..., 0]
        assert mask[centres[:, 1], centres[:, 0]].all()
        # The centres span 5 × 3 patches, and the mask 7.2 × 5.2.
        assert (mask > 0).sum() < 2.7 * cv2.contourArea(cv2.convexHull(centres.astype(np.int32)))


def test_a_pair_without_a_chart_is_balanced_as_shot_and_says_so(built):
    truth, result, release = built
    assert manifest(release).query("balance == 'as-shot'").index.tolist() == [truth["nochart"]["id"]]
    assert any(truth["nochart"]["id"] in remark and "as-shot" in remark for remark in result.remarks)


def test_the_motion_mask_covers_the_object(built):
    truth, _, release = built
    mask = read_image(release / manifest(release).motion_mask[truth["motion"]["id"]])[..., 0] > 0
    assert mask[680:840, 570:630].all()
    assert mask.mean() < 0.04
