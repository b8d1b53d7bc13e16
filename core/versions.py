"""The versions that decide what a release's pixels are."""

import hashlib
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

_LIBRARIES = ("twinshot", "numba", "numpy", "rawpy", "torch", "zlib-ng")


@cache
def library_versions() -> dict[str, str]:
    """By name, for release.json."""
    import cv2

    # OpenCV comes in several distributions, so it is asked itself.
    return {name: version(name) for name in _LIBRARIES} | {"opencv": cv2.__version__}


@cache
def code_digest() -> str:
    """Changes with the libraries and with twinshot's own code, which between releases its version does not.

    It imports none of them, so that an unchanged build can tell at once that it has nothing to do.
    """
    digest = hashlib.sha256(repr([version(name) for name in _LIBRARIES]).encode())
    opencv = find_spec("cv2")
    paths = list(Path(str(opencv and opencv.origin)).parent.glob("version.py"))
    for package in ("core", "calibration", "baseline", "dataset"):
        files = Path(import_module(f"twinshot.{package}").__path__[0]).rglob("*.*")
        paths += sorted(path for path in files if path.parent.name != "__pycache__")
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def key_of(*parts: object) -> str:
    """A name for what this code makes of `parts`."""
    return hashlib.sha256(repr((parts, code_digest())).encode()).hexdigest()[:32]
