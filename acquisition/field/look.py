"""The pictures and figures that the live page shows of the last frame."""

import cv2
import numpy as np

from twinshot.acquisition.field.board import Board
from twinshot.calibration.geometry import project, rescaled, scaling
from twinshot.calibration.registration.maps import colour_map
from twinshot.core.images import shrink
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.thumbnails import to_jpeg

_SIDE = 960
_BINS = 64


def draw_look(board: Board, target: CalibratedTarget, examination: Examination | None) -> None:
    clear = shrink(target.preview.pixels, _SIDE)
    size, scale = (clear.shape[1], clear.shape[0]), clear.shape[1] / target.frame.width
    pictures = {"clear": clear}
    if examination and (aligned := examination.aligned):
        moved = rescaled(aligned.registration.homography, scale)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        hazy = shrink(aligned.previews[1].pixels, _SIDE)
        pictures["hazy"] = cv2.warpPerspective(hazy, moved, size, None, flags, cv2.BORDER_REPLICATE)
        if (transmission := examination.result.maps.get("transmission")) is not None:
            pictures["map"] = colour_map(1 - transmission, (size[0] // 2, size[1] // 2))
    elif examination:
        pictures["hazy"] = cv2.resize(examination.miniature.pixels, size)

    chart, faults = target.calibration.chart, target.calibration.report.faults
    board.pictures = {name: to_jpeg(pixels, 80) for name, pixels in pictures.items()}
    board.look = {
        "serial": board.look.get("serial", 0) + 1,
        "size": size,
        "pictures": list(pictures),
        "outline": project(scaling(scale), chart.outline(0.4)).round(1).tolist() if chart else [],
        "patches": [
            {"x": x * scale, "y": y * scale, "faulty": name in faults}
            for name, (x, y) in (chart.patches if chart else {}).items()
        ],
        "histograms": {
            name: np.bincount(pixels[::2, ::2].max(axis=2).ravel() // (256 // _BINS), minlength=_BINS).tolist()
            for name, pixels in pictures.items()
            if name != "map"
        },
    }
