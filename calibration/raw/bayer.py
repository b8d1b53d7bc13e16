"""A frame from a Bayer sensor, developed on demand."""

from dataclasses import dataclass

import numpy as np

from twinshot.calibration.frame import Development, Frame
from twinshot.calibration.raw.demosaic import bin_sites, demosaic
from twinshot.core.exif import Exif
from twinshot.core.transfer import encode
from twinshot.core.workers import parallel_each, strips


def turned_cell(cell: np.ndarray, left: int, top: int, width: int, height: int, turns: int) -> np.ndarray:
    """The first 2×2 sites of a window of a mosaic after `turns` anticlockwise, from the mosaic's own first four."""
    return np.rot90(cell[np.ix_((top + np.arange(2 + height % 2)) % 2, (left + np.arange(2 + width % 2)) % 2)], turns)[
        :2, :2
    ]


@dataclass(eq=False)
class BayerFrame(Frame):
    """The picture is the `width` × `height` window at (`left`, `top`) of an upright, contiguous uint16 `mosaic`.

    `pattern` (0 red, 1 green, 2 blue) and `black` are 2×2 and describe the mosaic's first four sites.
    """

    mosaic: np.ndarray
    pattern: np.ndarray
    black: np.ndarray
    white: float
    left: int
    top: int
    width: int
    height: int
    as_shot: Development
    exif: Exif
    daylight_gains: np.ndarray | None = None
    quarter_turns: int = 0
    """Anticlockwise, from how the sensor lies."""
    is_raw: bool = True

    def _sensor(self, development: Development) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        scale = development.gains[self.pattern] / (self.white - self.black)
        black, scale, matrix = (np.array(a, np.float32, order="C") for a in (self.black, scale, development.matrix))
        return self.mosaic, np.array(self.pattern, np.int64, order="C"), black, scale, matrix

    def window(self, development: Development, columns: range, rows: range) -> np.ndarray:
        """A part of the picture, demosaiced, as planes."""
        planes = np.empty((3, len(rows), len(columns)), np.uint16)
        demosaic(*self._sensor(development), self.left + columns.start, self.top + rows.start, planes)
        return planes

    def preview(self, development: Development, step: int) -> np.ndarray:
        """8-bit sRGB pixels that are each the mean of `step` × `step` sites."""
        if step == 1:
            return self.pixels(development)
        pixels = np.empty((self.height // step, self.width // step, 3), np.uint8)
        sensor = self._sensor(development)

        def fill(rows: range) -> None:
            planes = np.empty((3, len(rows), pixels.shape[1]), np.uint16)
            bin_sites(*sensor, self.left, self.top + rows.start * step, step, planes)
            encode(planes, 8, "srgb", out=pixels[rows.start : rows.stop])

        parallel_each(fill, strips(len(pixels), 64))
        return pixels

    def as_the_sensor_lies(self) -> tuple[np.ndarray, np.ndarray]:
        """A writable view of the picture's sites, of even size, and the 2×2 black level of its first four."""
        window = self.mosaic[self.top : self.top + self.height, self.left : self.left + self.width]
        sites = np.rot90(window, -self.quarter_turns)
        black = turned_cell(self.black, self.left, self.top, self.width, self.height, -self.quarter_turns)
        return sites[: len(sites) // 2 * 2, : sites.shape[1] // 2 * 2], black

    def site_planes(self, columns: range, rows: range) -> np.ndarray:
        """The sensor's own values as (4, rows / 2, columns / 2): red, green beside red, green beside blue, blue."""
        left, top = self.left + columns.start, self.top + rows.start
        window = self.mosaic[top : top + len(rows) // 2 * 2, left : left + len(columns) // 2 * 2]
        return np.stack([window[(y - top) % 2 :: 2, (x - left) % 2 :: 2] for y, x in self.site_order()])

    def site_order(self) -> list[tuple[int, int]]:
        """The (row, column) in `pattern` of each of the four `site_planes`."""
        y, x = np.argwhere(self.pattern == 0)[0].tolist()
        return [(y, x), (y, 1 - x), (1 - y, x), (1 - y, 1 - x)]
