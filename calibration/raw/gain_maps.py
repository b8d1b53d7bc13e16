"""A DNG's GainMap opcodes, with which phones and drones correct their lens's shading. LibRaw does not apply them."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

_GAIN_MAP = 9
_PARAMETERS = struct.Struct(">10I4dI")
_MAX_PITCH = 16


@dataclass(frozen=True, eq=False)
class GainMap:
    """One opcode. Positions are within the file's active area."""

    rows: range
    columns: range
    planes: range
    origin: tuple[float, float]
    """Of the first gain, down and across, as shares of the picture's sides."""
    spacing: tuple[float, float]
    gains: np.ndarray
    """(rows, columns, planes); the last plane serves any further ones."""

    def at(self, rows: range, columns: range, plane: int, shape: tuple[int, ...]) -> np.ndarray:
        """(rows, columns) float32 gains, interpolated linearly, for a picture of `shape`."""

        def weights(sites: range, axis: int) -> np.ndarray:
            points = np.arange(self.gains.shape[axis])
            place = ((np.array(sites) + 0.5) / shape[axis] - self.origin[axis]) / (self.spacing[axis] or 1)
            return np.maximum(1 - np.abs(place.clip(0, points[-1])[:, None] - points), 0).astype(np.float32)

        gains = self.gains[..., min(plane - self.planes.start, self.gains.shape[2] - 1)]
        return weights(rows, 0) @ gains @ weights(columns, 1).T


def read_gain_maps(opcodes: bytes) -> Iterator[GainMap]:
    """The gain maps of an opcode list. Raises `ValueError` or `struct.error` if it is damaged."""
    place = 4
    for _ in range(int.from_bytes(opcodes[:4])):
        kind, _, _, length = struct.unpack_from(">4I", opcodes, place)
        body, place = opcodes[place + 16 : place + 16 + length], place + 16 + length
        if kind != _GAIN_MAP:
            continue
        top, left, bottom, right, plane, planes, *rest = _PARAMETERS.unpack_from(body)
        row_pitch, column_pitch, down, across, spacing_y, spacing_x, origin_y, origin_x, map_planes = rest
        gains = np.frombuffer(body, ">f4", offset=_PARAMETERS.size).reshape(down, across, map_planes).astype(np.float32)
        if not (gains.size and np.isfinite(gains).all() and np.isfinite(rest).all()):
            raise ValueError("it has no finite gains")
        if max(row_pitch, column_pitch) > _MAX_PITCH:
            raise ValueError("its pitch is too large")
        # An empty area stands for the whole picture.
        rows, columns = range(top, bottom or 2**31, row_pitch), range(left, right or 2**31, column_pitch)
        yield GainMap(rows, columns, range(plane, plane + planes), (origin_y, origin_x), (spacing_y, spacing_x), gains)


def apply_gain_map(sites: np.ndarray, planes: np.ndarray, black: np.ndarray, white: float, gain_map: GainMap) -> None:
    """Multiply the light in the (height, width) uint16 `sites` of the active area, in place.

    `planes` and `black` are cells that repeat over the sites: the plane that each belongs to, and its black level.
    """
    rows, columns = (
        range(part.start, min(part.stop, side), part.step)
        for part, side in zip((gain_map.rows, gain_map.columns), sites.shape, strict=True)
    )
    down, across = (
        math.lcm(part.step, planes.shape[axis], black.shape[axis]) // part.step
        for axis, part in enumerate((rows, columns))
    )
    for ys, xs in product((rows[y::down] for y in range(down)), (columns[x::across] for x in range(across))):
        plane, level = (cell[ys.start % cell.shape[0], xs.start % cell.shape[1]] for cell in (planes, black))
        if ys and xs and int(plane) in gain_map.planes:
            part, level = sites[ys.start : ys.stop : ys.step, xs.start : xs.stop : xs.step], np.float32(level)
            corrected = (part - level) * gain_map.at(ys, xs, int(plane), sites.shape) + (level + 0.5)
            # What was clipped stays clipped, or blown highlights would take on a colour.
            part[:] = np.where(part >= white, part, corrected.clip(0, white))
