"""Exposure from a light meter or from test shots, and white balance from the chart."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.plan import Plan
from twinshot.core.transfer import to_light
from twinshot.dataset.checks.aligned import CalibratedTarget

DAYLIGHT_K = 6500
_METERED_WHITE_EV = -0.5  # A meter puts an 18% grey three stops below the sensor's white.
_USUAL_EV = 12  # An overcast day.
_TEST_SHOTS = 5
_CLOSE_ENOUGH_EV = 0.25
_BRIGHTEST = 0.85
_BLOWN_STEP_EV = -2


def metered(meter_ev: float, plan: Plan) -> Exposure:
    """For a reading at ISO 100, with a perfect white `plan.headroom_ev` below the sensor's."""
    exposure = Exposure(1, plan.f_number, plan.iso)
    return replace(exposure, shutter_s=2 ** (-meter_ev - plan.headroom_ev - _METERED_WHITE_EV) / exposure.amount)


def find_exposure(
    plan: Plan,
    meter_ev: float | None,
    earlier: Exposure | None,
    settle: Callable[[Exposure], Exposure],
    test_shot: Callable[[Exposure], CalibratedTarget],
) -> tuple[Exposure, float | None]:
    """The exposure, and the light's colour temperature if the chart was seen. `earlier` is the last scene's."""
    wanted = metered(_USUAL_EV if meter_ev is None else meter_ev, plan)
    if meter_ev is None and earlier and earlier.matches(Exposure(None, plan.f_number, plan.iso)):
        wanted = earlier
    exposure = settle(wanted)
    for _ in range(_TEST_SHOTS):
        seen = test_shot(exposure)
        change_ev = _change_ev(seen, plan.headroom_ev)
        if meter_ev is not None or abs(change_ev) < _CLOSE_ENOUGH_EV:
            break
        before, exposure = exposure, settle(replace(exposure, shutter_s=(exposure.shutter_s or 1) * 2**change_ev))
        # RAW values are linear, so one sound reading of the chart is enough.
        if exposure == before or (seen.calibration.chart and not seen.calibration.report.faults):
            break
    return exposure, seen.calibration.report.temperature_k


def _change_ev(seen: CalibratedTarget, headroom_ev: float) -> float:
    """Haze is about as bright as the sky that lights it, so the highlights must fit too."""
    bright = float(np.percentile(to_light(seen.miniature.pixels).max(axis=2), 97))
    if bright > 0.99:
        return _BLOWN_STEP_EV
    for_highlights = math.log2(_BRIGHTEST / max(bright, 0.002))
    on_chart = seen.calibration.report.exposure_ev
    return for_highlights - headroom_ev / 2 if on_chart is None else min(-headroom_ev - on_chart, for_highlights)
