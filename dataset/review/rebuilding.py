"""Repeating the last build or audit for the review page.

It runs in a process of its own, so that the page stays quick, outlives a crash, and can be closed at any time.
"""

import subprocess
import sys
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from twinshot.core.errors import TwinshotError
from twinshot.core.memory import OUT_OF_MEMORY, reporting_lack_of_memory
from twinshot.core.progress import Runner
from twinshot.dataset.last_run import read_last_run
from twinshot.dataset.request import unchanged_result


@dataclass(frozen=True)
class RebuildOrder:
    """What the page asks for."""

    key: str
    """The page's name for this rebuild. An order that is sent twice runs once."""
    version: str | None = None
    baseline: bool | None = None


@dataclass(frozen=True)
class RebuildStatus:
    """How far a rebuild is."""

    key: str = ""
    state: Literal["idle", "running", "done", "failed"] = "idle"
    stage: str = ""
    done: int = 0
    total: int = 0
    remarks: list[str] = field(default_factory=list)
    """What the command would have printed at its end, or the error."""


class Rebuilder:
    """Runs one rebuild of a folder at a time."""

    def __init__(self, out: Path) -> None:
        self._out, self._lock = out, threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], threading.Thread] | None = None
        self.status = RebuildStatus()

    def start(self, order: RebuildOrder) -> None:
        """Does nothing if a rebuild is running."""
        with self._lock:
            if self.status.state == "running" or self.status.key == order.key:
                return
            command = [sys.executable, "-P", "-m", __name__, str(self._out), msgspec.json.encode(order).decode()]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            self.status = RebuildStatus(order.key, "running", "Starting")
            self._running = process, threading.Thread(target=self._follow, args=(process,), daemon=True)
            self._running[1].start()

    def close(self) -> None:
        """Stop a running rebuild. The folder keeps a whole result, and the next run resumes."""
        if self._running:
            self._running[0].kill()
            self._running[1].join()

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        last = self.status
        with process:
            for line in process.stdout or ():
                if line.startswith(b'{"key"') and line.endswith(b"\n"):  # A library may print too.
                    last = msgspec.json.decode(line, type=RebuildStatus)
                    self.status = last if last.state == "running" else self.status
        if last.state == "running":
            remark = f"It stopped with status {process.returncode}. The terminal of `twinshot review` may say why."
            last = RebuildStatus(last.key, "failed", remarks=[remark])
        self.status = last


def _repeat(out: Path, order: RebuildOrder, runner: Runner) -> list[str]:
    if not (run := read_last_run(out)):
        raise TwinshotError(f"{out} has no record of its last run. Run `twinshot build` or `qa` on it once.")
    if run.command == "qa":
        from twinshot.dataset.qa import run_qa

        return run_qa(run.request, runner).remarks
    from twinshot.dataset.build import build_release

    changes = {"version": order.version} if order.version and order.version != run.recipe.version else {}
    baseline = run.request.baseline if order.baseline is None else order.baseline
    request = replace(run.request, recipe=replace(run.request.recipe, changes=changes), baseline=baseline)
    result = unchanged_result(request) or build_release(request, runner)
    if result.verdict == "failed":
        raise TwinshotError(" ".join(["The release did not pass its baseline.", *result.remarks]))
    return result.remarks


def _main(out: Path, order: RebuildOrder) -> None:
    def say(status: RebuildStatus) -> None:
        sys.stdout.buffer.write(b"\n" + msgspec.json.encode(status) + b"\n")
        sys.stdout.buffer.flush()

    runner = Runner(progress=lambda stage, done, total: say(RebuildStatus(order.key, "running", stage, done, total)))
    try:
        with reporting_lack_of_memory():
            say(RebuildStatus(order.key, "done", remarks=_repeat(out, order, runner)))
    except (TwinshotError, OSError, MemoryError) as error:
        say(RebuildStatus(order.key, "failed", remarks=[OUT_OF_MEMORY if type(error) is MemoryError else str(error)]))
    except KeyboardInterrupt:
        sys.exit(1)


if __name__ == "__main__":
    sys.modules.setdefault("OpenImageIO", None)  # type: ignore[arg-type]  # Beside PyTorch, it warns at exit.
    _main(Path(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=RebuildOrder))
