"""How a monitor session is shot. docs/monitor.md describes each key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from twinshot.core.recipe import Side
from twinshot.core.settings import converted, with_changes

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


def monitor_settings(changes: Mapping[str, Any]) -> MonitorSettings:
    """The settings with these keys changed. A wrong key or value raises `TwinshotError`."""
    origin, hint = "The monitor rig", f"The keys are {', '.join(MonitorSettings.__annotations__)}."
    return converted(with_changes({}, changes, MonitorSettings, origin, hint=hint), MonitorSettings, origin)
