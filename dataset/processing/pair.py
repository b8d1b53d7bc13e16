"""All the work on one pair: open, calibrate, register, check and render.

The result depends only on the files' contents, the recipe and the edits, never on names, so it can be cached.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from twinshot.calibration.calibrator import Calibrator, ColourReport
from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import Size, project, scaling
from twinshot.core.errors import UnreadableError
from twinshot.core.pairs import Pair
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.examination import examine
from twinshot.dataset.checks.identity import whole_scale
from twinshot.dataset.decisions.edits import Edits
from twinshot.dataset.findings import Box, Finding, has_error
from twinshot.dataset.processing.editing import PlacedEdits, boxes_of, moved_box, turned
from twinshot.dataset.processing.monitor import MonitorPair
from twinshot.dataset.processing.rendering import CheckedPair, Renderer
from twinshot.dataset.processing.scale import at_one_size
from twinshot.dataset.scenes.features import signature
from twinshot.dataset.scenes.images import save_scene_image
from twinshot.dataset.thumbnails import save_thumbnail

_SIGNATURES = "signatures.npy"
Matrix = list[list[float]]


@dataclass(frozen=True)
class PairResult:
    """What processing found and wrote. `None` stands for a step that was not reached."""

    findings: list[Finding]
    """They have no ids and no file names yet."""
    measurements: dict[str, Any] = field(default_factory=dict)
    colour: ColourReport | None = None
    conversion: str = ""
    """What was done to the files' values when they were read."""
    simulated: bool = False
    input_size: Size | None = None
    """Of the input file, or of a monitor's rectified picture."""
    homography: Matrix | None = None
    """From target pixels to input pixels, as the source has them."""
    registered: bool = False
    """Whether the target was moved onto the input."""
    scale: int = 1
    """How many times as large as the input the target is."""
    size: Size | None = None
    """Of the rendered target, and of its masks."""
    to_input: Matrix | None = None
    """From the rendered target's pixels to those of the input file."""
    redactions: list[Box] = field(default_factory=list)
    """In the rendered input's pixels."""
    files: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each picture and mask in the pair's folder, by manifest column."""

    @property
    def is_sound(self) -> bool:
        """Whether no error counts against the pair."""
        return not has_error(self.findings)


@dataclass(frozen=True, eq=False)
class ProcessedPair:
    """A pair with its result."""

    pair: Pair
    result: PairResult
    folder: Path
    """Holds the files that processing wrote."""
    digests: dict[Path, str]
    """Of the originals; empty for one that cannot be read."""

    @property
    def input_sha256(self) -> str:
        """Of the original."""
        return self.digests[self.pair.input]

    @property
    def target_sha256(self) -> str:
        """Of the original."""
        return self.digests[self.pair.target]

    @property
    def is_readable(self) -> bool:
        """Whether both frames could be opened, so that it has thumbnails and scene features."""
        return self.result.colour is not None

    def signatures(self) -> np.ndarray:
        """The target's and the input's, by which a second copy is known."""
        return np.load(self.folder / _SIGNATURES)


