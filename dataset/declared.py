"""What the folder around a picture says about it, for commands that are given single files."""

from pathlib import Path

import msgspec

from twinshot.core.captures import TABLE, read_capture
from twinshot.core.formats import Stored
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.recipe import Encoding, load_recipe
from twinshot.dataset.release.contents import EXPORT_INDEX


class _Image(msgspec.Struct):
    encoding: Encoding | None = None


class _Recipe(msgspec.Struct):
    image: _Image


class _Description(msgspec.Struct):
    recipe: _Recipe


def declared_encoding(path: Path) -> Encoding | None:
    """The encoding of a file or folder in a release, an export, a capture or a simulation. `None` anywhere else."""
    place = path.resolve()
    for folder in (place, *place.parents):
        if (folder / EXPORT_INDEX).is_file() and (index := _decoded(folder / EXPORT_INDEX, _Image)) and index.encoding:
            return index.encoding
        if (folder / CHECKSUMS).is_file() and (description := _decoded(folder / DESCRIPTION, _Description)):
            return description.recipe.image.encoding
        if (folder / TABLE).is_file() and (capture := read_capture(folder)):
            return load_recipe(capture.recipe).source.encoding
    return None


def _decoded(path: Path, kind: type[Stored]) -> Stored | None:
    """`None` if it is missing, or is another program's file of the same name."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return None
