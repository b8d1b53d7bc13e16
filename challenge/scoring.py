"""Scoring a set of results: all of it, or none and a list of its problems."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from twinshot.challenge.measuring import Measures, MetricSet, read_ma_scores
from twinshot.challenge.pairs import Scope, ScoredPair, TargetSet
from twinshot.challenge.readme import Readme
from twinshot.challenge.results import CopyFinder, Results, convert, results_of
from twinshot.challenge.submission import RejectedError, open_submission
from twinshot.challenge.targets import check_files, read_targets
from twinshot.core.dataframes import dataframe
from twinshot.core.errors import UnreadableError
from twinshot.core.images import with_bits
from twinshot.core.naming import Role
from twinshot.core.progress import Runner
from twinshot.core.transfer import Encoding
from twinshot.core.workers import single_threaded_blas

if TYPE_CHECKING:
    import pandas

FORMAT = 1
_SKETCH = 32


@dataclass(frozen=True)
class ImageScore:
    """The scores of one result."""

    id: str
    file: str
    scene: str
    track: str
    values: dict[str, float | None]
    """By metric."""
    undefined: dict[str, str]
    """Why a value is `None`."""
    megapixels: float
    bits: int
    """The depth in which it was compared."""
    copy_of: Role | None
    """Whether it is only its pair's input or target."""
    digest: str
    """Of the pixels, where it was asked for."""
    rounded_digest: str
    """The same, of the pixels in 8 bits."""


@dataclass(frozen=True)
class Scores:
    """The scores of one set of results, and how they were measured."""

    mean: dict[str, float | None]
    """Over the pictures; `None` if any of them has no value."""
    images: list[ImageScore]
    tracks: dict[str, dict[str, float | None]]
    """The means of each, if there are several."""
    splits: list[str]
    metrics: dict[str, str]
    """The definition of each."""
    ssim_preset: str
    border: int
    masks: list[str]
    bits: int
    encoding: Encoding
    """The pictures were compared in this depth and encoding."""
    simulated: bool
    readme: Readme | None
    remarks: list[str]

    def to_json(self) -> dict[str, Any]:
        """What `twinshot score --json` prints."""
        images = [_row(image) | ({"undefined": image.undefined} if image.undefined else {}) for image in self.images]
        return {"format": FORMAT} | vars(self) | {"images": images}

    def to_dataframe(self) -> pandas.DataFrame:
        """A row for each picture: id, file, scene, track, and a column for each metric."""
        return dataframe(map(_row, self.images))


@dataclass(frozen=True)
class Scorer:
    """Scores any number of methods on the same pairs, in the same way."""

    known: TargetSet
    pairs: Sequence[ScoredPair]
    metrics: MetricSet
    bits: int | None
    """The depth to compare in. `None` takes that of the deeper picture."""
    copies: CopyFinder
    runner: Runner

    def score(
        self, results: Results, ma_scores: Mapping[str, float], *, digests: bool = False
    ) -> tuple[list[ImageScore], list[str]]:
        """The scores, and remarks on them. Raises `RejectedError`."""
        faults: dict[str, str] = {}

        def score_one(pair: ScoredPair) -> tuple[ImageScore, np.ndarray, np.ndarray] | None:
            clean = self.known.read_target(pair)
            try:
                result = results.read(pair)
            except UnreadableError as error:
                faults[pair.id] = f"{results.files[pair.id]}: {error.explanation}"
            # After a fault the rest are still read, so that one message can name every problem.
            if faults or results.problems:
                return None
            image = self._measure(results, result, clean, pair, ma_scores.get(pair.id), digests)
            return image, _sketch(result), _sketch(clean)

        present = [pair for pair in self.pairs if pair.id in results.files]
        with single_threaded_blas():
            scored = list(filter(None, self.runner.map(f"Scoring {Path(results.name).name}", score_one, present)))
        if problems := results.problems + [faults[pair.id] for pair in present if pair.id in faults]:
            raise RejectedError(results.name, problems)
        images, own, wanted = zip(*scored, strict=True)
        return list(images), results.remarks + _mix_ups(images, results.labels, np.stack(own), np.stack(wanted))

    def _measure(
        self, results: Results, result: np.ndarray, clean: np.ndarray, pair: ScoredPair, ma: float | None, digests: bool
    ) -> ImageScore:
        bits, encoding = self.bits or 8 * max(result.itemsize, clean.itemsize), self.metrics.encoding
        compared = (
            convert(result, results.encoding, bits, encoding),
            convert(clean, self.known.encoding, bits, encoding),
        )
        digest = pixel_digest(result) if digests else ""
        return ImageScore(
            pair.id,
            results.files[pair.id],
            pair.scene,
            pair.track,
            *self.metrics.measure(*compared, pair, ma),
            megapixels=clean.size / 3e6,
            bits=bits,
            copy_of=self.copies.original_of(result, clean, pair),
            digest=digest,
            rounded_digest=pixel_digest(with_bits(result, 8)) if digests and result.itemsize > 1 else digest,
        )


