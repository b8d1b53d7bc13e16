"""Which camera `--camera` means, and starting its driver."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from twinshot.acquisition.cameras.camera import Camera
from twinshot.acquisition.simulated.options import RigOptions, rig_options
from twinshot.acquisition.simulated.ptpip import HOST, tell_stage
from twinshot.core.child import Child
from twinshot.core.errors import TwinshotError

_CHOICES = "usb, usb:BUS,DEVICE, ptpip:ADDRESS:PORT:PORT, a GenTL producer's .cti file, sim, or sim:PORT"
_SPELLING = re.compile(r"usb(:\d+,\d+)?|ptpip:[\d.:]+|sim(:\d{1,5})?|.+\.cti(#.+)?", re.IGNORECASE)
# A real body needs 3 s after connecting, and up to 4 s for a file or a change of setting.
_REAL_TIMING_S, _SIMULATED_TIMING_S = (3.0, 12.0), (0.1, 3.0)
_SECONDS_A_PIXEL = 1e-6  # That the simulation may take over a frame.


@dataclass(frozen=True)
class CameraChoice:
    """The values of --camera and --sim."""

    name: str
    simulation: RigOptions

    @staticmethod
    def of(name: str | Path, simulation: Mapping[str, Any] | None = None) -> "CameraChoice":
        """The choice as the user gave it. A wrong one raises `TwinshotError`."""
        name = str(name)
        if not _SPELLING.fullmatch(name):
            raise TwinshotError(f"{name!r} is not a camera. Give {_CHOICES}.")
        if simulation and name.lower() != "sim":
            raise TwinshotError("Settings for a simulated rig were given, but not --camera sim. Add it, or drop them.")
        return CameraChoice(name if ".cti" in name.lower() else name.lower(), rig_options(simulation or {}))

    @property
    def is_genicam(self) -> bool:
        """Whether it names a GenTL producer."""
        return ".cti" in self.name.lower()

    @property
    def is_simulated(self) -> bool:
        """Whether it is twinshot's emulator."""
        return self.name.partition(":")[0] == "sim"


class Rig:
    """A camera that can be started afresh, and the simulated world before it, if there is one."""

    def __init__(self, choice: CameraChoice, inbox: Path, port: int | None) -> None:
        self._choice, self._inbox, self._port = choice, inbox, port
        self._driver: Child | None = None

    @property
    def camera(self) -> Camera:
        """The driver, which is started if need be."""
        self._driver = self._driver or self._start()
        return cast(Camera, self._driver)

    def _start(self) -> Child:
        name, inbox = self._choice.name, self._inbox
        if self._choice.is_genicam:
            require("harvesters", "A GenICam camera needs Harvesters: pip install '.[monitor]' in twinshot's folder.")
            producer, _, serial = name.partition("#")
            return Child("twinshot.acquisition.cameras.genicam:GenicamCamera", inbox, Path(producer), serial or None)
        require(
            "gphoto2", "A tethered camera needs python-gphoto2, which Windows lacks. Use --watch, or Linux or macOS."
        )
        port, (settle_s, patience_s) = None if name == "usb" else name, _REAL_TIMING_S
        if self._port:
            width, height = self._choice.simulation.size
            port, (settle_s, patience_s) = f"ptpip:{HOST}:{self._port}:{self._port}", _SIMULATED_TIMING_S
            patience_s += _SECONDS_A_PIXEL * width * height
        # libgphoto2 translates the names of settings.
        environment = os.environ | {"LC_ALL": "C", "LANGUAGE": "C"}
        driver = "twinshot.acquisition.cameras.gphoto:GphotoCamera"
        return Child(driver, inbox, port, settle_s, patience_s, environment=environment)

    def stage(self, **changes: Any) -> None:
        """What the crew does by hand to a real world."""
        if self._port:
            tell_stage(self._port, **changes)

    def close(self) -> None:
        """End the driver. The next use of `camera` starts another."""
        if self._driver is not None:
            self._driver.close()
        self._driver = None


@contextmanager
def simulated_camera(options: RigOptions) -> Iterator[int]:
    """Run the emulator in a process of its own, and yield its port on loopback."""
    with closing(Child("twinshot.acquisition.simulated.bodies.makers:open_body", options)) as body:
        yield body.port()


@contextmanager
def open_rig(choice: CameraChoice, inbox: Path) -> Iterator[Rig]:
    """The rig, with a new simulated camera if the choice is `sim`. Photographs land in `inbox`."""
    with ExitStack() as stack:
        port = None
        if choice.is_simulated:
            port = int(choice.name[4:] or stack.enter_context(simulated_camera(choice.simulation)))
        yield stack.enter_context(closing(Rig(choice, inbox, port)))


def require(module: str, remedy: str) -> None:
    """Raise `TwinshotError` with the remedy unless that module is installed."""
    if not find_spec(module):
        raise TwinshotError(remedy)
