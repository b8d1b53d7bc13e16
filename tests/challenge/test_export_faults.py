"""An export appears whole or not at all, and costs nobody a file."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import pytest
from filelock import FileLock

import twinshot

from support import REPOSITORY, snapshot

# Forks for each run, to pay for the imports once. The child kills itself at its Nth operation on a file.
KILLER = """
import itertools, os, signal, sys
import twinshot, twinshot.dataset.exports.export
release, out, layout = sys.argv[1:]
twinshot.export(release, out, format=layout)
for line in sys.stdin:
    if not (child := os.fork()):
        steps = itertools.count(1)
        def step(event, arguments):
            if event.startswith(("open", "os.", "shutil.")) and next(steps) == int(line):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(step)
        twinshot.export(release, out, format=layout, phase="final")
        print(next(steps), end=" ", flush=True)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def contents(path):
    return snapshot(path) if path.is_dir() else path.read_bytes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("layout", "name", "kills"), [("folders", "out", 50), ("basicsr", "out.zip", 10)])
def test_killed_at_random_moments(tmp_path_factory, tmp_path, layout, name, kills):
    shutil.unpack_archive(REPOSITORY / "tests/data/release-format-1.zip", small := tmp_path_factory.mktemp("small"))
    original, out = snapshot(small), tmp_path / name
    twinshot.export(small, out, format=layout)
    earlier = contents(out)
    command = [sys.executable, "-c", KILLER, small, out, layout]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:

        def run(moment):
            print(moment, file=killer.stdin, flush=True)
            return [int(word) for word in killer.stdout.readline().split()]

        steps, _ = run(0)
        undisturbed, outcomes = contents(out), set()
        twinshot.export(small, out, format=layout)
        # The last steps are those that swap the two exports.
        for moment in [*random.Random(0).sample(range(1, steps - 1), kills - 5), *range(steps - 45, steps - 5, 8)]:
            assert run(moment) == [-signal.SIGKILL]
            assert not out.exists() or contents(out) in (earlier, undisturbed)
            outcomes.add(out.exists() and contents(out) == undisturbed)
            twinshot.export(small, out, format=layout)
            assert contents(out) == earlier
            assert [path.name for path in tmp_path.iterdir()] == [name]
    assert outcomes >= ({False} if name.endswith(".zip") else {False, True})
    assert snapshot(small) == original


def test_an_export_killed_between_its_two_renames_comes_back(haze, tmp_path):
    twinshot.export(haze, out := tmp_path / "out")
    earlier = snapshot(out)
    (tmp_path / ".out.exporting").mkdir()
    out.rename(tmp_path / ".out.exporting/old")
    release = shutil.copytree(haze, tmp_path / "release")
    (release / "train/input/01.png").unlink()
    with pytest.raises(twinshot.TwinshotError, match="missing"):
        twinshot.export(release, out)
    assert snapshot(out) == earlier


@contextmanager
def no_room_beyond(size):
    """The system itself then fails the write, inside whichever library makes it."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("layout", "storage", "name", "room"),
    [
        ("folders", "png", "out", 20_000),
        ("udc", "png", "out", 300_000),
        ("basicsr", "lmdb", "out", 300_000),
        ("huggingface", "parquet", "out", 300_000),
        ("nh-haze", "png", "out.zip", 300_000),
    ],
)
def test_a_write_that_fails_leaves_the_earlier_export(haze, tmp_path, cli, layout, storage, name, room):
    cli("export", haze, out := tmp_path / name, "--format", layout)
    earlier = contents(out)
    options = ["--format", layout, "--phase", "final", "--storage", storage]
    with no_room_beyond(room):
        assert "Error:" in cli("export", haze, out, *options, status=1).stderr
    assert contents(out) == earlier
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["notes.txt", "README.md", ".git/config"])
def test_a_users_files_are_not_replaced(haze, tmp_path, cli, name):
    cli("export", haze, out := tmp_path / "out")
    (out / name).parent.mkdir(exist_ok=True)
    (out / name).write_text("mine")
    assert name.split("/")[0] in cli("export", haze, out, status=1).stderr
    assert (out / name).read_text() == "mine"


def test_a_zip_file_that_the_user_has_added_to_is_not_replaced(haze, tmp_path, cli):
    cli("export", haze, out := tmp_path / "bundle.zip", "--format", "codabench")
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("pages/prizes.md", "mine")
    assert "pages/prizes.md" in cli("export", haze, out, "--format", "codabench", status=1).stderr
    assert zipfile.Path(out, "pages/prizes.md").read_text() == "mine"


@pytest.mark.parametrize("layout", ["nh-haze", "basicsr"])
def test_verify_checks_an_export(haze, tmp_path, layout):
    twinshot.export(haze, out := tmp_path / "out", format=layout)
    assert twinshot.verify(out).ok
    first, second, *_ = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.png"))
    (out / first).write_bytes(b"")
    (out / second).rename(out / "stray.png")
    found = twinshot.verify(out)
    assert (found.changed, found.missing, found.extra) == ([first], [second], ["stray.png"])
    (out / "SHA256SUMS").unlink()
    assert twinshot.verify(out).missing == ["SHA256SUMS"]


def test_other_places_that_are_refused(haze, release, tmp_path, cli):
    (tmp_path / "mine.zip").write_text("mine")
    assert "not an export" in cli("export", haze, tmp_path / "mine.zip", status=1).stderr
    assert "did not write" in cli("export", haze, release, status=1).stderr
    for out in (release, release / "public", tmp_path):
        assert "one inside the other" in cli("export", release, out, status=1).stderr
    with FileLock(tmp_path / ".out.exporting/lock"):
        assert "Another export" in cli("export", haze, tmp_path / "out", status=1).stderr
        assert (tmp_path / ".out.exporting/lock").exists()
    assert twinshot.verify(release).ok


def test_what_fits_no_matlab_file_is_refused(haze, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("twinshot.dataset.exports.udc.MAX_STACK_BYTES", 500_000)
    assert (
        "limit of 2 GiB" in cli("export", haze, tmp_path / "out", "--format", "udc", "--phase", "test", status=1).stderr
    )
