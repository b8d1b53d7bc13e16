"""The pictures by which scenes are compared. Their features lie on disk, so memory does not grow with the dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from twinshot.calibration.calibrator import Calibrator, Preview
from twinshot.calibration.miniature import Miniature
from twinshot.core.errors import UnreadableError
from twinshot.core.files import sha256, sha256_if_readable
from twinshot.core.memo import remembered
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.versions import key_of
from twinshot.dataset.findings import Finding
from twinshot.dataset.scenes.features import Features, scene_features
from twinshot.dataset.scenes.grouping import ImageMatch, find_matches
from twinshot.dataset.thumbnails import SCENE, save_thumbnail

FEATURES = "features"
_HEADER_BYTES, _POINT_BYTES, _DESCRIPTOR_BYTES = 8, 8, 128


@dataclass(frozen=True, eq=False)
class SceneImage:
    """A target: of this dataset, of the one that it is compared against, or of an earlier version."""

    id: str
    sha256: str
    """Of the original file."""
    folder: Path
    """Holds its features and, unless it is of an earlier version, its thumbnail."""


Matches = list[tuple[SceneImage, SceneImage, ImageMatch]]


def save_scene_image(folder: Path, features: Features, pixels: np.ndarray) -> None:
    """Save the features and the 8-bit sRGB thumbnail. Releases store the features, so their layout must not change."""
    parts = features.size.astype("<i4"), features.points.astype("<f4"), features.descriptors
    (folder / FEATURES).write_bytes(b"".join(part.tobytes() for part in parts))
    save_thumbnail(folder, SCENE, pixels)


class StoredFeatures(Sequence[Features]):
    """The features in some folders, each read when it is asked for."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders

    def __len__(self) -> int:
        return len(self._folders)

    def __getitem__(self, index: Any) -> Any:
        data = np.fromfile(self._folders[index] / FEATURES, np.uint8)
        count = (len(data) - _HEADER_BYTES) // (_POINT_BYTES + _DESCRIPTOR_BYTES)
        size, points, descriptors = np.split(data, [_HEADER_BYTES, _HEADER_BYTES + count * _POINT_BYTES])
        return Features(size.view("<i4"), points.view("<f4").reshape(-1, 2), descriptors.reshape(-1, _DESCRIPTOR_BYTES))


def describe_targets(
    table: PairTable,
    recipe: Recipe,
    folder: Path,
    runner: Runner,
    prefix: str = "",
    calibrator: Calibrator | None = None,
) -> tuple[list[SceneImage], list[Finding]]:
    """The targets of pairs that are not processed, and a finding for each that cannot be read.

    Their files go into `folder`, and `prefix` goes before their ids. With a `calibrator`, each target is developed and
    its charts are ignored as in a build, which is slower.
    """
    source = replace(recipe.source, encoding=table.encoding or recipe.source.encoding, bits=None)
    opener = calibrator or Calibrator(Recipe(source=source, chart=replace(recipe.chart, values=None)))

    def describe(numbered: tuple[int, Pair]) -> SceneImage | Finding:
        number, pair = numbered
        try:
            (frame,) = opener.open(pair.target)
        except UnreadableError as error:
            name = prefix + table.name(pair.target)
            message = f"{name} was not compared: {error.explanation}"
            return Finding("unreadable", "warning", message, 1, "files", files=(name,))
        calibration = calibrator and calibrator.calibrate_target(frame, Preview.of(frame), pair.chart_corners)
        miniature = Miniature.of(frame, calibration.development if calibration else frame.as_shot)
        place = folder / str(number)
        place.mkdir(parents=True)
        save_scene_image(
            place, scene_features(miniature, calibration.outlines if calibration else ()), miniature.pixels
        )
        return SceneImage(prefix + pair.id, sha256_if_readable(pair.target), place)

    targets = list({pair.target: pair for pair in reversed(table.pairs)}.values())[::-1]
    described = list(runner.map("Reading targets", describe, list(enumerate(targets))))
    images = [entry for entry in described if isinstance(entry, SceneImage)]
    return images, [entry for entry in described if isinstance(entry, Finding)]


def compare_images(
    own: Sequence[SceneImage],
    others: Sequence[SceneImage],
    recipe: Recipe,
    runner: Runner,
    memo: Path,
    candidates: Sequence[tuple[SceneImage, SceneImage]] = (),
) -> Matches:
    """The images that show one place, of which the first is always one of `own`.

    `candidates` are compared even if their features do not suggest it. The file `memo` keeps the result.
    """
    images, coverage = [*own, *others], recipe.checks.scene_coverage
    folders = [image.folder for image in images]
    numbers = {image: number for number, image in enumerate(images)}
    further = [(numbers[one], numbers[other]) for one, other in candidates]
    key = key_of([sha256(folder / FEATURES) for folder in folders], coverage, further)
    found = remembered(
        memo, key, list[ImageMatch], lambda: find_matches(StoredFeatures(folders), runner, coverage, further)
    )
    return [(images[match.first], images[match.second], match) for match in found if match.first < len(own)]
