"""Which frames of a take are the best, and whether to keep it."""

from dataclasses import dataclass
from typing import Literal

from twinshot.acquisition.field.protocols.protocol import FieldProtocol
from twinshot.acquisition.field.takes import Shot, Take
from twinshot.dataset.findings import has_error, worst_first

Grade = Literal["good", "keep", "usable", "retake"]
"""No fault so far; a sound pair for each track; the same, but on a target with a warning; a fault."""


@dataclass(frozen=True)
class TakeVerdict:
    """The advice on a take."""

    grade: Grade
    reason: str
    is_usable: bool = True
    """Whether a build would keep its pairs, if with warnings."""

    @property
    def says_keep(self) -> bool:
        """Whether the take can be kept as it is."""
        return self.grade in ("keep", "usable")


def ranked(take: Take, protocol: FieldProtocol) -> dict[str, list[Shot]]:
    """By track, the inputs with the best first. The crew's own choice is the best."""

    def rank(shot: Shot) -> tuple[bool, bool, bool, int, float]:
        assert shot.assessment
        findings, is_weak = take.own_findings(shot), bool(protocol.shortfall(shot.assessment))
        is_chosen = take.chosen.get(shot.track) == shot.name
        return not is_chosen, has_error(findings), is_weak, len(findings), -protocol.merit(shot.assessment)

    tracks: dict[str, list[Shot]] = {shot.track: [] for shot in take.inputs}
    for shot in sorted(take.inputs, key=rank):
        tracks[shot.track].append(shot)
    return tracks


def frames_to_keep(take: Take, protocol: FieldProtocol) -> list[Shot]:
    """The best input of each track, and further sound ones if the plan keeps more than one."""
    count = take.keep or protocol.plan.keep
    return [
        shot
        for shots in ranked(take, protocol).values()
        for shot in shots[:count]
        if shot is shots[0] or not has_error(take.own_findings(shot))
    ]


def kept_frames(take: Take, protocol: FieldProtocol) -> list[Shot]:
    """The inputs that were kept, or else those that would be. Frames that arrive later do not change the first."""
    if take.outcome != "keep" or take.kept is None:
        return frames_to_keep(take, protocol)
    return [shot for name in take.kept for shot in take.inputs if shot.name == name]


def faulty_tracks(take: Take, protocol: FieldProtocol) -> list[str]:
    """The tracks whose best input has a fault."""
    return [track for track, shots in ranked(take, protocol).items() if take.own_findings(shots[0])]


def verdict_on(take: Take, protocol: FieldProtocol) -> TakeVerdict | None:
    """On the best inputs so far, or on the target until there are some. It is `None` before the target."""
    if not take.target or not take.target.assessment:
        return None
    on_target = worst_first(take.target_findings)
    if not take.inputs or has_error(on_target):
        if on_target:
            return TakeVerdict("retake", on_target[0].message, not has_error(on_target))
        return TakeVerdict("good", f"The {protocol.target_name} is sharp and well exposed.")
    verdict = _on_inputs(take, protocol)
    if not on_target:
        return verdict
    reason = f"The {protocol.target_name} still has its fault. {on_target[0].message} {verdict.reason}"
    return TakeVerdict("usable" if verdict.grade == "keep" else "retake", reason, verdict.is_usable)


def _on_inputs(take: Take, protocol: FieldProtocol) -> TakeVerdict:
    best = {shot.track: shot for shot in reversed(kept_frames(take, protocol))}
    faults, reasons = [], []
    for track, shot in reversed(best.items()):
        assert shot.assessment
        prefix = f"{track}: " if track else ""
        if shortfall := protocol.shortfall(shot.assessment):
            return TakeVerdict("retake", prefix + shortfall, False)
        faults += [(finding, prefix) for finding in worst_first(take.own_findings(shot))]
        reasons.append(f"{_which(take, shot)}: {protocol.describe(shot.assessment)}.")
    faults += [(finding, "") for finding in take.drift]
    if faults:
        worst, prefix = max(faults, key=lambda fault: fault[0].is_error)
        return TakeVerdict("retake", prefix + worst.message, not worst.is_error)

    is_whole = all(frame.track in best for frame in protocol.series)
    return TakeVerdict("keep" if is_whole else "good", " ".join(reasons))


def _which(take: Take, shot: Shot) -> str:
    how = "your choice" if take.chosen.get(shot.track) == shot.name else "best"
    return shot.track or f"Frame {take.inputs.index(shot) + 1} of {len(take.inputs)} is {how}"
