"""A take is one attempt at a scene: a target, the inputs shot after it, and what the crew decided."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.plan import SceneLog
from twinshot.core.pairs import LOG, Pair
from twinshot.dataset.findings import Finding

FrameRole = Literal["test", "burst", "target", "input", "closing", "spare"]
"""A test shot finds the exposure, and a burst is averaged into a target. A spare frame is stored and not used."""
TakeOutcome = Literal["keep", "retake", "skip"]


@dataclass(frozen=True)
class Assessment:
    """What the checks found in one frame."""

    findings: Sequence[Finding] = ()
    """Errors and warnings."""
    is_clear: bool = False
    """Whether it shows the target's view without the degradation."""
    figures: Mapping[str, float] = field(default_factory=dict)
    """What its protocol measured."""

    @property
    def is_readable(self) -> bool:
        """Whether the file could be opened."""
        return all(finding.check != "unreadable" for finding in self.findings)


@dataclass(eq=False)
class Shot:
    """One frame of a take."""

    name: str
    """Of its file, within the session."""
    role: FrameRole
    exposure: Exposure
    track: str = ""
    after_reconnecting: bool = False
    """Whether the camera has been connected anew since the target."""
    assessment: Assessment | None = None


@dataclass(eq=False)
class Take:
    """One attempt at a scene. Scenes and takes are numbered from 1."""

    scene: int
    number: int
    log: SceneLog
    kelvin: float | None = None
    battery_percent: int | None = None
    shots: list[Shot] = field(default_factory=list)
    drift: list[Finding] = field(default_factory=list)
    """By the closing frame and the meter."""
    has_reconnected: bool = False
    chosen: dict[str, str] = field(default_factory=dict)
    """By track, the name of the frame that the crew prefers to the best."""
    outcome: TakeOutcome | None = None
    is_automatic: bool = False
    """Whether the outcome followed from a watched folder's next frame, and no person chose it."""
    kept: list[str] | None = None
    """The names of the inputs that were kept. Older journals give only their number, in `keep`."""
    keep: int | None = None

    def of_role(self, role: FrameRole) -> list[Shot]:
        """In the order of shooting."""
        return [shot for shot in self.shots if shot.role == role]

    @property
    def target(self) -> Shot | None:
        """The clean frame, once there is one."""
        return next(iter(self.of_role("target")), None)

    @property
    def has_readable_target(self) -> bool:
        """Whether other frames can be compared with its target."""
        return bool(self.target and self.target.assessment and self.target.assessment.is_readable)

    @property
    def inputs(self) -> list[Shot]:
        """The degraded frames that have been checked."""
        return [shot for shot in self.of_role("input") if shot.assessment]

    @property
    def closing(self) -> Shot | None:
        """The last closing frame that is free of the degradation."""
        usable = [shot for shot in self.of_role("closing") if shot.assessment and shot.assessment.is_clear]
        return usable[-1] if usable else None

    @property
    def target_findings(self) -> Sequence[Finding]:
        """The faults of the target on its own."""
        return self.target.assessment.findings if self.target and self.target.assessment else ()

    def own_findings(self, shot: Shot) -> list[Finding]:
        """An input's findings, without the warnings that only repeat the target's."""
        known = {finding.check for finding in self.target_findings}
        findings = shot.assessment.findings if shot.assessment else ()
        return [finding for finding in findings if finding.severity == "error" or finding.check not in known]

    def pair(self, shot: Shot, folder: Path, pair_id: str = "") -> Pair:
        """The pair of `shot` and the target, in the session's `folder`."""
        assert self.target
        camera = vars(self.target.exposure) | {"kelvin": self.kelvin, "battery_percent": self.battery_percent}
        if shot.track:
            camera |= {"input_shutter_s": shot.exposure.shutter_s, "input_iso": shot.exposure.iso}
        return Pair(
            pair_id,
            folder / shot.name,
            folder / self.target.name,
            # A build keeps a site private only while the scene has the same name.
            scene=self.log.site or "",
            track=shot.track,
            closing=folder / self.closing.name if self.closing else None,
            target_meter_ev=self.log.meter_ev,
            input_meter_ev=self.log.meter_after_ev,
            log=tuple(
                (LOG + key, f"{value:g}" if isinstance(value, float) else str(value))
                for key, value in (self.log.entries | camera).items()
                if value is not None
            ),
        )
