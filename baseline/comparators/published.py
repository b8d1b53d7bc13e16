"""Published checkpoints of other restoration networks. spandrel tells the architecture from the tensors' names."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from twinshot.baseline.comparators.libraries import import_library
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.restorer import Restorer
from twinshot.baseline.tiles import Crop, CropRestorer, to_planes, with_margin
from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory

_MARGIN = 32
_OWN_MODEL = "For another architecture, load the weights in a function of your own, and give --model module:factory."


def read_checkpoint(path: Path) -> Mapping[str, Any]:
    """Its tensors. spandrel's own reader would also take TorchScript, which is a program."""
    try:
        with warnings.catch_warnings(action="ignore"):
            is_pickle = path.suffix.lower() != ".safetensors"
            stored = torch.load(path, "cpu", weights_only=True) if is_pickle else safetensors.torch.load_file(path)
        return dict(stored)
    except Exception as error:  # The readers fail in many ways on a file of another kind.
        raise_if_out_of_memory(error)
        raise TwinshotError(
            f"{path} is damaged, or holds code or other objects beside its tensors. Download it again, or save the "
            "network's `state_dict()` alone."
        ) from error


class PublishedModel(Restorer):
    """It restores and is scored, but is not trained. `origin` is the file that messages name."""

    overlap = 96

    def __init__(self, tensors: Mapping[str, Any], origin: Path) -> None:
        super().__init__()
        spandrel = import_library("spandrel", "comparators", f"{origin} is not twinshot's, and a published checkpoint")
        try:
            with warnings.catch_warnings(action="ignore"):
                found = spandrel.MAIN_REGISTRY.load(spandrel.canonicalize_state_dict(dict(tensors)))
        except Exception as error:  # Each architecture's loader fails in its own way on tensors that nearly fit.
            raise_if_out_of_memory(error)
            raise TwinshotError(f"{origin} is of no architecture that spandrel knows. {_OWN_MODEL}") from error
        channels = found.input_channels, found.output_channels
        if not isinstance(found, spandrel.ImageModelDescriptor) or channels not in ((3, 3), (1, 1)):
            raise TwinshotError(
                f"{origin} ({found.architecture.name}) does not map a picture to a picture. {_OWN_MODEL}"
            )
        self.network, self._descriptor, self._origin, self.scale = found.model.float(), found, origin, found.scale

    def shape_for(self, pairs: TrainingSet) -> None:
        """Refuse pairs of another scale."""
        if self.scale != (own := self._descriptor.scale):
            raise TwinshotError(
                f"{self._origin} has the scale {own}, but pair {pairs.pairs[0].id} has {self.scale}. Give a checkpoint "
                "for that scale, or a source that has only the checkpoint's."
            )

    def enlarged(self, degraded: np.ndarray) -> np.ndarray:
        """Each pixel is repeated, so that the network can get the input as it was."""
        return degraded.repeat(self.scale, 0).repeat(self.scale, 1) if self.scale > 1 else degraded

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Restore each part with a margin. A network for grey pictures gets each channel on its own."""
        scale = self.scale
        small = degraded[::scale, ::scale]

        def part(crop: Crop) -> np.ndarray:
            rows, columns = (slice(span.start // scale, -(-span.stop // scale)) for span in crop)
            outer, _ = with_margin((rows, columns), _MARGIN, small.shape)
            batch = torch.from_numpy(to_planes(small[outer])).unflatten(0, (-1, self._descriptor.input_channels))
            result = self._descriptor(batch.to(self.device)).flatten(0, 1).nan_to_num().cpu().numpy()
            top, left = (span.start - scale * grown.start for span, grown in zip(crop, outer, strict=True))
            return result[:, top : top + crop[0].stop - crop[0].start, left : left + crop[1].stop - crop[1].start]

        return part
