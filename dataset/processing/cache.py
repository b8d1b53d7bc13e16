"""Results kept on disk by what they were made from, so that an interrupted or repeated run resumes.

An entry is made under a name of its own and renamed when it is whole, so any number of workers, on any machine, may
share one cache.
"""

import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from twinshot.calibration.calibrator import Calibrator
from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256, sha256_if_readable, write_json
from twinshot.core.pairs import Pair
from twinshot.core.progress import Runner
from twinshot.core.versions import key_of
from twinshot.dataset.checks.registry import CHECKS
from twinshot.dataset.decisions.edits import Edits
from twinshot.dataset.processing.monitor import calibration_files
from twinshot.dataset.processing.pair import PairProcessor, PairResult, ProcessedPair
from twinshot.dataset.processing.rendering import Renderer
from twinshot.dataset.sources.guard import ChangeGuard

_RESULT = "result.json"
_NOT_SHARED = "A worker cannot see {}. Put the source and OUT on storage that all workers have at the same path."
_Batch = Sequence[tuple[Pair, Edits]]


class PairCache:
    """Processes pairs with one calibrator and one kind of renderer, unless `folder` has their results already."""

    def __init__(self, folder: Path, calibrator: Calibrator, renderer: type[Renderer]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._calibrator, self._renderer = folder.resolve(), calibrator, renderer
        recipe, fit = calibrator.recipe, calibrator.capture_fit
        thresholds = [getattr(recipe.checks, key) for check in CHECKS.values() for key in check.thresholds]
        reading = replace(recipe.source, input=None, target=None, max_gap_minutes=0)
        sections = reading, recipe.image, recipe.sensor, recipe.colour, recipe.chart, thresholds
        matrix = fit and (fit.matrix.tolist(), fit.held_out_delta_e, fit.camera_delta_e)
        self._settings = key_of(recipe.degradation, sections, list(map(sha256, recipe.files)), matrix, renderer)

    def process(self, pairs: Sequence[Pair], edits: Mapping[str, Edits], runner: Runner) -> dict[str, ProcessedPair]:
        """By id, in the order of `pairs`. The work runs on the runner's cluster, if it has one."""
        batches = defaultdict(list)
        for pair in pairs:
            shared = (pair.target, pair.target_view) if pair.target_view else pair.id
            batches[shared].append((pair, edits.get(pair.id, Edits())))
        done = runner.spread("Checking pairs", self._process_batch, list(batches.values()))
        processed = {each.pair.id: each for batch in done for each in batch}
        unread = (path for each in processed.values() for path, digest in each.digests.items() if not digest)
        if runner.cluster and (hidden := next(filter(sha256_if_readable, unread), None)):
            raise TwinshotError(_NOT_SHARED.format(hidden))
        return {pair.id: processed[pair.id] for pair in pairs}

    def keep_only(self, used: Iterable[ProcessedPair]) -> None:
        """Delete every other entry."""
        for entry in set(filter(Path.is_dir, self.folder.iterdir())) - {each.folder for each in used}:
            shutil.rmtree(entry, ignore_errors=True)

    def _process_batch(self, batch: _Batch) -> list[ProcessedPair]:
        if not self.folder.is_dir():
            raise TwinshotError(_NOT_SHARED.format(self.folder))
        processor, processed, drafts = PairProcessor(self._calibrator, self._renderer()), [], {}
        for pair, edits in batch:
            guard = ChangeGuard(files := [*pair.files, *calibration_files(pair)])
            digests = {path: sha256_if_readable(path) for path in files}
            given = pair.chart_corners, pair.target_meter_ev, pair.input_meter_ev, edits
            contents = [(digests[path], path.suffix.lower()) for path in files]
            entry = self.folder / key_of(contents, given, self._settings)
            if (result := _load(entry)) is None:
                (draft := self.folder / uuid.uuid4().hex).mkdir()
                result = processor.process(pair, edits, draft)
                guard.require_unchanged(files)
                # A file that could not be read may only have been out of reach.
                if any(finding.check == "unreadable" for finding in result.findings):
                    entry = draft
                else:
                    write_json(draft / _RESULT, result)
                    drafts[draft] = entry
            processed.append(ProcessedPair(pair, result, entry, digests))
        # Only now, since a later pair of the batch may link to an earlier one's target.
        for draft, entry in drafts.items():
            _publish(draft, entry)
        return processed


def _load(entry: Path) -> PairResult | None:
    """An entry that is not sound is removed."""
    if not entry.exists():
        return None
    try:
        result = msgspec.json.decode((entry / _RESULT).read_bytes(), type=PairResult)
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
