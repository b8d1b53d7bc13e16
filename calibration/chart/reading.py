"""Measuring a chart's patches, and naming those that cannot be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from twinshot.calibration.chart.layouts import GRID, Reference
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.colour import LUMINANCE, delta_e_2000, srgb_to_lab
from twinshot.calibration.frame import NATIVE, Frame
from twinshot.calibration.geometry import project
from twinshot.core.transfer import WHITE

Fault = Literal["clipped", "covered", "glared", "shaded", "faulty"]

_SAMPLED_SHARE = 0.2  # Of the pitch, each way from the centre: inside the patch however the chart is turned.
_GAP_SHARE = 0.04
_MAX_SAMPLE_PX = 32
_CLIPPED_LEVEL, _CLIPPED_SHARE = 0.99, 0.1
_MIN_FITTED = 14
_FLARE = 0.03  # Added before colours are compared, so that noise does not condemn the darkest patches.

# By whether the frame is RAW. A developed picture has been through an unknown tone curve, which a power mostly undoes.
_MIN_SUSPECT_DELTA_E = {True: 5.0, False: 9.0}
_POWERS = {True: (1.0,), False: (1.2, 1.0, 0.8, 0.6)}

_NEIGHBOURS = np.argwhere(np.triu(np.abs(GRID[:, None] - GRID).sum(axis=2) == 1))
"""(38, 2): the patches on the two sides of each gap."""

_STARTS = np.array(
    [np.hypot(*(GRID - place).T) > 1.7 for place in [(-9, 0), *((x, y) for x in (0.5, 2.5, 4.5) for y in (0.5, 2.5))]]
)
"""The patches from which each robust fit starts: all of them, and all but a block where a leaf or a hand might lie."""


@dataclass(frozen=True, eq=False)
class Reading:
    """The colours that a frame shows on a chart, beside the true ones."""

    chart: Chart
    reference: Reference
    native: np.ndarray
    """(24, 3) mean colours from 0 to 1, in the frame's native linear RGB."""
    faults: dict[str, Fault]

    @property
    def usable(self) -> np.ndarray:
        """(24,) bool: the patches without a fault."""
        return np.array([name not in self.faults for name in self.reference.names])


def read_chart(frame: Frame, chart: Chart, reference: Reference) -> Reading:
    """Measure the middle of each patch. `chart` is in the frame's pixels."""
    reach_px = min(_SAMPLED_SHARE * chart.pitch_px, _MAX_SAMPLE_PX)
    native, unevenness = np.zeros((len(GRID), 3)), np.zeros(len(GRID))
    faults: dict[int, Fault] = {}
    for index, centre in enumerate(chart.centres):
        if (window := _window(frame, centre, reach_px)) is None:
            faults[index] = "faulty"
            continue
        native[index], unevenness[index] = window.mean(axis=(1, 2)), _unevenness(window)
        if ((window > _CLIPPED_LEVEL).mean(axis=(1, 2)) > _CLIPPED_SHARE).any():
            faults[index] = "clipped"
    brightness = native.sum(axis=1)
    unevenness /= brightness + np.median(brightness) / 3 + 1e-9
    for index in np.flatnonzero(unevenness > 0.3).tolist():
        faults.setdefault(index, "faulty")

    faults |= dict.fromkeys(_covered(frame, chart, native, reference, set(faults)), "covered")
    faults |= _misfits(native, reference, set(faults), is_raw=frame.is_raw)
    # What lies on one patch often reaches into the next, so less evidence is enough there.
    spoilt = [index for index, fault in faults.items() if fault != "clipped"]
    beside = (np.abs(GRID[:, None] - GRID[spoilt]).max(axis=2) == 1).any(axis=1)
    for index in np.flatnonzero(beside & (unevenness > max(0.08, 4 * float(np.median(unevenness))))).tolist():
        faults.setdefault(index, "faulty")
    return Reading(chart, reference, native, {reference.names[index]: faults[index] for index in sorted(faults)})


def _window(frame: Frame, centre: np.ndarray, reach_px: float) -> np.ndarray | None:
    """(3, height, width) native colours from 0 to 1 around a point; `None` if that leaves the frame."""
    columns, rows = (range(round(at - reach_px), round(at + reach_px) + 1) for at in centre)
    if min(columns.start, rows.start) < 0 or columns.stop > frame.width or rows.stop > frame.height:
        return None
    return frame.window(NATIVE, columns, rows) / WHITE


