"""Chart finding on real photographs and on rendered charts pasted into them, beside colour-checker-detection.

usage: python benchmarks/charts.py [RENDERED_COUNT [SEED]]
"""

import json
import sys
import warnings
from collections import Counter

import cv2
import numpy as np

import twinshot
from twinshot.acquisition.simulated.scenery import add_haze, chart_pose, paste_chart
from twinshot.calibration.chart.layouts import GRID, LAYOUTS
from twinshot.calibration.chart.reading import read_chart
from twinshot.calibration.frame import RgbFrame
from twinshot.calibration.geometry import project
from twinshot.core.images import read_image
from twinshot.core.transfer import linear_to_srgb, srgb_to_linear

from harness import DATA, best_of, real_pairs

SCENES = [*sorted(DATA.glob("photos/*")), DATA / "charts/none_leaves.jpg"]


def rendered(rng):
    """A photograph with a chart in it, the layout, the patch centres, and the conditions."""
    scene = srgb_to_linear(read_image(SCENES[rng.integers(len(SCENES))]) / np.float32(255)).astype(np.float32)
    size = np.array(scene.shape[1::-1])
    pitch = np.exp(rng.uniform(np.log(7), np.log(size.min() / 8.5)))
    tilt, layout = rng.uniform(0, 45), LAYOUTS[rng.integers(2)]
    pose = chart_pose(
        rng.uniform(4.2 * pitch, size - 4.2 * pitch), pitch, rng.uniform(0, 360), tilt, rng.uniform(0, 180)
    )
    paste_chart(scene, layout, pose, rng.uniform(0.3, 1.1), rng.uniform(0.72, 0.9))
    centres, covered = project(pose, GRID), rng.choice([0, 0, 1, 2, 3])
    for centre in centres[rng.choice(24, covered, replace=False)]:
        cv2.circle(scene, centre.astype(int).tolist(), int(0.5 * pitch), rng.uniform(0, 0.5, 3).tolist(), -1)
    haze, cast = rng.choice([0, rng.uniform(0.5, 1.8)]), np.exp(-np.abs(rng.normal(0, 0.6, 3))).clip(0.15)
    scene = cv2.GaussianBlur(
        add_haze(rng, scene, haze) * cast.astype(np.float32), (0, 0), rng.uniform(0.3, 0.4 + 0.08 * pitch)
    )
    noisy = linear_to_srgb(scene.clip(0, 1)) * 255 + rng.standard_normal(scene.shape, np.float32) * rng.uniform(0, 4)
    _, jpeg = cv2.imencode(
        ".jpg", noisy.clip(0, 255).astype(np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(60, 98))]
    )
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), layout, centres, (pitch, tilt, covered, haze)


def outcome(charts, layout, truth):
    """`truth` holds centres by patch name or number."""

    def is_right(chart):
        centres = chart.patches | dict(enumerate(chart.patches.values()))
        misses = [np.hypot(*np.subtract(centres[patch], xy)) for patch, xy in truth.items()]
        return chart.layout == layout and max(misses) < chart.reading.chart.pitch_px / 3

    return "wrong" if not all(map(is_right, charts)) else "right" if charts or not layout else "missed"


def labelled():
    with warnings.catch_warnings(action="ignore"):
        from colour_checker_detection import detect_colour_checkers_segmentation as peer

    outcomes, times = Counter(), []
    for name, label in json.loads((DATA / "chart_labels.json").read_text()).items():
        pixels, corners = read_image(DATA / name), {key: xy for key, xy in (label or {}).items() if key != "layout"}
        (ours, charts), (theirs, _) = (
            best_of(2, twinshot.find_charts, pixels),
            best_of(1, peer, srgb_to_linear(pixels / np.float32(255))),
        )
        outcomes[outcome(charts, label and label["layout"], corners) if label or not charts else "wrong"] += 1
        times.append((ours, theirs, pixels.size / 3e6))
    ours, theirs, _ = np.median(times, axis=0)
    print(f"Labelled photographs: {dict(outcomes)}; median {ours:.3f} s, peer {theirs:.2f} s: {theirs / ours:.0f}×")
    print("Largest, {2:.0f} MP: {0:.2f} s, peer {1:.2f} s".format(*max(times, key=lambda entry: entry[2])))


def covered_patches(rng):
    """Lay three discs cut from a real leaf, one at a time, on the chart of each clear haze frame."""
    leaf, counts = read_image(DATA / "charts-hard/pcv_partial.png")[:330, :600], Counter()
    circle = np.column_stack([np.cos(angles := np.linspace(0, 2 * np.pi, 40)), np.sin(angles)])
    for target, _ in real_pairs():
        pixels = read_image(target)
        for found in twinshot.find_charts(pixels):
            chart, reference = found.reading.chart, found.reading.reference
            for _ in range(3):
                centre, radius = rng.uniform(-0.8, (5.8, 3.8)), rng.uniform(0.6, 1.7)
                disc = project(chart.homography, centre + radius * circle).round().astype(np.int32)
                under = cv2.fillConvexPoly(np.zeros(pixels.shape[:2], np.uint8), disc, 1)[..., None] > 0
                tinted = cv2.resize(leaf, pixels.shape[1::-1]) * rng.uniform(0.4, 1.3) * rng.uniform(0.8, 1.2, 3)
                frame = RgbFrame(np.where(under, tinted.clip(0, 255), pixels).astype(np.uint8))
                faults = read_chart(frame, chart, reference).faults
                for name, distance in zip(reference.names, np.hypot(*(GRID - centre).T) - radius, strict=True):
                    if distance < -0.15 or (distance > 0.4 and name not in found.reading.faults):
                        counts["covered" if distance < 0 else "free", name in faults] += 1
    for kind in ("covered", "free"):
        print(f"Patches {kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]} have a fault")


if __name__ == "__main__":
    labelled()
    covered_patches(np.random.default_rng(0))
    for role, paths in zip(("clear", "hazy"), zip(*real_pairs(), strict=True), strict=True):
        layouts = Counter(" ".join(chart.layout for chart in twinshot.find_charts(path)) or "none" for path in paths)
        print(f"Half-size haze datasets, {role} frames: {dict(layouts)}")
    count, seed = (int(value) for value in (*sys.argv[1:], *["400", "0"][len(sys.argv) - 1 :]))
    results = {"under 10 px": Counter(), "10 px or more": Counter()}
    for number in range(count):
        pixels, layout, centres, conditions = rendered(np.random.default_rng([seed, number]))
        result = outcome(twinshot.find_charts(pixels), layout, dict(enumerate(centres)))
        results["under 10 px" if conditions[0] < 10 else "10 px or more"][result] += 1
    for pitch, outcomes in results.items():
        print(f"Rendered, patches {pitch} apart: {dict(outcomes)}")
