"""Telling from a source's names, taken together, which pictures are inputs and which are targets.

A word tells a role best where it stands in contrast: `rain/` beside `norain/`, or `01_hazy` beside `01_GT`. So in
`rain/norain-1.png` the folder decides, and in `NH-HAZE/01_GT.png` the file's own name does.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from twinshot.core.naming import (
    FILLERS,
    HELD_OUT_WORDS,
    LEVEL,
    OUTRIGHT,
    ROLE_WORDS,
    SIDE_WORDS,
    SPLIT_WORDS,
    WEAK,
    Folder,
    Role,
    Words,
    panel_named,
    role_places,
    surest,
    without_scale,
    words_of,
)

OTHER_ROLE: dict[Role, Role] = {"input": "target", "target": "input"}
PLACE_WORDS = frozenset({"indoor", "outdoor"})
"""O-HAZE and I-HAZE put them before the role."""
_NO_NAME = frozenset({*FILLERS, *SPLIT_WORDS, *HELD_OUT_WORDS})
_TELLING = frozenset({*ROLE_WORDS, *SIDE_WORDS})
_MOST = 0.8
_SOME = 0.25


@dataclass(eq=False, slots=True)
class SourcePicture:
    """A picture of a source, and what its path says."""

    folder: Folder
    name: str
    stem: str
    words: Words = ()
    """Of its stem."""
    key: Words = ()
    """Those words without the one for its role."""
    role: Role | None = None
    word: str = ""
    """The word that tells its role. It is empty where only the partner's name has one."""

    @property
    def path(self) -> str:
        """From the source's folder, with forward slashes."""
        return "/".join((*self.folder, self.name))


Tree = Mapping[Folder, list[SourcePicture]]
"""The pictures in each folder."""


@dataclass(frozen=True)
class FolderName:
    """What one folder's name says."""

    words: Words
    """All but those for a track."""
    word: str
    """Its word for a role, if any."""
    rest: Words
    """Its words for neither role, split nor track."""
    track: str

    @property
    def role(self) -> Role | None:
        """The role that its word states."""
        return ROLE_WORDS[self.word].role if self.word else None


