"""The versions that decide what a release's pixels are."""

from functools import cache
from importlib.metadata import version

_LIBRARIES = ("twinshot", "numba", "numpy", "opencv-python", "rawpy", "torch", "zlib-ng")


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
