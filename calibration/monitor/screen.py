"""What the monitor shows: pictures with a code in their margin, and the calibration patterns. All are 8-bit sRGB."""

import math
from dataclasses import dataclass

import numpy as np

from twinshot.calibration.chart.layouts import GRID, published
from twinshot.calibration.geometry import Size, project, scaling, translation
from twinshot.core.errors import TwinshotError
from twinshot.core.transfer import from_light

CODE_BITS = 12
_COLUMNS, _AREA_COLUMNS = 29, 27.5
_MARGIN_ROWS = 2.2
_STRIP = 0.6  # The code's height, in cells.
_MIN_CELL = 12
_CHART_PITCH = 2.5  # In cells.


@dataclass(frozen=True)
class Screen:
    """A board of square cells lies in the middle of the screen, and the pictures' area in the middle of that.

    The board has odd columns and even rows, so that it looks different upside down.
    """

    size: Size
    area: Size
    grid: Size
    """Of the released pictures, which show the area."""

    @staticmethod
    def of(size: Size, grid: Size, area_width: int | None = None) -> "Screen":
        """By default the area is as large as fits."""
        rows = _rows(grid)
        widest = int(min(size[0] // _COLUMNS, size[1] // rows) * _AREA_COLUMNS)
        width = area_width or widest
        if not _MIN_CELL * _AREA_COLUMNS <= width <= widest:
            raise TwinshotError(
                f"A screen of {size[0]}×{size[1]} has room for pictures {_MIN_CELL * _AREA_COLUMNS:.0f} to {widest} px "
                f"wide beside their code, not {width}. Change area_width, or use a larger monitor."
            )
        return Screen(size, (width, round(width * grid[1] / grid[0])), grid)

    @property
    def cell(self) -> int:
        """The side of a cell, in the screen's pixels."""
        return round(self.area[0] / _AREA_COLUMNS)

    @property
    def cells(self) -> Size:
        """The board's columns and rows."""
        return _COLUMNS, _rows(self.grid)

    def _origin(self, size: Size) -> tuple[int, int]:
        return (self.size[0] - size[0]) // 2, (self.size[1] - size[1]) // 2

    @property
    def from_cells(self) -> np.ndarray:
        """From the board's coordinates, with 0 at its outer corner, to the screen's pixels."""
        left, top = self._origin((self.cells[0] * self.cell, self.cells[1] * self.cell))
        return translation(left - 0.5, top - 0.5) @ np.diag([self.cell, self.cell, 1])

    def from_grid(self, size: Size | None = None) -> np.ndarray:
        """From a released picture's pixels to the screen's. One of another shape shows the area's middle."""
        width, height = size or self.grid
        scale = min(self.area[0] / width, self.area[1] / height)
        margins = np.subtract(self.area, scale * np.array([width, height])) / 2
        return translation(*(self._origin(self.area) + margins)) @ scaling(scale)

    @property
    def corners(self) -> np.ndarray:
        """(rows, columns, 2): where four cells of the board meet."""
        inner = np.stack(np.meshgrid(*(np.arange(1.0, count) for count in self.cells)), axis=-1)
        return project(self.from_cells, inner)

    @property
    def code_cells(self) -> np.ndarray:
        """(2, `CODE_BITS`, 2, 2): above and below the area, the centres of each bit's two cells."""
        x = np.arange(2 * CODE_BITS) + (_COLUMNS - 2 * CODE_BITS + 1) / 2
        centres = np.stack(np.meshgrid(x, [_STRIP / 2, self.cells[1] - _STRIP / 2]), axis=-1)
        return project(self.from_cells, centres).reshape(2, CODE_BITS, 2, 2)

    @property
    def chart_pose(self) -> np.ndarray:
        """From the chart's grid of patches to the screen's pixels."""
        middle = translation(*np.divide(self.cells, 2))
        return self.from_cells @ middle @ np.diag([_CHART_PITCH, _CHART_PITCH, 1]) @ translation(-2.5, -1.5)

    def flat(self, level: int) -> np.ndarray:
        """One grey, from 0 to 255."""
        return np.full((self.size[1], self.size[0], 3), level, np.uint8)

    def picture(self, pixels: np.ndarray, number: int) -> np.ndarray:
        """`pixels` fill the area. Each bit lights one of two cells, so every code gives off the same light."""
        screen, (left, top) = self.flat(0), self._origin(self.area)
        screen[top : top + self.area[1], left : left + self.area[0]] = pixels
        for strip in self.code_cells:
            for cells, bit in zip(strip, code_of(number), strict=True):
                _fill(screen, cells[int(bit)], (self.cell, _STRIP * self.cell), 255)
        return screen

    def board(self, *, inverse: bool) -> np.ndarray:
        """The first cell is white, unless `inverse`."""
        screen = self.flat(0)
        for column, row in np.ndindex(self.cells):
            if (column + row) % 2 == inverse:
                centre = project(self.from_cells, np.array([column, row]) + 0.5)
                _fill(screen, centre, (self.cell, self.cell), 255)
        return screen

    def chart(self) -> np.ndarray:
        """The 24 patches of a classic chart, on grey."""
        screen, side = self.flat(128), 0.86 * _CHART_PITCH * self.cell
        for centre, colour in zip(project(self.chart_pose, GRID), from_light(published("classic").linear), strict=True):
            _fill(screen, centre, (side, side), colour)
        return screen

    def points(self, centres: np.ndarray, side: int) -> np.ndarray:
        """White squares on black, at (n, 2) centres."""
        screen = self.flat(0)
        for centre in centres:
            _fill(screen, centre, (side, side), 255)
        return screen


def code_of(number: int) -> np.ndarray:
    """Neighbouring numbers differ in several bits."""
    return ((number * 2531 + 1365) >> np.arange(CODE_BITS) & 1).astype(bool)


def _rows(grid: Size) -> int:
    return 2 * math.ceil((_AREA_COLUMNS * grid[1] / grid[0] + _MARGIN_ROWS) / 2)


def _fill(screen: np.ndarray, centre: np.ndarray, size: tuple[float, float], colour: np.ndarray | int) -> None:
    left, top = np.floor(centre - np.divide(size, 2) + 1).clip(0).astype(int)
    screen[top : top + round(size[1]), left : left + round(size[0])] = colour
