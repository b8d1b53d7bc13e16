"""Who decides what happens next with a tethered camera: a plan, people, or keys from a pipe."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import TextIO

import click

from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.prompts import buttons, prompt
from twinshot.acquisition.field.states import CrewAction, Order, Press, TakeState

TakeOperator = Callable[[TakeMachine], None]
"""Is called whenever the take waits for a decision."""

_KEYS: dict[CrewAction, str] = {
    "shoot": "space", "closing": "c", "pause": "p", "keep": "k", "retake": "r", "skip": "n", "undo": "u", "log": "l",
    "quit": "q",
}  # fmt: skip
_ACTIONS: dict[str, CrewAction] = {key: action for action, key in _KEYS.items()} | {" ": "shoot", "s": "shoot"}
_CLOSING_TRIES = 3


def by_plan(machine: TakeMachine) -> None:
    """Follow each verdict. After the last retake, keep a take that has only warnings, and skip any other."""
    protocol, plan, take, verdict = machine.protocol, machine.protocol.plan, machine.logbook.take, machine.verdict
    may_retake = take.number <= plan.retakes
    wants_closing = plan.closing and not take.closing and len(take.of_role("closing")) < _CLOSING_TRIES
    if take.scene > len(plan.scenes):
        machine.apply(Press("quit"))
    elif verdict is None and take.number > 1:
        machine.count_down(protocol.clearing_s, protocol.clearing, Order("target"))
    elif verdict is None:
        machine.count_down(plan.pause_s * (take.scene > 1), f"Move on to scene {take.scene}.", Order("target"))
    elif machine.state is TakeState.TARGET_FAULTY and (may_retake or not verdict.is_usable):
        machine.apply(Press("retake" if may_retake else "skip"))
    elif machine.state is not TakeState.COMPLETE and (frame := protocol.remaining(take)[0]).setup_s:
        machine.count_down(frame.setup_s, frame.instruction, Order("input", frame))
    elif machine.state is not TakeState.COMPLETE:
        machine.apply(Press("shoot"))
    elif verdict.is_usable and wants_closing:
        machine.count_down(protocol.clearing_s, protocol.clearing, Order("closing"))
    elif verdict.says_keep or not may_retake:
        machine.apply(Press("keep" if verdict.is_usable else "skip"))
    else:
        machine.apply(Press("retake"))


def by_people(machine: TakeMachine) -> None:
    """Say what the keys do, and wait for a key or a button."""
    offer_keys(machine)
    machine.take_press()


def by_script(keys: TextIO) -> TakeOperator:
    """Each key waits for its turn, and the end of the keys ends the run."""
    presses = _presses(lambda: keys.read(1), keys.readline)

    def operate(machine: TakeMachine) -> None:
        _submit(machine, next(presses, Press("quit")))

    return operate


def offer_keys(machine: TakeMachine) -> None:
    """Tell the terminal the prompt, and what each key will do."""
    keys = [f"{_KEYS[action]}: {label.lower()}" for action, label in buttons(machine).items() if action in _KEYS]
    legend = ", ".join([*keys, "l: log", "q: quit"])
    machine.tell(f"Scene {machine.logbook.take.scene}: {prompt(machine)} [{legend}]")


def _submit(machine: TakeMachine, press: Press) -> None:
    def tell_reply(reply: Future[str]) -> None:
        if not reply.cancelled() and (text := str(reply.exception() or reply.result())):
            machine.tell(text)

    machine.submit(press).add_done_callback(tell_reply)


def _presses(read_key: Callable[[], str], read_line: Callable[[], str]) -> Iterator[Press]:
    while key := read_key():
        if (action := _ACTIONS.get(key.lower())) == "log":
            yield log_line(read_line())
        elif action:
            yield Press(action)


def log_line(line: str) -> Press:
    """The press for a line such as `site=old park; wind_kmh=2`. With `scene=3`, it is for that scene."""
    parts = (entry.partition("=") for entry in line.split(";") if entry.strip())
    entries = {key.strip().lower(): value.strip() for key, _, value in parts}
    if (scene := entries.pop("scene", None)) is None:
        return Press("log", log=entries)
    return Press("log", scene=int(scene) if scene.isdecimal() and len(scene) < 9 else 0, log=entries, names_scene=True)


@contextmanager
def terminal_keys(machine: TakeMachine, terminal: TextIO) -> Iterator[None]:
    """Single keys reach the machine, without Enter."""
    scene = 0

    def read_line() -> str:
        nonlocal scene
        scene = machine.logbook.take.scene  # Someone may press Keep on the page while the line is typed.
        machine.tell(f"Log of scene {scene}, as in site=old park; wind_kmh=2; notes=… For another, add scene=NUMBER.")
        with _line_mode(descriptor, on=True):
            return os.read(descriptor, 4096).decode(errors="replace")

    def read_key() -> str:
        return click.getchar() if sys.platform == "win32" else os.read(descriptor, 1).decode("latin-1")

    def listen() -> None:
        for press in _presses(read_key, read_line):
            with machine.logbook.lock:
                hurries = press.action == "shoot" and machine.state is TakeState.COUNTDOWN
                pressed = replace(press, action="hurry" if hurries else press.action, step=machine.step)
                _submit(machine, pressed if press.names_scene else replace(pressed, scene=scene))
            if press.action == "quit":
                break

    descriptor = terminal.fileno()
    with _line_mode(descriptor, on=False):
        threading.Thread(target=listen, daemon=True).start()
        yield


@contextmanager
def _line_mode(descriptor: int, *, on: bool) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import termios

    before, changed = termios.tcgetattr(descriptor), termios.tcgetattr(descriptor)
    flags = termios.ICANON | termios.ECHO
    changed[3] = changed[3] | flags if on else changed[3] & ~flags
    termios.tcsetattr(descriptor, termios.TCSANOW, changed)
    try:
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSANOW, before)
