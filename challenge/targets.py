"""What results are scored against, and which part of it a submission is meant to answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from twinshot.challenge.matching import is_result, match_files, role_of
from twinshot.challenge.submission import Submission, files_below
from twinshot.core.captures import TABLE
from twinshot.core.errors import TwinshotError
from twinshot.core.files import natural_key
from twinshot.core.images import stored_size
from twinshot.core.naming import SPLITS, Split, strip_role
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.pair_csv import read_table
from twinshot.core.stacks import is_frame, is_stack, open_stack
from twinshot.core.tables import read_rows
from twinshot.core.transfer import Encoding
from twinshot.dataset.exports.plan import portable_names
from twinshot.dataset.release.numbering import check_track
from twinshot.dataset.release.release import Release, read_release
from twinshot.dataset.sources.mat import parse_stack_name


@dataclass(frozen=True)
class Target:
    id: str
    path: Path
    scene: str
    input: Path | None = None
    track: str = ""
    split: Split | None = None
    number: str = ""
    """Its name in exports, if it is held out."""
    is_offered: bool = True
    aliases: tuple[str, ...] = ()
    masks: dict[str, Path] = field(default_factory=dict)
    simulated: bool = False

    @property
    def names(self) -> list[str]:
        return [name for name in (self.id, self.number, *self.aliases) if name]

    @property
    def size(self) -> tuple[int, int]:
        if is_frame(self.path):
            return open_stack(self.path.parent).size
        with self.path.open("rb") as file:
            return stored_size(file, self.path)


@dataclass(frozen=True)
class Scope:
    """What the user says is being scored. What is left open follows from the submission."""

    split: str | None = None
    track: str | None = None
    all_inputs: bool = False


@dataclass(frozen=True)
class TargetSet:
    path: Path
    targets: list[Target]
    """Those within the scope."""
    scope: Scope
    release: Release | None = None
    beyond: list[Target] = field(default_factory=list)
    """Those outside the scope whose results may lie among the others: other tracks, and a table's other splits."""

    @property
    def encoding(self) -> Encoding:
        return self.release.encoding if self.release else "srgb"

    @property
    def simulated(self) -> bool:
        return self.release.simulated if self.release else any(target.simulated for target in self.targets)

    def pixels(self) -> int:
        """Of the largest split; of a release, the largest that is held out."""
        totals = Counter[Split | None]()
        for target in [target for target in self.targets if target.number] or self.targets:
            width, height = target.size
            totals[target.split] += width * height
        return max(totals.values())

    def own_files(self, submission: Submission) -> list[str]:
        if not self.beyond:
            return submission.pictures
        found = match_files(submission.pictures, {target.id: target.names for target in (*self.targets, *self.beyond)})
        return [*found.extra, *(file for target in self.targets for file in found.files.get(target.id, []))]

    def answered_by(self, submission: Submission) -> list[Target]:
        """Always a whole split of a whole track, so that leaving out a hard picture is an error."""
        if submission.stack:
            return self._by_count(submission, submission.stack.count, submission.stack.path.stem)
        files = self.own_files(submission)
        if len(files) == len(self.targets) == 1 and submission.path.is_file() and is_result(self.path.name):
            return [replace(self.targets[0], aliases=(Path(files[0]).stem,))]
        found = match_files(files, {target.id: target.names for target in self.targets}).files
        answered = [target for target in self.targets if target.id in found]
        counts, sizes = (Counter(target.split for target in part) for part in (answered, self.targets))
        splits = {max(sizes, key=lambda split: (counts[split], SPLITS.index(split) if split else -1))}
        if not self.release:
            splits |= {split for split in sizes if 2 * counts[split] > sizes[split]}
        tracks = {target.track for target in answered if target.split in splits}
        chosen = [
            target for target in self.targets if target.split in splits and (not tracks or target.track in tracks)
        ]
        by_number = match_files(files, {target.id: [target.number] for target in chosen if target.number}).files
        is_as_exported = (by_number or not answered) and all(target.is_offered for target in answered)
        offered = [target for target in chosen if target.is_offered]
        return offered if is_as_exported and offered and not self.scope.all_inputs else chosen

    def _by_count(self, submission: Submission, count: int, stem: str) -> list[Target]:
        groups: dict[tuple[Split | None, str], list[Target]] = {}
        for target in [target for target in self.targets if target.split != "train"] or self.targets:
            groups.setdefault((target.split, target.track), []).append(target)
        if (name := parse_stack_name(stem)) and (name[1], name[0]) in groups:
            groups = {(name[1], name[0]): groups[name[1], name[0]]}
        choices = [
            offered if len(offered) == count or (offered and len(group) != count) else group
            for group in groups.values()
            for offered in [[target for target in group if target.is_offered or self.scope.all_inputs]]
        ]
        if len(fitting := [choice for choice in choices if len(choice) == count] or choices) > 1:
            parts = ", ".join(f"{part[0].track} {part[0].split or ''} ({len(part)})".strip() for part in fitting)
            raise TwinshotError(
                f"{submission.path} has {count} frames without names, and {self.path} has {parts}. "
                "Say which they answer with --split and --track."
            )
        return fitting[0]


