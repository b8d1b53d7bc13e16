"""Making a source's pairs ready for training, without changing or leaving out any of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.pairs import scale_of
from twinshot.calibration.calibrator import Calibrator
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import TwinshotError
from twinshot.core.exif import read_exif
from twinshot.core.files import sha256_if_readable
from twinshot.core.images import is_raw, read_picture
from twinshot.core.naming import Split
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import Encoding, Recipe
from twinshot.core.workers import parallel_map, single_threaded_blas
from twinshot.dataset.release.release import read_release
from twinshot.dataset.request import Request
from twinshot.dataset.runs import read_pairs
from twinshot.dataset.scenes.images import compare_images, describe_targets
from twinshot.dataset.scenes.leaks import describe_leak
from twinshot.dataset.scenes.scenes import group_scenes, precedence
from twinshot.dataset.scenes.splitting import assign_balanced_splits, balance_groups

_NAMED_LEAKS = 10


def read_for_training(request: Request, runner: Runner) -> tuple[PairTable, Recipe]:
    """A source's pairs and their recipe. A monitor session is refused."""
    source, recipe = read_pairs(request, runner)
    if any(pair.views for pair in source.pairs):
        raise TwinshotError(f"{request.source} holds photographs of a monitor, not rectified. Train on its release.")
    return source, recipe


def split_by_scene(source: PairTable, recipe: Recipe, scratch: Path, runner: Runner) -> tuple[PairTable, list[str]]:
    """The pairs with their scenes and splits, found as a build finds them, and a remark for each leak.

    A declared split stays as it is, even if it leaks. A release's pictures are not compared again, since a
    person may have separated some that match.
    """
    matches = []
    if source.kind != "release":
        with single_threaded_blas():
            images, _ = describe_targets(source, recipe, scratch, runner, calibrator=Calibrator(recipe))
            distinct = list({image.sha256: image for image in reversed(images)}.values())[::-1]
            matches = compare_images(distinct, [], recipe, runner, scratch / "scenes.json")
    checksums = parallel_map(
        lambda pair: (sha256_if_readable(pair.input), sha256_if_readable(pair.target)), source.pairs
    )
    digests = dict(zip((pair.id for pair in source.pairs), checksums, strict=True))
    scenes = group_scenes(source.pairs, digests, matches, may_name_sites=recipe.privacy.log_text)

    members = {scene.name: scene.pairs for scene in scenes}
    declared: dict[str, Split] = {
        name: split for name, pairs in members.items() if (split := max((pair.split for pair in pairs), key=precedence))
    }
    sizes = {name: len(pairs) for name, pairs in members.items()}
    splits = assign_balanced_splits(sizes, balance_groups(members, recipe.split.balance), declared, recipe.split)
    scene_of = {name: scene.name for scene in scenes for name in scene.ids}
    pairs = [
        replace(pair, scene=scene_of[pair.id], split=pair.split or splits[scene_of[pair.id]]) for pair in source.pairs
    ]

    leaks = [f"Leak: {describe_leak(scene, digests)}" for scene in scenes if scene.crosses_splits]
    if leaks:
        count = "1 scene is" if len(leaks) == 1 else f"{len(leaks)} scenes are"
        advice = (
            f"The declared split leaks: {count} in several splits, so held-out scores may be too high. The split was "
            "kept. `twinshot qa` shows each leak, and `twinshot build` makes a split without them."
        )
        leaks = [advice, *leaks[:_NAMED_LEAKS]]
    return replace(source, pairs=pairs), leaks


def readable_table(source: PairTable, recipe: Recipe, folder: Path, runner: Runner) -> PairTable:
    """The pairs as the baseline reads them. Every pair is read now, so that a fault is found before the training.

    RAW frames, and pictures whose values the recipe changes, are written into `folder` as PNG files.
    """
    is_developed = any(not is_raw(pair.target) for pair in source.pairs)
    encoding = recipe.source.encoding if is_developed else recipe.image.encoding

    def read(pair: Pair) -> tuple[Pair, int]:
        copy = replace(pair, input=folder / f"input/{pair.id}.png", target=folder / f"target/{pair.id}.png")
        if is_raw(pair.input) or is_raw(pair.target):
            _develop(pair, copy, recipe.image.bits, encoding)
            return copy, 1
        if recipe.source.bits or encoding != "srgb":
            pictures = [read_picture(path, recipe.source.bits, encoding) for path in (pair.input, pair.target)]
            scale = scale_of(pair)
            if not any(picture.conversion for picture in pictures):
                return pair, scale
            for path, picture in zip((copy.input, copy.target), pictures, strict=True):
                write_png(path, picture.pixels)
            return copy, scale
        return pair, scale_of(pair)

    scaled = list(runner.map("Reading the pairs", read, source.pairs))
    said = source.simulated or any(pair.simulated for pair in source.pairs)
    simulated = said or read_exif(source.pairs[0].target).simulated
    return replace(source, pairs=_with_scale_tracks(scaled), encoding=encoding, simulated=simulated)


def unscored_masks(source: PairTable) -> dict[str, list[Path]]:
    """By id, the masks that a release or an export keeps out of scores."""
    if source.kind == "release":
        release = read_release(source.root)
        return {pair.id: [mask.path for mask in release.unscored_masks(pair)] for pair in release.pairs}
    names = {pair.id: dict(pair.extra).get("redaction_mask") for pair in source.pairs}
    return {pair_id: [source.documents[0].parent / name] for pair_id, name in names.items() if name}


def _develop(pair: Pair, copy: Pair, bits: int, encoding: Encoding) -> None:
    """Both frames get the target's as-shot balance."""
    degraded, target = open_frame(pair.input), open_frame(pair.target)
    if (degraded.size, degraded.is_raw) != (target.size, target.is_raw):
        raise TwinshotError(
            f"{pair.input} and its target {pair.target} differ in size or kind. Correct that pair, or train "
            "on a release made by `twinshot build`."
        )
    for path, frame in ((copy.input, degraded), (copy.target, target)):
        write_png(path, frame.pixels(target.as_shot, bits, encoding))


def _with_scale_tracks(scaled: Sequence[tuple[Pair, int]]) -> list[Pair]:
    """One model learns one scale. If every input is smaller than its target, each scale is a track."""
    if all(scale > 1 for _, scale in scaled):
        scaled = [(replace(pair, track=pair.track or f"x{scale}"), scale) for pair, scale in scaled]
    counts = Counter((pair.track, scale) for pair, scale in scaled)
    usual = dict(sorted(counts, key=counts.__getitem__))
    for pair, scale in scaled:
        if scale != usual[pair.track]:
            raise TwinshotError(
                f"{pair.input} and its target have the scale {scale}, but other pairs have {usual[pair.track]}. "
                "Correct that pair, or give each scale a track of its own."
            )
    return [pair for pair, _ in scaled]
