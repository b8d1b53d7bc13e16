"""The pretrained encoder DINOv2-small (Oquab et al., 2023; Apache-2.0), from its hub or from a folder.

Its weights are loaded into PyTorch's own transformer layers. That needs no library of models, which would take seconds
to import, and no code comes with the weights.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory

HUB_NAME, WEIGHTS = "facebook/dinov2-small", "model.safetensors"
WIDTH, PATCH = 384, 14
_LAYERS, _HEADS, _TRAINED_GRID = 12, 6, 37
_EMBEDDED_PATCHES = 256  # As in the crops that it was trained on.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's.
_FROM_FOLDER = f"download {WEIGHTS} from https://huggingface.co/{HUB_NAME} and give its folder with --encoder."


class Encoder(nn.Module):
    """A vision transformer with patches of 14 px. Get one from `load_encoder`."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, 1 + _TRAINED_GRID**2, WIDTH))
        layers = (
            nn.TransformerEncoderLayer(WIDTH, _HEADS, 4 * WIDTH, 0, "gelu", 1e-6, batch_first=True, norm_first=True)
            for _ in range(_LAYERS)
        )
        self.layers, self.norm = nn.Sequential(*layers), nn.LayerNorm(WIDTH, 1e-6)

    def forward(self, batch: Tensor) -> Tensor:
        """From (N, 3, H, W) sRGB with white at 1 to (N, 1 + patches, 384): the class token, then each patch's."""
        return self.norm(self.layers(self._tokens(batch)))

    def feature_maps(self, batch: Tensor, depths: Sequence[int]) -> Tensor:
        """The patches' tokens after each of `depths` layers, normalised, as (N, H / 14, W / 14, 384 × depths)."""
        state, maps = self._tokens(batch), []
        for depth, layer in enumerate(list(self.layers)[: max(depths)], 1):
            state = layer(state)
            if depth in depths:
                maps.append(functional.layer_norm(state[:, 1:], (WIDTH,)))
        return torch.cat(maps, 2).unflatten(1, (batch.shape[2] // PATCH, -1))

    def _tokens(self, batch: Tensor) -> Tensor:
        mean, deviation = (torch.tensor(values).to(batch)[:, None, None] for values in (_MEAN, _DEVIATION))
        patches = self.patches((batch - mean) / deviation)
        grid = self.positions[:, 1:].mT.unflatten(2, (_TRAINED_GRID, _TRAINED_GRID))
        patches = patches + functional.interpolate(grid, patches.shape[2:], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand(len(batch), -1, -1)
        return torch.cat([first, patches.flatten(2).mT], 1)

    @torch.inference_mode()
    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """A (384,) float32 vector of length 1 for 8-bit sRGB pixels. Pictures of one place get similar vectors."""
        small = resized(pixels, _EMBEDDED_PATCHES)
        return functional.normalize(self(torch.from_numpy(small).permute(2, 0, 1)[None] / 255)[0, 0], dim=0).numpy()


def resized(pixels: np.ndarray, patches: float) -> np.ndarray:
    """A picture at a size of about this many whole patches."""
    scale = np.sqrt(patches / (pixels.shape[0] * pixels.shape[1]))
    size = [PATCH * max(round(scale * side), 1) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def weights_in(folder: Path) -> Path:
    """The file that --encoder means: the one given, or the weights in a folder as a hub lays it out."""
    return folder if folder.is_file() else folder / WEIGHTS


def encoder_file(folder: Path | None = None) -> Path:
    """The encoder's weights in `folder`. Without a folder they come from the hub, once, into the hub's cache."""
    if folder is not None:
        if not (path := weights_in(folder)).is_file():
            raise TwinshotError(f"{folder} holds no {WEIGHTS}. Leave out --encoder, or {_FROM_FOLDER}")
        return path
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError as error:
        raise TwinshotError(
            'Downloading DINOv2-small needs an extra. Run `pip install ".[pretrained]"` in twinshot\'s folder, or '
            + _FROM_FOLDER
        ) from error
    if isinstance(cached := try_to_load_from_cache(HUB_NAME, WEIGHTS), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(HUB_NAME, WEIGHTS))
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        raise_if_out_of_memory(error)
        raise TwinshotError(
            f"DINOv2-small (88 MB) could not be downloaded ({str(error).partition('.')[0].strip()}). "
            f"Check the network and try again, or {_FROM_FOLDER}"
        ) from error


def load_encoder(file: Path) -> Encoder:
    """The frozen encoder on the CPU, from the file that `encoder_file` names."""
    with torch.device("meta"):
        encoder = Encoder()
    try:
        encoder.load_state_dict(_converted(safetensors.torch.load_file(file)), assign=True)
    except (OSError, KeyError, RuntimeError, safetensors.SafetensorError) as error:
        raise_if_out_of_memory(error)
        raise TwinshotError(f"{file} is damaged, or is not DINOv2-small. Please {_FROM_FOLDER}") from error
    return encoder.float().eval().requires_grad_(False)


def _converted(published: dict[str, Tensor]) -> dict[str, Tensor]:
    """The published tensors under the names of `Encoder`."""
    ours = {"class_token": published["embeddings.cls_token"], "positions": published["embeddings.position_embeddings"]}
    for kind in ("weight", "bias"):
        ours[f"patches.{kind}"] = published[f"embeddings.patch_embeddings.projection.{kind}"]
        ours[f"norm.{kind}"] = published[f"layernorm.{kind}"]
        for number in range(_LAYERS):
            prefix = f"encoder.layer.{number}."
            layer = {name.removeprefix(prefix): value for name, value in published.items() if name.startswith(prefix)}
            # DINOv2 scales each branch's output by channel. The scale is folded into the branch's last linear map.
            first, second = (layer[f"layer_scale{branch}.lambda1"] for branch in (1, 2))
            if kind == "weight":
                first, second = first[:, None], second[:, None]
            parts = {
                "norm1.": layer[f"norm1.{kind}"],
                "self_attn.in_proj_": torch.cat(
                    [layer[f"attention.attention.{role}.{kind}"] for role in ("query", "key", "value")]
                ),
                "self_attn.out_proj.": first * layer[f"attention.output.dense.{kind}"],
                "norm2.": layer[f"norm2.{kind}"],
                "linear1.": layer[f"mlp.fc1.{kind}"],
                "linear2.": second * layer[f"mlp.fc2.{kind}"],
            }
            ours |= {f"layers.{number}.{name}{kind}": value for name, value in parts.items()}
    return ours
