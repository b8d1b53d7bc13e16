"""Validating a dataset by training on it: one model and one verdict for each track."""

import hashlib
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from twinshot.baseline.checkpoints import TrainingState
from twinshot.baseline.comparators.published import PublishedModel
from twinshot.baseline.models import create_model, load_model, save_model, weights_file
from twinshot.baseline.pairs import TrainingSet, read_unscaled
from twinshot.baseline.pretrained import weights_in
from twinshot.baseline.reference.format1 import Format1Model
from twinshot.baseline.registry import REFERENCE, ModelChoice, name_of
from twinshot.baseline.restorer import Budget, Restorer
from twinshot.baseline.scores import METHODS, SCORES, Method, PairScores, Quality, Scores, TrackScores, Verdict
from twinshot.baseline.scoring import pair_pictures, score_pair, score_training_pair
from twinshot.baseline.training import train
from twinshot.baseline.verdict import doubts, find_suspects, measure_margins, reach_verdict
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import sha256_if_readable, to_json, write_json
from twinshot.core.pairs import Pair, PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import BaselineRecipe, Encoding

_WORST_FIRST: tuple[Verdict, ...] = ("failed", "unvalidated", "passed")
_SHOWN_SUSPECTS = 12


@dataclass(frozen=True)
class TrainingOptions:
    """What to train and how, beyond the recipe. A release is validated with the defaults."""

    model: ModelChoice = REFERENCE
    seconds: float | None = None
    device: str | None = None
    start_from: Path | None = None
    checkpoints: Path | None = None
    """A folder from which an interrupted run goes on. It is removed at the end."""
    encoder: Path | None = None
    """A folder with the weights of the model's pretrained encoder, instead of its hub."""
    extra: Sequence[Pair] = ()
    """Pairs of other sources, which are only trained on. They have the table's encoding, and their track's scale."""


_DEFAULTS = TrainingOptions()


def validate(
    table: PairTable,
    out: Path,
    recipe: BaselineRecipe,
    runner: Runner,
    options: TrainingOptions = _DEFAULTS,
    *,
    unscored: Mapping[str, Sequence[Path]] | None = None,
    remarks: Sequence[str] = (),
) -> Scores:
    """Train and score a model on each track, and write the weights and scores.json into `out`.

    Every pair needs its scene and its split, and the pairs of a track have one scale. Test pairs are scored, and
    influence nothing. `unscored` gives, by id, masks of the target's size whose pixels are kept out of the scores.
    `remarks` are stored with the scores.
    """
    names, encoding = sorted({pair.track for pair in table.pairs}), table.encoding or "srgb"
    tracks, models = [], {}
    for number, name in enumerate(names, 1):
        pairs, notes = with_validation_split([pair for pair in table.pairs if pair.track == name])
        if not {"train", "val"} <= {pair.split for pair in pairs}:
            reason = "The baseline needs a training scene and another to validate on, so there is no verdict."
            tracks.append(TrackScores(name, "unvalidated", [reason]))
            continue
        own, extra = [pair for pair in pairs if pair.split == "train"], [p for p in options.extra if p.track == name]
        model, state = _trained(TrainingSet(own + extra, recipe.seed, runner), encoding, recipe.steps, options)
        models[weights := "weights.safetensors" if len(names) == 1 else f"weights-{number}.safetensors"] = model
        is_reference = name_of(options.model) == REFERENCE
        track = _assessed(pairs, model, is_reference, lambda pair: (unscored or {}).get(pair.id, ()), runner)
        tracks.append(
            replace(
                track,
                reasons=track.reasons + notes,
                weights=weights,
                trained_on=len(state.seen),
                steps=state.steps,
                stages=state.stage_ends,
                curve=state.curve,
                scale=model.scale,
            )
        )
    verdict = min((track.verdict for track in tracks), key=_WORST_FIRST.index)
    steps = max(track.steps for track in tracks)
    scores = Scores(verdict, steps, recipe.seed, tracks, name_of(options.model), options.seconds, table.simulated)
    scores = replace(scores, encoding=encoding, remarks=list(remarks))
    # Only now, so that an interrupted run leaves an earlier one's weights with their own scores.
    for weights, model in models.items():
        save_model(model, scores.model, out / weights)
    write_json(out / SCORES, scores.to_json())
    if options.checkpoints:
        shutil.rmtree(options.checkpoints, ignore_errors=True)
    return scores


