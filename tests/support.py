"""Made-up pictures, and ways to read results, that several test modules use."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from twinshot.acquisition.simulated.scenery import add_haze, chart_pose, park, paste_chart
from twinshot.core.png import write_png
from twinshot.core.transfer import linear_to_srgb

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED = REPOSITORY.parent / "shared"
DATA = SHARED / "data"
needs_shared = pytest.mark.skipif(not DATA.is_dir(), reason="the real photographs in ../shared are absent")


@cache
def _park(seed, size):
    return park(np.random.default_rng(seed), size)


def scene(seed, size=(400, 300), chart=None):
    """Linear light. `chart` is a layout, drawn at `pose_in(size)`."""
    light = _park(seed, size).copy()
    if chart:
        paste_chart(light, chart, pose_in(size), light=0.7)
    return light


def pose_in(size):
    return chart_pose(np.multiply(size, (0.6, 0.8)), size[0] / 28, 5)


def hazy(light, seed=0, density=1.5):
    return add_haze(np.random.default_rng([seed, 1]), light, density)


def encoded(light, bits=8):
    return (linear_to_srgb(light.clip(0, 1)) * (2**bits - 1)).round().astype(f"uint{bits}")


def warped(image, homography):
    size = image.shape[1::-1]
    return cv2.warpPerspective(image, homography, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def rotation(size, degrees, scale=1):
    return np.vstack([cv2.getRotationMatrix2D(np.divide(size, 2), degrees, scale), [0, 0, 1]])


def write_pair(folder, name, target, degraded=None):
    """From linear light; by default the input is the target under haze."""
    write_png(folder / f"{name}_GT.png", encoded(target))
    write_png(folder / f"{name}_hazy.png", encoded(hazy(target) if degraded is None else degraded))


def write_pairs(folder, seeds):
    for seed in seeds:
        write_pair(folder, f"{seed:02}", scene(seed), hazy(scene(seed), seed))
    return folder


def make_card(card, *options):
    """A Sony card from the independent tool. Returns its truth."""
    subprocess.run(
        [sys.executable, "-B", SHARED / "tools/make_card.py", card, *map(str, options)], check=True, capture_output=True
    )
    return json.loads(Path(f"{card}.truth.json").read_text())


def manifest(release):
    """Every split's rows as text, indexed by id."""
    tables = {
        split: pd.read_csv(release / f"manifests/{split}.csv", dtype=str, keep_default_na=False)
        for split in ("train", "val", "test")
    }
    return pd.concat(table.assign(split=split) for split, table in tables.items()).set_index("id")


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def raised(findings, *severities):
    """Check and ids of the findings with these severities; by default errors and warnings."""
    return {
        (finding.check, *finding.ids)
        for finding in findings
        if finding.severity in (severities or ("error", "warning"))
    }
