"""The geometry of the report's plots, which the template draws as SVG. Positions run from 0 to 1."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_MAX_DOTS = 300


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float

    @staticmethod
    def around(values: Sequence[float]) -> "Axis":
        """Round limits and about four ticks."""
        low, high = min(values), max(values)
        rough = max(high - low, 0.02 * abs(high), 1e-3) / 4
        decade = 10 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        return Axis(math.floor(low / step) * step, (math.floor(high / step) + 1) * step, step)

    def position(self, value: float) -> float:
        return round((value - self.low) / (self.high - self.low), 4)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = np.arange(self.low, self.high + self.step / 2, self.step)
        return [(self.position(value), f"{round(value, 6) + 0:g}") for value in values.tolist()]


@dataclass(frozen=True)
class Strip:
    name: str
    count: int
    mean: float
    dots: list[tuple[str, float]]


@dataclass(frozen=True)
class StripPlot:
    title: str
    axis: Axis
    strips: list[Strip]


def strip_plot(title: str, groups: Mapping[str, Sequence[tuple[str, float]]]) -> StripPlot | None:
    """One dot for each labelled value, and one row for each group. `None` if there are no values."""
    strips = [
        Strip(name, len(dots), float(np.mean([value for _, value in dots])), list(dots[:: len(dots) // _MAX_DOTS + 1]))
        for name, dots in groups.items()
        if dots
    ]
    return (
        StripPlot(title, Axis.around([value for dots in groups.values() for _, value in dots]), strips)
        if strips
        else None
    )
