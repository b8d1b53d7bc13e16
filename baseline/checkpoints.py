"""The state of a training that is under way, from which the same command goes on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor, nn
from torch.optim import Optimizer

from twinshot.core.files import replacing

_FORMAT = "1"


@dataclass
class TrainingState:
    """How far a training has come."""

    stage: int = 0
    stage_steps: int = 0
    stage_done: float = 0
    curve: list[tuple[int, float]] = field(default_factory=list)
    recent_errors: list[float] = field(default_factory=list)
    stage_ends: list[tuple[str, int]] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)

    @property
    def steps(self) -> int:
        """The steps taken in all stages."""
        return self.stage_steps + (self.stage_ends[-1][1] if self.stage_ends else 0)


def storable(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Copies, since safetensors refuses tensors that share memory or have strides of their own."""
    return {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}


@dataclass(frozen=True)
class Checkpoint:
    """Everything that an interrupted training needs to go on."""

    state: TrainingState
    weights: dict[str, Tensor]
    moments: dict[str, Tensor]
    """The optimisers' state, by OPTIMISER.PARAMETER.NAME."""

    @staticmethod
    def of(state: TrainingState, model: nn.Module, optimisers: Sequence[Optimizer]) -> "Checkpoint":
        """The checkpoint of a training as it stands."""
        moments = {
            f"{number}.{parameter}.{name}": value
            for number, optimiser in enumerate(optimisers)
            for parameter, tensors in optimiser.state_dict()["state"].items()
            for name, value in tensors.items()
        }
        return Checkpoint(state, model.state_dict(), moments)

    def write(self, path: Path) -> None:
        """Save it as a safetensors file."""
        tensors = {f"{kind}/{name}": part for kind in ("weights", "moments") for name, part in vars(self)[kind].items()}
        notes = {"twinshot_checkpoint": _FORMAT, "place": msgspec.json.encode(self.state).decode()}
        with replacing(path) as file:
            file.write(safetensors.torch.save(storable(tensors), notes))

    @staticmethod
    def read(path: Path, model: nn.Module) -> "Checkpoint | None":
        """`None` if there is none that fits the model: training then starts afresh, which costs only time."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes, names = file.metadata() or {}, file.keys()
                weights, moments = (
                    {name.removeprefix(kind): file.get_tensor(name).clone() for name in names if name.startswith(kind)}
                    for kind in ("weights/", "moments/")
                )
            state = msgspec.json.decode(notes.get("place", ""), type=TrainingState)
        except (OSError, safetensors.SafetensorError, msgspec.DecodeError):
            return None
        stored, wanted = (
            {name: value.shape for name, value in tensors.items()} for tensors in (weights, model.state_dict())
        )
        return (
            Checkpoint(state, weights, moments) if (notes["twinshot_checkpoint"], stored) == (_FORMAT, wanted) else None
        )

    def load_optimisers(self, optimisers: Sequence[Optimizer]) -> None:
        """Give new optimisers the stored state."""
        for number, optimiser in enumerate(optimisers):
            tensors: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for key, value in self.moments.items():
                owner, parameter, name = key.split(".")
                if int(owner) == number:
                    tensors[int(parameter)][name] = value
            optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(tensors)})
            # Fused optimisers need their state in the memory layout of the parameter.
            for weight, moments in optimiser.state.items():
                moments |= {name: weight.detach().clone().copy_(part) for name, part in moments.items() if part.ndim}
