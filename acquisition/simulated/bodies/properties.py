"""The settings of a simulated body, as PTP describes them."""

import struct
from dataclasses import dataclass

from twinshot.acquisition.cameras.values import SHUTTERS, by_number
from twinshot.acquisition.simulated.ptpip import text

BATTERY, QUALITY, BALANCE, F_NUMBER, FOCUS, PROGRAM, DRIVE = 0x5001, 0x5004, 0x5005, 0x5007, 0x500A, 0x500E, 0x5013
MANUAL, AUTOMATIC, APERTURE_PRIORITY, SINGLE_SHOT, BY_KELVIN = 1, 2, 3, 1, 0x8012
TYPES = {"b": 1, "B": 2, "h": 3, "H": 4, "i": 5, "I": 6, "q": 7, "Q": 8, "s": 0xFFFF}
"""PTP's code for each type, by the letter that `struct` has for it. "s" is text."""
SPEEDS = tuple(by_number(SHUTTERS))
F_NUMBERS = 100, 120, 140, 160, 180, 200, 220, 250, 280, 320, 350, 400, 450, 500, 560, 630, 710, 800, 900, 1000, 1100, 1300, 1400, 1600, 1800, 2000, 2200, 2500, 2900, 3200  # fmt: skip # noqa: E501
"""In hundredths."""
KIT_LENS = tuple(f_number for f_number in F_NUMBERS if 350 <= f_number <= 2200)


@dataclass
class Property:
    """One setting. `kind` is a key of `TYPES`. Text is always empty, so its value is 0."""

    kind: str
    value: int
    choices: tuple[int, ...] = ()
    """Those that the body lists."""
    limits: tuple[int, int, int] | None = None
    """Lowest, highest and step, where the body gives these instead of the choices."""
    settable: bool = True
    steps: tuple[int, ...] = ()
    """The values that the body really has, where it does not list them."""

    @property
    def values(self) -> tuple[int, ...]:
        """Those that it can take. With none, it takes any."""
        return self.steps or self.choices

    def packed(self, *values: int) -> bytes:
        """The values as they go over the wire."""
        if self.kind == "s":
            return text("") * len(values)
        size = struct.calcsize(self.kind)
        return b"".join((value % 256**size).to_bytes(size, "little") for value in values)

    def unpacked(self, data: bytes) -> int:
        """The value in a request, which may have more bytes than it needs."""
        return 0 if self.kind == "s" else int(struct.unpack_from(f"<{self.kind}", data.ljust(8, b"\0"))[0])

    def described(self, code: int, flags: bytes) -> bytes:
        """Its record, with the maker's flags for access."""
        head = struct.pack("<HH", code, TYPES[self.kind]) + flags + self.packed(0, self.value)
        if self.kind == "s":
            return head + b"\0"
        if self.limits:
            return head + b"\1" + self.packed(*self.limits)
        return head + struct.pack("<BH", 2, len(self.choices)) + self.packed(*self.choices)

    def stepped(self, steps: int) -> int:
        """The value so many steps on, as far as the values go."""
        values = self.values or (self.value,)
        place = values.index(self.value) if self.value in values else 0
        return values[min(max(place + steps, 0), len(values) - 1)]


def fraction_code(seconds: float) -> int:
    """A shutter speed as Sony and Nikon send it: the numerator in the high 16 bits, and the denominator below."""
    return round(seconds * 10) << 16 | 10 if seconds >= 0.4 else 1 << 16 | round(1 / seconds)


def seconds_of(code: int) -> float | None:
    """The shutter speed of a `fraction_code`, or `None` for the codes of Bulb and the like."""
    return (code >> 16) / (code & 0xFFFF) if 0 < code >> 16 < 0xFFFF and code & 0xFFFF else None


def turn_dials_to_manual(settings: dict[int, Property], exposure_codes: tuple[int, ...]) -> None:
    """Do what a person does before a shoot to a body as it was dumped: M, manual focus and single shots.

    That unlocks what the former mode had locked. An aperture that was locked in M or A belongs to the lens.
    """
    program, aperture = settings[PROGRAM], settings[F_NUMBER]
    aperture.settable |= program.value & 0xFFFF not in (MANUAL, APERTURE_PRIORITY) and has_aperture(aperture)
    aperture.settable &= len(aperture.choices) != 1
    program.value = MANUAL
    for code in (BALANCE, *exposure_codes):
        settings[code].settable = True
    for code, position in ((FOCUS, MANUAL), (DRIVE, SINGLE_SHOT)):
        if not settings[code].settable or position not in settings[code].choices:
            settings[code].value = position
    if has_aperture(aperture) and not aperture.choices:
        is_real = aperture.limits and 0 < aperture.limits[0] < aperture.limits[1] <= 2 * F_NUMBERS[-1]
        low, high = aperture.limits[:2] if aperture.limits and is_real else (KIT_LENS[0], KIT_LENS[-1])
        low, high = min(low, aperture.value), max(high, aperture.value)
        aperture.steps = tuple(sorted({aperture.value, *(step for step in F_NUMBERS if low <= step <= high)}))


def has_aperture(setting: Property) -> bool:
    """Whether the lens reports one."""
    return 0 < setting.value < 0xFFF0
