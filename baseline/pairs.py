"""Reading pairs for a model. Only a bounded number of them are ever in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import cv2
import numpy as np

from twinshot.core.errors import TwinshotError
from twinshot.core.images import read_image, with_bits
from twinshot.core.pairs import Pair
from twinshot.core.progress import Runner
from twinshot.core.workers import parallel_map

Item = TypeVar("Item")
PixelPair = tuple[np.ndarray, np.ndarray]
"""The input's pixels and the target's."""

_SAMPLE_PAIRS = (4, 16)
_SAMPLE_PIXELS = 24_000_000
_TURN = 4  # Pairs replaced at a time, which the workers read together.
_PIXELS_READ_PER_STEP = 30_000  # Keeps reading to about a fifth of the time.


def read_unscaled(pair: Pair) -> PixelPair:
    """Both pictures in the greater of their depths. The target is cropped to a whole multiple of the input's size."""
    degraded, target = read_image(pair.input), read_image(pair.target)
    scale = max(target.shape[0] // degraded.shape[0], 1)
    height, width = (scale * side for side in degraded.shape[:2])
    if not (0 <= target.shape[0] - height < scale and 0 <= target.shape[1] - width < scale):
        first, second = (f"{pixels.shape[1]}×{pixels.shape[0]}" for pixels in (degraded, target))
        raise TwinshotError(
            f"{pair.input} is {first}, but its target {pair.target} is {second}. "
            "Correct that pair, or train on a release made by `twinshot build`."
        )
    bits = 8 * max(degraded.itemsize, target.itemsize)
    return with_bits(degraded, bits), with_bits(np.ascontiguousarray(target[:height, :width]), bits)


def scale_of(pair: Pair) -> int:
    """The target's size over the input's. It is above 1 for super-resolution. This reads both pictures."""
    degraded, target = read_unscaled(pair)
    return len(target) // len(degraded)


def read_pair(pair: Pair) -> PixelPair:
    """Both pictures in one size and depth, as models get them: a smaller input is enlarged."""
    degraded, target = read_unscaled(pair)
    return enlarge(degraded, len(target) // len(degraded)), target


def enlarge(pixels: np.ndarray, scale: int) -> np.ndarray:
    """Bicubic enlargement, with pixel centres aligned. With a scale of 1, the same array."""
    return pixels if scale == 1 else cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


@dataclass
class TrainingSet:
    """The pairs of one training, with its seed and its workers."""

    pairs: Sequence[Pair]
    seed: int
    runner: Runner
    seen: set[str] = field(default_factory=set)
    """The ids of the pairs that have been learned from."""

    @cached_property
    def pixels(self) -> int:
        """The number of pixels in a typical target."""
        return read_image(self.pairs[0].target).size // 3

    def read(self, pair: Pair) -> PixelPair:
        """As `read_pair`, and count the pair as seen."""
        self.seen.add(pair.id)
        return read_pair(pair)

    def sample(self) -> list[PixelPair]:
        """A few pairs from all over the set, for what can be fitted in closed form."""
        count = min(int(np.clip(_SAMPLE_PIXELS // self.pixels, *_SAMPLE_PAIRS)), len(self.pairs))
        chosen = [self.pairs[number * len(self.pairs) // count] for number in range(count)]
        return list(parallel_map(self.read, chosen, self.runner.workers))


class PairStream(Generic[Item]):
    """A window that slides round the shuffled pairs. What it holds depends on the step alone, so that runs repeat."""

    def __init__(
        self,
        source: TrainingSet,
        prepare: Callable[[PixelPair, np.random.Generator], Item],
        capacity: int,
        *,
        renew: bool = False,
    ) -> None:
        """With `renew`, pairs are prepared afresh from time to time even if all of them fit."""
        self._source, self._prepare = source, prepare
        self._order = np.random.default_rng(source.seed).permutation(len(source.pairs))
        self._capacity = min(capacity, len(self._order))
        self._slides = renew or self._capacity < len(self._order)
        self._steps_per_turn = _TURN * max(source.pixels // _PIXELS_READ_PER_STEP, 4)
        self._held: dict[int, Item] = {}

    def at(self, step: int) -> list[Item]:
        """The prepared pairs that are in memory at this step."""
        first = step // self._steps_per_turn * min(_TURN, self._capacity) if self._slides else 0
        places = range(first, first + self._capacity)
        if missing := [place for place in places if place not in self._held]:
            runner = Runner(self._source.runner.workers) if self._held else self._source.runner
            self._held = {place: item for place, item in self._held.items() if place in places}
            self._held.update(zip(missing, runner.map("Reading training pairs", self._load, missing), strict=True))
        return [self._held[place] for place in places]

    def _load(self, place: int) -> Item:
        pair = self._source.pairs[self._order[place % len(self._order)]]
        return self._prepare(self._source.read(pair), np.random.default_rng([self._source.seed, place]))
