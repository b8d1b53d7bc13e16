"""The reference, with a frozen DINOv2-small that tells its coarse networks what each part of the picture shows.

A few dozen pairs cannot teach what grass or stone looks like under haze. The encoder knows, and since it is frozen,
its features are computed once for each pair. A training step then costs little more than the reference's.
"""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.pretrained import PATCH, WIDTH, Encoder, encoder_file, load_encoder, resized
from twinshot.baseline.reference.model import ReferenceModel
from twinshot.baseline.tiles import to_planes
from twinshot.core.transfer import recode

_PATCHES = 768
_DEPTHS = (3, 6, 9, 12)  # The early layers keep colour and contrast, which the last ones have learned to ignore.
_COMPONENTS = 256
_LEAST_VARIANCE = 0.05
_REMEMBERED_PICTURES = 200  # About 1 MB each.


class PretrainedModel(ReferenceModel):
    """Its weights file holds the encoder too, so restoring downloads nothing."""

    guide_channels = _COMPONENTS
    member_steps, member_seconds, max_members = 750, 30, 24  # One network gains nothing beyond 500 steps or so.
    gain: Tensor
    """Brightens inputs that are darker than their targets, for the encoder."""
    centre: Tensor
    projection: Tensor
    """Onto the features' principal components. It is zero until `fit`."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder().requires_grad_(False)
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("centre", torch.zeros(len(_DEPTHS) * WIDTH))
        self.register_buffer("projection", torch.zeros(len(_DEPTHS) * WIDTH, _COMPONENTS))
        self._remembered: dict[bytes, list[Tensor]] = {}
        self._lock = threading.Lock()

    def load_pretrained(self, folder: Path | None) -> None:
        """Load DINOv2-small."""
        self.encoder = load_encoder(encoder_file(folder))

    def fit(self, pairs: TrainingSet) -> None:
        """Fit the fixed correction and the projection. Weights that are trained further keep their projection."""
        self.fixed.fit(sample := pairs.sample())
        if self.projection.any() or not self._coarse_share:
            return
        seen, wanted = np.mean([[pixels[::8, ::8].mean() for pixels in pair] for pair in sample], axis=0)
        self.gain.fill_(max(float(wanted / max(seen, 1e-3)), 1))
        features = torch.cat([self._features(self._small(degraded)).flatten(0, 1)[::2].cpu() for degraded, _ in sample])
        centre, spread = features.mean(0), features.std(0, correction=0) + 1e-3
        standard = (features - centre) / spread
        variances, directions = torch.linalg.eigh(standard.T @ standard / len(standard))
        variances, directions = variances[-_COMPONENTS:].clamp(min=_LEAST_VARIANCE), directions[:, -_COMPONENTS:]
        # Half way to equal variances, and with a mean variance of 1.
        weights = variances**-0.25 / variances.sqrt().mean().sqrt()
        self.centre.copy_(centre)
        self.projection.copy_(directions * weights / spread[:, None])
        self._remembered.clear()

    def views(self, degraded: np.ndarray) -> Sequence[Tensor]:
        """The projected features of the picture and of its mirror image, each as (height, width, 256) on the CPU."""
        small = self._small(degraded)
        key = hashlib.sha256(repr(small.shape).encode() + small.tobytes()).digest()
        if (views := self._remembered.get(key)) is None:
            both = self._features(small), self._features(small[:, ::-1]).flip(1)
            views = [((features - self.centre) @ self.projection).half().cpu() for features in both]
            with self._lock:
                self._remembered[key] = views
                if len(self._remembered) > _REMEMBERED_PICTURES:
                    del self._remembered[next(iter(self._remembered))]
        return views

    def _small(self, degraded: np.ndarray) -> np.ndarray:
        """As the encoder gets it: 16-bit sRGB, and never enlarged."""
        small = resized(degraded, min(_PATCHES, degraded.shape[0] * degraded.shape[1] / PATCH**2))
        brightened = (small * (float(self.gain) * 65535 / np.iinfo(small.dtype).max)).clip(0, 65535)
        return recode(brightened.astype(np.uint16), self.encoding or "srgb", 16, "srgb")

    @torch.no_grad()
    def _features(self, small: np.ndarray) -> Tensor:
        return self.encoder.feature_maps(torch.from_numpy(to_planes(small))[None].to(self.device), _DEPTHS)[0]
