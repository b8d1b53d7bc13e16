"""Finding the target that fits the input of a mismatched pair."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from twinshot.calibration.calibrator import Calibrator
from twinshot.calibration.miniature import Miniature
from twinshot.calibration.registration.orientation import likeliest, sketch
from twinshot.calibration.registration.register import register
from twinshot.core.errors import UnreadableError
from twinshot.core.images import read_image
from twinshot.core.pairs import PairTable
from twinshot.core.recipe import Recipe
from twinshot.dataset.findings import Finding
from twinshot.dataset.processing.pair import ProcessedPair
from twinshot.dataset.thumbnails import SCENE, thumbnail_path

_SAME_VIEW = 0.03  # The greatest shift, as a share of the long side.


def pair_findings(pairs: Mapping[str, ProcessedPair], table: PairTable, recipe: Recipe) -> Iterator[Finding]:
    """Each pair's own findings, with its id. A mismatched pair is told the target that fits, if the source has one."""
    search = cache(partial(_Targets, pairs, table, recipe))
    for name, each in pairs.items():
        for finding in each.result.findings:
            is_open = finding.check == "mismatched" and finding.is_error and each.is_readable
            other = search().fitting(each) if is_open else None
            named = _with_partner(finding, other, pairs, table) if other else finding
            yield replace(named, ids=(name,)).with_command()


def _with_partner(finding: Finding, other: str, pairs: Mapping[str, ProcessedPair], table: PairTable) -> Finding:
    target = f"{table.name(pairs[other].pair.target)}, the target of pair {other}" if other in pairs else other
    message = f"The input and the target show different scenes. The input fits {target}. Give it that target."
    return replace(finding, message=message, decision=f"partner {{id}} {shlex.quote(other)}")


class _Targets:
    """The pairs' targets by id, and the files without a partner by name."""

    def __init__(self, pairs: Mapping[str, ProcessedPair], table: PairTable, recipe: Recipe) -> None:
        self._pairs, self._calibrator = pairs, Calibrator(recipe)
        self._lone = {table.name(path): path for path in table.unpaired if table.lone_roles.get(path) != "input"}
        owners = {each.target_sha256: name for name, each in reversed([*pairs.items()]) if each.is_readable}
        sketches = ((name, self._picture(name)) for name in (*owners.values(), *self._lone))
        self._sketches = {name: sketch(picture) for name, picture in sketches if picture is not None}

    def fitting(self, pair: ProcessedPair) -> str | None:
        """The name of the target that lies closest on the pair's input, of those that can be registered to it."""
        degraded, names = read_image(thumbnail_path(pair.folder, "input")), list(self._sketches)
        shifts = {}
        for name in (names[index] for index in likeliest(degraded, list(self._sketches.values()))):
            target = self._picture(name)
            if target is not None and target.shape == degraded.shape and (found := register(target, degraded)):
                shifts[name] = found.shift_px
        best = min(shifts, key=lambda name: shifts[name], default=None)
        return best if best and best != pair.pair.id and shifts[best] < _SAME_VIEW * max(degraded.shape) else None

    def _picture(self, name: str) -> np.ndarray | None:
        if name in self._pairs:
            return read_image(thumbnail_path(self._pairs[name].folder, SCENE))
        return _miniature(self._calibrator, self._lone[name])


def _miniature(calibrator: Calibrator, path: Path) -> np.ndarray | None:
    try:
        (frame,) = calibrator.open(path)
    except UnreadableError:
        return None
    return Miniature.of(frame, frame.as_shot).pixels
