"""Other sources to train on. Datasets of one group often repeat its places, so each is checked for leaks."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.pairs import scale_of
from twinshot.baseline.validation import with_validation_split
from twinshot.calibration.calibrator import Calibrator
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import sha256_if_readable
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.workers import parallel_map, single_threaded_blas
from twinshot.dataset.request import Request
from twinshot.dataset.scenes.images import compare_images, describe_targets
from twinshot.dataset.scenes.scenes import group_scenes
from twinshot.dataset.training.preparation import read_for_training, readable_table

_NAMED_PAIRS = 12
_BUILD_IT = "Run `twinshot build` on it with the options that it needs, and give that release with --extra."


def extra_pairs(
    sources: Sequence[Path], table: PairTable, recipe: Recipe, folder: Path, runner: Runner
) -> tuple[list[Pair], list[str]]:
    """The pairs of `sources` that show no validation or test scene of `table`, and a remark for each source.

    `table` is from `readable_table`. Pictures that must be converted are written into `folder`.
    """
    if not sources:
        return [], []
    each = [_read(path, f"extra:{n}/", table, folder / str(n), runner) for n, path in enumerate(sources, 1)]
    shown = _held_out_shown([pair for pairs in each for pair in pairs], table, recipe, runner)
    kept, remarks = [], []
    for path, pairs in zip(sources, each, strict=True):
        kept += (own := [pair for pair in pairs if pair.id not in shown])
        remark = f"The extra source {path.resolve().name} added {len(own)} of its {len(pairs)} pairs to the training."
        if leaks := [f"{pair.id.partition('/')[2]} ({shown[pair.id]})" for pair in pairs if pair.id in shown]:
            remark += f" The others are in the scene of a held-out pair: {some_of(leaks, _NAMED_PAIRS)}."
        remarks.append(remark)
    return kept, remarks


def _read(path: Path, prefix: str, table: PairTable, folder: Path, runner: Runner) -> list[Pair]:
    """A source's pairs in the tracks of `table`, with `prefix` before their ids and their scenes."""
    try:
        other = readable_table(*read_for_training(Request(path, folder), runner), folder, runner)
    except TwinshotError as error:
        raise TwinshotError(f"The extra source {path} cannot be used as it is. {error} {_BUILD_IT}") from error
    if other.encoding != table.encoding:
        raise TwinshotError(f"{path} holds {other.encoding} values, but the source {table.encoding} ones. {_BUILD_IT}")
    ours, theirs = ({pair.track: pair for pair in each.pairs} for each in (table, other))
    tracks = {name: name for name in theirs if name in ours}
    if len(ours) == len(theirs) == 1 and "" in {*ours, *theirs}:
        tracks = dict(zip(theirs, ours, strict=True))
    if not tracks:
        raise TwinshotError(
            f"{path} has the tracks {sorted(theirs)}, but the source has {sorted(ours)}. Give a source with one of "
            "those, or name them in the `track` column of a table."
        )
    for their, our in tracks.items():
        if (scale := scale_of(theirs[their])) != (wanted := scale_of(ours[our])):
            raise TwinshotError(f"{path} has the scale {scale}, but the source {wanted}. Give pairs of that scale.")
    return [
        replace(
            pair, id=prefix + pair.id, scene=pair.scene and prefix + pair.scene, track=tracks[pair.track], split="train"
        )
        for pair in other.pairs
        if pair.track in tracks
    ]


def _held_out_shown(extra: list[Pair], table: PairTable, recipe: Recipe, runner: Runner) -> dict[str, str]:
    """For each extra pair that is in a held-out scene, by a match or a chain of them, a held-out pair's id."""
    tracks = sorted({pair.track for pair in table.pairs})
    own = [pair for name in tracks for pair in with_validation_split([p for p in table.pairs if p.track == name])[0]]
    # The pictures are developed already.
    recipe = replace(recipe, source=replace(recipe.source, encoding=table.encoding or "srgb", bits=None))
    with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch, single_threaded_blas():
        theirs, ours = (
            describe_targets(replace(table, pairs=pairs), recipe, Path(scratch, name), runner, "", Calibrator(recipe))[
                0
            ]
            for name, pairs in (("extra", extra), ("own", own))
        )
        matches = compare_images(theirs, ours, recipe, runner, Path(scratch, "scenes.json"))
    pairs = own + extra
    checksums = parallel_map(lambda pair: (sha256_if_readable(pair.input), sha256_if_readable(pair.target)), pairs)
    shown: dict[str, str] = {}
    for scene in group_scenes(pairs, dict(zip((pair.id for pair in pairs), checksums, strict=True)), matches):
        if held_out := [pair.id for pair in scene.pairs if pair.split != "train"]:
            shown |= dict.fromkeys(scene.ids, held_out[0])
    return shown
