"""The command `capture monitor`."""

from collections import Counter
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.camera_options import camera_option, mirror_option
from twinshot.cli.options import PATH, json_option, key_values, server_options, simulation_options
from twinshot.cli.output import counted, say, say_json


@click.command()
@click.argument("session", type=PATH)
@click.option("--content", type=PATH, required=True, metavar="DIR", help="The pictures to show.")
@click.option(
    "--panel",
    "panels",
    multiple=True,
    metavar="NAME",
    help="One for each track. [default: the session's, or toled and poled]",
)
@camera_option
@click.option("--monitor", metavar="WHICH", help="Its number or name, as `doctor` lists them. [default: the last]")
@click.option(
    "--set", "changes", multiple=True, callback=key_values, metavar="KEY=VALUE", help="Change a setting, as in burst=8."
)
@click.option(
    "--redo",
    multiple=True,
    metavar="WHAT",
    help="Shoot a picture, a pair, a pass or all again. Earlier files are kept.",
)
@click.option("--accept", multiple=True, metavar="PASS", help="Overrule what the rig objected to in that pass.")
@mirror_option
@click.option("--serve", is_flag=True, help="Serve a page that shows the run.")
@server_options
@simulation_options
@json_option
def monitor(session: Path, content: Path, as_json: bool, **options: Any) -> None:
    """Photograph pictures from a monitor: once bare, and once through each panel."""

    def tell(message: str) -> None:
        say(message, error=as_json)

    def progress(stage: str, done: int, total: int) -> None:
        if stage.startswith("Pass"):
            say(f"{stage}: {done}/{total}", error=True)

    result = twinshot.capture_monitor(session, content, say=tell, progress=progress, **options)
    if as_json:
        say_json(result)
    else:
        tracks = ", ".join(f"{count} {track}" for track, count in Counter(pair.track for pair in result.pairs).items())
        say(f"{session} holds {counted(len(result.pairs), 'pair')} ({tracks}), and is a SOURCE for `twinshot build`.")
