"""Whatever goes wrong, the originals and a good release survive, and running again gives the undisturbed result."""

import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
import zlib

import psutil
import pytest

import twinshot
from twinshot.core.errors import TwinshotError

from kills import released
from made_card import write_card
from support import REPOSITORY, manifest, scene, write_pair, write_pairs

TWINSHOT = [sys.executable, "-m", "twinshot"]


def test_a_build_killed_at_50_random_moments(tmp_path):
    subprocess.run([sys.executable, REPOSITORY / "tests/kills.py", tmp_path, "50"], check=True)


def test_a_full_disk(source, small_disk, tmp_path, cli):
    out, ballast = small_disk / "release", small_disk / "ballast"
    cli("build", source, out, "--no-baseline")
    good = released(out)
    expected = shutil.copytree(out, tmp_path / "release")
    cli("build", source, expected, "--no-baseline", "--set", "image.bits=16")
    for room in (0, 500_000, 3_000_000):
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
        assert (
            "Free some space" in cli("build", source, out, "--no-baseline", "--set", "image.bits=16", status=1).stderr
        )
        assert released(out) == good
        ballast.unlink()
    cli("build", source, out, "--no-baseline", "--set", "image.bits=16")
    assert released(out) == released(expected)


@pytest.mark.parametrize("harm", ["removed", "changed"])
def test_a_source_that_changes_in_mid_run_stops_the_build(source, release, harm):
    good, victim = released(release), source / "05_hazy.png"
    original = victim.read_bytes()

    def interfere(stage, done, total):
        if (stage, done) == ("Checking pairs", 0):
            victim.unlink() if harm == "removed" else shutil.copy(source / "04_hazy.png", victim)

    with pytest.raises(TwinshotError, match=r"05_hazy\.png (disappeared|changed) while"):
        twinshot.build(source, release, baseline=False, progress=interfere)
    assert released(release) == good
    victim.write_bytes(original)
    twinshot.build(source, release, baseline=False)
    assert released(release) == good


def test_an_update_that_fails_its_verdict_leaves_the_passed_release(tmp_path):
    source, out = write_pairs(tmp_path / "source", range(1, 7)), tmp_path / "out"
    assert twinshot.build(source, out, recipe=twinshot.load_recipe(changes={"baseline.steps": 60})).verdict == "passed"
    good = released(out)
    blind = twinshot.load_recipe(changes={"baseline.steps": 10, "checks.identical_db": 200})
    for seed in range(2, 7):
        write_pair(source, f"{seed:02}", scene(seed), scene(seed))
    failed = twinshot.build(source, out, recipe=blind)
    assert failed.verdict == "failed" and failed.report.is_file() and "still holds" in failed.remarks[-1]
    assert released(out) == good and twinshot.verify(out).ok


def test_a_file_that_crashes_libraw_is_left_out_by_the_next_run(tmp_path):
    """No such file is at hand, so a hook makes every process die as LibRaw unpacks one."""
    write_card(tmp_path / "card", scenes=4, size=(400, 300))
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, rawpy\n"
        "class Crashing(rawpy.RawPy):\n"
        "    def open_file(self, path):\n"
        "        super().open_file(path)\n"
        "        path.endswith('DSC00004.DNG') and ctypes.string_at(0)\n"
        "rawpy.RawPy = Crashing\n"
    )
    command = [*TWINSHOT, "build", tmp_path / "card", tmp_path / "out", "--no-baseline"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
    first = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert first.returncode == 1 and "DSC00004.DNG" in first.stderr
    again = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert again.returncode == 0 and "DSC00004.DNG: LibRaw crashes on it" in again.stdout
    assert len(manifest(tmp_path / "out")) == 3
    assert subprocess.run(command, env=environment | {"PYTHONPATH": ""}, capture_output=True).returncode == 0
    assert len(manifest(tmp_path / "out")) == 4


@pytest.mark.parametrize("job", ["build", "capture"])
def test_ctrl_c_ends_the_job_and_every_process_of_it(source, tmp_path, job):
    (tmp_path / "plan.toml").write_text("[[scenes]]")
    arguments, cue = {
        "build": (["build", source, tmp_path / "out", "--set", "baseline.steps=1000000"], "Training"),
        "capture": (
            ["capture", "field", tmp_path / "out", "--camera", "sim", "--plan", tmp_path / "plan.toml"],
            "The haze is building.",
        ),
    }[job]
    with psutil.Popen([*TWINSHOT, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        next(line for line in run.stdout if cue in line)
        processes = [run, *run.children(recursive=True)]
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stdout.read() and run.wait() == 1
    assert len(processes) == {"build": 1, "capture": 3}[job] and not psutil.wait_procs(processes, timeout=10)[1]


def test_input_past_a_limit_is_refused_under_a_memory_cap(source, tmp_path):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBB3x", 60_000, 60_000, 8, 2))
    rest = chunk(b"IDAT", zlib.compress(bytes(10**7))) + chunk(b"IEND", b"")
    (tmp_path / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + rest)
    (tmp_path / "long.csv").write_text("input,target\n" + "a.png,b.png\n" * 200_000)
    with (tmp_path / "vast.toml").open("wb") as file:
        file.truncate(8 * 2**30)
    for arguments, limit in (
        (["chart", tmp_path / "vast.png"], "250 megapixels"),
        (["qa", tmp_path / "long.csv", tmp_path / "qa"], "100,000 rows"),
        (["recipe", "--recipe", tmp_path / "vast.toml"], "100 MB"),
    ):
        refused = subprocess.run(
            [*TWINSHOT, *arguments],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
        )
        assert refused.returncode == 1 and limit in refused.stderr, refused.stderr
