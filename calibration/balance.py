"""From a chart's reading to a development: grey balance, exposure, and a fitted matrix where that is better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from twinshot.calibration.chart.reading import Reading
from twinshot.calibration.colour import LUMINANCE, delta_e_2000, srgb_to_lab
from twinshot.calibration.colour_science import import_colour
from twinshot.calibration.frame import Development

# The middle greys; white is not neutral and often clipped, and black is mostly flare.
_GREYS = ("neutral_8", "neutral_6_5", "neutral_5", "neutral_3_5")
_MAX_FITTED_DELTA_E = 6  # A worse fit is bending the colours to make up for glare or haze on the chart.
_MIN_LEVEL = 2e-4
_MIN_PATCHES_FOR_MATRIX = 12


@dataclass(frozen=True, eq=False)
class Balanced:
    """A chart's reading with the grey balance that it gives."""

    reading: Reading
    development: Development
    exposure_ev: float
    """Of the greys over their reflectance: 0 if a perfect white would just reach the sensor's white."""

    @property
    def colours(self) -> np.ndarray:
        """Balanced native colours, at the exposure of the reference."""
        return self.reading.native * self.development.gains * 2**-self.exposure_ev

    def errors(self, matrix: np.ndarray) -> np.ndarray:
        """ΔE00 of each usable patch under `matrix`, exposure apart."""
        errors = delta_e_2000(srgb_to_lab(self.colours @ matrix.T), self.reading.reference.lab)
        return errors[self.reading.usable]


@dataclass(frozen=True, eq=False)
class MatrixFit:
    """A 3×3 colour matrix fitted to charts, with its error and that of the camera's matrix."""

    matrix: np.ndarray
    held_out_delta_e: float
    """Mean ΔE00 of each patch under the matrix fitted without it."""
    camera_delta_e: float

    @property
    def is_better(self) -> bool:
        """Whether the fitted matrix should be used instead of the camera's."""
        return self.held_out_delta_e < min(self.camera_delta_e, _MAX_FITTED_DELTA_E)


def balance_on_greys(reading: Reading, matrix: np.ndarray) -> Balanced | None:
    """Gains under which the greys take their published colour, which is not quite neutral. `None` without greys."""
    greys = [reading.reference.names.index(name) for name in _GREYS if name not in reading.faults]
    if not greys or (seen := reading.native[greys].mean(axis=0)).min() < _MIN_LEVEL:
        return None
    gains = np.linalg.solve(matrix, reading.reference.linear[greys].mean(axis=0)) / seen
    return Balanced(reading, Development(gains / gains.min(), matrix), float(-np.log2(gains.min())))


def fit_matrix(charts: Sequence[Balanced]) -> MatrixFit | None:
    """One matrix for all the `charts`, keeping greys grey. `None` if too few patches are sound."""
    charts = [chart for chart in charts if chart.reading.usable.sum() >= _MIN_PATCHES_FOR_MATRIX]
    if not charts:
        return None
    seen = np.concatenate([chart.colours[chart.reading.usable] for chart in charts])
    true = np.concatenate([chart.reading.reference.linear[chart.reading.usable] for chart in charts])
    names = np.concatenate([np.array(chart.reading.reference.names)[chart.reading.usable] for chart in charts])
    # A patch is held out of every chart at once, or its copies would vouch for it.
    held_out = np.empty_like(true)
    for name in set(names):
        own = names == name
        held_out[own] = seen[own] @ _grey_keeping_fit(seen[~own], true[~own]).T
    camera = np.concatenate([chart.errors(chart.development.matrix) for chart in charts])
    errors = delta_e_2000(srgb_to_lab(held_out), srgb_to_lab(true))
    return MatrixFit(_grey_keeping_fit(seen, true), float(errors.mean()), float(camera.mean()))


def _grey_keeping_fit(seen: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Least squares with rows that sum to 1, weighted by the slope of lightness."""
    weight = (true @ LUMINANCE)[:, None] ** (-2 / 3)
    green = seen[:, 1:2]
    fit = import_colour().algebra.least_square_mapping_MoorePenrose
    red, blue = fit((seen[:, ::2] - green) * weight, (true - green) * weight).T
    return np.column_stack([red, 1 - red - blue, blue])
