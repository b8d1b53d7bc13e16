"""Measuring a trained model on pairs, beside the unprocessed input and the control."""

import base64
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from twinshot.baseline.pairs import enlarge, read_unscaled
from twinshot.baseline.restorer import Restorer
from twinshot.baseline.scores import METHODS, PairPictures, PairScores, Quality
from twinshot.baseline.tiles import squares, to_pixels
from twinshot.core.errors import TwinshotError
from twinshot.core.images import read_image, shrink, to_grey
from twinshot.core.metrics import psnr, ssim
from twinshot.core.pairs import Pair
from twinshot.core.transfer import recode

_OUTLINE = (4, 4)
_DETAIL_SIDE, _DETAIL_REACH = 400, 19
_SSIM_MARGIN = 5
_SHOWN_SIDE, _STRIP = 380, (120, 380)


def score_training_pair(pair: Pair, model: Restorer, masks: Sequence[Path]) -> tuple[PairScores | None, np.ndarray]:
    """The model's fit, as for `score_pair`, and the target's outline, whose mean over the pairs is the control.

    Of a large picture only four squares are restored, which is enough to tell a pair that does not belong.
    """
    degraded, target = read_unscaled(pair)
    outline = cv2.resize(shrink(target, _DETAIL_SIDE), _OUTLINE, interpolation=cv2.INTER_AREA)
    outline = outline / np.iinfo(target.dtype).max
    restore, crops = model.crop_restorer(model.enlarged(degraded)), squares(target.shape)
    keep = _scored_pixels(masks, target)
    keep = None if keep is None else np.hstack([keep[crop] for crop in crops])
    if not _is_scorable(keep):
        return None, outline
    result = np.hstack([to_pixels(restore(crop), target.dtype) for crop in crops])
    wanted = np.hstack([target[crop] for crop in crops])
    fit = _quality(result, wanted, keep, row_step=5 if keep is None else 1)
    return PairScores(pair.id, pair.scene, "train", {"baseline": fit}), outline


def score_pair(pair: Pair, model: Restorer, masks: Sequence[Path], control: np.ndarray) -> PairScores | None:
    """The quality of each method outside the `masks`; `None` if they cover the whole picture.

    `control` is a tiny (rows, columns, 3) picture with white at 1.
    """
    degraded, target = read_unscaled(pair)
    if not _is_scorable(keep := _scored_pixels(masks, target)):
        return None
    blind = cv2.resize((control * np.iinfo(target.dtype).max + 0.5).astype(target.dtype), target.shape[1::-1])
    results = enlarge(degraded, model.scale), blind, model.restore(model.enlarged(degraded))
    methods = (_quality(result, target, keep) for result in results)
    return PairScores(pair.id, pair.scene, str(pair.split), dict(zip(METHODS, methods, strict=True)))


def pair_pictures(pair: Pair, model: Restorer, masks: Sequence[Path]) -> PairPictures:
    """Each picture small, and a strip from its middle at full size. Linear values are converted to sRGB."""
    degraded, target = read_unscaled(pair)
    top, left = (max((side - length) // 2, 0) for side, length in zip(target.shape, _STRIP, strict=False))

    def jpeg(pixels: np.ndarray) -> str:
        shown = cv2.cvtColor(recode(pixels, model.encoding or "srgb", 8, "srgb"), cv2.COLOR_RGB2BGR)
        return base64.b64encode(cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()).decode()

    pictures = enlarge(degraded, model.scale), model.restore(model.enlarged(degraded)), target
    keep = _scored_pixels(masks, target)
    return PairPictures(
        pair.id,
        [jpeg(shrink(pixels, _SHOWN_SIDE)) for pixels in pictures],
        [jpeg(pixels[top : top + _STRIP[0], left : left + _STRIP[1]]) for pixels in pictures],
        *(psnr(pixels, target, keep) for pixels in pictures[:2]),
    )


def _scored_pixels(masks: Sequence[Path], target: np.ndarray) -> np.ndarray | None:
    """(height, width) booleans; `None` for the whole picture."""
    keep = None
    for path in masks:
        clear = read_image(path)[..., 0] == 0
        if clear.shape != target.shape[:2]:
            raise TwinshotError(f"The mask {path} does not have its target's size. Build the release again.")
        keep = clear if keep is None else keep & clear
    return keep


def _is_scorable(keep: np.ndarray | None) -> bool:
    return keep is None or bool(keep[_SSIM_MARGIN:-_SSIM_MARGIN, _SSIM_MARGIN:-_SSIM_MARGIN].any())


def _quality(result: np.ndarray, target: np.ndarray, keep: np.ndarray | None, row_step: int = 1) -> Quality:
    found, wanted = _detail(result), _detail(target)
    if keep is not None:
        # A redacted box has the same sharp edge in both pictures, which would count as recovered detail.
        masked = cv2.dilate(shrink(~keep * np.uint8(255), _DETAIL_SIDE), np.ones((_DETAIL_REACH,) * 2, np.uint8))
        found, wanted = found[masked == 0], wanted[masked == 0]
    structure = float((found * wanted).sum() / np.sqrt((found * found).sum() * (wanted * wanted).sum() + 1e-9))
    return Quality(psnr(result, target, keep), ssim(result, target, keep, row_step=row_step), structure)


def _detail(pixels: np.ndarray) -> np.ndarray:
    grey = shrink(to_grey(pixels), _DETAIL_SIDE).astype(float)
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)
