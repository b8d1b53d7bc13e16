"""Pairing by the names of files and folders, as published datasets are laid out.

`roles` tells inputs from targets. This module finds, for each folder of inputs, the folder that holds their targets,
and `stems` matches the names in the two.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from twinshot.core.errors import some_of
from twinshot.core.naming import (
    COUPLES,
    DESCRIPTIVE,
    OUTRIGHT,
    ROLE_WORDS,
    SIDE_WORDS,
    WEAK,
    Folder,
    Role,
    Split,
    Words,
    panel_named,
    strip_role,
    without_scale,
    words_of,
)
from twinshot.core.pair_ids import without_word
from twinshot.dataset.sources.roles import Roles, SourcePicture, Tree
from twinshot.dataset.sources.stems import Matches, match_neighbours, match_stems

_MOST = 0.9


@dataclass(slots=True)
class NameMatch:
    """An input and its target, before they become a `Pair`."""

    input: SourcePicture
    target: SourcePicture
    name: str | None = None
    """What its id is made from, where that is not the target's stem less its role."""
    scene: str = ""
    track: str = ""
    split: Split | None = None


@dataclass
class Layout:
    """The pairs that one reading of the names gives."""

    description: str
    matches: list[NameMatch] = field(default_factory=list)
    reasons: dict[SourcePicture, str] = field(default_factory=dict)
    """Why a picture is in no pair, where that is not just the lack of a partner."""


class _Place(NamedTuple):
    """A folder's path, in the form that an input's shares with its target's."""

    shared: Folder
    """The way to the last folder that holds both roles."""
    split: Split | None
    tail: tuple[Words, ...]
    """The folders below the one that names the role."""
    head: Words
    """The other words of that folder, and of those above it."""
    track: str


def pair_by_names(tree: Tree, splits: Mapping[Folder, tuple[Split, str]]) -> Layout:
    """Pair the pictures whose names tell their roles. It sets `role` on each, and leaves splits to the caller."""
    roles = Roles(tree)
    sides: dict[Role, defaultdict[_Place, list[SourcePicture]]] = {
        "input": defaultdict(list),
        "target": defaultdict(list),
    }
    for folder, pictures in tree.items():
        for role, side in sides.items():
            if own := [picture for picture in pictures if picture.role == role]:
                side[_place(roles, folder, role, splits[folder][0] if folder in splits else None)] += own
    layout = Layout("by name")
    variants: dict[SourcePicture, _Place] = {}
    for home, places in _targets_places(roles, sides["input"], sides["target"]).items():
        origin = {picture: place for place in places for picture in sides["input"][place]}
        inputs, targets = _surest(list(origin), layout), _surest(sides["target"][home], layout)
        found = match_stems(inputs, targets)
        if not found and (inputs[0].word, targets[0].word) == ("source", "target"):
            found = match_neighbours(inputs, targets)
            layout.description = "by name, and shots with neighbouring numbers together"
        if any(place[:-1] != home[:-1] for place in places):
            sound = _without_strangers(found, origin, home)
            why = "its folder has other names than the targets' folder. If they are pairs, give --input and --target."
            layout.reasons |= dict.fromkeys(found.keys() - sound.keys(), why)
            found = sound
        for picture, candidates in found.items():
            if objection := _objection(roles, picture, candidates):
                layout.reasons[picture] = objection
            else:
                layout.matches.append(NameMatch(picture, candidates[0], track=origin[picture].track))
                if origin[picture][:-1] != home[:-1]:
                    variants[picture] = origin[picture]
    _name_tracks(layout.matches, variants)
    _name_pairs(roles, layout.matches, splits)
    return layout


def _place(roles: Roles, folder: Folder, role: Role, split: Split | None) -> _Place:
    depth = len(folder)
    while depth and len(roles.beneath[folder[:depth]]) < 2:
        depth -= 1
    names = roles.along(folder)
    track = next((name.track for name in reversed(names) if name.track), "")
    if not (own := names[depth:]):
        return _Place(folder, split, (), (), track)
    last = next((place for place, name in enumerate(own) if name.role == role), 0)
    # An archive that was unpacked into a folder of its name repeats the word, as in HR/DIV2K_HR.
    while own[last + 1 :] and own[last].word and own[last + 1].word == own[last].word:
        last += 1
    head = tuple(word for name in own[: last + 1] for word in name.rest)
    tail = tuple(name.words for name in own[last + 1 :] if name.rest or name.word)
    return _Place(folder[:depth], split, tail, head, track)


