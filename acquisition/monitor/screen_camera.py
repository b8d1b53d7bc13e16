"""Camera and monitor together: showing something, and photographing it once it is surely there."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.monitor.display import Display
from twinshot.acquisition.shooter import Shooter
from twinshot.calibration.frame import Frame
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.board import BoardMeasurement, measure_board
from twinshot.calibration.monitor.light import thumbnail
from twinshot.calibration.monitor.screen import Screen
from twinshot.core.errors import TwinshotError, UnreadableError

_TRIES = 8
_BOARD_TRIES = 3
_DIFFERENT = 0.04  # Of the sensor's range, as a root mean square; white is about 0.4.
_MAX_SETTLE_S = 5


class ScreenCamera:
    """A camera that faces a screen. Its `track` and `exposure` are those of the pass in hand."""

    def __init__(self, shooter: Shooter, display: Display, screen: Screen, settle_s: float) -> None:
        self.shooter, self.screen, self.say = shooter, screen, shooter.session.say
        self.track, self.exposure = "", Exposure()
        self._display, self._settle_s = display, settle_s
        self._on_screen: np.ndarray | None = None
        """How the last pattern looked."""

    def show(self, pixels: np.ndarray) -> None:
        """Show (height, width, 3) uint8 pixels, and wait for the display to settle."""
        self._display.show(pixels)
        self._on_screen = None
        time.sleep(self._settle_s)

    def wait_longer(self) -> None:
        """The display has been late."""
        self._settle_s = min(1.5 * self._settle_s + 0.02, _MAX_SETTLE_S)

    def shoot(self, name: str, exposure: Exposure | None = None) -> Path:
        """Take one frame, by default at the pass's exposure, and return its original."""
        frame = self.shooter.shoot(exposure or self.exposure, f"originals/{self.track}/{name}", track=self.track)
        return Path(self.shooter.session.folder, frame["files"][0])

    def frames(self, name: str, exposure: Exposure | None = None) -> Iterator[Frame]:
        """A few frames of a pattern, shot as they are asked for."""
        for _ in range(_TRIES):
            try:
                yield open_frame(self.shoot(f"patterns/{name}", exposure), "linear")
            except UnreadableError as error:
                self.say(f"{error} Shooting again.")
        raise TwinshotError(
            f"The {name} pattern did not come out steadily in {_TRIES} frames. Check that the screen is on and in "
            "view, and that the room is dark."
        )

    def pattern(self, name: str, pixels: np.ndarray) -> tuple[Frame, Frame]:
        """Two frames of it. Patterns bear no code: one is there when frames differ from the last, and then agree."""
        before, previous = self._on_screen, None
        self.show(pixels)
        frames = self.frames(name)
        while True:
            seen = thumbnail(frame := next(frames))
            if previous and not _differ(seen, thumbnail(previous)):
                self._on_screen = seen
                return previous, frame
            previous = frame if before is None or _differ(seen, before) else None

    def glance(self, name: str, pixels: np.ndarray, exposure: Exposure | None = None) -> Frame:
        """One frame of a pattern. A late display may spoil it, so a result that surprises must be measured again."""
        self.show(pixels)
        return next(self.frames(name, exposure))

    def glance_at_board(self) -> tuple[BoardMeasurement, Frame] | None:
        """As `measure_board`, but from one `glance` at each pattern. It is `None` if the board is not seen in them."""
        frames = [self.glance("board", self.screen.board(inverse=inverse)) for inverse in (False, True)]
        measured = measure_board(self.screen, *frames)
        return (measured, frames[0]) if measured else None

    def measure_board(self) -> tuple[BoardMeasurement, Frame]:
        """Show the chequerboard and its inverse. Returns what they measure, and a frame of the first."""
        for _ in range(_BOARD_TRIES):
            frames = [self.pattern("board", self.screen.board(inverse=inverse))[1] for inverse in (False, True)]
            if measured := measure_board(self.screen, *frames):
                return measured, frames[0]
        raise TwinshotError(
            "The camera does not see the whole chequerboard. Frame the entire screen with a little room around it, "
            "focus, and run the same command again."
        )


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape != second.shape or float(np.sqrt(np.square(first - second).mean())) > _DIFFERENT
