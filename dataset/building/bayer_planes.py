"""The sensor's own values under a released pair. They are never resampled, so their geometry goes with them."""

from pathlib import Path

import numpy as np

from twinshot.calibration.geometry import Size, corners, project, scaling, translation
from twinshot.calibration.monitor.view import ScreenView
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.core.files import sha256, write_json
from twinshot.dataset.findings import Box
from twinshot.dataset.processing.editing import boxes_of
from twinshot.dataset.processing.rendering import CheckedPair, Rendering


def write_bayer_planes(folder: Path, pair: CheckedPair, rendering: Rendering) -> dict[str, str]:
    """Returns each file's SHA-256 by manifest column. Nothing is written unless both frames are mosaics."""
    monitor, framing, edits = pair.monitor, rendering.framing, pair.edits.edits
    target, degraded = monitor.originals if monitor else (pair.aligned.target, pair.aligned.input)
    if (
        not (isinstance(target, BayerFrame) and isinstance(degraded, BayerFrame))
        or edits.input_turns
        or edits.target_turns
    ):
        return {}
    development = monitor.views[0].development if monitor else pair.aligned.calibration.development
    description: dict[str, object] = {
        "format": 1,
        "gains": development.gains.tolist(),
        "matrix": development.matrix.tolist(),
    }
    sides = ("input", degraded, framing.to_input, 1), ("target", target, framing.to_target, 0)
    for role, frame, to_frame, index in sides:
        view = (monitor.views[index], monitor.size) if monitor else None
        description[role] = _write(folder / f"{role}_bayer", frame, to_frame, view, rendering)
    write_json(folder / "bayer_info", description)
    return {name: sha256(folder / name) for name in ("input_bayer", "target_bayer", "bayer_info")}


def _write(
    path: Path, frame: BayerFrame, to_frame: np.ndarray, view: tuple[ScreenView, Size] | None, rendering: Rendering
) -> dict[str, object]:
    """With a `view`, `to_frame` leads only as far as the rectified picture of that size."""

    def on_sensor(box: Box) -> np.ndarray:
        ends = corners(box[2:]) + box[:2]
        points = project(to_frame, np.linspace(ends, np.roll(ends, 1, axis=0), 9).reshape(-1, 2))
        return view[0].see(points, view[1]) if view else points

    area = on_sensor((0, 0, *rendering.framing.size))
    left, top = np.maximum(np.floor(area.min(axis=0)), 0).astype(int).tolist()
    right, bottom = np.minimum(np.ceil(area.max(axis=0)) + 2, frame.size).astype(int).tolist()
    # Beginning on a red site makes every file RGGB.
    red_y, red_x = frame.site_order()[0]
    left, top = left + (frame.left + left + red_x) % 2, top + (frame.top + top + red_y) % 2
    planes = np.array(frame.site_planes(range(left, right), range(top, bottom)))
    for box in boxes_of(rendering.masks["redaction_mask"]) if "redaction_mask" in rendering.masks else ():
        hidden = (on_sensor(box) - (left, top)) / 2
        # The planes reach a little beyond the released picture, and a redaction at its edge must too.
        (x0, y0), (x1, y1) = (hidden.min(axis=0) - 2).clip(0).astype(int), (hidden.max(axis=0) + 3).clip(0).astype(int)
        planes[:, y0:y1, x0:x1] = 0
    with path.open("wb") as file:
        np.save(file, planes)
    to_planes = scaling(0.5) @ translation(-left, -top)
    levels = {"black": [float(frame.black[site]) for site in frame.site_order()], "white": float(frame.white)}
    if view is None:
        return {**levels, "released_to_planes": (to_planes @ to_frame).tolist()}
    lens = view[0].sighting.lens
    centre = project(to_planes, np.array(lens.centre)).tolist()
    return {
        **levels,
        "released_to_planes": (to_planes @ lens.homography @ view[0].screen.from_grid(view[1]) @ to_frame).tolist(),
        "distortion": {"centre": centre, "radius": lens.radius_px / 2, "radial": lens.radial},
    }
