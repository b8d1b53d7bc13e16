"""A pass's exposure: bright enough for white, with a shutter speed that shows no flicker bands."""

import math
from dataclasses import replace
from itertools import islice

from twinshot.acquisition.cameras.camera import Exposure, Status, nearest
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.calibration.monitor.flats import banding, brightest
from twinshot.core.errors import TwinshotError

MAX_BANDING = 0.004
_WHITE, _LOWEST, _HIGHEST = 0.75, 0.6, 0.9
_SEARCHES = 10
_OTHER_SPEEDS = 6


def choose_exposure(camera: ScreenCamera, settings: MonitorSettings, bare: Exposure | None) -> tuple[Exposure, float]:
    """The exposure, and its banding. A panel's pass keeps the `bare` pass's shutter speed, as far as gain allows."""
    status = camera.shooter.status
    camera.show(camera.screen.flat(255))
    lowest_iso = status.isos[0] if status.isos else None
    start = bare or Exposure(settings.shutter_s or 1 / 15, settings.f_number or status.exposure.f_number, lowest_iso)
    held_s = settings.shutter_s or (bare.shutter_s if bare else None)
    exposure = _bright_enough(camera, camera.shooter.settle(start), held_s, settings)

    tried: list[tuple[float, Exposure]] = []
    for candidate in _equivalents(exposure, status, settings):
        candidate = camera.shooter.settle(candidate)
        tried.append((banding(list(islice(camera.frames("white", candidate), 3))), candidate))
        if tried[-1][0] < MAX_BANDING:
            break
    depth, best = min(tried, key=lambda entry: entry[0])
    return camera.shooter.settle(best), depth


def _bright_enough(
    camera: ScreenCamera, exposure: Exposure, held_s: float | None, settings: MonitorSettings
) -> Exposure:
    for _ in range(_SEARCHES):
        level = brightest(next(camera.frames("white", exposure)))
        if _LOWEST < level < _HIGHEST:
            return exposure
        factor = 1 / 4 if level > 0.98 else _WHITE / max(level, 0.01)
        changed = camera.shooter.settle(_scaled(exposure, factor, held_s, camera.shooter.status, settings))
        if changed == exposure:
            break
        exposure = changed
    if not 0.1 < level < 0.98:
        raise TwinshotError(
            f"White is {'blown out' if level > 0.5 else 'nearly black'} at {exposure}, and the camera can go no "
            "further. Check the lens cap and the aperture, and change the monitor's brightness or shutter_s."
        )
    return exposure


def _scaled(
    exposure: Exposure, factor: float, held_s: float | None, status: Status, settings: MonitorSettings
) -> Exposure:
    """Gain changes first if a shutter speed is held, and the shutter takes up the rest unless the user has set it."""
    wanted = exposure.amount * factor
    if held_s and (isos := [iso for iso in status.isos if iso <= settings.max_iso]):
        exposure = replace(exposure, shutter_s=held_s, iso=100)
        exposure = replace(exposure, iso=nearest(isos, 100 * wanted / exposure.amount))
    if settings.shutter_s or abs(math.log2(wanted / exposure.amount)) < 0.2 or not exposure.shutter_s:
        return exposure
    return replace(exposure, shutter_s=exposure.shutter_s * wanted / exposure.amount)


def _equivalents(exposure: Exposure, status: Status, settings: MonitorSettings) -> list[Exposure]:
    """Other speeds with the gain to match, slower ones first. One may be a whole number of the backlight's periods."""
    if settings.shutter_s or not (exposure.shutter_s and exposure.iso and status.isos):
        return [exposure]
    product = exposure.shutter_s * exposure.iso
    usable = [speed for speed in status.shutters_s if 0.9 * status.isos[0] < product / speed < 1.1 * settings.max_iso]
    slower = [speed for speed in usable if speed > 1.05 * exposure.shutter_s][:_OTHER_SPEEDS]
    faster = [speed for speed in reversed(usable) if speed < 0.95 * exposure.shutter_s][:_OTHER_SPEEDS]
    return [exposure, *(replace(exposure, shutter_s=speed, iso=product / speed) for speed in slower + faster)]