def score_submission(
    path: Path, where: Path, scope: Scope, measures: Measures, ma: Path | None, runner: Runner
) -> Scores:
    """Score the results at `path` against the targets at `where`. Raises `RejectedError` with all their problems."""
    known = read_targets(where, scope)
    with open_submission(path, known.pixels) as submission:
        pairs = known.answered_by(submission)
        check_files(known, pairs, runner, inputs=False)
        results = results_of(submission, known, pairs, public=False)
        ma_scores = read_ma_scores(ma, pairs) if ma else {}
        metrics = MetricSet(measures, known, pairs, results.encoding, runner, with_pi=ma is not None)
        copies = CopyFinder(known, inputs=known.is_published)
        scorer = Scorer(known, pairs, metrics, measures.bits or results.bits, copies, runner)
        images, remarks = scorer.score(results, ma_scores)
    for role, count in Counter(image.copy_of for image in images if image.copy_of).items():
        remarks.append(f"The results are identical to the {role}s in {count} of {len(images)} pictures.")
    tracks = sorted({image.track for image in images})
    return Scores(
        means(images),
        images,
        {track: means([image for image in images if image.track == track]) for track in tracks if tracks[1:]},
        list(dict.fromkeys(pair.split for pair in pairs if pair.split)),
        metrics.definitions,
        measures.ssim,
        measures.border,
        metrics.mask_names,
        max(image.bits for image in images),
        metrics.encoding,
        known.simulated,
        submission.readme,
        known.remarks + remarks + (submission.readme.remarks if submission.readme else []),
    )


def means(images: Sequence[ImageScore]) -> dict[str, float | None]:
    """Each metric's mean over the pictures; `None` if any of them has no value."""
    columns = {metric: [image.values[metric] for image in images] for metric in images[0].values}
    return {
        metric: None if None in column else fmean(value or 0 for value in column) for metric, column in columns.items()
    }


def pixel_digest(pixels: np.ndarray) -> str:
    """The same for one picture in any lossless format, also where 8 bits are stored as 16."""
    if pixels.itemsize == 2 and np.array_equal(with_bits(narrow := with_bits(pixels, 8), 16), pixels):
        pixels = narrow
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()


def _row(image: ImageScore) -> dict[str, Any]:
    return {"id": image.id, "file": image.file, "scene": image.scene, "track": image.track, **image.values}


def _sketch(pixels: np.ndarray) -> np.ndarray:
    """The picture's coarse detail as a unit vector, which haze and dimming change little."""
    step = max(min(pixels.shape[:2]) // (4 * _SKETCH), 1)
    small = cv2.resize(pixels[::step, ::step, 1].astype(np.float32), (_SKETCH, _SKETCH), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-3)


def _mix_ups(
    images: Sequence[ImageScore], labels: Mapping[str, str], results: np.ndarray, targets: np.ndarray
) -> list[str]:
    """Results in the wrong order, or numbered after another version of the release, would merely score badly."""
    pairs = []
    own = np.einsum("ij,ij->i", results, targets)
    for place in np.flatnonzero(own < 0.3).tolist():
        likeness = targets @ results[place]
        if likeness.max() > max(own[place], 0) + 0.3:
            pairs.append(f"{images[place].file} like {labels[images[int(likeness.argmax())].id]}")
    if not pairs:
        return []
    return [
        f"Some results look like another target than their own: {', '.join(pairs[:10])}. Check their names or order, "
        "and that this is the release that was exported."
    ]
