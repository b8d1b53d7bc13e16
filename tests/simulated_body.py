"""A connection to a small simulated body, for the tests of the drivers."""

from contextlib import ExitStack, contextmanager

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.rig import CameraChoice, open_rig, simulated_camera
from twinshot.acquisition.session import open_session
from twinshot.acquisition.shooter import Shooter
from twinshot.acquisition.simulated.options import rig_options
from twinshot.core.captures import Capture

SMALL = {"size": (496, 328)}
EXPOSURE = Exposure(1 / 100, 8, 100)


@contextmanager
def shooting(folder, **simulation):
    with ExitStack() as stack:
        port = stack.enter_context(simulated_camera(rig_options(SMALL | simulation)))
        session = stack.enter_context(open_session(folder, Capture("field", "haze", True), None, print))
        rig = stack.enter_context(open_rig(CameraChoice.of(f"sim:{port}"), session.inbox))
        yield Shooter(session, rig, with_jpeg=True), port


def shoot(shooter, exposure=EXPOSURE):
    return [shooter.session.folder / name for name in shooter.shoot(exposure, "originals/shot", 6000)["files"]]
