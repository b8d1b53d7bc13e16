"""A Canon EOS body. It tells of its settings and files through one queue of events."""

import math
import struct

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.values import ISOS, by_number
from twinshot.acquisition.simulated.bodies import properties as p
from twinshot.acquisition.simulated.bodies.body import (
    CARD,
    CARD_OPERATIONS,
    INFO,
    JPEG,
    PART_OF_FILE,
    RAW,
    STORES,
    Body,
    CameraFile,
    device_info,
)
from twinshot.acquisition.simulated.bodies.dumps import Dump
from twinshot.acquisition.simulated.bodies.properties import Property
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.ptpip import Reply

_OWN_STORES, _SET, _EVENTS, _PRESS = 0x9101, 0x9110, 0x9116, 0x9128
# Remote mode, event mode, transfer complete, the computer's room, locking and unlocking, asking for a value, release.
_ACKNOWLEDGED = 0x9114, 0x9115, 0x9117, 0x911A, 0x911B, 0x911C, 0x9127, 0x9129
_ADDED, _TRANSFER, _CHANGED, _LISTED = 0xC181, 0xC186, 0xC189, 0xC18A
_APERTURE, _SHUTTER, _ISO, _PROGRAM, _DRIVE, _FOCUS = 0xD101, 0xD102, 0xD103, 0xD105, 0xD106, 0xD108
_BALANCE, _KELVIN, _BATTERY, _SHOTS, _DESTINATION, _QUALITY = 0xD109, 0xD10A, 0xD111, 0xD11B, 0xD11C, 0xD120
_MANUAL, _APERTURE_PRIORITY, _BY_KELVIN, _CARD, _COMPUTER, _FULL_PRESS = 3, 2, 9, 1, 4, 2
_QUALITIES = (JPEG,), (RAW, JPEG), (RAW,)
_FORMATS = {JPEG: struct.pack("<4I", 16, 1, 0, 3), RAW: struct.pack("<4I", 16, 6, 0, 4)}


def _code(stops: float, origin: int) -> int:
    """Canon counts eighths of a stop, and its thirds are 3 and 5 of them."""
    whole, third = divmod(round(3 * stops), 3)
    return origin + 8 * whole + (0, 3, 5)[third]


_SPEEDS = {_code(-math.log2(seconds), 56): seconds for seconds in p.SPEEDS}
_F_NUMBERS = {_code(2 * math.log2(hundredths / 100), 8): hundredths / 100 for hundredths in p.KIT_LENS}


class CanonBody(Body):
    """The body of a dump. A Canon's summary has no settings, so all but its ISO list are those of a usual body."""

    raw_suffix, raw_format, shutter_code = "CR3", 0xB108, _SHUTTER

    def __init__(self, options: RigOptions, dump: Dump) -> None:
        self._isos = {_code(math.log2(iso / 100), 72): iso for iso in by_number(dump.choices.get("iso", ())) or ISOS}
        settings = {
            _APERTURE: Property("I", 48, tuple(_F_NUMBERS)),
            _SHUTTER: Property("I", 112, tuple(_SPEEDS)),
            _ISO: Property("I", 0, (0, *self._isos)),
            _PROGRAM: Property("I", _MANUAL, settable=False),
            _DRIVE: Property("I", 4, (0, 4, 5)),
            _FOCUS: Property("I", _MANUAL, settable=False),
            _BALANCE: Property("I", 0, (0, 1, _BY_KELVIN)),
            _KELVIN: Property("I", 5200, tuple(range(2500, 10001, 100))),
            _BATTERY: Property("I", 2, settable=False),
            _SHOTS: Property("I", 999, settable=False),
            _DESTINATION: Property("I", _CARD, (_CARD, _COMPUTER)),
            0xD1B0: Property("I", 0),  # Where live view goes. The library waits to be told.
            _QUALITY: Property("I", 0, tuple(range(len(_QUALITIES)))),
        }
        self._names = dump.manufacturer, dump.model
        self._told: dict[int, int] = {}
        super().__init__(options, settings, has_card=dump.has_card)

    def connected(self, *, in_manual: bool) -> None:
        """Begin a session, with the mode dial on M or on Av."""
        self.settings[_PROGRAM].value = _MANUAL if in_manual else _APERTURE_PRIORITY
        self._told = {}

    def answer(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """The reply to one request."""
        if operation == INFO:
            operations = *CARD_OPERATIONS, PART_OF_FILE, _OWN_STORES, _SET, _EVENTS, _PRESS, *_ACKNOWLEDGED
            return Reply(data=device_info((0xB, ""), self._names, operations, (_ADDED, _TRANSFER), ()))
        if operation == _OWN_STORES:
            return self.answer_for_card(STORES, parameters)
        if operation == _EVENTS:
            return Reply(data=self._events())
        if operation == _PRESS and parameters[0] == _FULL_PRESS:
            return self.press() if self.has_card or self.settings[_DESTINATION].value == _COMPUTER else Reply()
        if operation == _SET and (code := struct.unpack_from("<I", data, 4)[0]) in self.settings:
            setting = self.settings[code]
            chosen = (value for value in setting.choices if self._packed(code, value) == data[8:])
            self.change(code, next(chosen, -1) if code == _QUALITY else setting.unpacked(data[8:]))
        return Reply() if operation in (_SET, _PRESS, *_ACKNOWLEDGED) else self.answer_for_card(operation, parameters)

    def _packed(self, code: int, value: int) -> bytes:
        if code != _QUALITY:
            return self.settings[code].packed(value)
        return struct.pack("<I", len(_QUALITIES[value])) + b"".join(_FORMATS[kind] for kind in _QUALITIES[value])

    def _events(self) -> bytes:
        events = []
        for code, setting in self.settings.items():
            if self._told.get(code) != setting.value:
                events.append((_CHANGED, struct.pack("<I", code) + self._packed(code, setting.value)))
            if code not in self._told and setting.choices:
                listed = b"".join(self._packed(code, value) for value in setting.choices)
                events.append((_LISTED, struct.pack("<3I", code, 3, len(setting.choices)) + listed))
            self._told[code] = setting.value
        events += map(self._file_event, self.announce())
        return b"".join(struct.pack("<II", len(body) + 8, kind) + body for kind, body in (*events, (0, b"")))

    def _file_event(self, file: CameraFile) -> tuple[int, bytes]:
        name = file.name.encode().ljust(16, b"\0")
        if self.settings[_DESTINATION].value == _COMPUTER:
            return _TRANSFER, struct.pack("<II4xI4x", file.handle, file.format, len(file.data)) + name
        return _ADDED, struct.pack("<III8xII4x", file.handle, CARD, file.format, len(file.data), 0) + name

    def exposure(self) -> Exposure:
        """What the settings amount to."""
        shutter, aperture, iso = (self.settings[code].value for code in (_SHUTTER, _APERTURE, _ISO))
        return Exposure(_SPEEDS[shutter], _F_NUMBERS[aperture], self._isos.get(iso, 400))

    def kelvin(self) -> float | None:
        """The white balance, or `None` if it is automatic."""
        return self.settings[_KELVIN].value if self.settings[_BALANCE].value else None

    def files(self) -> tuple[str, ...]:
        """What an exposure gives."""
        return _QUALITIES[self.settings[_QUALITY].value]
