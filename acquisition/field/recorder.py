"""Checking the frames of a session, and recording what the crew logs and decides about its takes."""

from collections.abc import Callable, Mapping
from typing import Any

from twinshot.acquisition.field.checking import FrameChecker
from twinshot.acquisition.field.logbook import Logbook
from twinshot.acquisition.field.takes import Assessment, Shot, Take, TakeOutcome
from twinshot.acquisition.field.verdict import verdict_on
from twinshot.acquisition.session import Say
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import Finding

OnFrame = Callable[[Take, Shot, Examination | None], None]
"""Is given each frame while it is still open. A target has no examination."""

_OUTCOMES = {"keep": "is kept", "retake": "will be shot again; its files stay", "skip": "is skipped; its files stay"}


class TakeRecorder:
    """Each change goes into the journal, and then pairs.csv is written anew. A refusal is a `TwinshotError`."""

    def __init__(self, logbook: Logbook, checker: FrameChecker, tell: Say) -> None:
        self.logbook, self.checker, self._tell = logbook, checker, tell
        self.on_frame: OnFrame = lambda take, shot, examination: None

    def begin(self, take: Take) -> None:
        """Before a target. The plan may change before a resumed run, so the take's log goes into the journal."""
        self.logbook.session.note("log", scene=take.scene, log=take.log.entries)
        self._warn(take.log.warnings)

    def check_new_frames(self, known: tuple[str, Examination] | None = None) -> None:
        """Check each frame that has not been, and give the verdict. `known` is a frame's name and examination."""
        for take in self.logbook.takes:
            for shot in take.shots:
                if shot.assessment is None and shot.role in ("target", "input", "closing"):
                    self._check(take, shot, known[1] if known and known[0] == shot.name else None)
        self._write_table()

    def _check(self, take: Take, shot: Shot, examination: Examination | None) -> None:
        path, takes = self.checker.folder / shot.name, self.logbook.takes
        try:
            if shot.role == "target":
                assessment = self.checker.assess_target(path)
            else:
                examination = examination or self.checker.compare(take, path)
                assessment = self.checker.assess(examination, shot, take, takes[: takes.index(take)])
        except UnreadableError as error:
            message = f"{error.path.name} is damaged. Check the cable or the card, and shoot again."
            assessment = Assessment([Finding("unreadable", "error", message)])
        # The page waits, so that it never shows a verdict before its drift and its pictures.
        with self.logbook.lock:
            self.logbook.note_assessment(take, shot, assessment)
            if shot.role == "closing" and not assessment.is_clear:
                self.logbook.session.say("The closing frame is not used: it does not show the clean scene again.")
            if shot.role == "closing" or self._current(take).inputs == [shot]:
                self._check_drift(take)
            self._announce(take)
            if assessment.is_readable:
                self.on_frame(take, shot, examination)

    def _current(self, take: Take) -> Take:
        """The take, once the journal's newest entries have been read into it."""
        return self.logbook.find(take.scene, take.number) or take

    def _check_drift(self, take: Take) -> None:
        take = self._current(take)
        if take.has_readable_target and (take.closing or take.drift or take.log.meter_after_ev is not None):
            self.logbook.note("drift", take, findings=self.checker.drift(take))

    def _announce(self, take: Take) -> None:
        verdict = verdict_on(self._current(take), self.logbook.protocol)
        if verdict and not take.outcome:
            self._tell(f"Scene {take.scene}, take {take.number}: {verdict.grade.upper()}. {verdict.reason}")
        elif verdict and take.outcome == "keep" and take.drift:
            self.logbook.session.warn(f"in scene {take.scene}, which is kept: {take.drift[0].message}")

    def log(self, scene: int, typed: Mapping[str, Any]) -> None:
        """Change the log of any scene so far, or of the next."""
        last = self.logbook.take.scene + 1
        if not 1 <= scene <= last:
            raise TwinshotError(f"There is no scene {scene} yet. Give a scene from 1 to {last}.")
        before = self.logbook.log_of(scene)
        after = before.changed(typed)
        self.logbook.session.note("log", scene=scene, log=after.entries)
        self._tell(f"Logged for scene {scene}: " + "; ".join(f"{key}={value}" for key, value in after.entries.items()))
        self._warn(after.warnings)
        if (take := self.logbook.standing(scene)) and after != after.with_readings_of(before):
            self._check_drift(take)
            self._announce(take)
        self._write_table()

    def decide(self, take: Take, outcome: TakeOutcome, *, is_automatic: bool = False) -> str:
        """Give any take its outcome, and return a sentence that says so."""
        if outcome == "keep" and not take.inputs:
            raise TwinshotError(f"Take {take.number} of scene {take.scene} has no frame to keep.")
        self.logbook.note_outcome(take, outcome, is_automatic=is_automatic)
        self._write_table()
        if is_automatic and outcome == "retake":
            return f"Scene {take.scene} starts again, from a new {self.logbook.protocol.target_name}."
        return f"Scene {take.scene} {_OUTCOMES[outcome]}."

    def reopen(self) -> str:
        """Take back the last decision, and return a sentence that says so."""
        self.logbook.session.note("reopened")
        self._write_table()
        return f"Take {self.logbook.take.number} of scene {self.logbook.take.scene} is open again."

    def choose(self, take: Take, name: str | None) -> None:
        """Prefer one of a take's inputs to the others of its track."""
        if not (shot := next((shot for shot in take.inputs if shot.name == name), None)):
            raise TwinshotError(f"Take {take.number} of scene {take.scene} has no such frame.")
        self.logbook.note("chosen", take, track=shot.track, file=shot.name)
        if self._current(take).outcome == "keep":
            self.logbook.note_outcome(take, "keep")
        self._write_table()
        self._announce(take)

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            self._tell(f"Warning: {warning}")

    def _write_table(self) -> None:
        self.logbook.session.write_table(self.logbook.pairs())
