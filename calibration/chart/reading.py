"""Measuring a chart's patches, and naming those that cannot be trusted."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from twinshot.calibration.chart.layouts import Reference
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.colour import LUMINANCE, delta_e_2000, srgb_to_lab
from twinshot.calibration.frame import NATIVE, Frame
from twinshot.core.transfer import WHITE

Fault = Literal["clipped", "glared", "shaded", "faulty"]

_SAMPLED_SHARE = 0.2  # Of the pitch, each way from the centre: inside the patch however the chart is turned.
_MAX_SAMPLE_PX = 32
_CLIPPED_LEVEL, _CLIPPED_SHARE = 0.99, 0.1
_MIN_SUSPECT_DELTA_E = {True: 5.0, False: 9.0}  # A developed picture has been through an unknown tone curve.
_MIN_FITTED = 14


@dataclass(frozen=True, eq=False)
class Reading:
    chart: Chart
    reference: Reference
    native: np.ndarray
    """(24, 3) mean colours from 0 to 1, in the frame's native linear RGB."""
    faults: dict[str, Fault]

    @property
    def usable(self) -> np.ndarray:
        return np.array([name not in self.faults for name in self.reference.names])


def read_chart(frame: Frame, chart: Chart, reference: Reference) -> Reading:
    reach = min(_SAMPLED_SHARE * chart.pitch_px, _MAX_SAMPLE_PX)
    native, unevenness = np.zeros((2, len(reference.names), 3))
    faults: dict[int, Fault] = {}
    for index, centre in enumerate(chart.centres):
        columns, rows = (range(round(at - reach), round(at + reach) + 1) for at in centre)
        if min(columns.start, rows.start) < 0 or columns.stop > frame.width or rows.stop > frame.height:
            faults[index] = "faulty"
            continue
        window = frame.window(NATIVE, columns, rows) / WHITE
        native[index] = window.mean(axis=(1, 2))
        # Noise averages out over half a sample; a finger or the edge of a shadow does not.
        halves = (np.array_split(window, 2, axis=axis) for axis in (1, 2) if window.shape[axis] > 4)
        steps = [np.abs(first.mean(axis=(1, 2)) - second.mean(axis=(1, 2))) for first, second in halves]
        unevenness[index] = np.max(steps, axis=0) if steps else 0
        if ((window > _CLIPPED_LEVEL).mean(axis=(1, 2)) > _CLIPPED_SHARE).any():
            faults[index] = "clipped"
    brightness = native.sum(axis=1)
    for index in np.flatnonzero(unevenness.sum(axis=1) > 0.3 * brightness + 0.1 * np.median(brightness)).tolist():
        faults.setdefault(index, "faulty")
    faults |= _misfits(native, reference, set(faults), _MIN_SUSPECT_DELTA_E[frame.is_raw])
    return Reading(chart, reference, native, {reference.names[index]: faults[index] for index in sorted(faults)})


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """ΔE00 under a little flare, so that noise or a tone curve does not condemn the darkest patches."""
    return delta_e_2000(srgb_to_lab(first + 0.03), srgb_to_lab(second + 0.03))


def _misfits(native: np.ndarray, reference: Reference, known: set[int], min_delta_e: float) -> dict[int, Fault]:
    """Patches that the light and the camera, as the other patches show them, cannot explain."""
    sound = np.array([index not in known for index in range(len(native))])
    if sound.sum() < _MIN_FITTED:
        return {}
    design = np.column_stack([native / max(native[sound].mean(), 1e-9), np.ones(len(native))])
    evenly = 1 / np.sqrt(reference.linear @ LUMINANCE + 0.02)
    trust = np.ones(len(native))
    for _ in range(8):
        weight = (sound * evenly * trust)[:, None]
        seen = design @ np.linalg.lstsq(design * weight, reference.linear * weight, rcond=None)[0]
        errors = _difference(seen, reference.linear)
        typical = float(np.median(errors[sound]))
        trust = 1 / (1 + (errors / (2 * typical + 0.5)) ** 2)
    misfits: dict[int, Fault] = {}
    for index in np.flatnonzero(sound & (errors > max(min_delta_e, 4 * typical))).tolist():
        found, true = seen[index], reference.linear[index]
        ratio = max(found @ LUMINANCE, 1e-6) / (true @ LUMINANCE)
        # Shade scales a patch's colour, and glare adds white to it.
        explained = found / ratio if ratio < 1 else found - (found - true) @ LUMINANCE
        is_light = _difference(explained, true) < errors[index] / 2
        misfits[index] = "faulty" if not is_light else "shaded" if ratio < 1 else "glared"
    return misfits
