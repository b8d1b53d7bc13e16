"""Calibrating a pass from displayed patterns."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.monitor.exposing import MAX_BANDING, choose_exposure
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.calibration.calibrator import Calibration, Calibrator
from twinshot.calibration.chart.layouts import GRID
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import lattice, project
from twinshot.calibration.monitor import flats
from twinshot.calibration.monitor.board import BoardMeasurement
from twinshot.calibration.monitor.light import levels_at
from twinshot.calibration.monitor.passes import PANEL, PICTURES, REPORT, RESPONSE, PanelFigures, PassReport
from twinshot.calibration.monitor.readings import RigReading, read_patches, read_white
from twinshot.calibration.monitor.screen import Screen
from twinshot.calibration.monitor.view import ScreenView
from twinshot.calibration.panel import measurement
from twinshot.calibration.panel.measurement import RigResponse
from twinshot.calibration.panel.model import Panel
from twinshot.calibration.panel.pictures import draw_mtf, draw_psf, draw_shading
from twinshot.core.files import replacing, to_json, write_durably
from twinshot.core.png import write_png
from twinshot.core.recipe import load_recipe

_BRACKETS = 1, 4, 16
_MAX_MOIRE, _MAX_BLUR_PX = 0.01, 1.5


@dataclass(frozen=True, eq=False)
class BareReference:
    """What a panel's pass is held against."""

    view: ScreenView
    folder: Path


def calibrate(
    camera: ScreenCamera,
    settings: MonitorSettings,
    folder: Path,
    bare: BareReference | None,
    judge: Callable[[ScreenView, RigReading], list[str]],
) -> tuple[ScreenView, PassReport]:
    """Set the camera's exposure, and write the pass's files into `folder`.

    `judge` gets the pass's first reading before anything is written. It raises, or returns the faults overruled.
    """
    screen, bare_exposure = camera.screen, Exposure(**bare.view.exposure) if bare else None
    camera.exposure, banding = choose_exposure(camera, settings, bare_exposure)
    sighting, _ = camera.measure_board()
    whites = camera.pattern("white", screen.flat(255))
    white_as_bare = bare_exposure and next(camera.frames("white", bare_exposure))
    charts = camera.pattern("chart", screen.chart())
    chart = None
    development = bare.view.development if bare else (chart := _develop_chart(screen, sighting, charts[1])).development
    view = ScreenView(
        screen,
        sighting,
        whites[1].size,
        asdict(camera.exposure),
        development.gains.tolist(),
        development.matrix.tolist(),
    )

    white = read_white(view, white_as_bare or whites[1])
    overruled = judge(view, RigReading(white, sighting.brightness, sighting.blur_px, read_patches(view, charts[1])))

    black = camera.pattern("black", screen.flat(0))[1]
    black_as_bare = bare_exposure and next(camera.frames("black", bare_exposure))
    response = _response(camera, view, whites[1], black, measurement.point_side(bare.view if bare else view))
    frequencies = measurement.frequencies_of(view)
    noise, panel = flats.noise_model(*charts), None
    if bare and white_as_bare and black_as_bare:
        with np.load(bare.folder / RESPONSE) as saved:
            unobstructed = RigResponse(saved["white"], saved["spot"])
        as_bare = measurement.white_map(view, white_as_bare, black_as_bare)
        panel = measurement.measure_panel(unobstructed, response, as_bare, screen.grid[0], noise)
        _save_panel(folder, panel, frequencies)
    else:
        with replacing(folder / RESPONSE, durable=True) as file:
            np.savez(file, white=response.white, spot=response.spot)

    middle = view.see(np.divide(screen.grid, 2))
    levels = [float(levels_at(frame, middle, 3 * sighting.cell_px)) for frame in (black, whites[1])]
    report = PassReport(
        track=camera.track,
        exposure=str(camera.exposure),
        camera=camera.shooter.status.model,
        burst=1 if bare else settings.burst,
        screen=screen.size,
        area=screen.area,
        grid=screen.grid,
        camera_px=view.reduction(),
        residual_px=sighting.residual_px / view.reduction(),
        distortion_px=_distortion_px(view),
        banding=banding,
        moire=flats.moire(*whites, middle, round(4 * sighting.cell_px)),
        blur_px=sighting.blur_px and sighting.blur_px / view.reduction(),
        black_level=max(levels[0] / levels[1], 0),
        shot_noise=noise[0],
        read_noise=noise[1],
        colour=chart.report if chart else None,
        panel=_figures(panel, frequencies) if panel else None,
        overruled=overruled,
    )
    report = replace(report, warnings=_warnings(report))
    write_durably(folder / REPORT, to_json(report, indent=1).encode())
    return view, report


