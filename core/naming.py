"""What the names of files and folders say about role, split and track in published datasets.

The Codabench scorer carries a copy of this file, so it imports only the standard library.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

Role = Literal["input", "target"]
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
Words = tuple[str, ...]
Folder = tuple[str, ...]
"""The parts of a folder's path from the source."""

OUTRIGHT, DESCRIPTIVE, LEVEL, WEAK = range(4)
"""How surely a word tells a role: "gt", "hazy", "low", and "real", which needs a word in its partner's name too."""


class RoleWord(NamedTuple):
    """The role that a word states, and how surely."""

    role: Role
    rank: int


_KINDS = {
    "haze": "haze hazy hazed fog foggy smoke smoky",
    "rain": "rain rainy raindrop raindrops",
    "snow": "snow snowy",
    "blur": "blur blurry blurred",
    "noise": "noise noisy",
    "shadow": "shadow shadows",
    "reflection": "reflection reflections",
    "flare": "flare",
    "moire": "moire",
}
_KIND_OF = {word: kind for kind, group in _KINDS.items() for word in group.split()}
_VOCABULARY: dict[tuple[Role, int], str] = {
    ("input", OUTRIGHT): "input inputs inp lq lr degraded distorted corrupted",
    ("target", OUTRIGHT): "gt gts gtr groundtruth target targets tgt hq hr",
    ("input", DESCRIPTIVE): "haze hazy hazed fog foggy smoky rain rainy snow snowy blur blurry blurred defocused noisy "
    "display bicubic blended moire toled poled",
    ("target", DESCRIPTIVE): "clear clean sharp ref reference " + " ".join(f"no{kind}" for kind in _KINDS),
    ("input", LEVEL): "low",
    ("target", LEVEL): "high normal",
    ("input", WEAK): "source src raw real short dark noise shadow reflection flare smoke raindrop underwater "
    "compressed underexposed overexposed",
    ("target", WEAK): "original orig label labels mean long bright transmission",
}
ROLE_WORDS = {word: RoleWord(*meaning) for meaning, group in _VOCABULARY.items() for word in group.split()}
"""By a word as `words_of` gives it."""
COUPLES = {("real", "mean"), ("short", "long"), ("dark", "bright"), ("blended", "transmission")}
"""An input's and a target's weak words that tell the roles together."""
RESULT_WORDS = frozenset(
    re.findall(r"\w+", "out output outputs result results restored pred predicted prediction enhanced ours")
    + re.findall(r"\w+", "dehaze dehazed derained denoised deblurred")
)
"""They mark what a method made of an input."""
SIDE_WORDS = RESULT_WORDS | frozenset(
    re.findall(r"\w+", "mask masks matte depth trans map maps streak streaks kernel psf edge edges thumb preview")
)
"""They mark pictures that go with a pair, but are neither its input nor its target."""
FILLERS = frozenset(
    re.findall(r"\w+", "set sets data dataset image images img imgs pics pictures photos frames png jpg layer")
)
"""They say nothing about which picture it is."""
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "our485"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate"), "val"),
    **dict.fromkeys(("test", "testing", "tests", "eval15"), "test"),
}
HELD_OUT_WORDS = frozenset({"eval", "evaluation", "holdout", "heldout"})
"""They declare a split without saying whether it is for validation or for test."""

