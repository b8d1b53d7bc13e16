"""Results on standard output, and progress on standard error."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click


def printable(text: str) -> str:
    """Without the control characters through which a file's name could command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def say(text: str, *, error: bool = False) -> None:
    """Print a line, to standard error if `error` is set."""
    click.echo(printable(text), err=error)


def say_json(value: object) -> None:
    """Print a result as one line of JSON."""
    from twinshot.core.files import to_json

    say(to_json(value))


def counted(number: int, noun: str) -> str:
    """Such as "1 pair" or "2 pairs"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


@contextmanager
def shown_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal, and in a log a line for each quarter of a stage."""
    if not sys.stderr.isatty():

        def log(stage: str, done: int, total: int) -> None:
            if done == 0 or 4 * done // total > 4 * (done - 1) // total:
                say(f"{stage}: {done}/{total}", error=True)

        yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield draw
