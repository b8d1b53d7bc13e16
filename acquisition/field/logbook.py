"""A field session's journal, read as takes and pairs, and the entries that are added to it."""

import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.plan import SceneLog
from twinshot.acquisition.field.protocols.protocol import FieldProtocol
from twinshot.acquisition.field.takes import Assessment, FrameRole, Shot, Take, TakeOutcome
from twinshot.acquisition.field.verdict import frames_to_keep, kept_frames, verdict_on
from twinshot.acquisition.session import Event, Session
from twinshot.core.pairs import Pair
from twinshot.dataset.findings import Finding


class Logbook:
    """Takes change only through the journal, so a new run finds them exactly as the last one left them."""

    def __init__(self, session: Session, protocol: FieldProtocol) -> None:
        self.session, self.protocol = session, protocol
        self.lock = threading.RLock()
        """Another thread holds it while it reads the takes."""
        self._roles = {word: role for role, word in protocol.role_words.items()}
        self._takes = [Take(1, 1, self._planned(1))]
        self._early_logs: dict[int, SceneLog] = {}
        self._read = 0

    @property
    def takes(self) -> list[Take]:
        """All of them, as of the journal's last line. The last one is undecided."""
        with self.lock:
            for event in self.session.events[self._read :]:
                self._read += 1
                with self.session.trusting(self._read):
                    self._apply(event)
            return self._takes

    @property
    def take(self) -> Take:
        """The one in hand."""
        return self.takes[-1]

    @property
    def can_reopen(self) -> bool:
        """Whether the last decision can be taken back, so that its take is in hand again."""
        if len(self.takes) < 2 or self.take.shots:
            return False
        return self.standing(self.takes[-2].scene) in self.takes[-2:]

    def find(self, scene: int | None, number: int | None) -> Take | None:
        """The take with these numbers."""
        return next((take for take in self.takes if (take.scene, take.number) == (scene, number)), None)

    def standing(self, scene: int) -> Take | None:
        """The take that stands for a scene: the kept one, or else its last."""
        return _standing(self.takes, scene)

    def log_of(self, scene: int) -> SceneLog:
        """The log of a scene so far, or of the next one."""
        return take.log if (take := self.standing(scene)) else self._first_log(scene)

    def pairs(self) -> list[Pair]:
        """Those of the kept takes, and of the take in hand if its verdict is to keep it."""
        verdict = verdict_on(self.take, self.protocol)
        takes = [take for take in self.takes if take.outcome == "keep"]
        takes += [self.take] if verdict and verdict.says_keep else []
        return [pair for take in takes for pair in self._pairs_of(take)]

    def _pairs_of(self, take: Take) -> Iterator[Pair]:
        count: Counter[str] = Counter()
        for shot in kept_frames(take, self.protocol):
            count[shot.track] += 1
            place = str(count[shot.track]) if count[shot.track] > 1 else ""
            yield take.pair(shot, self.session.folder, "-".join(filter(None, (f"{take.scene:03}", shot.track, place))))

    # Writing

    def naming(self, take: Take, role: FrameRole, track: str = "") -> tuple[str, dict[str, Any]]:
        """For a new frame, the name and the labels to store it under."""
        word = self.protocol.role_words.get(role, role)
        name = "-".join(filter(None, (f"originals/scene{take.scene:03}-take{take.number}", word, track)))
        return name, {"role": word, "scene": take.scene, "take": take.number} | ({"track": track} if track else {})

    def note(self, kind: str, take: Take, **values: Any) -> None:
        """Add an entry about a take."""
        self.session.note(kind, scene=take.scene, take=take.number, **values)

    def note_assessment(self, take: Take, shot: Shot, assessment: Assessment) -> None:
        """Record what the checks found in a frame."""
        flat = {"findings": assessment.findings, **assessment.figures, "is_clear": assessment.is_clear}
        self.note("judged", take, file=shot.name, judgement=flat)

    def note_outcome(self, take: Take, outcome: TakeOutcome, *, is_automatic: bool = False) -> None:
        """Decide the take in hand, or change the outcome of an earlier one. A scene keeps at most one take."""
        frames = [shot.name for shot in frames_to_keep(take, self.protocol)] if outcome == "keep" else None
        keep = take.keep or self.protocol.plan.keep
        self.note("decision", take, decision=outcome, keep=keep, frames=frames, automatic=is_automatic)

    # Reading

    def _planned(self, scene: int) -> SceneLog:
        plan = self.protocol.plan
        return plan.scenes[scene - 1].over(plan.log) if scene <= len(plan.scenes) else plan.log

    def _first_log(self, scene: int) -> SceneLog:
        return self._early_logs.get(scene) or self._planned(scene).over(self._takes[-1].log.lasting)

    def _apply(self, event: Event) -> None:
        match event["event"]:
            case "log":
                scene, log = event.get("scene", self._takes[-1].scene), msgspec.convert(event["log"], SceneLog)
                if take := _standing(self._takes, scene):
                    take.log = log
                else:
                    self._early_logs[scene] = log
            case "connected":
                for take in self._takes:
                    take.has_reconnected = take.target is not None
            case "frame" if event["role"] != "test":
                self._add(event, event["files"][0], self._roles.get(event["role"]) or event["role"])
            case "target":  # A file that the session already holds: a burst's mean, or another take's frame.
                self._add(event, event["file"], "target")
            case "judged":
                shot = next(shot for shot in self._named(event).shots if shot.name == event["file"])
                shot.assessment = _assessment(event["judgement"])
            case "drift":
                self._named(event).drift = msgspec.convert(event["findings"], list[Finding])
            case "chosen":
                self._named(event).chosen[event["track"]] = event["file"]
            case "decision":
                self._decide(self._named(event), event)
            case "reopened":
                self._reopen()

    def _named(self, event: Event) -> Take:
        """Older journals name a take only in some entries. The others are about the take in hand."""
        if "scene" not in event:
            return self._takes[-1]
        numbers = event["scene"], event["take"]
        return next(take for take in reversed(self._takes) if (take.scene, take.number) == numbers)

    def _add(self, event: Event, name: str, role: FrameRole) -> None:
        take, exposure = self._named(event), msgspec.convert(event["exposure"], Exposure)
        take.shots.append(Shot(name, role, exposure, event.get("track", ""), take.has_reconnected))
        if role == "target":
            take.kelvin, take.battery_percent = event.get("kelvin_set"), event.get("battery_percent")

    def _decide(self, take: Take, event: Event) -> None:
        standing, last = _standing(self._takes, take.scene) or take, self._takes[-1]
        take.outcome, take.is_automatic = event["decision"], bool(event.get("automatic"))
        take.keep, take.kept = msgspec.convert((event["keep"], event.get("frames")), tuple[int, list[str] | None])
        if standing is not take and take.outcome == "keep":
            standing.outcome, take.log = "retake", standing.log.with_readings_of(take.log)
        if take is last and take.outcome == "retake":
            self._takes.append(Take(take.scene, take.number + 1, take.log.changed({"meter_after_ev": ""})))
        elif last.outcome:
            self._takes.append(Take(last.scene + 1, 1, self._first_log(last.scene + 1)))

    def _reopen(self) -> None:
        take, unused = self._takes[-2], self._takes.pop()
        take.outcome = take.keep = take.kept = None
        if unused.scene == take.scene:
            take.log = unused.log.with_readings_of(take.log)
        elif unused.log != self._first_log(unused.scene):
            self._early_logs[unused.scene] = unused.log


def _standing(takes: list[Take], scene: int) -> Take | None:
    own = [take for take in takes if take.scene == scene]
    return next((take for take in own if take.outcome == "keep"), own[-1] if own else None)


def _assessment(stored: dict[str, Any]) -> Assessment:
    """The journal holds the figures beside the other keys."""
    flat = msgspec.convert(stored, dict[str, Any])
    known = {key: flat[key] for key in ("findings", "is_clear") if key in flat}
    figures = {key: value for key, value in flat.items() if key not in known and value is not None}
    return msgspec.convert(known | {"figures": figures}, Assessment)
