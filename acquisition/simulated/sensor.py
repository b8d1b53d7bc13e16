"""A made-up sensor: its colours, its mosaic and its noise."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.calibration.raw.dng import encode_dng
from twinshot.core.exif import Exif
from twinshot.core.files import replacing

# The ILCE-5000's published matrix, so that colours overlap as a real sensor's do.
_XYZ_TO_CAMERA = np.array([[5991, -1456, -455], [-4764, 12135, 2980], [-707, 1425, 6701]]) / 1e4


@dataclass(frozen=True, eq=False)
class Sensor:
    """A colour sensor. `black` and `white` are in its own counts."""

    order: str = "RGGB"
    """The colours of one square tile of the mosaic, row by row."""
    black: int = 512
    white: int = 15360
    full_well: float = 30_000
    """Electrons at the white level, which sets the noise; 0 for none."""
    xyz_to_camera: np.ndarray = field(default_factory=_XYZ_TO_CAMERA.copy)

    @property
    def pattern(self) -> np.ndarray:
        """The tile of the mosaic, with 0 for red, 1 for green and 2 for blue."""
        return np.array(["RGB".index(colour) for colour in self.order]).reshape(math.isqrt(len(self.order)), -1)

    @property
    def srgb_to_camera(self) -> np.ndarray:
        """The 3×3 matrix from linear sRGB to the sensor's channels, with white's strongest at 1."""
        matrix = self.xyz_to_camera @ SRGB_TO_XYZ
        return matrix / matrix.sum(axis=1).max()

    def expose(self, scene: np.ndarray, rng: np.random.Generator, cast: np.ndarray | float = 1) -> np.ndarray:
        """(height, width, 3) linear sRGB to a uint16 mosaic."""
        return self.read_out(self.sample(scene, cast), rng)

    def sample(self, scene: np.ndarray, cast: np.ndarray | float = 1) -> np.ndarray:
        """The light at each site, with white at 1. `cast` is the light's gain on each camera channel."""
        matrix = (np.reshape(cast, (-1, 1)) * self.srgb_to_camera).astype(np.float32)
        level = np.empty(scene.shape[:2], np.float32)
        for (y, x), channel in np.ndenumerate(self.pattern):
            sites = np.s_[y :: len(self.pattern), x :: len(self.pattern)]
            level[sites] = scene[sites] @ matrix[channel]
        return level

    def read_out(self, level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From the light at each site to a uint16 mosaic, with noise."""
        if self.full_well:
            electrons = level.clip(0) * self.full_well + 16
            level = level + rng.standard_normal(level.shape, np.float32) * np.sqrt(electrons) / self.full_well
        return (level * (self.white - self.black) + self.black + 0.5).clip(0, self.white).astype(np.uint16)

    def write_dng(
        self, path: Path, mosaic: np.ndarray, *, taken: datetime | None = None, orientation: int = 1, iso: int = 100
    ) -> None:
        """The file's as-shot balance is for D65."""
        exif, neutral = Exif(taken=taken, iso=iso, simulated=True), self.srgb_to_camera.sum(axis=1)
        with replacing(path) as file:
            levels = self.black, self.white
            file.write(encode_dng(mosaic, self.pattern, levels, self.xyz_to_camera, neutral, exif, orientation))
