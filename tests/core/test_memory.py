"""A lack of memory stops the run, and is never a damaged file."""

import errno
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image

from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.core.errors import UnreadableError
from twinshot.core.memory import is_out_of_memory
from twinshot.core.stacks import write_stack
from twinshot.core.workers import parallel_map, usable_cores

# Opens each file under a rising limit on the address space, until it fits.
SQUEEZED = """
import resource, sys
from pathlib import Path
import psutil
from twinshot.calibration.loading import open_frame
from twinshot.core.memory import reporting_lack_of_memory
from twinshot.core.stacks import forget_stacks
_, hard = resource.getrlimit(resource.RLIMIT_AS)
for path in map(Path, sys.argv[1:]):
    open_frame(path)
    for stops in range(99):
        forget_stacks()
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 + 3 * stops) * 2**20, hard))
        try:
            with reporting_lack_of_memory():
                open_frame(path)
            break
        except MemoryError:
            pass
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    print(stops)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_no_reader_blames_the_file_under_a_real_limit(tmp_path):
    pixels = np.zeros((1500, 2000, 3), np.uint8)
    for name in ("a.png", "a.jpg", "a.bmp", "a.webp"):
        Image.fromarray(pixels).save(tmp_path / name, progressive=True, method=0)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="zlib")
    Sensor().write_dng(tmp_path / "a.dng", np.full((1500, 2000), 900, np.uint16))
    files = [*tmp_path.iterdir(), tmp_path / "a.mat/1"]
    write_stack(tmp_path / "a.mat", "results", pixels[None])
    # Without this, freed blocks stay with the process and the limit is never met.
    command = ["env", "MALLOC_MMAP_THRESHOLD_=65536", sys.executable, "-c", SQUEEZED, *files]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert [0 < int(stops) < 98 for stops in run.stdout.split()] == [True] * len(files)


def test_each_librarys_way_of_saying_so(tmp_path):
    with pytest.raises(cv2.error) as opencv:
        cv2.resize(np.zeros((1, 1, 4)), (2**24, 2**24))
    said = [opencv.value, rawpy.LibRawUnsufficientMemoryError(b""), OSError(errno.ENOMEM, "")]
    assert all(map(is_out_of_memory, said))
    named = tmp_path / "out of memory.png"
    assert not any(map(is_out_of_memory, [UnreadableError(named, "it is empty"), OSError(errno.ENOENT, "", named)]))


def test_a_thread_that_cannot_start():
    before = threading.stack_size(2**50)
    try:
        with pytest.raises(MemoryError, match="Memory ran out"):
            list(parallel_map(abs, [1, 2], workers=2))
    finally:
        threading.stack_size(before)


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_share_limits_the_cores(tmp_path, files, limit):
    free = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == (limit or free)
