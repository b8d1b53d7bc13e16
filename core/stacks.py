"""Pictures stacked in a MATLAB file, N×H×W×3, as the UDC challenge stores them.

The frames have no names, so frame N (from 1) of `FILE.mat` goes by the path `FILE.mat/N`.
"""

import math
import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from twinshot.core.errors import UnreadableError
from twinshot.core.memory import raise_if_out_of_memory

MAX_STACK_BYTES = 2**31 - 2**10
"""What MATLAB allows one variable of a Level 5 file."""

_SAVE_AGAIN = "Save one uint8 or uint16 array of N×H×W×3 with scipy.io.savemat, or with MATLAB's save -v7."
_HEADER = b"MATLAB 5.0 MAT-file, written by twinshot".ljust(116)
_loading = threading.Lock()


@dataclass(frozen=True)
class Stack:
    """What the headers of a MATLAB file say about its array of pictures."""

    path: Path
    variable: str
    count: int
    size: tuple[int, int]
    """Width and height."""
    bits: int = 8

    @property
    def frames(self) -> list[Path]:
        """The path of each frame."""
        return [self.path / str(number) for number in range(1, self.count + 1)]


def is_stack(path: Path) -> bool:
    """Whether the suffix is that of a MATLAB file."""
    return path.suffix.lower() == ".mat"


def is_frame(path: Path) -> bool:
    """Whether the path is `FILE.mat/N`, and that file exists."""
    return is_stack(path.parent) and path.name.isdecimal() and path.parent.is_file()


def open_stack(path: Path) -> Stack:
    """Reads only the headers. Raises `UnreadableError`."""
    from scipy.io import whosmat

    try:
        variables = whosmat(str(path), appendmat=False)
    except NotImplementedError as error:
        raise UnreadableError(path, "it is a MATLAB 7.3 file", _SAVE_AGAIN) from error
    except Exception as error:  # The reader fails in many ways on a damaged file.
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it is damaged, or not a MATLAB file ({error})", _SAVE_AGAIN) from error
    stacks = [(name, shape, kind) for name, shape, kind in variables if len(shape) == 4 and shape[3] == 3]
    stacks = [stack for stack in stacks if stack[0] == "results"] or stacks
    if len(stacks) != 1 or stacks[0][2] not in ("uint8", "uint16") or min(stacks[0][1]) < 1:
        found = ", ".join(f"`{name}` ({kind}, {'×'.join(map(str, shape))})" for name, shape, kind in variables[:5])
        raise UnreadableError(path, f"it holds {found or 'nothing'}", _SAVE_AGAIN)
    ((name, shape, kind),) = stacks
    if math.prod(shape) * np.dtype(kind).itemsize > MAX_STACK_BYTES:
        raise UnreadableError(path, "its array is over the limit of 2 GiB", "Give the pictures as PNG files.")
    return Stack(path, name, shape[0], (shape[2], shape[1]), 8 * np.dtype(kind).itemsize)


def read_frame(path: Path) -> np.ndarray:
    """Pixels, from a path for which `is_frame` holds."""
    state = path.parent.stat()
    try:
        with _loading:
            pictures = _load(path.parent, state.st_mtime_ns, state.st_size)
    except UnreadableError as error:
        raise UnreadableError(path, error.explanation.removesuffix(f". {_SAVE_AGAIN}"), _SAVE_AGAIN) from error
    if not 1 <= int(path.name) <= len(pictures):
        raise UnreadableError(path, f"the file has {len(pictures)} frames", "Count them from 1.")
    return np.stack([pictures[int(path.name) - 1, :, :, channel].copy("F") for channel in range(3)], axis=-1).copy("C")


def forget_stacks() -> None:
    """Give back the memory of the files last read."""
    _load.cache_clear()


def write_stack(path: Path, variable: str, pictures: np.ndarray) -> None:
    """Write (count, height, width, 3) `pictures` as a Level 5 file, with the same bytes each time."""
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(file, {variable: pictures})
        # SciPy's own header holds the time, which would make each export differ.
        file.seek(0)
        file.write(_HEADER)


# MATLAB interleaves the frames, so a file is read whole. Four are the inputs and targets of two tracks.
@lru_cache(maxsize=4)
def _load(path: Path, modified_ns: int, size: int) -> np.ndarray:
    from scipy.io import loadmat

    variable = open_stack(path).variable
    try:
        return loadmat(str(path), appendmat=False, variable_names=[variable], mat_dtype=True)[variable]
    except Exception as error:
        raise_if_out_of_memory(error)
        raise UnreadableError(path, f"it is cut off or damaged ({error})", _SAVE_AGAIN) from error
