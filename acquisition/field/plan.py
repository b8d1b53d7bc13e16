"""How a field session is shot, and what is logged of each scene. docs/field.md describes each key."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text
from twinshot.core.formats import check_format
from twinshot.core.settings import converted, parse_toml, tidied, with_changes

FORMAT = 1
MAX_WIND_KMH = 3
_HINT = "docs/field.md lists every key."
_DIRECT_SUN = re.compile(r"(?<!no )(?<!no direct )\b(sun|sunny|sunshine|sunlit|sunlight|clear|cloudless)\b", re.I)
_TRACK_KEYS = "panels", "ratios", "isos"
_PANEL_NAME = re.compile(r"[^\W_][\w-]{0,39}")
Seconds = Annotated[float, Meta(ge=0, le=86_400)]
_Amount = Annotated[float, Meta(ge=0, le=10_000)]
_Ev = Annotated[float, Meta(ge=-6, le=22)]
_Text = Annotated[str, Meta(max_length=2000)]
_EXPECTED = {
    "site": "The site must be text of at most 2,000 characters",
    "wind_kmh": "The wind must be a number of km/h, such as 2.5",
    "weather": "The weather must be text of at most 2,000 characters",
    "depth_m": "The depth must be a number of metres, such as 25",
    "haze_machines": "The number of haze machines must be a whole number from 0 to 100",
    "fan": "The fan must be on or off",
    "meter_ev": "The meter reading before must be a number of EV from −6 to 22",
    "meter_after_ev": "The meter reading after must be a number of EV from −6 to 22",
    "notes": "The notes must be text of at most 2,000 characters",
}


@dataclass(frozen=True)
class SceneLog:
    """What the crew has logged of a scene. Meter readings are incident, at ISO 100."""

    site: _Text | None = None
    wind_kmh: _Amount | None = None
    weather: _Text | None = None
    depth_m: _Amount | None = None
    haze_machines: Annotated[int, Meta(ge=0, le=100)] | None = None
    fan: bool | None = None
    meter_ev: _Ev | None = None
    meter_after_ev: _Ev | None = None
    notes: _Text | None = None

    @property
    def entries(self) -> dict[str, Any]:
        """The entries that are set."""
        return {key: value for key, value in vars(self).items() if value is not None}

    @property
    def lasting(self) -> "SceneLog":
        """What holds for the next scene too, until it is changed."""
        return SceneLog(weather=self.weather, haze_machines=self.haze_machines, fan=self.fan)

    def over(self, other: "SceneLog") -> "SceneLog":
        """`other`, with this log's entries in place of its own."""
        return replace(other, **self.entries)

    def with_readings_of(self, other: "SceneLog") -> "SceneLog":
        """With the meter readings of `other`. They belong to one take, and the rest to the whole scene."""
        return replace(self, meter_ev=other.meter_ev, meter_after_ev=other.meter_after_ev)

    def changed(self, typed: Mapping[str, Any]) -> "SceneLog":
        """With these entries as a person typed them. An empty value clears its entry."""
        log, hint = self, f"The keys are {', '.join(_EXPECTED)}."
        for key, value in typed.items():
            (name,) = tidied({key: None}, SceneLog, "The log", hint=hint)
            try:
                entries = with_changes(asdict(log), {name: value}, SceneLog, "The log", hint=hint)
                log = converted(entries, SceneLog, "The log")
            except TwinshotError as error:
                raise TwinshotError(f"{_EXPECTED[name]}, and not “{value!s:.40}”. Nothing was saved.") from error
        return log

    @property
    def warnings(self) -> list[str]:
        """A sentence for each condition that the protocols do not allow."""
        warnings = []
        if (self.wind_kmh or 0) > MAX_WIND_KMH:
            warnings.append(f"Wind of {self.wind_kmh:g} km/h is above the protocol's {MAX_WIND_KMH}: leaves will move.")
        if _DIRECT_SUN.search(self.weather or ""):
            warnings.append("Direct sun is outside the protocol: shadows move between the frames.")
        return warnings


@dataclass(frozen=True)
class FieldPlan:
    """The settings of a field session. Get one from `load_plan`."""

    format: int = FORMAT
    iso: Annotated[float, Meta(ge=25, le=500_000)] = 100
    f_number: Annotated[float, Meta(ge=0.9, le=64)] = 8
    headroom_ev: Annotated[float, Meta(ge=0, le=4)] = 1
    kelvin: Annotated[float, Meta(ge=2500, le=9900)] = 6500
    haze_s: Seconds = 150
    frames: Annotated[int, Meta(ge=1, le=1000)] = 5
    interval_s: Seconds = 10
    keep: Annotated[int, Meta(ge=1, le=1000)] = 1
    min_coverage: Annotated[float, Meta(ge=0, le=1)] = 0.25
    closing: bool = False
    clearing_s: Seconds = 180
    pause_s: Seconds = 300
    retakes: Annotated[int, Meta(ge=0, le=100)] = 1
    panels: tuple[str, ...] = ("toled", "poled")
    ratios: tuple[Annotated[int, Meta(ge=2, le=1000)], ...] = (10, 30, 100)
    isos: tuple[Annotated[int, Meta(ge=25, le=500_000)], ...] = (800, 3200)
    burst: Annotated[int, Meta(ge=2, le=64)] = 16
    log: SceneLog = SceneLog()
    scenes: tuple[SceneLog, ...] = ()
    """With any, the session runs unattended."""

    def __post_init__(self) -> None:
        for key in _TRACK_KEYS:
            names = [str(track).casefold() for track in getattr(self, key)]
            if not names or len(set(names)) < len(names):
                raise ValueError(f"`{key}` must list at least one value, and none twice")
        if wrong := [panel for panel in self.panels if not _PANEL_NAME.fullmatch(panel)]:
            raise ValueError(f"a panel's name may have up to 40 letters, digits and hyphens, unlike {wrong[0]!r}")


def load_plan(plan: str | Path | Mapping[str, Any] | None, changes: Mapping[str, Any]) -> FieldPlan:
    """The plan in a TOML file or a mapping, or else the default one, with the keys in `changes` set."""
    origin = f"Plan {plan}" if isinstance(plan, str | Path) else "The plan"
    given = parse_toml(read_text(Path(plan)), origin) if isinstance(plan, str | Path) else plan or {}
    if plan and not given:
        raise TwinshotError(f"{origin} is empty. Save it again, or leave it out for the defaults.")
    changes = {
        key: re.findall(r"[^\s,\[\]\"']+", value) if key in _TRACK_KEYS and isinstance(value, str) else value
        for key, value in changes.items()
    }
    settings = with_changes(tidied(given, FieldPlan, origin, hint=_HINT), changes, FieldPlan, origin, hint=_HINT)
    loaded = converted(settings, FieldPlan, origin)
    check_format(origin, loaded.format, FORMAT)
    return loaded
