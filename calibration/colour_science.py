"""Importing colour-science, which takes about a second, without its side effects on the user's program."""

import atexit
import sys
import threading
import warnings
from types import ModuleType

import numpy as np

_importing = threading.Lock()


def import_colour(name: str = "colour") -> ModuleType:
    """colour-science, or a module `name` that is built on it. Call this only where the module is needed."""
    with _importing:
        if name not in sys.modules:
            warnings.filterwarnings("ignore", message=".*related API features are not available")
            atexit.register(_release_openimageio)
        with np.printoptions():  # The import changes how NumPy prints.
            __import__(name)
    return sys.modules[name]


def _release_openimageio() -> None:
    """colour-science loads OpenImageIO. PyTorch keeps modules alive at exit, which OpenImageIO reports as leaks."""
    for name, module in list(sys.modules.items()):
        if module and name.startswith(("OpenImageIO", "colour.io.image")):
            vars(module).get("MAPPING_BIT_DEPTH", {}).clear()
            vars(module).clear()
