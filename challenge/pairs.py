"""The pairs that results are scored on, and which of them a submission answers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from twinshot.baseline.pairs import enlarge
from twinshot.challenge.matching import Hints, Matching, is_result, match_files
from twinshot.challenge.submission import Submission
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import read_image, read_picture, stored_size
from twinshot.core.naming import SPLITS, Split, strip_role
from twinshot.core.stacks import is_frame, open_stack
from twinshot.core.transfer import Encoding
from twinshot.dataset.release.release import Release
from twinshot.dataset.sources.mat import parse_stack_name


@dataclass(frozen=True)
class ScoredPair:
    """A target, with what scoring needs to know of its pair."""

    id: str
    target: Path
    scene: str
    names: tuple[str, ...]
    """What its result may be called: its id, its number, or its input's stem."""
    input: Path | None = None
    track: str = ""
    split: Split | None = None
    number: str = ""
    """Its name in exports, if it is held out."""
    is_offered: bool = True
    """Whether entrants get its input while the target is withheld."""
    hints: Hints = field(default_factory=Hints)
    masks: dict[str, Path] = field(default_factory=dict)
    """By kind: chart, motion or redaction."""

    @property
    def public_name(self) -> str:
        """The only name that entrants may see."""
        return self.number or self.id


@dataclass(frozen=True)
class Scope:
    """What the user says is being scored, and how to read it. What is left open follows from the files."""

    split: str | None = None
    track: str | None = None
    all_inputs: bool = False
    patterns: tuple[str, str] | None = None
    """For the inputs and the targets of a folder."""
    encoding: Encoding | None = None
    """Of the results, and of targets that declare none."""
    source_bits: int | None = None


@dataclass(frozen=True)
class TargetSet:
    """The pairs at `path`."""

    path: Path
    pairs: list[ScoredPair]
    """Those within the scope."""
    scope: Scope
    encoding: Encoding = "srgb"
    simulated: bool = False
    release: Release | None = None
    source_bits: int | None = None
    """How many bits its 16-bit files use, if that is known."""
    is_published: bool = False
    """Whether it lies in a release or an export."""
    is_folder: bool = False
    """Whether it was paired by file names. One result for each target is then enough."""
    doubt: str | None = None
    """For a folder whose names pair up without telling the roles, the options that would tell them."""
    beyond: list[ScoredPair] = field(default_factory=list)
    """Those outside the scope whose results may lie among the others: other tracks, and a table's other splits."""
    _sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    _conversions: dict[str, str] = field(default_factory=dict)

    @property
    def remarks(self) -> list[str]:
        """On the targets that have been read so far. A converted target scores otherwise than its stored values."""
        counts = Counter(filter(None, self._conversions.values()))
        return [f"Targets were converted on reading ({count}): {text}." for text, count in sorted(counts.items())]

    def read_target(self, pair: ScoredPair) -> np.ndarray:
        """Its pixels. For super-resolution they are cropped at the right and the bottom to a multiple of the scale."""
        picture, scale = read_picture(pair.target, self.source_bits, self.encoding), scale_of(pair)
        pixels, self._conversions[pair.id] = picture.pixels, picture.conversion
        height, width = (side - side % scale for side in pixels.shape[:2])
        self._sizes[pair.id] = width, height
        return np.ascontiguousarray(pixels[:height, :width])

    def size_of(self, pair: ScoredPair) -> tuple[int, int]:
        """The width and height of `read_target`."""
        if pair.id not in self._sizes:
            self.read_target(pair)
        return self._sizes[pair.id]

    def read_input(self, pair: ScoredPair, *, enlarged: bool = True) -> np.ndarray:
        """Its pixels, for super-resolution `enlarged` bicubically to the target's size. Raises `UnreadableError`."""
        assert pair.input
        pixels, scale = read_image(pair.input, self.source_bits, self.encoding), scale_of(pair)
        if (scale * pixels.shape[1], scale * pixels.shape[0]) != self.size_of(pair):
            raise UnreadableError(pair.input, "its size does not fit its target's", "Build a release of these pairs.")
        return enlarge(pixels, scale) if enlarged else pixels

    def pixels(self) -> int:
        """Of the largest split; of a release, the largest that is held out."""
        totals = Counter[Split | None]()
        for pair in [pair for pair in self.pairs if pair.number] or self.pairs:
            width, height = _stored_size(pair.target)
            totals[pair.split] += width * height
        return max(totals.values())

    def own_files(self, submission: Submission) -> list[str]:
        """Its pictures, without the results for pairs beyond the scope."""
        if not self.beyond:
            return submission.pictures
        found = match_pairs(submission.pictures, [*self.pairs, *self.beyond])
        return [*found.extra, *(file for pair in self.pairs for file in found.files.get(pair.id, []))]

    def answered_by(self, submission: Submission) -> list[ScoredPair]:
        """Always a whole split of a whole track, so that leaving out a hard picture is an error."""
        if submission.stack:
            return self._by_count(submission, submission.stack.count, submission.stack.path.stem)
        files = self.own_files(submission)
        if len(files) == len(self.pairs) == 1 and submission.path.is_file() and is_result(self.path.name):
            return [replace(self.pairs[0], names=(Path(files[0]).stem,))]
        chosen = self._by_name(files, self.pairs)
        if self.doubt and (problems := match_pairs(files, chosen).problems):
            raise TwinshotError(f"{self.doubt}\nWithout options, the results have problems, such as {problems[0]}")
        if self.is_folder and len(targets := one_for_each_target(self.pairs)) < len(self.pairs):
            choices = chosen, self._by_name(files, targets)
            return next((pairs for pairs in choices if not match_pairs(files, pairs).problems), chosen)
        return chosen

    def _by_name(self, files: Sequence[str], pairs: Sequence[ScoredPair]) -> list[ScoredPair]:
        found = match_pairs(files, pairs).files
        answered = [pair for pair in pairs if pair.id in found]
        counts, sizes = (Counter(pair.split for pair in part) for part in (answered, pairs))
        splits = {max(sizes, key=lambda split: (counts[split], SPLITS.index(split) if split else -1))}
        if not self.release:
            splits |= {split for split in sizes if 2 * counts[split] > sizes[split]}
        tracks = {pair.track for pair in answered if pair.split in splits}
        chosen = [pair for pair in pairs if pair.split in splits and (not tracks or pair.track in tracks)]
        is_as_exported = (uses_numbers(files, chosen) or not answered) and all(pair.is_offered for pair in answered)
        offered = [pair for pair in chosen if pair.is_offered]
        return offered if is_as_exported and offered and not self.scope.all_inputs else chosen

    def _by_count(self, submission: Submission, count: int, stem: str) -> list[ScoredPair]:
        groups: dict[tuple[Split | None, str], list[ScoredPair]] = {}
        for pair in [pair for pair in self.pairs if pair.split != "train"] or self.pairs:
            groups.setdefault((pair.split, pair.track), []).append(pair)
        if (name := parse_stack_name(stem)) and (name[1], name[0]) in groups:
            groups = {(name[1], name[0]): groups[name[1], name[0]]}
        choices = [
            offered if len(offered) == count or (offered and len(group) != count) else group
            for group in groups.values()
            for offered in [[pair for pair in group if pair.is_offered or self.scope.all_inputs]]
        ]
        if len(fitting := [choice for choice in choices if len(choice) == count] or choices) > 1:
            parts = ", ".join(f"{part[0].track} {part[0].split or ''} ({len(part)})".strip() for part in fitting)
            raise TwinshotError(
                f"{submission.path} has {count} frames without names, and {self.path} has {parts}. "
                "Say which they answer with --split and --track."
            )
        return fitting[0]


