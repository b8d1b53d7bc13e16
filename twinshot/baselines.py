"""The API for training a baseline, and for restoring pictures with it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinshot.baseline.registry import REFERENCE, ModelChoice
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import reporting_lack_of_memory
from twinshot.core.progress import Progress, Runner, silent
from twinshot.core.recipe import Encoding, Recipe, RecipeChoice

if TYPE_CHECKING:
    import numpy as np

    from twinshot.baseline.scores import Scores


def train_baseline(
    source: str | Path,
    out: str | Path,
    *,
    model: ModelChoice = REFERENCE,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    start_from: str | Path | None = None,
    encoder: str | Path | None = None,
    extra: str | Path | Sequence[str | Path] = (),
    device: str | None = None,
    recipe: str | Path | Recipe | None = None,
    changes: Mapping[str, Any] | None = None,
    input: str | None = None,
    target: str | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Train a model on each track of a source as it is. An interrupted call goes on when it is made again.

    Args:
        source: A release, a folder of pairs or a table. No pair is left out.
        out: The folder for the weights, scores.json and report.html.
        model: A model's name, "module:factory", or a function that returns a `torch.nn.Module`. The file of a
            published checkpoint is scored, and not trained.
        steps: The length of each track's training. By default, the recipe's.
        seconds: A time for each track, in place of `steps`.
        seed: By default, the recipe's.
        start_from: Weights of the same model to begin with.
        encoder: A folder with the weights of the model's pretrained encoder, instead of its hub.
        extra: More sources to train on. Their pairs that show a validation or test scene are left out.
        device: "cpu", "cuda", "cuda:N" or "mps". By default, the best that is present.
        recipe: A preset's name, a TOML file or a `Recipe`. By default, the source's.
        changes: Recipe keys to set, such as `{"source.encoding": "linear"}`.
        input: A pattern for the inputs' paths, such as "{split}/lq/{id}.png".
        target: A pattern for the targets' paths.
        workers: The number of threads that read and score pairs. By default, one for each core.
        progress: Called with a stage's name, the steps done and the steps in all.

    >>> scores = twinshot.train_baseline(release, "trained", model="wiener")
    >>> sorted(set(scores.to_dataframe().method))
    ['baseline', 'control', 'unprocessed']
    """
    from twinshot.baseline.validation import TrainingOptions
    from twinshot.dataset.request import Request
    from twinshot.dataset.training.source import train_on_source

    if seconds is not None and (steps is not None or not 0 < seconds < math.inf):
        raise TwinshotError(f"The time to train is {seconds} s. Give a finite time above 0 or steps, and not both.")
    given = {"baseline.steps": steps, "baseline.seed": seed, "source.input": input, "source.target": target}
    choice = RecipeChoice(
        recipe, {**(changes or {}), **{key: value for key, value in given.items() if value is not None}}
    )
    start, folder = (Path(path) if path else None for path in (start_from, encoder))
    options = TrainingOptions(model, seconds, device, start, encoder=folder)
    more = [Path(path) for path in ([extra] if isinstance(extra, str | Path) else extra)]
    with reporting_lack_of_memory():
        return train_on_source(Request(Path(source), Path(out), choice), Runner(workers, progress), options, more)


def restore(
    weights: str | Path,
    picture: str | Path | np.ndarray,
    *,
    track: str | None = None,
    model: ModelChoice | None = None,
    device: str | None = None,
    encoding: Encoding | None = None,
    source_bits: int | None = None,
) -> np.ndarray:
    """Restore a picture. The result has the picture's depth and encoding; weights for super-resolution enlarge it.

    Args:
        weights: A release, a folder from `train_baseline`, a weights file, or a published checkpoint.
        picture: A file, or (height, width, 3) RGB pixels of uint8 or uint16.
        track: Chooses among the weights in a folder.
        model: Needed only for a model of your own.
        device: As for `train_baseline`.
        encoding: "srgb" or "linear": what the picture holds. By default, what its release, export or capture says,
            or else the encoding that the weights were trained on. The picture is converted for the model if needed.
        source_bits: The bits that a 16-bit file uses, if it holds fewer, such as 12.

    >>> _ = twinshot.train_baseline(release, "wiener", model="wiener")
    >>> twinshot.restore("wiener", pairs / "01_hazy.png").dtype
    dtype('uint8')
    """
    from twinshot.dataset.training.restoring import open_baseline, restore_picture

    if encoding not in (None, "srgb", "linear"):
        raise TwinshotError(f"There is no encoding {encoding!r}. Choose from srgb, linear.")
    restorer = open_baseline(Path(weights), track, model, device)
    return restore_picture(
        restorer, Path(picture) if isinstance(picture, str) else picture, encoding, source_bits
    ).pixels
