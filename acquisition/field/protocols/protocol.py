"""What a field protocol must say. The state machine, the page and the plan are the same for all of them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.metering import Meter
from twinshot.acquisition.field.plan import FieldPlan
from twinshot.acquisition.field.takes import Assessment, FrameRole, Shot, Take
from twinshot.dataset.checks.examination import Examination


@dataclass(frozen=True)
class SeriesFrame:
    """One of the inputs that a take is to have."""

    name: str
    """What the crew calls it, such as "frame 2 of 5"."""
    track: str = ""
    instruction: str = ""
    """What the crew must do first. The series stops here until they press."""
    button: str = ""
    """What that press does."""
    wait_s: float = 0
    waiting: str = ""
    """What happens during the wait."""
    setup_s: float = 0
    """How long an unattended run gives the crew to follow the instruction."""


class FieldProtocol(ABC):
    """How the pairs of one degradation are shot and judged, under a plan."""

    target_name: ClassVar[str]
    """What the crew calls the target, such as "clear frame"."""
    framing: ClassVar[str]
    """What the crew must do before the target."""
    clearing: ClassVar[str] = ""
    """What must happen before a target or a closing frame can follow the inputs."""
    role_words: ClassVar[Mapping[FrameRole, str]] = {}
    """Its own words for roles, in file names and in the journal."""
    figure_formats: ClassVar[Mapping[str, tuple[str, str]]]
    """For each of an assessment's figures that the page lists, the heading and the format."""
    log_keys: ClassVar[tuple[str, ...]] = ("site", "wind_kmh", "weather", "meter_ev", "meter_after_ev", "notes")
    """The entries of the log that the page offers."""
    can_watch: ClassVar[bool] = False
    """Whether its frames can be sorted by their look alone, as those of a watched folder must be."""
    usual_ev: ClassVar[float] = 12
    """The light for which the first test shot is exposed. This is an overcast day."""

    def __init__(self, plan: FieldPlan) -> None:
        self.plan = plan

    @property
    @abstractmethod
    def series(self) -> Sequence[SeriesFrame]:
        """The inputs of a take, in order."""

    @property
    def burst(self) -> int:
        """The number of frames whose mean is the target."""
        return 1

    @property
    def clearing_s(self) -> float:
        """How long an unattended run waits for `clearing`."""
        return self.plan.clearing_s if self.clearing else 0

    def remaining(self, take: Take) -> list[SeriesFrame]:
        """The part of the series that the take still lacks."""
        shot, missing = Counter(shot.track for shot in take.inputs), []
        for frame in self.series:
            shot[frame.track] -= 1
            if shot[frame.track] < 0:
                missing.append(frame)
        return missing

    def extra(self, take: Take, faulty_tracks: Sequence[str]) -> SeriesFrame | None:
        """What one more press shoots after the series, if anything."""
        again = next((frame for frame in self.series if frame.track in faulty_tracks), None)
        return again and replace(again, button=f"Shoot {again.track} again")

    def input_exposure(self, target: Shot, frame: SeriesFrame, earlier: Sequence[Take], meter: Meter) -> Exposure:
        """The exposure for an input. `earlier` are the takes before this one."""
        return target.exposure

    @abstractmethod
    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """The findings and figures of an input or a closing frame."""

    def shortfall(self, assessment: Assessment) -> str | None:
        """Why the degradation in an otherwise sound input is too weak, if it is."""
        return None

    def merit(self, assessment: Assessment) -> float:
        """Of two equally sound inputs of one track, the higher is kept."""
        return 0

    @abstractmethod
    def describe(self, assessment: Assessment) -> str:
        """A sound input's figures, as a clause."""

    @abstractmethod
    def staging(self, take: Take, frame: SeriesFrame | None) -> dict[str, Any]:
        """The state of a simulated world for that input, or with `None` for a frame without the degradation."""
