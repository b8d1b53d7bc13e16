"""Synthetic pairs from clean pictures."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.acquisition.simulated.scenery import add_haze
from twinshot.calibration.panel.model import Panel
from twinshot.calibration.panel.optics import PRESETS, from_mask
from twinshot.core.captures import MARKER, TABLE, Capture, read_capture
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import is_litter, write_json, write_text
from twinshot.core.images import read_image
from twinshot.core.listing import named_pictures
from twinshot.core.outputs import require_own_folder
from twinshot.core.pair_csv import format_pairs
from twinshot.core.pair_ids import is_safe_id, with_ids
from twinshot.core.pairs import Pair
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.transfer import Encoding, from_light, to_light

HAZE = "haze"
_TARGETS = "target"
_MAX_MASK_SIDE = 2048
_Degrade = Callable[[np.ndarray, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Simulation:
    """What `simulate` made."""

    folder: Path
    pairs: list[Pair]
    unreadable: list[str]
    """A sentence for each picture that was left out."""


def load_panel(through: str | Path, spacing_px: float = 3) -> tuple[str, Panel]:
    """The track's name and the panel, for a preset, a picture of its openings or a measured panel.npz."""
    if (preset := str(through).lower().replace("-", "")) in PRESETS:
        return preset, PRESETS[preset]()
    path = Path(through, "panel.npz") if Path(through).is_dir() else Path(through)
    if not path.is_file():
        raise TwinshotError(
            f"{through} is not a panel. Give {', '.join(PRESETS)}, a picture of a panel's openings, or a panel.npz."
        )
    if path.suffix.lower() == ".npz":
        return path.resolve().parent.name if path.stem == "panel" else path.stem, Panel.load(path)
    pixels = read_image(path)
    if not pixels.any() or max(pixels.shape) > _MAX_MASK_SIDE:
        raise TwinshotError(f"{path} is not an opening mask. Give one tile, white where open, up to 2048 px a side.")
    return path.stem, from_mask(pixels.mean(axis=2) / np.iinfo(pixels.dtype).max, spacing_px)


def simulate_pairs(
    pictures: Sequence[Path], out: Path, through: Sequence[str | Path], seed: int, spacing_px: float, runner: Runner
) -> Simulation:
    """Write the pairs and their table. `twinshot.simulate` describes the arguments."""
    is_haze = [str(name).lower() for name in through] == [HAZE]
    tracks: dict[str, _Degrade] = {"hazy": _in_haze} if is_haze else _panels(through, spacing_px)
    bits, encoding = _STORED[is_haze]
    named = named_pictures(pictures)
    require_own_folder(out, "simulate", _foreign)
    write_json(out / MARKER, Capture("simulation", "haze" if is_haze else "udc", simulated=True, id=""))

    def make(name: str) -> list[Pair] | str:
        try:
            light = to_light(read_image(named[name]))
        except UnreadableError as error:
            return str(error)
        target, pairs = out.resolve() / _TARGETS / f"{name}.png", []
        write_png(target, from_light(light, bits, encoding))
        for track, degrade in tracks.items():
            rng = np.random.default_rng([seed, *hashlib.sha256(f"{name}/{track}".encode()).digest()])
            degraded = out.resolve() / track / target.name
            write_png(degraded, from_light(degrade(light, rng), bits, encoding))
            pairs.append(Pair("", degraded, target, track="" if is_haze else track, simulated=True))
        return pairs

    made = list(runner.map("Simulating", make, list(named)))
    pairs = with_ids(pair for entry in made if isinstance(entry, list) for pair in entry)
    write_text(out / TABLE, format_pairs(pairs, out))
    return Simulation(out, pairs, [entry for entry in made if isinstance(entry, str)])


def _foreign(out: Path) -> list[str]:
    """Only an interrupted run's folder is written to again. The pairs of a finished one may be in use."""
    if (earlier := read_capture(out)) and earlier.kind == "simulation":
        if (out / TABLE).exists():
            raise TwinshotError(f"{out} is not empty: it holds simulated pairs. Give a new folder for these.")
        return []
    return [entry.name for entry in out.iterdir() if not is_litter(entry.name)]


_STORED: dict[bool, tuple[int, Encoding]] = {True: (8, "srgb"), False: (16, "linear")}


def _in_haze(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return add_haze(rng, light, rng.uniform(1, 2.5))


def _panels(through: Sequence[str | Path], spacing_px: float) -> dict[str, _Degrade]:
    if not through or HAZE in (str(name).lower() for name in through):
        raise TwinshotError("Simulate either haze or panels. They are stored differently, so use a folder for each.")
    panels = [load_panel(name, spacing_px) for name in through]
    names = [_TARGETS, *(name.casefold() for name, _ in panels)]
    if wrong := [name for name in names if names.count(name) > 1 or not is_safe_id(name)]:
        raise TwinshotError(f"A track cannot be named {wrong[0]!r}, or two are. Rename that panel's file.")
    return {name: panel.photograph for name, panel in panels}
