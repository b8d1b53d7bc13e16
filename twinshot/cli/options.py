"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.core.degradations.registry import presets

PATH = click.Path(path_type=Path, readable=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Pairs worked on at once. [default: as cores and memory allow]",
)


def key_values(context: click.Context, parameter: click.Parameter, changes: tuple[str, ...]) -> dict[str, str]:
    """Parse repeated KEY=VALUE options."""
    if wrong := [change for change in changes if "=" not in change]:
        raise click.BadParameter(f"{wrong[0]!r} is not KEY=VALUE.")
    return dict(change.split("=", 1) for change in changes)


def simulation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn --sim and --fault into one `simulation` argument."""

    @click.option(
        "--sim", multiple=True, callback=key_values, metavar="KEY=VALUE", help="Set up the simulated rig, as in seed=3."
    )
    @click.option(
        "--fault", multiple=True, metavar="NAME", help="Switch on a simulated fault, as in drop@4 or busy:0.1."
    )
    @functools.wraps(command)
    def with_simulation(sim: dict[str, str], fault: tuple[str, ...], **arguments: Any) -> None:
        command(simulation={**sim, "faults": fault} if fault else sim, **arguments)

    return with_simulation


def server_options(command: Callable[..., None]) -> Callable[..., None]:
    """--host and --port, for a command that serves a page."""
    host = click.option(
        "--host", default="127.0.0.1", help="The page's address. Any but loopback, the default, gets a token."
    )
    port = click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]")
    return host(port(command))


def recipe_choice_options(command: Callable[..., None]) -> Callable[..., None]:
    """--recipe and --set, as the arguments `recipe` and `changes`."""
    recipe = click.option("--recipe", metavar="NAME_OR_FILE", help=f"A TOML file, or one of {', '.join(presets())}.")
    changes = click.option(
        "--set",
        "changes",
        multiple=True,
        callback=key_values,
        metavar="KEY=VALUE",
        help="Change a recipe key, as in image.size=1600x1200.",
    )
    return recipe(changes(command))


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turn --recipe and --set into one loaded `recipe` argument."""

    @recipe_choice_options
    @functools.wraps(command)
    def with_recipe(recipe: str | None, changes: dict[str, str], **arguments: Any) -> None:
        command(recipe=twinshot.load_recipe(recipe, changes), **arguments)

    return with_recipe


def pattern_options(command: Callable[..., None]) -> Callable[..., None]:
    """--input and --target, as the arguments `input` and `target`."""
    inputs = click.option(
        "--input", metavar="PATTERN", help="The inputs' paths in SOURCE, as in '{split}/lq/{id}.png'."
    )
    return inputs(click.option("--target", metavar="PATTERN", help="The targets' paths in SOURCE.")(command))


def _corners(context: click.Context, parameter: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    from twinshot.core.tables import parse_points

    try:
        return parse_points(text)
    except ValueError as error:
        raise click.BadParameter('give four points, as in "120,80 420,85 418,265 118,260".') from error


corners_option = click.option(
    "--corners",
    callback=_corners,
    metavar='"X,Y X,Y X,Y X,Y"',
    help="The centres of the chart's corner patches, or its corners, in any order.",
)