def _targets_places(
    roles: Roles, inputs: Mapping[_Place, list[SourcePicture]], targets: Mapping[_Place, list[SourcePicture]]
) -> dict[_Place, list[_Place]]:
    """For each place of targets, the places of the inputs that may belong to them."""
    if inputs.keys() <= targets.keys():
        return {place: [place] for place in inputs}
    beside: defaultdict[tuple[Folder, Split | None], list[_Place]] = defaultdict(list)
    for place in targets:
        beside[place.shared, place.split].append(place)
    heads = {key: {place.head for place in places} for key, places in beside.items()}
    lengths = {key: {len(head) for head in own} for key, own in heads.items()}
    has_tails = {key: any(place.tail for place in places) for key, places in beside.items()}
    input_heads = defaultdict(set)
    for place in inputs:
        input_heads[place.shared, place.split].add(place.head)
    holds_pairs = {folder[:-1] for folder, own in roles.beneath.items() if folder and len(own) == 2}

    def loose_head(place: _Place) -> Words | None:
        """An input's folder may say more than its target's, as LR_bicubic does beside HR."""
        key = place.shared, place.split
        if place.head in heads[key]:
            return place.head
        first = inputs[place][0].folder[: len(place.shared) + 1]
        if first != place.shared and not roles.names[first].word:
            # A folder without a word for its role may be a scene that has lost its targets.
            if place.shared in holds_pairs or len(input_heads[key]) > 1:
                return None
        elif not place.head and len(heads[key]) == len(input_heads[key]) == 1:
            home = targets[beside[key][0]][0].folder[: len(place.shared) + 1]
            return next(iter(heads[key])) if home != place.shared and roles.names[home].word else None
        if len(place.head) in lengths[key]:
            return None
        return next((head for end in range(len(place.head), -1, -1) if (head := place.head[:end]) in heads[key]), None)

    homes = defaultdict(list)
    for place in inputs:
        if place in targets:
            homes[place].append(place)
        elif (key := (place.shared, place.split)) in beside and (head := loose_head(place)) is not None:
            home = place._replace(head=head, tail=place.tail if has_tails[key] else ())
            home = home if home in targets else home._replace(track="")
            # Targets that lie beside their inputs have no folder of their own for other folders to share.
            if home in targets and (home[:-1] == place[:-1] or targets[home][0].folder != home.shared):
                homes[home].append(place)
    return homes


def _surest(pictures: list[SourcePicture], layout: Layout) -> list[SourcePicture]:
    """Where one name comes under two words, `gt` is the target and not `ref`, and `hazy` the input and not `real`."""

    def doubt(word: str) -> int:
        role, rank = ROLE_WORDS.get(word, ("input", DESCRIPTIVE))
        return 2 if rank == WEAK else int(rank != OUTRIGHT or role == "input")

    if len(pictures) == 1 or len({doubt(word) for word in {picture.word for picture in pictures}}) == 1:
        return pictures
    best: dict[Words, str] = {}
    for picture in sorted(pictures, key=lambda picture: doubt(picture.word)):
        best.setdefault(picture.key, picture.word)
    beaten = {picture.word: best[picture.key] for picture in pictures if doubt(picture.word) > doubt(best[picture.key])}
    for picture in pictures:
        if picture.word in beaten:
            layout.reasons[picture] = (
                f"the {picture.role}s are the pictures marked `{beaten[picture.word]}`. "
                "To use this one, give --input and --target."
            )
    return [picture for picture in pictures if picture.word not in beaten]


def _without_strangers(found: Matches, origin: Mapping[SourcePicture, _Place], home: _Place) -> Matches:
    """A folder with further words, such as hazy_real, belongs to the targets only if it has the names to show it."""
    sizes, hits = Counter(origin.values()), Counter(origin[picture] for picture in found)
    plain = {targets[0] for picture, targets in found.items() if origin[picture][:-1] == home[:-1]}
    covered = defaultdict(set)
    for picture, targets in found.items():
        covered[origin[picture]].add(targets[0])
    sound = {
        place
        for place, count in hits.items()
        if place[:-1] == home[:-1]
        or (count >= (_MOST if plain else 0.5) * sizes[place] and len(covered[place] & plain) >= _MOST * len(plain))
    }
    return {picture: targets for picture, targets in found.items() if origin[picture] in sound}


