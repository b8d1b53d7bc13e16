"""The states of a take, and what may be pressed in each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from twinshot.acquisition.field.protocols.protocol import FieldProtocol, SeriesFrame
from twinshot.acquisition.field.takes import FrameRole, Take

StepAction = Literal["shoot", "hurry", "pause", "closing", "keep", "retake", "skip", "undo"]
"""These mean something only at the step for which they were offered."""
CrewAction = StepAction | Literal["log", "choose", "restore", "drop", "quit"]
"""The others name their scene or take themselves, and are welcome at any time."""


class TakeState(StrEnum):
    """Where the take in hand stands."""

    STARTING = "starting"
    FRAMING = "framing"
    """It has no target yet."""
    TARGET_FAULTY = "target-faulty"
    READY = "ready"
    """The next input waits for the crew to set something up."""
    COUNTDOWN = "countdown"
    SHOOTING = "shooting"
    STOPPED = "stopped"
    """Its series was cut short by a pause, a fault or the end of a run."""
    COMPLETE = "complete"
    ENDED = "ended"


ACTIONS: Mapping[TakeState, tuple[StepAction, ...]] = {
    TakeState.STARTING: (),
    TakeState.FRAMING: ("shoot", "undo"),
    TakeState.TARGET_FAULTY: ("shoot", "keep", "retake", "skip"),
    TakeState.READY: ("shoot", "keep", "retake", "skip"),
    TakeState.COUNTDOWN: ("hurry", "pause", "keep", "retake", "skip"),
    TakeState.SHOOTING: (),
    TakeState.STOPPED: ("shoot", "closing", "keep", "retake", "skip"),
    TakeState.COMPLETE: ("shoot", "closing", "keep", "retake", "skip"),
    TakeState.ENDED: (),
}
"""The most that each state allows. `TakeMachine.actions` leaves out what the take or the rig cannot do."""


def resting_state(take: Take, protocol: FieldProtocol, *, counts_frames: bool) -> TakeState:
    """The state while nothing is under way. It follows from the journal alone, so a new run goes on from it.

    A crew with a remote release shoots as many frames as it likes, so nothing `counts_frames` there.
    """
    if not take.target:
        return TakeState.FRAMING
    if not take.inputs:
        return TakeState.TARGET_FAULTY if take.target_findings else TakeState.READY
    remaining = protocol.remaining(take)
    if remaining and remaining[0].instruction:
        return TakeState.READY
    return TakeState.STOPPED if remaining and counts_frames else TakeState.COMPLETE


@dataclass(frozen=True)
class Order:
    """What the camera is to shoot next."""

    role: FrameRole
    frame: SeriesFrame | None = None
    """For an input."""


@dataclass(frozen=True)
class Press:
    """One request from a key, the page, the plan or the watched folder."""

    action: CrewAction
    step: str | None = None
    """The step at which a person saw it offered. The plan and a pipe always mean the present one."""
    scene: int | None = None
    take: int | None = None
    frame: str | None = None
    """For "choose", the name of the frame."""
    log: Mapping[str, Any] = field(default_factory=dict)
    names_scene: bool = False
    """For "log", whether the person picked the scene, and did not just take the one in hand."""
