"""Running a job's tasks on a Dask cluster whose workers see the same files."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from twinshot.core.errors import TwinshotError
from twinshot.core.versions import code_digest
from twinshot.core.workers import Item, Result, as_worker

_CONNECT_S, _FIRST_WORKER_S = 10, 120
_AHEAD = 8  # Tasks for each of the cluster's threads.


class Cluster:
    """A Dask cluster that runs tasks."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """As `parallel_map`. The scheduler gives a dead worker's tasks to the others."""
        from distributed import KilledWorker

        # Sent once, as a task's result, which unlike scattered data survives the worker that holds it.
        shared = self._client.submit(_Checked, function, code_digest(), pure=False)
        ahead = _AHEAD * max(sum(self._client.nthreads().values()), 8)
        pending: deque[Any] = deque()
        try:
            for item in items:
                pending.append(self._client.submit(as_worker, shared, item, pure=False))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except KilledWorker as error:
            raise TwinshotError(
                "One task has killed several workers. Give them more memory, and run the same command again."
            ) from error
        except ModuleNotFoundError as error:
            raise TwinshotError(f"A worker lacks {error.name}. Install the same twinshot on every worker.") from error


class _Checked:
    """Any worker may be handed the function, so each makes sure that it would give the same result."""

    def __init__(self, function: Callable[[Any], Any], digest: str) -> None:
        self._function, self._digest = function, digest

    def __call__(self, item: Any) -> Any:
        if code_digest() != self._digest:
            raise TwinshotError("A worker has another version of twinshot or its libraries. Install the same on all.")
        return self._function(item)


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """The cluster at a scheduler's address, or `None` without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise TwinshotError("--scheduler needs Dask: pip install '.[cluster]' in twinshot's folder.") from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TwinshotError(f"No Dask scheduler answers at {address}. Give its address as tcp://HOST:PORT.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError as error:
            raise TwinshotError(f"The scheduler at {address} has no worker. Start some with `dask worker`.") from error
        yield Cluster(client)
