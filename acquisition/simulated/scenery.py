"""Made-up outdoor scenes with a colour chart, and patchy haze for them. Pictures are float32 linear sRGB."""

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import GRID, OUTLINE, Layout, published
from twinshot.calibration.geometry import Size, project, scaling, translation

AIRLIGHT = np.array([0.40, 0.42, 0.47], np.float32)
_HORIZON = 0.38
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def smooth_noise(rng: np.random.Generator, size: Size, cells: int) -> np.ndarray:
    """About unit variance, with `cells` bumps across the width."""
    coarse = rng.standard_normal((max(cells * size[1] // size[0], 2), cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def park(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Sky, houses, trees and a stony lawn, drawn from far to near."""
    width, height = size
    down = np.linspace(0, 1, height, dtype=np.float32)[:, None, None]
    lawn = np.array([0.07, 0.11, 0.03]) * np.exp(rng.normal(0, 0.2, 3))
    picture = np.tile(np.where(down < _HORIZON, [0.42, 0.5, 0.62], lawn).astype(np.float32), (1, width, 1))

    def scatter(centre: np.ndarray, spread: np.ndarray, radius: float, colour: np.ndarray, count: int) -> None:
        for x, y in (centre + spread * rng.normal(size=(count, 2))).astype(int).tolist():
            axes = (radius * rng.uniform(0.4, 1.3, 2) + 1).astype(int).tolist()
            shade = colour * np.exp(rng.normal(0, 0.6) + rng.normal(0, 0.12, 3))
            cv2.ellipse(picture, (x, y), axes, rng.uniform(0, 180), 0, 360, shade.clip(0, 0.8).tolist(), -1)

    for nearness in np.sort(rng.uniform(0, 1, 260) ** 1.6):
        foot = np.array([rng.uniform(0, width), height * (_HORIZON + (1 - _HORIZON) * nearness)])
        reach, kind = width * (0.03 + 0.08 * nearness) * rng.uniform(0.6, 1.3), rng.uniform()
        if nearness < 0.06 and kind < 0.2:
            wall = rng.uniform(0.1, 0.5) * np.exp(rng.normal(0, 0.3, 3))
            top_left = foot - reach * np.array([1.5, rng.uniform(2, 5)])
            cv2.rectangle(picture, top_left.astype(int).tolist(), foot.astype(int).tolist(), wall.tolist(), -1)
            scatter((foot + top_left) / 2, (foot - top_left) / 6, reach / 12, wall / 6, 10)
        elif nearness < 0.45 and kind < 0.35:
            crown = foot - [0, reach * rng.uniform(2, 4)]
            cv2.line(
                picture, foot.astype(int).tolist(), crown.astype(int).tolist(), (0.03, 0.02, 0.01), int(reach / 6) + 1
            )
            scatter(crown, reach * np.array([0.45, 0.55]), reach / 10, lawn * np.exp(rng.normal(-0.3, 0.35, 3)), 160)
        else:
            colour = lawn if kind < 0.8 else np.array([0.2, 0.17, 0.13]) * np.exp(rng.normal(0, 0.3, 3))
            scatter(foot, reach * np.array([0.9, 0.2]), reach / 16, colour, 45)
    picture *= np.exp(
        0.1 * smooth_noise(rng, size, width // 4) * (down[..., 0] > _HORIZON) + 0.1 * smooth_noise(rng, size, 12)
    )[..., None]
    return cv2.GaussianBlur(picture, (0, 0), 0.7)


def chart_pose(
    centre: np.ndarray, pitch_px: float, turn_deg: float, tilt_deg: float = 0, axis_deg: float = 0
) -> np.ndarray:
    """The homography from chart coordinates to pixels, for a chart seen from three of its widths away."""

    def turn(degrees: float) -> np.ndarray:
        return np.vstack([cv2.getRotationMatrix2D((0, 0), degrees, 1), [0, 0, 1]])

    tilt = np.array([[1, 0, 0], [0, np.cos(np.radians(tilt_deg)), 0], [0, np.sin(np.radians(tilt_deg)) / 18, 1]])
    size = np.diag([pitch_px, pitch_px, 1])
    return translation(*centre) @ size @ turn(turn_deg - axis_deg) @ tilt @ turn(axis_deg) @ translation(-2.5, -1.5)


def paste_chart(
    picture: np.ndarray, layout: Layout, pose: np.ndarray, light: float = 1, patch_share: float = 0.85
) -> None:
    """Draw a chart in place. `light` is what a perfect white would measure."""
    card = project(pose, OUTLINE + 0.25 * np.sign(OUTLINE - 1))
    left, top = np.maximum(card.min(axis=0).astype(int) - 1, 0)
    area = picture[top : int(card[:, 1].max()) + 3, left : int(card[:, 0].max()) + 3]
    fineness = max(min(1200 // max(area.shape), 8), 1)
    canvas = np.zeros((len(area) * fineness, area.shape[1] * fineness, 4), np.float32)
    to_canvas = scaling(fineness) @ translation(-left, -top)

    def fill(points: np.ndarray, colour: np.ndarray) -> None:
        cv2.fillConvexPoly(canvas, project(to_canvas, points).round().astype(np.int32), [*(colour * light).tolist(), 1])

    fill(card, np.full(3, 0.018))
    for centre, colour in zip(GRID, published(layout).linear, strict=True):
        fill(project(pose, centre + _SQUARE * patch_share / 2), colour)
    drawn = cv2.resize(canvas, area.shape[1::-1], interpolation=cv2.INTER_AREA)
    area[:] = area * (1 - drawn[..., 3:]) + drawn[..., :3]


def add_lamps(rng: np.random.Generator, picture: np.ndarray) -> None:
    """Draw three small lamps in place. Each is 20 to 60 times as bright as a perfect white."""
    height, width = picture.shape[:2]
    lamps = np.zeros_like(picture)
    for x, y in rng.uniform((0.1, 0.15), (0.9, 0.5), (3, 2)):
        colour = rng.uniform(20, 60) * np.array([1, rng.uniform(0.8, 1), rng.uniform(0.5, 1)])
        cv2.circle(lamps, (round(x * width), round(y * height)), max(width // 250, 2), colour.tolist(), -1)
    picture += cv2.GaussianBlur(lamps, (0, 0), 0.7)


def add_haze(rng: np.random.Generator, picture: np.ndarray, density: float = 1.5, drift: float = 0) -> np.ndarray:
    """Koschmieder's law. Depth grows towards the top of the frame, and the haze lies in patches.

    `drift` is how far the patches have moved sideways, as a share of the width.
    """
    size = picture.shape[1], picture.shape[0]
    depth = np.linspace(1.2, -0.1, size[1], dtype=np.float32)[:, None]
    patches = 0.4 * smooth_noise(rng, size, 5) + 0.1 * smooth_noise(rng, size, 16)
    if drift:
        patches = cv2.warpAffine(patches, translation(drift % 2 * size[0], 0)[:2], size, borderMode=cv2.BORDER_REFLECT)
    transmission = np.exp(-np.float32(density) * (depth + patches).clip(0))[..., None]
    return picture * transmission + AIRLIGHT * (1 - transmission)
