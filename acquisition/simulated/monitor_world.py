"""A monitor whose picture is an X server's frame buffer, seen at a slant through a lens and perhaps a panel.

Its state is `panel`: anything that `simulate` takes, or `None` for the bare lens.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.simulated.faults import Faults
from twinshot.acquisition.simulated.framebuffer import read_xwd
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.pairs import load_panel
from twinshot.acquisition.simulated.world import World
from twinshot.calibration.geometry import Size, project, translation
from twinshot.calibration.panel.model import Panel
from twinshot.core.transfer import to_light

_FILL = 0.92  # Of the frame's width.
_BLACK = 0.001
_LENS_SIGMA_PX = 0.7
_KNOCKED_SIGMA_PX = 1.2
_GAMMA_RATIO, _NIGHT_LIGHT = 2.4 / 2.2, np.array([1.06, 1, 0.88], np.float32)
_VIGNETTING = 0.15
_FLICKER_HZ, _FLICKER_DEPTH, _READ_OUT_S = 120, 0.5, 1 / 25


class MonitorWorld(World):
    """The monitor rig."""

    def __init__(self, options: RigOptions, size: Size, faults: Faults) -> None:
        super().__init__(options, size, faults)
        self.state = {"panel": None}
        self._lasting: set[str] = set()
        self._last_panel: str | None = None
        self._screen: np.ndarray | None = None
        self._seen: tuple[object, np.ndarray] | None = None
        self._maps: tuple[object, np.ndarray] | None = None

    @property
    def meter_ev(self) -> float:
        """What a light meter would read of the screen's white."""
        return 9.3 + np.log2(0.9) * ("dim" in self._lasting)

    def change(self, changes: dict[str, Any]) -> None:
        """Mount a panel or take it off, as well as a tired operator does."""
        if "panel" in changes:
            changes = changes | {"panel": self._mounted_for(changes["panel"])}
        super().change(changes)

    def _mounted_for(self, wanted: str | None) -> str | None:
        fires, mounted = self.faults.fires, cast(str | None, self.state["panel"])
        if wanted is None:
            return "toled" if fires("panel-left-on") else mounted if mounted and fires("no-swap") else None
        if fires("no-swap"):
            return mounted
        self._lasting |= {
            lasting for name, lasting in (("swap-refocus", "knocked"), ("swap-dim", "dim")) if fires(name)
        }
        if fires("wrong-panel"):
            other = "poled" if wanted == "toled" else "toled"
            wanted = other if self._last_panel in (None, wanted) else self._last_panel
        self._last_panel = wanted
        return wanted

    def light(self) -> np.ndarray:
        """What the screen now sends to the sensor."""
        self._lasting |= {
            name for name in ("dim", "flicker", "moire", "gamma", "night-light") if self.faults.fires(name)
        }
        screen = read_xwd(Path(str(self.options.framebuffer)))
        is_new = self._screen is None or not np.array_equal(screen, self._screen)
        if is_new and (self._screen is None or not self.faults.fires("late-display")):
            self._screen = screen
        assert self._screen is not None
        set_up = self.state["panel"], self.mount.tobytes()
        key = set_up, hashlib.sha256(self._screen.data).digest(), frozenset(self._lasting)
        if self._seen is None or self._seen[0] != key:
            if self._maps is None or self._maps[0] != set_up:
                pixels = np.moveaxis(np.indices(self.size[::-1], float)[::-1], 0, -1)
                self._maps = set_up, self._to_screen(pixels).astype(np.float32)
            self._seen = key, self._render(self._screen, self._maps[1])
        return self._seen[1] + np.float32(0.05) if self.faults.fires("flash") else self._seen[1]

    def _render(self, screen: np.ndarray, positions: np.ndarray) -> np.ndarray:
        shrinking = screen.shape[1] / (_FILL * self.size[0])
        glow = to_light(screen)
        if "gamma" in self._lasting:
            glow = glow ** np.float32(_GAMMA_RATIO)
        if "night-light" in self._lasting:
            glow = glow * _NIGHT_LIGHT
        sigma_px = np.hypot(_LENS_SIGMA_PX, _KNOCKED_SIGMA_PX * ("knocked" in self._lasting))
        glow = cv2.GaussianBlur(glow + np.float32(_BLACK), (0, 0), max(sigma_px * shrinking, 0.6))
        light = cv2.remap(glow, positions, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        if "moire" in self._lasting:
            light *= 1 + 0.05 * np.sin(0.9 * positions[..., :1])
        if self.state["panel"]:
            light = _panel(self.state["panel"]).transmit(light)
        light *= _vignette(self.size)
        return light

    def gain(self, exposure: Exposure, rng: np.random.Generator) -> np.ndarray:
        """From `light` to the sensor's level. Flicker makes it differ from row to row."""
        gain = super().gain(exposure, rng)
        if "flicker" not in self._lasting:
            return gain
        phase = _FLICKER_HZ * np.linspace(0, _READ_OUT_S, self.size[1])[:, None] + rng.uniform()
        depth = _FLICKER_DEPTH * np.sinc(_FLICKER_HZ * (exposure.shutter_s or 0))
        return (gain * (1 + depth * np.cos(2 * np.pi * phase))).astype(np.float32)

    def _to_screen(self, points: np.ndarray) -> np.ndarray:
        """The monitor's position that each of the sensor's sees. The lens follows the division model."""
        assert self._screen is not None
        middle, half = (np.array(self.size) - 1) / 2, self.size[0] / 2
        points = (project(np.linalg.inv(self.mount), points) - middle) / half
        points = points / (1 - self.options.barrel * np.square(points).sum(axis=-1, keepdims=True))
        if self.state["panel"]:  # A pane of glass is never quite square to the lens.
            points = points + np.random.default_rng(list(self.state["panel"].encode())).uniform(-0.005, 0.005, 2)
        tilt, roll = np.radians(self.options.tilt), np.radians(self.options.tilt / 5)
        pose = np.array([[np.cos(roll), -np.sin(roll), 0], [np.sin(roll), np.cos(roll), 0], [tilt / 3, tilt / 5, 1]])
        screen = np.array(self._screen.shape[1::-1])
        scale = max(screen / self.size) * half / _FILL
        return project(translation(*(screen - 1) / 2) @ np.diag([scale, scale, 1]) @ pose, points)


@cache
def _panel(name: str) -> Panel:
    return load_panel(name)[1]


@cache
def _vignette(size: Size) -> np.ndarray:
    across, down = (np.linspace(-side, side, side, dtype=np.float32) / size[0] for side in size)
    return np.exp(-_VIGNETTING * (across**2 + down[:, None] ** 2))[..., None]
