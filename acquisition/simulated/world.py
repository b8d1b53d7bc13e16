"""What stands before a simulated camera."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.simulated.faults import Faults
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.calibration.geometry import Size, translation

METERED_WHITE = 0.7
"""The sensor's level for a perfect white, exposed as a light meter says."""


class World(ABC):
    """A scene that lights a sensor of `size`."""

    def __init__(self, options: RigOptions, size: Size, faults: Faults) -> None:
        self.options, self.size, self.faults = options, size, faults
        self.state: dict[str, Any] = {}
        """What the crew has set up."""
        self.zoom, self.nudge_px = 1.0, np.zeros(2)

    @property
    def kelvin(self) -> float:
        """The light's colour temperature."""
        return 6504

    @property
    @abstractmethod
    def meter_ev(self) -> float:
        """What an incident light meter would read, at ISO 100."""

    @abstractmethod
    def light(self) -> np.ndarray:
        """At the sensor: float32 linear sRGB, with a perfect white at 1. The same array for as long as it is."""

    def gain(self, exposure: Exposure, rng: np.random.Generator) -> np.ndarray:
        """From `light` to the sensor's level: one number, or one for each row."""
        return np.array(METERED_WHITE * 2**self.meter_ev * exposure.amount, np.float32)

    def change(self, changes: dict[str, Any]) -> None:
        """Take note of what the crew has done."""
        self.state |= changes

    @property
    def mount(self) -> np.ndarray:
        """From the sensor's pixels as it was set up to those after any knock and zoom."""
        middle = (np.array(self.size) - 1) / 2
        return translation(*(middle + self.nudge_px)) @ np.diag([self.zoom, self.zoom, 1]) @ translation(*-middle)


def daylight(kelvin: float) -> np.ndarray:
    """Linear sRGB of CIE daylight, which is defined from 4,000 K."""
    terms = (-4.6070, 2.9678, 0.09911, 0.244063) if kelvin <= 7000 else (-2.0064, 1.9018, 0.24748, 0.237040)
    x = np.polyval(terms, 1000 / kelvin)
    y = -3 * x**2 + 2.87 * x - 0.275
    return np.linalg.solve(SRGB_TO_XYZ, np.array([x, y, 1 - x - y]) / y)