_COMPOUNDS = {
    ("ground", "truth"): "groundtruth",
    ("our", "485"): "our485",
    ("eval", "15"): "eval15",
    ("held", "out"): "heldout",
    ("hold", "out"): "holdout",
    **{(panel, "oled"): f"{panel}oled" for panel in "tp"},
    **{(level, "light"): level for level in ("low", "high", "normal")},
    **{(level, size): f"{level[0]}r" for level in ("low", "high") for size in ("res", "resolution")},
    **{(level, "quality"): f"{level[0]}q" for level in ("low", "high")},
    **{(word, "free"): f"no{kind}" for word, kind in _KIND_OF.items()},
    **{(no, word): f"no{kind}" for no in ("no", "non", "not", "without", "wo") for word, kind in _KIND_OF.items()},
    **{(no, word): no + word for no in ("no", "non", "not", "with", "without") for word in ("gt", "clean", "clear")},
}
_GLUED = {"".join(parts): word for parts, word in _COMPOUNDS.items()}
_COMPOUND_ENDS = frozenset(second for _, second in _COMPOUNDS)
_KNOWN = frozenset({*ROLE_WORDS, *SPLIT_WORDS, *HELD_OUT_WORDS, *_GLUED})
_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|[^\W0-9_]+|[^-_.\s]")
_CAMEL = re.compile(r"(?:GT|[HL][RQ])(?=[a-z])|[A-Z]+(?![a-z])|[A-Z]?[^A-Z]+")
_RUN_TOGETHER = re.compile(f"({'|'.join(SPLIT_WORDS)})?({'|'.join([*ROLE_WORDS, *_GLUED])})?({'|'.join(FILLERS)})?")
# "High" is the worse picture where it is said of one of these.
_AMOUNTS = frozenset({*_KIND_OF, "iso", "gain", "sigma", "compression", "density", "turbidity", "level"})

# Ids, and the numbers under which submissions are stored, are made with these words. They must never change.
_ID_ROLE = (
    r"(?:(?P<target>gt|ground[-_ ]?truth|targets?|clear|clean|hq|high|sharp|normal|ref|reference|haze[-_ ]?free)"
    r"|hazy|haze|hazed|foggy|fog|inputs?|lq|low|blur|blurry|blurred|noisy|degraded|display)"
)
_PANEL = r"(?P<panel>[a-z]-?oled)"
# O-HAZE and I-HAZE put "outdoor" or "indoor" before the role; a number after it counts further inputs.
_SUFFIX = re.compile(
    rf"(?P<name>.*?)(?:[-_. ](?:out|in)door)?(?:^|[-_. ]+)(?:{_ID_ROLE}|{_PANEL})(?:[-_ ]?\d{{1,2}})?", re.IGNORECASE
)
_PREFIX = re.compile(rf"{_ID_ROLE}(?:[-_. ]+|(?=\d))(?P<name>.+)", re.IGNORECASE)
_PANEL_AT_END = re.compile(rf"(?:^|[-_. ]){_PANEL}$", re.IGNORECASE)
_SCALE = re.compile(r"(?:x|srf_|scale[-_ ]?)([2348]|16)(?![0-9])|(?<![0-9a-z])([2348]|16)x(?![0-9a-z])", re.IGNORECASE)


@lru_cache(maxsize=256)
def words_of(name: str) -> Words:
    """A name's words and numbers in one spelling: "Haze-Free_007" gives ("nohaze", "7")."""
    words: list[str] = []
    for token in _TOKEN.findall(unicodedata.normalize("NFC", name)):
        for word in (token.lstrip("0") or "0",) if token.isdigit() else _words_in_run(token):
            if word in _COMPOUND_ENDS and words and (words[-1], word) in _COMPOUNDS:
                words[-1] = _COMPOUNDS[words[-1], word]
            else:
                words.append(word)
    return tuple(words)


@lru_cache(maxsize=4096)
def _words_in_run(run: str) -> Words:
    """Letters without a separator are divided only where that gives known words, as in "trainA" and "testset"."""
    parts = [run.casefold()]
    if parts[0] not in _KNOWN:
        if match := _RUN_TOGETHER.fullmatch(parts[0]):
            parts = [part for part in match.groups() if part]
        elif not _KNOWN.isdisjoint(camel := [part.casefold() for part in _CAMEL.findall(run)]):
            parts = camel
    return tuple(_GLUED.get(part, part) for part in parts)


def role_places(words: Words) -> list[int]:
    """The places of the words that may state a role. The "high" of "high_iso" states none."""
    places = [place for place, word in enumerate(words) if word in ROLE_WORDS]
    if places and not _AMOUNTS.isdisjoint(words):
        return [place for place in places if ROLE_WORDS[words[place]].rank != LEVEL]
    return places


def surest(words: Words, places: Iterable[int]) -> int | None:
    """Of some `role_places`, the one whose word is surest, and the last of equals."""
    return min(places, key=lambda place: (ROLE_WORDS[words[place]].rank, -place), default=None)


