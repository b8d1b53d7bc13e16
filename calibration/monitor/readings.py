"""A short measurement of what is before the lens and on the screen, and what differs between two of them."""

import math
from dataclasses import dataclass

import numpy as np

from twinshot.calibration.chart.layouts import GRID
from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import project
from twinshot.calibration.monitor.light import channels_at
from twinshot.calibration.monitor.view import ScreenView

Triple = tuple[float, float, float]

_WHITE_REACH, _PATCH_REACH = 3, 0.7  # In cells, each way from the centre.
_ADDED_BLUR_PX = 0.55
_SAME_PANEL = 0.06
_GAMMA = 2.2
_CLIPPED = 100.0, 100.0, 100.0  # Brighter than any white that can be measured.


@dataclass(frozen=True)
class RigReading:
    """Levels are linear, with the sensor's white at 1. `None` stands for what was not measured."""

    white: Triple | None = None
    """Developed red, green and blue of the screen's white, at the bare pass's exposure."""
    brightness: float | None = None
    """Of the chequerboard's white, at the pass's own exposure."""
    blur_px: float | None = None
    """The σ of the chequerboard's edges, in the camera's pixels."""
    patches: list[Triple] | None = None
    """The camera's own channels for the chart's 24 patches, at the pass's own exposure."""


def read_white(view: ScreenView, frame: Frame) -> Triple:
    """`Reading.white` from a frame of the white screen."""
    native = channels_at(frame, view.see(np.divide(view.screen.grid, 2)), _WHITE_REACH * view.sighting.cell_px)
    if native.max() > 0.985:
        return _CLIPPED
    red, green, blue = (view.development.matrix @ (view.development.gains * native)).clip(1e-6).tolist()
    return red, green, blue


def read_patches(view: ScreenView, frame: Frame) -> list[Triple]:
    """`Reading.patches` from a frame of the chart."""
    centres = view.sighting.lens.see(project(view.screen.chart_pose, GRID)).reshape(-1, 2)
    levels = (channels_at(frame, centre, _PATCH_REACH * view.sighting.cell_px).tolist() for centre in centres)
    return [(red, green, blue) for red, green, blue in levels]


def transmission(reading: RigReading, bare: RigReading) -> np.ndarray:
    """Red, green and blue, as shares of the bare lens's."""
    assert reading.white and bare.white
    return np.divide(reading.white, bare.white)


def is_same_panel(first: RigReading, second: RigReading) -> bool:
    """Whether transmission, colour and blur all agree."""
    return bool(np.abs(transmission(first, second) - 1).max() < _SAME_PANEL) and not is_refocused(first, second)


def is_refocused(first: RigReading, second: RigReading) -> bool:
    """Whether one has more blur than the other. Blurs add as squares."""
    if first.blur_px is None or second.blur_px is None:
        return False
    less, more = sorted((first.blur_px, second.blur_px))
    return math.sqrt(more**2 - less**2) > max(_ADDED_BLUR_PX, less / 2)


def screen_change(now: RigReading, before: RigReading, tolerance: float) -> str | None:
    """Which of the screen's colour, tone curve and saturation has changed, and by how much, as words for a message.

    A change of brightness alone does not count. `tolerance` is a share, such as 0.02.
    """
    if not (now.patches and before.patches):
        return None
    new, old = np.array(now.patches).clip(1e-5), np.array(before.patches).clip(1e-5)
    gains = new.sum(axis=0) / old.sum(axis=0)
    cast = gains[[0, 2]] / gains[1] - 1
    # Dark patches are noisy, and count for less.
    slope = np.polyfit(np.log(old.sum(axis=1)), np.log(new.sum(axis=1)), 1, w=np.sqrt(old.sum(axis=1)))[0]
    apart = np.abs(new / gains - old) / (old + 0.25 * old.max())
    if abs(slope - 1) > tolerance:
        return f"tone curve has changed, as if from gamma {_GAMMA} to {_GAMMA * slope:.2f},"
    if np.abs(cast).max() > tolerance:
        return f"colour has changed, by {cast[0]:+.1%} in red and {cast[1]:+.1%} in blue,"
    if (worst := np.sort(apart, axis=None)[-4:].mean()) > 2 * tolerance:
        return f"colours have changed, some of them by {worst:.0%},"
    return None
