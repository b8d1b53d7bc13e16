"""Targets that look alike to a pretrained encoder. It finds one place seen from another side, which features miss.

Places that only resemble each other come just as close, so no threshold can decide. A person does.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from twinshot.core.files import replacing, sha256
from twinshot.core.naming import Split
from twinshot.core.progress import Runner
from twinshot.dataset.decisions.edits import SceneRulings
from twinshot.dataset.findings import AGAINST, Finding
from twinshot.dataset.scenes.images import Matches, SceneImage
from twinshot.dataset.scenes.scenes import Scene
from twinshot.dataset.thumbnails import SCENE, thumbnail_path

_NEAREST = 3
_ROWS_AT_ONCE = 512
_IN_TRAINING = (
    "The training scenes that look most like {id} are {nearest}. Look at them: they may be other places. "
    "If one is the same place, record that with `twinshot decide OUT join`."
)
_IN_OTHER_DATASET = (
    "In the other dataset, {nearest} look most like {id}. Look at them: they may be other places. "
    "If one is the same place, do not train on one and test on the other."
)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A vector of length 1 for each of some images. The product of two vectors is their cosine similarity."""

    images: list[SceneImage]
    vectors: np.ndarray
    """(images, 384) float32."""

    def nearest_images(self) -> list[tuple[SceneImage, SceneImage]]:
        """Each image with each of its nearest few: candidates for the geometric check."""
        found = []
        for first in range(0, len(self.images), _ROWS_AT_ONCE):
            similarity = self.vectors[first : first + _ROWS_AT_ONCE] @ self.vectors.T
            nearest = np.argsort(-similarity, axis=1, kind="stable")[:, : _NEAREST + 1].tolist()
            found += [(one, other) for one, row in enumerate(nearest, first) for other in row if other != one]
        return [(self.images[one], self.images[other]) for one, other in found]


def encoder_weights(is_wanted: bool, folder: Path | None) -> Path | None:
    """The encoder's file from `folder` or else from the hub; `None`, with nothing imported, unless it `is_wanted`."""
    if not is_wanted:
        return None
    from twinshot.baseline.pretrained import encoder_file  # PyTorch is slow to import.

    return encoder_file(folder)


def embed_images(images: Sequence[SceneImage], weights: Path, runner: Runner) -> Embeddings:
    """Of the images that have a thumbnail. Each vector is kept in its image's folder for the next run."""
    from twinshot.baseline.pretrained import load_encoder

    encoder, name = load_encoder(weights), f"embedding-{sha256(weights)[:16]}"

    def embed(image: SceneImage) -> np.ndarray:
        if not (path := image.folder / name).is_file():
            with Image.open(thumbnail_path(image.folder, SCENE)) as thumbnail, replacing(path) as file:
                file.write(encoder.embed(np.asarray(thumbnail)).tobytes())
        return np.fromfile(path, np.float32)

    shown = [image for image in images if thumbnail_path(image.folder, SCENE).is_file()]
    # PyTorch has threads of its own.
    return Embeddings(shown, np.array(list(replace(runner, workers=1).map("Embedding targets", embed, shown))))


def note_similar(
    scenes: Sequence[Scene],
    splits: Mapping[str, Split | None],
    targets: Mapping[str, str],
    embeddings: Embeddings,
    matches: Matches,
    rulings: SceneRulings,
) -> Iterator[Finding]:
    """A note for each held-out scene, with its nearest training scenes. The nearest pair stands for its scene.

    `splits` and `targets` give each pair's split and its target's checksum, by id. A second note has the nearest images
    of another dataset, unless they match already. If no pair is held out, every scene gets that second note.
    """
    by_checksum = {image.sha256: vector for image, vector in zip(embeddings.images, embeddings.vectors, strict=True)}
    scene_of = {name: scene for scene in scenes for name in scene.ids if targets[name] in by_checksum}
    foreign = {image.id: by_checksum[image.sha256] for image in embeddings.images if image.id.startswith(AGAINST)}
    held_out = {name for name in scene_of if splits.get(name) in ("val", "test")}
    training = {name: by_checksum[targets[name]] for name in scene_of if held_out and splits.get(name) == "train"}
    if not training and not foreign:
        message = (
            "No `similar` notes were made, because the source does not declare both training and held-out pairs. "
            "Run `twinshot build --similar`, which makes a split."
        )
        yield Finding("similar", "note", message, is_general=True)
    matched = defaultdict(set)
    for own_image, other_image, _ in matches:
        matched[own_image.sha256].add(other_image.id)

    for known, wording in ((training, _IN_TRAINING), (foreign, _IN_OTHER_DATASET)):
        names, vectors = list(known), np.array(list(known.values()))
        for scene in scenes if known else ():
            if not (own := [name for name in scene.ids if name in (held_out or scene_of)]):
                continue
            similarity = np.array([by_checksum[targets[name]] for name in own]) @ vectors.T
            leaks = {*scene.ids, *(other for name in scene.ids for other in matched[targets[name]] & foreign.keys())}
            nearest: dict[Scene | str, int] = {}
            for column in np.argsort(-similarity.max(axis=0), kind="stable").tolist():
                if names[column] not in leaks:
                    nearest.setdefault(scene_of.get(names[column], names[column]), column)
                if len(nearest) == _NEAREST:
                    break
            # A scene that a person has ruled on is not replaced by the next nearest, so that the review ends.
            columns = [
                column
                for other, column in nearest.items()
                if not rulings.separates(own, other.ids if isinstance(other, Scene) else [other])
            ]
            if columns:
                values = {names[column]: float(similarity[:, column].max()) for column in columns}
                yield _note(own[similarity[:, columns[0]].argmax()], values, wording)


def _note(held_out: str, nearest: Mapping[str, float], wording: str) -> Finding:
    listed = ", ".join(f"{name.removeprefix(AGAINST)} ({value:.2f})" for name, value in nearest.items())
    message, best = wording.format(id=held_out, nearest=listed), round(max(nearest.values()), 3)
    links = tuple((held_out, name) for name in nearest)
    return Finding("similar", "note", message, best, "cosine similarity", ids=(held_out, *nearest), links=links)
