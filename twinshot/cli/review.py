"""The command that serves the review page."""

import time
from contextlib import suppress
from pathlib import Path

import click

import twinshot
from twinshot.cli.options import PATH, server_options
from twinshot.cli.output import say


@click.command()
@click.argument("out", type=PATH)
@server_options
def review(out: Path, host: str, port: int) -> None:
    """Serve a page for reviewing the release or audit in OUT, until Ctrl-C.

    The page shows the findings, worst first. Each decision is stored in OUT at once, and a button applies them.
    """
    with twinshot.review(out, host=host, port=port) as address, suppress(KeyboardInterrupt):
        say(f"Open {address}\nStop with Ctrl-C.")
        while True:
            time.sleep(0.2)  # A signal that comes just before a sleep waits for its end.
    say(f"`twinshot decide {out} list` shows the decisions.")


COMMANDS = (review,)
