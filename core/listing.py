"""The clean pictures that a user points at, for a monitor to show or a simulation to degrade."""

from collections.abc import Sequence
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.files import natural_key
from twinshot.core.images import DEVELOPED_SUFFIXES
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import Pair


def named_pictures(places: Sequence[Path]) -> dict[str, Path]:
    """Files, and the pictures anywhere in folders, in order, each under a name of its own that can be an id."""
    found: set[Path] = set()
    for place in places:
        if not place.exists():
            raise TwinshotError(f"{place} does not exist. Give pictures, or a folder of them.")
        inside = (path for path in place.rglob("*") if path.suffix.lower() in DEVELOPED_SUFFIXES)
        visible = (path for path in inside if not any(part[0] == "." for part in path.relative_to(place).parts))
        found |= {path.absolute() for path in (visible if place.is_dir() else [place])}
    if not found:
        raise TwinshotError(
            f"{', '.join(map(str, places))} holds no PNG, JPEG, TIFF or other developed picture. Check the path."
        )
    pairs = with_ids(Pair("", path, path) for path in found)
    return {pair.id: pair.target for pair in sorted(pairs, key=lambda pair: natural_key(pair.id))}
