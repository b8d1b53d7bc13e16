"""Making sure that a source stays as it is while it is read."""

from collections.abc import Iterable
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.stacks import is_frame


class ChangeGuard:
    """Notes the size and times of files, to tell later whether they have changed."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self._states: dict[Path, tuple[int, ...] | None] = {}
        self.add(files)

    def add(self, files: Iterable[Path]) -> None:
        """Note these files too, unless they are noted already."""
        for path in map(on_disk, files):
            if path not in self._states:
                self._states[path] = _state(path)

    def require_unchanged(self, files: Iterable[Path]) -> None:
        """Otherwise a pulled card would pass for a smaller dataset."""
        for path in map(on_disk, files):
            if (state := _state(path)) != self._states[path]:
                raise TwinshotError(
                    f"{path} {'changed' if state else 'disappeared'} while it was being read. "
                    "Put it back or let its copy finish, and run the same command again."
                )


def on_disk(path: Path) -> Path:
    """The file that holds it, for a frame of a stack."""
    return path.parent if is_frame(path) else path


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
