"""The state machine of a take. Keys, the page, the plan and a watched folder all drive it, through presses.

One thread runs it. Other threads only `submit` presses, and read it under the logbook's lock.
"""

import errno
import math
import queue
import secrets
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import get_args

from twinshot.acquisition.cameras.camera import CameraError
from twinshot.acquisition.field.recorder import TakeRecorder
from twinshot.acquisition.field.states import ACTIONS, Order, Press, StepAction, TakeState, resting_state
from twinshot.acquisition.field.takes import Take, TakeOutcome
from twinshot.acquisition.field.tethered import TetheredCamera
from twinshot.acquisition.field.verdict import TakeVerdict, faulty_tracks, verdict_on
from twinshot.acquisition.session import Say
from twinshot.core.errors import TwinshotError
from twinshot.dataset.checks.examination import Examination

_WAKE_S = 0.2
_LATE_PRESS_S = 3  # For so long, a press during a countdown may be a second person's try at starting it.
_MESSAGES = 50


@dataclass(frozen=True)
class Countdown:
    """A wait before an order. Its times are on the monotonic clock."""

    start: float
    end: float
    reason: str


@dataclass(frozen=True, eq=False)
class Message:
    """Something that the crew was told, and the take that was in hand."""

    text: str
    take: Take
    is_about_rig: bool
    """Whether it was said at the start, before any step."""


