"""The files that a release holds for one pair: its pictures, masks and Bayer planes."""

from pathlib import Path

import cv2
import numpy as np

from twinshot.calibration.framing import Framing
from twinshot.calibration.geometry import corners, project, scaling, translation
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.core.files import sha256, write_json
from twinshot.core.png import write_png
from twinshot.dataset.checks.subject import Subject

_CHART_MARGIN = 0.6  # In patches: the chart's frame and lettering are as easy to memorise as its colours.


def write_pair_files(
    folder: Path, subject: Subject, framing: Framing, target: np.ndarray, degraded: np.ndarray, chart: np.ndarray | None
) -> dict[str, str]:
    """Returns each file's SHA-256 by name. The names are the keys of `layout.PAIR_FILES`."""
    pictures = {"input": degraded, "target": target, "chart_mask": chart, "motion_mask": _motion_mask(subject, framing)}
    files = {name: write_png(folder / name, pixels) for name, pixels in pictures.items() if pixels is not None}
    if (
        subject.recipe.image.bayer_planes
        and isinstance(subject.target, BayerFrame)
        and isinstance(subject.input, BayerFrame)
    ):
        development = subject.calibration.development
        description = {"format": 1, "gains": development.gains.tolist(), "matrix": development.matrix.tolist()} | {
            "input": _write_planes(folder / "input_bayer", subject.input, framing.to_input, framing),
            "target": _write_planes(folder / "target_bayer", subject.target, framing.to_target, framing),
        }
        write_json(folder / "bayer_info", description)
        files |= {name: sha256(folder / name) for name in ("input_bayer", "target_bayer", "bayer_info")}
    return files


def chart_outline(subject: Subject) -> np.ndarray | None:
    """In the target's pixels."""
    reading = subject.calibration.reading
    return None if reading is None else reading.chart.outline(_CHART_MARGIN)


def chart_mask(subject: Subject, framing: Framing) -> np.ndarray | None:
    """255 on the chart, in released pixels; `None` if they show none."""
    if (outline := chart_outline(subject)) is None or subject.recipe.chart.handling == "crop":
        return None
    mask = np.zeros(framing.size[::-1], np.uint8)
    cv2.fillConvexPoly(mask, project(np.linalg.inv(framing.to_target), outline).round().astype(np.int32), (255,))
    return mask if cv2.hasNonZero(mask) else None


def _motion_mask(subject: Subject, framing: Framing) -> np.ndarray | None:
    if subject.motion_mask is None:
        return None
    to_released = np.linalg.inv(framing.to_input) @ subject.overlay.to_frame
    return cv2.warpAffine(subject.motion_mask * np.uint8(255), to_released[:2], framing.size, flags=cv2.INTER_NEAREST)


def _write_planes(path: Path, frame: BayerFrame, to_frame: np.ndarray, framing: Framing) -> dict[str, object]:
    """The sensor's values under the released area. They are never resampled, so a homography goes with them."""
    area = project(to_frame, corners(framing.size))
    left, top = np.maximum(np.floor(area.min(axis=0)), 0).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(area.max(axis=0)) + 2, frame.size).astype(int).tolist()
    # Beginning on a red site makes every file RGGB.
    red_y, red_x = frame.site_order()[0]
    left, top = left + (frame.left + left + red_x) % 2, top + (frame.top + top + red_y) % 2
    with path.open("wb") as file:
        np.save(file, frame.site_planes(range(left, right), range(top, bottom)))
    return {
        "black": [float(frame.black[site]) for site in frame.site_order()],
        "white": float(frame.white),
        "released_to_planes": (scaling(0.5) @ translation(-left, -top) @ to_frame).tolist(),
    }
