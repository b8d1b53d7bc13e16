"""The charts that twinshot knows: where each patch lies and what colour it is.

references.csv holds CIELAB (D50, 2°) in each chart's row order. The two ColorChecker editions are X-Rite's values as
colour-science tabulates them; the SpyderCheckr 24 is Datacolor's as darktable does.
"""

import csv
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

import numpy as np

from twinshot.calibration.colour import lab_to_srgb

Layout = Literal["classic", "spyder24"]
LAYOUTS: tuple[Layout, ...] = ("classic", "spyder24")
COLUMNS, ROWS = 6, 4
GRID = np.array([(column, row) for row in range(ROWS) for column in range(COLUMNS)], float)
"""Patch centres in chart coordinates, whose unit is the distance between neighbours."""

CORNER_PATCHES = [0, 5, 23, 18]
"""Clockwise from the top left, with the greys at the bottom."""

OUTLINE = GRID[CORNER_PATCHES] + 0.5 * np.sign(GRID[CORNER_PATCHES] - 1)


@dataclass(frozen=True, eq=False)
class Reference:
    """A chart's true colours, in its row order."""

    names: tuple[str, ...]
    lab: np.ndarray

    @cached_property
    def linear(self) -> np.ndarray:
        """(24, 3) linear sRGB. A colour outside the gamut has a negative channel."""
        return lab_to_srgb(self.lab)


@cache
def published(chart: str) -> Reference:
    """`chart` is a layout, or "classic-before-2014" for the older pigments."""
    table = csv.DictReader(files(__package__).joinpath("references.csv").read_text().splitlines())
    rows = [row for row in table if row["chart"] == chart]
    return Reference(tuple(row["patch"] for row in rows), np.array([[float(row[k]) for k in "Lab"] for row in rows]))
