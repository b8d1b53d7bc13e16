"""Pairing by the patterns that the user gives, such as '{split}/lq/{id}_*.png'."""

import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.naming import Role, Split, declared_splits, panel_named, without_scale
from twinshot.dataset.sources.names import Layout, NameMatch
from twinshot.dataset.sources.roles import SourcePicture

_PLACEHOLDERS = ("id", "split", "scene", "track")
_WILDCARD = re.compile(r"(\{[^{}/]*\}|\*+)")
_MAX_WILDCARDS_IN_PART = 4
_EXAMPLE = "'{split}/lq/{id}_*.png'"
_Values = dict[str, str]
"""What each placeholder matched. A star goes by `folder` or `file` and its number among those."""


@dataclass(frozen=True)
class Pattern:
    """A path from the source in which placeholders and stars match within one part, in any letter case."""

    text: str
    role: Role

    @cached_property
    def pieces(self) -> list[str]:
        """Plain text and wildcards by turns. Raises `TwinshotError` if it is no pattern."""
        text = unicodedata.normalize("NFC", self.text).replace("\\", "/").removeprefix("./")
        pieces = _WILDCARD.split(text)
        fault = None
        if text.startswith("/") or ".." in text.split("/"):
            fault = "leaves the source. Give a path from the source's folder"
        elif unknown := [piece for piece in pieces[1::2] if piece[0] == "{" and piece[1:-1] not in _PLACEHOLDERS]:
            fault = f"has {unknown[0]}. Use {{id}}, {{split}}, {{scene}}, {{track}} and *"
        elif "**" in text:
            fault = "has **, but a star matches within one folder's name. Write */ for each level"
        elif any(
            len(_WILDCARD.findall(part)) > _MAX_WILDCARDS_IN_PART + part.endswith(".*") for part in text.split("/")
        ):
            fault = (
                f"has over {_MAX_WILDCARDS_IN_PART} placeholders and stars in one name, which is the limit. Use fewer"
            )
        elif not {"{id}", "{scene}"} & {*pieces[1::2]}:
            fault = "has no {id}. Put {id} for the part of the name that an input shares with its target"
        if fault:
            raise TwinshotError(f"The {self.role} pattern {shlex.quote(self.text)} {fault}, as in {_EXAMPLE}.")
        return pieces

    @cached_property
    def _expressions(self) -> dict[str, re.Pattern[str]]:
        return {}

    def match(self, path: str, id_length: str = "+?") -> _Values | None:
        """`id_length` is the regular expression's quantifier for {id}."""
        if id_length not in self._expressions:
            self._expressions[id_length] = re.compile("".join(self._translated(id_length)), re.IGNORECASE)
        return found.groupdict() if (found := self._expressions[id_length].fullmatch(path)) else None

    def matches(self, path: str) -> Iterator[_Values]:
        """Every way to match, the longest id first. With {id}_*, old_park_1 may be `old_park` or `old`."""
        values = self.match(path, "+")
        while values is not None:
            yield values
            values = self.match(path, f"{{1,{length - 1}}}") if (length := len(values.get("id", ""))) > 1 else None

    def _translated(self, id_length: str) -> Iterator[str]:
        pieces, seen = self.pieces, set()
        stars = {"folder": 0, "file": 0}
        for place, piece in enumerate(pieces):
            after = "".join(pieces[place + 1 :])
            if place % 2 == 0:
                yield re.escape(piece)
            elif piece == "*" and not after and pieces[place - 1].endswith("."):
                yield r"[^/.]+"
            elif piece == "*":
                stars[kind := "folder" if "/" in after else "file"] += 1
                yield f"(?P<{kind}{stars[kind]}>[^/]*)"
            else:
                name = piece[1:-1]
                yield f"(?P={name})" if name in seen else f"(?P<{name}>[^/]{id_length if name == 'id' else '+?'})"
                seen.add(name)


def as_options(input_pattern: str, target_pattern: str) -> str:
    """The two patterns as a user types them into a shell."""
    return f"--input {shlex.quote(input_pattern)} --target {shlex.quote(target_pattern)}"


