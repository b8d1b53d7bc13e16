"""Inspections kept on disk by what they were made from, so that an interrupted or repeated build resumes.

An entry is made under a name of its own and renamed when whole, so any number of workers, on any machine, may share one
cache.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from twinshot.calibration.calibrator import Calibrator
from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256, sha256_if_readable, write_json
from twinshot.core.pairs import Pair
from twinshot.core.versions import key_of
from twinshot.dataset.inspection import Inspection, SharedTarget, inspect_pair
from twinshot.dataset.monitor_pairs import calibration_files
from twinshot.dataset.sources.guard import ChangeGuard

_RESULT = "inspection.json"
NOT_SHARED = "A worker cannot see {}. Put the source and OUT on storage that all workers have at the same path."


@dataclass(frozen=True, eq=False)
class Inspected:
    pair: Pair
    result: Inspection
    folder: Path
    """Holds the files that the inspection wrote."""
    digests: dict[Path, str]
    """Of the originals; empty for one that cannot be read."""

    @property
    def input_sha256(self) -> str:
        return self.digests[self.pair.input]

    @property
    def target_sha256(self) -> str:
        return self.digests[self.pair.target]


class InspectionCache:
    def __init__(self, folder: Path, calibrator: Calibrator, *, for_release: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._calibrator, self._for_release = folder.resolve(), calibrator, for_release
        recipe, fit = calibrator.recipe, calibrator.capture_fit
        of_one_pair = replace(recipe.checks, copy_levels=0, scene_coverage=0)
        sections = recipe.source.encoding, recipe.image, recipe.sensor, recipe.colour, recipe.chart, of_one_pair
        matrix = fit and (fit.matrix.tolist(), fit.held_out_delta_e, fit.camera_delta_e)
        self._settings = key_of(recipe.degradation, sections, list(map(sha256, recipe.files)), matrix, for_release)

    def inspect(self, pairs: Sequence[Pair]) -> list[Inspected]:
        """The task for one of `batches`, on a local thread or a cluster's."""
        if not self.folder.is_dir():
            raise TwinshotError(NOT_SHARED.format(self.folder))
        shared = SharedTarget()
        return [self._inspect(pair, shared) for pair in pairs]

    def _inspect(self, pair: Pair, shared: SharedTarget) -> Inspected:
        guard = ChangeGuard(files := [*pair.files, *calibration_files(pair)])
        digests = {path: sha256_if_readable(path) for path in files}
        given = pair.chart_corners, pair.target_meter_ev, pair.input_meter_ev
        entry = self.folder / key_of([(digests[path], path.suffix.lower()) for path in files], given, self._settings)
        if (result := _load(entry)) is None:
            (draft := self.folder / uuid.uuid4().hex).mkdir()
            result = inspect_pair(pair, self._calibrator, draft, shared, for_release=self._for_release)
            guard.require_unchanged(files)
            # A file that could not be read may only have been out of reach.
            if any(finding.check == "unreadable" for finding in result.findings):
                entry = draft
            else:
                write_json(draft / _RESULT, result)
                _publish(draft, entry)
        if pair.views and "target" in result.files:
            shared.written = entry / "target", result.files["target"]
        return Inspected(pair, result, entry, digests)

    def keep_only(self, used: Iterable[Inspected]) -> None:
        for entry in set(filter(Path.is_dir, self.folder.iterdir())) - {member.folder for member in used}:
            shutil.rmtree(entry, ignore_errors=True)


def batches(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """A pair each, but the tracks of a monitor rig's picture together."""
    grouped = defaultdict(list)
    for pair in pairs:
        grouped[(pair.target, pair.target_view) if pair.views else pair.id].append(pair)
    return list(grouped.values())


def _load(entry: Path) -> Inspection | None:
    """An entry that is not sound is removed."""
    if not entry.exists():
        return None
    try:
        result = msgspec.json.decode((entry / _RESULT).read_bytes(), type=Inspection)
        # Released files are hard links to these, so an edit to the release reaches them.
        if all(sha256(entry / name) == digest for name, digest in result.files.items()):
            return result
    except (OSError, msgspec.DecodeError):
        pass
    shutil.rmtree(entry, ignore_errors=True)
    return None


def _publish(draft: Path, entry: Path) -> None:
    try:
        draft.rename(entry)
    except OSError:
        if not (entry / _RESULT).exists():  # Otherwise another worker had a copy of the pair.
            raise
