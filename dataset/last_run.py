"""What the last build or audit in a folder was asked for, so that the review page can show it and repeat it.

The file stays in `.twinshot`. Its paths begin at the output folder, so that it names no user's home.
"""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from twinshot.core.files import relative_name, write_json
from twinshot.core.formats import read_versioned
from twinshot.core.outputs import WORK
from twinshot.core.recipe import Recipe, RecipeChoice, stored_recipe
from twinshot.dataset.request import Request

FORMAT = 1
_FILE = "last-run.json"
_NOT_REPEATED = ("out", "recipe", "resplit", "decisions")


@dataclass(frozen=True)
class LastRun:
    """A finished build or audit."""

    command: Literal["build", "qa"]
    request: Request
    """Asks for the same again, with the recipe that was used."""
    recipe: Recipe
    originals: dict[str, tuple[Path, Path]]
    """The input and the target, by id. A file that is in no pair has its name as the key, and stands twice."""
    folders: dict[str, Path]
    """By id, the folder in the cache that holds a pair's thumbnails and masks."""


@dataclass(frozen=True)
class _Stored:
    command: Literal["build", "qa"]
    paths: dict[str, str]
    options: dict[str, bool]
    recipe: dict[str, Any]
    originals: dict[str, tuple[str, str]]
    folders: dict[str, str]
    format: int = FORMAT


def save_last_run(run: LastRun) -> None:
    """Write it into its output folder."""
    out = run.request.out.resolve()

    def name(path: Path | str) -> str:
        return relative_name(Path(path).absolute(), out)

    given = {each.name: getattr(run.request, each.name) for each in fields(Request) if each.name not in _NOT_REPEATED}
    stored = _Stored(
        run.command,
        {key: name(value.resolve()) for key, value in given.items() if isinstance(value, Path)},
        {key: value for key, value in given.items() if isinstance(value, bool)},
        run.recipe.to_json(lambda path: name(Path(path).resolve())),
        {key: (name(degraded), name(target)) for key, (degraded, target) in run.originals.items()},
        {key: name(folder) for key, folder in run.folders.items()},
    )
    write_json(out / WORK / _FILE, stored)


def read_last_run(out: Path) -> LastRun | None:
    """`None` if the folder has been copied without its private files, or was written by twinshot 0.2."""
    if not (path := out / WORK / _FILE).is_file():
        return None
    stored, root = read_versioned(path, _Stored, FORMAT), out.resolve()

    def place(name: str) -> Path:
        return Path(os.path.normpath(root / name))

    recipe = stored_recipe(stored_recipe(stored.recipe, path).to_json(lambda name: str(place(name))), path)
    arguments: dict[str, Any] = {key: place(name) for key, name in stored.paths.items()} | stored.options
    return LastRun(
        stored.command,
        Request(out=out, recipe=RecipeChoice(recipe), **arguments),
        recipe,
        {key: (place(degraded), place(target)) for key, (degraded, target) in stored.originals.items()},
        {key: place(name) for key, name in stored.folders.items()},
    )
