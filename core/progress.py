"""How long jobs tell their caller where they are."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from twinshot.core.workers import Item, Result, parallel_map

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


@dataclass(frozen=True)
class Runner:
    """Runs the stages of one job on its workers, and reports them."""

    workers: int | None = None
    progress: Progress = silent

    def map(self, stage: str, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if items:
            self.progress(stage, 0, len(items))
        for done, result in enumerate(parallel_map(function, items, self.workers), 1):
            self.progress(stage, done, len(items))
            yield result
