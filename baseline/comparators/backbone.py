"""An ImageNet network from timm, as the encoder of a comparator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from twinshot.baseline.comparators.libraries import import_library
from twinshot.baseline.pretrained import WEIGHTS, weights_in
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory

DEFAULT_BACKBONE = "resnet18"
_REDUCTIONS = (4, 8, 16, 32)
_EXAMPLES = "Give the name of a convolutional network in timm, such as resnet50, dpn92 or res2net101_26w_4s."


class Backbone(nn.Module):
    """It gives a feature map at each of `reductions`. Its weights are random until `load_pretrained`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, name: str, reductions: Sequence[int]) -> None:
        super().__init__()
        self._timm_name = name
        self._levels = [_REDUCTIONS.index(reduction) - len(_REDUCTIONS) for reduction in reductions]
        # timm would also take "hf-hub:..." and fetch what that names, but a weights file must not decide that.
        if ":" in name or not _timm().is_model(name):
            raise TwinshotError(f"There is no backbone {name!r}. {_EXAMPLES}")
        try:
            self.layers = self._created()
            self.widths: list[int] = self.layers.feature_info.channels()
            fits = self.layers.feature_info.reduction() == list(reductions)
            fits = fits and getattr(self.layers, "output_fmt", "NCHW") == "NCHW"
        except (RuntimeError, AssertionError, IndexError) as error:
            raise_if_out_of_memory(error)
            raise TwinshotError(f"{name} cannot be a backbone ({error}). {_EXAMPLES}") from error
        if not fits:
            raise TwinshotError(f"{name} has no feature maps from 1/4 to 1/32 of the picture's size. {_EXAMPLES}")
        for ours, theirs in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(ours, torch.tensor(self.layers.pretrained_cfg[theirs])[:, None, None])

    def _created(self, **options: Any) -> Any:
        return _timm().create_model(self._timm_name, features_only=True, out_indices=self._levels, **options)

    def load_pretrained(self, folder: Path | None) -> None:
        """Take ImageNet's weights from `folder`. Without a folder they come from the hub, once, into its cache."""
        remedy = f"download {WEIGHTS} of {self._timm_name} from https://huggingface.co/timm and give its folder"
        origin = {"file": str(weights_in(folder))} if folder else None
        try:
            self.layers.load_state_dict(self._created(pretrained=True, pretrained_cfg_overlay=origin).state_dict())
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            raise_if_out_of_memory(error)
            if folder:
                message = f"{folder} holds no weights of {self._timm_name}. Leave out --encoder, or {remedy}."
            else:
                message = (
                    f"{self._timm_name} could not be downloaded ({str(error).partition('.')[0].strip()}). "
                    f"Check the network and try again, or {remedy} with --encoder."
                )
            raise TwinshotError(message) from error

    def forward(self, picture: Tensor) -> list[Tensor]:
        """From (N, 3, H, W) RGB with white at 1, the feature maps, the largest first."""
        return list(self.layers((picture - self.mean) / self.deviation))


def _timm() -> Any:
    return import_library("timm", "comparators", "A backbone")
