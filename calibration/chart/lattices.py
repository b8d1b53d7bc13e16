"""Regular lattices among the colour blobs of a small window: a chart's patches, before it is known which is which."""

import cv2
import numpy as np

from twinshot.core.jit import kernel

WINDOW = 56
_SIGMAS = (1.25, 1.75, 2.45, 3.4)  # Neighbouring ones are subtracted, for patches about 5.5, 7.5 and 10 px apart.
_BLOBS = 36
_SEEDS = 14
_NEIGHBOURS = 5
_KEPT = 3
_MIN_MEMBERS = 6


def find_lattices(image: np.ndarray, x: float, y: float, covariance: np.ndarray) -> np.ndarray:
    """(count, 3, 2): a patch's centre and the two steps to its neighbours, near (x, y) of an 8-bit RGB picture."""
    left, top = (
        int(np.clip(at - WINDOW / 2, 0, max(side - WINDOW, 0)))
        for at, side in zip((x, y), image.shape[1::-1], strict=True)
    )
    # Whitening gives every direction of colour the same weight, whatever the cast or the haze.
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + np.eye(3) * (0.003 * np.trace(covariance) + 0.5)))
    window = cv2.transform(image[top : top + WINDOW, left : left + WINDOW].astype(np.float32), whitening)
    blurred = np.stack([cv2.GaussianBlur(window, (0, 0), sigma) for sigma in _SIGMAS])
    lattices = np.zeros((len(_SIGMAS) - 1, _KEPT, 7))
    for scale in range(len(lattices)):
        blobs = np.zeros((WINDOW * WINDOW, 3))
        count = _find_blobs(blurred[scale], blurred[scale + 1], blobs)
        _grow_lattices(blobs[np.argsort(-blobs[:count, 2])[:_BLOBS]], lattices[scale])
    found = lattices[lattices[..., 6] >= _MIN_MEMBERS][:, :6].reshape(-1, 3, 2)
    found[:, 0] += left, top
    return found


@kernel
def _find_blobs(fine: np.ndarray, coarse: np.ndarray, blobs: np.ndarray) -> int:
    """Peaks of the difference between two blurs, as x, y and strength."""
    height, width = fine.shape[:2]
    power = np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            for channel in range(3):
                difference = fine[y, x, channel] - coarse[y, x, channel]
                power[y, x] += difference * difference
    count = 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            here, west, east, north, south = (
                power[y, x],
                power[y, x - 1],
                power[y, x + 1],
                power[y - 1, x],
                power[y + 1, x],
            )
            if here <= max(west, east, north, south):
                continue
            if here > max(power[y - 1, x - 1], power[y - 1, x + 1], power[y + 1, x - 1], power[y + 1, x + 1]):
                blobs[count, 0] = x + (east - west) / (2 * (2 * here - west - east))
                blobs[count, 1] = y + (south - north) / (2 * (2 * here - north - south))
                blobs[count, 2] = here
                count += 1
    return count


@kernel
def _is_basis(ux: float, uy: float, vx: float, vy: float) -> bool:
    """Whether two steps could be a chart's own, tilted by up to about 55°, and not a diagonal."""
    u, v = ux * ux + uy * uy, vx * vx + vy * vy
    return 9 < min(u, v) < max(u, v) + 1e-9 < min(3.3 * min(u, v), 260) and abs(ux * vx + uy * vy) < 0.6 * min(u, v)


