"""One method's pictures: which pair each answers, their depth and encoding, and whether they are copies."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

import numpy as np

from twinshot.challenge.matching import Matching
from twinshot.challenge.pairs import ScoredPair, TargetSet, match_pairs, scale_of, spread, uses_numbers
from twinshot.challenge.submission import Submission
from twinshot.core.errors import UnreadableError
from twinshot.core.images import shrink, with_bits
from twinshot.core.naming import Role
from twinshot.core.transfer import Encoding, recode

_PROBES = 3
_THUMBNAIL = 32
_CLEARLY_NEARER = 3
"""sRGB results lie at least this many times nearer to the sRGB form of a linear pair than to the pair itself."""
_SAMPLE = np.s_[::16, ::16]


@dataclass(frozen=True)
class Results:
    """One method's pictures."""

    name: str
    files: dict[str, str]
    """By id, the name of each that there is, as messages give it."""
    read: Callable[[ScoredPair], np.ndarray]
    """Gives pixels of the target's size. Raises `UnreadableError`."""
    labels: dict[str, str]
    """By id, what messages call each pair."""
    encoding: Encoding
    bits: Literal[8] | None = None
    """8 if they answer an 8-bit export of a 16-bit release."""
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def shown(self, pair: ScoredPair) -> np.ndarray:
        """A result as a screen needs it, in 8-bit sRGB."""
        return convert(self.read(pair), self.encoding, 8, "srgb")


def results_of(submission: Submission, known: TargetSet, pairs: Sequence[ScoredPair], *, public: bool) -> Results:
    """A submission's results for `pairs`. Messages that are `public` call a held-out pair by its number alone."""
    problems, pictures = list(submission.problems), known.own_files(submission)
    found = match_pairs(pictures, pairs)
    # Someone who names results after the ids knows the ids, and perhaps not the numbers.
    by_number = public or not found.files or uses_numbers(pictures, pairs)
    labels = {pair.id: pair.public_name if by_number else pair.id for pair in pairs}
    if stack := submission.stack:
        files = {pair.id: str(number) for number, pair in enumerate(pairs[: stack.count], 1)}
        if stack.count != len(pairs):
            problems.append(f"Its .mat file has {stack.count} frames, for {len(pairs)} targets. Send one for each.")
        shown = {name: f"{stack.path.name}/{number}" for name, number in files.items()}
    else:
        files = {name: own[0] for name, own in found.files.items()}
        told = _as_told(found, labels, _withheld_names(found, known) if public else {})
        shown = {name: told.files[labels[name]][0] for name in files}
        problems += told.problems if submission.pictures else ["It holds no picture, and no .mat file."]
    encoding, bits = known.scope.encoding or known.encoding, known.scope.source_bits or known.source_bits

    def read(pair: ScoredPair) -> np.ndarray:
        scale = 1 if known.is_published else scale_of(pair)
        return submission.read(files[pair.id], known.size_of(pair), scale=scale, bits=bits, encoding=encoding)

    results = Results(str(submission.path), shown, read, labels, encoding, problems=problems)
    return results if problems else _as_exported(results, known, pairs)


def convert(pixels: np.ndarray, from_encoding: Encoding, bits: int, encoding: Encoding) -> np.ndarray:
    """Pixels in another depth and encoding, rounded as an export rounds them."""
    return with_bits(pixels, bits) if encoding == from_encoding else recode(pixels, from_encoding, bits, encoding)


