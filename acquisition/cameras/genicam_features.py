"""A GenICam camera's settings, by their standard names. A camera may lack any of them."""

import math
import re
from typing import Any

from genicam import genapi

from twinshot.acquisition.cameras.camera import CameraError, Exposure, SetupError, Status, nearest
from twinshot.acquisition.cameras.values import SHUTTERS, by_number

PIXEL_FORMAT = re.compile(r"(?:Bayer(?P<bayer>RG|GR|GB|BG)|(?P<colour>RGBa?|BGRa?)|Mono)(?P<bits>8|10|12|14|16)")
# In order: a selector comes before what it selects, and mirroring, which changes the Bayer order, before the format.
_MANUAL = {
    "ExposureAuto": "Off",
    "ExposureMode": "Timed",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "GammaEnable": False,
    "GammaEnabled": False,
    "Gamma": 1.0,
    "SharpeningEnable": False,
    "BlackLevel": 0.0,
    "ReverseX": False,
    "ReverseY": False,
    "AcquisitionFrameRateAuto": "Off",  # This and the next are older Point Grey names.
    "AcquisitionFrameRateEnabled": False,
    "AcquisitionFrameRateEnable": False,
    "AcquisitionMode": "Continuous",
    "TriggerSelector": "FrameStart",
}
_MUST_BE_OFF = "ExposureAuto", "GainAuto", "BalanceWhiteAuto"
_ISOS = [round(100 * 2 ** (third / 3)) for third in range(25)]


class CameraFeatures:
    """The settings in a camera's GenApi node map."""

    def __init__(self, node_map: Any) -> None:
        self._nodes = node_map
        self._trigger_before: tuple[str | None, str | None] = None, None

    def _node(self, name: str, *, to_set: bool = False) -> Any:
        node = getattr(self._nodes, name, None)
        return node if node is not None and (genapi.is_writable if to_set else genapi.is_readable)(node) else None

    def _get(self, name: str) -> Any:
        return None if (node := self._node(name)) is None else node.value

    def _set(self, name: str, value: object) -> None:
        if value is None or (node := self._node(name, to_set=True)) is None:
            return
        if isinstance(value, float):
            node.value = type(node.value)(min(max(value, node.min), node.max))
        elif not isinstance(value, str) or value in node.symbolics:
            node.value = value

    def _choose_trigger_source(self, source: str | None) -> None:
        """Many cameras lock the source while the trigger is on."""
        self._set("TriggerMode", "Off")
        self._set("TriggerSource", source)

    def restore_trigger(self) -> None:
        """Leave the trigger as `make_manual` found it, or the maker's viewer would wait for one in vain."""
        source, mode = self._trigger_before
        if mode is not None:
            self._choose_trigger_source(source)
            self._set("TriggerMode", mode)

    def make_manual(self, earlier: "CameraFeatures | None" = None) -> None:
        """Turn off everything automatic, and choose the deepest raw format and the software trigger.

        `earlier` is from a connection that was lost, and so could not restore the trigger.
        """
        for name, value in _MANUAL.items():
            self._set(name, value)
        self._trigger_before = (
            earlier._trigger_before if earlier else (self._get("TriggerSource"), self._get("TriggerMode"))
        )
        self._choose_trigger_source("Software")
        if self._can_trigger:
            self._set("TriggerMode", "On")
        if automatic := [name for name in _MUST_BE_OFF if self._get(name) not in (None, "Off")]:
            raise SetupError(f"The camera's {automatic[0]} stays on. Turn it off in the maker's viewer.")
        formats = [match for name in self._nodes.PixelFormat.symbolics if (match := PIXEL_FORMAT.fullmatch(name))]
        if not formats:
            raise SetupError(
                "The camera offers no unpacked Bayer, RGB or Mono format. Enable one in the maker's viewer."
            )
        best = max(formats, key=lambda match: (bool(match["bayer"]), bool(match["colour"]), int(match["bits"])))
        self._nodes.PixelFormat.value = best.string

    @property
    def _can_trigger(self) -> bool:
        return hasattr(self._nodes, "TriggerSoftware") and self._get("TriggerSource") == "Software"

    @property
    def is_triggered(self) -> bool:
        """Whether the camera waits for `trigger`."""
        return self._can_trigger and self._get("TriggerMode") == "On"

    def trigger(self) -> None:
        """Start one exposure."""
        self._nodes.TriggerSoftware.execute()

    def exposure(self) -> Exposure:
        """The present exposure time and gain."""
        microseconds, gain_db = self._get("ExposureTime"), self._get("Gain")
        return Exposure(
            microseconds and microseconds / 1e6, None, None if gain_db is None else 100 * 10 ** (gain_db / 20)
        )

    def status(self, model: str) -> Status:
        """The present exposure, and those that can be set."""
        shutters, isos = self._choices()
        remarks = (
            [] if shutters else ["This camera's exposure cannot be set, so the monitor's brightness must suit it."]
        )
        return Status(model, self.exposure(), shutters, isos, None, remarks)

    def _choices(self) -> tuple[list[float], list[float]]:
        time, gain = (self._node(name, to_set=True) for name in ("ExposureTime", "Gain"))
        return (
            []
            if time is None
            else [speed for speed in sorted(by_number(SHUTTERS)) if time.min <= speed * 1e6 <= time.max],
            [] if gain is None else [iso for iso in _ISOS if gain.min <= _decibels(iso) <= gain.max],
        )

    def apply(self, exposure: Exposure) -> Exposure:
        """Set the nearest exposure time and gain, and return them as read back."""
        shutters, isos = self._choices()
        shutter_s = nearest(shutters, exposure.shutter_s) if shutters and exposure.shutter_s else None
        iso = nearest(isos, exposure.iso) if isos and exposure.iso else None
        if shutter_s:
            self._nodes.ExposureTime.value = shutter_s * 1e6
        if iso:
            self._nodes.Gain.value = _decibels(iso)
        if not (made := self.exposure()).matches(wanted := Exposure(shutter_s, None, iso)):
            raise CameraError(
                f"The camera stays at {made} instead of {wanted}. Lower its frame rate in the maker's viewer."
            )
        return made


def _decibels(iso: float) -> float:
    return 20 * math.log10(iso / 100)
