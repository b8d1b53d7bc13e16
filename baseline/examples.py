"""The pairs that a baseline is trained and scored on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.core.images import read_image
from twinshot.core.metrics import scored_pixels
from twinshot.core.naming import Split


@dataclass(frozen=True)
class Example:
    """Two aligned pictures of one size and depth."""

    id: str
    scene: str
    track: str
    split: Split
    input: Path
    target: Path
    unscored: Path | None = None
    """A mask of the pixels to keep out of scores."""

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        return read_image(self.input), read_image(self.target)

    def scored_pixels(self) -> np.ndarray | None:
        return None if self.unscored is None else scored_pixels(read_image(self.unscored)[..., 0])