def pair_by_patterns(pictures: Iterable[SourcePicture], input_pattern: str, target_pattern: str) -> Layout:
    """Pair the pictures whose placeholders are equal. It sets `role` on each, to `None` if neither pattern fits."""
    patterns = Pattern(input_pattern, "input"), Pattern(target_pattern, "target")
    sides = _sides(pictures, patterns)
    layout = Layout(f"by {as_options(input_pattern, target_pattern)}")
    if not all(sides):
        return layout
    names = [set(pattern.match(next(iter(side.values()))) or ()) for pattern, side in zip(patterns, sides, strict=True)]
    shared = sorted(names[0] & names[1] & {*_PLACEHOLDERS})
    if not {"id", "scene"}.intersection(shared):
        raise TwinshotError(f"Only one of {as_options(input_pattern, target_pattern)} has {{id}}. Put it in both.")
    found = max((_join(patterns, sides, shared, length) for length in _id_lengths(patterns[1])), key=_count)
    # Stars in the same places stand for the same text, unless the names show otherwise.
    for kind in ("folder", "file"):
        stars = [sorted(name for name in own if name.startswith(kind)) for own in names]
        if stars[0] and stars[0] == stars[1]:
            bound = _join(patterns, sides, shared + stars[0], "+?")
            if _count(bound) and (kind == "folder" or 2 * _count(bound) >= _count(found)):
                found, shared = bound, shared + stars[0]

    splits = _splits({values["split"] for values, _ in found.values() if "split" in values})
    for picture, (values, targets) in found.items():
        if len(targets) > 1:
            rivals = some_of([target.path for target in targets])
            layout.reasons[picture] = f"{rivals} could each be its target. Keep one, or make the pattern narrower."
        else:
            track, split = _track(values.get("track", "")), splits.get(values.get("split", ""))
            layout.matches.append(
                NameMatch(picture, targets[0], values.get("id"), values.get("scene", ""), track, split)
            )
    if len({match.track for match in layout.matches}) > 1:
        for match in layout.matches:
            values = found[match.input][0]
            parts = [values[name] for name in shared if name not in ("track", "split")]
            match.scene = match.scene or "/".join(filter(None, [match.split, *parts])).casefold()
    return layout


def _sides(
    pictures: Iterable[SourcePicture], patterns: tuple[Pattern, Pattern]
) -> tuple[dict[SourcePicture, str], ...]:
    """The paths that fit each pattern. One that fits both belongs to the narrower, as 1_gt does to {id}_gt."""
    widths = [len("".join(pattern.pieces[::2])) for pattern in patterns]
    sides: tuple[dict[SourcePicture, str], ...] = {}, {}
    for picture in pictures:
        path = unicodedata.normalize("NFC", picture.path)
        fitting = [side for side, pattern in enumerate(patterns) if pattern.match(path) is not None]
        if len(fitting) == 2 and widths[0] == widths[1]:
            raise TwinshotError(f"{path} fits both the input and the target pattern. Make them differ.")
        picture.role = None
        if fitting:
            side = max(fitting, key=widths.__getitem__)
            sides[side][picture], picture.role = path, patterns[side].role
    return sides


def _id_lengths(pattern: Pattern) -> tuple[str, ...]:
    """Where a wildcard stands beside {id}, a target's id may be the shortest or the longest that fits."""
    part = next((part for part in pattern.text.removesuffix(".*").split("/") if "{id}" in part), "")
    return ("+", "+?") if len(_WILDCARD.findall(part)) > 1 else ("+?",)


_Joined = dict[SourcePicture, tuple[_Values, list[SourcePicture]]]


def _join(
    patterns: tuple[Pattern, Pattern], sides: tuple[dict[SourcePicture, str], ...], shared: list[str], id_length: str
) -> _Joined:
    """For each input that has any, the values of its placeholders and the targets that have the same."""

    def key(values: _Values) -> tuple[str, ...]:
        return tuple(text.lstrip("0") if (text := values[name]).isdigit() else text.casefold() for name in shared)

    targets = defaultdict(list)
    for picture, path in sides[1].items():
        values = patterns[1].match(path, id_length) or {}
        targets[key(values)].append((picture, values))
    found: _Joined = {}
    for picture, path in sides[0].items():
        for values in patterns[0].matches(path):
            if own := targets.get(key(values)):
                own = [entry for entry in own if entry[1].get("id") == values.get("id")] or own
                spelt = {name: text for name, text in own[0][1].items() if name in shared}
                found[picture] = own[0][1] | values | spelt, [target for target, _ in own]
                break
    return found


def _count(found: _Joined) -> int:
    return sum(len(targets) == 1 for _, targets in found.values())


def _splits(names: set[str]) -> dict[str, Split]:
    # Beside a test split, even a doubtful name such as train_c is read as a split.
    declared = declared_splits([(name,) for name in names]) or declared_splits([("test",), *zip(names)])
    if unknown := sorted(name for name in names if (name,) not in declared):
        raise TwinshotError(
            f"{{split}} matches {some_of(unknown)}, which is not train, val or test. Use * or {{scene}} in its place, "
            "or rename the folder."
        )
    return {name: declared[name,][0] for name in names}


def _track(text: str) -> str:
    rest, scale = without_scale(text)
    return scale if scale and not rest else panel_named(text) or text
