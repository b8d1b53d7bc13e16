"""A panel's model, from what the camera sees of white and of points with and without it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import project, scaling
from twinshot.calibration.monitor.light import colours, grey
from twinshot.calibration.monitor.view import ScreenView
from twinshot.calibration.panel.model import Panel

_HIGHEST_FREQUENCY = 0.18  # Red and blue sites reach only 0.25 cycles per pixel, and alias just short of that.
_RADIUS = 0.03  # Of the picture's width.
_RIM = 0.85  # Of the radius: beyond it lies only veil.
_POINT_PX = 2.5
_SPACING = 0.1
_MAP_WIDTH = 512
_CLIPPED = 0.85
_TRUSTED = 0.01  # The bare camera's response below which a frequency says nothing of the panel.


@dataclass(frozen=True, eq=False)
class RigResponse:
    """The rig's, in one pass."""

    white: np.ndarray
    """(rows, columns, 3) over the area, less the screen's black."""
    spot: np.ndarray
    """A point's picture in released pixels, over the white there."""


def frequencies_of(view: ScreenView) -> np.ndarray:
    """Those at which the MTF can be measured, in cycles per released pixel."""
    return np.arange(int(100 * _HIGHEST_FREQUENCY * min(view.reduction(), 1)) + 1) / 100


def point_side(bare: ScreenView) -> int:
    """In the screen's pixels. Every pass must show the same points."""
    return max(round(_POINT_PX * max(1, 1 / bare.reduction()) * bare.screen.from_grid()[0, 0]), 1)


def choose_points(view: ScreenView, side: int) -> np.ndarray:
    """Sixteen centres on the screen. They fall evenly over the mosaic, which cancels its aliasing."""
    screen = view.screen
    spacing = min(_SPACING * screen.grid[0], screen.grid[1] / 5)
    nearby = np.array(list(np.ndindex(9, 9))) - 4 + (side - 1) / 2 % 1
    centres = []
    for place in map(np.array, np.ndindex(4, 4)):
        candidates = project(screen.from_grid(), np.divide(screen.grid, 2) + spacing * (place - 1.5)).round() + nearby
        off_phase = (view.sighting.lens.see(candidates) - place / 2 + 1) % 2 - 1
        centres.append(candidates[np.square(off_phase).sum(axis=1).argmin()])
    return np.array(centres)


def white_map(view: ScreenView, white: Frame, black: Frame) -> np.ndarray:
    """(rows, columns, 3) developed linear light over the pictures' area, less that of the screen's black."""
    light = colours(white, view.development) - colours(black, view.development)
    width, height = view.screen.grid
    step = max(width // _MAP_WIDTH, 2)
    points = project(scaling(step), np.stack(np.meshgrid(range(width // step), range(height // step)), axis=-1))
    smooth = cv2.GaussianBlur(light, (0, 0), step * view.reduction() / 2)
    return _sampled(smooth, view.see(points))


def measure_spot(
    view: ScreenView, centres: np.ndarray, brackets: Sequence[tuple[float, Frame, Frame]], white: np.ndarray
) -> np.ndarray:
    """Each bracket is its exposure over the pass's, a frame of the points and one of black; the shortest is first."""
    radius = round(_RADIUS * view.screen.grid[0])
    offsets = np.stack(np.meshgrid(*[np.arange(-radius, radius + 1)] * 2), axis=-1)
    middles = project(np.linalg.inv(view.screen.from_grid()), centres)
    windows = view.see(middles[:, None, None] + offsets).reshape(-1, len(offsets), 2)
    merged = None
    for ratio, points, black in brackets:
        light = _sampled(colours(points, view.development) - colours(black, view.development), windows) / ratio
        clipped = _sampled(cv2.dilate(grey(points), np.ones((9, 9), np.uint8)), windows) > _CLIPPED
        merged = light if merged is None else np.where(clipped[..., None], merged, light)
    assert merged is not None
    there = _sampled(cv2.blur(white, (9, 9)), project(scaling(white.shape[1] / view.screen.grid[0]), middles[None]))[0]
    spot = (merged.reshape(len(centres), *offsets.shape[:2], 3) / there[:, None, None].clip(1e-6)).mean(axis=0)
    # The rim shows the veil of this point and of the others; the middle of its values ignores diffraction spikes.
    rim = spot[np.abs(offsets).max(axis=2) > _RIM * radius]
    low, high = np.percentile(rim, [10, 90], axis=0)
    return spot - np.mean(rim, axis=0, where=(rim >= low) & (rim <= high))


def measure_panel(
    bare: RigResponse, through: RigResponse, at_bare_exposure: np.ndarray, width_px: int, noise: tuple[float, float]
) -> Panel:
    """`at_bare_exposure` is the `white_map` through the panel, so that no nominal shutter speed need be trusted."""
    ratio = float(middle_of(through.white).sum() / middle_of(at_bare_exposure).sum())
    passed = through.white / bare.white.clip(1e-6) / ratio
    transmission = middle_of(passed)
    blurred, sharp = (np.fft.fft2(np.fft.ifftshift(side.spot, (0, 1)), axes=(0, 1)) for side in (through, bare))
    response = blurred * sharp.conj() / (np.abs(sharp) ** 2 + (_TRUSTED * np.abs(sharp[0, 0])) ** 2)
    psf = np.fft.fftshift(np.fft.ifft2(response, axes=(0, 1)).real, (0, 1))
    shading = (passed / transmission.clip(1e-6)).astype(np.float32)
    return Panel(psf.astype(np.float32), width_px, transmission, shading, ratio, *noise)


def middle_of(image: np.ndarray) -> np.ndarray:
    """The mean of each channel in the middle of a (rows, columns, 3) map."""
    rows, columns = image.shape[:2]
    return image[rows * 2 // 5 : rows * 3 // 5, columns * 9 // 20 : columns * 11 // 20].mean(axis=(0, 1), dtype=float)


def _sampled(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    x, y = np.ascontiguousarray(np.moveaxis(positions, -1, 0), np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)
