"""Where a photograph lands first. The A5000 keeps no copy, so nothing may come between the camera and the disk."""

import errno
import os
import shutil
import time
from pathlib import Path

from filelock import FileLock, Timeout

from twinshot.core.errors import TwinshotError
from twinshot.core.files import write_durably

RESERVE_BYTES = 64 * 2**20
_RESERVE = ".reserve"
_LOCK_WAIT_S = 45  # The driver of a killed run may still be saving its last shot.


class Inbox:
    """A folder that one driver at a time saves into."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._room_bytes = folder, RESERVE_BYTES
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = FileLock(folder / ".lock").acquire(_LOCK_WAIT_S)
        except Timeout as error:
            raise TwinshotError(f"Another program's camera is saving into {folder}. Stop that program.") from error

    def require_room(self) -> None:
        """Call before each exposure. Room for it is set aside, in case something else fills the disk meanwhile."""
        reserve = self._folder / _RESERVE
        held = reserve.stat().st_size if reserve.exists() else 0
        if shutil.disk_usage(self._folder).free + min(held, self._room_bytes) < 2 * self._room_bytes:
            raise OSError(errno.ENOSPC, "the disk is nearly full, so no shot was taken", str(self._folder.parent))
        if held < self._room_bytes:
            with reserve.open("wb") as file:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, self._room_bytes)
                else:
                    file.write(bytes(self._room_bytes))

    def expect(self, shot: list[Path]) -> None:
        """From now on, keep room for a shot somewhat larger than this one."""
        self._room_bytes = max(self._room_bytes, sum(path.stat().st_size for path in shot) * 5 // 4)

    def save(self, name: str, data: bytes | memoryview) -> Path:
        """Write a file and sync it. Its name begins with its time of arrival."""
        path = self._folder / f"{time.time_ns()}-{Path(name).name}"
        try:
            write_durably(path, data)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            (self._folder / _RESERVE).unlink(missing_ok=True)
            write_durably(path, data)
        return path

    def close(self) -> None:
        """Give back the room that was set aside, and the lock."""
        (self._folder / _RESERVE).unlink(missing_ok=True)
        self._lock.lock.release()


def name_on_camera(path: Path) -> str:
    """The stem that a file of the inbox had before it was saved."""
    return path.stem.partition("-")[2]


def waiting_in(folder: Path) -> list[Path]:
    """The files of an inbox, in the order of their arrival."""
    return sorted(path for path in folder.glob("*") if path.name[0] != ".")
