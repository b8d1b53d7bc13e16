"""What the folder around a picture says about it, for commands that are given single files."""

from pathlib import Path

from twinshot.core.captures import TABLE, read_capture
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.recipe import Encoding, load_recipe, stored_recipe
from twinshot.dataset.release.export_index import read_export_index
from twinshot.dataset.release.release import read_description


def declared_encoding(path: Path) -> Encoding | None:
    """The encoding of a file or folder in a release, an export, a capture or a simulation. `None` anywhere else."""
    place = path.resolve()
    # Each kind is told by two files, since another program may use one of the names.
    for folder in (place, *place.parents):
        if (folder / CHECKSUMS).is_file() and (index := read_export_index(folder)):
            return index.encoding
        if (folder / CHECKSUMS).is_file() and (folder / DESCRIPTION).is_file():
            return stored_recipe(read_description(folder).recipe, folder / DESCRIPTION).image.encoding
        if (folder / TABLE).is_file() and (capture := read_capture(folder)):
            return load_recipe(capture.recipe).source.encoding
    return None
