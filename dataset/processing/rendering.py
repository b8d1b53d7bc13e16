"""The pixels, masks and thumbnails of a checked pair. An audit scores them, and a release also stores them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from twinshot.baseline.pairs import enlarge
from twinshot.calibration.frame import Frame, RgbFrame
from twinshot.calibration.framing import Framing, choose_framing, render
from twinshot.calibration.geometry import project
from twinshot.calibration.haze import TILE
from twinshot.calibration.miniature import LONG_SIDE
from twinshot.calibration.registration.maps import colour_map, full_scale_px, residual_map
from twinshot.core.images import MIN_SIDE, shrink
from twinshot.core.metrics import psnr, scored_pixels, ssim
from twinshot.core.png import write_png
from twinshot.core.transfer import Encoding, recode
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import CheckResult
from twinshot.dataset.findings import Finding
from twinshot.dataset.processing.editing import PlacedEdits
from twinshot.dataset.processing.monitor import MonitorPair
from twinshot.dataset.thumbnails import save_thumbnail

THUMBNAILS = ("target", "input", "target-crop", "input-crop", "residual", "transmission")
MEASUREMENTS = ("psnr_db", "ssim", "residual_scale_px", "exposure_ratio")
_CROP = 240
_EXACT_SSIM_PIXELS = 4_000_000  # Above this, a fifth of the windows give the same figure to four places.


@dataclass(frozen=True, eq=False)
class CheckedPair:
    """An aligned pair with all that decides how it is rendered."""

    aligned: AlignedPair
    result: CheckResult
    edits: PlacedEdits
    monitor: MonitorPair | None
    own_input: Frame
    """The input before it was enlarged for the checks, if it was."""


@dataclass(frozen=True, eq=False)
class Rendering:
    """Both frames within one framing."""

    framing: Framing
    target: np.ndarray
    input: np.ndarray
    """Smaller than the target and the masks by the pair's scale."""
    masks: dict[str, np.ndarray]
    """By manifest column: uint8, and 255 on the chart or on what is redacted."""
    measurements: dict[str, Any]
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file written into the pair's folder, by manifest column."""


class Renderer:
    """Renders the pairs of one batch as the source has them. Only RAW pairs are registered."""

    def render(self, pair: CheckedPair, folder: Path) -> Rendering | Finding:
        """Write the pair's thumbnails and its checks' masks into `folder`. The finding says that nothing is left."""
        aligned, framing = pair.aligned, self.framing(pair)
        if min(framing.size) < MIN_SIDE or framing.reduction <= 0:
            remedy = (
                "Undo the crop with `twinshot decide OUT undo KEY`"
                if pair.edits.crop
                else "Give --set chart.handling=mask, or reshoot"
            )
            message = f"Almost nothing of the frame is left after cropping. {remedy}."
            return Finding("size", "error", message, max(min(framing.size), 0), "px", MIN_SIDE)
        development, (bits, encoding) = aligned.calibration.development, self.pixel_format(aligned)
        target = render(aligned.target, development, framing.to_target, framing, bits, encoding)
        scale = aligned.scale
        small = framing.reduced(scale) if scale > 1 else framing
        released = render(pair.own_input, development, small.to_input, small, bits, encoding)
        chart = _chart_mask(aligned, framing)
        unscored = [chart] if chart is not None and aligned.recipe.chart.handling == "unscored" else []
        if (redacted := pair.edits.redacted(framing.size, framing.to_input, framing.to_target)) is not None:
            # A pixel of the input is hidden whole, with all of the target's that it covers.
            hidden = redacted.reshape(len(released), scale, -1, scale).max(axis=(1, 3))
            redacted = hidden.repeat(scale, axis=0).repeat(scale, axis=1)
            target[redacted > 0] = released[hidden > 0] = 0
            unscored.append(redacted)
        degraded = enlarge(released, scale)
        keep = scored_pixels(np.maximum.reduce(unscored)) if unscored else None
        measurements = {
            "psnr_db": psnr(degraded, target, keep),
            "ssim": ssim(degraded, target, keep, row_step=1 if target.size <= 3 * _EXACT_SSIM_PIXELS else 5),
            "residual_scale_px": full_scale_px(aligned.registration),
        }
        _save_thumbnails(folder, pair, framing, target, degraded, encoding)
        masks = {"chart_mask": chart, "redaction_mask": redacted}
        present = {column: mask for column, mask in masks.items() if mask is not None}
        return Rendering(framing, target, released, present, measurements, _write_masks(folder, pair, framing))

    def framing(self, pair: CheckedPair) -> Framing:
        """Which part of the frames is rendered, and at what size."""
        homography = pair.aligned.registration.homography if pair.aligned.target.is_raw else None
        return choose_framing(pair.aligned.target.size, homography, within=pair.edits.crop, multiple=pair.aligned.scale)

    def pixel_format(self, pair: AlignedPair) -> tuple[int, Encoding]:
        """The depth and encoding in which it is rendered."""
        if isinstance(pair.target, RgbFrame) and not pair.target.is_raw:
            return 16 if pair.target.stored.itemsize == 2 else 8, pair.target.encoding
        return pair.recipe.image.bits, pair.recipe.image.encoding


