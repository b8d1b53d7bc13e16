"""The command that writes a dataset's paper."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.baseline.registry import MODELS, REFERENCE
from twinshot.cli.baseline import device_option
from twinshot.cli.challenge import measure_options
from twinshot.cli.options import PATH, json_option, workers_option
from twinshot.cli.output import say, say_json, shown_progress


def _named_paths(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for text in texts:
        name, _, place = (part.strip() for part in text.partition("="))
        if not (name and place) or name in paths:
            raise click.BadParameter(f"{text!r} is not NAME=DIR with a name of its own.")
        paths[name] = Path(place).expanduser()
    return paths


@click.command()
@click.argument("release", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help=f"{', '.join(MODELS)}, or any other that `baseline train` takes. May be repeated. "
    f"[default: {REFERENCE}, without --results]",
)
@click.option(
    "--results",
    multiple=True,
    metavar="NAME=DIR",
    callback=_named_paths,
    help="The results of a method that was run elsewhere. May be repeated.",
)
@click.option(
    "--encoder",
    "encoders",
    multiple=True,
    metavar="NAME=DIR",
    callback=_named_paths,
    help="The pretrained encoder of the model NAME, instead of its hub. May be repeated.",
)
@click.option("--steps", type=click.IntRange(1), metavar="N", help="For each training. [default: the recipe's]")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="Train for this long instead.")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The seed of the trainings. [default: the recipe's]")
@device_option
@click.option(
    "--split", type=click.Choice(["val", "test"]), help="The split to score. [default: test, if there is one]"
)
@click.option("--track", metavar="NAME", help="Only this track.")
@click.option(
    "--show",
    multiple=True,
    metavar="ID[:X,Y,W,H]",
    help="A pair for the grid of results, and its crop. May be repeated.",
)
@measure_options
@click.option("--creator", metavar="NAME", help="The author of the paper and of the dataset's BibTeX entry.")
@click.option("--url", metavar="ADDRESS", help="The dataset's home page.")
@click.option("--published", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="For the BibTeX entry.")
@workers_option
@json_option
def paper(release: Path, out: Path, published: datetime | None, as_json: bool, **options: Any) -> None:
    """Benchmark methods on a release, and write the figures, tables and main.tex of its paper.

    If interrupted, the same command goes on. A training that has finished is not repeated.
    """
    if options["steps"] and options["seconds"]:
        raise click.UsageError("Give --steps or --seconds, and not both.")
    with shown_progress() as progress:
        result = twinshot.paper(release, out, published=published and published.date(), progress=progress, **options)
    if as_json:
        say_json(result)
        return
    say(f"PSNR and SSIM on {result.split}{', of simulated data' if result.simulated else ''}:")
    for row in result.rows:
        track = f"{row['track']}: " if row["track"] else ""
        say(f"  {row['psnr']:6.2f}  {row['ssim']:.4f}  {track}{row['method']}")
    for remark in result.remarks:
        say(remark)
    say(f"Wrote {out / 'main.tex'}, with its figures and tables. To build it, run `pdflatex main.tex` there twice.")
    say(f"These show withheld targets, and so will main.pdf: {', '.join(result.shows_withheld_targets)}.")


COMMANDS = (paper,)
