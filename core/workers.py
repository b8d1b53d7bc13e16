"""Threads over kernels that release the GIL. They work from a notebook and need no `__main__` guard."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker holds whole frames, so more workers than this cost memory without outrunning the disk.
MAX_DEFAULT_WORKERS = 8
_thread = threading.local()


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_WORKERS)


def _become_worker() -> None:
    _thread.is_worker = True


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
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
