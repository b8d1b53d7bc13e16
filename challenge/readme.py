"""What entrants state in readme.txt: `label : value` lines, whose labels give the units and the meaning of 0 and 1.

A broken readme costs no score. What cannot be understood stays unknown, and a remark names the line. The Codabench
scorer carries a copy of this file, so it imports only the standard library.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import PurePosixPath

MAX_README_BYTES = 64 * 1024
_LABELS = {
    "training_time": r"train\w*[ _-]*(time|duration|hours)",
    "runtime": r"run[ _-]*(ning[ _-]*)?time|inference[ _-]*time|^time\b",
    "device": r"\b[cg]pu\b|^device",
    "extra_data": r"(extra|external|additional)[ _-]*(training )?data",
    "ensemble": r"ensemble",
    "method": r"^method\b|deep.*classical|classical.*deep",
    "description": r"description|^other",
}
_SECONDS = {r"ms|msecs?|milliseconds?": 1e-3, r"min|mins|minutes?": 60.0, r"s|secs?|seconds?": 1.0}
# No second number may follow, as in "1 250" or "2 min 30".
_TIME = re.compile(
    r"[~≈+]? ?(?P<number>(\d{1,9}([.,]\d{0,20})?|[.,]\d{1,20})(e[-+]?\d{1,2})?)"
    r" ?+(?P<unit>[a-zμ]+\b)?+(\.| ?[a-z(/].*)?"
)
_YES_NO = {"1": True, "yes": True, "true": True, "0": False, "no": False, "none": False, "false": False}
_LINE = re.compile(r"((?:\[[^\]]*\]|\([^)]*\)|[^:=\t\[(]){1,120})[:=\t][\s:=]*(.*)")


@dataclass
class Readme:
    """What an entrant states about a method. `None` means that it is not stated."""

    runtime_s: float | None = None
    runtime_per: str = "image"
    """Or "megapixel"."""
    device: str | None = None
    extra_data: bool | None = None
    ensemble: str | None = None
    training_time: str | None = None
    method: str | None = None
    description: str | None = None
    remarks: list[str] = field(default_factory=list)

    def seconds_per_image(self, megapixels: float) -> float | None:
        """The run time for one picture of this size."""
        return self.runtime_s and self.runtime_s * (megapixels if self.runtime_per == "megapixel" else 1)


def find_readme(names: list[str]) -> str | None:
    """readme.txt before the README.md of any code that came along, and then the one nearest the top."""
    found = [path for path in map(PurePosixPath, names) if path.name.lower().startswith("readme")]
    found = [path for path in found if path.suffix.lower() in ("", ".txt", ".md")]
    return (
        min(found, key=lambda path: (path.suffix.lower() != ".txt", len(path.parts), path)).as_posix()
        if found
        else None
    )


def parse_readme(data: bytes) -> Readme:
    """Read a readme's bytes. Nothing in them raises an error."""
    readme, seen, last = Readme(), set(), None
    text = unicodedata.normalize("NFKC", data[:MAX_README_BYTES].decode("utf-8-sig", "replace"))
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        parts = _LINE.fullmatch(line.lstrip("-* "))
        label = parts[1].lower().strip() if parts else ""
        kind = next((kind for kind, pattern in _LABELS.items() if re.search(pattern, label)), None)
        if parts and kind and kind not in seen:
            seen.add(last := kind)
            try:
                _read_value(readme, kind, label, parts[2].strip().strip("\"'"))
            except ValueError as error:
                readme.remarks.append(f"The readme's line {number}, {line[:80]!r}, was not understood. {error}")
        elif last == "description" and line:
            readme.description = f"{readme.description or ''}\n{line}".strip()
    if not seen:
        readme.remarks.append("The readme states nothing that is known. Save it as UTF-8, with `label : value` lines.")
    elif "runtime" not in seen:
        readme.remarks.append("The readme states no run time. Add a line such as `runtime per image [s] : 0.35`.")
    return readme


def parse_seconds(value: str, label: str = "") -> float:
    """A unit after the number wins over one in the label. Raises `ValueError`."""
    found = _TIME.fullmatch(unicodedata.normalize("NFKC", value).lower())
    if not found or re.fullmatch(r"[1-9]\d{0,2},\d{3}", found["number"]) or "total" in f"{label} {found[0]}":
        raise ValueError("Give one number of seconds for one picture, such as 0.35.")
    word = "" if found["unit"] in (None, "on", "per", "with") else found["unit"]
    for text in [word] if word else [label, "s"]:
        for pattern, seconds in _SECONDS.items():
            if re.search(rf"\b({pattern})\b", text.replace("_", " ")):
                return float(found["number"].replace(",", ".")) * seconds
    raise ValueError("Give the time in s or ms.")


def parse_yes_no(value: str) -> bool:
    """A word such as yes, no, 1 or 0. Raises `ValueError`."""
    if (word := _first_word(value)) not in _YES_NO:
        raise ValueError("Give yes or no, or the number that the label names.")
    return _YES_NO[word]


def _read_value(readme: Readme, kind: str, label: str, value: str) -> None:
    if not value:
        return
    meaning = _flagged(label, value)
    if kind == "runtime":
        readme.runtime_s = parse_seconds(value, label)
        is_per_area = re.search(r"mega ?pixel|\bmp(ix|x)?\b", f"{label} {value.lower()}")
        readme.runtime_per = "megapixel" if is_per_area else "image"
    elif kind == "device":
        if device := re.search(r"[cg]pu", meaning or ""):
            readme.device = device[0].upper()
        elif re.fullmatch(r"-?\d", _first_word(value)):
            raise ValueError("Give CPU or GPU, or the number that the label names.")
        else:
            readme.device = value.upper() if value.lower() in ("cpu", "gpu") else value
    elif kind == "extra_data":
        readme.extra_data = not re.search(r"\b(no|without)\b", meaning) if meaning else parse_yes_no(value)
    elif kind == "method":
        readme.method = meaning or {"0": "classical", "1": "deep"}.get(value, value)
    elif kind == "ensemble":
        readme.ensemble = {True: "yes", False: "none", None: value}[_YES_NO.get(value.lower())]
    elif kind == "training_time":
        unit = re.search(r"[\[(](\w+)[\])]", label)
        readme.training_time = f"{value} {unit[1]}" if unit and value[-1].isdigit() else value
    else:
        readme.description = value


def _flagged(label: str, value: str) -> str | None:
    """In `CPU[1] / GPU[0] : 0`, the words before [0]."""
    flags = {flag: words.strip() for words, flag in re.findall(r"([^/,\[\]()]+)[\[(] ?([01]) ?[\])]", label)}
    return flags.get(_first_word(value))


def _first_word(value: str) -> str:
    word = re.match(r"-?\w*(\.\d+)?", value.lower())
    return word[0].removesuffix(".0") if word else ""
