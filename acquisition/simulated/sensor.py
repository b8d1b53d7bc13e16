"""A made-up sensor that writes DNG files, which LibRaw reads like any camera's."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import tifffile

from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.core.exif import SIMULATED_MAKE

# The ILCE-5000's published matrix, so that colours overlap as a real sensor's do.
_XYZ_TO_CAMERA = np.array([[5991, -1456, -455], [-4764, 12135, 2980], [-707, 1425, 6701]]) / 1e4
_CFA_PHOTOMETRIC = 32803


@dataclass(frozen=True, eq=False)
class Sensor:
    order: str = "RGGB"
    """The colours of one square tile of the mosaic, row by row."""
    black: int = 512
    white: int = 15360
    full_well: float = 30_000
    """Electrons at the white level, which sets the noise; 0 for none."""
    xyz_to_camera: np.ndarray = field(default_factory=_XYZ_TO_CAMERA.copy)

    @property
    def pattern(self) -> np.ndarray:
        return np.array(["RGB".index(colour) for colour in self.order]).reshape(math.isqrt(len(self.order)), -1)

    @property
    def srgb_to_camera(self) -> np.ndarray:
        matrix = self.xyz_to_camera @ SRGB_TO_XYZ
        return matrix / matrix.sum(axis=1).max()

    def expose(self, scene: np.ndarray, rng: np.random.Generator, cast: np.ndarray | float = 1) -> np.ndarray:
        """(height, width, 3) linear sRGB to a uint16 mosaic. `cast` is the light's gain on each camera channel."""
        matrix = (np.reshape(cast, (-1, 1)) * self.srgb_to_camera).astype(np.float32)
        level = np.empty(scene.shape[:2], np.float32)
        for (y, x), channel in np.ndenumerate(self.pattern):
            sites = np.s_[y :: len(self.pattern), x :: len(self.pattern)]
            level[sites] = scene[sites] @ matrix[channel]
        if self.full_well:
            electrons = level.clip(0) * self.full_well + 16
            level += rng.standard_normal(level.shape, np.float32) * np.sqrt(electrons) / self.full_well
        return (level * (self.white - self.black) + self.black + 0.5).clip(0, self.white).astype(np.uint16)

    def write_dng(
        self, path: Path, mosaic: np.ndarray, *, taken: datetime | None = None, orientation: int = 1, iso: int = 100
    ) -> None:
        """The file's as-shot balance is for D65."""

        def fractions(values: np.ndarray) -> list[int]:
            return [part for value in values.ravel() for part in (round(value * 100_000), 100_000)]

        tags: list[tuple[int, str, int, object]] = [
            (271, "s", 0, SIMULATED_MAKE),
            (272, "s", 0, "sensor"),
            (274, "H", 1, orientation),
            (33421, "H", 2, self.pattern.shape),  # CFARepeatPatternDim
            (33422, "B", self.pattern.size, self.pattern.ravel().tolist()),  # CFAPattern
            (34855, "H", 1, iso),
            (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
            (50714, "H", 1, self.black),
            (50717, "H", 1, self.white),
            (50721, "2i", 9, fractions(self.xyz_to_camera)),  # ColorMatrix1
            (50728, "2I", 3, fractions(self.srgb_to_camera.sum(axis=1))),  # AsShotNeutral
            (50778, "H", 1, 21),  # CalibrationIlluminant1: D65
        ]
        if taken:
            tags.append((36867, "s", 0, f"{taken:%Y:%m:%d %H:%M:%S}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(
            path, mosaic, photometric=_CFA_PHOTOMETRIC, metadata=None, extratags=[(*t, True) for t in tags]
        )
