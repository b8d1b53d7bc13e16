"""The reference model's three parts, and how they share the training."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from twinshot.baseline.pairs import PairStream, PixelPair, TrainingSet
from twinshot.baseline.patches import PatchSampler
from twinshot.baseline.reference.cells import CellStatistics, Correction, apply_correction, squared_errors, summarise
from twinshot.baseline.reference.fixed import FixedCorrection
from twinshot.baseline.reference.networks import MARGIN, CoarseNetwork, FineNetwork
from twinshot.baseline.reference.optimiser import optimisers_for
from twinshot.baseline.reference.variations import GRIDS, PairSummary, varied_batch
from twinshot.baseline.restorer import Budget, Restorer, Stage, Step
from twinshot.baseline.tiles import Crop, CropRestorer, with_margin

_SUMMARIES_HELD = 200  # About 4 MB each.
_COARSE_SHARES = (0.15, 0.8)
_PATCHES, _PATCH_SIDE = 16, 64


class ReferenceModel(Restorer):
    """The model that validates a release."""

    guide_channels = 0
    member_steps, member_seconds, max_members = 5000, 200, 4
    """The budget that pays for one more coarse network, and the most of them."""

    def __init__(self) -> None:
        super().__init__()
        self.fixed, self.coarse = FixedCorrection(), nn.ModuleList([CoarseNetwork(self.guide_channels)])
        self.fine = FineNetwork()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _grow_to(self, members: int) -> None:
        while len(self.coarse) < min(members, self.max_members):
            member = CoarseNetwork(self.guide_channels)
            member.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.coarse.append(member.eval())

    def size_for(self, budget: Budget) -> None:
        """A coarse network soon has all that the pairs can teach it, and the mean of several does better than one."""
        self._grow_to(int(budget.seconds / self.member_seconds if budget.seconds else budget.steps / self.member_steps))

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Load weights, with as many coarse networks as they hold."""
        self._grow_to(len({name.split(".")[1] for name in state_dict if name.startswith("coarse.")}))
        return super().load_state_dict(state_dict, strict, assign)

    @property
    def _coarse_share(self) -> float:
        """Of the training. Each network's follows its share of the error, and for a panel the coarse one has none."""
        share = float(self.fixed.coarse_share)
        return 0 if share < _COARSE_SHARES[0] else min(1.5 * share, _COARSE_SHARES[1])

    @property
    def _reach(self) -> float:
        return min(float(self.fixed.error) / 0.1, 1)

    @property
    def _unit(self) -> float:
        return float(self.fixed.error.clamp(1e-3, 0.06))

    def fit(self, pairs: TrainingSet) -> None:
        """Fit the fixed correction."""
        self.fixed.fit(pairs.sample())

    def stages(self, pairs: TrainingSet) -> list[Stage]:
        """Each coarse network, and then the fine one."""
        summaries = PairStream(pairs, self._summarised, _SUMMARIES_HELD)
        patches = PatchSampler(pairs, lambda degraded: torch.from_numpy(self._draft(degraded)).half())
        share, errors = self._coarse_share / len(self.coarse), partial(self._coarse_errors, summaries)
        stages = [
            Stage("coarse network", share, member, optimisers_for(member, 0.015), summaries, partial(errors, member))
            for member in self.coarse
            if share
        ]
        epoch_steps = len(pairs.pairs) * pairs.pixels / (_PATCHES * _PATCH_SIDE**2)
        optimisers, errors = optimisers_for(self.fine, 0.025, epoch_steps), partial(self._fine_errors, patches)
        return [*stages, Stage("fine network", 1 - self._coarse_share, self.fine, optimisers, patches.stream, errors)]

    def _summarised(self, pair: PixelPair, rng: np.random.Generator) -> PairSummary:
        scales = summarise([self.fixed.planes(pair[0]), self.fixed.target_planes(pair[1])], GRIDS)
        return PairSummary(scales, self.views(pair[0]))

    def views(self, degraded: np.ndarray) -> Sequence[Tensor]:
        """An encoder's features of the picture and of its mirror image. The reference has no encoder."""
        return ()

    def _coarse_errors(
        self, summaries: PairStream[PairSummary], member: nn.Module, step: Step
    ) -> tuple[Tensor, Tensor]:
        cells, position, guides = varied_batch(summaries.at(step.number), step, simulate=not self.fixed.applies)
        cells, position = cells.to(self.device), position.to(self.device)
        errors = squared_errors(cells, member(CellStatistics(*cells[:5]), position, self._reach, guides)).mean(1)
        # The root keeps cells that nothing could restore, such as solid haze, from ruling the loss. With a guide
        # there is more to learn from those cells, so the root is taken for each crop.
        loss = ((errors.mean((1, 2)) if guides else errors) + 1e-5).sqrt().mean()
        return loss, errors.mean() / self.fixed.scale**2

    def _fine_errors(self, patches: PatchSampler, step: Step) -> tuple[Tensor, Tensor]:
        draft, target = patches.batch(step.number, step.rng, _PATCHES, _PATCH_SIDE, self.device)
        errors = (self.fine(draft, self._unit) / self.fixed.scale - target).square().mean((1, 2, 3))
        return (errors + 1e-10).sqrt().mean() * self.fixed.scale / self._unit, errors.mean()

    def _draft(self, degraded: np.ndarray) -> np.ndarray:
        """What the fine network starts from: three planes of colour, and the logarithm of their gain."""
        draft = np.zeros((4, *degraded.shape[:2]), np.float32)
        for channel, plane in enumerate(self.fixed.planes(degraded)):
            draft[channel] = plane
        if self._coarse_share:
            (summary,), views = summarise([draft[:3]]), self.views(degraded)
            corrections = [cast(CoarseNetwork, member).correct(summary, self._reach, views) for member in self.coarse]
            correction = Correction(*torch.stack(corrections).mean(0))
            apply_correction(draft[:3], summary[0], correction)
            cv2.resize(correction.rest_gain.mean(0).log().numpy(), degraded.shape[1::-1], dst=draft[3])
        return draft

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Apply the fixed and the coarse correction. The fine network runs on each part."""
        draft = torch.from_numpy(self._draft(degraded))

        @torch.no_grad()
        def part(crop: Crop) -> np.ndarray:
            outer, inner = with_margin(crop, MARGIN, degraded.shape)
            refined = self.fine(draft[None, :, *outer].to(self.device), self._unit)
            return (refined[0, :, *inner] / self.fixed.scale).cpu().numpy()

        return part