class Roles:
    """Gives each picture of `tree` its words, key and role, and keeps what was learnt about the folders."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._telling: dict[Folder, frozenset[str]] = {(): frozenset()}
        self._children: defaultdict[Folder, set[str]] = defaultdict(set)
        for folder in tree:
            while folder and folder[-1] not in self._children[folder[:-1]]:
                self._children[folder[:-1]].add(folder[-1])
                folder = folder[:-1]
        self.names = {(*parent, name): _read_name(name) for parent, own in self._children.items() for name in own}
        """Of every folder that leads to a picture."""
        self._name_istd_folders()
        self._contrasts = dict(self._folder_contrasts())
        self.beneath: defaultdict[Folder, set[Role]] = defaultdict(set)
        """The roles that are found in each folder, at any depth."""

        pictures = [picture for own in tree.values() for picture in own]
        for picture in pictures:
            picture.words = picture.key = words_of(picture.stem)
        self._places = _likely_places(pictures)
        doubtful = [self._assign(folder, pictures) for folder, pictures in tree.items()]
        self._count_roles()
        # A folder that holds both roles, such as NH-HAZE, is named after the dataset.
        for teller, own in doubtful:
            if teller and len(self.beneath[teller]) == 2:
                for picture in own:
                    picture.role, picture.word = None, ""
        if any(picture.role is None for picture in pictures):
            self._complete_folders()
            self._count_roles()

    def along(self, folder: Folder) -> list[FolderName]:
        """The names on the way to a folder, the outermost first."""
        return [self.names[folder[: depth + 1]] for depth in range(len(folder))]

    def telling_words(self, picture: SourcePicture) -> frozenset[str]:
        """The words in a picture's path for a role, a mask, a result or the like."""
        return self._telling_in(picture.folder) | _TELLING.intersection(picture.words)

    def _telling_in(self, folder: Folder) -> frozenset[str]:
        if folder not in self._telling:
            self._telling[folder] = self._telling_in(folder[:-1]) | _TELLING.intersection(self.names[folder].words)
        return self._telling[folder]

    def _count_roles(self) -> None:
        self.beneath.clear()
        for folder, pictures in self._tree.items():
            roles = {picture.role for picture in pictures if picture.role}
            while not roles <= self.beneath[folder]:
                self.beneath[folder] |= roles
                folder = folder[:-1]

    def _name_istd_folders(self) -> None:
        """ISTD has shadows in train_A, their masks in train_B and the targets in train_C, with names such as 12-3."""
        for parent, names in self._children.items():
            for name in (name for name in names if name[-2:] == "_A" and name[:-2].lower() in SPLIT_WORDS):
                trio = [(*parent, name[:-1] + letter) for letter in "ABC"]
                if all(
                    folder in self._tree and re.fullmatch(r"\d+-\d+", self._tree[folder][0].stem) for folder in trio
                ):
                    for folder, word in ((trio[0], "shadow"), (trio[2], "noshadow")):
                        self.names[folder] = replace(self.names[folder], words=(word,), word=word, rest=())

    def _folder_contrasts(self) -> Iterable[tuple[Folder, float]]:
        """The folders that stand beside one of the other role, each with its doubt: the lower, the surer."""
        for parent, children in self._children.items():
            named = {folder: self.names[folder] for name in children if self.names[folder := (*parent, name)].word}
            best: dict[Role, int] = {}
            for name in named.values():
                role, rank = ROLE_WORDS[name.word]
                best[role] = min(rank, best.get(role, rank))
            for folder, name in named.items() if len(best) == 2 else ():
                role, rank = ROLE_WORDS[name.word]
                yield folder, rank + best[OTHER_ROLE[role]] + 0.5 * bool(name.rest)

    def _assign(self, folder: Folder, pictures: list[SourcePicture]) -> tuple[Folder, list[SourcePicture]]:
        """Returns the pictures whose role comes from a folder's word that stands in no contrast, and that folder."""
        places = {picture: self._places[picture] for picture in pictures if picture in self._places}
        own = _own_places(pictures, places)
        way = [folder[:depth] for depth in range(len(folder), 0, -1) if self.names[folder[:depth]].word]
        contrasted = min((step for step in way if step in self._contrasts), key=self._contrasts.__getitem__, default=())
        teller = contrasted or min(way, key=lambda step: ROLE_WORDS[self.names[step].word].rank, default=())
        word = self.names[teller].word if teller else ""

        share, doubt = len(own) / len(pictures), _stem_contrast(own)
        if contrasted:
            stems_decide = doubt is not None and doubt < self._contrasts[contrasted] and share >= _MOST
        elif doubt is None and own:
            rank = min(ROLE_WORDS[picture.words[place]].rank for picture, place in own.items())
            stems_decide = share >= _SOME and not (word and ROLE_WORDS[word].rank < rank)
        else:
            stems_decide = True
        if stems_decide:
            for picture, place in own.items():
                picture.word, picture.key = picture.words[place], _without(picture.words, place)
                picture.role = ROLE_WORDS[picture.word].role
            _complete_stems(pictures)
        rest = [picture for picture in pictures if picture.role is None]
        if word:
            role = ROLE_WORDS[word].role
            for picture in rest:
                picture.role, picture.word = role, word
                if picture in own:
                    words = picture.words
                    agreeing = (place for place in places[picture] if ROLE_WORDS[words[place]].role == role)
                    if (best := surest(words, agreeing)) is not None:
                        picture.key = _without(words, best)
        elif rest and (tracked := [name for name in self.along(folder) if name.track]):
            for picture in rest:
                picture.role, picture.word = "input", tracked[-1].track if panel_named(tracked[-1].track) else "lr"
        return () if contrasted else teller, rest

    def _complete_folders(self) -> None:
        """Beside `gt/` alone, `data/` holds the inputs, and so does `A/` beside `GT_A/`."""

        def place(folder: Folder) -> tuple[Words, ...]:
            parts = ([word for word in name.words if word != name.word] for name in self.along(folder))
            return tuple(filter(None, (tuple(word for word in part if word not in FILLERS) for part in parts)))

        told: defaultdict[tuple[Words, ...], set[tuple[Role, bool]]] = defaultdict(set)
        for folder, pictures in self._tree.items():
            for word in {picture.word for picture in pictures if picture.word}:
                # A folder named only for its scale may as well hold enlarged pictures.
                is_sure = _tells_alone(word) and (word != "lr" or any(name.word for name in self.along(folder)))
                told[place(folder)].add((ROLE_WORDS[word].role if word in ROLE_WORDS else "input", is_sure))
        for folder, pictures in self._tree.items():
            if not any(picture.role for picture in pictures) and len(beside := told[place(folder)]) == 1:
                ((role, is_sure),) = beside
                for picture in pictures if is_sure else ():
                    picture.role = OTHER_ROLE[role]


