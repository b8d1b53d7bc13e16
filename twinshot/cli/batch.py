"""What the commands that work through a list of pictures share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from twinshot.cli.options import PATH
from twinshot.cli.output import say, say_json
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.outputs import require_own_folder

if TYPE_CHECKING:
    from twinshot.core.png_output import PngOutput

Outcome = tuple[dict[str, Any], str]
"""What a command says about one picture, as JSON and as text."""

out_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="Where to write STEM.png. Subfolders are kept."
)


def list_pictures(places: Sequence[Path]) -> dict[Path, Path]:
    """The files given, and the pictures at any depth in the folders given. Each maps to its path within its folder."""
    found: dict[Path, Path] = {}
    for place in places:
        for file in _pictures_in(place) if place.is_dir() else [place]:
            found.setdefault(file, Path(file.name) if file == place else file.relative_to(place))
    return found


def _pictures_in(folder: Path) -> list[Path]:
    from twinshot.core.files import natural_key
    from twinshot.core.images import is_picture

    files = [
        path
        for path in folder.rglob("*")
        if is_picture(path) and not path.is_dir() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise TwinshotError(f"{folder} holds no picture. Give pictures, or a folder that has some.")
    return sorted(files, key=lambda path: natural_key(str(path)))


def plan_outputs(command: str, places: Sequence[Path], out: Path, ending: str = ".png") -> dict[Path, PngOutput]:
    """Each picture in `places` (files and folders), with the file in `out` that `command` is to write for it.

    Raises `TwinshotError` if a result would replace another result, or a file that `command` did not write.
    """
    from twinshot.core.png_output import PngOutput

    names = list_pictures(places)
    outputs = {file: PngOutput(out / name.with_name(name.stem + ending), command) for file, name in names.items()}
    for file in _unwanted(outputs, places, out):
        del outputs[file]
    if not outputs:
        raise TwinshotError(f"{some_of(list(map(str, places)))} holds only results of `{command}`. Give the originals.")

    writers: dict[str, Path] = {}
    for file, output in outputs.items():
        other = writers.setdefault(str(output.path).casefold(), file)
        if other.resolve() != file.resolve():
            raise TwinshotError(
                f"{other} and {file} would both be written as {output.path}. Run `{command}` on each, into two folders."
            )
    refuse_overwriting(list(outputs), [output.path for output in outputs.values()])
    for folder in {output.path.parent for output in outputs.values()}:
        require_own_folder(folder, command, lambda _: ())
    foreign = [output.path.relative_to(out).as_posix() for output in outputs.values() if output.is_foreign]
    require_own_folder(out, command, lambda _: foreign)
    return outputs


def _unwanted(outputs: dict[Path, PngOutput], places: Sequence[Path], out: Path) -> list[Path]:
    """Pictures in the folders that are not inputs: the results of an earlier run, and the JPEG beside a RAW."""
    from twinshot.core.images import is_raw
    from twinshot.core.png_output import PngOutput

    given, inside = set(places), out.resolve()
    listed = {file: output for file, output in outputs.items() if file not in given}
    results = {
        file
        for file, output in listed.items()
        if file.resolve().is_relative_to(inside) and PngOutput(file, output.command).is_own
    }
    raws = {file.with_suffix("") for file in outputs if is_raw(file)}
    copies = [file for file in listed if file not in results and not is_raw(file) and file.with_suffix("") in raws]
    if copies:
        say(f"Skipped, since a RAW file has the same name: {some_of(list(map(str, copies)))}.", error=True)
    return [*results, *copies]


def refuse_overwriting(originals: Sequence[Path], destinations: Sequence[Path]) -> None:
    """Raise `TwinshotError` if a result would replace one of the command's own inputs."""
    if lost := {path.resolve() for path in originals} & {path.resolve() for path in destinations}:
        raise TwinshotError(f"{min(lost)} would be overwritten by the result. Give another place for it.")


def for_each_file(
    files: Sequence[Path], work: Callable[[Path], Outcome], as_json: bool, failed: dict[str, Any] | None = None
) -> None:
    """Print a line for each file. One that fails is named, the rest are still done, and the exit status is 1."""
    from twinshot.core.workers import parallel_map

    def attempt(file: Path) -> Outcome | str:
        try:
            return work(file)
        except TwinshotError as error:
            return str(error)

    status = 0
    for file, outcome in zip(files, parallel_map(attempt, files), strict=True):
        if isinstance(outcome, str):
            status = 1
            say(f"Error: {outcome}", error=True)
        if as_json:
            say_json(
                {"file": file} | ({**(failed or {}), "error": outcome} if isinstance(outcome, str) else outcome[0])
            )
        elif not isinstance(outcome, str):
            say(f"{file}: {outcome[1]}")
    raise SystemExit(status)