def input_word_for(word: str) -> str:
    """The input's word that a target's word implies, as "norain" implies "rain"; else the word itself."""
    implied = {"hr": "lr", "mean": "noisy", "long": "low", "bright": "low"} | {f"no{kind}": kind for kind in _KINDS}
    return implied.get(word, word)


def strip_role(stem: str) -> tuple[str, Role | None]:
    """A file's stem without its role, as ids have it, and the role: "01_outdoor_GT" gives ("01", "target")."""
    if match := _SUFFIX.fullmatch(stem) or _PREFIX.fullmatch(stem):
        return match["name"], "target" if match["target"] else "input"
    return stem, None


def role_named(folder: str) -> Role | None:
    """The role that a folder's whole name states, perhaps with a split, as in "val_GT". Weak words state none."""
    words = [word for word in words_of(folder) if word not in SPLIT_WORDS and word not in FILLERS]
    meaning = ROLE_WORDS.get(words[0]) if len(words) == 1 and not panel_named(words[0]) else None
    return meaning.role if meaning and meaning.rank != WEAK else None


@lru_cache(maxsize=256)
def split_named(name: str) -> Split | None:
    """The split that a whole name states: "Validation" and "test_gt" do, "train-station" does not."""
    words = [word for word in words_of(name) if word not in ROLE_WORDS and word not in FILLERS]
    return SPLIT_WORDS.get(words[0]) if len(words) == 1 else None


def declared_splits(folders: Iterable[Folder]) -> dict[Folder, tuple[Split, str]]:
    """For each folder that lies in a split, the split and the name that declares it.

    A split's word counts anywhere in a name, as in "NH-HAZE_test". A name such as "train_station" may be a place's, so
    it yields to a plainer name, and counts as training only where something else is held out.
    """
    folders = list(folders)
    names = {name: found for name in {name for folder in folders for name in folder} if (found := _split_word(name))}
    stated = {SPLIT_WORDS.get(word) for word, _ in names.values()}
    if "train" in stated:
        names |= {name: ("val", True) for folder in folders for name in folder if name.lower() == "dev"}
        stated = {SPLIT_WORDS.get(word) for word, _ in names.values()}
    held_out: Split = "val" if "test" in stated and "val" not in stated else "test"
    if stated == {"train"}:
        names = {name: found for name, found in names.items() if found[1] or words_of(name)[0] != found[0]}
    declared = {}
    for folder in folders if names else ():
        if own := [name for name in reversed(folder) if name in names]:
            name = next((name for name in own if names[name][1]), own[0])
            declared[folder] = SPLIT_WORDS.get(names[name][0], held_out), name
    return declared


def _split_word(name: str) -> tuple[str, bool] | None:
    """The one word for a split in a name, and whether the rest of the name leaves no doubt about it."""
    words = words_of(name)
    own = {word for word in words if word in SPLIT_WORDS} or HELD_OUT_WORDS.intersection(words)
    if len({SPLIT_WORDS.get(word) for word in own}) != 1:
        return None
    word = min(own)
    others = [other for other in words if other not in own and other not in FILLERS]
    is_plain = (
        all(len(other) == 1 or other.isdigit() for other in others)
        or any(ROLE_WORDS[other].rank == OUTRIGHT for other in others if other in ROLE_WORDS)
        or split_named(name) is not None
        or (words[-1] == word and SPLIT_WORDS.get(word) != "train")
    )
    return word, is_plain


def panel_named(name: str) -> str | None:
    """The track that a folder's name or a stem's end states: "T-OLED" gives "toled"."""
    match = _PANEL_AT_END.search(name) if name[-4:].lower() == "oled" else None
    return match["panel"].lower().replace("-", "") if match else None


def without_scale(name: str) -> tuple[str, str]:
    """A name without its last scale factor, and the factor as a track: "babyX2" gives ("baby", "x2")."""
    matches: Sequence[re.Match[str]] = list(_SCALE.finditer(name))
    if not matches:
        return name, ""
    last = matches[-1]
    return name[: last.start()] + name[last.end() :], f"x{last[1] or last[2]}"
