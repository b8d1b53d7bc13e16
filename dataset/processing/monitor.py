"""Pairs photographed from a monitor: rectifying them, their own checks, and their rig's calibration."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinshot.calibration.calibrator import Calibrator, ColourReport
from twinshot.calibration.frame import Frame, RgbFrame
from twinshot.calibration.framing import fitted
from twinshot.calibration.geometry import Size
from twinshot.calibration.monitor.board import read_code
from twinshot.calibration.monitor.passes import BARE, PANEL, PICTURES, REPORT, PassReport
from twinshot.calibration.monitor.view import ScreenView, read_view
from twinshot.core.errors import TwinshotError
from twinshot.core.formats import read_versioned
from twinshot.core.naming import Role
from twinshot.core.pairs import Pair
from twinshot.core.recipe import ColourRecipe, Recipe
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.light import changed_settings
from twinshot.dataset.findings import Finding

_CHECKED_SIDE = 1000
_REDO = "To shoot it again, add --redo PICTURE to its `twinshot capture monitor` command."
_ROLES: tuple[Role, Role] = ("target", "input")


@dataclass(frozen=True, eq=False)
class MonitorPair:
    """Each tuple is the target's, and then the input's."""

    originals: tuple[Frame, Frame]
    views: tuple[ScreenView, ScreenView]
    size: Size
    exposure_ratio: float | None

    @staticmethod
    def of(pair: Pair, target: Frame, degraded: Frame, recipe: Recipe) -> "MonitorPair | None":
        """`None` for a pair that is no photograph of a monitor."""
        if not pair.views:
            return None
        first, second = map(read_view, pair.views)
        panel = read_versioned(pair.views[1].with_name(REPORT), PassReport).panel
        size = recipe.image.size or first.screen.grid
        size = size if recipe.image.enlarge else fitted(size, first.screen.grid)
        return MonitorPair((target, degraded), (first, second), size, panel.exposure_ratio if panel else None)

    @property
    def colour(self) -> ColourReport:
        """The bare pass's development, which both frames get."""
        return ColourReport("chart", self.views[0].gains, self.views[0].matrix)

    def check(self) -> Iterator[Finding]:
        """Whether each frame is like the others of its pass, and both show one picture."""
        codes = []
        for role, frame, view in zip(_ROLES, self.originals, self.views, strict=True):
            if frame.size != view.frame_size:
                message = f"It is {frame.width}×{frame.height}, unlike the other frames of its pass. Use the original."
                yield Finding("size", "error", message, abs(frame.width - view.frame_size[0]), "px", 0, frame=role)
                return
            if changes := changed_settings(replace(frame.exif, **view.exposure), frame.exif):  # type: ignore[arg-type]
                message = f"Within its pass, {' and '.join(changes)}. {_REDO}"
                yield Finding("settings", "error", message, len(changes), "settings", 0, frame=role)
            codes.append(read_code(view.screen, view.sighting, frame))
        if codes[0] is None or codes[1] is None or not np.array_equal(codes[0], codes[1]):
            message = f"The codes in the margins do not say that both frames show one picture. {_REDO}"
            yield Finding("mismatched", "error", message)

    def target(self, calibrator: Calibrator) -> CalibratedTarget:
        """The rectified target."""
        frame = self._rectified(0)
        # Registration only checks the geometry here, which half the resolution does well enough.
        return CalibratedTarget.of(frame, calibrator, step=frame.step_for(_CHECKED_SIDE))

    def input(self) -> RgbFrame:
        """The rectified input."""
        return self._rectified(1)

    def _rectified(self, index: int) -> RgbFrame:
        """Both frames get the target's development and filter."""
        development, reduction = self.views[0].development, self.views[0].reduction(self.size)
        return self.views[index].rectify(self.originals[index], development, self.size, reduction)


@dataclass(frozen=True)
class RigPass:
    """One pass of a monitor rig: without a panel, or through one."""

    report: PassReport
    folder: Path

    @property
    def files(self) -> list[Path]:
        """Those that are released. None shows a picture of the dataset."""
        return [self.folder / name for name in (REPORT, PANEL, *PICTURES) if (self.folder / name).is_file()]


def require_rig_recipe(pairs: Sequence[Pair], recipe: Recipe) -> None:
    """Raise `TwinshotError` if there are photographs of a monitor, and the recipe would treat them as scenes."""
    suits = recipe.profile.exposure_may_differ and recipe.colour == ColourRecipe() and not recipe.chart.expected
    if not suits and any(pair.views for pair in pairs):
        raise TwinshotError(
            "These pairs are photographs of a monitor, whose colours its displayed chart has set. "
            "Use --recipe udc, or a recipe that extends it and leaves [colour] and [chart] alone."
        )


def calibration_files(pair: Pair) -> list[Path]:
    """Those that its pictures depend on."""
    return [path for view in pair.views for path in (view, view.with_name(REPORT))]


def passes_of(pairs: Sequence[Pair]) -> dict[str, RigPass]:
    """By the name of their folder in a release. Namesakes from several sessions are numbered."""
    passes: dict[str, RigPass] = {}
    for folder in sorted({view.parent for pair in pairs for view in pair.views}, key=lambda f: (f.name != BARE, f)):
        name = folder.name if folder.name not in passes else f"{folder.name}-{len(passes) + 1}"
        passes[name] = RigPass(read_versioned(folder / REPORT, PassReport), folder)
    return passes


def check_passes(passes: dict[str, RigPass]) -> Iterator[Finding]:
    """The warnings that the passes' calibration gave."""
    for name, entry in passes.items():
        for check, message, value in entry.report.warnings:
            yield Finding(
                check, "warning", f"Pass {name}: {message}", value, "px" if check == "defocus" else "of white"
            )
