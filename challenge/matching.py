"""Telling which target each file of a submission answers.

The Codabench scorer carries a copy of this file, so it imports only the standard library and `core.naming`.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from twinshot.core.naming import RESULT_WORDS, Role, role_named, strip_role

# Among them kinds that cannot be scored, so that the message is about the file's kind and not its absence.
_PICTURES = re.compile(r"\.(png|jp(e?g|e)|jfif|tiff?|webp|bmp|p[gnp]m|hei[cf]|hif|avif|jxl|exr|npy|gif)", re.IGNORECASE)
_RESULT_WORD = re.compile(rf"[-_. ]+(?:sr|{'|'.join(sorted(RESULT_WORDS))})$", re.IGNORECASE)
_LISTED = 200


@dataclass(frozen=True)
class Hints:
    """What tells a target from others of the same name."""

    names: tuple[str, ...] = ()
    """Names that yield to another target's own, such as the stem of a file that several pairs share."""
    folders: tuple[str, ...] = ()
    """The names of the folders that its result may lie in. Its input's come last, in order."""


@dataclass(frozen=True)
class Matching:
    """Every file is in `files` or in `extra`, and every target is in `files` or in `missing`."""

    files: dict[str, list[str]]
    """By target, the files that answer it."""
    extra: list[str]
    missing: list[str]
    ambiguous: set[str] = field(default_factory=set)
    """Those of `extra` that fit several targets equally well."""

    @property
    def problems(self) -> list[str]:
        """One sentence with a remedy for each."""
        causes = {
            False: "no target that is being scored has this name. Remove or rename it.",
            True: "several pairs have this name. Use its input's name and folders, or give --track.",
        }
        return [
            *(f"{name}: its result is missing." for name in self.missing),
            *(f"{file}: {causes[file in self.ambiguous]}" for file in self.extra),
            *(
                f"{name}: {' and '.join(files)} each answer it. Keep one."
                for name, files in self.files.items()
                if files[1:]
            ),
        ]


def is_hidden(name: str) -> bool:
    """Whether a file, or a folder above it, is hidden or is macOS's litter."""
    return any(part.startswith(".") or part.lower() == "__macosx" for part in PurePosixPath(name).parts)


def is_result(name: str) -> bool:
    """Whether a file is a picture, by its name."""
    return bool(_PICTURES.fullmatch(PurePosixPath(name).suffix)) and not is_hidden(name)


def role_of(name: str) -> Role | None:
    """The role that a file's folders or its stem state."""
    path = PurePosixPath(name)
    return next(filter(None, map(role_named, reversed(path.parent.parts))), None) or strip_role(path.stem)[1]


def match_files(
    files: Iterable[str], targets: Mapping[str, Sequence[str]], hints: Mapping[str, Hints] | None = None
) -> Matching:
    """Which of `files` answer each of `targets`, which gives every name that each has.

    An exact name wins over a looser one. Among targets of one name, the file's folders decide, and then the number of
    a target's own names that fit.
    """
    hints = {target: (hints or {}).get(target, Hints()) for target in targets}
    places = {target: tuple(map(_loose, own.folders)) for target, own in hints.items()}
    owners: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for target, names in targets.items():
        for name, weight in (*((name, 1) for name in names), *((name, 0) for name in hints[target].names)):
            for key in enumerate((_exact(name), _loose(name), _loose(strip_role(name)[0]))):
                owners[key][target] += weight
    found, extra, ambiguous = defaultdict(list), [], set()
    for file in sorted(files):
        path = PurePosixPath(file)
        folders = tuple(map(_loose, path.parent.parts))
        candidates = [owners[key] for key in _keys(path.stem) if key in owners]
        if owner := next(filter(None, (_best(weights, folders, places) for weights in candidates)), None):
            found[owner].append(file)
        else:
            extra.append(file)
            ambiguous |= {file} if candidates else set()
    # A folder of pairs holds each target beside the picture to be scored.
    answers = {name: [file for file in own if role_of(file) != "target"] or own for name, own in found.items()}
    return Matching(answers, extra, [target for target in targets if target not in found], ambiguous)


def describe_problems(submission: object, problems: Sequence[str], outcome: str = "was not scored") -> str:
    """The message for a submission that cannot be used."""
    lines = [*problems[:_LISTED], *([f"and {len(problems) - _LISTED} more"] if problems[_LISTED:] else [])]
    count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
    return f"{submission} {outcome}. It has {count}:" + "".join(f"\n  {line}" for line in lines)


def _keys(stem: str) -> list[tuple[int, str]]:
    """The names to look a file up under, from the most exact."""
    plain = _RESULT_WORD.sub("", stem)
    stems = stem, plain, strip_role(plain)[0]
    return [key for name in stems for key in ((0, _exact(name)), (1, _loose(name)))] + [(2, _loose(stems[2]))]


def _best(weights: Mapping[str, int], folders: tuple[str, ...], places: Mapping[str, tuple[str, ...]]) -> str | None:
    """The one target that fits a file in `folders` best, or `None` if several fit equally."""

    def fit(target: str) -> tuple[int, int, int]:
        own = places[target]
        in_order = sum(mine == theirs for mine, theirs in zip(reversed(folders), reversed(own), strict=False))
        return sum(folder in own for folder in folders), in_order, weights[target]

    if len(weights) == 1:
        return next(iter(weights))
    first, second, *_ = sorted(((fit(target), target) for target in weights), reverse=True)
    return first[1] if first[0] > second[0] else None


def _exact(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _loose(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else _exact(name).casefold().replace("_", "-")
