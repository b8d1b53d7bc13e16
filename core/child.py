"""An object that lives in a process of its own, for libraries that block, crash or clash with others.

The process is outside the terminal's group. If its parent is interrupted or killed it finishes the call in hand, which
may be saving the only copy of a photograph, and then ends.
"""

import os
import pickle
import pkgutil
import queue
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

from twinshot.core.errors import TwinshotError
from twinshot.core.memory import OUT_OF_MEMORY, is_out_of_memory

_GRACE_S = 1.5
_IDLE_S = 0.02


class ChildDiedError(TwinshotError):
    """The process ended without answering."""

    def __init__(self, status: int, chatter: str) -> None:
        self.status = status
        self.lines = chatter.strip().splitlines() or ["it gave no reason"]
        super().__init__(
            f"A process of twinshot's ended with status {status} ({self.lines[-1]}). "
            "Run `twinshot doctor`, and then the same command again."
        )


class Child:
    """Calls the methods of `factory(*arguments)`, where `factory` is "module:name". That object has a `close`.

    Its `idle`, if any, is called between calls, and its `hurry` from another thread once the parent has gone.
    """

    def __init__(self, factory: str, *arguments: Any, environment: Mapping[str, str] | None = None) -> None:
        self._chatter = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._chatter,
            env=environment,
            start_new_session=True,
        )
        try:
            self._call(factory, *arguments)
        except BaseException:
            self.close()
            raise

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self._call(method, *arguments)

    def _call(self, name: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((name, arguments), self._process.stdin)
            self._process.stdin.flush()
            succeeded, outcome = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            status = self._process.wait()
            self._chatter.seek(0)
            raise ChildDiedError(status, self._chatter.read().decode(errors="replace")) from error
        if succeeded:
            return outcome
        raise outcome

    def close(self) -> None:
        """Ask the process to end, and wait for it briefly."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.stdout.close()
        self._chatter.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_S)


def _portable(error: Exception) -> Exception:
    """The error being handled, as one that the parent can unpickle without the library that raised it."""
    if is_out_of_memory(error):
        return MemoryError(OUT_OF_MEMORY)
    return error if isinstance(error, TwinshotError | OSError | ImportError) else RuntimeError(traceback.format_exc())


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]] | None] = queue.SimpleQueue()
    served: Any = None

    def listen() -> None:
        try:
            with suppress(EOFError):
                while True:
                    calls.put(pickle.load(requests))
        finally:
            calls.put(None)
            if hasattr(served, "hurry"):
                served.hurry()

    threading.Thread(target=listen, daemon=True).start()
    reply: tuple[bool, Any]
    while True:
        try:
            call = calls.get(timeout=_IDLE_S if hasattr(served, "idle") else None)
        except queue.Empty:
            served.idle()
            continue
        if call is None:
            break
        try:
            if served is None:
                served, reply = pkgutil.resolve_name(call[0])(*call[1]), (True, None)
            else:
                reply = True, getattr(served, call[0])(*call[1])
        except Exception as error:
            reply = False, _portable(error)
        with suppress(BrokenPipeError):
            pickle.dump(reply, replies)
            replies.flush()
    if served is not None:
        served.close()


if __name__ == "__main__":
    # Libraries print, and libgphoto2 closes descriptor 0 when it leaves a camera on the network.
    channel = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    _serve(*channel)
    os._exit(0)
