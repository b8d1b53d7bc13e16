"""Any network from pictures to pictures, trained the usual way: Adam on the L1 error of random patches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from twinshot.baseline.devices import mixed_precision
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.patches import PatchSampler
from twinshot.baseline.restorer import Restorer, Stage, Step, padded
from twinshot.baseline.tiles import Crop, CropRestorer, stitch, to_planes, with_margin
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory

Errors = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From a batch of inputs and their targets, the loss and the mean squared error."""

_MULTIPLE = 32
_MARGIN = 32


class PatchNetwork(Restorer):
    """A network's own attributes, which docs/baseline.md lists, overrule the defaults."""

    overlap = 96

    def __init__(self, name: str, network: nn.Module) -> None:
        super().__init__()
        self.name, self.network = name, network

    def forward(self, batch: Tensor) -> Tensor:
        """Run the network on (N, 3, H, W) of any size. A network that breaks the contract raises `TwinshotError`."""
        whole = padded(batch, _MULTIPLE).contiguous(memory_format=self._layout)
        contract = "It must map float RGB of shape (N, 3, H, W), with sides that divide by 32, to the same shape."
        try:
            with mixed_precision(self.network, self.device):
                result = self.network(whole)
        except (RuntimeError, TypeError, ValueError) as error:
            raise_if_out_of_memory(error)
            raise TwinshotError(f"The model {self.name} failed on {tuple(whole.shape)}: {error}. {contract}") from error
        if not isinstance(result, Tensor) or result.shape != whole[:, :3].shape:
            found = tuple(result.shape) if isinstance(result, Tensor) else f"a {type(result).__name__}"
            raise TwinshotError(f"The model {self.name} gave {found} for {tuple(whole.shape)}. {contract}")
        return result[..., : batch.shape[2], : batch.shape[3]].float()

    @property
    def _layout(self) -> torch.memory_format:
        """Channels last is the faster, but breaks the `view` calls of many networks."""
        return torch.channels_last if getattr(self.network, "channels_last", False) else torch.contiguous_format

    def stages(self, pairs: TrainingSet) -> list[Stage]:
        """One stage, or none if the network has nothing to learn."""
        if not any(parameter.requires_grad for parameter in self.parameters()):
            return []
        return [self.stage("network", 1, self.network, PatchSampler(pairs), self.errors)]

    def errors(self, degraded: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a batch of patches, and its mean squared error."""
        difference = self(degraded) - target
        return difference.abs().mean(), difference.square().mean()

    def stage(self, name: str, share: float, network: nn.Module, patches: PatchSampler, errors: Errors) -> Stage:
        """The training of `network` on batches of `patches`. Its `slow_weights` learn at a tenth of the rate."""
        network.to(memory_format=self._layout)  # type: ignore[call-overload]
        count, rate = getattr(network, "batch_size", 4), getattr(network, "learning_rate", 1e-3)
        slow = list(getattr(network, "slow_weights", ()))
        known = set(slow)
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in network.parameters() if weight.requires_grad and weight not in known]},
            *([{"params": slow, "lr": rate / 10}] if slow else []),
        ]

        def of_step(step: Step) -> tuple[Tensor, Tensor]:
            return errors(*patches.batch(step.number, step.rng, count, self._side, self.device))

        adam = torch.optim.Adam(groups, rate, betas=(0.9, 0.98), fused=True)
        return Stage(name, share, network, [adam], patches.stream, of_step)

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Restore each part at once, or in patches if the network asks for that."""

        def at_once(crop: Crop) -> np.ndarray:
            outer, inner = with_margin(crop, _MARGIN, degraded.shape)
            return self._planes(degraded[outer])[:, *inner]

        def in_patches(crop: Crop) -> np.ndarray:
            part, tile_side = degraded[crop], max(self._side - _MARGIN, 2 * _MARGIN)
            return to_planes(stitch(lambda patch: self._planes(part[patch]), part, _MARGIN, tile_side))

        # A network that pools over all it sees can fail on a picture much larger than those it learned on.
        return in_patches if getattr(self.network, "restore_in_patches", False) else at_once

    @property
    def _side(self) -> int:
        return getattr(self.network, "patch_side", 128)

    @torch.no_grad()
    def _planes(self, pixels: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(to_planes(pixels))[None].to(self.device))[0].nan_to_num().cpu().numpy()