def _objection(roles: Roles, picture: SourcePicture, targets: list[SourcePicture]) -> str | None:
    if len(targets) > 1:
        rivals = some_of([target.name if target.folder == targets[0].folder else target.path for target in targets])
        return f"{rivals} could each be its target. Keep one, or give --input and --target."
    (target,) = targets
    return _contradiction(picture.word, target.word, roles.telling_words(picture), roles.telling_words(target))


@lru_cache(maxsize=1024)
def _contradiction(
    input_word: str, target_word: str, input_words: frozenset[str], target_words: frozenset[str]
) -> str | None:
    """Judges the words that only one of the two paths has."""
    remedy = "If they are a pair, give --input and --target."
    if side := min((input_words ^ target_words) & SIDE_WORDS, default=None):
        return f"the word `{side}` says that it or its namesake is neither an input nor a target. {remedy}"
    for role, own in (("input", input_words - target_words), ("target", target_words - input_words)):
        for word in sorted(own):
            if ROLE_WORDS[word].role != role and ROLE_WORDS[word].rank <= DESCRIPTIVE:
                return f"the word `{word}` in its {role}'s path contradicts that role. {remedy}"
    weak = [word for word in (input_word, target_word) if word in ROLE_WORDS and ROLE_WORDS[word].rank == WEAK]
    # A transmission map is the target only of a blended picture, and not of a hazy one.
    if (len(weak) == 2 or "transmission" in weak) and (input_word, target_word) not in COUPLES:
        return f"`{input_word}` and `{target_word}` do not say which picture is the input. {remedy}"
    return None


def _name_tracks(matches: list[NameMatch], variants: Mapping[SourcePicture, _Place]) -> None:
    """Panels and scales are tracks, and so are folders that hold other inputs of the same targets."""
    for match in matches:
        match.track = match.track or panel_named(match.input.stem) or _scale_in_stem(match)
    # Rain100 keeps its inputs in a folder X2, though they have the size of their targets.
    if len({match.track for match in matches}) == 1 and not panel_named(matches[0].track):
        for match in matches:
            if match.input.word in ("rain", "rainy"):
                match.track = ""
    if not variants:
        return
    kinds = defaultdict(set)
    for match in matches:
        place = variants.get(match.input)
        kinds[match.target, match.track].add(place and (place.head, place.tail))
    if all(len(own) == 1 for own in kinds.values()):
        return
    for match in matches:
        if place := variants.get(match.input):
            shared = words_of("/".join(match.target.folder))
            words = [word for part in (place.head, *place.tail) for word in part if word not in shared]
            label = "".join([match.input.word] * "".join(words).isdigit() + words)
            match.track = "-".join(filter(None, [match.track, label]))


def _scale_in_stem(match: NameMatch) -> str:
    """As in 0001x4, or Canon_001_LR4."""
    if match.input.key == match.target.key or match.input.words == match.target.words:
        return ""
    scale = without_scale(match.input.stem)[1]
    if match.input.stem[-3:].lower() in ("lr2", "lr3", "lr4", "lr8"):
        scale = f"x{match.input.stem[-1]}"
    return scale if scale != without_scale(match.target.stem)[1] else ""


def _name_pairs(roles: Roles, matches: list[NameMatch], splits: Mapping[Folder, tuple[Split, str]]) -> None:
    """Take the role out of ids where `strip_role` does not, and give the tracks of one picture one scene."""
    in_folder = Counter(target.folder for target in {match.target for match in matches})
    several_tracks = len({match.track for match in matches}) > 1
    for match in matches:
        target = match.target
        if target.key != target.words and target.words != match.input.words:
            name, role = strip_role(target.stem)
            word = (Counter(target.words) - Counter(target.key)).popitem()[0] if not (role and name) else ""
            # In gt_1.png, `strip_role` takes the number for a part of the role.
            if word and (in_folder[target.folder] > 1 if role else word not in match.input.words):
                match.name = without_word(target.stem, word)
        if several_tracks:
            # Tracks of one picture share a split even where nothing in the picture can be matched.
            folders = [
                "".join(name.rest) if name.word or name.track else part.casefold()
                for part, name in zip(target.folder, roles.along(target.folder), strict=True)
                if name.rest and f"x{part}" != match.track
            ]
            name = strip_role(target.stem)[0] if match.name is None else match.name
            split = splits[target.folder][0] if target.folder in splits else None
            name = name.lstrip("0") or name if name.isdecimal() else name.casefold()
            match.scene = "/".join(filter(None, [split, *folders, name]))
