"""Calling LibRaw, which can crash on a damaged file.

A crash ends the whole process, with a message that names the open files. Each call also leaves a mark until it is over,
and a later run that finds another process's mark on a file tries that file in a process of its own first.
"""

import ctypes
import hashlib
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from twinshot.core.errors import UnreadableError
from twinshot.core.images import check_size
from twinshot.core.memory import OUT_OF_MEMORY, require_memory

_START_BYTES = 2**24  # rawpy aborts the process if it cannot allocate its own object.
_TRIAL = """import sys, rawpy
try:
    raw = rawpy.RawPy()
    raw.open_file(sys.argv[1])
    raw.postprocess()
except Exception:
    pass
"""
_MESSAGE = (
    "\nError: LibRaw crashed while it was reading {}. Nothing was lost. Run the same command again: it then tries "
    "each of these files on its own, and leaves out one that crashes LibRaw. Copy that file again from its original.\n"
)


def unpack(path: Path) -> Any:
    """The file as a `rawpy.RawPy`, unpacked. Raises `rawpy.LibRawError`, `OSError` or `UnreadableError`."""
    import rawpy

    require_memory(_START_BYTES)
    raw = rawpy.RawPy()
    with surviving_crashes(path):
        raw.open_file(str(path))
        check_size(path, raw.sizes.raw_width, raw.sizes.raw_height)
        raw.unpack()
    return raw


@contextmanager
def surviving_crashes(path: Path) -> Iterator[None]:
    """Around a call of LibRaw on `path`. Raises `UnreadableError` if the file is known to crash it."""
    folder = Path(tempfile.gettempdir(), "twinshot-unpacking")
    name = hashlib.sha256(bytes(path.absolute())).hexdigest()[:24]
    if left := [mark for mark in folder.glob(f"{name}-*") if not mark.name.startswith(f"{name}-{os.getpid()}-")]:
        _try_alone(path)
        for mark in left:
            _remove(mark)
    mark = folder / f"{name}-{os.getpid()}-{uuid.uuid4().hex}"
    with suppress(OSError):  # The folder may be another user's.
        folder.mkdir(exist_ok=True)
        mark.touch()
    try:
        with _handler.watching(path):
            yield
    finally:
        _remove(mark)


def _try_alone(path: Path) -> None:
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, path], capture_output=True)
    status = trial.returncode
    # The system kills a process when memory runs out, and status 1 is Python's own failure to start.
    if status == 1 or b"bad_alloc" in trial.stderr or (os.name == "posix" and status == -signal.SIGKILL):
        raise MemoryError(OUT_OF_MEMORY)
    if status:
        raise UnreadableError(path, "LibRaw crashes on it")


def _remove(mark: Path) -> None:
    with suppress(OSError):
        mark.unlink()


class _CrashHandler:
    """Handles the fatal signals while any thread is in LibRaw, and then gives them back to whoever had them.

    Meanwhile C's `stderr` stream, which Python does not use, leads nowhere: LibRaw prints there what it also raises.
    Python's `signal` module cannot do this: its handlers run only after the C function has returned.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: list[Path] = []
        self._message = b""
        self._saved: dict[int, ctypes.Array[ctypes.c_char]] = {}
        self._stderr: int | None = None  # The stream that is not in use.
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int)(self._report)

    def _report(self, number: int) -> None:
        # The heap may be corrupt, so the message is ready beforehand.
        os.write(2, self._message)
        os._exit(1)

    @contextmanager
    def watching(self, path: Path) -> Iterator[None]:
        with self._lock:
            self._set_open([*self._open, path])
        try:
            yield
        finally:
            with self._lock:
                at = self._open.index(path)
                self._set_open(self._open[:at] + self._open[at + 1 :])

    def _set_open(self, paths: list[Path]) -> None:
        self._open = paths
        if paths:
            names = "".join(letter if letter.isprintable() else "?" for letter in ", ".join(map(str, paths)))
            self._message = _MESSAGE.format(names).encode()
        if os.name != "posix":
            return
        libc = ctypes.CDLL(None)
        if bool(paths) != bool(self._saved) and platform.libc_ver()[0] == "glibc":
            libc.fopen.restype = ctypes.c_void_p
            stream = ctypes.c_void_p.in_dll(libc, "stderr")
            other = self._stderr or libc.fopen(os.devnull.encode(), b"w") or stream.value
            self._stderr, stream.value = stream.value, other
        if paths and not self._saved:
            for fatal in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT):
                self._saved[fatal] = ctypes.create_string_buffer(512)  # More than any system's `struct sigaction`.
                libc.sigaction(fatal, None, self._saved[fatal])
                libc.signal(fatal, self._callback)
        while self._saved and not paths:
            libc.sigaction(*self._saved.popitem(), None)


_handler = _CrashHandler()
