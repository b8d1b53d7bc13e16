"""EXR, JPEG XL and PPM files, read by OpenImageIO in child processes.

Loaded beside PyTorch, the library prints hundreds of warnings at exit.
"""

import atexit
import os
import signal
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from twinshot.core.child import Child, ChildDiedError
from twinshot.core.memory import OUT_OF_MEMORY

# By process, since a forked data loader must not share its parent's pipes.
_idle: dict[int, list[Child]] = defaultdict(list)


@dataclass(frozen=True)
class Contents:
    """A file's first picture, as OpenImageIO reports it."""

    size: tuple[int, int]
    channels: tuple[str, ...]
    attributes: dict[str, Any]
    samples: np.ndarray | None
    """(height, width, at most 4), with whole numbers scaled to the range of their type."""


def read_contents(data: bytes, suffix: str, *, decode: bool) -> Contents:
    """From a file's bytes. Without `decode`, only its header is read. Raises `ValueError` for a damaged file."""
    idle = _idle[os.getpid()]
    try:
        child = idle.pop()
    except IndexError:
        child = Child(f"{__name__}:_Reader")
    try:
        outcome = child.read(data, suffix, decode)
    except BaseException as error:
        child.close()
        if isinstance(error, ChildDiedError) and os.name == "posix" and error.status == -signal.SIGKILL:
            raise MemoryError(OUT_OF_MEMORY) from error
        if isinstance(error, ChildDiedError):
            raise ValueError(f"OpenImageIO crashes on it: {error.lines[-1]}") from None
        raise
    idle.append(child)
    if isinstance(outcome, str):
        raise ValueError(outcome)
    return outcome


@atexit.register
def _close_children() -> None:
    for child in _idle.pop(os.getpid(), []):
        child.close()


class _Reader:
    def __init__(self) -> None:
        import OpenImageIO

        self._library: Any = OpenImageIO
        OpenImageIO.attribute("try_all_readers", 0)

    def read(self, data: bytes, suffix: str, decode: bool) -> Contents | str:
        # The library reads only from a path, and an entrant's file comes from a ZIP archive.
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"picture{suffix}")).write_bytes(data)
            if (file := self._library.ImageInput.open(str(path))) is None:
                return str(self._library.geterror()).partition("\n")[0].replace(str(path), "the file")
            try:
                spec = file.spec()
                samples = file.read_image(0, 0, 0, min(spec.nchannels, 4), spec.format) if decode else None
                if decode and samples is None:
                    return str(file.geterror()).partition("\n")[0].replace(str(path), "the file")
            finally:
                file.close()
        attributes = {name: spec.getattribute(name) for name in ("ICCProfile", "CICP", "chromaticities", "Orientation")}
        return Contents((spec.width, spec.height), tuple(spec.channelnames), attributes, samples)

    def close(self) -> None:
        pass
