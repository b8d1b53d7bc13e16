"""A release as a PyTorch dataset."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from twinshot.baseline.pairs import read_unscaled
from twinshot.baseline.patches import TensorPair, as_floats, channels_first, random_patch
from twinshot.core.errors import TwinshotError
from twinshot.core.pairs import Pair
from twinshot.dataset.release.release import read_release


class PairPatches(Dataset[tuple[Tensor, Tensor]]):
    """Aligned patches of a release. An item is the input and the target, as (3, size, size) float32 with white at 1.

    For super-resolution the input's patch is smaller by the pair's scale, and `size` is rounded down to a multiple of
    the scale. Patches of different scales do not fit into one batch, so name the `track`.

    Args:
        release: The release's folder.
        split: "train", "val" or "test".
        size: The side of the target's patch in pixels. With `None`, an item is the whole pair, not flipped.
        track: Use only this track's pairs.
        per_pair: The number of items for each pair. Their places follow PyTorch's random numbers.
        flips: Whether patches are flipped at random.
        cache_mb: The memory for decoded pairs, in each process.

    >>> degraded, target = twinshot.PairPatches(release, size=64)[0]
    >>> tuple(target.shape)
    (3, 64, 64)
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
        cache_mb: int = 1000,
    ) -> None:
        if per_pair < 1 or (size is not None and size < 1):
            raise TwinshotError(f"`size` is {size} and `per_pair` is {per_pair}. Give at least 1 for each.")
        found = read_release(Path(release))
        self._pairs = [pair for pair in found.pairs if pair.split == split and track in (None, pair.track)]
        if not self._pairs:
            held = sorted({f"{pair.split} {pair.track}".strip() for pair in found.pairs})
            asked = f"{split} {track or ''}".strip()
            raise TwinshotError(f"{release} has no pair in {asked}. Choose from {', '.join(held)}.")
        self.ids = [pair.id for pair in self._pairs for _ in range(per_pair)]
        """The id of each item's pair."""
        self.encoding = found.encoding
        """Of the values: "srgb" or "linear"."""
        self._size, self._per_pair, self._flips = size, per_pair, flips
        self._cache: dict[str, TensorPair] = {}
        self._room = cache_mb * 10**6

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        pair = self._pairs[index // self._per_pair]
        degraded, target = self._read(pair)
        if self._size is None:
            return as_floats(degraded).contiguous(), as_floats(target).contiguous()
        side = max(self._size // (target.shape[1] // degraded.shape[1]), 1)
        if min(degraded.shape[1:]) < side:
            raise TwinshotError(f"{pair.target} is {target.shape[2]}×{target.shape[1]}. Give a smaller `size`.")
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        degraded, target = random_patch((degraded, target), side, side, rng, flips=self._flips)
        return degraded.contiguous(), target.contiguous()

    def _read(self, pair: Pair) -> TensorPair:
        if pair.id in self._cache:
            return self._cache[pair.id]
        degraded, target = map(channels_first, read_unscaled(pair))
        if (room := self._room - degraded.nbytes - target.nbytes) >= 0:
            self._cache[pair.id], self._room = (degraded, target), room
        return degraded, target
