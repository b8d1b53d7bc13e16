"""A park, or the user's photographs, with a chart: in drifting haze, behind a panel, or in dim light.

Its state is `scene` (a number), `take`, and what a protocol sets up:

- `haze_s`: for how long the haze has drifted, or `None` in clear air.
- `panel`: the name of the panel before the lens, or `None`.
- `has_lamps`: whether lamps shine that are far brighter than the sensor's limit.
- `darker_ev`: how much less light there is than on an overcast day.
"""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from twinshot.acquisition.simulated.faults import Faults
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.scenery import add_haze, add_lamps, chart_pose, park, paste_chart
from twinshot.acquisition.simulated.world import World
from twinshot.calibration.framing import cover
from twinshot.calibration.geometry import Size, translation
from twinshot.calibration.panel.model import Panel
from twinshot.calibration.panel.optics import PRESETS, from_mask
from twinshot.core.images import read_image
from twinshot.core.listing import named_pictures
from twinshot.core.transfer import to_light

_DRIFT = 0.02  # Of the frame's width, each second.
_SWAY_PX = 0.7


class FieldWorld(World):
    """The scenes of the field protocols. The seed and the scene's number decide what each shows."""

    def __init__(self, options: RigOptions, size: Size, faults: Faults) -> None:
        super().__init__(options, size, faults)
        self._photos = list(named_pictures([Path(options.photos)]).values()) if options.photos else []
        self.state = {"scene": 1, "take": 1, "haze_s": None, "panel": None, "has_lamps": False, "darker_ev": 0}
        self._drawn: tuple[tuple[int, bool], np.ndarray] | None = None
        self._asked_for: str | None = None

    def change(self, changes: dict[str, Any]) -> None:
        """A mistake with a panel lasts until the crew is asked for another one."""
        others = {key: value for key, value in changes.items() if key != "panel"}
        if (panel := changes.get("panel", self._asked_for)) != self._asked_for:
            self._asked_for = panel
            if panel and self.faults.fires("no-panel"):
                others["panel"] = None
            elif not (panel and self.state["panel"] and self.faults.fires("same-panel")):
                others["panel"] = panel
        super().change(others)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, self.state["scene"], *purpose])

    @property
    def kelvin(self) -> float:
        """The light's colour temperature."""
        return self._rng(1).uniform(5600, 7400)

    @property
    def meter_ev(self) -> float:
        """What an incident light meter would read, at ISO 100."""
        return self._rng(2).uniform(11, 13) - self.state["darker_ev"]

    def light(self) -> np.ndarray:
        """At the sensor: float32 linear sRGB, with a perfect white at 1."""
        shown = self.state["scene"], self.state["has_lamps"]
        if self._drawn is None or self._drawn[0] != shown:
            self._drawn = shown, self._scene(with_chart=True)
        light = self._scene(with_chart=False) if self.faults.fires("no-chart") else self._drawn[1]
        if self.faults.fires("walker"):
            light, (width, height) = light.copy(), self.size
            cv2.ellipse(
                light, (width // 5, 4 * height // 5), (width // 22, height // 6), 0, 0, 360, (0.4, 0.02, 0.02), -1
            )
        haze_s, take = self.state["haze_s"], self.state["take"]
        # The camera sways a little while the crew works around it.
        is_still = haze_s is None and not self.state["panel"]
        sway = np.zeros(2) if is_still else self._rng(3, take).uniform(-_SWAY_PX, _SWAY_PX, 2)
        if not np.array_equal(moved := translation(*sway) @ self.mount, np.eye(3)):
            light = cv2.warpAffine(light, moved[:2], self.size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        if haze_s is not None and not self.faults.fires("no-haze"):
            light = add_haze(self._rng(4, take), light, self._rng(5, take).uniform(1.2, 2), _DRIFT * haze_s)
        if self.state["panel"]:
            light = _panel(self.state["panel"]).transmit(light)
        return light * np.float32(2**-0.7) if self.faults.fires("cloud") else light

    def _scene(self, *, with_chart: bool) -> np.ndarray:
        rng = self._rng(0)
        if self._photos:
            photo = read_image(self._photos[(self.state["scene"] - 1) % len(self._photos)])
            light = cover(to_light(photo), self.size).clip(0) * np.float32(0.7)
        else:
            light = park(rng, self.size)
        if self.state["has_lamps"]:
            add_lamps(self._rng(6), light)
        if with_chart:
            centre = np.array([rng.uniform(0.4, 0.7), rng.uniform(0.75, 0.82)]) * self.size
            paste_chart(light, "spyder24", chart_pose(centre, max(self.size[0] / 50, 14), rng.uniform(-8, 8), 20))
        return light


@cache
def _panel(name: str) -> Panel:
    """A preset, or for a user's own name a panel with made-up openings."""
    if (preset := name.lower().replace("-", "")) in PRESETS:
        return PRESETS[preset]()
    width, height = np.random.default_rng(list(name.encode())).integers(6, 17, 2)
    return from_mask(np.pad(np.ones((height, width)), ((0, 24 - height), (0, 24 - width))))
