"""Commands on single pictures."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import twinshot
from twinshot.cli.batch import Outcome, for_each_file, list_pictures, out_option, plan_outputs, refuse_overwriting
from twinshot.cli.options import PATH, corners_option, json_option, recipe_options
from twinshot.cli.output import say, say_json

if TYPE_CHECKING:
    import numpy as np

    from twinshot.calibration.calibrator import ColourReport
    from twinshot.core.recipe import Recipe
    from twinshot.pictures import Corners, FoundChart


@click.command()
@click.argument("raws", metavar="RAW...", type=PATH, nargs=-1, required=True)
@out_option
@click.option("--bits", type=click.Choice([8, 16]), help="[default: 8]")
@corners_option
@recipe_options
@json_option
def develop(
    raws: tuple[Path, ...], out: Path, bits: Any, corners: Corners | None, recipe: Recipe, as_json: bool
) -> None:
    """Develop RAW files to sRGB, each balanced on its chart if one is seen.

    Give files or folders. Each file is balanced by itself. Use `build` for pairs, whose frames must share one
    development.
    """
    outputs = plan_outputs("develop", raws, out)

    def one(raw: Path) -> Outcome:
        developed = twinshot.develop(raw, bits=bits, corners=corners, recipe=recipe)
        outputs[raw].write(developed.pixels)
        path, colour = outputs[raw].path, developed.colour
        how = {
            "chart": f"balanced on the {colour.layout} chart",
            "as-shot": "balanced as shot, with no chart used",
            "daylight": "balanced for daylight, since the file records no white balance and no chart was used",
            "unchanged": "no balance applied" if developed.conversion else "colours unchanged",
        }
        said = ", ".join(filter(None, [str(path), developed.conversion, how[colour.balance]])) + _figures(colour)
        return {"out": path, "conversion": developed.conversion, **vars(colour)}, said

    for_each_file(list(outputs), one, as_json)


@click.command()
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@corners_option
@click.option(
    "--expect", is_flag=True, help="If no chart is found, try colour-checker-detection's candidates too (slow)."
)
@click.option("--overlay", type=PATH, metavar="DIR", help="Draw what was found in DIR/STEM-chart.png.")
@recipe_options
@json_option
def chart(
    images: tuple[Path, ...], corners: Corners | None, expect: bool, overlay: Path | None, recipe: Recipe, as_json: bool
) -> None:
    """Find and read ColorChecker Classic and SpyderCheckr charts, in files or folders."""
    from twinshot.pictures import survey_charts

    overlays = plan_outputs("chart", images, overlay, "-chart.png") if overlay else {}

    def one(image: Path) -> Outcome:
        drawing = overlays[image].path if overlays else None
        charts, unread = survey_charts(image, corners=corners, expected=expect, overlay=drawing, recipe=recipe)
        lines = [f"{found.layout} at {_place(found.reading.chart.centres)}{_figures(found.colour)}" for found in charts]
        lines += [f"a larger chart of unknown layout at {_place(outline)}, not read" for outline in unread]
        return {"charts": list(map(_chart_json, charts)), "unread": unread}, "; ".join(lines) or "no chart"

    for_each_file(list(overlays or list_pictures(images)), one, as_json, failed={"charts": [], "unread": []})


def _place(points: np.ndarray) -> str:
    return "({:.0f}, {:.0f})".format(*points.mean(axis=0))


def _chart_json(found: FoundChart) -> dict[str, Any]:
    patches = {
        name: {"xy": xy, "linear_rgb": rgb, "fault": found.reading.faults.get(name)}
        for (name, xy), rgb in zip(found.patches.items(), found.reading.native.tolist(), strict=True)
    }
    figures = ("exposure_ev", "temperature_k", "delta_e", "camera_delta_e", "held_out_delta_e")
    placed = {"layout": found.layout, "patches": patches, "outlines": found.outlines}
    return placed | {name: getattr(found.colour, name) for name in figures}


def _figures(colour: ColourReport) -> str:
    formats = {
        "ΔE00 {:.1f}": colour.delta_e,
        "exposure {:+.2f} EV": colour.exposure_ev,
        "{:.0f} K": colour.temperature_k and round(colour.temperature_k, -1),
        f"{colour.matrix_source} matrix; a fitted one has held-out ΔE00 {{:.2f}}": colour.held_out_delta_e,
    }
    parts = [text.format(value) for text, value in formats.items() if value is not None]
    return "".join(f", {part}" for part in parts + [f"{name} {fault}" for name, fault in colour.faults.items()])


@click.command()
@click.argument("target", type=PATH)
@click.argument("degraded", metavar="INPUT", type=PATH)
@click.option("--map", "map_file", type=PATH, metavar="PNG", help="Draw the displacement that remains.")
@json_option
def align(target: Path, degraded: Path, map_file: Path | None, as_json: bool) -> None:
    """Find the homography from TARGET's pixels to INPUT's.

    The exit status is 1 if they cannot be registered.
    """
    from twinshot.core.png_output import PngOutput

    if output := map_file and PngOutput(map_file, "align"):
        refuse_overwriting((target, degraded), [output.path])
        output.check()
    found = twinshot.align(target, degraded)
    if found is None:
        say_json({"status": "failed", "homography": None}) if as_json else say(
            "Failed: the pictures are flat, unrelated or too far apart."
        )
        raise SystemExit(1)
    if output:
        from twinshot.calibration.registration.maps import residual_map

        output.write(residual_map(found, 1200))
    if as_json:
        say_json({"status": "ok", **found.to_json()})
    else:
        say(f"A {found.model} of {found.shift_px:.2f} ± {found.uncertainty_px:.3f} px:")
        for row in found.homography:
            say("".join(f"{value:18.9g}" for value in row))


COMMANDS = develop, chart, align
