"""Any body that libgphoto2 can drive. What differs between makers is in profiles/.

The library hands back an old photograph if one was left in the camera, so the camera is drained before and after each
exposure. Nothing is ever deleted from a card.
"""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gphoto2 as gp

from twinshot.acquisition.cameras.camera import CameraError, Exposure, SetupError, Status
from twinshot.acquisition.cameras.config import Config
from twinshot.acquisition.cameras.inbox import Inbox, name_on_camera
from twinshot.acquisition.cameras.profiles.profile import Profile
from twinshot.acquisition.cameras.profiles.registry import profile_for

_POLL_MS = 10
_OLDEST = {"python-gphoto2": (2, 6, 4), "libgphoto2": (2, 5, 32)}
_NUMBERED = re.compile(r"capt\d+")  # The library's name for a file from the memory of a Canon or a Nikon.
_NOT_RAW = frozenset({".jpg", ".jpeg", ".hif", ".heic", ".heif", ".tif", ".tiff", ".mov", ".mp4", ".wav"})
_USB_MODE = "On a Sony, set Menu > Setup > USB Connection to PC Remote"
_HELD = (
    "Close Photos and Image Capture. The system's ptpcamerad restarts by itself, so run `killall ptpcamerad` and "
    "connect at once."
    if sys.platform == "darwin"
    else "Close file managers and run `gio mount -s gphoto2`. If that does not help, check your permission for the USB "
    "device (the group plugdev)."
)
_REMEDIES = {
    -105: ("No camera was found", f"Check the cable and the power switch. {_USB_MODE}."),
    -53: ("Another program holds the camera", _HELD),
    -52: (
        "The camera has left the USB bus",
        "Check the cable and the battery. If it shows as charging only, switch it off and on again.",
    ),
    -6: ("The camera does not accept remote control", f"{_USB_MODE}, not MTP or Mass Storage."),
    -110: ("The camera is busy", "Leave its menus and playback, and wait for it to finish writing."),
    -7: ("The connection to the camera broke", "Check the cable, and avoid hubs and extension leads."),
    -10: ("The camera did not answer in time", "Switch it off and on again; in the cold, change the battery."),
    -1: (
        "The camera failed or dropped the connection",
        "Check that focus is manual, and switch the camera off and on again.",
    ),
    -2: ("The camera refused a setting", "Turn the mode dial to M, and check that a lens is attached."),
}


def installed_versions() -> dict[str, str]:
    """The versions of the Python package, and of the library that it was built with."""
    return {"python-gphoto2": gp.__version__, "libgphoto2": gp.gp_library_version(gp.GP_VERSION_SHORT)[0]}


def require_versions(versions: dict[str, str]) -> None:
    """Raise `SetupError` for a library so old that it gives the two files of a Sony's shot different names."""
    for name, oldest in _OLDEST.items():
        if tuple(map(int, re.findall(r"\d+", versions[name]))) < oldest:
            raise SetupError(
                f"{name} {versions[name]} is too old to tell which files belong to one shot; "
                f"{'.'.join(map(str, oldest))} is needed. "
                "Run pip install --force-reinstall --only-binary gphoto2 'gphoto2>=2.6.4'."
            )


