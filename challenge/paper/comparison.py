"""The grid of input, methods and target, with enlarged crops."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from statistics import fmean

import cv2
import numpy as np
from matplotlib.patches import Rectangle

from twinshot.challenge.entries import UNPROCESSED, Entry
from twinshot.challenge.pairs import ScoredPair, TargetSet
from twinshot.challenge.paper.benchmark import Benchmark, TrackBenchmark
from twinshot.challenge.paper.dataset_exhibits import cell_height, shortened, show
from twinshot.challenge.paper.exhibits import COLUMN_IN, PAGE_IN, Exhibits
from twinshot.challenge.paper.facts import spread
from twinshot.challenge.results import convert
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.images import read_image, shrink, to_grey
from twinshot.dataset.findings import Box

Choices = Mapping[str, Box | None]
"""The pairs to show, by id, each with its crop if the user gave one."""

_PAIRS, _METHODS = 3, 6
_ENLARGEMENT, _SHOWN_SIDE, _SEARCH_SIDE = 5, 480, 400
_TALLEST_IN = 7.6
_FRAME = "#ffd400"


def parse_choices(texts: Sequence[str], known: TargetSet) -> Choices:
    """From "ID" or "ID:X,Y,W,H", in the target's pixels. Raises `TwinshotError`."""
    pairs, choices = {pair.id: pair for pair in known.pairs}, dict[str, Box | None]()
    for text in texts:
        found = re.fullmatch(r"(.+):(\d{1,6}),(\d{1,6}),(\d{1,6}),(\d{1,6})", text)
        name = found[1] if found else text
        if name not in pairs:
            raise TwinshotError(
                f"--show {text} names no scored pair. Give ID or ID:X,Y,W,H, with an id such as {some_of(list(pairs))}."
            )
        choices[name] = None
        if found:
            left, top, width, height = choices[name] = int(found[2]), int(found[3]), int(found[4]), int(found[5])
            size = known.size_of(pairs[name])
            if not (0 < width <= size[0] - left and 0 < height <= size[1] - top):
                raise TwinshotError(f"The crop in --show {text} is not inside the picture of {size[0]}×{size[1]}.")
    return choices


def draw_comparison(benchmark: Benchmark, track: TrackBenchmark, choices: Choices, exhibits: Exhibits) -> None:
    """One figure for every three pairs."""
    known, ranked = benchmark.task.known, [row.name for row in track.rows if row.name != UNPROCESSED]
    labels, pairs = [UNPROCESSED, *ranked[:_METHODS]], {pair.id: pair for pair in known.pairs}
    psnr = {label: {image.id: image.values["psnr"] or 0 for image in track.images[label]} for label in track.images}
    if ids := [name for name in choices if name in psnr[UNPROCESSED]]:
        rule = "The authors chose the pairs."
    else:
        ids = spread(sorted(psnr[UNPROCESSED], key=lambda name: fmean(psnr[m][name] for m in ranked)), _PAIRS)
        rule = "From the top, the pairs are the medians of the lowest, middle and highest third by mean PSNR."
        rule = rule if len(ids) < len(track.pictures) else "All pairs are shown."
    by_rule = "where the input has lost the most detail, away from masks."
    if not (given := [name for name in ids if choices.get(name)]):
        rule += f" Each crop is {by_rule}"
    else:
        rule += f" They chose the crop of {', '.join(given)}." + f" Any other is {by_rule}" * (len(given) < len(ids))
    where = f"the {benchmark.split} split" + (f" of track {track.track}" if track.track else "")
    caption = f"Results on {where}, with each picture's PSNR. {rule}"
    caption += f" Only the best {_METHODS} methods are shown." * (len(ranked) > _METHODS)
    caption += " The linear pictures are shown in sRGB." * (known.encoding == "linear")

    targets = {name: convert(known.read_target(pairs[name]), known.encoding, 8, "srgb") for name in ids}
    boxes = {name: choices.get(name) or _telling_crop(known, pairs[name], targets[name]) for name in ids}
    columns = []
    for method in map(benchmark.methods.__getitem__, labels):
        answered = [pairs[image.id] for image in method.scores.images]
        with Entry(method.label, "ranked", method.results).opened(known, answered) as (results, _):
            columns.append({name: _views(results.shown(pairs[name]), boxes[name]) for name in ids})
    columns.append({name: _views(targets[name], boxes[name]) for name in ids})

    is_wide = len(columns) > 3
    width = ((PAGE_IN if is_wide else COLUMN_IN) - 0.2) / len(columns) - 0.03
    titles = [
        textwrap.fill(shortened(title, int(45 * width)), int(17 * width)) for title in ("Input", *labels[1:], "Target")
    ]
    for number, first in enumerate(range(0, len(ids), _PAIRS), 1):
        shown = ids[first : first + _PAIRS]
        heights = [cell_height([view.shape[1::-1]], width) for name in shown for view in columns[0][name]]
        height = min(
            sum(heights) + 0.23 * len(shown) + 0.12 * max(len(title.splitlines()) for title in titles), _TALLEST_IN
        )
        file = f"comparison{track.suffix}" + (f"-{number}" if first else "")
        with exhibits.figure(file, caption, "targets", height, wide=is_wide) as figure:
            grid = figure.subplots(len(heights), len(columns), squeeze=False, height_ratios=heights)
            for row, name in enumerate(shown):
                (left, top, wide, high), size = boxes[name], known.size_of(pairs[name])
                grid[2 * row, 0].set_ylabel(shortened(name, 14), labelpad=2)
                for (above, below), views, title in zip(grid[2 * row : 2 * row + 2].T, columns, titles, strict=True):
                    show(above, views[name][0], "" if row else title, extent=(0, size[0], size[1], 0))
                    above.add_patch(Rectangle((left, top), wide, high, fill=False, edgecolor=_FRAME, linewidth=0.7))
                    show(below, views[name][1])
                for axes, label in zip(grid[2 * row + 1], labels, strict=False):
                    axes.set_xlabel(f"{psnr[label][name]:.2f} dB", labelpad=2.5)


def _views(pixels: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The whole picture, reduced, and the crop with its own pixels."""
    left, top, width, height = box
    return shrink(pixels, _SHOWN_SIDE), pixels[top : top + height, left : left + width].copy()


def _telling_crop(known: TargetSet, pair: ScoredPair, target: np.ndarray) -> Box:
    """It depends on no method's result, so that it favours none."""
    degraded = convert(known.read_input(pair), known.encoding, 8, "srgb")
    greys = (to_grey(pixels).astype(np.float32) for pixels in (target, degraded))
    clean, found = (np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 2)) for grey in greys)
    lost = clean - found
    for path in pair.masks.values():
        lost[read_image(path)[..., 0] > 0] = -255
    size, small = np.array(target.shape[1::-1]), shrink(lost, _SEARCH_SIDE)
    crop = size // _ENLARGEMENT
    columns, rows = np.maximum(np.array(small.shape[::-1]) // _ENLARGEMENT, 1)
    total = cv2.integral(small, sdepth=cv2.CV_64F)
    sums = total[rows:, columns:] - total[:-rows, columns:] - total[rows:, :-columns] + total[:-rows, :-columns]
    corner = np.array(np.unravel_index(sums.argmax(), sums.shape)[::-1]) * size // small.shape[::-1]
    (left, top), (width, height) = np.minimum(corner, size - crop).tolist(), crop.tolist()
    return left, top, width, height
