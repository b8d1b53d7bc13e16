"""The figures and tables that describe the dataset. Their pictures are of training pairs only."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from twinshot.baseline.pairs import read_pair
from twinshot.calibration.haze import TileFit, to_linear
from twinshot.calibration.panel.pictures import draw_psf
from twinshot.challenge.paper.exhibits import COLUMN_IN, INKS, Exhibits, Number, Text
from twinshot.challenge.paper.facts import Facts
from twinshot.core.images import shrink
from twinshot.core.transfer import recode
from twinshot.dataset.release.release import ReleasedPair

_ACROSS, _SHOWN_SIDE, _MAP_SIDE = 3, 480, 800
_CHANNELS = {"Red": "#d55e00", "Green": "#009e73", "Blue": "#0072b2"}
_TALLEST = 1.2  # A picture's cell, as its height over its width.


def describe_dataset(facts: Facts, exhibits: Exhibits) -> None:
    """Write those for which the release has data."""
    _statistics_table(facts, exhibits, "statistics", "split and track", lambda p: {"split": p.split, "track": p.track})
    if facts.release.credits:
        _statistics_table(
            facts, exhibits, "sources", "source and split", lambda p: {"source": p.source, "split": p.split}
        )
    if examples := facts.examples(2 * _ACROSS):
        _gallery(facts, exhibits, examples)
    _statistics_figure(facts, exhibits)
    if any(panel for _, panel in facts.passes):
        _panels(facts, exhibits)
    elif examples:
        _maps(facts, exhibits)
    _colour(facts, exhibits)


def show(axes: Axes, pixels: np.ndarray, title: str = "", **options: Any) -> Any:
    """Draw a picture without ticks or a frame, and return matplotlib's image."""
    axes.set(xticks=[], yticks=[], title=title, frame_on=False)
    return axes.imshow(pixels, **options)


def cell_height(sizes: Sequence[tuple[int, int]], width_in: float) -> float:
    """The height in inches of a cell that holds pictures of these widths and heights."""
    return width_in * min(max(height / width for width, height in sizes), _TALLEST)