@kernel
def _refit(blobs: np.ndarray, reach: int, lattice: np.ndarray) -> None:
    """Least squares over the blobs that lie on `lattice` within `reach` steps; its last entry gets their support."""
    ox, oy, ux, uy, vx, vy, _ = lattice
    area = ux * vy - uy * vx
    # The lattice itself enters with a small weight, which keeps the system solvable.
    n, si, sj, sii, sij, sjj = 0.01, 0.0, 0.0, 0.1, 0.0, 0.1
    sx, sy, six, siy, sjx, sjy = 0.0, 0.0, 0.1 * ux, 0.1 * uy, 0.1 * vx, 0.1 * vy
    support = 0.0
    for blob in range(len(blobs)):
        x, y = blobs[blob, 0] - ox, blobs[blob, 1] - oy
        along, across = (x * vy - y * vx) / area, (y * ux - x * uy) / area
        i, j = np.floor(along + 0.5), np.floor(across + 0.5)
        miss = (along - i) ** 2 + (across - j) ** 2
        if miss < 0.09 and max(abs(i), abs(j)) <= reach:
            support += (1 - 6 * miss) * (1.25 - 0.6 * blob / len(blobs))
            n, si, sj, sii, sij, sjj = n + 1, si + i, sj + j, sii + i * i, sij + i * j, sjj + j * j
            sx, sy, six, siy, sjx, sjy = sx + x, sy + y, six + i * x, siy + i * y, sjx + j * x, sjy + j * y
    sii, sij, sjj = sii - si * si / n, sij - si * sj / n, sjj - sj * sj / n
    six, siy, sjx, sjy = six - si * sx / n, siy - si * sy / n, sjx - sj * sx / n, sjy - sj * sy / n
    determinant = sii * sjj - sij * sij
    ux, uy = (sjj * six - sij * sjx) / determinant, (sjj * siy - sij * sjy) / determinant
    vx, vy = (sii * sjx - sij * six) / determinant, (sii * sjy - sij * siy) / determinant
    lattice[0], lattice[1] = ox + (sx - si * ux - sj * vx) / n, oy + (sy - si * uy - sj * vy) / n
    lattice[2], lattice[3], lattice[4], lattice[5], lattice[6] = ux, uy, vx, vy, support


@kernel
def _keep(lattice: np.ndarray, kept: np.ndarray) -> None:
    """Put `lattice` in the place of a weaker copy of itself, or else of the weakest."""
    ox, oy, ux, uy, vx, vy, support = lattice
    area = ux * vy - uy * vx
    place = 0
    for index in range(len(kept)):
        if kept[index, 6] < kept[place, 6]:
            place = index
    for index in range(len(kept)):
        miss = abs((kept[index, 2] * kept[index, 5] - kept[index, 3] * kept[index, 4]) / area - 1)
        for part in range(3):
            x, y = kept[index, 2 * part] - (0 if part else ox), kept[index, 2 * part + 1] - (0 if part else oy)
            for steps in ((x * vy - y * vx) / area, (y * ux - x * uy) / area):
                miss = max(miss, abs(steps - np.floor(steps + 0.5)) * (2 if part else 1))
        if miss < 0.22:
            place = index
    if support > kept[place, 6]:
        for entry in range(7):
            kept[place, entry] = lattice[entry]


@kernel
def _grow_lattices(blobs: np.ndarray, kept: np.ndarray) -> None:
    """Try each strong blob with two of its neighbours. A row of `kept` is origin, two steps and support."""
    lattice, distance = np.empty(7), np.empty(len(blobs))
    steps = np.empty((_NEIGHBOURS, 2))
    for seed in range(min(_SEEDS, len(blobs)) if len(blobs) > _NEIGHBOURS else 0):
        x, y = blobs[seed, 0], blobs[seed, 1]
        for other in range(len(blobs)):
            distance[other] = (blobs[other, 0] - x) ** 2 + (blobs[other, 1] - y) ** 2
        distance[seed] = 1e9
        for rank in range(_NEIGHBOURS):
            nearest = 0
            for other in range(len(blobs)):
                if distance[other] < distance[nearest]:
                    nearest = other
            steps[rank, 0], steps[rank, 1], distance[nearest] = blobs[nearest, 0] - x, blobs[nearest, 1] - y, 1e9
        for first in range(_NEIGHBOURS):
            for second in range(_NEIGHBOURS):
                ux, uy, vx, vy = steps[first, 0], steps[first, 1], steps[second, 0], steps[second, 1]
                if ux * vy - uy * vx <= 0 or not _is_basis(ux, uy, vx, vy):
                    continue
                lattice[0], lattice[1], lattice[2], lattice[3], lattice[4], lattice[5] = x, y, ux, uy, vx, vy
                for reach in (1, 2, 3, 4):
                    _refit(blobs, reach, lattice)
                if _is_basis(lattice[2], lattice[3], lattice[4], lattice[5]):
                    _keep(lattice, kept)
