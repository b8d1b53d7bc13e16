"""Taking one photograph for certain: with the right settings, under the right label, through any fault."""

import shutil
import time
from collections.abc import Callable
from typing import Any, TypeVar

from twinshot.acquisition.cameras.camera import CameraError, Exposure, Status
from twinshot.acquisition.rig import Rig
from twinshot.acquisition.session import Event, Session
from twinshot.core.child import ChildDiedError
from twinshot.core.exif import read_exif

Result = TypeVar("Result")

_PAUSES_S = 0, 0.3, 1, 2, 4, 8, 15
_LOW_BATTERY_PERCENT = 20


class Shooter:
    """Connects to the rig's camera, and saves its shots in the session. Unless `patient`, it soon gives up."""

    def __init__(self, session: Session, rig: Rig, *, with_jpeg: bool, patient: bool = True) -> None:
        self.session, self.rig, self._with_jpeg = session, rig, with_jpeg
        self._is_connected = self._has_warned = False
        self._pauses_s = _PAUSES_S if patient else _PAUSES_S[:2]
        last = next((event for event in reversed(session.events) if event["event"] in ("trigger", "frame")), None)
        self._doubtful = last is not None and last["event"] == "trigger"
        # A camera that is not there at the start is not worth waiting for.
        self.status: Status = self._persist(lambda: self.status, _PAUSES_S[: 3 * patient])
        for remark in self.status.remarks:
            session.say(remark)

    @property
    def shot_bytes(self) -> int | None:
        """The size of the session's last shot, with all its files. It is `None` before the first."""
        last = next((event for event in reversed(self.session.events) if event["event"] == "frame"), None)
        paths = [self.session.folder / name for name in last["files"]] if last else []
        return sum(path.stat().st_size for path in paths if path.exists()) or None

    def shots_left(self) -> int | None:
        """How many more such shots the session's disk has room for."""
        size = self.shot_bytes
        return size and shutil.disk_usage(self.session.folder).free // size

    def settle(self, exposure: Exposure, kelvin: float | None = None) -> Exposure:
        """Set the nearest exposure that the camera can make, and return it. A lens may keep its own aperture."""
        return self._persist(lambda: self.rig.camera.apply(exposure, kelvin), self._pauses_s)

    def shoot(self, exposure: Exposure, name: str, kelvin: float | None = None, **label: Any) -> Event:
        """Take a photograph, and return its entry in the journal, whose first file is the RAW."""

        def attempt() -> Event:
            made = self.rig.camera.apply(exposure, kelvin)
            self.session.note("trigger", name=name)
            doubtful, self._doubtful = self._doubtful, True
            files = self.rig.camera.shoot(doubtful)
            self._doubtful = False
            for exif in map(read_exif, files):
                if not made.matches(found := Exposure(exif.shutter_s, exif.f_number, exif.iso)):
                    self._doubtful = True  # It may be an older frame, with ours still to come.
                    raise CameraError(
                        f"The camera was set to {made}, but its file says {found}. Leave its dials alone."
                    )
            return self.session.store(
                files, "frame", name, exposure=made, battery_percent=self.status.battery_percent, **label
            )

        frame = self._persist(attempt, self._pauses_s)
        self.session.sweep("it was left over in the camera")
        return frame

    def check_battery(self) -> None:
        """Read the status anew, and warn once of a low battery."""
        self.status = self._persist(lambda: self.rig.camera.status(), self._pauses_s)
        is_low = self.status.battery_percent is not None and self.status.battery_percent < _LOW_BATTERY_PERCENT
        if is_low and not self._has_warned:
            self.session.warn(f"the battery is at {self.status.battery_percent}%. Change it between scenes.")
        self._has_warned = is_low

    def _persist(self, action: Callable[[], Result], pauses_s: tuple[float, ...]) -> Result:
        for pause_s in pauses_s:
            try:
                return self._attempt(action)
            except (CameraError, ChildDiedError) as error:
                self.session.say(f"{error} Trying again.")
                if self.session.on_warning:
                    self.session.on_warning(str(error))
                time.sleep(pause_s)
        try:
            return self._attempt(action)
        except CameraError as error:
            if not pauses_s:
                raise
            raise CameraError(f"{error} Nothing is lost: run the same command again to go on.") from error

    def _attempt(self, action: Callable[[], Result]) -> Result:
        try:
            if not self._is_connected:
                self.status, self._is_connected = self.rig.camera.connect(self._with_jpeg), True
                self.session.note("connected", model=self.status.model)
                self.session.sweep("it was left over from an interrupted shot")
            return action()
        except (CameraError, ChildDiedError) as error:
            self._is_connected = False
            if isinstance(error, ChildDiedError):
                self.rig.close()
            self.session.note("fault", message=str(error))
            self.session.sweep("its shot failed")
            raise