def shortened(text: str, length: int) -> str:
    """The text on one line, without its middle if it is longer than `length`."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _shown(facts: Facts, pair: ReleasedPair, side: int = _SHOWN_SIDE) -> list[np.ndarray]:
    return [shrink(recode(pixels, facts.release.encoding, 8, "srgb"), side) for pixels in read_pair(pair)]


def _gallery(facts: Facts, exhibits: Exhibits, pairs: Sequence[ReleasedPair]) -> None:
    bands = [pairs[first : first + _ACROSS] for first in range(0, len(pairs), _ACROSS)]
    height = len(bands) * (2 * cell_height([pair.size for pair in pairs], (COLUMN_IN - 0.22) / _ACROSS) + 0.2)
    leading = facts.varying([pair.id for pair in facts.release.pairs if pair.split == "train"])[:1]
    caption = "Training pairs, at even steps through " + (
        f"the training set as sorted by track and by severity ({leading[0].title})." if leading else "the training set."
    )
    if len({pair.track for pair in facts.release.pairs}) == 1:
        caption = caption.replace("by track and ", "")
    caption += " The linear pictures are shown in sRGB." * (facts.release.encoding == "linear")
    with exhibits.figure("gallery", caption, "nothing", height) as figure:
        grid = figure.subplots(2 * len(bands), _ACROSS, squeeze=False)
        for axes in grid.flat:
            axes.set(xticks=[], yticks=[], frame_on=False)
        for row, band in enumerate(bands):
            grid[2 * row, 0].set_ylabel("Input", labelpad=2)
            grid[2 * row + 1, 0].set_ylabel("Target", labelpad=2)
            for column, pair in enumerate(band):
                degraded, target = _shown(facts, pair)
                show(grid[2 * row, column], degraded, shortened(pair.id, 17))
                show(grid[2 * row + 1, column], target)


def _maps(facts: Facts, exhibits: Exhibits) -> None:
    pairs, profile = facts.examples(_ACROSS), facts.release.recipe.profile
    caption = (
        "Maps of the degradation in training pairs: the share of the target's local contrast that the input has lost"
    )
    caption += "." if profile.is_veil else ", beyond its change of brightness."
    height = 2 * cell_height([pair.size for pair in pairs], (COLUMN_IN - 0.55) / len(pairs)) + 0.25
    with exhibits.figure("maps", caption, "nothing", height) as figure:
        grid = figure.subplots(2, len(pairs), squeeze=False)
        for (above, below), pair in zip(grid.T, pairs, strict=True):
            degraded, target = _shown(facts, pair, _MAP_SIDE)
            fit = TileFit.of(to_linear(target), to_linear(degraded), np.ones(target.shape[:2], bool))
            gain = 1 if profile.is_veil else max(fit.input_mean.mean() / (fit.target_mean.mean() + 1e-9), 1e-6)
            extent = show(above, shrink(degraded, _SHOWN_SIDE), shortened(pair.id, 15)).get_extent()
            image = show(below, 1 - (fit.smooth_slope() / gain).clip(0, 1), vmin=0, vmax=1, extent=extent)
        figure.colorbar(image, ax=grid, label=profile.map_caption, pad=0.015, fraction=0.05, aspect=25)


def _statistics_table(
    facts: Facts, exhibits: Exhibits, name: str, words: str, key: Callable[[ReleasedPair], dict[str, str]]
) -> None:
    release, groups = facts.release, dict[tuple[str, ...], list[ReleasedPair]]()
    for pair in sorted(release.pairs, key=lambda pair: key(pair).get("source", "")):
        groups.setdefault(tuple(key(pair).values()), []).append(pair)
    labels, figures = list(key(release.pairs[0])), release.recipe.profile.figures
    everything = ("all", *[""] * (len(labels) - 1))
    rows = [
        dict(zip(labels, group, strict=True))
        | {"pairs": len(pairs), "scenes": len({pair.scene for pair in pairs})}
        | {figure.name: _mean([facts.value(pair.id, figure.name) for pair in pairs]) for figure in figures}
        | {"licence": release.credits[group[0]].licence if "source" in labels and group[0] in release.credits else None}
        for group, pairs in (groups | {everything: release.pairs}).items()
    ]
    columns: list[tuple[str, Any]] = [(label.title(), Text(label)) for label in labels]
    columns += [("Pairs", Number("pairs")), ("Scenes", Number("scenes"))]
    columns += [(figure.title, Number(figure.name, figure.decimals)) for figure in figures]
    words = words if any(pair.track for pair in release.pairs) else words.removesuffix(" and track")
    has_figures = any(rows[-1][figure.name] is not None for figure in figures)
    caption = f"The dataset by {words}" + (", with mean measures of the degradation." if has_figures else ".")
    wide = "source" in labels
    exhibits.table(name, caption, "measurements", rows, [*columns, ("Licence", Text("licence"))], wide=wide)


def _mean(values: Sequence[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return fmean(measured) if measured else None


def _statistics_figure(facts: Facts, exhibits: Exhibits) -> None:
    pairs = facts.release.pairs
    if not (figures := facts.varying([pair.id for pair in pairs])[:2]):
        return
    groups = {
        pair.split: [other for other in pairs if other.split == pair.split]
        for pair in {p.split: p for p in pairs}.values()
    }
    rows: dict[str, list[ReleasedPair]] = {str(split): inside for split, inside in groups.items()}
    for kind in ("track", "source"):
        if len(names := dict.fromkeys(getattr(pair, kind) for pair in pairs)) > 1:
            rows |= {f"{kind} {name}": [pair for pair in pairs if getattr(pair, kind) == name] for name in names}
    caption = "Measures of the degradation. Each dot is a pair, and each bar is a mean."
    with exhibits.figure("statistics", caption, "measurements", 0.45 + 0.27 * len(rows)) as figure:
        for axes, measure in zip(figure.subplots(1, len(figures), sharey=True, squeeze=False)[0], figures, strict=True):
            values = {name: [facts.value(pair.id, measure.name) for pair in inside] for name, inside in rows.items()}
            _strips(axes, values, measure.title)
        figure.get_layout_engine().set(wspace=0.06)  # type: ignore[union-attr,call-arg]


def _strips(axes: Axes, groups: dict[str, list[float | None]], title: str) -> None:
    for place, values in enumerate(groups.values()):
        if measured := [value for value in values if value is not None]:
            offsets = np.random.default_rng(0).uniform(-0.25, 0.25, len(measured))
            axes.scatter(measured, place + offsets, s=6, color=INKS[0], alpha=0.6, linewidths=0)
            axes.vlines(fmean(measured), place - 0.38, place + 0.38, color="black", linewidth=1)
    axes.set_yticks(range(len(groups)), [shortened(name, 20) for name in groups])
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel=title)
    axes.locator_params(axis="x", nbins=4)


def _panels(facts: Facts, exhibits: Exhibits) -> None:
    panels = [(report.track, report.panel, panel) for report, panel in facts.passes if panel and report.panel]
    caption = (
        "The measured point-spread function of each panel, in red, green and blue. The scale is logarithmic, and "
        "covers three decades."
    )
    with exhibits.figure("psf", caption, "nothing", (COLUMN_IN - 0.4) / max(len(panels), 2) + 0.45) as figure:
        for axes, (track, _, panel) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            reach = len(panel.psf) / 2
            axes.imshow(draw_psf(panel), extent=(-reach, reach, reach, -reach))
            axes.set(title=shortened(track, 20), xlabel="Pixels")
    caption = "The measured modulation transfer function of each panel, across the picture and down it."
    with exhibits.figure("mtf", caption, "nothing", 1.75) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (track, measured, _) in zip(row, panels, strict=True):
            for curves, style in ((measured.mtf_across, "-"), (measured.mtf_down, ":")):
                for curve, ink in zip(np.reshape(curves, (-1, 3)).T, _CHANNELS.values(), strict=True):
                    axes.plot(measured.frequencies, curve, style, color=ink)
            axes.set(title=shortened(track, 20), xlabel="Cycles per pixel", ylim=(0, 1.05))
        row[0].set_ylabel("MTF")
        keys = [Line2D([], [], color=ink, label=name) for name, ink in _CHANNELS.items()]
        keys += [Line2D([], [], color="0.3", ls=style, label=name) for name, style in (("Across", "-"), ("Down", ":"))]
        figure.legend(handles=keys, loc="outside lower center", ncols=5, columnspacing=1, handlelength=1.4)
        figure.get_layout_engine().set(wspace=0.06)  # type: ignore[union-attr,call-arg]
    rows = [
        {"track": track, "exposure_ratio": measured.exposure_ratio}
        | {f"transmission_{name.lower()}": share for name, share in zip(_CHANNELS, measured.transmission, strict=True)}
        for track, measured, _ in panels
    ]
    columns: list[tuple[str, Any]] = [(name, Number(f"transmission_{name.lower()}", 3)) for name in _CHANNELS]
    columns = [("Panel", Text("track")), *columns, ("Exposure ratio", Number("exposure_ratio", 1))]
    caption = "The share of light that each panel lets through, and its exposure over that of the targets."
    exhibits.table("panels", caption, "nothing", rows, columns)


def _colour(facts: Facts, exhibits: Exhibits) -> None:
    groups: dict[str, list[dict[str, Any]]] = {}
    for report, _ in facts.passes:
        if report.colour and report.colour.delta_e is not None and report.colour.patches:
            groups["on the screen"] = [vars(report.colour)]
    for pair in facts.release.pairs if not groups else ():
        if reading := facts.colour(pair.id):
            groups.setdefault(pair.split, []).append(reading)
    if not groups:
        return
    errors = {name: [reading["delta_e"] for reading in readings] for name, readings in groups.items()}
    rows = [
        {"charts_in": name, "charts": len(own), "mean_ciede2000": fmean(own), "worst_ciede2000": max(own)}
        for name, own in errors.items()
    ]
    columns: list[tuple[str, Any]] = [("Charts", Text("charts_in")), ("Number", Number("charts"))]
    columns += [("Mean", Number("mean_ciede2000", 1)), ("Worst", Number("worst_ciede2000", 1))]
    discloses: Any = "measurements" if groups.keys() & {"val", "test"} else "nothing"
    caption = "Colour accuracy of the targets: each chart's mean CIEDE2000 from its reference values, exposure apart."
    exhibits.table("colour", caption, discloses, rows, columns)
    if not (public := groups.get("train") or groups.get("on the screen")):
        return
    typical = sorted(public, key=lambda reading: reading["delta_e"])[len(public) // 2]
    which = "The chart of median accuracy in the training targets" if "train" in groups else "The chart on the screen"
    caption = (
        f"{which}, with a mean CIEDE2000 of {typical['delta_e']:.1f}. Each patch has its reference colour, with the "
        "recorded colour in its middle."
    )
    with exhibits.figure("colour", caption, "nothing", 0.27 * -(-len(typical["patches"]) // 12) + 0.05) as figure:
        axes = figure.subplots()
        for place, (_, seen, wanted) in enumerate(typical["patches"]):
            row, column = divmod(place, 12)
            axes.add_patch(
                Rectangle((column + 0.03, row + 0.03), 0.94, 0.94, facecolor=wanted, edgecolor="0.6", lw=0.2)
            )
            axes.add_patch(Rectangle((column + 0.25, row + 0.25), 0.5, 0.5, facecolor=seen))
        axes.set(xlim=(0, 12), ylim=(row + 1, 0), aspect=1, xticks=[], yticks=[], frame_on=False)