class CopyFinder:
    """Tells whether a result is its pair's target or input, in any depth or encoding that an export could have."""

    def __init__(self, known: TargetSet, *, inputs: bool) -> None:
        self._known, self._inputs = known, inputs
        self._samples: dict[str, np.ndarray] = {}  # So that an input is read once, and not once for each entry.

    def original_of(self, result: np.ndarray, target: np.ndarray, pair: ScoredPair) -> Role | None:
        """What `result` is a copy of, if anything."""
        if self._is_copy(result[_SAMPLE], target[_SAMPLE]) and self._is_copy(result, target):
            return "target"
        if self._inputs and pair.input:
            with suppress(UnreadableError):
                if pair.id not in self._samples:
                    self._samples[pair.id] = self._known.read_input(pair)[_SAMPLE].copy()
                is_alike = self._is_copy(result[_SAMPLE], self._samples[pair.id])
                return "input" if is_alike and self._is_copy(result, self._known.read_input(pair)) else None
        return None

    def _is_copy(self, result: np.ndarray, original: np.ndarray) -> bool:
        own, narrow = self._known.encoding, with_bits(result, 8)
        # Some libraries keep only the high byte of a 16-bit file.
        if original.itemsize == 2 and np.array_equal(narrow, original >> 8):
            return True
        encodings: set[Encoding] = {own, "srgb"}
        return any(
            np.array_equal(pixels, convert(original, own, 8 * pixels.itemsize, encoding))
            for encoding in encodings
            for pixels in (narrow, result)
        )


def _withheld_names(found: Matching, known: TargetSet) -> dict[str, str]:
    """Another name for each file that is named after a held-out pair, as an organiser's own results may be."""
    pairs = {pair.id: pair for pair in (*known.pairs, *known.beyond) if pair.number}
    others = match_pairs(found.extra, list(pairs.values()))
    renamed = {file: f"A {PurePosixPath(file).suffix} file" for file in others.ambiguous}
    for name, files in (*others.files.items(), *found.files.items()):
        if pair := pairs.get(name):
            renamed |= {
                file: pair.number + PurePosixPath(file).suffix for file in files if not uses_numbers([file], [pair])
            }
    return renamed


def _as_told(found: Matching, labels: dict[str, str], renamed: dict[str, str]) -> Matching:
    """The same matching, with the names that messages give."""
    return Matching(
        {labels[name]: [renamed.get(file, file) for file in own] for name, own in found.files.items()},
        [renamed.get(file, file) for file in found.extra],
        [labels[name] for name in found.missing],
        {renamed.get(file, file) for file in found.ambiguous},
    )


def _as_exported(results: Results, known: TargetSet, pairs: Sequence[ScoredPair]) -> Results:
    """With the depth and encoding of the export that the results answer, which a few of their pictures tell."""
    is_open = known.encoding == "linear" and not known.scope.encoding
    if not (is_open or known.is_published):
        return results
    distances, is_rounded = np.zeros(2), False
    for pair in spread(pairs, _PROBES if is_open else 1):
        target = known.read_target(pair)
        if target.itemsize == 1 and not is_open:
            break
        with suppress(UnreadableError):  # Scoring names it.
            result = results.read(pair)
            is_rounded = known.is_published and result.itemsize < target.itemsize
            originals = [target, *([known.read_input(pair)] if is_open and pair.input else [])]
            distances += [_distance(result, originals, encoding) for encoding in ("linear", "srgb") if is_open] or 0
    results = replace(results, bits=8 if is_rounded else None)
    to_linear, to_srgb = distances
    if _CLEARLY_NEARER * to_srgb < to_linear:
        remark = "By their brightness the results are sRGB, though the targets are linear. --encoding overrules this."
        return replace(results, encoding="srgb", remarks=[remark])
    if to_srgb < to_linear:
        remark = "The results are read as linear, but are much too bright. If they are sRGB, add --encoding srgb."
        return replace(results, remarks=[remark])
    return results


def _distance(result: np.ndarray, linear: Sequence[np.ndarray], encoding: Encoding) -> float:
    """From a result to the nearest of some linear pictures, once those are in `encoding`; from 0 to 1."""
    small = [shrink(recode(pixels, "linear", 16, encoding), _THUMBNAIL) / 65535 for pixels in linear]
    own = shrink(with_bits(result, 16), _THUMBNAIL) / 65535
    return min(float(np.abs(own - other).mean()) for other in small)
