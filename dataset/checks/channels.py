"""Whether both frames store colour in the same way: not grey against colour, and not RGB against BGR."""

from itertools import permutations

import cv2
import numpy as np

from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding

_NAMES = ("red", "green", "blue")
_COLOURFUL = 3  # Levels between a pixel's channels, on average.
_FITS, _FITS_BETTER = 0.3, 0.4  # Correlations of the colours' detail.


def check_channels(pair: AlignedPair) -> CheckResult:
    """Whether only one frame is grey, or the channels of one are in another order."""
    finding = _grey_against_colour(pair) or _other_order(pair)
    return CheckResult([finding] if finding else [])


def _grey_against_colour(pair: AlignedPair) -> Finding | None:
    pixels = [miniature.pixels[::4, ::4] for miniature in pair.miniatures]
    spreads = [cv2.absdiff(each, each[..., [1, 2, 0]]) for each in pixels]
    for role, own, other, picture in zip(("target", "input"), spreads, spreads[::-1], pixels, strict=True):
        if (own > 0).mean() < 0.002 and other.mean() > _COLOURFUL and picture.mean() > 2:
            message = f"The {role} is grey, and its partner is in colour. Save both in colour, or both in grey."
            return Finding("channels", "error", message, float(other.mean()), "levels", _COLOURFUL, cause="grey")
    return None


def _other_order(pair: AlignedPair) -> Finding | None:
    """A colour cast or a veil leaves it as it is which things are redder or bluer than their surroundings."""
    if pair.target.is_raw:
        return None
    target, degraded = (_colour_detail(each) for each in (pair.overlay.fit.target_mean, pair.overlay.fit.input_mean))
    products = target.T @ degraded / (np.linalg.norm(target) * np.linalg.norm(degraded) + 1e-9)
    fits = {order: float(products[range(3), order].sum()) for order in permutations(range(3))}
    order = max(fits, key=lambda order: fits[order])
    if fits[order] < max(_FITS, fits[0, 1, 2] + _FITS_BETTER):
        return None
    moved = [_NAMES[channel] for channel in range(3) if order[channel] != channel]
    how = f"{' and '.join(moved)} channels are exchanged" if len(moved) == 2 else "channels are in another order"
    message = (
        f"In one frame the {how}, as when a program mixes up RGB and BGR. "
        "Save the frame with the wrong colours again, in RGB order."
    )
    return Finding("channels", "error", message, fits[order], "correlation", _FITS, cause="order")


def _colour_detail(tiles: np.ndarray) -> np.ndarray:
    """(tiles, 3): how each tile's colour differs from that around it, apart from what follows its brightness."""
    coded = np.sqrt(tiles)
    detail = (coded - cv2.blur(coded, (3, 3))).reshape(-1, 3)
    grey = detail.mean(axis=1, keepdims=True)
    colour = detail - grey * (grey.T @ detail) / (grey.T @ grey + 1e-9)
    # Each tile has about the same say, unless its colour is only noise.
    size = np.linalg.norm(colour, axis=1, keepdims=True)
    return colour / (size + 2 * np.median(size) + 1e-3)


CHANNELS = Check(check_channels, ("input", "live scene"), is_gate=True)
