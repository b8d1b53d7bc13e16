"""How the camera saw the monitor for a run of pictures, and rectifying its frames to the released grid."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from twinshot.calibration.frame import Development, Frame, RgbFrame
from twinshot.calibration.geometry import Size, lattice, project
from twinshot.calibration.monitor.board import BoardMeasurement
from twinshot.calibration.monitor.screen import Screen
from twinshot.calibration.resample import remap
from twinshot.core.captures import FORMAT
from twinshot.core.formats import read_versioned
from twinshot.core.transfer import encode
from twinshot.core.workers import parallel_each, strips


@dataclass(frozen=True, eq=False)
class ScreenView:
    """The geometry, exposure and development of a run of pictures. `sighting` is its chequerboard's measurement."""

    screen: Screen
    sighting: BoardMeasurement
    frame_size: Size
    exposure: dict[str, float | None]
    """The pass's shutter_s, f_number and iso."""
    gains: list[float]
    """With `matrix`, the bare pass's development, which every pass shares."""
    matrix: list[list[float]]
    format: int = FORMAT

    @property
    def development(self) -> Development:
        """The bare pass's balance and matrix."""
        return Development(np.array(self.gains), np.array(self.matrix))

    def see(self, points: np.ndarray, size: Size | None = None) -> np.ndarray:
        """The camera's pixels for those of a released picture."""
        return self.sighting.lens.see(project(self.screen.from_grid(size), points))

    def reduction(self, size: Size | None = None) -> float:
        """The camera's pixels for each released one."""
        return self.sighting.cell_px / self.screen.cell * float(self.screen.from_grid(size)[0, 0])

    def distance_px(self, other: "ScreenView") -> float:
        """How far the camera has moved, as a root mean square in released pixels."""
        points = lattice(self.screen.grid)
        return float(np.sqrt(np.square(self.see(points) - other.see(points)).sum(axis=1).mean())) / self.reduction()

    def rectify(self, frame: Frame, development: Development, size: Size, reduction: float) -> RgbFrame:
        """The pictures' area of a frame, resampled once to `size`, as 16-bit linear RGB."""
        turns, positions = _positions(self, size)
        planes = np.ascontiguousarray(np.rot90(frame.planes(development), turns, (1, 2)))
        pixels = np.empty((size[1], size[0], 3), np.uint16)

        def fill(rows: range) -> None:
            part = np.s_[rows.start : rows.stop]
            encode(remap(planes, positions[0, part], positions[1, part], reduction), 16, "linear", pixels[part])

        parallel_each(fill, strips(size[1]))
        return RgbFrame(pixels, "linear", frame.exif)


def read_view(path: Path) -> ScreenView:
    """Read a view-NNN.json."""
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=64)
def _read(path: Path, modified_ns: int) -> ScreenView:
    return read_versioned(path, ScreenView)


@lru_cache(maxsize=8)
def _positions(view: ScreenView, size: Size) -> tuple[int, np.ndarray]:
    """The quarter turns that set a frame upright, and then the (2, height, width) x and y of each released pixel."""
    positions = np.empty((2, size[1], size[0]), np.float32)
    for rows in strips(size[1], 16):
        points = np.stack(np.meshgrid(np.arange(size[0]), rows), axis=-1)
        positions[:, rows.start : rows.stop] = view.see(points, size).transpose(2, 0, 1)
    across, down = positions[:, 0, -1] - positions[:, 0, 0]
    turns, (width, height) = round(np.arctan2(down, across) / (np.pi / 2)) % 4, view.frame_size
    for _ in range(turns):
        positions, width, height = np.stack([positions[1], width - 1 - positions[0]]), height, width
    return turns, positions
