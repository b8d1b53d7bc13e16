"""The checks of `qa`, run on each frame as it arrives."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np

from twinshot.acquisition.field.comparing import is_whiteout
from twinshot.acquisition.field.protocols.protocol import FieldProtocol
from twinshot.acquisition.field.takes import Assessment, Shot, Take
from twinshot.acquisition.simulated.scenery import add_haze, chart_pose, park, paste_chart
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.calibrator import Calibrator
from twinshot.calibration.frame import NATIVE
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.core.exif import Exif
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.aligned import AlignedPair, CalibratedTarget
from twinshot.dataset.checks.examination import Examination, examine
from twinshot.dataset.checks.light import check_drift
from twinshot.dataset.checks.registry import run_checks
from twinshot.dataset.findings import Finding

_ZOOM_CHANGE = 0.003
_FOCUS_CHANGE = 0.6  # Of the blur at which a target counts as out of focus.
_START_AGAIN = "since the camera reconnected. Set it again, and retake."
_WARM_UP_SIZE = 960, 320


class FrameChecker:
    """Checks the frames of the session in `folder`. Any method may raise `UnreadableError`."""

    def __init__(self, folder: Path, recipe: Recipe, protocol: FieldProtocol) -> None:
        self.folder, self.recipe, self.protocol = folder, recipe, protocol
        self.calibrator = Calibrator(recipe)
        self.open_target = lru_cache(maxsize=2)(self._open_target)
        """A target by its path. It stays open for its inputs."""

    def _open_target(self, path: Path) -> CalibratedTarget:
        # A chart that the quick search misses is too small or too poor. The slow search would cost seconds.
        return CalibratedTarget.of(self.calibrator.open(path)[0], self.calibrator, expected=False)

    def target_of(self, take: Take) -> CalibratedTarget:
        """The take's target, opened."""
        assert take.target
        return self.open_target(self.folder / take.target.name)

    def assess_target(self, path: Path) -> Assessment:
        """The checks that need no input."""
        alone = self.open_target(path).alone(Pair("", path, path), self.recipe)
        return Assessment(self._for_the_crew(run_checks(alone).findings), is_clear=True)

    def compare(self, take: Take, path: Path) -> Examination:
        """Check a frame against the take's target. The meter and the closing frame are left to `drift`."""
        assert take.target
        pair = Pair("", path, self.folder / take.target.name)
        return examine(pair, self.recipe, self.target_of(take), self.calibrator.open(path)[0])

    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """Of an input or a closing frame. `earlier` are the takes before this one."""
        assessment = self.protocol.assess(examination, shot, take, earlier)
        findings = assessment.findings
        if shot.after_reconnecting and (changes := self._lens_changes(examination)):
            findings = [*changes, *(finding for finding in findings if finding.check != changes[0].check)]
        return replace(assessment, findings=self._for_the_crew(findings))

    def drift(self, take: Take) -> list[Finding]:
        """The change of light over the whole take, by its closing frame and its meter readings."""
        assert take.target
        pair = take.pair(take.target, self.folder)
        closing = self.calibrator.open(pair.closing)[0] if pair.closing else None
        return self._for_the_crew(check_drift(self.target_of(take).alone(pair, self.recipe, closing)).findings)

    def _lens_changes(self, examination: Examination) -> list[Finding]:
        """A body that restarts parks its power zoom, and focuses afresh."""
        if (aligned := examination.aligned) is None:
            message = f"The zoom or the view has changed {_START_AGAIN}"
            return [] if is_whiteout(examination) else [Finding("misaligned", "error", message, cause="zoom")]
        return _zoom_change(aligned) or _focus_change(aligned)

    def _for_the_crew(self, findings: Iterable[Finding]) -> list[Finding]:
        no_chart = (
            f"No chart was found in the {self.protocol.target_name}. Stand it nearer, upright and facing the camera."
        )
        return [
            replace(finding, message=no_chart) if (finding.check, finding.cause) == ("chart", "missing") else finding
            for finding in findings
            if finding.severity != "note"
        ]


def _zoom_change(aligned: AlignedPair) -> list[Finding]:
    zoom = float(np.sqrt(abs(np.linalg.det(aligned.registration.homography[:2, :2])))) - 1
    message = f"The zoom has changed by {zoom:+.1%} {_START_AGAIN}"
    finding = Finding("misaligned", "error", message, 100 * zoom, "%", 100 * _ZOOM_CHANGE, cause="zoom")
    return [finding] if abs(zoom) > _ZOOM_CHANGE else []


def _focus_change(aligned: AlignedPair) -> list[Finding]:
    blur, limit = abs(aligned.input_blur_px or 0), _FOCUS_CHANGE * aligned.defocus_limit_px
    finding = Finding("defocus", "error", f"The focus has moved {_START_AGAIN}", blur, "px", limit)
    return [finding] if blur > limit else []


def warm_up() -> None:
    """Load the kernels on a made-up pair, so that the first real verdict is as quick as the rest."""
    import_module("twinshot.calibration.raw.reader")
    rng, sensor, recipe = np.random.default_rng(0), Sensor(), Recipe()
    light = park(rng, _WARM_UP_SIZE)
    paste_chart(light, "spyder24", chart_pose(np.array([300, 200]), 20, 3), 0.6)
    levels = sensor.pattern, np.full((2, 2), float(sensor.black)), sensor.white
    clear, hazy = (
        BayerFrame(sensor.expose(seen, rng), *levels, 0, 0, *_WARM_UP_SIZE, NATIVE, Exif())
        for seen in (light, add_haze(rng, light))
    )
    examine(Pair("", Path(), Path()), recipe, CalibratedTarget.of(clear, Calibrator(recipe), expected=False), hazy)
