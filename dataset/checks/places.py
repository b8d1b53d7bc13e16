"""Where in the frame a finding is."""

import cv2
import numpy as np

from twinshot.calibration.geometry import project
from twinshot.dataset.findings import Box

_MOST_BOXES = 12


def box_around(points: np.ndarray) -> Box:
    """The smallest box of whole pixels around (n, 2) points, with no negative corner."""
    low, high = np.floor(points.min(axis=0) + 0.501).clip(0), np.ceil(points.max(axis=0) + 0.499)
    return int(low[0]), int(low[1]), max(int(high[0] - low[0]), 1), max(int(high[1] - low[1]), 1)


def boxes_in_frame(mask: np.ndarray, to_frame: np.ndarray) -> tuple[Box, ...]:
    """Around the largest parts of a boolean mask. `to_frame` (3×3) leads from its pixels to the frame's."""
    stats = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
    parts = stats[np.argsort(-stats[:, cv2.CC_STAT_AREA], kind="stable")[:_MOST_BOXES]]
    return tuple(
        box_around(project(to_frame, np.array([part[:2], part[:2] + part[2:4]]) - 0.5))
        for part in parts
        if part[cv2.CC_STAT_AREA] >= 0.02 * parts[0, cv2.CC_STAT_AREA]
    )
