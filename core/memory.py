"""Telling a lack of memory from a damaged file. Each library reports it in its own way.

A lack of memory always ends as `MemoryError`. That is no `TwinshotError`, so no batch skips the file and goes on.
"""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from twinshot.core.errors import TwinshotError

OUT_OF_MEMORY = (
    "Memory ran out. The files are not at fault. Free some memory, or use fewer --workers, and run it again."
)

# OpenCV, LibRaw, libpng, libjpeg, zlib, PyTorch, Python's threads and the loader of shared libraries.
_WORDS = re.compile(
    r"out.?of.?memory|[iu]nsufficient.?memory|not enough memory|(can't|cannot|could not|failed to|unable to) allocate"
    r"|memory allocation (failed|error)|bad.alloc|MEM_ERROR|Error -4 while|can't start new thread"
    r"|failed to map segment",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error`, or the error that caused it, says that memory ran out."""
    if isinstance(error, MemoryError):
        return True
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOMEM
    # Our own messages quote file names, which can hold any words.
    if not isinstance(error, TwinshotError) and _WORDS.search(f"{type(error).__name__} {error}"):
        return True
    return error.__cause__ is not None and is_out_of_memory(error.__cause__)


def raise_if_out_of_memory(error: BaseException) -> None:
    """Raise `MemoryError` if `error` says that memory ran out. Call it first in every broad `except`."""
    if is_out_of_memory(error):
        raise MemoryError(OUT_OF_MEMORY) from error


@contextmanager
def reporting_lack_of_memory() -> Iterator[None]:
    """Turn any library's lack of memory into `MemoryError(OUT_OF_MEMORY)`. It is also a decorator."""
    try:
        yield
    except Exception as error:
        raise_if_out_of_memory(error)
        raise


def require_memory(size_bytes: int) -> None:
    """Raise `MemoryError` unless so many bytes can be had now. For decoders that fail without saying why."""
    import numpy as np

    with reporting_lack_of_memory():
        np.empty(size_bytes, np.uint8)
