"""Restoring pictures with trained weights. The model always gets values in the encoding that it was trained on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.baseline.models import load_model, weights_file
from twinshot.baseline.registry import ModelChoice
from twinshot.baseline.restorer import Restorer
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import TwinshotError
from twinshot.core.images import check_size, is_raw, read_image
from twinshot.core.recipe import Encoding
from twinshot.core.transfer import recode
from twinshot.dataset.declared import declared_encoding

_ALWAYS_SRGB = (".jpg", ".jpeg", ".webp")


@dataclass(frozen=True, eq=False)
class Restored:
    """A restored picture."""

    pixels: np.ndarray
    """(height, width, 3) RGB in the picture's own depth. Weights for super-resolution enlarge it."""
    encoding: Encoding | None
    """Of the picture and of `pixels`. `None` if neither the picture nor the weights say."""


def open_baseline(path: Path, track: str | None, model: ModelChoice | None, device: str | None) -> Restorer:
    """The model in a release, a folder from `baseline train`, a weights file or a published checkpoint."""
    restorer = load_model(path, track=track, choice=model, device=device)
    # Weights of the formats 1 and 2 hold no encoding, but their release does.
    restorer.encoding = restorer.encoding or declared_encoding(weights_file(path, track))
    return restorer


def restore_picture(
    model: Restorer, picture: Path | np.ndarray, encoding: Encoding | None, source_bits: int | None = None
) -> Restored:
    """Restore a file or (height, width, 3) pixels. `encoding` overrules what is known about the picture.

    A RAW file is developed as shot, by default in the model's encoding. `source_bits` is as for `read_image`'s `bits`.
    """
    name = picture if isinstance(picture, Path) else Path("The array")
    if isinstance(picture, np.ndarray):
        pixels = picture
        if pixels.shape[2:] != (3,) or pixels.dtype not in (np.uint8, np.uint16) or not pixels.size:
            raise TwinshotError(
                f"{name} is {pixels.dtype} {pixels.shape}. Give (height, width, 3) uint8 or uint16 RGB."
            )
    elif is_raw(picture):
        frame, encoding = open_frame(picture), encoding or model.encoding or "srgb"
        pixels = frame.pixels(frame.as_shot, 16 if encoding == "linear" else model.bits or 8, encoding)
    else:
        is_srgb = picture.suffix.lower() in _ALWAYS_SRGB
        encoding = encoding or declared_encoding(picture) or ("srgb" if is_srgb else None)
        # A file with a colour profile is converted to the encoding given here.
        pixels = read_image(picture, source_bits, encoding or model.encoding or "srgb")
    bits = 8 * pixels.itemsize
    if encoding is None and model.encoding == "linear" and bits != (model.bits or 16):
        raise TwinshotError(
            f"{name} has {bits} bits, but the weights were trained on linear pictures of {model.bits or 16} bits. "
            "Say what it holds, with --encoding srgb or --encoding linear."
        )
    if model.scale > 1:
        check_size(name, model.scale * pixels.shape[1], model.scale * pixels.shape[0])
    encoding = encoding or model.encoding
    if encoding and model.encoding and encoding != model.encoding:
        converted = model.enlarged(recode(pixels, encoding, 16, model.encoding))
        return Restored(recode(model.restore(converted), model.encoding, bits, encoding), encoding)
    return Restored(model.restore(model.enlarged(pixels)), encoding)
