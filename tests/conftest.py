import shutil

import pytest
from click.testing import CliRunner
from hypothesis import settings

import twinshot
from twinshot.cli import main

from support import write_pairs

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
