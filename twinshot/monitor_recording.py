"""The API for making pairs on a monitor rig."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Progress, Runner, silent

if TYPE_CHECKING:
    from twinshot.acquisition.monitor.recording import MonitorResult


def _say_nothing(message: str) -> None:
    pass


def _ask(instruction: str) -> None:
    try:
        input(f"{instruction} Then press Enter.")
    except EOFError:
        raise TwinshotError(f"{instruction} No one is there to confirm it: run this from a terminal.") from None


def capture_monitor(
    session: str | Path,
    content: str | Path,
    *,
    panels: Sequence[str] = ("toled", "poled"),
    camera: str = "usb",
    monitor: str | None = None,
    changes: Mapping[str, Any] | None = None,
    mirror: str | Path | None = None,
    simulation: Mapping[str, Any] | None = None,
    confirm: Callable[[str], object] = _ask,
    say: Callable[[str], None] = _say_nothing,
    progress: Progress = silent,
) -> MonitorResult:
    """Photograph the pictures in `content` from a monitor, bare and through each panel, or go on doing so.

    `confirm` is given an instruction, such as to mount a panel, and returns when that is done.
    """
    from twinshot.acquisition.monitor.recording import record_monitor
    from twinshot.acquisition.monitor.settings import monitor_settings
    from twinshot.acquisition.rig import CameraChoice

    return record_monitor(
        Path(session),
        Path(content),
        list(map(str, [panels] if isinstance(panels, str | Path) else panels)),
        CameraChoice.of(camera, simulation),
        monitor_settings(changes or {}),
        monitor=monitor,
        mirror=Path(mirror) if mirror else None,
        confirm=confirm,
        say=say,
        runner=Runner(progress=progress),
    )
