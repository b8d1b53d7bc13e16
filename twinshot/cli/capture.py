"""Commands that drive a camera."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.camera_options import camera_option, mirror_option
from twinshot.cli.monitor import monitor
from twinshot.cli.options import PATH, json_option, key_values, server_options, simulation_options
from twinshot.cli.output import counted, say, say_json


@click.group()
def capture() -> None:
    """Record pairs. Run again on the same SESSION, it goes on where it stopped."""


@capture.command()
@click.argument("session", type=PATH)
@camera_option
@click.option("--watch", type=PATH, metavar="DIR", help="Judge the shots that appear in a folder or on a card instead.")
@click.option("--once", is_flag=True, help="With --watch: judge what is there, and stop.")
@click.option("--plan", type=PATH, metavar="TOML", help="Settings and log. With [[scenes]], it runs unattended.")
@click.option(
    "--set",
    "changes",
    multiple=True,
    callback=key_values,
    metavar="KEY=VALUE",
    help="Change a plan key, as in haze_s=120.",
)
@click.option(
    "--recipe",
    metavar="NAME_OR_FILE",
    help="Picks the protocol (haze, udc, low-light or noise) and the checks' thresholds. [default: haze]",
)
@mirror_option
@click.option("--serve", is_flag=True, help="Serve the live page.")
@server_options
@simulation_options
@json_option
def field(session: Path, as_json: bool, **options: Any) -> None:
    """Record clean and degraded frames of real scenes, with a verdict on the spot.

    Keys: space shoots, k keeps, r retakes, n skips the scene, u undoes that, c shoots the closing frame, p pauses a
    series, l logs, q quits.
    """
    if options["once"] and not options["watch"]:
        raise click.UsageError("--once goes with --watch.")
    result = twinshot.capture_field(session, keys=sys.stdin, say=lambda line: say(line, error=as_json), **options)
    if as_json:
        say_json(result)
    else:
        skipped = f" Skipped scenes: {', '.join(map(str, result.skipped))}." if result.skipped else ""
        say(f"{session} holds {counted(len(result.pairs), 'pair')}, and is a SOURCE for `twinshot build`.{skipped}")
        if result.undecided:
            how = "again without --once" if options["once"] else "again"
            say(f"Scene {result.undecided} is undecided, and gives no pair. To keep it, run this {how}, and press k.")
    raise SystemExit(int(bool(result.skipped and not result.pairs)))


capture.add_command(monitor)


@click.command()
@click.argument("folder", type=PATH, default=".")
@camera_option
@click.option("--shoot", is_flag=True, help="Set the exposure, take a photograph, fetch it and open it.")
@simulation_options
@json_option
def doctor(folder: Path, as_json: bool, **options: Any) -> None:
    """Check the libraries, FOLDER's disk, the display and the camera, with a remedy for each fault."""
    diagnoses = twinshot.doctor(folder, **options)
    if as_json:
        say_json(diagnoses)
    for entry in () if as_json else diagnoses:
        say(f"{entry.state:8}{entry.subject:10}{entry.message}")
    raise SystemExit(int(any(entry.state == "error" for entry in diagnoses)))


COMMANDS = capture, doctor
