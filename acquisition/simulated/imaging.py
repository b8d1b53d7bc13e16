"""From the light of a simulated world, through lens and sensor, to a camera's files."""

from dataclasses import replace
from datetime import datetime

import cv2
import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.simulated.arw import ORIGIN, ShotFacts, encode_arw, encode_jpeg, sizes_near
from twinshot.acquisition.simulated.faults import Faults
from twinshot.acquisition.simulated.field_world import FieldWorld
from twinshot.acquisition.simulated.monitor_world import MonitorWorld
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.acquisition.simulated.world import World, daylight
from twinshot.core.images import shrink
from twinshot.core.transfer import from_light

_JPEG_SIDE = 1616
_FOCAL_MM = 25.0
_DEFOCUS = 1 / 350  # σ, as a share of the width.


class Imager:
    """The lens and sensor of a simulated body, with the world that it faces."""

    def __init__(self, options: RigOptions, faults: Faults) -> None:
        self._picture, self._size = sizes_near(options.size)
        self._faults, self._rng, self._sensor = faults, np.random.default_rng(options.seed), Sensor()
        self.world: World = (MonitorWorld if options.framebuffer else FieldWorld)(options, self._size, faults)
        self._out_of_focus = False
        self._seen: tuple[np.ndarray, np.ndarray] | None = None

    def disturb_lens(self, faults: list[str]) -> None:
        """Apply the faults "zoom" and "refocus"."""
        self._out_of_focus |= "refocus" in faults
        if "zoom" in faults:
            self.world.zoom *= 1.08

    def photograph(
        self, exposure: Exposure, kelvin: float | None, suffixes: tuple[str, ...], *, recorded: Exposure
    ) -> dict[str, bytes]:
        """The files of one exposure, by suffix ("ARW", "JPG"). Their EXIF gives the `recorded` settings."""
        if self._faults.fires("nudge"):
            self.world.nudge_px = self.world.nudge_px + self._size[0] * np.array([0.006, -0.004])
        light = self.world.light()
        if self._faults.fires("defocus") or self._out_of_focus:
            light = cv2.GaussianBlur(light, (0, 0), max(_DEFOCUS * self._size[0], 2.5))
        # A burst sees the same light many times.
        if self._seen is None or self._seen[0] is not light:
            self._seen = light, self._sensor.sample(light, self._cast(self.world.kelvin))
        gain = self.world.gain(exposure, self._rng)
        sensor = replace(self._sensor, full_well=self._sensor.full_well * 100 / (exposure.iso or 100))
        shot = self._shot(recorded, kelvin)
        files = {"ARW": encode_arw(sensor.read_out(self._seen[1] * gain, self._rng), self._picture, shot)}
        if "JPG" in suffixes:
            seen = shrink(light[ORIGIN[1] :, ORIGIN[0] :][: self._picture[1], : self._picture[0]], _JPEG_SIDE)
            files["JPG"] = encode_jpeg(from_light(seen * np.mean(gain)), shot)
        return {suffix: files[suffix] for suffix in suffixes}

    def with_the_cap_on(self, suffixes: tuple[str, ...]) -> dict[str, bytes]:
        """The files of a black frame, by suffix."""
        shot, dark = self._shot(Exposure(1 / 60, 8, 100), None), np.zeros(self._size[::-1], np.float32)
        files = {
            "ARW": encode_arw(self._sensor.read_out(dark, self._rng), self._picture, shot),
            "JPG": encode_jpeg(self._rng.integers(0, 4, (64, 96, 3), np.uint8), shot),
        }
        return {suffix: files[suffix] for suffix in suffixes}

    def _cast(self, kelvin: float) -> np.ndarray:
        """The light's gain on each of the camera's channels, over D65's."""
        cast = self._sensor.srgb_to_camera @ daylight(kelvin) / self._sensor.srgb_to_camera.sum(axis=1)
        return cast / cast[1]

    def _shot(self, exposure: Exposure, kelvin: float | None) -> ShotFacts:
        white = self._sensor.srgb_to_camera.sum(axis=1) * self._cast(max(kelvin or self.world.kelvin, 4000))
        return ShotFacts(exposure, round(_FOCAL_MM * self.world.zoom), 1 / white, kelvin is None, datetime.now())
