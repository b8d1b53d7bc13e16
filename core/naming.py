"""What the names of files and folders say about role, split and track in published datasets."""

import re
from typing import Literal

Role = Literal["input", "target"]
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")

_TARGET_WORDS = r"gt|ground[-_ ]?truth|targets?|clear|clean|hq|high|sharp|normal|ref|reference|haze[-_ ]?free"
_INPUT_WORDS = r"hazy|haze|hazed|foggy|fog|inputs?|lq|low|blur|blurry|blurred|noisy|degraded|display"
_ROLE = rf"(?:(?P<target>{_TARGET_WORDS})|{_INPUT_WORDS})"
_PANEL = r"(?P<panel>[a-z]-?oled)"
# O-HAZE and I-HAZE put "outdoor" or "indoor" before the role; a number after it counts further inputs.
_SUFFIX = re.compile(
    rf"(?P<name>.*?)(?:[-_. ](?:out|in)door)?(?:^|[-_. ]+)(?:{_ROLE}|{_PANEL})(?:[-_ ]?\d{{1,2}})?", re.IGNORECASE
)
_PREFIX = re.compile(rf"{_ROLE}(?:[-_. ]+|(?=\d))(?P<name>.+)", re.IGNORECASE)
_SPLIT_WORDS: dict[Split, str] = {
    "train": r"train|training|our485",
    "val": r"val|valid|validation",
    "test": r"test|testing|eval15",
}
_FILLER = r"(?:[-_ ]?(?:set|data|images?|imgs?))?"


def strip_role(stem: str) -> tuple[str, Role | None]:
    """A file's stem without its role, and the role: "01_outdoor_GT" gives ("01", "target")."""
    if match := _SUFFIX.fullmatch(stem) or _PREFIX.fullmatch(stem):
        return match["name"], "target" if match["target"] else "input"
    return stem, None


def role_named(folder: str) -> Role | None:
    """The role that a folder's whole name states, perhaps after a split, as in "val_GT"."""
    match = re.fullmatch(rf"(?:(?:{'|'.join(_SPLIT_WORDS.values())})[-_ ]?)?{_ROLE}{_FILLER}", folder, re.IGNORECASE)
    return None if match is None else "target" if match["target"] else "input"


def split_named(name: str) -> Split | None:
    """The split that a whole name states: "Validation" and "test_gt" do, "train-station" does not."""
    for split, words in _SPLIT_WORDS.items():
        if re.fullmatch(rf"(?:{words})(?:[-_ ]?{_ROLE})?{_FILLER}", name, re.IGNORECASE):
            return split
    return None


def panel_named(name: str) -> str | None:
    """The track that a folder's name or a stem's end states: "T-OLED" gives "toled"."""
    match = re.search(rf"(?:^|[-_. ]){_PANEL}$", name, re.IGNORECASE)
    return match["panel"].lower().replace("-", "") if match else None
