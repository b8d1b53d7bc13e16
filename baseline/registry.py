"""The registry of models. The command line lists them without importing PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.core.registry import Registry

if TYPE_CHECKING:
    from torch import nn

Factory = Callable[[], "nn.Module"]
ModelChoice = str | Path | Factory
"""One of `MODELS`, "model/backbone", a published checkpoint's file, a user's "module:factory", or that factory."""

REFERENCE = "reference"
_TITLES_AND_PLACES = {
    REFERENCE: ("The reference model", "reference.model:ReferenceModel"),
    "pretrained": ("The pretrained reference", "reference.guided:PretrainedModel"),
    "dcp": ("The dark channel prior", "comparators.classical:DarkChannelPrior"),
    "wiener": ("Wiener deconvolution", "comparators.classical:Wiener"),
    "unet": ("A plain U-Net", "comparators.unet:UNet"),
    "dmphn": ("DMPHN", "comparators.dmphn:DMPHN"),
    "pdcrn": ("PDCRN", "comparators.pdcrn:PDCRN"),
    "dagf": ("DAGF", "comparators.dagf:DAGF"),
    "trident": ("Trident", "comparators.trident:Trident"),
    "ktdn": ("KTDN", "comparators.ktdn:KTDN"),
    "drn": ("The shade-corrected DRN", "comparators.drn:ShadeCorrectedDRN"),
}
_WITH_BACKBONE = ("trident", "ktdn")
CHECKPOINT_SUFFIXES = (".pth", ".pt", ".ckpt", ".safetensors")
MODELS = Registry[Factory](
    "model", {name: f"twinshot.baseline.{place}" for name, (_, place) in _TITLES_AND_PLACES.items()}
)


def is_checkpoint(choice: ModelChoice) -> bool:
    """Whether it names the file of a published checkpoint."""
    return isinstance(choice, str | Path) and str(choice).lower().endswith(CHECKPOINT_SUFFIXES)


def split_backbone(name: str) -> tuple[str, str | None]:
    """A model's name without its backbone, and the backbone if it names one, as "trident/resnet50" does."""
    model, _, backbone = name.partition("/")
    return (model, backbone) if backbone and model in _WITH_BACKBONE else (name, None)


def name_of(choice: ModelChoice) -> str:
    """The name under which a model's weights and scores are stored. A checkpoint's is that of its file."""
    if not isinstance(choice, str | Path):
        return f"{choice.__module__}:{getattr(choice, '__qualname__', type(choice).__name__)}"
    if isinstance(choice, Path) or is_checkpoint(choice):
        return Path(choice).name
    return choice if ":" in choice else choice.lower()


def title_of(name: str) -> str:
    """Words for a model that can begin a sentence."""
    model, backbone = split_backbone(name)
    if model in _TITLES_AND_PLACES:
        return _TITLES_AND_PLACES[model][0] + (f" on {backbone}" if backbone else "")
    return f"The checkpoint {name}" if is_checkpoint(name) else f"The model {name}"
