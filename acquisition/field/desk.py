"""Where each frame is judged and each decision recorded, whether the camera is tethered or a folder is watched."""

import time
from dataclasses import replace

from twinshot.acquisition.field.board import Action, Board, Command
from twinshot.acquisition.field.judge import Judge
from twinshot.acquisition.field.logbook import Decision, Judgement, Logbook, Shot, Take, pair_of
from twinshot.acquisition.field.look import draw_look
from twinshot.acquisition.field.plan import Plan
from twinshot.acquisition.field.verdict import Verdict, verdict_on
from twinshot.acquisition.session import Session
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import Finding


class Desk:
    def __init__(self, session: Session, plan: Plan, recipe: Recipe, board: Board, *, draws: bool) -> None:
        self.session, self.plan, self.board, self._draws = session, plan, board, draws
        self.book, self.judge = Logbook(session, plan), Judge(recipe)

    @property
    def take(self) -> Take:
        return self.book.take

    @property
    def verdict(self) -> Verdict | None:
        return verdict_on(self.take, self.plan.min_coverage)

    @property
    def decisions(self) -> tuple[Action, ...]:
        """Those that can be made now."""
        return (
            ("keep", "retake", "skip") if self.take.of_role("hazy") else ("retake", "skip") if self.take.clear else ()
        )

    def begin_take(self) -> None:
        """The plan may change before a resumed run, so the log that a take was shot under goes into the journal."""
        self.session.note("log", log=self.take.log.entries)
        for warning in self.take.log.warnings:
            self.board.say(f"Warning: {warning}")

    def review(self, known: Examination | None = None) -> None:
        """Judge the frames that have arrived, and give the verdict. `known` is the last frame's examination."""
        for shot in self.take.shots:
            if shot.judgement is None:
                self._review(shot, known if shot is self.take.shots[-1] else None)
        self.session.write_table(self.book.pairs())

    def _review(self, shot: Shot, examination: Examination | None) -> None:
        take = self.take
        pair = pair_of(take, self.session.folder, shot)
        try:
            if shot.role == "clear":
                judgement = self.judge.clear(pair)
            else:
                examination = examination or self.judge.compare(pair)
                judgement = self.judge.hazy(examination, after_reconnecting=shot.after_reconnecting)
        except UnreadableError as error:
            message = f"{error.path.name} is damaged. Check the cable or the card, and shoot again."
            judgement = Judgement([Finding("unreadable", "error", message)])
        self.session.note("judged", file=shot.name, judgement=judgement)
        if shot.role == "closing" and not judgement.is_clear:
            self.board.say("The closing frame is not used: it is still hazy, or shows another view.")
        if shot.role == "closing" or len(take.shots) == 2:
            self._judge_drift()
        self._announce()
        if self._draws and not any(finding.check == "unreadable" for finding in judgement.findings):
            draw_look(self.board, self.judge.look_at(pair.target), examination)

    def _judge_drift(self) -> None:
        take = self.take
        if take.clear and (take.closing or take.drift or take.log.meter_after_ev is not None):
            self.session.note("drift", findings=self.judge.drift(pair_of(take, self.session.folder, take.clear)))

    def _announce(self) -> None:
        self.post(self.board.situation.prompt)
        if verdict := self.verdict:
            word = "RETAKE" if not verdict.keep else "KEEP" if self.take.of_role("hazy") else "GOOD"
            self.board.tell(f"Scene {self.take.scene}, take {self.take.number}: {word}. {verdict.reason}")

    def carry_out(self, command: Command) -> None:
        """A log entry or a decision."""
        if command.action == "log":
            self._log(command)
        elif command.action == "keep" or command.action == "retake" or command.action == "skip":
            self.decide(command.action)

    def _log(self, command: Command) -> None:
        before = self.take.log
        try:
            self.session.note("log", log=before.changed(command.log).entries)
        except TwinshotError as error:
            self.board.say(str(error))
            return
        after = self.take.log
        self.board.tell("Logged: " + "; ".join(f"{key}={value}" for key, value in after.entries.items()))
        for warning in after.warnings:
            self.board.say(f"Warning: {warning}")
        if (before.meter_ev, before.meter_after_ev) != (after.meter_ev, after.meter_after_ev):
            self._judge_drift()
            self._announce()
        self.session.write_table(self.book.pairs())

    def decide(self, decision: Decision) -> None:
        take = self.take
        self.session.note("decision", scene=take.scene, take=take.number, decision=decision, keep=self.plan.keep)
        self.session.write_table(self.book.pairs())
        done = {"keep": "is kept", "retake": "will be shot again; its files stay", "skip": "is skipped; its files stay"}
        self.board.say(f"Scene {take.scene} {done[decision]}.")

    def post(self, prompt: str, actions: tuple[Action, ...] = (), until: float | None = None) -> None:
        take = self.take
        ranked = take.ranked(self.plan.min_coverage)
        frames = tuple(
            {"coverage": shot.judgement.coverage, "non_homogeneity": shot.judgement.non_homogeneity}
            | {"rank": ranked.index(shot) + 1, "faults": [finding.check for finding in take.own_findings(shot)]}
            for shot in take.of_role("hazy")
            if shot.judgement
        )
        self.board.situation = replace(
            self.board.situation,
            scene=take.scene,
            take=take.number,
            prompt=prompt,
            actions=actions,
            verdict=self.verdict,
            until=until,
            log=take.log.entries,
            warnings=tuple(take.log.warnings),
            frames=frames,
        )

    def wait(self, prompt: str, actions: tuple[Action, ...], seconds: float | None = None) -> Command | None:
        """For a press, or `None` when the time is up. Log entries are taken meanwhile."""
        until = None if seconds is None else time.monotonic() + seconds
        while True:
            self.post(prompt, actions, until)
            command = self.board.next_command(until)
            if command and command.action == "log":
                self.carry_out(command)
            elif command is None or command.action in ("quit", *actions):
                self.post(prompt)
                return command
