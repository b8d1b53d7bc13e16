"""The commands. They only parse, call the API and print."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from twinshot.cli import baseline, capture, challenge, curation, datasets, exports, paper, pictures, review, simulation
from twinshot.cli.output import printable
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import OUT_OF_MEMORY, reporting_lack_of_memory

_UNWINDING_S = 1.3
_REMEDIES = {errno.ENOSPC: "Free some space, and run the same command again."}


@contextmanager
def _stopping_promptly() -> Iterator[None]:
    """Ctrl-C unwinds as usual, but does not wait for a worker's long step. Every job resumes after a kill."""

    def interrupt(number: int, frame: object) -> None:
        deadline = threading.Timer(_UNWINDING_S, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _stopping_promptly(), reporting_lack_of_memory():
                return super().invoke(ctx)
        except MemoryError as error:
            raise click.ClickException(OUT_OF_MEMORY) from error
        except TwinshotError as error:
            raise click.ClickException(printable(str(error))) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            remedy = _REMEDIES.get(error.errno or 0, "Check the path and its permissions.")
            raise click.ClickException(
                printable(f"{error.filename or 'A file'}: {error.strerror or error}. {remedy}")
            ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="twinshot")
def main() -> None:
    """Record, calibrate, check and release paired image-restoration datasets."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # colour-science loads OpenImageIO if it can, which beside PyTorch prints twenty lines of warnings at exit.
    sys.modules.setdefault("OpenImageIO", None)  # type: ignore[arg-type]
    # Searching the libraries for cycles, as they load and again at exit, would take a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


for command in (
    *capture.COMMANDS,
    *datasets.COMMANDS,
    *curation.COMMANDS,
    *review.COMMANDS,
    *pictures.COMMANDS,
    *baseline.COMMANDS,
    *exports.COMMANDS,
    *challenge.COMMANDS,
    *paper.COMMANDS,
    *simulation.COMMANDS,
):
    main.add_command(command)
