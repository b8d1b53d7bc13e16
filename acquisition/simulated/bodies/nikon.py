"""A Nikon body: standard PTP for settings and files, with Nikon's own operations for the shutter and for events."""

import struct

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.values import ISOS
from twinshot.acquisition.simulated.bodies import properties as p
from twinshot.acquisition.simulated.bodies.body import CARD_OPERATIONS, FAILURES, INFO, JPEG, RAW, Body, device_info
from twinshot.acquisition.simulated.bodies.dumps import Dump
from twinshot.acquisition.simulated.bodies.properties import Property
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.ptpip import Reply, array

_DESCRIBE, _GET, _SET, _EVENTS, _IS_READY, _OWN_CODES, _CAPTURE = 0x1014, 0x1015, 0x1016, 0x90C7, 0x90C8, 0x90CA, 0x9207
_ADDED, _CHANGED, _ADDED_IN_MEMORY = 0x4002, 0x4006, 0xC101
_ISO, _KELVIN, _AUTO_ISO, _SHUTTER = 0x500F, 0xD01E, 0xD054, 0xD100
_NO_STORE = 0x2013


class NikonBody(Body):
    """The body of a dump."""

    raw_suffix, raw_format, shutter_code = "NEF", 0x3000, _SHUTTER

    def __init__(self, options: RigOptions, dump: Dump) -> None:
        settings = {
            p.QUALITY: Property("B", 2, tuple(range(8))),
            p.BALANCE: Property("H", p.AUTOMATIC, (2, 4, 6)),
            p.F_NUMBER: Property("H", 560, p.KIT_LENS),
            p.FOCUS: Property("H", p.MANUAL, (1, 0x8010), settable=False),
            p.PROGRAM: Property("H", p.MANUAL, (1, 2, 3, 4), settable=False),
            p.DRIVE: Property("H", p.SINGLE_SHOT, (1, 2)),
            _ISO: Property("H", 100, ISOS),
            _SHUTTER: Property("I", p.fraction_code(1 / 125), tuple(map(p.fraction_code, p.SPEEDS))),
        } | dump.properties
        p.turn_dials_to_manual(settings, (_SHUTTER, _ISO, p.QUALITY))
        self._names = dump.manufacturer, dump.model
        self._told = {code: setting.value for code, setting in settings.items()}
        super().__init__(options, settings, has_card=dump.has_card)

    def connected(self, *, in_manual: bool) -> None:
        """Begin a session, with the mode dial on M or on A."""
        self.settings[p.PROGRAM].value = p.MANUAL if in_manual else p.APERTURE_PRIORITY

    def answer(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """The reply to one request."""
        if operation == INFO:
            operations = *CARD_OPERATIONS, _DESCRIBE, _GET, _SET, _EVENTS, _IS_READY, _OWN_CODES, _CAPTURE
            standard = (code for code in self.settings if code < 0xD000)
            return Reply(data=device_info((0xA, ""), self._names, operations, (_ADDED, _CHANGED), standard))
        if operation == _OWN_CODES:
            return Reply(data=array(*(code for code in self.settings if code >= 0xD000)))
        if operation == _IS_READY:
            return Reply()
        if operation == _CAPTURE:
            return self.press() if self.has_card or parameters[1] else Reply(_NO_STORE)
        if operation == _EVENTS:
            return Reply(data=self._events())
        if operation not in (_DESCRIBE, _GET, _SET):
            return self.answer_for_card(operation, parameters)
        if not (setting := self.settings.get(code := parameters[0])):
            return Reply(FAILURES["unsupported"])
        if operation == _SET:
            self.change(code, setting.unpacked(data))
            return Reply()
        described = setting.described(code, bytes([setting.settable]))
        return Reply(data=described if operation == _DESCRIBE else setting.packed(setting.value))

    def _events(self) -> bytes:
        now = {code: setting.value for code, setting in self.settings.items()}
        events = [(_CHANGED, code) for code in now if now[code] != self._told[code]]
        events += [(_ADDED if self.has_card else _ADDED_IN_MEMORY, file.handle) for file in self.announce()]
        self._told = now
        return struct.pack("<H", len(events)) + b"".join(struct.pack("<HI", *event) for event in events)

    def exposure(self) -> Exposure:
        """What the settings amount to. Auto ISO overrules the ISO that is set."""
        settings, aperture = self.settings, self.settings[p.F_NUMBER]
        is_automatic = _AUTO_ISO in settings and settings[_AUTO_ISO].value
        return Exposure(
            p.seconds_of(settings[_SHUTTER].value),
            aperture.value / 100 if p.has_aperture(aperture) else None,
            720 if is_automatic else settings[_ISO].value,
        )

    def kelvin(self) -> float | None:
        """The white balance, or `None` if it is automatic."""
        if self.settings[p.BALANCE].value == p.AUTOMATIC:
            return None
        return self.settings[_KELVIN].value if _KELVIN in self.settings else 5500

    def files(self) -> tuple[str, ...]:
        """What an exposure gives. Bodies with six JPEG qualities number the RAW 7, and the others 4."""
        quality = self.settings[p.QUALITY]
        raw = 7 if max(quality.choices, default=0) >= 13 else 4
        return (RAW,) if quality.value == raw else (JPEG, RAW) if quality.value > raw else (JPEG,)
