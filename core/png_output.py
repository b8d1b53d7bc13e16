"""A single PNG file that a command writes where the user says. It never replaces a file that is not its own."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import read_image
from twinshot.core.outputs import refuse_if_in_release
from twinshot.core.png import is_signed_by, is_unsigned_twinshot_png, write_png


@dataclass(frozen=True)
class PngOutput:
    """The place for one result of `command`. The file is signed, so that a rerun knows its own unedited output."""

    path: Path
    command: str

    @property
    def is_own(self) -> bool:
        """Whether the file exists, and is exactly as this command wrote it."""
        return self.path.is_file() and is_signed_by(self.path, self.command)

    @property
    def is_foreign(self) -> bool:
        """Whether another file is in the way, as far as can be told before the result is known."""
        if not os.path.lexists(self.path) or self.is_own:
            return False
        # An unsigned file may be this very result, from a version that did not sign. `write` compares the pixels.
        return not (self.path.is_file() and is_unsigned_twinshot_png(self.path))

    def check(self) -> None:
        """Raise `TwinshotError` if the place is in a release or is taken. Call it before the work."""
        refuse_if_in_release(self.path)
        if self.is_foreign:
            raise self._refusal()

    def write(self, pixels: np.ndarray) -> None:
        """Write pixels as `write_png` does, or raise `TwinshotError`. An unsigned file with the same pixels is kept."""
        refuse_if_in_release(self.path)
        if not os.path.lexists(self.path) or self.is_own:
            write_png(self.path, pixels, signed_by=self.command)
        elif not self._holds(pixels):
            raise self._refusal()

    def _holds(self, pixels: np.ndarray) -> bool:
        try:
            stored = read_image(self.path)
        except UnreadableError:
            return False
        return stored.dtype == pixels.dtype and np.array_equal(stored, pixels)

    def _refusal(self) -> TwinshotError:
        return TwinshotError(
            f"{self.path} would be overwritten, but `{self.command}` did not write it, or it has been edited. "
            "Move it, or give another place for the result."
        )
