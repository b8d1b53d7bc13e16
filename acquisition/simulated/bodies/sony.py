"""A Sony body in PC Remote mode. Protocol 2 changes the exposure by steps, and protocol 3 takes values."""

import re
import struct
import threading
import time
from dataclasses import replace

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.values import ISOS
from twinshot.acquisition.simulated.bodies import properties as p
from twinshot.acquisition.simulated.bodies.body import (
    CLOSE,
    FAILURES,
    FILE,
    FILE_INFO,
    INFO,
    JPEG,
    OPEN,
    RAW,
    Body,
    device_info,
    file_info,
)
from twinshot.acquisition.simulated.bodies.dumps import REMAKE, Dump
from twinshot.acquisition.simulated.bodies.properties import Property
from twinshot.acquisition.simulated.options import RigOptions
from twinshot.acquisition.simulated.ptpip import Reply, array
from twinshot.core.errors import TwinshotError

_CONNECT, _EXTENDED_INFO, _SET, _CONTROL, _SETTINGS = 0x9201, 0x9202, 0x9205, 0x9207, 0x9209
_SHUTTER, _KELVIN, _FILES, _BATTERY, _ISO, _DESTINATION = 0xD20D, 0xD20F, 0xD215, 0xD218, 0xD21E, 0xD222
_SLOTS, _FILE_FORMAT, _SENT, _HALF_PRESS, _FULL_PRESS = (0xD248, 0xD256), 0xD253, 0xD269, 0xD2C1, 0xD2C2
_SECOND_CODES = {0xD226: _ISO, 0xD229: _SHUTTER}  # Some bodies give these twice, with a list under the second.
_CONTROLS = range(0xD2C0, 0xD400)
_FILE_ADDED, _IN_MEMORY = 0xC201, 0xFFFFC001
_COMPUTER, _CARD, _BOTH = 1, 16, 17
_CARD_READY, _NO_CARD, _DOWN = 1, 2, 2
_AUTO_ISO = 0xFFFFFF
# These answer today's libgphoto2 with protocol 3, although an older one asked them for 2 and so dumped that.
_SPEAKS_3 = re.compile(r"ILCE-(1(M\d)?|9M[2-9]|7RM[4-9]A?|7SM[3-9]|7M[4-9]|7C(R|M\d)?|6700)|ILME-.*|ZV-E1|DSC-RX0M2")


