"""Installs every top-level package as a subpackage of twinshot. pyproject.toml has the other settings.

A bare `dataset` package would collide with the dataset.py of most training repositories.
"""

from setuptools import find_packages, setup

found = find_packages(exclude=["twinshot", "twinshot.*"])
folders = {f"twinshot.{name}": name for name in found if "." not in name}
setup(
    packages=sorted({*find_packages(include=["twinshot", "twinshot.*"]), *(f"twinshot.{name}" for name in found)}),
    package_dir={"twinshot": "twinshot", **folders},
)