def _unevenness(window: np.ndarray) -> float:
    """The step between a sample's halves. Noise averages out over a half; a finger or a shadow's edge does not."""
    profiles = (window.mean(axis=3 - axis) for axis in (1, 2) if window.shape[axis] > 4)
    steps = [np.abs(line[:, : (half := line.shape[1] // 2)].mean(1) - line[:, -half:].mean(1)) for line in profiles]
    return float(np.max(steps, axis=0).sum()) if steps else 0.0


def _covered(frame: Frame, chart: Chart, native: np.ndarray, reference: Reference, known: set[int]) -> set[int]:
    """Neighbours that look alike although their colours differ, and that have no dark line between them."""
    shown, true = np.sqrt(native), np.sqrt(reference.linear.clip(0))
    first, second = _NEIGHBOURS.T
    # Under a strong cast some neighbours do look alike, so each channel's difference is scaled by its contrast.
    contrast = np.percentile(np.abs(shown[first] - shown[second]), 75, axis=0)
    contrast /= np.percentile(np.abs(true[first] - true[second]), 75, axis=0)
    expected = np.linalg.norm((true[first] - true[second]) * contrast, axis=1)
    darkest, covered = np.sort(shown.sum(axis=1))[0], set[int]()
    for pair in _NEIGHBOURS[np.linalg.norm(shown[first] - shown[second], axis=1) < 0.3 * expected]:
        gap = _window(frame, project(chart.homography, GRID[pair].mean(axis=0)), _GAP_SHARE * chart.pitch_px)
        if gap is None or known.issuperset(pair):
            continue
        both = shown[pair].mean(axis=0)
        has_line = np.linalg.norm(np.sqrt(gap.mean(axis=(1, 2))) - both) > 0.1 * np.linalg.norm(both)
        # Patches as dark as the chart's frame show no line either. They are covered only if they should be bright.
        is_dark = both.sum() - darkest < 0.25 * (np.median(shown.sum(axis=1)) - darkest)
        if not has_line and (not is_dark or true[pair].mean(axis=1).max() > 0.4):
            covered.update(pair.tolist())
    return covered


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """ΔE00 between linear colours under a little flare. Nothing counts as darker than no light at all."""
    return delta_e_2000(srgb_to_lab(first.clip(0) + _FLARE), srgb_to_lab(second.clip(0) + _FLARE))


def _corrected(native: np.ndarray, true: np.ndarray, sound: np.ndarray, powers: tuple[float, ...]) -> np.ndarray:
    """The patches in linear sRGB, under the power and the affine map of colours that most sound ones agree on."""
    curved = (native / max(native[sound].mean(), 1e-9)) ** np.array(powers)[:, None, None, None]
    design = np.concatenate([curved, np.ones_like(curved[..., :1])], axis=-1)
    evenly, trust = sound / (true @ LUMINANCE + 0.02), _STARTS.astype(float)
    wanted, majority = np.cbrt(true.clip(0) + _FLARE), sound.sum() * 2 // 3
    for _ in range(6):
        weighted = (design * (evenly * trust)[..., None]).swapaxes(-1, -2)
        seen = design @ np.linalg.solve(weighted @ design + 1e-6 * np.eye(4), weighted @ true)
        errors = np.linalg.norm(np.cbrt(seen.clip(0) + _FLARE) - wanted, axis=-1)
        typical = np.sort(errors[..., sound])[..., :majority].mean(axis=-1, keepdims=True)
        trust = 1 / (1 + (errors / (3 * typical + 0.005)) ** 2) ** 2
    return seen.reshape(-1, *true.shape)[typical.argmin()]


def _misfits(native: np.ndarray, reference: Reference, known: set[int], *, is_raw: bool) -> dict[int, Fault]:
    """Patches that the light and the camera, as the other patches show them, cannot explain."""
    sound = np.array([index not in known for index in range(len(native))])
    if sound.sum() < _MIN_FITTED:
        return {}
    seen = _corrected(native, reference.linear, sound, _POWERS[is_raw])
    errors = _difference(seen, reference.linear)
    limit = max(_MIN_SUSPECT_DELTA_E[is_raw], 4 * float(np.median(errors[sound])))
    # Cameras crush and tint the deepest shadows at will, so a developed black only has to be darker than the greys.
    black, grey = map(reference.names.index, ("black", "neutral_3_5"))
    if not is_raw and (native[black] <= 0.7 * native[grey]).all() and sound[grey]:
        errors[black] = 0
    misfits: dict[int, Fault] = {}
    for index in np.flatnonzero(sound & (errors > limit)).tolist():
        found, true = seen[index], reference.linear[index]
        ratio = max(found @ LUMINANCE, 1e-6) / (true @ LUMINANCE)
        # Shade scales a patch's colour, and glare adds white to it.
        explained = found / ratio if ratio < 1 else found - (found - true) @ LUMINANCE
        is_light = _difference(explained, true) < errors[index] / 2
        misfits[index] = "faulty" if not is_light else "shaded" if ratio < 1 else "glared"
    return misfits