def read_targets(path: Path, scope: Scope) -> TargetSet:
    """From a release or one of its splits, a folder, a CSV table, a MATLAB file or a single picture."""
    if not path.exists():
        raise TwinshotError(f"{path} does not exist. Give a release, a folder of targets, a table or a .mat file.")
    release, split = _release_around(path)
    if split and scope.split not in (None, split):
        raise TwinshotError(f"{path} is the {split} split, and --split is {scope.split}. Leave one of them out.")
    scope = replace(scope, split=split or scope.split)
    if release:
        targets = _in_release(release)
    elif (path / TABLE).is_file():
        targets = _in_table(path / TABLE)
    elif path.is_dir():
        targets = _in_folder(path, files_below(path))
    elif is_stack(path):
        targets = [Target(frame.name, frame, frame.name) for frame in open_stack(path).frames]
    elif is_result(path.name):
        targets = _in_folder(path.parent, [path.name])
    else:
        targets = _in_table(path)
    check_track(scope.track, (target.track for target in targets), path)
    within = [target for target in targets if scope.split in (None, target.split)]
    own = [target for target in within if scope.track in (None, target.track)]
    if not own:
        what = " ".join(filter(None, [scope.track, scope.split, "target"]))
        raise TwinshotError(f"{path} holds no {what}. Give the release itself, or the folder of one split's targets.")
    scored = {target.id for target in own}
    beyond = [target for target in (within if release else targets) if target.id not in scored]
    return TargetSet(path, own, scope, release, beyond)


def _in_table(table: Path) -> list[Target]:
    pairs, first_with = read_table(table).pairs, dict[Path, str]()
    rows = read_rows(table, {"input", "target"}.issubset, "the columns `input` and `target`")
    numbers = {row.get("id"): row.get("number", "") for _, row in rows}  # As an export's table has them.
    return [
        Target(
            pair.id,
            pair.target,
            pair.scene or first_with.setdefault(pair.target, pair.id),
            pair.input,
            pair.track,
            pair.split,
            numbers.get(pair.id, ""),
            aliases=() if is_frame(pair.input) else (pair.input.stem,),
            simulated=bool(pair.simulated),
        )
        for pair in pairs
    ]


def _release_around(path: Path) -> tuple[Release | None, Split | None]:
    place = path.resolve()
    if (place / DESCRIPTION).is_file():
        return read_release(path), None
    for split in SPLITS:
        for inside in ((split,), (split, "target"), ("manifests", f"{split}.csv")):
            if place.parts[-len(inside) :] == inside and (place.parents[len(inside) - 1] / DESCRIPTION).is_file():
                return read_release(place.parents[len(inside) - 1]), split
    return None, None


def _in_release(release: Release) -> list[Target]:
    pairs = sorted(release.pairs, key=lambda pair: (SPLITS.index(pair.split), natural_key(pair.id)))
    keys = portable_names(pair.id for pair in pairs)
    return [
        Target(
            pair.id,
            pair.target,
            pair.scene,
            pair.input,
            pair.track,
            pair.split,
            pair.number,
            pair.is_offered,
            (keys[pair.id],),
            {kind: file.path for kind, file in pair.masks.items()},
        )
        for pair in pairs
    ]


def _in_folder(folder: Path, files: Sequence[str]) -> list[Target]:
    pictures = [name for name in files if is_result(name)]
    roles = {name: role_of(name) for name in pictures}
    chosen = [name for name in pictures if roles[name] == "target"]
    # Without a word for it, a target is what is not an input; and one stray name does not make a folder of pairs.
    if len(chosen) < 0.25 * len(pictures):
        others = [name for name in pictures if roles[name] != "input"]
        chosen = others if 0 < len(others) <= 0.75 * len(pictures) else pictures
    plain = Counter(strip_role(Path(name).stem)[0] for name in chosen)
    targets: dict[str, Target] = {}
    for name in sorted(chosen, key=natural_key):
        stem = Path(name).stem
        short = strip_role(stem)[0]
        own = short if short and plain[short] == 1 else stem
        if (first := targets.setdefault(own, Target(own, folder / name, own, aliases=(stem,)))).path != folder / name:
            raise TwinshotError(
                f"{first.path} and {folder / name} have one name. Give the folder of one split and track."
            )
    inputs = match_files(set(pictures) - set(chosen), {name: target.names for name, target in targets.items()}).files
    return [
        replace(target, input=folder / inputs[name][0]) if len(inputs.get(name, [])) == 1 else target
        for name, target in targets.items()
    ]
