"""Asking the person at the rig to change the panel."""

import os
import queue
import secrets
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from twinshot.acquisition.monitor.status import RunStatus
from twinshot.acquisition.rig import Rig
from twinshot.calibration.monitor.passes import BARE
from twinshot.core.errors import TwinshotError


class Operator:
    """`mounts` says what a simulated rig mounts for each track. With `confirm`, only that function is asked."""

    def __init__(
        self,
        rig: Rig,
        mounts: Mapping[str, str | None],
        status: RunStatus,
        confirm: Callable[[str], object] | None,
        *,
        is_asked: bool,
        has_page: bool,
    ) -> None:
        self._rig, self._mounts, self._status, self._confirm = rig, mounts, status, confirm
        self._is_asked, self._has_page = is_asked, has_page

    def mount(self, track: str) -> None:
        """Return once the person says that the track's panel is on, or for the bare pass that none is."""
        if self._is_asked:
            instruction = "Take any panel off the lens." if track == BARE else f"Mount the {track} panel."
            status = self._status
            status.answered.clear()
            status.activity = "Waiting for you"
            status.prompt = {"text": instruction, "id": "" if self._confirm else secrets.token_hex(8)}
            try:
                (self._confirm or self._ask)(instruction)
            finally:
                status.prompt = None
        self._rig.stage(panel=self._mounts[track])

    def _ask(self, instruction: str) -> None:
        ways = "press Enter, or the button on the page" if self._has_page else "press Enter"
        print(f"{instruction} Then {ways}.", file=sys.stderr, flush=True)
        if not self._has_page:
            if not sys.stdin or not sys.stdin.readline():
                raise TwinshotError(f"{instruction} No one is there to confirm it: use a terminal, or add --serve.")
            return
        presses = _presses_of_enter()
        while sys.stdin and sys.stdin.isatty() and not presses.empty():
            presses.get()  # It was meant for an earlier instruction.
        while not self._status.answered.wait(0.05):
            with suppress(queue.Empty):
                presses.get_nowait()
                return


@cache
def _presses_of_enter() -> "queue.SimpleQueue[None]":
    """A thread that waited in `sys.stdin` would hold its lock at exit, so this one reads the descriptor."""
    presses: queue.SimpleQueue[None] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(OSError, ValueError, AttributeError):
            while key := os.read(sys.stdin.fileno(), 1):
                if key == b"\n":
                    presses.put(None)

    threading.Thread(target=listen, daemon=True).start()
    return presses
