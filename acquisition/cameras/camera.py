"""What every camera offers. Each driver runs in a process of its own, and imports little else."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from twinshot.core.errors import TwinshotError

_SAME = 0.03


class CameraError(TwinshotError):
    """Connecting again may cure it."""


class SetupError(TwinshotError):
    """Only someone at the camera can cure it."""


@dataclass(frozen=True)
class Exposure:
    """`None` stands for what the camera does not say, or cannot change. A gain of 0 dB counts as ISO 100."""

    shutter_s: float | None = None
    f_number: float | None = None
    iso: float | None = None

    @property
    def amount(self) -> float:
        """Proportional to the level recorded of a given light."""
        return (self.shutter_s or 1) * (self.iso or 100) / 100 / (self.f_number or 1) ** 2

    def matches(self, other: "Exposure") -> bool:
        """Wherever both say."""
        values = zip(vars(self).values(), vars(other).values(), strict=True)
        return all(math.isclose(ours, theirs, rel_tol=_SAME) for ours, theirs in values if ours and theirs)

    def __str__(self) -> str:
        seconds = self.shutter_s
        shutter = seconds and (f"1/{1 / seconds:.0f} s" if seconds < 0.35 else f"{seconds:g} s")
        parts = shutter, self.f_number and f"f/{self.f_number:g}", self.iso and f"ISO {self.iso:.0f}"
        return ", ".join(part for part in parts if part) or "the camera's own exposure"


@dataclass(frozen=True)
class Status:
    """What a camera reports of itself."""

    model: str
    exposure: Exposure
    shutters_s: list[float]
    """What can be set, in rising order; empty if nothing can."""
    isos: list[float]
    battery_percent: int | None = None
    remarks: list[str] = field(default_factory=list)


class Camera(Protocol):
    """What each driver offers. Errors are `CameraError` and `SetupError`."""

    def connect(self, with_jpeg: bool) -> Status:
        """Connect afresh, collect left-over files, and turn off everything automatic."""

    def status(self) -> Status:
        """What the camera reports now."""

    def apply(self, exposure: Exposure, kelvin: float | None) -> Exposure:
        """Set the nearest values that the camera has, and return them as read back."""

    def shoot(self, doubtful: bool) -> list[Path]:
        """Expose once. The files are synced to the inbox, the RAW first; any others there are strays.

        `doubtful` says that an earlier exposure may still arrive.
        """

    def close(self) -> None:
        """Let go of the camera."""


def nearest(choices: list[float], wanted: float) -> float:
    """The choice with the smallest ratio to `wanted`."""
    return min(choices, key=lambda choice: abs(math.log(choice / wanted)))
