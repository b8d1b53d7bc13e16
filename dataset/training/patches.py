"""A release or an export as a PyTorch dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from twinshot.baseline.patches import TensorPair, as_floats, channels_first, random_patch
from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.recipe import Encoding
from twinshot.dataset.exports.containers import read_exported
from twinshot.dataset.release.export_index import read_export_index
from twinshot.dataset.release.release import read_release

MASK_KINDS = ("chart", "motion", "redaction")


@dataclass(frozen=True)
class _Listed:
    id: str
    split: str
    track: str
    input: Path
    target: Path
    masks: dict[str, Path]


class PairPatches(Dataset[tuple[Any, ...]]):
    """Aligned patches. An item is the input and the target, as (3, size, size) float32 with white at 1.

    For super-resolution the input's patch is smaller by the pair's scale, and `size` is rounded down to a multiple of
    the scale. Patches of different scales do not fit into one batch, so name the `track`.

    Args:
        release: The folder of a release, or of an export in any format that has pairs.
        split: "train", "val" or "test".
        size: The side of the target's patch in pixels. With `None`, an item is the whole pair, not flipped.
        track: Use only this track's pairs.
        per_pair: The number of items for each pair. Their places follow PyTorch's random numbers.
        flips: Whether patches are flipped at random.
        masks: Add a dictionary to each item, with the keys "chart", "motion" and "redaction". Each holds
            (1, size, size) booleans, which are true where the mask covers the target's patch.
        cache_mb: The memory for decoded pairs, in each process.

    >>> degraded, target, masks = twinshot.PairPatches(release, size=64, masks=True)[0]
    >>> tuple(target.shape), tuple(masks["chart"].shape)
    ((3, 64, 64), (1, 64, 64))
    """

    def __init__(
        self,
        release: str | Path,
        split: str = "train",
        *,
        size: int | None = 256,
        track: str | None = None,
        per_pair: int = 1,
        flips: bool = True,
        masks: bool = False,
        cache_mb: int = 1000,
    ) -> None:
        if per_pair < 1 or (size is not None and size < 1):
            raise TwinshotError(f"`size` is {size} and `per_pair` is {per_pair}. Give at least 1 for each.")
        found, encoding = _list_pairs(Path(release), masks)
        self._pairs = [pair for pair in found if pair.split == split and track in (None, pair.track)]
        if not self._pairs:
            held = sorted({f"{pair.split} {pair.track}".strip() for pair in found})
            asked = f"{split} {track or ''}".strip()
            raise TwinshotError(f"{release} has no pair in {asked}. Choose from {', '.join(held)}.")
        self.ids = [pair.id for pair in self._pairs for _ in range(per_pair)]
        """The id of each item's pair."""
        self.encoding = encoding
        """Of the values: "srgb" or "linear"."""
        self._size, self._per_pair, self._flips, self._with_masks = size, per_pair, flips, masks
        self._cache: dict[str, TensorPair] = {}
        self._room = cache_mb * 10**6

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        degraded, planes = self._patch(self._pairs[index // self._per_pair])
        pictures = degraded.contiguous(), planes[:3].contiguous()
        if not self._with_masks:
            return pictures
        return *pictures, {kind: plane[None] > 0 for kind, plane in zip(MASK_KINDS, planes[3:], strict=True)}

    def _patch(self, pair: _Listed) -> tuple[Tensor, Tensor]:
        degraded, planes = self._read(pair)
        if self._size is None:
            return as_floats(degraded), as_floats(planes)
        side = max(self._size // (planes.shape[1] // degraded.shape[1]), 1)
        if min(degraded.shape[1:]) < side:
            raise TwinshotError(f"{pair.target} is {planes.shape[2]}×{planes.shape[1]}. Give a smaller `size`.")
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        return random_patch((degraded, planes), side, side, rng, flips=self._flips)

    def _read(self, pair: _Listed) -> TensorPair:
        """The masks are further channels of the target, so that they are cut and flipped with it."""
        if pair.id in self._cache:
            return self._cache[pair.id]
        degraded, target = read_exported(pair.input), read_exported(pair.target)
        masks = {kind: read_exported(path)[..., 0] for kind, path in pair.masks.items() if self._with_masks}
        scale, shape = len(target) // len(degraded), target.shape[:2]
        if {(scale * degraded.shape[0], scale * degraded.shape[1]), *(mask.shape for mask in masks.values())} != {
            shape
        }:
            raise TwinshotError(f"The sizes of {pair.target} and its other files differ. Run `twinshot verify`.")
        if self._with_masks:
            target = np.dstack([target, *(masks.get(kind, np.zeros(shape, np.uint8)) for kind in MASK_KINDS)])
        read = channels_first(degraded), channels_first(target)
        if (room := self._room - degraded.nbytes - target.nbytes) >= 0:
            self._cache[pair.id], self._room = read, room
        return read


def _list_pairs(folder: Path, needs_masks: bool) -> tuple[list[_Listed], Encoding]:
    """The pairs whose targets are there, and their encoding."""
    if folder.is_file():
        raise TwinshotError(f"{folder} is a file. Give the folder of a release or an export. Unpack a zip file first.")
    if (folder / DESCRIPTION).is_file() or (index := read_export_index(folder)) is None:
        release = read_release(folder)
        return [
            _Listed(p.id, p.split, p.track, p.input, p.target, {kind: file.path for kind, file in p.masks.items()})
            for p in release.pairs
        ], release.encoding
    if index.organisers_only:
        raise TwinshotError(f"{folder} is a {index.layout} bundle, which has no inputs. Give another export.")
    if needs_masks and index.format == 1:
        raise TwinshotError(f"{folder} was exported without its masks. Export the release again.")
    root = folder.resolve()
    return [
        _Listed(
            row["id"],
            row["split"],
            row["track"],
            root / row["input"],
            root / row["target"],
            {kind: root / name for kind in MASK_KINDS if (name := row.get(f"{kind}_mask"))},
        )
        for row in index.pairs
        if row["target"]
    ], index.encoding
