"""What is known of one pass over the pictures. It is saved in calibration/TRACK, and goes into the release."""

from dataclasses import dataclass, field

from twinshot.calibration.calibrator import ColourReport
from twinshot.core.captures import FORMAT

BARE = "bare"
FOLDER, REPORT, PANEL, RESPONSE = "calibration", "pass.json", "panel.npz", "response.npz"
PICTURES = "psf.png", "mtf.png", "shading.png"


@dataclass(frozen=True)
class PanelFigures:
    """Triples are red, green and blue, of the developed picture."""

    transmission: list[float]
    """At equal exposure."""
    exposure_ratio: float
    """Over the bare pass's, as measured."""
    veil: list[float]
    frequencies: list[float]
    """In cycles per released pixel."""
    mtf_across: list[list[float]]
    mtf_down: list[list[float]]


@dataclass(frozen=True)
class PassReport:
    """The content of pass.json."""

    track: str
    exposure: str
    camera: str
    burst: int
    screen: tuple[int, int]
    area: tuple[int, int]
    grid: tuple[int, int]
    camera_px: float
    """The camera's pixels for each released one. All other lengths are in released pixels."""
    residual_px: float
    distortion_px: float
    """The most by which the lens moves a point of the area from where a homography would put it."""
    banding: float
    moire: float
    blur_px: float | None
    black_level: float
    """The screen's black over its white."""
    shot_noise: float
    read_noise: float
    colour: ColourReport | None = None
    """Of the displayed chart, in the bare pass."""
    panel: PanelFigures | None = None
    warnings: list[tuple[str, str, float]] = field(default_factory=list)
    overruled: list[str] = field(default_factory=list)
    """What the rig objected to in this pass, and the user accepted."""
    format: int = FORMAT
