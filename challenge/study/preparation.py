"""Setting a study up, or checking that the one in its folder shows the same pictures."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from twinshot.challenge.entries import Entry, Restore, common_targets, read_entries, with_references
from twinshot.challenge.scoring import Results, pixel_digest
from twinshot.challenge.study.store import DATABASE, PICTURES, VOTES, Mode, Stimulus, Store, picture_path
from twinshot.challenge.submission import RejectedError
from twinshot.challenge.targets import Scope, Target, TargetSet, read_targets
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import is_litter
from twinshot.core.images import read_image
from twinshot.core.outputs import refuse_if_in_release
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.transfer import recode

MAX_STIMULI = 20_000


def prepare_study(
    submissions: Path,
    where: Path,
    out: Path,
    scope: Scope,
    mode: Mode,
    pictures: int | None,
    restore: Restore | None,
    runner: Runner,
) -> Store:
    """Every picture is written anew, so that no name, format or metadata of an entrant's file reaches a viewer."""
    if mode not in VOTES:
        raise TwinshotError(f"There is no mode {mode!r}. Choose from {', '.join(VOTES)}.")
    earlier = _study_in(out)
    if earlier and earlier.mode != mode:
        raise TwinshotError(f"{out} holds a study with --mode {earlier.mode}. Give that mode, or another folder.")
    known, entries = read_targets(where, scope), read_entries(submissions)
    targets = common_targets(entries, known)
    shown = _spread(targets, pictures or len(targets))
    entries = with_references(entries, known, targets, restore)
    if len(entries) < 2 and mode == "choice":
        raise TwinshotError(f"A choice needs two entries, and {submissions} has one. Add one, or use --mode rating.")
    if len(entries) * len(shown) > MAX_STIMULI:
        raise TwinshotError(
            f"A study has a limit of {MAX_STIMULI:,} pictures to show. Give fewer entries, or --pictures."
        )

    stimuli = list(_stimuli(entries, known, targets, shown, out, runner, earlier))
    if not earlier:
        Store.create(out, mode, stimuli, simulated=known.simulated)
    elif len(stimuli) != len(earlier.stimuli):
        raise _other_study(out)
    return Store(out)


def _study_in(out: Path) -> Store | None:
    refuse_if_in_release(out)
    if (out / DATABASE).exists():
        return Store(out)
    if out.exists() and (
        not out.is_dir() or any(entry.name != PICTURES and not is_litter(entry.name) for entry in out.iterdir())
    ):
        raise TwinshotError(f"{out} exists, and is not a study. Give a new or empty folder.")
    return None


def _other_study(out: Path) -> TwinshotError:
    return TwinshotError(
        f"{out} holds a study of other entries or pictures, and its votes would not fit these. "
        "Give the same submissions and options as before, or another folder."
    )


def _spread(targets: Sequence[Target], count: int) -> list[Target]:
    return [
        targets[place]
        for place in np.unique(np.linspace(0, len(targets) - 1, min(count, len(targets))).round().astype(int))
    ]


def _stimuli(
    entries: Sequence[Entry],
    known: TargetSet,
    targets: Sequence[Target],
    shown: Sequence[Target],
    out: Path,
    runner: Runner,
    earlier: Store | None,
) -> Iterator[Stimulus]:
    stored = {(stimulus.entry, stimulus.picture): stimulus for stimulus in earlier.stimuli} if earlier else {}
    sizes: dict[str, tuple[int, int]] = {}

    def prepare(row: int, entry: Entry | None, results: Results | None, place: int) -> Stimulus | str:
        """Or the picture's problem."""
        target = shown[place]
        before = stored.get((entry.name if entry else None, target.id))
        if earlier and not before:
            raise _other_study(out)
        if before and entry and entry.kind == "reference" and picture_path(out, before.id).exists():
            return before
        if results is None:
            pixels = read_image(target.path)
            sizes[target.id] = pixels.shape[1], pixels.shape[0]
        else:
            try:
                pixels = results.read(target, sizes[target.id])
            except UnreadableError as error:
                return f"{results.files[target.id]}: {error.explanation}"
        number = before.id if before else row * len(shown) + place
        stimulus = Stimulus(number, entry.name if entry else None, target.id, target.scene, pixel_digest(pixels))
        if before and before.digest != stimulus.digest:
            raise _other_study(out)
        if not (before and picture_path(out, number).exists()):
            write_png(picture_path(out, number), recode(pixels, known.encoding, 8, "srgb"))
        return stimulus

    def prepare_all(row: int, entry: Entry | None, results: Results | None) -> list[Stimulus]:
        name, problems = (entry.name, list(results.problems)) if entry and results else ("the targets", [])
        places = [place for place, target in enumerate(shown) if not results or target.id in results.files]
        made = list(runner.map(f"Preparing {name}", partial(prepare, row, entry, results), places))
        if problems := problems + [part for part in made if isinstance(part, str)]:
            raise RejectedError(results.name if results else name, problems)
        return [part for part in made if isinstance(part, Stimulus)]

    yield from prepare_all(0, None, None)
    for row, entry in enumerate(entries, 1):
        with entry.opened(known, targets) as (results, _):
            yield from prepare_all(row, entry, results)
