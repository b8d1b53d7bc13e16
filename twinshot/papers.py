"""The API for a dataset's paper."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.baseline.registry import REFERENCE, ModelChoice, name_of
from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Progress, Runner, silent

if TYPE_CHECKING:
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.paper.paper import Paper


def paper(
    release: str | Path,
    out: str | Path,
    *,
    models: Sequence[ModelChoice] = (),
    results: Mapping[str, str | Path] | None = None,
    encoders: Mapping[str, str | Path] | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    device: str | None = None,
    split: str | None = None,
    track: str | None = None,
    show: Sequence[str] = (),
    measures: Measures | None = None,
    creator: str | None = None,
    url: str | None = None,
    published: date | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Paper:
    """Train or take each method, score all alike, and write the figures, the tables and main.tex.

    An interrupted call goes on when it is made again, and finished trainings are not repeated.

    Args:
        release: The release's folder.
        out: A new folder, or that of an earlier call.
        models: Those to train, as for `train_baseline`. With no models and no results, the reference model.
        results: By name, the results of methods that were run elsewhere, as for `score`.
        encoders: By a model's name, a folder with its pretrained encoder. By default, it comes from its hub.
        steps: The length of each training. By default, the recipe's.
        seconds: A time for each training, in place of `steps`.
        seed: By default, the recipe's.
        device: As for `train_baseline`.
        split: "test" or "val". By default test, if the release has it.
        track: Only this track.
        show: The pairs for the grid of results, each "ID" or "ID:X,Y,W,H" with a crop in the target's pixels.
        measures: The metrics, masks and border, as for `score`.
        creator: The author of the paper and of the dataset's BibTeX entry.
        url: The dataset's home page.
        published: The date, for the BibTeX entry.
        workers: The number of threads that read and score pictures. By default, one for each core.
        progress: Called with a stage's name, the steps done and the steps in all.

    >>> twinshot.paper(release, "paper", models=["wiener"]).shows_withheld_targets
    ['figures/comparison.pdf']
    """
    from twinshot.baseline.restorer import Budget
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.paper.benchmark import Methods
    from twinshot.challenge.paper.paper import PaperOptions, write_paper
    from twinshot.core.recipe import load_recipe
    from twinshot.dataset.release.release import read_release

    if seconds is not None and (steps is not None or not 0 < seconds < math.inf):
        raise TwinshotError(f"The time to train is {seconds} s. Give a finite time above 0 or steps, and not both.")
    found = read_release(Path(release))
    stated = {"steps": steps, "seed": seed}
    training = vars(found.recipe.baseline) | {key: value for key, value in stated.items() if value is not None}
    recipe = load_recipe(changes={f"baseline.{key}": training[key] for key in stated}).baseline
    methods = Methods(
        [models] if isinstance(models, str) else list(models or (() if results else [REFERENCE])),
        {name: Path(path) for name, path in (results or {}).items()},
        Budget(recipe.steps, seconds),
        recipe.seed,
        device,
        measures or Measures(),
        {name_of(name): Path(path) for name, path in (encoders or {}).items()},
    )
    options = PaperOptions(split, track, [show] if isinstance(show, str) else show, creator, url, published)
    return write_paper(found, Path(out), methods, options, Runner(workers, progress))
