"""Threads over kernels that release the GIL. They work from a notebook and need no `__main__` guard."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

from twinshot.core.memory import reporting_lack_of_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

# Python's share of the work does not run in parallel, so further threads gain nothing.
_MAX_WORKERS = 16
_WORKER_BYTES = 600e6  # For frames of 20 MP.
_CGROUP = Path("/sys/fs/cgroup")
_thread = threading.local()


@cache
def default_workers() -> int:
    """As many as the cores that this process may use, and the memory, allow."""
    import psutil

    memory = min([psutil.virtual_memory().available, *_limits(_CGROUP, "memory.max", "memory/memory.limit_in_bytes")])
    return int(max(min(usable_cores(), memory // _WORKER_BYTES, _MAX_WORKERS), 1))


def usable_cores(cgroup: Path = _CGROUP) -> int:
    """The cores that this process may run on, or fewer if its container has a smaller share of processor time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = _limits(cgroup, "cpu.max") or _limits(cgroup, "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    # Without a limit, the quota is "max" or -1 and only the period is a number.
    return min(cores, math.ceil(share[0] / share[1])) if len(share) == 2 else cores


def _limits(cgroup: Path, *names: str) -> list[int]:
    words = (word for name in names if (cgroup / name).is_file() for word in (cgroup / name).read_text().split())
    return [int(word) for word in words if word.isdigit()]


def _become_worker() -> None:
    _thread.is_worker = True


def as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    """On a thread of another pool's, such as a cluster's."""
    if not getattr(_thread, "is_worker", False):
        _become_worker()
        single_threaded_blas()
    return function(item)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, running only a few items ahead of the reader.

    A call from inside a worker runs on that worker: a batch is threaded over its pictures, a single picture over
    its strips, and never both.
    """
    items = list(items)
    if getattr(_thread, "is_worker", False) or (len(items) < 2 and workers is None):
        yield from map(function, items)
        return
    workers = workers or default_workers()
    pool = ThreadPoolExecutor(workers, initializer=_become_worker)
    pending: deque[Future[Result]] = deque()
    try:
        with reporting_lack_of_memory():
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 4 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `function` on every item, for its effect."""
    deque(parallel_map(function, items), maxlen=0)


def single_threaded_blas() -> threadpool_limits:
    """A context for batches: BLAS's idle threads spin, which takes cores from the workers."""
    return threadpool_limits(1, user_api="blas")


def strips(height: int, rows: int = 128) -> list[range]:
    """Bands of rows small enough to stay in the processor's cache."""
    return [range(top, min(top + rows, height)) for top in range(0, height, rows)]