class SonyBody(Body):
    """The body of a dump, or else one like the A5000 or, with protocol 3, the A7R V."""

    raw_suffix, raw_format, shutter_code = "ARW", 0xB101, _SHUTTER

    def __init__(self, options: RigOptions, dump: Dump | None) -> None:
        self._protocol = options.protocol or (_protocol_of(dump) if dump else 2)
        self._model = dump.model if dump else "ILCE-5000" if self._protocol == 2 else "ILCE-7RM5"
        self._as_mtp = False
        settings = _from_dump(dump, self._protocol) if dump else _factory_settings(self._protocol)
        slots = [settings[code] for code in _SLOTS if code in settings]
        super().__init__(options, settings, has_card=not slots or any(slot.value == _CARD_READY for slot in slots))
        for slot in () if self.has_card else slots:
            slot.value = _NO_CARD

    def connected(self, *, in_manual: bool) -> None:
        """Begin a session, with the mode dial on M or on A."""
        self._as_mtp = self.faults.fires("mtp")
        self.settings[p.PROGRAM].value = p.MANUAL if in_manual else p.APERTURE_PRIORITY
        if self.faults.fires("old-event"):
            threading.Timer(0.05, self.server.announce, (_FILE_ADDED, _IN_MEMORY)).start()

    def handle(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """Answer one request. The library asks for the settings without a pause, so it is given one."""
        if operation == _SETTINGS:
            time.sleep(0.002)
        return super().handle(operation, parameters, data)

    def answer(self, operation: int, parameters: tuple[int, ...], data: bytes) -> Reply:
        """The reply to one request."""
        if operation == INFO:
            operations = [INFO, OPEN, CLOSE, FILE_INFO, FILE]
            operations += [] if self._as_mtp else [_CONNECT, _EXTENDED_INFO, _SET, _CONTROL, _SETTINGS]
            vendor, events = (6 if self._as_mtp else 0x11, "Sony PTP Extensions"), (_FILE_ADDED, 0xC202, 0xC203)
            return Reply(data=device_info(vendor, ("Sony Corporation", self._model), operations, events, ()))
        if operation == _CONNECT:
            return Reply(data=bytes(8))
        if operation == _EXTENDED_INFO:
            codes = array(*(code for code in self.settings if code not in _CONTROLS))
            return Reply(data=struct.pack("<H", 100 * self._protocol) + codes + array(_HALF_PRESS, _FULL_PRESS))
        if operation == _SETTINGS:
            return Reply(data=self._all_settings())
        if operation in (_SET, _CONTROL):
            return self._change(operation, parameters[0], data)
        if operation not in (FILE_INFO, FILE):
            return Reply(FAILURES["unsupported"])
        if not (ready := self.ready()):
            return Reply(FAILURES["error"])
        return self.file_reply(ready[0]) if operation == FILE else Reply(data=file_info(ready[0], 0x10000))

    def _all_settings(self) -> bytes:
        settings, ready = self.settings, len(self.ready())
        settings[_FILES].value = 0x8000 + ready if ready else 0
        if self.faults.fires("low-battery"):
            settings[_BATTERY].value = 9
        if _KELVIN in settings:
            settings[_KELVIN].settable = settings[p.BALANCE].value == p.BY_KELVIN
        if sent := settings.get(_SENT):
            # The choice exists only while a RAW and a JPEG both go to the card. It starts as the least useful one.
            sent.settable = self._destination() == _BOTH and len(self._quality()) == 2
            sent.value = (sent.value or 2) * sent.settable

        def flags(code: int) -> bytes:
            settable = settings[code].settable
            return bytes([0x81 if code in _CONTROLS else settable and self._protocol == 3, 2 - settable])

        records = (setting.described(code, flags(code)) for code, setting in sorted(settings.items()))
        return struct.pack("<Q", len(settings)) + b"".join(records)

    def _change(self, operation: int, code: int, data: bytes) -> Reply:
        if (code, data[:1]) == (_FULL_PRESS, bytes([_DOWN])):
            return self.press() if self.has_card or self._destination() == _COMPUTER else Reply()
        if (setting := self.settings.get(code)) and code not in _CONTROLS and data:
            value = (
                setting.stepped(struct.unpack_from("b", data)[0]) if operation == _CONTROL else setting.unpacked(data)
            )
            if setting is self.settings[_SHUTTER]:  # 2/1 and 20/10 are the same speed.
                value = next((own for own in setting.values if p.seconds_of(own) == p.seconds_of(value)), value)
            self.change(code, value)
        return Reply()

    def exposure(self) -> Exposure:
        """What the settings amount to."""
        aperture, iso = self.settings[p.F_NUMBER], self.settings[_ISO].value & _AUTO_ISO
        return Exposure(
            p.seconds_of(self.settings[_SHUTTER].value),
            aperture.value / 100 if p.has_aperture(aperture) else None,
            400 if iso == _AUTO_ISO else iso,
        )

    def kelvin(self) -> float | None:
        """The white balance, or `None` if it is automatic."""
        if self.settings[p.BALANCE].value == p.AUTOMATIC:
            return None
        return (_KELVIN in self.settings and self.settings[_KELVIN].value) or 5500

    def files(self) -> tuple[str, ...]:
        """What an exposure gives the computer."""
        if self._destination() == _CARD:
            return ()
        sent = self.settings[_SENT].value if _SENT in self.settings else 0
        return {2: (JPEG,), 3: (RAW,)}.get(sent, self._quality())

    def _quality(self) -> tuple[str, ...]:
        if _FILE_FORMAT in self.settings:
            return {1: (RAW,), 2: (JPEG, RAW)}.get(self.settings[_FILE_FORMAT].value, (JPEG,))
        quality = self.settings[p.QUALITY].value
        return (RAW,) if quality == 16 else (JPEG, RAW) if quality > 16 else (JPEG,)

    def _destination(self) -> int:
        return self.settings[_DESTINATION].value if _DESTINATION in self.settings else _COMPUTER


def _essentials(protocol: int) -> dict[int, Property]:
    """What every body has, as it comes out of the bag: on M, but with everything else automatic."""
    is_old, speeds = protocol == 2, tuple(map(p.fraction_code, p.SPEEDS))
    settings = {
        p.BALANCE: Property("H", p.AUTOMATIC, (2, 4, 6, p.BY_KELVIN)),
        p.F_NUMBER: Property("H", 560, p.KIT_LENS, (0, 65535, 1) if is_old else None),
        p.FOCUS: Property("H", p.AUTOMATIC, (1, 2)),
        p.PROGRAM: Property("H" if is_old else "I", p.MANUAL, (1, 2, 3, 4), settable=False),
        p.DRIVE: Property("H" if is_old else "I", 1, (1, 2)),
        _SHUTTER: Property("I", p.fraction_code(1 / 125), speeds, (0, 2**32 - 1, 1) if is_old else None),
        0xD213: Property("B", 1, (1, 2), settable=False),  # Focus found
        _FILES: Property("H", 0, limits=(0, 65535, 1), settable=False),
        _BATTERY: Property("b", 87, limits=(-1, 100, 1), settable=False),
        _ISO: Property("I", _AUTO_ISO, (_AUTO_ISO, *ISOS, 8000)),
    }
    if not is_old:
        return settings | {_FILE_FORMAT: Property("B", 3, (1, 2, 3))}
    buttons = {code: Property("H", 1, (1, 2)) for code in (_HALF_PRESS, _FULL_PRESS)}
    return settings | buttons | {p.QUALITY: Property("B", 3, (2, 3, 16, 19))}


def _factory_settings(protocol: int) -> dict[int, Property]:
    settings = _essentials(protocol) | {
        0xD201: Property("B", 0x1F, (1, 0x1F)),  # Dynamic range optimiser
        _KELVIN: Property("H", 5500, limits=(2500, 9900, 100)),
    }
    newer = {
        0xD0D9: Property("B", 2, (1, 2)),  # Stabiliser
        _DESTINATION: Property("H", _COMPUTER, (_COMPUTER, _CARD, _BOTH)),
        _SLOTS[0]: Property("B", _CARD_READY, settable=False),
        _SENT: Property("B", 0, (1, 2, 3)),
    }
    return settings if protocol == 2 else settings | newer


def _protocol_of(dump: Dump) -> int:
    program = dump.properties.get(p.PROGRAM)
    is_new = _FILE_FORMAT in dump.properties or (program and program.kind == "I") or _SPEAKS_3.fullmatch(dump.model)
    return 3 if is_new else 2


def _from_dump(dump: Dump, protocol: int) -> dict[int, Property]:
    """The dump's properties, with whatever it lacks."""
    if not {p.BALANCE, p.F_NUMBER, _SHUTTER, _ISO} & set(dump.properties):
        raise TwinshotError(f"{dump.path} has no exposure settings, so the body was not in PC Remote mode. {REMAKE}")
    usual = _essentials(protocol)
    settings = usual | {code: setting for code, setting in dump.properties.items() if code not in _CONTROLS}
    if protocol == 3:
        if _FILE_FORMAT not in dump.properties:
            settings.pop(p.QUALITY, None)
        settings |= {code: replace(settings[code], kind="I") for code in (p.PROGRAM, p.DRIVE)}
    for second, code in _SECOND_CODES.items():
        # Newer bodies have other uses for these codes.
        if second in settings and set(settings[second].choices) & set(usual[code].choices):
            settings[code] = settings[second]
    quality = _FILE_FORMAT if _FILE_FORMAT in settings else p.QUALITY
    p.turn_dials_to_manual(settings, (_SHUTTER, _ISO, quality, *{_DESTINATION} & set(settings)))
    for code in (_SHUTTER, _ISO):
        setting = settings[code]
        if code == _ISO and protocol == 2:  # The library counts its steps along this list.
            setting.choices, setting.limits = setting.choices or usual[code].choices, None
        setting.steps = () if setting.choices else usual[code].choices
        if setting.value not in setting.values or (code == _SHUTTER and not p.seconds_of(setting.value)):
            setting.value = setting.values[len(setting.values) // 2]
    return settings
