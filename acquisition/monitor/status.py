"""How a monitor run is going, for whoever watches it. The run writes, and the page's threads read."""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

_FRAMES, _MESSAGES = 4, 40


@dataclass
class PassStatus:
    """One pass's share of the run."""

    track: str
    done: int
    total: int
    frames_each: int
    is_finished: bool = False


@dataclass
class RunStatus:
    """What the page shows."""

    activity: str = "Starting"
    passes: dict[str, PassStatus] = field(default_factory=dict)
    messages: list[tuple[str, str]] = field(default_factory=list)
    """Each with its time of day, as have the warnings."""
    warnings: list[tuple[str, str]] = field(default_factory=list)
    frames: dict[str, tuple[str, Path]] = field(default_factory=dict)
    """The last few, by a key that is never used again: a caption and the file."""
    prompt: dict[str, str] | None = None
    """The `text` of an instruction that is waiting, and its `id` if the page may confirm it."""
    answered: threading.Event = field(default_factory=threading.Event)
    _spent_s: float = 0
    _frames_shot: int = 0

    def tell(self, text: str) -> None:
        """Add a line to the log."""
        self.messages = [*self.messages, (time.strftime("%H:%M"), text)][-_MESSAGES:]

    def warn(self, text: str) -> None:
        """Add a warning, which stays in view."""
        self.warnings = [*self.warnings, (time.strftime("%H:%M"), text[:1].upper() + text[1:])][-_MESSAGES:]

    def shot(self, track: str, name: str, file: Path, done: int, seconds: float) -> None:
        """Note one more picture, which took `seconds` with any checks since the last."""
        self.passes[track].done = done
        self._spent_s += seconds
        self._frames_shot += self.passes[track].frames_each
        self.frames = dict([*self.frames.items(), (file.stem.partition("-")[0], (f"{name}, {track}", file))][-_FRAMES:])

    def seconds_left(self, track: str | None = None) -> float | None:
        """For one pass or for all, at the pace so far and without changing panels. `None` before the first picture."""
        if not self._frames_shot:
            return None
        passes = [each for each in self.passes.values() if track in (None, each.track)]
        return sum((each.total - each.done) * each.frames_each for each in passes) * self._spent_s / self._frames_shot
