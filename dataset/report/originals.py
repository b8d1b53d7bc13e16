"""Original files as a page may show them: developed, and black where a person has redacted them."""

from collections.abc import Iterable, Sequence

import numpy as np

from twinshot.calibration.frame import Development, Frame, RgbFrame
from twinshot.calibration.geometry import Size
from twinshot.core.naming import Role
from twinshot.dataset.decisions.decision import DIGEST_LENGTH, Decision
from twinshot.dataset.findings import Box
from twinshot.dataset.report.record import Row


def redacted_boxes(row: Row, role: Role, decisions: Iterable[Decision]) -> list[Box]:
    """What is redacted in one frame of a pair, or in a lone file, in that file's pixels.

    A box that was drawn on the pair's other file counts too, since the frames show one place.
    """
    digests = {side: row.get(f"{side}_sha256", "")[:DIGEST_LENGTH] for side in ("input", "target")}
    boxes = []
    for decision in decisions:
        if decision.action == "redact" and decision.box:
            for pictures in decision.pictures:
                drawn = dict(zip(pictures, (decision.box, decision.target_box or decision.box), strict=True))
                shared = [drawn[digest] for digest in (digests[role], *digests.values()) if digest and digest in drawn]
                boxes += shared[:1]
    return boxes


def unturning(size: Sequence[int], turns: int) -> tuple[Size, list[list[int]]]:
    """The size of a frame after 0 to 3 clockwise quarter turns, and the 3×3 matrix from its new pixels to its old."""
    width, height = size
    matrices = [
        [[1, 0, 0], [0, 1, 0]],
        [[0, 1, 0], [-1, 0, height - 1]],
        [[-1, 0, width - 1], [0, -1, height - 1]],
        [[0, -1, width - 1], [1, 0, 0]],
    ]
    return (height, width) if turns % 2 else (width, height), [*matrices[turns], [0, 0, 1]]


def visible(frame: Frame, development: Development | None, boxes: Sequence[Box], step: int = 1) -> RgbFrame:
    """The frame in 8-bit sRGB, reduced by `step`, with `boxes` black. By default it is developed as shot."""
    development = development or frame.as_shot
    pixels = np.array(frame.pixels(development) if step == 1 else frame.preview(development, step))
    for left, top, width, height in boxes:
        pixels[max(top, 0) // step : -(-(top + height) // step), max(left, 0) // step : -(-(left + width) // step)] = 0
    return RgbFrame(pixels)
