"""What else belongs to a chart: the second page of a folding one, or the rest of a larger grid.

Both show as patches beyond the 24 that were found: flat squares with the chart's dark frame on all four sides. Their
colours are not compared with anything, since they differ between editions and are often clipped.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import COLUMNS, GRID, ROWS, Layout
from twinshot.calibration.chart.settling import CELL
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.geometry import project, scaling

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in chart coordinates."""

_VIEW: Box = (-7, -9, 12, 12)
_TO_VIEW = np.array([[CELL, 0, -_VIEW[0] * CELL], [0, CELL, -_VIEW[1] * CELL], [0, 0, 1]], float)
_VIEW_SIZE = int((_VIEW[2] - _VIEW[0]) * CELL), int((_VIEW[3] - _VIEW[1]) * CELL)
_MIN_PAGE_SHARE = 0.45  # Dark patches cannot be told from the frame, and a hand may cover others.
_MIN_ROW_SHARE = 0.4
_MIN_SIDES = 3  # Another chart or a fence may continue the grid on one side or two.
_GRID_MARGIN = 1.5  # From the last patches' centres.


@dataclass(frozen=True, eq=False)
class _Folding:
    """A chart in a case with two pages. Places are in the chart coordinates of the first page, with the case flat."""

    name: str
    hinge_y: float
    patches: np.ndarray
    """(count, 2) centres on the second page."""
    first_page: Box
    second_page: Box


def _rows(left: float, right: float, count: int, *heights: float) -> np.ndarray:
    return np.array(list(product(np.linspace(left, right, count), heights)))


# Measured on photographs of each.
_FOLDING: dict[Layout, _Folding] = {
    "spyder24": _Folding(
        "spyder48", 4.13, _rows(0, 5, 6, 5.26, 6.26, 7.26, 8.26), (-1.5, -1.1, 6.5, 4.3), (-1.6, 3.9, 6.6, 9.5)
    ),
    "classic": _Folding(
        "classic",  # The Passport, whose first page is a ColorChecker Classic.
        -1.38,
        np.vstack([_rows(-0.6, 5.5, 8, -5.72, -2.7), _rows(0.33, 4.6, 5, -4.75, -3.7)]),
        (-1.9, -1.6, 6.9, 4.6),
        (-2.0, -7.4, 7.0, -1.2),
    ),
}


@dataclass(frozen=True, eq=False)
class WholeChart:
    """The object of which a grid of 24 patches is a part."""

    chart: Chart
    name: str | None
    """A layout, or "spyder48". `None` for a chart that is masked but must not be read, such as a larger grid."""
    outlines: tuple[np.ndarray, ...]
    """The (4, 2) corners of each page, with a margin. Frame and lettering are as easy to memorise as the colours."""

    @staticmethod
    def single(chart: Chart) -> "WholeChart":
        """A chart that has only its 24 patches."""
        return WholeChart(chart, chart.layout, (chart.outline(0.6),))

    def moved(self, homography: np.ndarray) -> "WholeChart":
        """The same chart in another picture, given the homography to its pixels."""
        outlines = tuple(project(homography, outline) for outline in self.outlines)
        return WholeChart(self.chart.moved(homography), self.name, outlines)


