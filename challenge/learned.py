"""LPIPS (Zhang et al., 2018), through its authors' package."""

import sys
import threading
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory
from twinshot.core.vision import import_torchvision

BACKBONES = {"alex": "AlexNet", "vgg": "VGG16"}
MAX_MEGAPIXELS = {"alex": 50, "vgg": 5}
"""Beyond these, the features of one pair would not fit an ordinary computer's memory."""


class Lpips:
    """Called with a result and its target, as (height, width, 3) uint8 or uint16, it gives their distance."""

    def __init__(self, net: str, weights: Path | None) -> None:
        """Without `weights`, torchvision downloads the backbone once."""
        if net not in BACKBONES:
            raise TwinshotError(f"LPIPS has no backbone {net!r}. Choose from {', '.join(BACKBONES)}.")
        try:
            import_torchvision()
            import lpips
        except ImportError as error:
            raise TwinshotError(
                'LPIPS is an extra. Install it with `pip install ".[lpips]"` in twinshot\'s folder.'
            ) from error
        except RuntimeError as error:
            raise TwinshotError(
                f"LPIPS needs a torchvision that was built for this PyTorch ({error}). Install the two together."
            ) from error
        try:
            # The package calls torchvision in a deprecated way, and the download reports on standard output.
            with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
                self._model = lpips.LPIPS(net=net, pnet_rand=weights is not None, verbose=False)
        except OSError as error:
            raise TwinshotError(
                f"{BACKBONES[net]} could not be downloaded ({error}). Give torchvision's weights with --lpips-weights."
            ) from error
        if weights:
            _load_backbone(self._model.net, weights, BACKBONES[net])
        self.name = f"version 0.1 on {BACKBONES[net]}" + (f", from {weights.name}" if weights else "")
        # One picture at a time: PyTorch has its own threads, and the features of a large picture take gigabytes.
        self._lock, self._limit = threading.Lock(), MAX_MEGAPIXELS[net]

    def __call__(self, result: np.ndarray, target: np.ndarray) -> float:
        def tensor(pixels: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(pixels * np.float32(2 / np.iinfo(pixels.dtype).max) - 1).permute(2, 0, 1)[None]

        if target.size > 3e6 * self._limit:
            raise TwinshotError(
                f"A picture of {target.shape[1]}×{target.shape[0]} is over the limit of {self._limit} megapixels for "
                f"LPIPS {self.name}. Score a release with a smaller image.size."
            )
        with self._lock, torch.inference_mode():
            return float(self._model(tensor(result), tensor(target)))


def _load_backbone(network: Any, path: Path, name: str) -> None:
    """The package cuts torchvision's `features` into slices, and keeps the layers' numbers."""
    from safetensors.torch import load_file

    try:
        stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        network.load_state_dict({key: stored[f"features.{key.partition('.')[2]}"] for key in network.state_dict()})
    except Exception as error:  # The readers fail in many ways on a file of another kind.
        raise_if_out_of_memory(error)
        raise TwinshotError(
            f"{path} {f'is not the weights of {name}' if path.exists() else 'does not exist'}. Give torchvision's "
            "ImageNet weights as .pth or .safetensors, and the --lpips-net that they belong to."
        ) from error
