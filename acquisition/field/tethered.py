"""Shooting a take's frames with a tethered camera."""

from pathlib import Path

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.metering import Meter
from twinshot.acquisition.field.protocols.protocol import SeriesFrame
from twinshot.acquisition.field.recorder import TakeRecorder
from twinshot.acquisition.field.states import Order
from twinshot.acquisition.field.takes import FrameRole
from twinshot.acquisition.monitor.burst import save_mean, steady_frames
from twinshot.acquisition.session import Event, Say
from twinshot.acquisition.shooter import Shooter
from twinshot.calibration.loading import open_frame
from twinshot.core.files import relative_name

_FEW_SHOTS = 50


class TetheredCamera:
    """Finds the exposure for each order, and stores its frames in the take in hand."""

    def __init__(self, shooter: Shooter, recorder: TakeRecorder, tell: Say) -> None:
        self._shooter, self._recorder, self._tell = shooter, recorder, tell
        self._logbook, self._protocol = recorder.logbook, recorder.logbook.protocol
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
                self._logbook.session.warn(f"the disk has room for only {shots} more shots. Free some room.")
            elif not self._has_told_room:
                self._tell(f"The disk has room for {shots:,} more shots.")
            self._has_told_room = True

    def _shoot_target(self) -> None:
        take, protocol = self._logbook.take, self._protocol
        self._recorder.begin(take)
        self._shooter.check_battery()
        earlier = next((take.target.exposure for take in reversed(self._logbook.takes) if take.target), None)
        exposure, kelvin = self._meter(None).for_target(protocol.plan, take.log.meter_ev, protocol.usual_ev, earlier)
        kelvin = round(kelvin or protocol.plan.kelvin, -2)
        self._tell(f"Locked at {exposure}, {kelvin:.0f} K.")
        if protocol.burst == 1:
            self._shoot("target", None, exposure, kelvin)
        else:
            self._average([self._shoot("burst", None, exposure, kelvin) for _ in range(protocol.burst)])

    def _average(self, burst: list[Event]) -> None:
        """The mean becomes the target. A burst that is cut short is never used: the next press shoots a whole one."""
        take, session = self._logbook.take, self._logbook.session
        frames = [open_frame(self._path(frame)) for frame in burst]
        steady = steady_frames(frames)
        if len(steady) < len(frames):
            session.say(f"The mean leaves out {len(frames) - len(steady)} of {len(frames)} frames, which differ.")
        stem = self._path(burst[-1]).stem.removesuffix("burst")
        mean = save_mean([frames[index] for index in steady], session.folder / "means" / f"{stem}mean")
        facts = {key: burst[0][key] for key in ("exposure", "kelvin_set", "battery_percent")}
        used = [burst[index]["files"][0] for index in steady]
        self._logbook.note("target", take, file=relative_name(mean, session.folder), mean_of=used, **facts)

    def _meter(self, frame: SeriesFrame | None) -> Meter:
        checker = self._recorder.checker
        return Meter(
            self._shooter.settle,
            lambda exposure: checker.open_target(self._path(self._shoot("test", frame, exposure, None))),
            lambda: checker.target_of(self._logbook.take),
        )

    def _shoot(self, role: FrameRole, frame: SeriesFrame | None, exposure: Exposure, kelvin: float | None) -> Event:
        take = self._logbook.take
        self._shooter.rig.stage(scene=take.scene, take=take.number, **self._protocol.staging(take, frame))
        name, labels = self._logbook.naming(take, role, frame.track if frame else "")
        return self._shooter.shoot(exposure, name, kelvin, kelvin_set=kelvin, **labels)

    def _path(self, frame: Event) -> Path:
        return Path(self._logbook.session.folder, frame["files"][0])