def _chart_mask(pair: AlignedPair, framing: Framing) -> np.ndarray | None:
    if not pair.calibration.outlines or pair.recipe.chart.handling == "crop":
        return None
    mask = np.zeros(framing.size[::-1], np.uint8)
    for outline in pair.calibration.outlines:
        cv2.fillConvexPoly(mask, project(np.linalg.inv(framing.to_target), outline).round().astype(np.int32), (255,))
    return mask if cv2.hasNonZero(mask) else None


def _write_masks(folder: Path, pair: CheckedPair, framing: Framing) -> dict[str, str]:
    """Only a finding that is strong and not dismissed, or that a person has confirmed, gets its mask."""
    standing = {
        finding.check
        for finding in pair.result.findings
        if finding.ruling == "confirmed" or (finding.severity != "note" and finding.ruling != "dismissed")
    }
    files = {}
    for check in sorted(standing & pair.result.masks.keys()):
        to_rendered = (np.linalg.inv(framing.to_input) @ pair.aligned.overlay.to_frame)[:2]
        small = pair.result.masks[check] * np.uint8(255)
        mask = cv2.warpAffine(small, to_rendered, framing.size, flags=cv2.INTER_NEAREST)
        files[f"{check}_mask"] = write_png(folder / f"{check}_mask", mask)
    return files


def _save_thumbnails(
    folder: Path, pair: CheckedPair, framing: Framing, target: np.ndarray, degraded: np.ndarray, encoding: Encoding
) -> None:
    overlay = pair.aligned.overlay
    size = overlay.input.shape[1], overlay.input.shape[0]
    # Otherwise the miniatures, which are saved already, show the same.
    if framing.size != pair.aligned.input.size or pair.edits.edits.redactions:
        for name, pixels in (("target", target), ("input", degraded)):
            # Sides that halve evenly shrink several times faster.
            even = pixels[: len(pixels) // 8 * 8, : pixels.shape[1] // 8 * 8] if len(pixels) > 2000 else pixels
            save_thumbnail(folder, name, recode(shrink(even, LONG_SIDE), encoding, 8, "srgb"))

    # The crop goes where both frames show the most detail, which is where misalignment shows best.
    detail = np.sqrt(overlay.fit.covariance.sum(axis=2).clip(0)) * overlay.fit.valid
    centre = (np.array(cv2.minMaxLoc(cv2.blur(detail, (3, 3), borderType=cv2.BORDER_CONSTANT))[3]) + 0.5) * TILE
    centre = project(np.linalg.inv(framing.to_input) @ overlay.to_frame, centre)
    left, top = np.minimum(centre - _CROP / 2, np.array(framing.size) - _CROP).clip(0).astype(int).tolist()
    for name, pixels in (("target-crop", target), ("input-crop", degraded)):
        save_thumbnail(folder, name, recode(pixels[top : top + _CROP, left : left + _CROP], encoding, 8, "srgb"), 85)

    save_thumbnail(folder, "residual", residual_map(pair.aligned.registration, max(size)), 50)
    if (transmission := pair.result.maps.get("transmission")) is not None:
        save_thumbnail(folder, "transmission", colour_map(1 - transmission, size), 50)
