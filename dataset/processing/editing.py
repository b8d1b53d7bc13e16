"""Turning frames, and placing a decision's boxes in the pictures made from them."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import Size, project
from twinshot.calibration.miniature import Miniature
from twinshot.core.naming import Role
from twinshot.dataset.decisions.edits import Edits
from twinshot.dataset.findings import Box
from twinshot.dataset.processing.scale import with_pixels

_FILTER_REACH_PX = 3


def turned(frame: Frame, turns: int) -> tuple[Frame, np.ndarray]:
    """The frame after clockwise quarter turns, and the 3×3 matrix from its old pixels to its new ones."""
    matrix, (width, height) = np.eye(3), frame.size
    if not turns % 4:
        return frame, matrix
    for _ in range(turns % 4):
        matrix, width, height = np.array([[0, -1, height - 1], [1, 0, 0], [0, 0, 1]]) @ matrix, height, width
    return with_pixels(frame, lambda pixels: np.rot90(pixels, -turns)), matrix


def moved_box(box: Box, matrix: np.ndarray) -> Box:
    """The smallest box of whole pixels around `box` after a 3×3 transform."""
    left, top, width, height = box
    edges = project(matrix, np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (width, height) + np.array([left, top]) - 0.5)
    low, high = np.floor(edges.min(axis=0) + 0.501), np.ceil(edges.max(axis=0) + 0.499)
    return int(low[0]), int(low[1]), int(high[0] - low[0]), int(high[1] - low[1])


def boxes_of(mask: np.ndarray) -> list[Box]:
    """The box around each connected part of a uint8 mask."""
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask)
    return [(left, top, width, height) for left, top, width, height, _ in stats[1:].tolist()]


def _area(box: Box, margin: int = 0) -> tuple[slice, slice]:
    left, top, width, height = box
    rows = slice(max(top - margin, 0), max(top + height + margin, 0))
    return rows, slice(max(left - margin, 0), max(left + width + margin, 0))


@dataclass(frozen=True, eq=False)
class PlacedEdits:
    """A pair's edits, with the way from each original file's pixels to its turned frame's."""

    edits: Edits
    to_frame: dict[Role, np.ndarray]

    @property
    def crop(self) -> Box | None:
        """In the turned input's pixels."""
        return self.edits.crop and moved_box(self.edits.crop, self.to_frame["input"])

    def redacted(self, size: Size, to_input: np.ndarray, to_target: np.ndarray) -> np.ndarray | None:
        """255 on the redacted pixels of a picture that the two matrices map to the frames; `None` if it has none."""
        if not self.edits.redactions:
            return None
        mask = np.zeros(size[::-1], np.uint8)
        # Resampling spreads a pixel into its neighbours.
        is_copied = all(
            np.allclose(matrix, matrix.round(), atol=1e-9) and matrix[0, 0] == 1 for matrix in (to_input, to_target)
        )
        margin = 0 if is_copied else round(_FILTER_REACH_PX / min(to_input[0, 0], 1))
        for role, box in self.edits.redactions:
            to_picture = np.linalg.inv(to_input if role == "input" else to_target) @ self.to_frame[role]
            mask[_area(moved_box(box, to_picture), margin)] = 255
        return mask if mask.any() else None

    def visible(self, miniature: Miniature) -> np.ndarray:
        """A miniature's pixels, black where the pair is redacted or cropped away."""
        pixels = miniature.pixels
        if self.crop:
            pixels, kept = np.zeros_like(pixels), _area(moved_box(self.crop, np.linalg.inv(miniature.to_frame)))
            pixels[kept] = miniature.pixels[kept]
        mask = self.redacted(pixels.shape[1::-1], miniature.to_frame, miniature.to_frame)
        return pixels if mask is None else pixels * (mask == 0)[..., None]
