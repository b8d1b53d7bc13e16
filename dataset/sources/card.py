"""Pairing unlabelled frames from their order and content.

Frames that follow each other and register to each other form a run. Within a run, the clear frames are those with
the most contrast, and each hazy frame takes the clear one before it, or after it if the crew worked the other way.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from twinshot.calibration.geometry import distance_px
from twinshot.calibration.haze import TileFit
from twinshot.calibration.miniature import Miniature, Overlay
from twinshot.calibration.registration.register import register
from twinshot.core.errors import UnreadableError
from twinshot.core.exif import read_exif
from twinshot.core.files import natural_key
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.workers import parallel_map
from twinshot.dataset.sources.miniatures import MiniatureCache

_WRAP = 10_000
_LOOK_BACK = 3  # Frames, so that a stray test shot does not part a pair.
SAME_POSE = 0.012  # Of the frame's long side.
DEGRADED_BY = 0.12  # In log contrast; a closing frame may keep a trace of haze.
_DEGRADED_BY_IF_MOVED = 0.3  # After a move the light may differ too.
_MAX_CLEARER_SHARE = 0.1


@dataclass(eq=False)
class _Shot:
    path: Path
    taken: datetime | None
    look: Path
    pose: np.ndarray
    """From the miniature of the run's first frame to this one's."""
    clarity: float = 0

    @property
    def miniature(self) -> Miniature:
        return Miniature(np.load(self.look), np.eye(3))

    def fit_to(self, target: "_Shot") -> TileFit:
        return Overlay(target.miniature, self.miniature, self.pose @ np.linalg.inv(target.pose)).fit

    def moved_from(self, other: "_Shot") -> float:
        height, width = self.miniature.pixels.shape[:2]
        return distance_px(self.pose, other.pose, (width, height)) / max(width, height)


def pair_card(
    root: Path, pictures: list[Path], recipe: Recipe, runner: Runner, miniatures: MiniatureCache
) -> PairTable:
    times, shots, unreadable = in_shooting_order(pictures), [], {}
    looked = runner.spread("Reading the card", partial(miniatures.load, recipe.source.encoding), list(times))
    for path, look in zip(times, looked, strict=True):
        if isinstance(look, UnreadableError):
            unreadable[path] = look.explanation
        else:
            shots.append(_Shot(path, times[path], miniatures.save(*look), np.eye(3)))
    runs = _runs(shots, timedelta(minutes=recipe.source.max_gap_minutes))
    pairs: list[Pair] = []
    unpaired: dict[Path, str] = {}
    for found, left in parallel_map(lambda run: _pair_run(run, recipe), runs):
        pairs += found
        unpaired |= left
    return PairTable("card", root, with_ids(pairs), unpaired, unreadable)


def in_shooting_order(pictures: list[Path]) -> dict[Path, datetime | None]:
    """With their times. By the clock, which survives a counter that wraps; by name if most frames lack the time."""
    by_name = _by_counter(pictures)
    times = {path: read_exif(path).taken for path in by_name}
    timed = [path for path in by_name if times[path]]
    if len(timed) < 0.5 * len(by_name):
        return times
    # A clock that was never set starts at New Year whenever the battery has been out, and would shuffle the scenes.
    if any(_has_restarted(before, after) for before, after in pairwise(filter(None, times.values()))):
        return dict.fromkeys(by_name)
    # A frame without a time, such as a damaged one, stays beside the frame named before it.
    latest, order = times[timed[0]] if timed else None, {}
    for path in by_name:
        order[path] = latest = times[path] or latest
    return {path: times[path] for path in sorted(by_name, key=lambda path: order[path] or datetime.min)}


def _has_restarted(before: datetime, after: datetime) -> bool:
    return after < before and (after.month, after.day) == (1, 1) and after.hour in (0, 12)


def _by_counter(pictures: list[Path]) -> list[Path]:
    """By name, but where a folder's counter has wrapped from 9999, the highest numbers first."""

    def counter(path: Path) -> int:
        return int(digits[1]) if (digits := re.search(r"(\d{4})$", path.stem)) else _WRAP // 2

    numbers = defaultdict(list)
    for path in pictures:
        numbers[path.parent].append(counter(path))
    wrapped = {folder for folder, own in numbers.items() if all(abs(n - _WRAP / 2) > _WRAP / 4 for n in own)}
    return sorted(
        pictures,
        key=lambda path: (
            natural_key(str(path.parent)),
            path.parent in wrapped and counter(path) < _WRAP / 2,
            natural_key(path.name),
        ),
    )


