"""The API for making pairs on a monitor rig."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinshot.core.progress import Progress, Runner, silent

if TYPE_CHECKING:
    from twinshot.acquisition.monitor.recording import MonitorResult


def _say_nothing(message: str) -> None:
    pass


def capture_monitor(
    session: str | Path,
    content: str | Path,
    *,
    panels: str | Sequence[str] | None = None,
    camera: str = "usb",
    monitor: str | None = None,
    changes: Mapping[str, Any] | None = None,
    redo: str | Sequence[str] = (),
    accept: str | Sequence[str] = (),
    mirror: str | Path | None = None,
    serve: bool = False,
    host: str = "127.0.0.1",
    port: int = 0,
    simulation: Mapping[str, Any] | None = None,
    confirm: Callable[[str], object] | None = None,
    say: Callable[[str], None] = _say_nothing,
    progress: Progress = silent,
) -> MonitorResult:
    """Photograph pictures from a monitor, bare and through each panel, or go on doing so.

    A wrong panel, or a change of the monitor or the focus, raises `TwinshotError` with the remedy. Nothing is lost.

    Args:
        session: The capture's folder, which becomes a source for `build`.
        content: The folder of pictures to show.
        panels: A name for each track. By default those of the session's last run, or else "toled" and "poled".
        camera: "usb", a libgphoto2 port, a GenTL producer's .cti file, or "sim".
        monitor: Its number or name; by default the last.
        changes: Settings, such as {"burst": 8}. The session remembers them.
        redo: What to shoot again: a picture, a pair's id, a pass or "all". The earlier files are kept.
        accept: Passes whose last objection is overruled.
        mirror: A folder for a second copy.
        serve: Serve a page that shows the run. Its address is told to `say`.
        host: The page's address. Any but loopback gets a token.
        port: The page's port; by default the last run's, or a free one.
        simulation: The simulated rig's settings, with `camera="sim"`.
        confirm: Is given an instruction, such as to mount a panel, and returns when that is done. By default the
            terminal and the page are asked.
        say: Is given each message.
        progress: Is given each stage's name, the steps done and the steps in all.

    >>> Path("content").mkdir()
    >>> _ = Path("content/01.png").write_bytes((pairs / "01_GT.png").read_bytes())
    >>> settings = {"size": "480x240", "burst": 1, "settle_s": 0}
    >>> rig = {"camera": "sim", "simulation": {"size": "624x400"}}
    >>> result = twinshot.capture_monitor("rig", "content", panels="toled", changes=settings, **rig)
    >>> [pair.id for pair in result.pairs]
    ['01-toled']
    """
    from twinshot.acquisition.monitor.recording import MonitorRequest, record_monitor
    from twinshot.acquisition.rig import CameraChoice

    request = MonitorRequest(
        Path(session),
        Path(content),
        _listed(panels or ()),
        CameraChoice.of(camera, simulation),
        changes or {},
        monitor=monitor,
        mirror=Path(mirror) if mirror else None,
        redo=_listed(redo),
        accept=_listed(accept),
        address=(host, port) if serve else None,
    )
    return record_monitor(request, confirm, say, Runner(progress=progress))


def _listed(given: str | Path | Sequence[str]) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))
