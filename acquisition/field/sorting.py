"""Where an unlabelled frame belongs, judged against the targets that the session already has."""

from dataclasses import dataclass
from pathlib import Path

from twinshot.acquisition.field.checking import FrameChecker
from twinshot.acquisition.field.comparing import (
    changed_share,
    clarity,
    has_same_pose,
    hazier_share,
    is_whiteout,
    shows_same_view,
)
from twinshot.acquisition.field.logbook import Logbook
from twinshot.acquisition.field.takes import FrameRole, Shot, Take, TakeOutcome
from twinshot.acquisition.field.verdict import verdict_on
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import worst_first
from twinshot.dataset.sources.card import DEGRADED_BY

_SMALL_CLOUD = 0.005  # Of the frame.
_START_AGAIN = "To start again from a new clear frame, press Retake first."


@dataclass(frozen=True)
class FramePlacement:
    """What is to be done with a frame."""

    role: FrameRole
    examination: Examination | None = None
    late_for: Take | None = None
    """The decided take that it belongs to. Otherwise it goes into the take in hand."""
    ends_take: TakeOutcome | None = None
    """What first becomes of the take in hand."""
    target: Shot | None = None
    """An earlier frame that first becomes the target of the take in hand."""
    remark: str = ""
    """What the crew is told, after the file's name."""


class FrameSorter:
    """A frame in haze joins its take, a clear one closes it, and another view begins the next scene."""

    def __init__(self, logbook: Logbook, checker: FrameChecker) -> None:
        self._logbook, self._checker = logbook, checker

    def place(self, path: Path) -> FramePlacement:
        """Raises `UnreadableError`, as for a file that is still being copied."""
        take = self._logbook.take
        examination = self._checker.compare(take, path) if take.has_readable_target else None
        if examination and (placement := self._in_hand(take, path, examination)):
            return placement
        previous = next(
            (earlier for earlier in reversed(self._logbook.takes[:-1]) if earlier.has_readable_target), None
        )
        if previous and not take.inputs and (placement := self._late(previous, path)):
            return placement

        findings = self._checker.assess_target(path).findings
        is_veiled = any(finding.check == "veiled_target" for finding in findings)
        if examination and is_veiled and not take.inputs and not take.target_findings:
            return FramePlacement("input", examination)  # Its haze is too thick to register.
        return FramePlacement("target", ends_take=self._outcome_of(take))

    def _outcome_of(self, take: Take) -> TakeOutcome | None:
        """Until there is haze, the crew is still framing. After it, the scene stands if it can be used."""
        if not take.inputs:
            return "retake" if take.target else None
        return "keep" if self._is_usable(take) else "skip"

    def _is_usable(self, take: Take) -> bool:
        verdict = verdict_on(take, self._logbook.protocol)
        return bool(take.inputs and verdict and verdict.is_usable)

    def _in_hand(self, take: Take, path: Path, examination: Examination) -> FramePlacement | None:
        """`None` for another view."""
        if (aligned := examination.aligned) is None:
            if is_whiteout(examination):
                return FramePlacement("input", examination)
            target, frame = self._checker.target_of(take), self._checker.calibrator.open(path)[0]
            is_other_kind = (frame.size, frame.is_raw) != (target.frame.size, target.frame.is_raw)
            if is_other_kind and shows_same_view(target, examination):
                remark = f"has another size or format than the clear frame. {_START_AGAIN}"
                return FramePlacement("spare", remark=remark)
            return None
        if clarity(aligned) < -DEGRADED_BY:
            return FramePlacement("input", examination)
        if take.inputs and clarity(aligned) <= DEGRADED_BY:
            if not has_same_pose(aligned):
                return None
            if self._is_usable(take):
                return FramePlacement("closing", examination)  # It may keep a trace of haze.
        if hazier_share(aligned) > _SMALL_CLOUD:
            return FramePlacement("input", examination)
        if fault := self._why_worse(take, path, aligned):
            return FramePlacement("spare", remark=f"does not replace the clear frame. {fault} {_START_AGAIN}")
        return FramePlacement("target", ends_take="retake")

    def _why_worse(self, take: Take, path: Path, aligned: AlignedPair) -> str | None:
        """Of a frame that would replace the target. After a change of view or exposure, the old one is of no use."""
        assert take.target
        exif = aligned.input.exif, aligned.target.exif
        if not has_same_pose(aligned) or len({(one.shutter_s, one.f_number, one.iso) for one in exif}) > 1:
            return None
        findings = worst_first(self._checker.assess_target(path).findings)
        if new := [finding for finding in findings if finding.check not in {old.check for old in take.target_findings}]:
            return new[0].message if len(findings) >= len(take.target_findings) else None
        is_better = len(findings) < len(take.target_findings) or hazier_share(aligned) < -_SMALL_CLOUD
        if not is_better and (share := changed_share(aligned)) > 2 * _SMALL_CLOUD:
            return f"It differs over {share:.0%} of the frame, which may be haze."
        return None

    def _late(self, previous: Take, path: Path) -> FramePlacement | None:
        """For a frame that still shows the view of the take before. `None` for any other."""
        take, examination = self._logbook.take, self._checker.compare(previous, path)
        if (aligned := examination.aligned) is None:
            is_hazy = is_whiteout(examination)
        else:
            is_still = has_same_pose(aligned)
            is_hazy = clarity(aligned) < -DEGRADED_BY or (is_still and hazier_share(aligned) > _SMALL_CLOUD)
        is_kept = previous.outcome == "keep"
        if is_kept and aligned and has_same_pose(aligned) and clarity(aligned) >= -DEGRADED_BY:
            return FramePlacement(
                "closing", examination, previous, remark=f"is a closing frame of scene {previous.scene}."
            )
        if not is_hazy:
            return None
        # A stray picture of something else may have replaced the target, or the crew makes new haze in the same view.
        was_replaced = previous.is_automatic and not previous.inputs
        target = previous.target if was_replaced else self._fresh_closing(previous) if is_kept else None
        if target:
            return FramePlacement("input", ends_take=self._outcome_of(take), target=target)
        advice = f"is a late hazy frame of scene {previous.scene}. The next take needs a clear frame first."
        return FramePlacement("input", examination, previous, remark=advice)

    def _fresh_closing(self, take: Take) -> Shot | None:
        """The take's last frame, if that is a closing frame without any haze."""
        if take.shots[-1] is not take.closing:
            return None
        aligned = self._checker.compare(take, self._checker.folder / take.shots[-1].name).aligned
        return take.closing if aligned and hazier_share(aligned) <= _SMALL_CLOUD else None
