"""Shooting a take's frames with a tethered camera."""

from pathlib import Path

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.metering import DAYLIGHT_K, Meter
from twinshot.acquisition.field.protocols.protocol import SeriesFrame
from twinshot.acquisition.field.review import TakeReview
from twinshot.acquisition.field.states import Order
from twinshot.acquisition.field.takes import Role
from twinshot.acquisition.session import Event, Say
from twinshot.acquisition.shooter import Shooter

_FEW_SHOTS = 50


class TetheredCamera:
    """Finds the exposure for each order, and stores its frames in the take in hand."""

    def __init__(self, shooter: Shooter, review: TakeReview, tell: Say) -> None:
        self._shooter, self._review, self._tell = shooter, review, tell
        self._logbook, self._protocol = review.logbook, review.logbook.protocol
        self._has_told_room = False
        shooter.check_battery()
        tell(f"{self.description}.")

    @property
    def description(self) -> str:
        """The model, the take's exposure and the battery."""
        status, target = self._shooter.status, self._logbook.take.target
        battery = None if status.battery_percent is None else f"battery {status.battery_percent}%"
        return ", ".join(str(part) for part in (status.model, target and target.exposure, battery) if part)

    def shoot(self, order: Order) -> None:
        """Raises `CameraError` or `SetupError` if the camera cannot."""
        take = self._logbook.take
        if order.role == "target":
            self._shoot_target()
        else:
            assert take.target
            exposure = take.target.exposure
            if order.frame:
                meter, earlier = self._meter(order.frame), self._logbook.takes[:-1]
                exposure = self._protocol.input_exposure(take.target, order.frame, earlier, meter)
            self._shoot(order.role, order.frame, exposure, take.kelvin)
        shots = self._shooter.shots_left()
        if order.role == "target" and shots is not None:
            if shots < _FEW_SHOTS:
                self._logbook.session.say(f"Warning: the disk has room for only {shots} more shots. Free some room.")
            elif not self._has_told_room:
                self._tell(f"The disk has room for {shots:,} more shots.")
            self._has_told_room = True

    def _shoot_target(self) -> None:
        take, protocol = self._logbook.take, self._protocol
        self._review.begin(take)
        self._shooter.check_battery()
        earlier = next((take.target.exposure for take in reversed(self._logbook.takes) if take.target), None)
        exposure, kelvin = self._meter(None).for_target(protocol.plan, take.log.meter_ev, protocol.usual_ev, earlier)
        kelvin = round(kelvin or DAYLIGHT_K, -2)
        self._tell(f"Locked at {exposure}, {kelvin:.0f} K.")
        self._shoot("target", None, exposure, kelvin)

    def _meter(self, frame: SeriesFrame | None) -> Meter:
        open_target = self._review.checker.open_target
        return Meter(
            self._shooter.settle, lambda exposure: open_target(self._path(self._shoot("test", frame, exposure, None)))
        )

    def _shoot(self, role: Role, frame: SeriesFrame | None, exposure: Exposure, kelvin: float | None) -> Event:
        take = self._logbook.take
        self._shooter.rig.stage(scene=take.scene, take=take.number, **self._protocol.staging(take, frame))
        name, labels = self._logbook.naming(take, role, frame.track if frame else "")
        return self._shooter.shoot(exposure, name, kelvin, kelvin_set=kelvin, **labels)

    def _path(self, frame: Event) -> Path:
        return Path(self._logbook.session.folder, frame["files"][0])