class TakeMachine:
    """Holds the state of the take in hand, and changes it only in `_enter`."""

    def __init__(self, recorder: TakeRecorder, tell: Say, *, is_attended: bool) -> None:
        self.recorder, self.logbook, self.protocol = recorder, recorder.logbook, recorder.logbook.protocol
        self.tell, self.is_attended = tell, is_attended
        self.camera: TetheredCamera | None = None
        self.state, self.step = TakeState.STARTING, secrets.token_hex(6)
        """The step is a token that changes whenever a press would mean something else. It never comes back."""
        self.order: Order | None = None
        self.countdown: Countdown | None = None
        self.ending = ""
        """What the page says once the run is over."""
        self.messages: deque[Message] = deque(maxlen=_MESSAGES)
        self._take = self.logbook.take
        self._presses: queue.SimpleQueue[tuple[Press, Future[str]]] = queue.SimpleQueue()
        self._failure: str | None = None
        self._events_before = len(self.logbook.session.events)

    # What it offers

    @property
    def verdict(self) -> TakeVerdict | None:
        """On the take in hand."""
        return verdict_on(self.logbook.take, self.protocol)

    @property
    def actions(self) -> tuple[StepAction, ...]:
        """What may be pressed at this step."""
        take = self.logbook.take
        is_possible = {
            "shoot": self.next_order() is not None,
            "hurry": self.countdown is not None and time.monotonic() > self.countdown.start + _LATE_PRESS_S,
            "pause": self.is_attended,
            "closing": self.camera is not None,
            "keep": bool(take.inputs),
            "retake": take.target is not None,
            "skip": take.target is not None,
            "undo": self.logbook.can_reopen,
        }
        return tuple(action for action in ACTIONS[self.state] if is_possible[action])

    @property
    def trouble(self) -> str | None:
        """The camera's last fault with its remedy, until a frame shows that it is over."""
        events = self.logbook.session.events[self._events_before :]
        last = next((event for event in reversed(events) if event["event"] in ("fault", "frame")), None)
        return last.get("message") if last else self._failure

    def next_order(self) -> Order | None:
        """What "shoot" would ask of the camera."""
        take = self.logbook.take
        if self.camera is None or (take.target and not take.has_readable_target):
            return None
        if not take.target:
            return Order("target")
        remaining = self.protocol.remaining(take)
        frame = remaining[0] if remaining else self.protocol.extra(take, faulty_tracks(take, self.protocol))
        return Order("input", frame) if frame else None

    # Driving it

    def run(self, camera: TetheredCamera | None, operator: Callable[["TakeMachine"], None]) -> None:
        """Until "quit". `operator` is called whenever the take waits for a decision, and should drive it on."""
        self.camera, self._events_before = camera, len(self.logbook.session.events)
        self.check_new_frames()
        while self.state is not TakeState.ENDED:
            if self.state is TakeState.SHOOTING:
                self._shoot()
            elif self.countdown:
                if not self.take_press(self.countdown.end - time.monotonic()):
                    self._enter(TakeState.SHOOTING, self.order)
            elif not self.take_press(0):
                operator(self)

    def submit(self, press: Press) -> Future[str]:
        """From any thread. The reply is a sentence, which may be empty, or a `TwinshotError` if it was refused."""
        reply: Future[str] = Future()
        with self.logbook.lock:
            try:
                self._require_offered(press)
                self._presses.put((press, reply))
            except TwinshotError as refusal:
                reply.set_exception(refusal)
        return reply

    def take_press(self, seconds: float = math.inf) -> bool:
        """Wait for a submitted press, and carry it out. Returns whether there was one."""
        end = time.monotonic() + seconds
        while True:
            try:
                # The waits are short, so that Ctrl-C is seen whichever thread it reaches.
                press, reply = self._presses.get(timeout=min(max(end - time.monotonic(), 0), _WAKE_S))
                break
            except queue.Empty:
                if time.monotonic() >= end:
                    return False
        try:
            reply.set_result(self.apply(press))
        except TwinshotError as refusal:
            reply.set_exception(refusal)
        finally:
            reply.cancel()  # This affects only a reply that an interruption has left open.
        return True

    def apply(self, press: Press) -> str:
        """Carry out a press, and return the reply to it. A refusal raises `TwinshotError`, and changes nothing."""
        with self.logbook.lock:
            self._require_offered(press)
            match press.action:
                case "shoot":
                    self._begin(self.next_order())
                case "closing":
                    self._enter(TakeState.SHOOTING, Order("closing"))
                case "hurry":
                    self._enter(TakeState.SHOOTING, self.order)
                case "pause":
                    self._rest()
                case "keep" | "retake" | "skip":
                    self.decide(self.logbook.take, press.action)
                case "undo":
                    self.say(self.recorder.reopen())
                    self._rest()
                case "restore" | "drop":
                    self.decide(self._decided(press), "keep" if press.action == "restore" else "skip")
                case "choose":
                    self.recorder.choose(self._named(press), press.frame)
                case "log":
                    return self._log(press)
                case "quit":
                    self.end("")
            return ""

    def count_down(self, seconds: float, reason: str, order: Order) -> None:
        """Shoot `order` after a wait."""
        if seconds > 0:
            self.tell(f"{reason} {seconds:.0f} s." + (" [space: shoot now, p: pause]" if self.is_attended else ""))
        self._wait(seconds, reason, order)

    def decide(self, take: Take, outcome: TakeOutcome, *, is_automatic: bool = False) -> None:
        """Give a take its outcome. If that ends the take in hand, the next one begins."""
        with self.logbook.lock:
            self.say(self.recorder.decide(take, outcome, is_automatic=is_automatic))
            if self.logbook.take is not self._take:
                self._rest()

    def check_new_frames(self, known: tuple[str, Examination] | None = None) -> None:
        """Go on from frames that came without an order: from a watched folder, or from an earlier run."""
        self.recorder.check_new_frames(known)
        self._rest()

    def say(self, text: str) -> None:
        """Tell the terminal and the page. While the camera is in trouble, the page shows that instead."""
        if not (self.state in (TakeState.STARTING, TakeState.SHOOTING) and self.trouble):
            with self.logbook.lock:
                self.messages.append(Message(text, self.logbook.take, self.state is TakeState.STARTING))
        self.tell(text)

    def end(self, ending: str) -> None:
        """Stop, with `ending` for the page. Presses that still wait are refused."""
        with self.logbook.lock:
            self.ending = ending
            self._enter(TakeState.ENDED)
            while self.take_press(0):
                pass

    # Transitions

    def _enter(self, state: TakeState, order: Order | None = None, countdown: Countdown | None = None) -> None:
        with self.logbook.lock:
            # Without a camera there are only decisions, which mean the same however many frames have come in.
            has_moved = self.camera and (state, order, countdown) != (self.state, self.order, self.countdown)
            if has_moved or self.logbook.take is not self._take:
                self.step = secrets.token_hex(6)
            self.state, self._take, self.order, self.countdown = state, self.logbook.take, order, countdown

    def _rest(self) -> None:
        self._enter(resting_state(self.logbook.take, self.protocol, counts_frames=self.camera is not None))

    def _begin(self, order: Order | None) -> None:
        """After a press. Only the wait for what the crew has just set up remains, and not that between frames."""
        assert order
        if order.frame and order.frame.instruction and order.frame.wait_s:
            self.count_down(order.frame.wait_s, order.frame.waiting, order)
        else:
            self._enter(TakeState.SHOOTING, order)

    def _wait(self, seconds: float, reason: str, order: Order) -> None:
        now = time.monotonic()
        self._enter(TakeState.COUNTDOWN, order, Countdown(now, now + seconds, reason))

    def _shoot(self) -> None:
        assert self.camera and self.order
        began = time.monotonic()
        try:
            self.camera.shoot(self.order)
        except (TwinshotError, OSError) as error:
            if not self.is_attended or (isinstance(error, OSError) and error.errno != errno.ENOSPC):
                raise
            self._failure, self._events_before = _remedy(error), len(self.logbook.session.events)
            self.tell(self._failure)
            self.check_new_frames()
            return
        self.recorder.check_new_frames()
        remaining = self.protocol.remaining(self.logbook.take) if self.order.role == "input" else []
        if remaining and not remaining[0].instruction:
            frame = remaining[0]
            self._wait(began + frame.wait_s - time.monotonic(), frame.waiting, Order("input", frame))
        else:
            self._rest()

    def _require_offered(self, press: Press) -> None:
        if self.state is TakeState.ENDED:
            raise TwinshotError("The run has ended, so nothing was done.")
        if press.action not in get_args(StepAction):
            return
        if press.step not in (None, self.step):
            raise TwinshotError("That press was for an earlier step, so nothing was done.")
        if press.action not in self.actions:
            is_busy = self.state in (TakeState.STARTING, TakeState.COUNTDOWN, TakeState.SHOOTING)
            raise TwinshotError(
                "The rig is busy, so nothing was done." if is_busy else f"There is nothing to {press.action} yet."
            )

    def _named(self, press: Press) -> Take:
        if take := self.logbook.find(press.scene, press.take):
            return take
        raise TwinshotError(f"Scene {press.scene} has no take {press.take}.")

    def _decided(self, press: Press) -> Take:
        take = self._named(press)
        if take.outcome is None or (press.action == "drop" and take.outcome != "keep"):
            raise TwinshotError("That take has changed meanwhile, so nothing was done.")
        return take

    def _log(self, press: Press) -> str:
        scene = self.logbook.take.scene if press.scene is None else press.scene
        take, is_new_site = self.logbook.standing(scene), False
        # With a remote release, a scene stays current until the next one's first frame. A crew that has walked on
        # means the next scene, even if that frame arrives while they type.
        if self.camera is None and not press.names_scene and take and take.inputs:
            is_new_site = take.log.changed(press.log).site not in (None, take.log.site)
            if is_new_site and take.log.site:
                self.recorder.log(scene + 1, press.log)
                return f"Saved for scene {scene + 1}. Scene {scene} keeps its site, unless you name that scene."
        self.recorder.log(scene, press.log)
        return f"Saved for scene {scene}." + (f" For the next site, name scene {scene + 1}." if is_new_site else "")


def _remedy(error: Exception) -> str:
    """For a crew whose run goes on. The shooter's own last words advise a new run."""
    if isinstance(error, OSError):
        return "The disk is nearly full, so no shot was taken. Free some room on it."
    return str(error.__cause__ if isinstance(error.__cause__, CameraError) else error)