class GphotoCamera:
    """A `Camera` on a libgphoto2 `port`, or the first on USB.

    A body needs `settle_s` after connecting. A file may come up to `patience_s` after its exposure.
    """

    def __init__(self, inbox: Path, port: str | None, settle_s: float, patience_s: float) -> None:
        require_versions(installed_versions())
        self._inbox, self._port, self._settle_s, self._patience_s = Inbox(inbox), port, settle_s, patience_s
        self._camera: Any = None
        self._profile: Profile
        self._with_jpeg, self._in_a_hurry, self._lacked_raw = True, False, False

    def connect(self, with_jpeg: bool) -> Status:
        """Connect afresh, collect left-over files, and turn off everything automatic."""
        self._disconnect()
        self._with_jpeg = with_jpeg
        with _explained():
            self._camera = _camera_at(self._port)
            self._camera.init()
            self._collect(self._settle_s)
            config = Config(self._camera, lambda: self._collect(0), self._patience_s)
            self._profile = profile_for(str(config.get("manufacturer")))(config)
            self._profile.make_manual(with_jpeg)
            return self.status()

    def status(self) -> Status:
        """What the body reports now."""
        with _explained():
            self._collect(0)
            profile = self._profile
            return Status(
                str(profile.config.get("cameramodel") or "The camera"),
                profile.exposure(),
                sorted(profile.shutters()),
                sorted(profile.isos()),
                profile.battery_percent(),
                profile.remarks(),
            )

    def apply(self, exposure: Exposure, kelvin: float | None) -> Exposure:
        """Set the nearest values that the body has, and return them as read back."""
        with _explained():
            self._collect(0)
            self._profile.set_exposure(exposure)
            if kelvin:
                self._profile.set_balance(kelvin)
            return self._profile.exposure()

    def shoot(self, doubtful: bool) -> list[Path]:
        """Expose once, and return the shot's files in the inbox, with the RAW first."""
        self._inbox.require_room()
        with _explained():
            self._collect(0)
            # Noise reduction takes as long again as the exposure.
            patience_s = 2 * (self._profile.exposure().shutter_s or 0) + self._patience_s
            count = self._profile.files_of_a_shot(self._with_jpeg)
            self._camera.trigger_capture()
            deadline = time.monotonic() + patience_s
            arrived = self._collect(patience_s) if doubtful else []
            while not _is_whole(_last_shot(arrived, count), count) and time.monotonic() < deadline:
                arrived += self._collect(0)
            if count is None and arrived:
                arrived += self._collect(self._settle_s)
        shot = _last_shot(arrived, count)
        # An unknown body may have no RAW format. Its JPEG will do in the field, but a monitor needs linear values.
        lacks_raw = bool(shot) and not _is_raw(shot[0]) and not (count is None and self._with_jpeg)
        before, self._lacked_raw = self._lacked_raw, lacks_raw
        if lacks_raw:
            failure = SetupError if before else CameraError  # Once, the RAW may just have been late.
            raise failure(f"The camera sent a JPEG but no RAW file. In its menu, {self._profile.raw_menus}.")
        if not _is_whole(shot, count):
            what = "Only part of the shot" if arrived else "No photograph"
            raise CameraError(
                f"{what} arrived in {patience_s:.0f} s. Check the battery and the card, and that focus is manual. "
                f"In the camera's menu, {self._profile.raw_menus}."
            )
        self._inbox.expect(shot)
        return shot

    def _collect(self, seconds: float) -> list[Path]:
        """Save every file that comes within `seconds`, and then until the camera has nothing more to say."""
        saved, until = [], time.monotonic() + seconds
        while True:
            kind, event = self._camera.wait_for_event(_POLL_MS)
            if kind == gp.GP_EVENT_FILE_ADDED:
                file = self._camera.file_get(event.folder, event.name, gp.GP_FILE_TYPE_NORMAL)
                saved.append(self._inbox.save(event.name.removeprefix("capt_"), file.get_data_and_size()))
                # Such a file is only the library's copy in this process. A card's files are under /store_...
                if event.folder == "/" and event.name.startswith("capt"):
                    with suppress(gp.GPhoto2Error):
                        self._camera.file_delete(event.folder, event.name)
            elif (
                time.monotonic() > until + (0 if kind == gp.GP_EVENT_TIMEOUT else self._patience_s) or self._in_a_hurry
            ):
                return saved

    def _disconnect(self) -> None:
        if self._camera is not None:
            with suppress(gp.GPhoto2Error):
                self._camera.exit()
        self._camera = None

    def hurry(self) -> None:
        """Wait for nothing but a shot that has been fired."""
        self._in_a_hurry = True

    def close(self) -> None:
        """Let go of the camera and the inbox."""
        self._disconnect()
        self._inbox.close()


def _is_raw(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_RAW


def _last_shot(arrived: list[Path], count: int | None) -> list[Path]:
    """The files of the newest shot, with the RAW first. A camera sends its oldest file first."""
    stems = [name_on_camera(path).lower() for path in arrived]
    if stems and _NUMBERED.fullmatch(stems[-1]):
        # Such names do not pair the files. A second file of the same type begins another shot.
        shot: list[Path] = []
        for path in arrived:
            shot = [path] if any(path.suffix == other.suffix for other in shot) else [*shot, path]
        shot = shot[-(count or len(shot)) :]
    else:
        shot = [path for path, stem in zip(arrived, stems, strict=True) if stem == stems[-1]]
    return sorted(shot, key=lambda path: not _is_raw(path))


def _is_whole(shot: list[Path], count: int | None) -> bool:
    return bool(shot) and (count is None or (len(shot) >= count and _is_raw(shot[0])))


def _camera_at(port: str | None) -> Any:
    """Without a port, the library finds a camera on USB."""
    camera = gp.Camera()
    if port:
        ports, models = gp.PortInfoList(), gp.CameraAbilitiesList()
        ports.load()
        camera.set_port_info(ports[ports.lookup_path(port)])
        if port.startswith("ptpip:"):
            models.load()
            camera.set_abilities(models[models.lookup_model("PTP/IP Camera")])
    return camera


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except gp.GPhoto2Error as error:
        unknown = f"libgphoto2 reports “{error.string}”", "Switch the camera off and on again."
        cause, remedy = _REMEDIES.get(error.code, unknown)
        raise CameraError(f"{cause} (libgphoto2 error {error.code}). {remedy}") from None
