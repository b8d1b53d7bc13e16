"""The pictures to show. Each is looked at before the first shot, and whatever is done to it is stated."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from twinshot.acquisition.session import Say
from twinshot.calibration.framing import cover
from twinshot.calibration.geometry import Size
from twinshot.core.errors import TwinshotError, UnreadableError, some_of
from twinshot.core.files import sha256
from twinshot.core.images import read_image
from twinshot.core.progress import Runner
from twinshot.core.transfer import recode

_MAX_ENLARGEMENT = 2
_NAMED = 8


@dataclass(frozen=True)
class Picture:
    """A picture to show. `scale` is the monitor's pixels for each of its own, and `changes` say what else is done."""

    name: str
    path: Path
    sha256: str
    scale: float
    changes: tuple[str, ...]


def survey(pictures: dict[str, Path], area: Size, runner: Runner, say: Say) -> list[Picture]:
    """Read every picture, say what will be done to which, and return those that can be shown."""

    def look(name: str) -> Picture | str:
        try:
            return _look(name, pictures[name], area)
        except UnreadableError as error:
            return f"Left out {error}"

    looked = list(runner.map("Reading the pictures", look, list(pictures)))
    usable, changed = [entry for entry in looked if isinstance(entry, Picture)], defaultdict(list)
    for entry in looked:
        if isinstance(entry, str):
            say(entry)
            continue
        for change in entry.changes:
            changed[change].append(entry.name)
    if not usable:
        raise TwinshotError("None of the pictures can be shown. Give a folder of others, as the lines above say.")
    for change, names in changed.items():
        say(f"{change}: {some_of(names, _NAMED)}.")
    scales = dict.fromkeys(f"{pick(entry.scale for entry in usable):.3g}" for pick in (min, max))
    scaled = "with no scaling" if all(entry.scale == 1 for entry in usable) else f"scaled by {' to '.join(scales)}"
    say(f"{len(usable)} pictures fill {area[0]}×{area[1]} of the monitor's pixels, cropped to shape and {scaled}.")
    return usable


def prepare(path: Path, area: Size) -> np.ndarray:
    """The picture as 8-bit sRGB that fills the area."""
    return cover(recode(_lying_like(read_image(path), area), "srgb", 8, "srgb"), area)


def _lying_like(pixels: np.ndarray, area: Size) -> np.ndarray:
    is_across = (len(pixels) - pixels.shape[1]) * (area[1] - area[0]) < 0
    return np.ascontiguousarray(np.rot90(pixels)) if is_across else pixels


def _look(name: str, path: Path, area: Size) -> Picture:
    stored = read_image(path)
    pixels = _lying_like(stored, area)
    scale = max(area[0] / pixels.shape[1], area[1] / len(pixels))
    if scale > _MAX_ENLARGEMENT:
        cause = f"it is only {stored.shape[1]}×{len(stored)}, under half of the {area[0]}×{area[1]} to fill"
        raise UnreadableError(path, cause, "Use a larger one, or set a smaller area_width.")
    with Image.open(path) as header:
        changes = {
            "Turned on their side": pixels is not stored,
            "Grey, and shown so": not np.ptp(pixels[::7, ::7], axis=2).any(),
            "Shown without their transparency": header.has_transparency_data,
            "Reduced to 8 bits": pixels.itemsize > 1,
        }
    return Picture(name, path, sha256(path), scale, tuple(change for change, applies in changes.items() if applies))
