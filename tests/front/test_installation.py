"""The package as users get it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import twinshot

from support import REPOSITORY

PACKAGES = ("twinshot", "core", "calibration", "dataset", "baseline", "challenge", "acquisition")
INSTALL = sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")

    def ignored(folder, names):
        return [name for name in names if name == "__pycache__" or Path(folder, name).is_symlink()]

    for package in PACKAGES:
        shutil.copytree(REPOSITORY / package, copy / package, ignore=ignored)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"],
    ):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_builds_beside_a_users_own_dataset_py(checkout, source, tmp_path, route):
    tracked = {
        "twinshot/" + name.removeprefix("twinshot/") for name in run("git", "ls-files", *PACKAGES, cwd=checkout).split()
    }
    origin = f"git+{checkout.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, checkout)
        (origin,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(origin) as wheel:
            assert tracked <= set(wheel.namelist())
    run(*INSTALL, tmp_path / "site", origin)
    assert [name for name in tracked if not (tmp_path / "site" / name).is_file()] == []
    for name in ("dataset", "core", "baseline"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    # A script with no __main__ guard, as a notebook is.
    (tmp_path / "script.py").write_text(
        "import twinshot, twinshot.dataset\n"
        "print(twinshot.dataset.__file__, twinshot.build('source', 'out', baseline=False).verdict)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert run(sys.executable, "script.py", cwd=tmp_path, env=environment).split() == [
        str(tmp_path / "site/twinshot/dataset/__init__.py"),
        "unvalidated",
    ]
    assert "intact" in run(tmp_path / "site/bin/twinshot", "verify", "out", cwd=tmp_path, env=environment)


def test_help_imports_nothing_heavy():
    loaded = run(sys.executable, "-c", "import sys, twinshot.cli; print(*sys.modules)").split()
    assert not {"numpy", "cv2", "numba", "torch", "pandas", "rich"} & set(loaded)


def test_every_public_name_loads_and_is_documented():
    manual = (REPOSITORY / "docs/api.md").read_text()
    for name in twinshot.__all__:
        assert getattr(twinshot, name).__doc__ or name == "Recipe"
        assert f"`{name}" in manual


def test_wrong_usage_exits_with_2(cli):
    cli("build", "only-one", status=2)
    cli("recipe", "--set", "bits", status=2)


def test_kernels_are_cached_for_the_user_where_the_installation_is_read_only(checkout, small_disk, tmp_path):
    run(*INSTALL, small_disk, checkout)
    run("mount", "-o", "remount,ro", small_disk)
    script = (
        "import numpy; from twinshot.core import transfer\n"
        "transfer.encode(numpy.zeros((3, 2, 2), 'uint16'), 8, 'srgb')\n"
        "print(transfer.__file__, len(transfer._interleave.stats.cache_hits))"
    )
    for cache, hits in ((tmp_path / "cache", "0"), (tmp_path / "cache", "1"), (small_disk / "cache", "0")):
        environment = os.environ | {"PYTHONPATH": str(small_disk), "XDG_CACHE_HOME": str(cache)}
        said = run(sys.executable, "-c", script, cwd=tmp_path, env=environment).split()
        assert said == [str(small_disk / "twinshot/core/transfer.py"), hits]
