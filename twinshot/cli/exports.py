"""Commands for publishing a release."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.challenge import bits_option, ssim_option
from twinshot.cli.options import PATH, json_option
from twinshot.cli.output import counted, say, say_json, shown_progress
from twinshot.export_formats import EXPORT_FORMATS

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.argument("release", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--format",
    type=click.Choice(list(EXPORT_FORMATS), case_sensitive=False),
    default="folders",
    show_default=True,
)
@click.option(
    "--phase",
    type=click.Choice(["development", "validation", "test", "final"], case_sensitive=False),
    default="development",
    show_default=True,
    help="Training pairs; then also val inputs; then val targets and test inputs; then everything.",
)
@click.option("--zip", "as_zip", is_flag=True, help="Write OUT.zip, with the same bytes each time.")
@click.option("--track", metavar="NAME", help="Only this track.")
@click.option("--all-inputs", is_flag=True, help="Share every input of a withheld scene, and not only one.")
@bits_option("Of the pictures. [default: the release's; 8 for udc]")
@click.option("--encoding", type=click.Choice(["srgb", "linear"]), help="Of the pictures. [default: the release's]")
@click.option(
    "--storage",
    type=click.Choice(["png", "lmdb", "parquet"], case_sensitive=False),
    help="lmdb is for basicsr, and parquet for huggingface. [default: png; parquet for 16 bits in huggingface]",
)
@click.option("--sub-images", type=int, metavar="SIDE", help="BasicSR: also cut the training pairs into squares.")
@click.option("--unfinished", is_flag=True, help="Accept a track that has no pair in one of the splits.")
@click.option("--creator", metavar="NAME", help="For the card and the Croissant metadata.")
@click.option("--url", metavar="ADDRESS", help="The dataset's home page, for the Croissant metadata.")
@click.option("--published", type=_DATE, metavar="YYYY-MM-DD", help="For the Croissant metadata.")
@ssim_option
@click.option(
    "--schedule",
    type=_DATE,
    nargs=3,
    metavar="DATE DATE DATE",
    help="Codabench: validation opens, test opens, test closes.",
)
@json_option
def export(
    release: Path,
    out: Path,
    published: datetime | None,
    schedule: tuple[datetime, ...] | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Write a copy of a release to share. Nothing is uploaded.

    A withheld target leaves no trace in it. Only a codabench bundle, which is for organisers, holds such targets.
    """
    options |= {
        "published": published and published.date(),
        "schedule": tuple(day.date() for day in schedule) if schedule else None,
    }
    with shown_progress() as progress:
        result = twinshot.export(release, out, progress=progress, **options)
    if as_json:
        say_json(result)
        return
    say(f"Wrote {result.path}: {result.format}, {result.phase} phase.")
    for split, inputs in result.inputs.items():
        if inputs or result.targets[split]:
            say(f"  {split}: {counted(inputs, 'input')}, {counted(result.targets[split], 'target')}")
    for remark in result.remarks:
        say(remark)


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@json_option
def diff(old: Path, new: Path, as_json: bool) -> None:
    """Say what changed between two releases, as Markdown for a changelog."""
    difference = twinshot.diff(old, new)
    if as_json:
        say_json({"same": difference.same, **vars(difference)})
    else:
        say(difference.to_markdown().rstrip())


COMMANDS = export, diff
