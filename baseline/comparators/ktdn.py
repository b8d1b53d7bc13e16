"""The Knowledge Transfer Dehazing Network of Wu et al. (2020), which the viewers ranked second on NH-HAZE.

A teacher first learns to reproduce clear pictures. The student, an equal network, then learns to remove haze, and is
pulled towards the features that the teacher has for the target.
"""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.comparators.backbone import DEFAULT_BACKBONE, Backbone
from twinshot.baseline.comparators.network import PatchNetwork
from twinshot.baseline.devices import mixed_precision
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.patches import PatchSampler
from twinshot.baseline.restorer import Stage, padded

_TEACHER_SHARE = 0.15
_LAPLACIAN_WEIGHT, _TRANSFER_WEIGHT = 0.3, 0.1
_ENHANCER_WIDTH, _LAST_WIDTH, _POOLS = 20, 28, (4, 8, 16, 32)


def _gate(width: int, outputs: int) -> nn.Module:
    narrow = max(width // 8, 1)
    return nn.Sequential(nn.Conv2d(width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, outputs, 1), nn.Sigmoid())


class _Attention(nn.Module):
    """A residual block that weighs its channels, and then its pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.channels, self.pixels = _gate(width, width), _gate(width, 1)

    def forward(self, state: Tensor) -> Tensor:
        change = self.second(state + functional.relu(self.first(state)))
        change = change * self.channels(change.mean((2, 3), keepdim=True))
        return state + change * self.pixels(change)


class _Enhancer(nn.Module):
    """Adds context from a pyramid of means."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        width = _ENHANCER_WIDTH
        self.first = nn.Sequential(
            nn.Conv2d(inputs, width, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, width, 3, padding=1),
            nn.LeakyReLU(0.2),
        )
        self.pyramid = nn.ModuleList(
            nn.Sequential(nn.AvgPool2d(side), nn.Conv2d(width, 1, 1), nn.LeakyReLU(0.2), nn.Upsample(scale_factor=side))
            for side in _POOLS
        )
        self.merge = nn.Conv2d(width + len(_POOLS), _LAST_WIDTH, 3, padding=1)

    def forward(self, state: Tensor) -> Tensor:
        state = self.first(state)
        joined = torch.cat([state, *(level(state) for level in self.pyramid)], 1)
        return self.merge(joined.contiguous(memory_format=torch.channels_last)).tanh()


def _unfolded(state: Tensor, factor: int) -> Tensor:
    """A pixel shuffle, with channels of zeros added if a backbone's width does not divide."""
    missing = -state.shape[1] % factor**2
    return functional.pixel_shuffle(functional.pad(state, (0, 0, 0, 0, 0, missing)) if missing else state, factor)


class _Network(nn.Module):
    channels_last = True

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, (4, 8, 16))
        quarter, eighth, deepest = self.backbone.widths
        first = -(-deepest // 4)
        second = -(-(first + eighth) // 4)
        self.middle, self.blocks = _Attention(deepest), nn.ModuleList([_Attention(first), _Attention(second)])
        self.enhancer = _Enhancer(-(-(second + quarter) // 16))
        self.last = nn.Conv2d(_LAST_WIDTH, 3, 7, padding=3)

    @property
    def slow_weights(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters())

    def encode(self, picture: Tensor) -> list[Tensor]:
        *skips, deepest = self.backbone(picture)
        return [*skips, self.middle(deepest)]

    def decode(self, maps: list[Tensor]) -> Tensor:
        *skips, state = maps
        for block in self.blocks:
            state = torch.cat([block(_unfolded(state, 2)), skips.pop()], 1)
        return 0.5 + self.last(self.enhancer(_unfolded(state, 4))).float().tanh() / 2

    def forward(self, picture: Tensor) -> Tensor:
        return self.decode(self.encode(picture))


class KTDN(PatchNetwork):
    """`backbone` is the name of a network in timm. The published one is a Res2Net-101."""

    network: _Network

    def __init__(self, backbone: str = DEFAULT_BACKBONE) -> None:
        super().__init__("ktdn", _Network(backbone))
        self.teacher = copy.deepcopy(self.network)

    @property
    def weight_count(self) -> int:
        """The student's. Restoring does not use the teacher."""
        return sum(parameter.numel() for parameter in self.network.parameters())

    def load_pretrained(self, folder: Path | None) -> None:
        """Give both backbones their ImageNet weights."""
        self.network.backbone.load_pretrained(folder)
        self.teacher.load_state_dict(self.network.state_dict())

    def stages(self, pairs: TrainingSet) -> list[Stage]:
        """The teacher, and then the student."""
        patches = PatchSampler(pairs)
        return [
            self.stage("teacher", _TEACHER_SHARE, self.teacher, patches, self._teacher_errors),
            self.stage("student", 1 - _TEACHER_SHARE, self.network, patches, self.errors),
        ]

    def _teacher_errors(self, degraded: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        target = padded(target, 32)
        with mixed_precision(self.teacher, self.device):
            difference = self.teacher(target) - target
        return difference.abs().mean(), difference.square().mean()

    def errors(self, degraded: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """L1 of the pixels, of their Laplacian, and of the distance to the teacher's deepest features."""
        degraded, target = padded(degraded, 32), padded(target, 32)
        with mixed_precision(self.network, self.device):
            maps = self.network.encode(degraded)
            difference = self.network.decode(maps) - target
            with torch.no_grad():
                wanted = self.teacher.encode(target)[-1]
        laplacian = 9 * (difference[..., 1:-1, 1:-1] - functional.avg_pool2d(difference, 3, 1))
        transfer = (maps[-1].float() - wanted.float()).abs().mean()
        loss = difference.abs().mean() + _LAPLACIAN_WEIGHT * laplacian.abs().mean() + _TRANSFER_WEIGHT * transfer
        return loss, difference.square().mean()
