"""What every simulated body does: its exposures, its files, its card and its faults."""

import hashlib
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.simulated.bodies.properties import Property
from twinshot.acquisition.simulated.faults import Faults
from twinshot.acquisition.simulated.imaging import Imager
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.ptpip import Reply, Server, array, text

INFO, OPEN, CLOSE, STORES, STORE_INFO, HANDLES, FILE_INFO, FILE = *range(0x1001, 0x1006), *range(0x1007, 0x100A)
DELETE, PART_OF_FILE = 0x100B, 0x101B
CARD_OPERATIONS = INFO, OPEN, CLOSE, STORES, STORE_INFO, HANDLES, FILE_INFO, FILE, DELETE
FAILURES = {"error": 0x2002, "unsupported": 0x2005, "busy": 0x2019}
CARD = 0x10001
RAW, JPEG = "ARW", "JPG"
_JPEG_FORMAT = 0x3801
_RING_F_NUMBER = 8  # Of a lens that reports none.


@dataclass(frozen=True)
class CameraFile:
    """A file in the body. `truth` says what stood before the lens."""

    handle: int
    name: str
    format: int
    data: bytes
    ready_at: float
    truth: dict[str, Any]


class Body(ABC):
    """A body on a PTP/IP port. A subclass answers the operations of one maker."""

    raw_suffix: ClassVar[str]
    raw_format: ClassVar[int]
    shutter_code: ClassVar[int]

    def __init__(self, options: RigOptions, settings: dict[int, Property], *, has_card: bool) -> None:
        self.options, self.settings, self.faults = options, settings, Faults(options.faults, options.seed)
        self.has_card = has_card and not self.faults.fires("no-card")
        self.unsent: list[CameraFile] = []
        """The files that the computer has not been given, or told of, with the oldest first."""
        self.stored: dict[int, CameraFile] = {}
        """By handle, those that it has been told of."""
        self._imager = Imager(options, self.faults)
        self._delivered: list[dict[str, Any]] = []
        self._deleted: list[str] = []
        self._counter = 0
        self._hang_up = False
        self._lock, self._darkroom = threading.RLock(), ThreadPoolExecutor(1)
        self.server = Server(self, options.port)

    @abstractmethod
    def connected(self, *, in_manual: bool) -> None:
        """Begin a session, with the mode dial on M or on A."""

    @abstractmethod
    def answer(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """The reply to one request."""

    @abstractmethod
    def exposure(self) -> Exposure:
        """What the settings amount to."""

    @abstractmethod
    def kelvin(self) -> float | None:
        """The white balance, or `None` if it is automatic."""

    @abstractmethod
    def files(self) -> tuple[str, ...]:
        """`RAW`, `JPEG` or both: what an exposure gives the computer, in the order of sending."""

    def port(self) -> int:
        """Where it listens, on loopback."""
        return self.server.port

    def close(self) -> None:
        """Stop listening."""
        self.server.close()

    def stage(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Change the world before the lens. With the key "truth", return what has really happened."""
        wants_truth = changes.pop("truth", False)
        for switch in changes.pop("faults", ()):
            self.faults.add(switch)
        # An exposure in hand sees the world as it was.
        self._darkroom.submit(self._imager.world.change, changes).result()
        if not wants_truth:
            return {}
        world = self._imager.world
        return {
            "delivered": self._delivered,
            "deleted": self._deleted,
            "faults": self.faults.fired,
            "meter_ev": world.meter_ev,
            "kelvin": world.kelvin,
        }

    def admits(self) -> bool:
        """Whether a new connection is accepted."""
        with self._lock:
            self._hang_up = False
            for name, kinds in (("left-over", (JPEG, RAW)), ("left-over-one", (RAW,))):
                if self.faults.fires(name):
                    self._keep(self._imager.with_the_cap_on(kinds), 0, 0, {"left_over": True})
            self.connected(in_manual=not self.faults.fires("mode-dial"))
            return not self.faults.fires("refuse")

    def handle(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """Answer one request, unless the cable has been pulled."""
        with self._lock:
            if self._hang_up:
                return Reply(cut=True)
            return Reply() if operation in (OPEN, CLOSE) else self.answer(operation, (*parameters, 0, 0, 0), data)

    def delivered(self, file: CameraFile) -> None:
        """Note that the computer has all of a file."""
        with self._lock:
            self.unsent = [other for other in self.unsent if other is not file]
            self._delivered.append({"name": file.name, "sha256": hashlib.sha256(file.data).hexdigest(), **file.truth})

    def ready(self) -> list[CameraFile]:
        """Those of the unsent files that could be sent now."""
        late = (index for index, file in enumerate(self.unsent) if file.ready_at > time.monotonic())
        return self.unsent[: next(late, len(self.unsent))]

    def announce(self) -> list[CameraFile]:
        """The files that are ready, which from now on can be fetched by their handles."""
        files = self.ready()
        self.unsent = self.unsent[len(files) :]
        self.stored |= {file.handle: file for file in files}
        return files

    def change(self, code: int, value: int) -> None:
        """Set a property. Like a real body, this one ignores in silence what it cannot do."""
        setting = self.settings[code]
        if self.faults.fires("ignore-setting") or not setting.settable or value not in (setting.values or (value,)):
            return
        if self.faults.fires("late-setting"):
            threading.Timer(0.3, setattr, (setting, "value", value)).start()
            return
        setting.value = value
        if code == self.shutter_code and self.faults.fires("wrong-step"):
            setting.value = setting.stepped(2)

    def press(self) -> Reply:
        """Press the shutter button."""
        fires = self.faults.fires
        if failures := [code for name, code in FAILURES.items() if fires(name)]:
            return Reply(failures[0])
        if lens := [name for name in ("zoom", "refocus") if fires(name)]:
            self._darkroom.submit(self._imager.disturb_lens, lens)
            return Reply(cut=True)
        if fires("switched-off"):
            self.server.switch_off(1)
            return Reply(cut=True)
        if fires("stall"):
            time.sleep(3)
        if fires("slip"):
            self.settings[self.shutter_code].value = self.settings[self.shutter_code].stepped(1)
        if not fires("ignore-shutter"):
            self._hang_up = fires("drop")
            exposure, kinds = self.exposure(), (JPEG,) if fires("jpeg-only") else self.files()
            ready_at = time.monotonic() + (exposure.shutter_s or 0) * self.options.real_time + 2 * fires("very-late")
            self._darkroom.submit(self._expose, exposure, self.kelvin(), kinds, ready_at, 0.4 * fires("late-file"))
        return Reply()

    def _expose(
        self, exposure: Exposure, kelvin: float | None, kinds: tuple[str, ...], ready_at: float, raw_delay_s: float
    ) -> None:
        real = replace(exposure, f_number=exposure.f_number or _RING_F_NUMBER)
        files = self._imager.photograph(real, kelvin, kinds, recorded=exposure)
        with self._lock:
            self._keep(files, max(ready_at, time.monotonic()), raw_delay_s, dict(self._imager.world.state))
            self.faults.exposure += 1

    def _keep(self, files: dict[str, bytes], ready_at: float, raw_delay_s: float, truth: dict[str, Any]) -> None:
        self._counter += 1
        for kind, data in files.items():
            suffix, code = (self.raw_suffix, self.raw_format) if kind == RAW else (JPEG, _JPEG_FORMAT)
            handle, when = 2 * self._counter + (kind == RAW), ready_at + raw_delay_s * (kind == RAW)
            self.unsent.append(CameraFile(handle, f"DSC{self._counter:05}.{suffix}", code, data, when, truth))

    def file_reply(self, file: CameraFile, start: int = 0, length: int = 2**32) -> Reply:
        """The reply that sends a file, or a part of it."""
        is_last = start + length >= len(file.data)
        return Reply(
            data=file.data[start : start + length],
            cut=self.faults.fires("drop-download"),
            then=(lambda: self.delivered(file)) if is_last else None,
        )

    def answer_for_card(self, operation: int, parameters: tuple[int, ...]) -> Reply:
        """The reply to a standard request about the card and its files."""
        if operation == STORES:
            return Reply(data=struct.pack("<II", 1, CARD) if self.has_card else bytes(4))
        if operation == STORE_INFO:
            return Reply(data=struct.pack("<HHHQQI", 4, 2, 0, 2**36, 2**35, 999) + text("SD") + text(""))
        if operation == HANDLES:
            handles = list(self.stored) if self.has_card and parameters[2] in (0, 0xFFFFFFFF) else []
            return Reply(data=struct.pack(f"<{len(handles) + 1}I", len(handles), *handles))
        if operation not in (FILE_INFO, FILE, PART_OF_FILE, DELETE):
            return Reply(FAILURES["unsupported"])
        if not (file := self.stored.get(parameters[0])):
            return Reply(0x2009)  # No such handle.
        if operation == DELETE:
            self._deleted += [file.name] * self.has_card
            del self.stored[file.handle]
            return Reply()
        if operation == FILE_INFO:
            return Reply(data=file_info(file, CARD if self.has_card else 0))
        return self.file_reply(file, *parameters[1:3] if operation == PART_OF_FILE else ())


def file_info(file: CameraFile, store: int) -> bytes:
    """PTP's description of a file."""
    head = struct.pack("<IHHIH38x", store, file.format, 0, len(file.data), _JPEG_FORMAT)
    return head + text(file.name) + 2 * text(time.strftime("%Y%m%dT%H%M%S")) + text("")


def device_info(
    vendor: tuple[int, str],
    names: tuple[str, str],
    operations: Iterable[int],
    events: Iterable[int],
    codes: Iterable[int],
) -> bytes:
    """PTP's description of a body, from its vendor extension's number and name, and its manufacturer and model."""
    head = struct.pack("<HIH", 100, vendor[0], 100) + text(vendor[1]) + bytes(2)
    lists = array(*operations) + array(*events) + array(*codes) + 2 * array(_JPEG_FORMAT)
    return head + lists + b"".join(map(text, (*names, "1.0", "simulated")))
