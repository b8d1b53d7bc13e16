"""What the training loop asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.pairs import PairStream, TrainingSet, enlarge
from twinshot.baseline.tiles import CropRestorer, stitch
from twinshot.core.errors import TwinshotError
from twinshot.core.recipe import Encoding


@dataclass(frozen=True)
class Budget:
    """How long a training lasts."""

    steps: int
    seconds: float | None = None
    """Where given, it replaces the steps. It includes reading the pairs, unless that would take over half of it."""


@dataclass(frozen=True)
class Step:
    """One step of a stage."""

    number: int
    done: float
    """The share of the stage that is over."""
    rng: np.random.Generator


@dataclass(frozen=True)
class Stage:
    """A network that is trained for a share of the budget, once the stages before it are finished."""

    name: str
    share: float
    network: nn.Module
    optimisers: list[torch.optim.Optimizer]
    stream: PairStream[Any]
    errors: Callable[[Step], tuple[Tensor, Tensor]]
    """The loss of a batch, and its mean squared error with white at 1."""


class Restorer(nn.Module, ABC):
    """A restoration model, as training, scoring and `restore` use it."""

    overlap = 0
    """Pixels over which tiles are blended, for a model whose result depends on where the picture is cut."""
    anchor: Tensor
    encoding: Encoding | None = None
    """Of the pairs that it was trained on. `None` if its weights file does not say."""
    bits: int | None = None
    """The depth of those pairs' inputs."""
    scale = 1
    """For super-resolution, the factor by which an input is enlarged before the model gets it."""

    def __init__(self) -> None:
        super().__init__()
        # Moves with the model, even one that has no weights.
        self.register_buffer("anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where it runs."""
        return self.anchor.device

    @property
    def weight_count(self) -> int:
        """The number of weights that restoring uses, trained or frozen."""
        return sum(parameter.numel() for parameter in self.parameters())

    def load_pretrained(self, folder: Path | None) -> None:
        """Take the weights that its encoder begins with from `folder`, or else from their hub."""
        if folder is not None:
            raise TwinshotError("This model has no pretrained encoder. Leave out --encoder, or choose another --model.")

    def size_for(self, budget: Budget) -> None:
        """Add what only a long training can use."""

    def shape_for(self, pairs: TrainingSet) -> None:
        """Give their shape to weights that depend on the size of the pictures."""

    def fit(self, pairs: TrainingSet) -> None:
        """Learn what has a closed form."""

    def stages(self, pairs: TrainingSet) -> list[Stage]:
        """The networks to train, in order."""
        return []

    def enlarged(self, degraded: np.ndarray) -> np.ndarray:
        """An input at its target's size, as `restore` and `crop_restorer` take it."""
        return enlarge(degraded, self.scale)

    @abstractmethod
    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Do the work that needs the whole picture, and return a function that restores any part of it."""

    def restore(self, degraded: np.ndarray) -> np.ndarray:
        """Restore (height, width, 3) pixels. The result has the same size, depth and encoding."""
        return stitch(self.crop_restorer(degraded), degraded, self.overlap)


def padded(batch: Tensor, multiple: int) -> Tensor:
    """Extended at the bottom and the right to sides that a network can halve."""
    right, bottom = -batch.shape[3] % multiple, -batch.shape[2] % multiple
    extended = functional.pad(batch, (0, right, 0, bottom), mode="replicate") if right or bottom else batch
    return extended.contiguous(memory_format=torch.channels_last)