class PairProcessor:
    """Processes the pairs of one batch. The tracks of a monitor's picture share the work on their target."""

    def __init__(self, calibrator: Calibrator, renderer: Renderer) -> None:
        self._calibrator, self._renderer = calibrator, renderer
        self._monitor_target: CalibratedTarget | None = None

    def process(self, pair: Pair, edits: Edits, folder: Path) -> PairResult:
        """The pair's files go into `folder`."""
        try:
            target, degraded, *closing = self._calibrator.open(*filter(None, (pair.target, pair.input, pair.closing)))
        except UnreadableError as error:
            frame = _frame_named(pair, error.path)
            finding = Finding("unreadable", "error", error.explanation, 1, "files", frame=frame)
            if frame != "closing":
                return PairResult([finding])
            result = self.process(replace(pair, closing=None), edits, folder)
            return replace(result, findings=[replace(finding, severity="warning"), *result.findings])

        conversions = dict.fromkeys(filter(None, (degraded.conversion, target.conversion)))
        facts = PairResult(
            [], conversion="; ".join(conversions), simulated=target.exif.simulated or degraded.exif.simulated
        )
        if monitor := MonitorPair.of(pair, target, degraded, self._calibrator.recipe):
            facts = replace(facts, findings=edits.rule(list(monitor.check())))
            if not facts.is_sound:
                return facts
        return self._process_frames(pair, edits, folder, facts, monitor, [target, degraded, *closing])

    def _process_frames(
        self,
        pair: Pair,
        edits: Edits,
        folder: Path,
        facts: PairResult,
        monitor: MonitorPair | None,
        frames: list[Frame],
    ) -> PairResult:
        recipe, original = self._calibrator.recipe, monitor.input() if monitor else frames[1]
        own, to_input = turned(original, edits.input_turns)
        if monitor:
            degraded, scale, (target, to_target) = own, 1, self._shared_target(monitor, edits.target_turns)
        else:
            clear, to_target = turned(frames[0], edits.target_turns)
            scale = (recipe.profile.has_scale and whole_scale(clear.size, own.size)) or 1
            clear, degraded = at_one_size(clear, own, scale) if scale > 1 else (clear, own)
            corners = pair.chart_corners and project(to_target, np.array(pair.chart_corners)).tolist()
            target, to_input = CalibratedTarget.of(clear, self._calibrator, corners), scaling(scale) @ to_input
        closing = turned(frames[2], edits.target_turns)[0] if frames[2:] else None
        placed, from_input = PlacedEdits(edits, {"input": to_input, "target": to_target}), np.linalg.inv(to_input)
        examined = examine(
            pair, recipe, target, degraded, closing, is_rectified=bool(monitor), rule=edits.rule, scale=scale
        )

        np.save(folder / _SIGNATURES, [signature(small.pixels) for small in (target.miniature, examined.miniature)])
        save_scene_image(folder, target.features, shown := placed.visible(target.miniature))
        save_thumbnail(folder, "target", shown)
        save_thumbnail(folder, "input", placed.visible(examined.miniature))
        findings = [
            replace(finding, boxes=tuple(moved_box(box, from_input) for box in finding.boxes))
            for finding in (*facts.findings, *examined.result.findings)
        ]
        colour = monitor.colour if monitor else target.calibration.report
        result = replace(facts, findings=findings, colour=colour, input_size=original.size, scale=scale)
        if not (aligned := examined.aligned):
            return result

        measurements = {**examined.result.measurements, "exposure_ratio": monitor and monitor.exposure_ratio}
        homography = from_input @ aligned.registration.homography @ to_target
        result = replace(result, measurements=measurements, homography=homography.tolist())
        rendering = self._renderer.render(CheckedPair(aligned, examined.result, placed, monitor, own), folder)
        if isinstance(rendering, Finding):
            return replace(result, findings=[*findings, rendering])
        framing, redacted = rendering.framing, rendering.masks.get("redaction_mask")
        return replace(
            result,
            measurements=measurements | rendering.measurements,
            registered=framing.is_registered,
            size=framing.size,
            to_input=(from_input @ framing.to_input).tolist(),
            redactions=[] if redacted is None else boxes_of(redacted[::scale, ::scale]),
            files=rendering.files,
        )

    def _shared_target(self, monitor: MonitorPair, turns: int) -> tuple[CalibratedTarget, np.ndarray]:
        shared = self._monitor_target = self._monitor_target or monitor.target(self._calibrator)
        frame, matrix = turned(shared.frame, turns)
        return CalibratedTarget.of(frame, self._calibrator) if turns else shared, matrix


def _frame_named(pair: Pair, path: Path) -> Literal["input", "target", "closing"]:
    return "target" if path == pair.target else "input" if path == pair.input else "closing"
