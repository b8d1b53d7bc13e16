"""The switches of the simulated rigs."""

import difflib
import random
import re
from collections.abc import Sequence

from twinshot.core.errors import TwinshotError

FAULTS = {
    "busy": "The body answers the shutter with Device Busy.",
    "unsupported": "It answers Not Supported.",
    "error": "It answers General Error.",
    "stall": "It holds a reply for 3 s.",
    "drop": "The cable is pulled after the exposure.",
    "drop-download": "The cable is pulled in the middle of a file.",
    "refuse": "It refuses a connection.",
    "switched-off": "Nothing listens for a second.",
    "ignore-shutter": "The shutter does not fire.",
    "left-over": "An old RAW and JPEG are in the camera's memory.",
    "left-over-one": "One old file is.",
    "old-event": "It announces a file that is not there.",
    "late-file": "The RAW comes 0.4 s after the JPEG.",
    "very-late": "Both files come 2 s late.",
    "ignore-setting": "A setting is accepted, and not made.",
    "late-setting": "A setting is made 0.3 s late.",
    "wrong-step": "The shutter speed lands two steps away.",
    "slip": "The shutter speed changes just before the exposure.",
    "mode-dial": "The mode dial is on A.",
    "mtp": "The USB mode is MTP.",
    "no-card": "The body has no memory card.",
    "jpeg-only": "It sends a shot's JPEG and no RAW, as a wrong menu setting makes it do.",
    "low-battery": "The battery falls to 9%.",
    "zoom": "The body restarts, and its power zoom comes back elsewhere.",
    "refocus": "The body restarts, and its focus comes back elsewhere.",
    "defocus": "One frame is out of focus.",
    "nudge": "The camera is knocked, and stays so.",
    "cloud": "Field: one frame has 0.7 EV less light.",
    "walker": "Field: someone walks through one frame.",
    "no-chart": "Field: the chart is missing from one frame.",
    "no-panel": "Field: the crew forgets to mount one panel.",
    "same-panel": "Field: the crew leaves the last panel on, in place of the next.",
    "no-haze": "Field: the haze has blown away in one frame.",
    "late-display": "Monitor: one frame shows the picture before.",
    "dim": "Monitor: the backlight dims by a tenth, and stays so.",
    "gamma": "Monitor: its gamma changes from 2.2 to 2.4, and stays so.",
    "night-light": "Monitor: it turns warmer at the same brightness, and stays so.",
    "panel-left-on": "Monitor: the T-OLED panel stays on the lens for the bare pass.",
    "no-swap": "Monitor: one request to mount or take off a panel is missed.",
    "wrong-panel": "Monitor: the panel of the last pass is mounted again, or else the other preset.",
    "swap-refocus": "Monitor: mounting a panel moves the focus, and it stays so.",
    "swap-dim": "Monitor: the backlight dims by a tenth while a panel is mounted, and stays so.",
    "flash": "Monitor: a door opens on one frame.",
    "flicker": "Monitor: the backlight flickers at 120 Hz from then on.",
    "moire": "Monitor: its pixels beat with the sensor's from then on.",
}
_SPELLING = re.compile(r"([a-z_-]+)(?:@(\d{1,9})|:(0?\.\d+|[01]))?")


class Faults:
    """NAME happens once, as soon as it can; NAME@N once, from the Nth exposure on; NAME:P by chance each time."""

    def __init__(self, switches: Sequence[str], seed: int) -> None:
        self.exposure = 1
        """The number of the next one."""
        self.fired: list[str] = []
        self._random = random.Random(seed)
        self._once: list[tuple[str, int]] = []
        self._chances: dict[str, float] = {}
        for switch in switches:
            self.add(switch)

    def add(self, switch: str) -> None:
        """Switch on one more fault."""
        match = _SPELLING.fullmatch(switch.lower())
        if not match or (name := match[1].replace("_", "-")) not in FAULTS:
            close = difflib.get_close_matches(switch, FAULTS)
            advice = f"Did you mean {close[0]}?" if close else f"The faults are {', '.join(FAULTS)}."
            raise TwinshotError(f"{switch!r} is not a fault, given as NAME, NAME@EXPOSURE or NAME:CHANCE. {advice}")
        if match[3]:
            self._chances[name] = float(match[3])
        else:
            self._once.append((name, int(match[2] or 0)))

    def fires(self, name: str) -> bool:
        """Whether that fault happens now."""
        assert name in FAULTS
        if due := [entry for entry in self._once if entry[0] == name and entry[1] <= self.exposure]:
            self._once.remove(due[0])
        elif name not in self._chances or self._random.random() >= self._chances[name]:
            return False
        self.fired.append(name)
        return True
