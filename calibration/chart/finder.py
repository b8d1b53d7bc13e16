"""Finding charts: likely places at every scale, a lattice in each, a placement on the lattice, and verification."""

import warnings
from collections.abc import Iterator

import numpy as np

from twinshot.calibration.chart.lattices import find_lattices
from twinshot.calibration.chart.layouts import CORNER_PATCHES, GRID, LAYOUTS, OUTLINE
from twinshot.calibration.chart.placement import best_placement, through_corners
from twinshot.calibration.chart.saliency import likely_places
from twinshot.calibration.chart.verification import Chart, verify
from twinshot.calibration.geometry import project, scaling
from twinshot.core.images import halve, shrink
from twinshot.core.workers import parallel_map

_PLACES = (48, 32, 16)  # For the finest level, the next, and each of the rest.
_FIRST_TRIES = 3
_WORTH_VERIFYING = 0.42
_SMALLEST_LEVEL = 12
_SECOND_OPINION_WIDTH = 1440


def find_charts(image: np.ndarray) -> list[Chart]:
    """Every ColorChecker Classic and SpyderCheckr 24 in 8-bit sRGB pixels, the largest first."""
    return sorted(_charts(build_pyramid(image)), key=lambda chart: -chart.pitch_px)


def find_chart(image: np.ndarray) -> Chart | None:
    """As `find_charts`, but stop at the first."""
    return next(_charts(build_pyramid(image)), None)


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    pyramid = [np.ascontiguousarray(image)]
    while min(pyramid[-1].shape[:2]) >= 2 * _SMALLEST_LEVEL:
        pyramid.append(halve(pyramid[-1]))
    return pyramid


def _charts(pyramid: list[np.ndarray]) -> Iterator[Chart]:
    levels = range(len(pyramid) - 1)
    places = parallel_map(lambda level: likely_places(pyramid[level + 1], _PLACES[min(level, 2)]), levels)
    queue = [(level, rank, place) for level, ranked in enumerate(places) for rank, place in enumerate(ranked)]
    # A chart is usually among the first few places of its level, so those of all levels go first.
    queue.sort(key=lambda entry: (entry[1] >= _FIRST_TRIES, -entry[0], entry[1]))
    found: list[Chart] = []

    def is_known(point: np.ndarray) -> bool:
        return any(chart.covers(*point) for chart in found)

    for level, _, (x, y, covariance) in queue:
        to_image = scaling(2**level)
        placement = best_placement(pyramid[level], find_lattices(pyramid[level], x, y, covariance))
        if placement is None or placement[0] < _WORTH_VERIFYING:
            continue
        candidate = Chart(placement[1], to_image @ placement[2], placement[0])
        if not is_known(candidate.centres.mean(axis=0)) and (chart := verify(pyramid, candidate)):
            found.append(chart)
            yield chart


def chart_near(image: np.ndarray, quadrilateral: np.ndarray, *, by_hand: bool = False) -> Chart | None:
    """The chart whose corner patches, or outer corners, are near four (x, y) points given in any order.

    Points given `by_hand` need less evidence, since the user vouches that a chart is there.
    """
    around = quadrilateral - quadrilateral.mean(axis=0)
    clockwise = quadrilateral[np.argsort(np.arctan2(around[:, 1], around[:, 0]))]
    pyramid = build_pyramid(image)
    inset = project(np.linalg.inv(through_corners(OUTLINE + 0.1 * np.sign(OUTLINE - 1))), GRID[CORNER_PATCHES])
    charts = []
    for turn in range(4):
        homography = through_corners(np.roll(clockwise, turn, axis=0))
        for pose in (homography, through_corners(project(homography, inset))):
            charts += [verify(pyramid, Chart(layout, pose, 0), by_hand=by_hand) for layout in LAYOUTS]
    return max(filter(None, charts), key=lambda chart: chart.fit, default=None)


def second_opinion(image: np.ndarray) -> list[Chart]:
    """Charts among the candidates of colour-checker-detection, which takes a second or two. They are verified too."""
    # On import, colour-science warns that Matplotlib is absent and changes how NumPy prints.
    warnings.filterwarnings("ignore", message=".*related API features are not available")
    with np.printoptions():
        from colour_checker_detection.detection import segmenter_default

    # It would turn a portrait picture and resize any, without saying how; given its own size it does neither.
    portrait = image.shape[0] > image.shape[1]
    working = shrink(np.ascontiguousarray(image.swapaxes(0, 1)) if portrait else image, _SECOND_OPINION_WIDTH)
    with np.errstate(all="ignore"):
        rectangles = segmenter_default(
            working / np.float32(255), apply_cctf_encoding=False, working_width=working.shape[1]
        )
    to_image = scaling(max(image.shape) / working.shape[1])[[1, 0, 2] if portrait else [0, 1, 2]]
    charts = (chart_near(image, project(to_image, np.asarray(corners, float))) for corners in rectangles)
    return list(filter(None, charts))
