"""Setting a study up, or checking that the one in its folder shows the same pictures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from twinshot.challenge.entries import Entry, Restore, common_pairs, other_files, read_entries, with_references
from twinshot.challenge.matching import describe_problems
from twinshot.challenge.pairs import Scope, ScoredPair, TargetSet, spread
from twinshot.challenge.results import Results, convert
from twinshot.challenge.scoring import pixel_digest
from twinshot.challenge.study.store import DATABASE, PICTURES, VOTES, Mode, Stimulus, Store, picture_path
from twinshot.challenge.submission import RejectedError
from twinshot.challenge.targets import check_files, read_targets
from twinshot.core.errors import TwinshotError, UnreadableError, some_of
from twinshot.core.files import exclusive, is_litter
from twinshot.core.outputs import WORK, require_own_folder
from twinshot.core.png import write_png
from twinshot.core.progress import Runner

MAX_STIMULI = 20_000


@contextmanager
def prepared_study(
    submissions: Path,
    where: Path,
    out: Path,
    scope: Scope,
    mode: Mode,
    pictures: int | None,
    restore: Restore | None,
    runner: Runner,
) -> Iterator[tuple[Store, list[str]]]:
    """Hold the study in `out`, and yield it with remarks for the organiser. An entry with problems is left out.

    Every picture is written anew, so that no name, format or metadata of an entrant's file reaches a viewer.
    """
    if mode not in VOTES:
        raise TwinshotError(f"There is no mode {mode!r}. Choose from {', '.join(VOTES)}.")
    require_own_folder(out, "study", _foreign)
    if (out / DATABASE).exists() and (earlier := Store(out).mode) != mode:
        raise TwinshotError(f"{out} holds a study with --mode {earlier}. Give that mode, or another folder.")
    known, entries = read_targets(where, scope), read_entries(submissions)
    pairs = common_pairs(entries, known)
    shown = spread(pairs, pictures or len(pairs))
    entries = with_references(entries, known, pairs, restore)
    if len(entries) * len(shown) > MAX_STIMULI:
        raise TwinshotError(
            f"A study has a limit of {MAX_STIMULI:,} pictures to show. Give fewer entries, or --pictures."
        )
    check_files(known, pairs, runner, inputs=True)

    with exclusive(out / WORK / "study.lock", f"The study in {out} is running already. Use its address, or stop it."):
        preparation = _Preparation(submissions, out, known, pairs, shown, runner)
        remarks = preparation.resume(entries) if (out / DATABASE).exists() else preparation.begin(entries, mode)
        if ignored := other_files(submissions):
            remarks.append(f"Not taken for submissions: {some_of(ignored, 10)}.")
        yield Store(out), remarks


def _foreign(out: Path) -> list[str]:
    names = [] if (out / DATABASE).exists() else [entry.name for entry in out.iterdir()]
    return [name for name in names if name not in (PICTURES, WORK) and not is_litter(name)]


@dataclass(frozen=True)
class _Preparation:
    submissions: Path
    out: Path
    known: TargetSet
    pairs: Sequence[ScoredPair]
    shown: Sequence[ScoredPair]
    runner: Runner

    def begin(self, entries: Sequence[Entry], mode: Mode) -> list[str]:
        """Write the pictures and the database. Returns remarks."""
        stimuli: list[Stimulus] = []
        remarks, rejected = [], {}
        for entry in (None, *entries):
            numbers = {pair.id: len(stimuli) + place for place, pair in enumerate(self.shown)}
            try:
                digests, said = self._read(entry, numbers)
            except RejectedError as error:
                if entry is None:
                    raise
                rejected[entry.name] = error.problems
                continue
            name = entry.name if entry else None
            stimuli += [Stimulus(numbers[pair.id], name, pair.id, pair.scene, digests[pair.id]) for pair in self.shown]
            remarks += [f"{name}: {remark}" for remark in said]
        if all(entry.name in rejected for entry in entries if isinstance(entry.origin, Path)):
            problems = [f"{name}: {problem}" for name, own in rejected.items() for problem in own]
            raise RejectedError(self.submissions, problems)
        if mode == "choice" and len(entries) - len(rejected) < 2:
            raise TwinshotError(
                f"A choice needs two sound entries, and {self.submissions} has one. Add one, or use --mode rating."
            )
        Store.create(self.out, mode, stimuli, simulated=self.known.simulated)
        return remarks + [_left_out(name, problems) for name, problems in rejected.items()]

    def resume(self, entries: Sequence[Entry]) -> list[str]:
        """Check by their pixels that the stored pictures are still those of the entries. Returns remarks."""
        store = Store(self.out)
        stored: dict[str | None, dict[str, Stimulus]] = {}
        for stimulus in store.stimuli:
            stored.setdefault(stimulus.entry, {})[stimulus.picture] = stimulus
        remarks, late = [], []
        # Those that have kept their names come first, so that a new copy of one cannot take its place.
        for entry in (None, *sorted(entries, key=lambda entry: entry.name not in stored)):
            try:
                own = self._take_stored(entry, stored)
            except RejectedError as error:
                remarks.append(_left_out(entry.name if entry else "The targets", error.problems))
                continue
            if own is None:
                late.append(entry.name if entry else "")
            elif lost := {name: it.id for name, it in own.items() if not picture_path(self.out, it.id).exists()}:
                self._read(entry, lost)
        if stored:
            raise TwinshotError(
                f"{self.out} holds a study of other entries or pictures, and its votes would not fit these: "
                f"{some_of([name or 'the targets' for name in stored])} changed. "
                "Give the same submissions and options as before, or another folder."
            )
        if late and not store.viewers():
            (self.out / DATABASE).unlink()
            return self.begin(entries, store.mode)
        return remarks + [f"{name} is left out, since viewers had joined before it came." for name in late]

    def _take_stored(
        self, entry: Entry | None, stored: dict[str | None, dict[str, Stimulus]]
    ) -> dict[str, Stimulus] | None:
        """Remove from `stored` the stimuli that show an entry, or the targets, and return them."""
        if entry is None:
            names: list[str | None] = [None]
        elif isinstance(entry.origin, Results):  # A baseline's last bits may differ from run to run.
            return stored.pop(entry.name, None)
        else:
            names = sorted(filter(None, stored), key=lambda name: name != entry.name)
        digests = self._read(entry, {})[0]
        for name in names:
            if {picture: stimulus.digest for picture, stimulus in stored[name].items()} == digests:
                return stored.pop(name)
        return None

    def _read(self, entry: Entry | None, numbers: dict[str, int]) -> tuple[dict[str, str], list[str]]:
        """The digests of an entry's pictures, or of the targets, and remarks. Those in `numbers` are also written."""
        if entry is None:
            files = {pair.id: str(pair.target) for pair in self.shown}
            targets = Results(str(self.known.path), files, self.known.read_target, {}, self.known.encoding)
            return self._digests("the targets", targets, numbers), []
        with entry.opened(self.known, self.pairs) as (results, _):
            return self._digests(entry.name, results, numbers), results.remarks

    def _digests(self, name: str, results: Results, numbers: dict[str, int]) -> dict[str, str]:
        faults = {}

        def digest(pair: ScoredPair) -> str:
            try:
                pixels = results.read(pair)
            except UnreadableError as error:
                faults[pair.id] = f"{results.files[pair.id]}: {error.explanation}"
                return ""
            if pair.id in numbers:
                write_png(picture_path(self.out, numbers[pair.id]), convert(pixels, results.encoding, 8, "srgb"))
            return pixel_digest(pixels)

        present = [pair for pair in self.shown if pair.id in results.files]
        digests = list(self.runner.map(f"Preparing {name}", digest, present))
        if problems := results.problems + [faults[pair.id] for pair in present if pair.id in faults]:
            raise RejectedError(results.name, problems)
        return {pair.id: own for pair, own in zip(present, digests, strict=True)}


def _left_out(name: str, problems: Sequence[str]) -> str:
    return describe_problems(name, problems, "is left out of the study")
