"""Batches for the coarse network. A few dozen pairs are soon learned by heart, so they are varied, cell by cell."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twinshot.baseline.reference.cells import GRID, CellStatistics, CrossProducts, split_terms
from twinshot.baseline.reference.networks import Guide, places, positions
from twinshot.baseline.restorer import Step

GRIDS = (GRID, GRID * 4 // 5, GRID * 4 // 3)
"""Each pair is summarised at three scales."""
_BATCH, _CROP = 8, 56
_SIMULATED_UNTIL, _SIMULATED_SHARE = 0.7, 0.6
_THINNED_SHARE = 0.3
_DROPPED_SHARE = 0.1  # Of a guide's channels.
# The power to which a change of exposure enters each term of a summary.
_DEGREES = torch.tensor([1, 1, 2, 2, 2, 1, 1, 2, 2, 2, 2, 2, 2, 2])[:, None, None, None]


class PairSummary:
    """A training pair's cell statistics at each of `GRIDS`, its veil, and any `views`: an encoder's features of it."""

    def __init__(self, scales: list[Tensor], views: Sequence[Tensor] = ()) -> None:
        self.scales = [(summary, positions(*summary.shape[2:]), places(*summary.shape[2:])) for summary in scales]
        self.veil, self.views = _veil_of(scales[0]), views


def varied_batch(pairs: list[PairSummary], step: Step, *, simulate: bool) -> tuple[Tensor, Tensor, list[Guide]]:
    """Summaries as (terms, batch, 3, rows, columns), their positions, and their guides if the pairs have views.

    With `simulate`, the first part of training also lays the degradation of one pair over the target of another. Pairs
    with views are only cropped and mirrored, since their features would not follow any other change.
    """
    rng = step.rng
    drawn = [pairs[index] for index in rng.integers(len(pairs), size=_BATCH)]
    chosen = [pair.scales[rng.integers(len(GRIDS))] for pair in drawn]
    veils = [pairs[index].veil for index in rng.integers(len(pairs), size=_BATCH)]
    wholes = [*veils, *(summary for summary, *_ in chosen)]
    height, width = (min(_CROP, *(whole.shape[axis] for whole in wholes)) for axis in (-2, -1))

    def cropped(*parts: Tensor) -> list[Tensor]:
        top, left = rng.integers(np.subtract(parts[0].shape[-2:], (height, width)) + 1)
        axes = [-1] if rng.random() < 0.5 else []
        return [part[..., top : top + height, left : left + width].flip(axes) for part in parts]

    summaries, crop_positions, guides = [], [], []
    for pair, whole, veil in zip(drawn, chosen, veils, strict=True):
        summary, position, at = cropped(*whole)
        if pair.views:
            features = pair.views[rng.integers(len(pair.views))]
            kept = (rng.random(features.shape[-1]) >= _DROPPED_SHARE) / (1 - _DROPPED_SHARE)
            guides.append(Guide(features * torch.from_numpy(kept).float(), at))
        elif simulate and step.done < _SIMULATED_UNTIL and rng.random() < _SIMULATED_SHARE:
            summary = _veiled(_other_scene(summary, rng), cropped(veil)[0], math.exp(rng.normal(0, 0.3)))
        elif simulate and rng.random() < _THINNED_SHARE:
            summary = thinned(summary, rng.uniform(0.6, 1.1))
        summaries.append(summary if pair.views else _exposed(summary, rng, 0.1, 0.03))
        crop_positions.append(position)
    return torch.stack(summaries, 1), torch.stack(crop_positions), guides


def _exposed(summary: Tensor, rng: np.random.Generator, brightness: float, colour: float) -> Tensor:
    """Both frames under one other light. The spreads are of its logarithm."""
    change = torch.from_numpy(rng.normal(0, brightness) + rng.normal(0, colour, (3, 1, 1))).float()
    return summary * (change * _DEGREES).exp()


def thinned(summary: Tensor, share: float) -> Tensor:
    """The summary for an input that is `share` of the real one, and for the rest its target."""
    (seen, wanted, both), rest = split_terms(summary), 1 - share

    def product(own: Tensor, crossed: Tensor, targets: Tensor) -> Tensor:
        return share**2 * own + share * rest * crossed + rest**2 * targets

    blend = CellStatistics(
        share * seen.mean + rest * wanted.mean,
        share * seen.darkest + rest * wanted.darkest,
        product(seen.fine_fine, 2 * both.fine_fine, wanted.fine_fine).abs(),
        product(seen.fine_rest, both.fine_rest + both.rest_fine, wanted.fine_rest),
        product(seen.rest_rest, 2 * both.rest_rest, wanted.rest_rest).abs(),
    )
    alike = wanted.fine_fine, wanted.fine_rest, wanted.fine_rest, wanted.rest_rest
    return torch.stack([*blend, *wanted, *(share * a + rest * b for a, b in zip(both, alike, strict=True))])


def _veil_of(summary: Tensor) -> Tensor:
    """A pair's degradation apart from its scene, as the (4, 3, rows, columns) terms that `_veiled` names."""
    seen, wanted, both = split_terms(summary)
    # Strong edges would otherwise leave their outline in the veil.
    weight = 1 / (wanted.rest_rest.mean(0) + 1e-3)

    def blurred(cells: Tensor) -> Tensor:
        return functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)

    def local(term: Tensor) -> Tensor:
        return blurred(blurred(weight * term.mean(0, keepdim=True))) + 1e-9

    shared = (both.rest_rest * (seen.rest_rest * wanted.rest_rest).sqrt()).clamp(min=0).sqrt()
    passed = (local(shared) / local(wanted.rest_rest)).clamp(0.01, 1.3)
    fine_passed = (local(seen.fine_fine) / local(wanted.fine_fine)).sqrt().clamp(0.01, 1.3)
    fidelity = (local(both.rest_rest) / (local(seen.rest_rest) * local(wanted.rest_rest)).sqrt()).clamp(0.05, 1)
    glow = blurred(seen.mean - passed * wanted.mean)
    return torch.stack(torch.broadcast_tensors(passed, fine_passed, fidelity, glow))


def _other_scene(summary: Tensor, rng: np.random.Generator) -> CellStatistics:
    """Its target, perhaps in other colours or on its side, so that the network must read a scene and not recall it."""
    if rng.random() < 0.3:
        summary = summary[:, torch.from_numpy(rng.permutation(3))]
    if rng.random() < 0.3 and summary.shape[-1] == summary.shape[-2]:
        summary = summary.transpose(-1, -2)
    return split_terms(_exposed(summary, rng, 0.15, 0.06))[1]


def _veiled(wanted: CellStatistics, veil: Tensor, clearer: float) -> Tensor:
    """The summary of a simulated pair, under a veil that passes `clearer` times the contrast that it really did."""
    # The fidelity is the correlation of the input's detail with the target's.
    measured, fine_measured, fidelity, glow = veil
    passed = (measured * clearer).clamp(max=1.2)
    fine_passed, glow = fine_measured * passed / measured, glow + (measured - passed) * wanted.mean.mean()
    seen = CellStatistics(
        passed * wanted.mean + glow,
        passed * wanted.darkest + glow,
        fine_passed**2 * wanted.fine_fine,
        passed * fine_passed * wanted.fine_rest,
        passed**2 / fidelity * wanted.rest_rest,
    )
    fine, rest = fine_passed * fidelity, passed * fidelity.sqrt()
    both = CrossProducts(
        fine * wanted.fine_fine, fine * wanted.fine_rest, rest * wanted.fine_rest, rest * wanted.rest_rest
    )
    return torch.stack([*seen, *wanted, *both])