def with_validation_split(pairs: list[Pair]) -> tuple[list[Pair], list[str]]:
    """One track's pairs, and a sentence if some had to be held out."""
    if any(pair.split == "val" for pair in pairs):
        return pairs, []
    held_out = set(sorted({pair.scene for pair in pairs if pair.split == "train"})[1::8])
    pairs = [replace(pair, split="val") if pair.split == "train" and pair.scene in held_out else pair for pair in pairs]
    return pairs, [f"There is no validation split, so the baseline held out {len(held_out)} of the training scenes."]


def _trained(
    training: TrainingSet, encoding: Encoding, steps: int, options: TrainingOptions
) -> tuple[Restorer, TrainingState]:
    track, runner, budget = training.pairs[0].track, training.runner, Budget(steps, options.seconds)
    start = options.start_from and weights_file(options.start_from, track or None)
    if start:
        model = load_model(start, choice=options.model, device=options.device)
        if isinstance(model, Format1Model | PublishedModel):
            kind = "of an earlier model" if isinstance(model, Format1Model) else "a published checkpoint"
            raise TwinshotError(f"{start} is {kind}, which only restores. Train without it.")
    else:
        model = create_model(options.model, training.seed, options.device, options.encoder)
    degraded, target = read_unscaled(training.pairs[0])
    model.encoding, model.bits, model.scale = encoding, 8 * degraded.itemsize, len(target) // len(degraded)
    checkpoint = None
    if options.checkpoints and not isinstance(model, PublishedModel):
        files = [*(file for pair in training.pairs for file in (pair.input, pair.target)), *filter(None, [start])]
        files += [weights_in(options.encoder)] if options.encoder else []
        digests = list(runner.map("Identifying training pairs", sha256_if_readable, files))
        run = to_json([name_of(options.model), budget, training.seed, digests])
        checkpoint = options.checkpoints / hashlib.sha256(run.encode()).hexdigest()[:24]
    stage = f"Training the baseline on {track}" if track else "Training the baseline"
    return model, train(model, training, budget, checkpoint, lambda percent: runner.progress(stage, percent, 100))


def _assessed(
    pairs: list[Pair], model: Restorer, is_reference: bool, masks: Callable[[Pair], Sequence[Path]], runner: Runner
) -> TrackScores:
    """A track's scores and verdict, without the facts of its training."""
    track, by_id = pairs[0].track, {pair.id: pair for pair in pairs}
    training, held_out = ([pair for pair in pairs if (pair.split == "train") == wanted] for wanted in (True, False))
    fitted, outlines = zip(
        *runner.map("Looking for suspects", lambda pair: score_training_pair(pair, model, masks(pair)), training),
        strict=True,
    )
    # The best that can be done without looking: the mean target, smoothed so that it remembers no scene.
    control = np.mean(outlines, axis=0)
    results = runner.map("Scoring the baseline", lambda pair: score_pair(pair, model, masks(pair), control), held_out)
    scored = list(filter(None, results))
    if not (validation := [pair for pair in scored if pair.split == "val"]):
        return TrackScores(track, "unvalidated", ["Masks cover every validation pair, so there is no verdict."])

    margins = measure_margins(validation)
    verdict, reasons = reach_verdict(margins, validation, is_reference)
    reasons += doubts(margins)
    if suspects := find_suspects([*filter(None, fitted), *validation]):
        named = some_of([suspect.id for suspect in suspects], _SHOWN_SUSPECTS)
        reasons.append(f"Suspects, which the model fits far worse than the rest: {named}.")
    ranked = sorted(validation, key=lambda pair: -pair.methods["baseline"].psnr)
    best_middle_worst = [ranked[rank].id for rank in sorted({0, len(ranked) // 2, len(ranked) - 1})]
    shown, shown_suspects = (
        [pair_pictures(by_id[name], model, masks(by_id[name])) for name in ids]
        for ids in (best_middle_worst, [suspect.id for suspect in suspects[:_SHOWN_SUSPECTS]])
    )
    return TrackScores(
        track,
        verdict,
        reasons,
        means=_means(scored),
        margins=margins,
        suspects=suspects,
        pairs=scored,
        shown=shown,
        shown_suspects=shown_suspects,
    )


def _means(pairs: Sequence[PairScores]) -> dict[str, dict[Method, Quality]]:
    return {
        split: {
            method: Quality(*np.mean([astuple(pair.methods[method]) for pair in inside], axis=0).tolist())
            for method in METHODS
        }
        for split in ("val", "test")
        if (inside := [pair for pair in pairs if pair.split == split])
    }
