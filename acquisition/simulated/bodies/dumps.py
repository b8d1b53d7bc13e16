"""What a real body reported to `gphoto2 --summary`, perhaps followed by `gphoto2 --list-all-config`."""

import re
from dataclasses import dataclass
from pathlib import Path

from twinshot.acquisition.simulated.bodies.properties import TYPES, Property
from twinshot.core.errors import TwinshotError

REMAKE = "Connect the body for remote control, and run LC_ALL=C gphoto2 --summary > FILE."
_MAX_BYTES = 2**23
_OLD_LINE = re.compile(r"0x(?P<code>\w{4})\)?:\((?P<access>[^)]*)\) \(type=0x(?P<type>\w+)\)(?P<rest>.*)")
_NEW_LINE = re.compile(r"\((?P<code>\w{4}) (?P<access>r[ow]) (?P<type>\w+) *\):(?P<rest>.*)")
_KINDS = {f"{code:x}": kind for kind, code in TYPES.items()} | dict(
    zip(("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "str"), TYPES, strict=True)
)
_NUMBER = r"-?\d{1,20}"


@dataclass(frozen=True)
class Dump:
    """A body's own description. The serial number is not read."""

    path: Path
    manufacturer: str
    model: str
    properties: dict[int, Property]
    """By their codes."""
    has_card: bool
    """Whether it shows a store. A Sony in PC Remote mode never does."""
    choices: dict[str, list[str]]
    """By libgphoto2's name of a setting, if the file also lists the configuration."""


def read_dump(path: Path) -> Dump:
    """Read the layouts of both older and newer gphoto2. Lines that are cut off or not understood are skipped."""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise TwinshotError(f"{path} is missing, or too large for a camera's summary. {REMAKE}")
    text = path.read_text("utf-8-sig", errors="replace")
    maker, model = (re.search(rf"^\W*{key}: *(\S.{{0,60}})", text, re.MULTILINE) for key in ("Manufacturer", "Model"))
    if not (maker and model):
        raise TwinshotError(f"{path} names no manufacturer and model, so it is not a camera's summary. {REMAKE}")
    properties: dict[int, Property] = {}
    choices: dict[str, list[str]] = {}
    listed: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("/main/"):
            listed = choices[line.rpartition("/")[2]] = []
        elif line.startswith("Choice: "):
            listed.append(line.split(" ", 2)[-1])
        elif (match := _OLD_LINE.search(line) or _NEW_LINE.search(line)) and (setting := _property(match)):
            properties.setdefault(int(match["code"], 16), setting)
    return Dump(path, maker[1].strip(), model[1].strip(), properties, "store_0001" in text, choices)


def _property(line: re.Match[str]) -> Property | None:
    kind, rest, settable = _KINDS.get(line["type"]), line["rest"], line["access"] in ("rw", "readwrite")
    if kind is None or not re.fullmatch(r"[0-9a-f]{4}", line["code"]):
        return None
    if kind == "s":
        return Property(kind, 0, settable=settable)
    if not (value := re.search(rf"(?:\(({_NUMBER})\)|\s({_NUMBER}))$", rest)):
        return None
    listed = re.search(r"Enumeration \[([^]]*)]", rest)
    limits = re.search(rf"Range \[({_NUMBER}) - ({_NUMBER}), step ({_NUMBER})]", rest)
    return Property(
        kind,
        int(value[1] or value[2]),
        tuple(map(int, re.findall(_NUMBER, listed[1])))[:0xFFFF] if listed else (),
        (int(limits[1]), int(limits[2]), int(limits[3])) if limits else None,
        settable,
    )