def match_pairs(files: Iterable[str], pairs: Sequence[ScoredPair]) -> Matching:
    """Which files answer each pair, by its id. Every command matches results, masks and tables of scores by this."""
    return match_files(files, {pair.id: pair.names for pair in pairs}, {pair.id: pair.hints for pair in pairs})


def uses_numbers(files: Iterable[str], pairs: Sequence[ScoredPair]) -> bool:
    """Whether any of the files is named after an exported number."""
    return bool(match_files(files, {pair.id: [pair.number] for pair in pairs if pair.number}).files)


def scale_of(pair: ScoredPair) -> int:
    """How many times larger the target is than the input, by the files' headers; 1 if that is no whole number."""
    with suppress(UnreadableError, OSError):
        if pair.input:
            small, large = sorted(_stored_size(pair.input)), sorted(_stored_size(pair.target))
            scale = large[1] // small[1]
            return scale if scale > 1 and [side // scale for side in large] == small else 1
    return 1


def spread(pairs: Sequence[ScoredPair], count: int) -> list[ScoredPair]:
    """Up to `count` of them, evenly from the first to the last."""
    places = np.linspace(0, len(pairs) - 1, min(count, len(pairs))).round().astype(int)
    return [pairs[place] for place in np.unique(places)]


def one_for_each_target(pairs: Sequence[ScoredPair]) -> list[ScoredPair]:
    """For results that are named after their targets, where a target has several inputs."""
    by_target: dict[Path, ScoredPair] = {}
    for pair in pairs:
        by_target.setdefault(pair.target, pair)
    firsts = list(by_target.values())
    shorts = [strip_role(pair.target.stem)[0] for pair in firsts]
    uses = Counter(shorts)
    ids = [short if short and uses[short] == 1 else pair.id for pair, short in zip(firsts, shorts, strict=True)]
    return [
        replace(pair, id=name, names=(name, pair.target.stem), input=None, track="")
        for pair, name in zip(firsts, ids, strict=True)
    ]


def _stored_size(path: Path) -> tuple[int, int]:
    if is_frame(path):
        return open_stack(path.parent).size
    with path.open("rb") as file:
        return stored_size(file, path)
