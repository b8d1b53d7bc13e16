"""Reading a folder of pictures: by their names, or as a memory card."""

import tempfile
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.images import is_picture, is_raw
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.stacks import is_stack
from twinshot.core.tables import MAX_ROWS
from twinshot.dataset.sources.card import pair_card
from twinshot.dataset.sources.mat import parse_stack_name, with_stacks
from twinshot.dataset.sources.miniatures import MiniatureCache
from twinshot.dataset.sources.names import has_roles, pair_by_names
from twinshot.dataset.sources.walk import cameras_in, files_under

MAX_PAIRS = MAX_ROWS


def read_folder(folder: Path, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None) -> PairTable:
    root = folder.resolve()
    files = files_under(root)
    stacks = [file for file in files if is_stack(file) and parse_stack_name(file.stem)]
    pictures = list(filter(is_picture, files))
    if len(pictures) > 4 * MAX_PAIRS:
        raise TwinshotError(f"{folder} has {len(pictures):,} pictures, over the limit of {4 * MAX_PAIRS:,}. Divide it.")
    if not pictures and stacks:
        return with_stacks(PairTable("folders", root, []), stacks)
    if not pictures:
        raise TwinshotError(
            f"{folder} holds no RAW, PNG, JPEG, TIFF or WebP picture. Check that it is the right folder."
        )
    # A camera's JPEG beside its RAW is the same shot.
    raws = {(picture.parent, picture.stem.lower()) for picture in pictures if is_raw(picture)}
    pictures = [
        picture for picture in pictures if is_raw(picture) or (picture.parent, picture.stem.lower()) not in raws
    ]
    if not cameras_in(root) and has_roles(root, pictures):
        return with_stacks(pair_by_names(root, pictures), stacks)
    if miniatures:
        return pair_card(root, pictures, recipe, runner, miniatures)
    with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
        return pair_card(root, pictures, recipe, runner, MiniatureCache(Path(scratch)))
