"""The API for scoring results and running a challenge."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Progress, Runner, silent

if TYPE_CHECKING:
    import numpy as np

    from twinshot.challenge.board.leaderboard import Leaderboard
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.scoring import Scores
    from twinshot.challenge.study.opinions import Opinions
    from twinshot.challenge.study.store import Mode


def score(
    results: str | Path,
    targets: str | Path,
    *,
    measures: Measures | None = None,
    ma: str | Path | None = None,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score a folder, zip file or .mat file of results. With any problem there is no score, and the error lists all."""
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.scoring import score_submission
    from twinshot.challenge.targets import Scope

    scope, runner = Scope(split, track, all_inputs), Runner(workers, progress)
    return score_submission(
        Path(results), Path(targets), scope, measures or Measures(), Path(ma) if ma else None, runner
    )


def leaderboard(
    submissions: str | Path,
    targets: str | Path,
    out: str | Path,
    *,
    rank_by: str = "psnr,ssim",
    unranked: Sequence[str] = (),
    study: str | Path | None = None,
    baseline: bool = True,
    measures: Measures | None = None,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Leaderboard:
    """Score and rank a folder or table of submissions, and write the leaderboard to `out` as HTML, CSV and LaTeX."""
    from twinshot.challenge.board.leaderboard import make_leaderboard
    from twinshot.challenge.board.pages import refuse_if_foreign, write_pages
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.targets import Scope

    refuse_if_foreign(Path(out))
    board = make_leaderboard(
        Path(submissions),
        Path(targets),
        Scope(split, track, all_inputs),
        measures or Measures(),
        Runner(workers, progress),
        rank_by=rank_by,
        unranked=unranked,
        study=Path(study) if study else None,
        restore=_restore if baseline else None,
    )
    write_pages(board, Path(out))
    return board


@contextmanager
def study(
    submissions: str | Path,
    targets: str | Path,
    out: str | Path,
    *,
    mode: Mode = "rating",
    trials: int = 150,
    pictures: int | None = None,
    baseline: bool = True,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    host: str = "127.0.0.1",
    port: int = 0,
    progress: Progress = silent,
) -> Iterator[str]:
    """Serve a blind viewer study while the `with` block lasts, and yield its address. The votes are kept in `out`."""
    from twinshot.challenge.study.app import make_app
    from twinshot.challenge.study.preparation import prepare_study
    from twinshot.challenge.targets import Scope
    from twinshot.core.server import serving

    if trials < 1 or (pictures is not None and pictures < 1):
        raise TwinshotError("A study needs at least one trial and one picture.")
    scope, runner, restore = Scope(split, track, all_inputs), Runner(progress=progress), _restore if baseline else None
    store = prepare_study(Path(submissions), Path(targets), Path(out), scope, mode, pictures, restore, runner)
    with serving(make_app(store, trials), host, port) as address:
        yield address


def opinions(study: str | Path) -> Opinions:
    """The scores that follow from a study's votes so far."""
    from twinshot.challenge.study.opinions import read_opinions

    return read_opinions(Path(study))


def _restore(weights: Path, pixels: np.ndarray) -> np.ndarray:
    from twinshot.baselines import restore

    return restore(weights, pixels)
