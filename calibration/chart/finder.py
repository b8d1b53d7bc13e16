"""Finding charts: likely places at every scale, a lattice in each, a placement on the lattice, and verification."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from twinshot.calibration.chart.extent import WholeChart, whole_chart
from twinshot.calibration.chart.lattices import find_lattices
from twinshot.calibration.chart.layouts import CORNER_PATCHES, GRID, LAYOUTS, OUTLINE
from twinshot.calibration.chart.placement import best_placement, through_corners
from twinshot.calibration.chart.saliency import likely_places
from twinshot.calibration.chart.verification import Chart, verify
from twinshot.calibration.colour_science import import_colour
from twinshot.calibration.geometry import project, scaling
from twinshot.core.images import halve, shrink
from twinshot.core.workers import parallel_map

_PLACES = (48, 32, 16)  # For the finest level, the next, and each of the rest.
_FURTHER_TRIES = 8
_PAGE_REACH = (1.5, 7)  # In patches: how far across and down from a chart its second page can lie.
_WORTH_VERIFYING = 0.42
_SMALLEST_LEVEL = 12
_SECOND_OPINION_WIDTH = 1440


class _Place(NamedTuple):
    """Where a chart might be, in the pixels of one level of the pyramid."""

    level: int
    x: float
    y: float
    covariance: np.ndarray


def find_charts(image: np.ndarray, *, quick: bool = False) -> list[WholeChart]:
    """Every chart in (height, width, 3) 8-bit sRGB pixels, the largest first.

    A `quick` search tries as hard for the first chart. After each chart, it tries only the few likeliest other places.
    """
    pyramid = _build_pyramid(image)
    return _whole(pyramid, _search(pyramid, quick=quick))


def whole_charts(image: np.ndarray, charts: list[Chart]) -> list[WholeChart]:
    """As `find_charts`, for charts that were found in another way."""
    return _whole(_build_pyramid(image), charts) if charts else []


def _whole(pyramid: list[np.ndarray], charts: list[Chart]) -> list[WholeChart]:
    charts = sorted(charts, key=lambda chart: -chart.pitch_px)
    return [whole_chart(pyramid, chart, [other for other in charts if other is not chart]) for chart in charts]


def _build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    pyramid = [np.ascontiguousarray(image)]
    while min(pyramid[-1].shape[:2]) >= 2 * _SMALLEST_LEVEL:
        pyramid.append(halve(pyramid[-1]))
    return pyramid


def _search(pyramid: list[np.ndarray], *, quick: bool) -> list[Chart]:
    levels = range(len(pyramid) - 1)
    by_level = parallel_map(lambda level: likely_places(pyramid[level + 1], _PLACES[min(level, 2)]), levels)
    queue = [_Place(level, *place) for level, places in enumerate(by_level) for place in places]
    queue = _likeliest_first(queue)
    found: list[Chart] = []
    while (chart := _next_chart(pyramid, queue, found, _FURTHER_TRIES if quick and found else len(queue))) is not None:
        found.append(chart)
        if quick:
            queue = _beside(chart, queue)
    return found


def _next_chart(pyramid: list[np.ndarray], queue: list[_Place], known: list[Chart], tries: int) -> Chart | None:
    """Take up to `tries` places from the front of the queue, until one holds a chart that is not `known`."""
    for _ in range(min(tries, len(queue))):
        level, x, y, covariance = queue.pop(0)
        placement = best_placement(pyramid[level], find_lattices(pyramid[level], x, y, covariance))
        if placement is None or placement[0] < _WORTH_VERIFYING:
            continue
        candidate = Chart(placement[1], scaling(2**level) @ placement[2], placement[0])
        is_known = any(chart.covers(*candidate.centres.mean(axis=0)) for chart in known)
        if not is_known and (chart := verify(pyramid, candidate)):
            return chart
    return None


def _likeliest_first(places: list[_Place]) -> list[_Place]:
    """The places with the most varied colours first, whatever their level."""
    covariances = np.array([place.covariance for place in places]).reshape(-1, 3, 3)
    # The power lets contrast count only a little, so that a chart in the shade still ranks high.
    variety = np.linalg.det(covariances) / (np.trace(covariances, axis1=1, axis2=2) + 3) ** 2.5
    return [places[index] for index in np.argsort(-variety, kind="stable")]


def _beside(chart: Chart, places: list[_Place]) -> list[_Place]:
    """The places that are not on `chart`. A few far ones go first, or its second page would use up all the tries."""
    points = np.array([((place.x + 0.5) * 2**place.level, (place.y + 0.5) * 2**place.level) for place in places])
    on_chart = project(np.linalg.inv(chart.homography), points.reshape(-1, 2))
    beyond = np.maximum(OUTLINE[0] - on_chart, on_chart - OUTLINE[2])
    far = np.flatnonzero((beyond > _PAGE_REACH).any(axis=1))[: _FURTHER_TRIES // 2]
    return [places[index] for index in dict.fromkeys([*far, *np.flatnonzero((beyond > 0.25).any(axis=1))])]


def charts_at(image: np.ndarray, corners: np.ndarray) -> list[WholeChart]:
    """The chart at four (x, y) points that the user gave, or an empty list. It is read even within a larger grid."""
    chart = _chart_near(image, corners, by_hand=True)
    return [
        replace(found, name=found.name or found.chart.layout) for found in whole_charts(image, [chart] if chart else [])
    ]


def _chart_near(image: np.ndarray, quadrilateral: np.ndarray, *, by_hand: bool = False) -> Chart | None:
    """The chart whose corner patches, or outer corners, are near four (x, y) points given in any order.

    Points given `by_hand` need less evidence, since the user vouches that a chart is there.
    """
    around = quadrilateral - quadrilateral.mean(axis=0)
    clockwise = quadrilateral[np.argsort(np.arctan2(around[:, 1], around[:, 0]))]
    pyramid = _build_pyramid(image)
    inset = project(np.linalg.inv(through_corners(OUTLINE + 0.1 * np.sign(OUTLINE - 1))), GRID[CORNER_PATCHES])
    charts = []
    for turn in range(4):
        homography = through_corners(np.roll(clockwise, turn, axis=0))
        for pose in (homography, through_corners(project(homography, inset))):
            charts += [verify(pyramid, Chart(layout, pose, 0), by_hand=by_hand) for layout in LAYOUTS]
    return max(filter(None, charts), key=lambda chart: chart.fit, default=None)


def second_opinion(image: np.ndarray) -> list[Chart]:
    """Charts among the candidates of colour-checker-detection, which takes a second or two. They are verified too."""
    segmenter_default = import_colour("colour_checker_detection.detection").segmenter_default
    # It would turn a portrait picture and resize any, without saying how; given its own size it does neither.
    portrait = image.shape[0] > image.shape[1]
    working = shrink(np.ascontiguousarray(image.swapaxes(0, 1)) if portrait else image, _SECOND_OPINION_WIDTH)
    with np.errstate(all="ignore"):
        rectangles = segmenter_default(
            working / np.float32(255), apply_cctf_encoding=False, working_width=working.shape[1]
        )
    to_image = scaling(max(image.shape) / working.shape[1])[[1, 0, 2] if portrait else [0, 1, 2]]
    charts = (_chart_near(image, project(to_image, np.asarray(corners, float))) for corners in rectangles)
    return list(filter(None, charts))
