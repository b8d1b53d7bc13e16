import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import settings
from playwright.sync_api import sync_playwright

import twinshot
from twinshot.cli import main

from support import write_pairs

# colour-science loads OpenImageIO if it can, which beside PyTorch prints leak warnings at exit.
sys.modules.setdefault("OpenImageIO", None)
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def cli():
    """Runs a command and checks its exit status. Any exception that would be a traceback fails the test."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def source(tmp_path):
    """Five sound made-up pairs."""
    return write_pairs(tmp_path / "source", range(1, 6))


@pytest.fixture(scope="session")
def _built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    twinshot.build(write_pairs(folder / "source", range(1, 6)), folder / "release", baseline=False)
    return folder / "release"


@pytest.fixture
def release(_built, tmp_path):
    """A release of the pairs in `source`, which the test may change."""
    return shutil.copytree(_built, tmp_path / "release")


@pytest.fixture(autouse=True, scope="session")
def _own_settings(tmp_path_factory):
    """libgphoto2 writes an identity into the user's settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 160 MB."""
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