def _develop_chart(screen: Screen, sighting: BoardMeasurement, frame: Frame) -> Calibration:
    """A machine-vision camera has no matrix of its own, so one is fitted where that is better."""
    recipe = load_recipe("udc", {"colour.balance": "chart", "colour.matrix": "scene"})
    return Calibrator(recipe).calibrate(frame, Chart("classic", sighting.lens.tangent(screen.chart_pose, GRID), 1))


def _response(camera: ScreenCamera, view: ScreenView, white: Frame, black: Frame, side: int) -> RigResponse:
    """Black is on the screen."""
    exposures = _brackets(camera)
    blacks = [next(camera.frames("black", exposure)) for exposure in exposures]
    camera.pattern("white", camera.screen.flat(255))  # Points could not be told from black.
    reference = measurement.white_map(view, next(camera.frames("white", exposures[0])), blacks[0])
    centres = measurement.choose_points(view, side)
    camera.pattern("points", camera.screen.points(centres, side))
    brackets = [
        (exposure.amount / exposures[0].amount, next(camera.frames("points", exposure)), dark)
        for exposure, dark in zip(exposures, blacks, strict=True)
    ]
    return RigResponse(
        measurement.white_map(view, white, black), measurement.measure_spot(view, centres, brackets, reference)
    )


def _brackets(camera: ScreenCamera) -> list[Exposure]:
    """A point is faint, so gain is traded for time as far as the longest bracket allows."""
    base, status = camera.exposure, camera.shooter.status
    if not (base.shutter_s and status.shutters_s):
        return [base]
    if base.iso and status.isos:
        product, longest_s = base.shutter_s * base.iso, status.shutters_s[-1] / _BRACKETS[-1]
        iso = next((iso for iso in status.isos if product / iso <= longest_s), base.iso)
        base = camera.shooter.settle(replace(base, shutter_s=product / min(iso, base.iso), iso=min(iso, base.iso)))
    wanted = (replace(base, shutter_s=ratio * (base.shutter_s or 1)) for ratio in _BRACKETS)
    return list(dict.fromkeys(map(camera.shooter.settle, wanted)))


def _save_panel(folder: Path, panel: Panel, frequencies: np.ndarray) -> None:
    panel.save(folder / PANEL)
    pictures = draw_psf(panel), draw_mtf(panel, frequencies), draw_shading(panel)
    for name, pixels in zip(PICTURES, pictures, strict=True):
        write_png(folder / name, pixels, durable=True)


def _figures(panel: Panel, frequencies: np.ndarray) -> PanelFigures:
    across, down = panel.mtf(frequencies).round(4).tolist()
    transmission, veil = panel.transmission.tolist(), panel.veil.tolist()
    return PanelFigures(transmission, panel.exposure_ratio, veil, frequencies.tolist(), across, down)


def _distortion_px(view: ScreenView) -> float:
    points = lattice(view.screen.grid, 24)
    straight = project(view.sighting.lens.tangent(view.screen.from_grid(), points), points)
    return float(np.linalg.norm(view.see(points) - straight, axis=1).max()) / view.reduction()


def _warnings(report: PassReport) -> list[tuple[str, str, float]]:
    """Blur and fine patterns behind a panel are the panel's own."""
    warnings: list[tuple[str, str, float]] = []
    if report.banding > MAX_BANDING:
        advice = "Set the monitor to full brightness, and stop the lens down for a longer exposure."
        warnings.append(("flicker", f"Flicker leaves bands of {report.banding:.1%}. {advice}", report.banding))
    if not report.panel and report.moire > _MAX_MOIRE:
        advice = "Move the camera further away, stop down, or use a monitor with finer pixels."
        warnings.append(("moire", f"The monitor's pixels make moiré of {report.moire:.1%}. {advice}", report.moire))
    if not report.panel and report.blur_px and report.blur_px * min(report.camera_px, 1) > _MAX_BLUR_PX:
        message = f"The screen is blurred by σ {report.blur_px:.1f} px. Refocus, and run it again with --redo all."
        warnings.append(("defocus", message, report.blur_px))
    return warnings