def _runs(shots: list[_Shot], max_gap: timedelta) -> list[list[_Shot]]:
    def link(index: int) -> tuple[_Shot, np.ndarray] | None:
        shot = shots[index]
        for earlier in reversed(shots[max(index - _LOOK_BACK, 0) : index]):
            in_time = not (shot.taken and earlier.taken) or abs(shot.taken - earlier.taken) <= max_gap
            before, now = earlier.miniature.pixels, shot.miniature.pixels
            if in_time and before.shape == now.shape and (found := register(before, now)):
                return earlier, found.homography
        return None

    runs: list[list[_Shot]] = []
    run_of: dict[_Shot, list[_Shot]] = {}
    for shot, found in zip(shots, list(parallel_map(link, range(len(shots)))), strict=True):
        if found:
            run_of[shot], shot.pose = run_of[found[0]], found[1] @ found[0].pose
        else:
            run_of[shot] = []
            runs.append(run_of[shot])
        run_of[shot].append(shot)
    return runs


def _pair_run(run: list[_Shot], recipe: Recipe) -> tuple[list[Pair], dict[Path, str]]:
    if len(run) == 1:
        return [], {
            run[0].path: "no frame near it in time shows the same view. If it has a partner, add it to the table."
        }
    for before, shot in pairwise(run):
        fit = shot.fit_to(before)
        gained = fit.log_brightness if recipe.degradation == "low-light" else fit.log_contrast
        shot.clarity = before.clarity + (float(gained[fit.valid].mean()) if fit.valid.any() else 0)
    clear = [shot for shot in run if not any(_is_degraded(shot, beside) for beside in run)]
    # With a clear frame last and a degraded one first, the crew let each haze lift before shooting its target.
    degraded_first = run[0] not in clear and run[-1] in clear
    inputs: dict[_Shot, list[_Shot]] = {}
    for shot in run:
        if shot not in clear:
            inputs.setdefault(_target_of(shot, run, clear, degraded_first), []).append(shot)

    pairs: list[Pair] = []
    unpaired: dict[Path, str] = {}
    closing = set()
    for target, series in inputs.items():
        if recipe.degradation == "haze" and any(s.fit_to(target).clearer_share() > _MAX_CLEARER_SHARE for s in series):
            why = "every frame of its view has haze somewhere, so none can be the target. Reshoot the clear frame."
            unpaired |= {shot.path: why for shot in (target, *series)}
            continue
        following = run[run.index(series[-1]) + 1 :][:1]
        last = next(
            (s for s in following if s in clear and s not in inputs and s.moved_from(series[-1]) < SAME_POSE), None
        )
        closing.add(last)
        pairs += [Pair("", shot.path, target.path, closing=last.path if last else None) for shot in series]
    for shot in clear:
        if shot not in inputs and shot not in closing:
            unpaired[shot.path] = (
                "it repeats a view, but no degraded frame belongs to it. If one does, add it to the table."
            )
    return pairs, unpaired


def _is_degraded(shot: _Shot, beside: _Shot) -> bool:
    return beside.clarity - shot.clarity > (
        DEGRADED_BY if shot.moved_from(beside) < SAME_POSE else _DEGRADED_BY_IF_MOVED
    )


def _target_of(shot: _Shot, run: list[_Shot], clear: list[_Shot], degraded_first: bool) -> _Shot:
    position = run.index(shot)
    before = [other for other in run[:position] if other in clear][-1:]
    after = [other for other in run[position:] if other in clear][:1]
    usual, *rest = after + before if degraded_first else before + after
    # The pose overrules the order: it was shot from where the other clear frame was.
    return rest[0] if rest and shot.moved_from(usual) > 2 * shot.moved_from(rest[0]) + SAME_POSE else usual
