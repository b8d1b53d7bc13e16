"""How a monitor session is shot. docs/monitor.md describes each key."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from twinshot.acquisition.monitor.naming import ALL, option
from twinshot.calibration.monitor.passes import BARE, FOLDER, REPORT, PassReport
from twinshot.calibration.monitor.progress import SessionProgress
from twinshot.calibration.monitor.screen import Screen
from twinshot.calibration.monitor.view import read_view
from twinshot.core.captures import JOURNAL
from twinshot.core.errors import TwinshotError
from twinshot.core.formats import read_versioned
from twinshot.core.recipe import Side
from twinshot.core.settings import converted, with_changes

_ORIGIN = "The monitor rig"
_Positive = Annotated[float, Meta(gt=0, le=1e6)]


@dataclass(frozen=True)
class MonitorSettings:
    """The values of `capture monitor --set`."""

    size: tuple[Side, Side] = (2048, 1024)
    area_width: Side | None = None
    burst: Annotated[int, Meta(ge=1, le=64)] = 16
    warm_up_s: Annotated[float, Meta(ge=0, le=86_400)] | None = None
    settle_s: Annotated[float, Meta(ge=0, le=60)] = 0.2
    check_every: Annotated[int, Meta(ge=1)] = 25
    nudge_px: _Positive = 0.1
    dimming: Annotated[float, Meta(gt=0, le=1)] = 0.02
    f_number: _Positive | None = None
    shutter_s: _Positive | None = None
    max_iso: _Positive = 1600


def monitor_settings(changes: Mapping[str, Any], base: MonitorSettings | None = None) -> MonitorSettings:
    """The settings with these keys changed. A wrong key or value raises `TwinshotError`."""
    hint = f"The keys are {', '.join(MonitorSettings.__annotations__)}."
    changed = with_changes(vars(base) if base else {}, changes, MonitorSettings, _ORIGIN, hint=hint)
    return converted(changed, MonitorSettings, _ORIGIN)


def earlier_settings(folder: Path, progress: SessionProgress) -> MonitorSettings:
    """Those of the session's last run, or the defaults. `warm_up_s` is for one run only."""
    stored = dict(progress.last_start.get("settings", {}))
    if not stored and progress.passes[BARE].views:  # Early sessions hold these only in their calibration.
        report = read_versioned(folder / FOLDER / BARE / REPORT, PassReport)
        stored = {"size": report.grid, "burst": report.burst}
        if report.area != Screen.of(report.screen, report.grid).area:
            stored["area_width"] = report.area[0]
    return converted(stored | {"warm_up_s": None}, MonitorSettings, str(folder / JOURNAL))


def refuse_changes(folder: Path, progress: SessionProgress, settings: MonitorSettings, before: MonitorSettings) -> None:
    """Raise `TwinshotError` for a new value that a calibrated pass would ignore, or be wrongly described by."""
    in_use = {track: read_view(folder / own.views[0]).exposure for track, own in progress.passes.items() if own.views}
    unfinished = [track for track in in_use if progress.missing(track)]
    for key, tracks in (
        ("burst", [BARE]),
        ("f_number", [BARE]),
        ("shutter_s", unfinished),  # A panel that has not been begun may still get another.
        ("max_iso", [track for track in unfinished if (in_use[track]["iso"] or 0) > settings.max_iso]),
    ):
        new, old = getattr(settings, key), getattr(before, key)
        for track in tracks if new not in (old, None) else ():
            used = in_use[track].get("iso" if key == "max_iso" else key, old)
            if used is None or not math.isclose(new, used, rel_tol=0.03 * (key != "burst")):
                raise TwinshotError(
                    f"Pass {track} was begun with {f'{key}={used:g}' if used else f'no {key}'}, and cannot go on with "
                    f"{new:g}. Leave out --set {key}, or add {option('--redo', ALL if track == BARE else track)} to "
                    "start again with it."
                )
