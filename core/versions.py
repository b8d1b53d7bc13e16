"""The versions that decide what a release's pixels are."""

from functools import cache
from importlib.metadata import version

import cv2

_LIBRARIES = ("twinshot", "numba", "numpy", "rawpy", "torch", "zlib-ng")


@cache
def library_versions() -> dict[str, str]:
    # OpenCV comes in several distributions, so it is asked itself.
    return {name: version(name) for name in _LIBRARIES} | {"opencv": cv2.__version__}