@lru_cache(maxsize=1024)
def _read_name(name: str) -> FolderName:
    if name.isdigit():
        return FolderName(words := words_of(name), "", words, "")
    unscaled, track = without_scale(name)
    words = words_of(unscaled)
    if panel_named(name) and words[-1] == "oled":
        words = words[:-2]
    if panel := panel_named(name) or next((word for word in words if panel_named(word)), None):
        words, track = tuple(word for word in words if word != panel), panel
    # Nothing says which of high_dose and low_dose is the clean one.
    places = [
        place
        for place in role_places(words)
        if ROLE_WORDS[words[place]].rank != LEVEL or all(w in _NO_NAME or w.isdigit() for w in words[place + 1 :])
    ]
    place = surest(words, places)
    rest = tuple(word for word in (words if place is None else _without(words, place)) if word not in _NO_NAME)
    return FolderName(words, "" if place is None else words[place], rest, track)


def _without(words: Words, place: int) -> Words:
    return words[:place] + words[place + 1 :]


def _tells_alone(word: str) -> bool:
    return word not in ROLE_WORDS or ROLE_WORDS[word].rank != WEAK


def _likely_places(pictures: list[SourcePicture]) -> dict[SourcePicture, list[int]]:
    """The places in each stem that may state its role.

    A role's word keeps its place from the start or the end, and divides the source. A scene's word is rare, and the
    dataset's is in every name.
    """
    places = {
        one: found for one in pictures if not _TELLING.isdisjoint(one.words) and (found := role_places(one.words))
    }
    if not (several := [picture for picture, found in places.items() if len(found) > 1]):
        return places

    def spots(picture: SourcePicture, place: int) -> tuple[tuple[str, int], ...]:
        return (picture.words[place], place), (picture.words[place], place - len(picture.words))

    uses = Counter(spot for picture, found in places.items() for place in found for spot in spots(picture, place))
    for picture in several:
        counts = {place: max(uses[spot] for spot in spots(picture, place)) for place in places[picture]}
        divides = {place: min(count, len(pictures) - count) for place, count in counts.items()}
        places[picture] = [
            place
            for place, count in divides.items()
            if count >= _MOST * max(divides.values()) or ROLE_WORDS[picture.words[place]].rank == OUTRIGHT
        ]
    return places


def _own_places(pictures: list[SourcePicture], places: Mapping[SourcePicture, list[int]]) -> dict[SourcePicture, int]:
    """The place of each stem's word for its role. Of several, as in clear_lake_hazy, the one that suits the others."""
    own = {picture: found[0] for picture, found in places.items() if len(found) == 1}
    if not (several := [picture for picture, found in places.items() if len(found) > 1]):
        return own

    def position(picture: SourcePicture, place: int) -> tuple[bool, bool]:
        return place == 0, place == len(picture.words) - 1

    usual = Counter(position(picture, place) for picture, place in own.items())
    readings = {(ROLE_WORDS[p.words[at]].role, _without(p.words, at)) for p, found in places.items() for at in found}
    whole = {picture.words for picture in pictures}

    def merit(picture: SourcePicture, place: int) -> tuple[bool, bool, bool, int, int]:
        (role, rank), key = ROLE_WORDS[picture.words[place]], _without(picture.words, place)
        is_usual = 2 * usual[position(picture, place)] > len(several)
        return key in whole, is_usual, (OTHER_ROLE[role], key) in readings, -rank, place

    return own | {picture: max((merit(picture, at), at) for at in places[picture])[1] for picture in several}


def _stem_contrast(own: Mapping[SourcePicture, int]) -> int | None:
    """The doubt with which stems in one folder tell inputs from their targets; `None` if they do not."""
    targets: dict[Words, int] = {}
    inputs = []
    for picture, place in own.items():
        role, rank = ROLE_WORDS[picture.words[place]]
        if role == "target":
            targets[_without(picture.words, place)] = rank
        else:
            inputs.append((picture, place, rank))
    for picture, place, rank in inputs if targets else ():
        key = _without(picture.words, place)
        for length in range(len(key), -1, -1):
            if key[:length] in targets:
                return rank + targets[key[:length]]
    return None


def _complete_stems(pictures: list[SourcePicture]) -> None:
    """Beside 01_hazy.png alone, 01.png is the target. Where a bare name stands beside a whole pair, it is no role."""
    if not (bare := [picture for picture in pictures if picture.role is None]):
        return
    told: defaultdict[Words, set[Role]] = defaultdict(set)
    for picture in pictures:
        if picture.role and _tells_alone(picture.word):
            told[picture.key].add(picture.role)
            told[tuple(word for word in picture.key if word not in PLACE_WORDS)].add(picture.role)
    partners = [len(told[picture.words]) for picture in bare]
    if max(partners) < 2 and 2 * sum(partners) >= min(len(bare), len(pictures) - len(bare) + 1):
        for picture in bare:
            for role in told[picture.words]:
                picture.role = OTHER_ROLE[role]
