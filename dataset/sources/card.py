"""Pairing unlabelled frames from their order and content.

Frames that follow each other and register to each other form a run. Within a run, the clear frames are those with
the most contrast, and each hazy frame takes the clear one before it, or after it if the crew worked the other way.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from twinshot.calibration.geometry import distance_px
from twinshot.calibration.haze import TileFit
from twinshot.calibration.miniature import Miniature, Overlay
from twinshot.calibration.registration.register import register
from twinshot.core.degradations.profile import Degradation
from twinshot.core.errors import UnreadableError
from twinshot.core.exif import read_exif
from twinshot.core.files import natural_key
from twinshot.core.naming import Role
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
_THICK_HAZE = 0.4
_MAX_CLEARER_SHARE = 0.1
_SAME_LIGHT = 0.25  # In log brightness. Noise that is clipped at black lifts the shadows; real haze lifts them more.
_HABIT = 0.75  # The share of a card's pairs in one order that tells the order of another.


@dataclass(eq=False)
class _Shot:
    path: Path
    taken: datetime | None
    look: Path
    pose: np.ndarray
    """From the miniature of the run's first frame to this one's."""
    clarity: float = 0
    step: tuple[float, float] = 0, 0
    """The log brightness and log contrast that it has over the frame before it in its run."""

    @property
    def miniature(self) -> Miniature:
        return Miniature(np.load(self.look), np.eye(3))

    def fit_to(self, target: "_Shot") -> TileFit:
        return Overlay(target.miniature, self.miniature, self.pose @ np.linalg.inv(target.pose)).fit

    def moved_from(self, other: "_Shot") -> float:
        height, width = self.miniature.pixels.shape[:2]
        return distance_px(self.pose, other.pose, (width, height)) / max(width, height)


@dataclass
class _Found:
    pairs: list[Pair] = field(default_factory=list)
    unpaired: dict[Path, str] = field(default_factory=dict)
    roles: dict[Path, Role] = field(default_factory=dict)
    """Of unpaired frames, where known."""


def pair_card(
    root: Path, pictures: list[Path], recipe: Recipe, runner: Runner, miniatures: MiniatureCache
) -> PairTable:
    """Pair a camera's frames, and infer their roles from what the recipe's degradation takes from a picture."""
    times, shots, unreadable = in_shooting_order(pictures), [], {}
    load = partial(miniatures.load, recipe.source.encoding, recipe.source.bits)
    looked = runner.spread("Reading the card", load, list(times))
    for path, look in zip(times, looked, strict=True):
        if isinstance(look, UnreadableError):
            unreadable[path] = look.explanation
        else:
            shots.append(_Shot(path, times[path], miniatures.save(*look), np.eye(3)))
    max_gap = timedelta(minutes=recipe.source.max_gap_minutes)
    runs = list(parallel_map(_with_steps, _runs(shots, max_gap)))
    views = [run for run in runs if len(run) > 1]
    is_hazy = 2 * sum(map(_looks_veiled, views)) > len(views)
    card = _Found()
    for found in parallel_map(lambda run: _pair_run(run, recipe.profile, is_hazy), runs):
        card.pairs += found.pairs
        card.unpaired |= found.unpaired
        card.roles |= found.roles
    table = PairTable("card", root, [], card.unpaired, unreadable, degradation="haze", lone_roles=card.roles)
    remarks = [
        "The frames were paired by time and content, and their roles were inferred, "
        f"such as input {table.name(pair.input)} and target {table.name(pair.target)}."
        for pair in card.pairs[:1]
    ]
    lone = {run[0].path for run in runs if len(run) == 1}
    for pair in _with_unreadable(card, times, lone, set(unreadable), max_gap):
        damaged, sound = (pair.input, pair.target) if pair.input in unreadable else (pair.target, pair.input)
        remarks.append(
            f"{table.name(damaged)} was paired with {table.name(sound)} by its place on the card, "
            f"though {unreadable.pop(damaged)}"
        )
        del card.unpaired[sound]
        card.pairs.append(pair)
    return replace(table, pairs=with_ids(card.pairs), remarks=tuple(remarks))


def _with_unreadable(
    card: _Found, times: dict[Path, datetime | None], lone: set[Path], unreadable: set[Path], max_gap: timedelta
) -> list[Pair]:
    """Pairs of an unreadable frame and the lone one beside it, in the order in which the card's pairs were shot.

    Where that leaves a doubt, the lone frame's reason names its unreadable neighbour.
    """
    order = list(times)
    place = {path: index for index, path in enumerate(order)}
    clear_first = sum(place[pair.target] < place[pair.input] for pair in card.pairs) / max(len(card.pairs), 1)
    couples = []
    for before, after in pairwise(order):
        first, second = times[before], times[after]
        in_time = not (first and second) or abs(second - first) <= max_gap
        if in_time and {before, after} & lone and {before, after} & unreadable:
            couples.append((before, after))
    # Several damaged scenes in a row divide from the start, if every frame then has a partner.
    chains: list[list[tuple[Path, Path]]] = []
    for couple in couples:
        if chains and chains[-1][-1][1] == couple[0]:
            chains[-1].append(couple)
        else:
            chains.append([couple])
    pairs = []
    for chain in chains:
        if len(chain) % 2 and card.pairs and max(clear_first, 1 - clear_first) >= _HABIT:
            pairs += [Pair("", *(couple[::-1] if clear_first > 0.5 else couple)) for couple in chain[::2]]
            continue
        for couple in chain:
            sound, damaged = couple if couple[0] in lone else couple[::-1]
            card.unpaired[sound] = (
                f"its partner may be {damaged.name}, which cannot be read. Copy that again, or edit the table."
            )
    return pairs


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


def _with_steps(run: list[_Shot]) -> list[_Shot]:
    for before, shot in pairwise(run):
        if (fit := shot.fit_to(before)).valid.any():
            shot.step = float(fit.log_brightness[fit.valid].mean()), float(fit.log_contrast[fit.valid].mean())
    return run


def _looks_veiled(run: list[_Shot]) -> bool:
    """Haze brightens a frame, and takes more contrast than a longer exposure would through the tone curve or noise."""
    brightness, contrast = max((shot.step for shot in run), key=lambda step: abs(step[0]) + abs(step[1]))
    # Only a thick haze is believed where the brighter frame has the stronger detail, as a frame without shadows has.
    most = abs(contrast) * (2 if abs(contrast) > _THICK_HAZE else 1)
    return abs(contrast) > DEGRADED_BY and brightness * contrast < 0 and abs(brightness) < most


def _differs_only_in_noise(fit: TileFit) -> bool:
    """Noise passes for contrast, but leaves the light of every tile and the strength of its detail as they were."""
    if not fit.valid.any():
        return False
    gain = np.median(fit.log_brightness[fit.valid])
    detail = fit.covariance[fit.valid].sum() / (fit.input_power[fit.valid].sum() + 1e-12)
    is_even = np.median(np.abs(fit.log_brightness[fit.valid] - gain)) < _SAME_LIGHT
    return bool(is_even and detail * np.exp(gain) < np.exp(DEGRADED_BY / 2))


def _pair_run(run: list[_Shot], profile: Degradation, card_is_hazy: bool) -> _Found:
    if len(run) == 1:
        why = "no frame near it in time shows the same view. If it has a partner, add it to the table."
        return _Found(unpaired={run[0].path: why})
    # Whatever the recipe says, the brighter frame of a hazy pair is not the clean one.
    clue = "contrast" if card_is_hazy or _looks_veiled(run) else next(iter(profile.clean_has_more), None)
    unknown = "nothing in the frames of its view tells which is the clean one. Add the pair to the table."
    if clue not in ("contrast", "sharpness", "brightness"):
        return _Found(unpaired={shot.path: unknown for shot in run})
    for before, shot in pairwise(run):
        shot.clarity = before.clarity + shot.step[clue != "brightness"]
    clear = [shot for shot in run if not any(_is_degraded(shot, beside) for beside in run)]
    # With a clear frame last and a degraded one first, the crew let each haze lift before shooting its target.
    degraded_first = run[0] not in clear and run[-1] in clear
    inputs: dict[_Shot, list[_Shot]] = {}
    for shot in run:
        if shot not in clear:
            inputs.setdefault(_target_of(shot, run, clear, degraded_first), []).append(shot)

    found, closing = _Found(), set()
    for target, series in inputs.items():
        fits = [shot.fit_to(target) for shot in series] if clue != "brightness" else []
        if profile.is_veil and any(float(fit.clearer().mean()) > _MAX_CLEARER_SHARE for fit in fits):
            why = "every frame of its view has haze somewhere, so none can be the target. Reshoot the clear frame."
            found.unpaired |= {shot.path: why for shot in (target, *series)}
            found.roles |= {shot.path: "input" for shot in (target, *series)}
            continue
        if any(map(_differs_only_in_noise, fits)):
            found.unpaired |= {shot.path: unknown for shot in (target, *series)}
            continue
        following = run[run.index(series[-1]) + 1 :][:1]
        last = next(
            (s for s in following if s in clear and s not in inputs and s.moved_from(series[-1]) < SAME_POSE), None
        )
        closing.add(last)
        found.pairs += [Pair("", shot.path, target.path, closing=last.path if last else None) for shot in series]
    for shot in clear:
        if shot not in inputs and shot not in closing:
            found.unpaired[shot.path] = (
                "it repeats a view, but no degraded frame belongs to it. If one does, add it to the table."
            )
            found.roles |= {shot.path: "target"} if inputs else {}
    return found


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
