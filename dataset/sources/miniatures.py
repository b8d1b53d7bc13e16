"""Small pictures of a card's frames. They lie on disk, so memory does not grow with the card, nor is it read twice."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.calibration.loading import open_frame
from twinshot.calibration.miniature import Miniature
from twinshot.core.errors import UnreadableError
from twinshot.core.files import replacing, sha256_if_readable
from twinshot.core.transfer import Encoding
from twinshot.core.versions import key_of


@dataclass(frozen=True)
class MiniatureCache:
    """The miniatures of this run in the folder `scratch`, by the content of their frames."""

    scratch: Path
    kept: Path | None = None
    """Where an earlier build left its own. Nothing is written there until the build has been accepted."""

    def load(self, encoding: Encoding, bits: int | None, path: Path) -> tuple[str, np.ndarray] | UnreadableError:
        """A frame's name in the cache, and its miniature as (height, width, 3) 8-bit sRGB. It may run on a worker."""
        name = key_of(sha256_if_readable(path), path.suffix.lower(), encoding, bits)
        try:
            if self.kept and (self.kept / name).is_file():
                return name, np.load(self.kept / name)
        except (ValueError, EOFError):
            pass
        try:
            frame = open_frame(path, encoding, bits)
        except UnreadableError as error:
            return error.with_traceback(None)
        return name, Miniature.of(frame, frame.as_shot).pixels

    def save(self, name: str, pixels: np.ndarray) -> Path:
        """Write what `load` gave to a file in `scratch`, and return that."""
        with replacing(self.scratch / name) as file:
            np.save(file, pixels)
        return self.scratch / name

    def keep(self) -> None:
        """Put this run's miniatures in the place of the earlier build's."""
        if self.kept and self.scratch.is_dir():
            shutil.rmtree(self.kept, ignore_errors=True)
            shutil.copytree(self.scratch, self.kept)
