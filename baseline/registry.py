"""The registry of models. The command line lists them without importing PyTorch."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from twinshot.core.registry import Registry

if TYPE_CHECKING:
    from torch import nn

Factory = Callable[[], "nn.Module"]
ModelChoice = str | Factory
"""One of `MODELS`, a user's "module:factory", or that factory itself."""

REFERENCE = "reference"
_TITLES_AND_PLACES = {
    REFERENCE: ("The reference model", "reference.model:ReferenceModel"),
    "dcp": ("The dark channel prior", "comparators.classical:DarkChannelPrior"),
    "wiener": ("Wiener deconvolution", "comparators.classical:Wiener"),
    "unet": ("A plain U-Net", "comparators.unet:UNet"),
    "dmphn": ("DMPHN", "comparators.dmphn:DMPHN"),
    "pdcrn": ("PDCRN", "comparators.pdcrn:PDCRN"),
    "dagf": ("DAGF", "comparators.dagf:DAGF"),
}
MODELS = Registry[Factory](
    "model", {name: f"twinshot.baseline.{place}" for name, (_, place) in _TITLES_AND_PLACES.items()}
)


def name_of(choice: ModelChoice) -> str:
    """The name under which a model's weights and scores are stored."""
    if isinstance(choice, str):
        return choice if ":" in choice else choice.lower()
    return f"{choice.__module__}:{getattr(choice, '__qualname__', type(choice).__name__)}"


def title_of(name: str) -> str:
    """Words for a model that can begin a sentence."""
    return _TITLES_AND_PLACES[name][0] if name in _TITLES_AND_PLACES else f"The model {name}"
