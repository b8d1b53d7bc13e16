"""Exposure from a light meter or from test shots, and white balance from the chart."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.plan import FieldPlan
from twinshot.core.transfer import to_light
from twinshot.dataset.checks.aligned import CalibratedTarget

_METERED_WHITE_EV = -0.5  # A meter puts an 18% grey three stops below the sensor's white.
_TEST_SHOTS = 5
_CLOSE_ENOUGH_EV = 0.25
_BRIGHTEST = 0.85
_BLOWN_STEP_EV = -2
_SURE_TONES = 0.005, 0.7  # Between these, one reading is enough.


@dataclass(frozen=True)
class Meter:
    """Finds exposures with the camera itself."""

    settle: Callable[[Exposure], Exposure]
    """Sets the nearest exposure that the camera can make, and returns it."""
    test_shot: Callable[[Exposure], CalibratedTarget]
    target: Callable[[], CalibratedTarget]
    """The take's target, once it has one."""

    def for_target(
        self, plan: FieldPlan, meter_ev: float | None, usual_ev: float, earlier: Exposure | None
    ) -> tuple[Exposure, float | None]:
        """The exposure, and the light's colour temperature if the chart was seen. `earlier` is the last take's."""
        light_ev = usual_ev if meter_ev is None else meter_ev
        exposure = self.settle(_metered(light_ev, plan, Exposure(1, plan.f_number, plan.iso)))
        if meter_ev is None and earlier and earlier.matches(replace(exposure, shutter_s=None)):
            exposure = self.settle(earlier)
        elif exposure.f_number and not exposure.matches(Exposure(None, plan.f_number, plan.iso)):
            exposure = self.settle(_metered(light_ev, plan, exposure))  # The lens keeps its own aperture.
        for _ in range(_TEST_SHOTS):
            seen = self.test_shot(exposure)
            change_ev = _change_ev(seen, plan.headroom_ev)
            # A reading says nothing about a lens whose aperture is unknown.
            if (meter_ev is not None and exposure.f_number) or abs(change_ev) < _CLOSE_ENOUGH_EV:
                break
            before, exposure = exposure, self.settle(longer(exposure, 2**change_ev))
            # RAW values are linear, so one sound reading of the chart is enough.
            if exposure == before or (seen.calibration.chart and not seen.calibration.report.faults):
                break
        return exposure, seen.calibration.report.temperature_k

    def to_match_target(self, guess: Exposure) -> Exposure:
        """The shutter time that makes what is now before the lens as bright as the target."""
        wanted, exposure = _middle_tone(self.target()), self.settle(guess)
        for _ in range(_TEST_SHOTS):
            tone = _middle_tone(self.test_shot(exposure))
            before, exposure = exposure, self.settle(longer(exposure, wanted / tone))
            if exposure == before or _SURE_TONES[0] < tone < _SURE_TONES[1]:
                break
        return exposure


def longer(exposure: Exposure, factor: float) -> Exposure:
    """With the shutter open `factor` times as long."""
    return replace(exposure, shutter_s=(exposure.shutter_s or 1) * factor)


def _metered(meter_ev: float, plan: FieldPlan, settings: Exposure) -> Exposure:
    """For a reading at ISO 100, the shutter time that puts a perfect white `plan.headroom_ev` below the sensor's."""
    return longer(settings, 2 ** (-meter_ev - plan.headroom_ev - _METERED_WHITE_EV) / settings.amount)


def _middle_tone(seen: CalibratedTarget) -> float:
    return max(float(np.median(to_light(seen.miniature.pixels)[..., 1])), 1e-3)


def _change_ev(seen: CalibratedTarget, headroom_ev: float) -> float:
    """Haze is about as bright as the sky that lights it, so the highlights must fit too."""
    bright = float(np.percentile(to_light(seen.miniature.pixels).max(axis=2), 97))
    if bright > 0.99:
        return _BLOWN_STEP_EV
    for_highlights = math.log2(_BRIGHTEST / max(bright, 0.002))
    on_chart = seen.calibration.report.exposure_ev
    return for_highlights - headroom_ev / 2 if on_chart is None else min(-headroom_ev - on_chart, for_highlights)
