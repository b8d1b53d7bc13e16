"""What a display panel before a lens does to a picture. Pictures are (height, width, 3) float32 linear RGB."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from twinshot.core.errors import TwinshotError
from twinshot.core.files import replacing
from twinshot.core.formats import check_format
from twinshot.core.images import shrink

FORMAT = 1
_VEIL_SIGMA = 0.04  # Of the picture's width.
_VEIL_SIDE = 256
_MAX_FILE_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Panel:
    """A panel's blur, transmission, shading and noise."""

    psf: np.ndarray
    """(side, side, 3), with an odd side. What a channel lacks of a sum of 1 is scattered widely, as a veil."""
    width_px: int
    """Of the picture in whose pixels the PSF is given."""
    transmission: np.ndarray
    """Red, green and blue, in the middle of the picture."""
    shading: np.ndarray
    """(rows, columns, 3), stretched over the picture: the transmission there over that in the middle."""
    exposure_ratio: float
    """How much more the camera exposes through the panel."""
    shot_noise: float
    """A sample's variance is shot_noise × level + read_noise², with white at 1."""
    read_noise: float

    def psf_at(self, width: int) -> np.ndarray:
        """For a picture of the same view with another number of pixels."""
        scale, radius = width / self.width_px, len(self.psf) // 2
        reach = int(np.ceil(radius * scale))
        distance = np.arange(-reach, reach + 1)[:, None] - scale * np.arange(-radius, radius + 1)
        shares = (1 - np.abs(distance) / max(scale, 1)).clip(0)
        shares /= shares.sum(axis=0)
        return np.dstack([shares @ self.psf[..., channel] @ shares.T for channel in range(3)]).astype(np.float32)

    def transmit(self, light: np.ndarray) -> np.ndarray:
        """The light behind the panel."""
        size = light.shape[1], light.shape[0]
        psf, small = self.psf_at(size[0]), shrink(light, _VEIL_SIDE)
        veil = cv2.GaussianBlur(small, (0, 0), _VEIL_SIGMA * small.shape[1]) * (1 - psf.sum(axis=(0, 1))).clip(0)
        # filter2D correlates, so the kernel is turned to convolve.
        behind = cv2.merge(
            [cv2.filter2D(plane, -1, psf[::-1, ::-1, channel].copy()) for channel, plane in enumerate(cv2.split(light))]
        )
        behind += cv2.resize(veil, size)
        behind *= cv2.resize((self.shading * self.transmission).astype(np.float32), size)
        return behind

    def photograph(self, light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As a camera records it through the panel: exposed for longer, with noise, and not yet clipped."""
        level = (self.transmit(light) * np.float32(self.exposure_ratio)).clip(0)
        spread = np.sqrt(level * np.float32(self.shot_noise) + np.float32(self.read_noise**2))
        return level + spread * rng.standard_normal(level.shape, np.float32)

    def mtf(self, frequencies: np.ndarray) -> np.ndarray:
        """(2, frequencies, 3): across and down, at cycles per pixel of a picture `width_px` wide."""
        offsets = np.arange(len(self.psf)) - len(self.psf) // 2
        waves = np.exp(-2j * np.pi * np.outer(frequencies, offsets))
        veil = np.outer(np.exp(-2 * (np.pi * _VEIL_SIGMA * self.width_px * frequencies) ** 2), self.veil)
        return np.abs([waves @ self.psf.sum(axis=axis) + veil for axis in (0, 1)])

    @property
    def veil(self) -> np.ndarray:
        """The share of red, green and blue light that is scattered beyond the PSF."""
        return (1 - self.psf.sum(axis=(0, 1))).clip(0)

    def save(self, path: Path) -> None:
        """Write a panel.npz."""
        with replacing(path, durable=True) as file:
            np.savez(file, format=FORMAT, **vars(self))

    @staticmethod
    def load(path: Path) -> "Panel":
        """Read a panel.npz."""
        try:
            with np.load(path) as stored:
                if sum(entry.file_size for entry in stored.zip.infolist()) > _MAX_FILE_BYTES:
                    raise ValueError("too large")
                check_format(path, stored["format"].item(), FORMAT)
                values = {name: stored[name] for name in Panel.__annotations__}
        except (OSError, ValueError, KeyError, EOFError, TypeError, RuntimeError, zipfile.BadZipFile) as error:
            raise TwinshotError(
                f"{path} is not a panel's calibration. Give calibration/TRACK/panel.npz of a capture or a release."
            ) from error
        return Panel(**{name: value if value.ndim else value.item() for name, value in values.items()})