def whole_chart(pyramid: list[np.ndarray], chart: Chart, others: list[Chart]) -> WholeChart:
    """Look around a verified chart in the 8-bit picture. The `others` are charts in their own right, and not pages."""
    level = int(np.clip(np.log2(chart.pitch_px / CELL), 0, len(pyramid) - 1))
    to_level = scaling(0.5**level) @ chart.homography @ np.linalg.inv(_TO_VIEW)
    view = cv2.warpPerspective(pyramid[level], to_level, _VIEW_SIZE, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    patches = _patch_map(view)
    for other in others:
        if (outline := _in_front(_TO_VIEW @ np.linalg.inv(chart.homography), other.outline())) is not None:
            cv2.fillConvexPoly(patches, outline.clip(-1e4, 1e4).astype(np.int32), (0,))

    if grid := _larger_grid(patches):
        return WholeChart(chart, None, (_outline(chart.homography, grid),))
    folding = _FOLDING[chart.layout]
    patches[int((-0.5 - _VIEW[1]) * CELL) : int((ROWS - 0.5 - _VIEW[1]) * CELL)] = 0  # The first page.
    if cv2.connectedComponents(patches)[0] <= _MIN_PAGE_SHARE * len(folding.patches):
        return WholeChart.single(chart)
    poses, places = _page_poses(chart.layout)
    # Blurring bridges the steps between poses, and still prefers the pose that hits the patches' middles.
    nearness = cv2.blur(patches.astype(np.float32), (3, 3)).ravel()[places]
    shares = np.where(nearness > 0, 0.8 + 0.2 * nearness, 0).mean(axis=1)
    if shares.max() < _MIN_PAGE_SHARE:
        return WholeChart.single(chart)
    # Several neighbouring poses fit equally well, and the truth lies in their middle.
    pose = poses[shares > 0.98 * shares.max()].mean(axis=0)
    pages = _outline(chart.homography, folding.first_page), _outline(chart.homography @ pose, folding.second_page)
    return WholeChart(chart, folding.name, pages)


def _in_front(homography: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """The mapped points, or `None` if they lie on both sides of the horizon."""
    depth = points @ homography[2, :2] + homography[2, 2]
    return project(homography, points) if depth.min() * depth.max() > 0 else None


def _outline(homography: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = box
    return project(homography, np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float))


def _at(points: np.ndarray) -> np.ndarray:
    """Indices into the flattened view, for (..., 2) chart coordinates."""
    x, y = np.moveaxis(project(_TO_VIEW, points).round().clip(0, np.array(_VIEW_SIZE) - 1).astype(np.int32), -1, 0)
    return y * _VIEW_SIZE[0] + x


def _patch_map(view: np.ndarray) -> np.ndarray:
    """1 where a patch has its middle, and else 0, in a rectified 8-bit RGB picture."""
    light = np.maximum(np.maximum(view[..., 0], view[..., 1]), view[..., 2])
    square, across, down = np.ones((3, 3), np.uint8), np.ones((1, 3), np.uint8), np.ones((3, 1), np.uint8)
    lowest, highest = cv2.erode(light, square).astype(np.int16), cv2.dilate(light, square)
    # A side is a line of three samples that is dark all along, and lies within five samples of the middle.
    upright, level = cv2.dilate(light, down), cv2.dilate(light, across)
    reach = np.ones((1, 6), np.uint8)
    sides = [cv2.erode(upright, reach, anchor=(end, 0)) for end in (0, 5)]
    sides += [cv2.erode(level, reach.T, anchor=(0, end)) for end in (0, 5)]
    frame = np.maximum.reduce(sides)
    depth = lowest - frame
    # The chart's own patches show how clear a patch is at this blur and in this light.
    own = _at(GRID)
    usual_depth, usual_frame = np.median(depth.ravel()[own]), np.percentile(frame.ravel()[own], 90)
    # Blur lightens the thin lines between pale patches, so they need to be only a part of the way to the frame.
    is_framed = (depth > max(0.15 * usual_depth, 2)) & (frame < usual_frame + 8 * depth)
    return (is_framed & (highest - lowest < 2 * depth)).astype(np.uint8)


def _larger_grid(patches: np.ndarray) -> Box | None:
    """The extent of a grid that goes on around the 24 patches, as that of a ColorChecker Digital SG does."""

    def goes_on(found: np.ndarray, box: list[int], side: int) -> bool:
        spans = [range(box[0], box[2] + 1), range(box[1], box[3] + 1)]
        line = box[side] + (1 if side > 1 else -1)
        spans[side % 2] = range(line, line + 1)
        return (
            abs(line) < abs(_VIEW[side]) and found[_at(np.array(list(product(*spans)), float))].mean() > _MIN_ROW_SHARE
        )

    box = [0, 0, COLUMNS - 1, ROWS - 1]
    if sum(goes_on(patches.ravel(), box, side) for side in range(4)) < _MIN_SIDES:
        return None
    nearby = cv2.dilate(patches, np.ones((5, 5), np.uint8)).ravel()  # Far from the 24, the grid is less certain.
    while sides := [side for side in range(4) if goes_on(nearby, box, side)]:
        for side in sides:
            box[side] += 1 if side > 1 else -1
    return box[0] - _GRID_MARGIN, box[1] - _GRID_MARGIN, box[2] + _GRID_MARGIN, box[3] + _GRID_MARGIN


@cache
def _page_poses(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """The ways in which a second page may appear, as (count, 3, 3) homographies, and where each puts its patches.

    Turning the page about its hinge shears it, shortens it and tapers it. Cases also differ in the hinge's width.
    """
    folding = _FOLDING[layout]
    ranges = (
        np.linspace(-0.5, 0.5, 15),
        np.linspace(0.6, 1.25, 12),
        np.linspace(-0.045, 0.045, 5),
        (-0.9, -0.6, -0.3, 0, 0.3),
    )
    shear, length, taper, gap = (values.ravel() for values in np.meshgrid(*ranges))
    outward = np.sign(folding.hinge_y)
    turns = np.tile(np.eye(3), (len(shear), 1, 1))
    turns[:, 0, 1], turns[:, 1, 1], turns[:, 2, 1], turns[:, 1, 2] = shear, length, taper, gap * outward
    from_hinge = np.array([[1, 0, 2.5], [0, 1, folding.hinge_y], [0, 0, 1]])
    poses = from_hinge @ turns @ np.linalg.inv(from_hinge)
    mapped = np.column_stack([folding.patches, np.ones(len(folding.patches))]) @ poses.swapaxes(1, 2)
    return poses, _at(mapped[..., :2] / mapped[..., 2:])
