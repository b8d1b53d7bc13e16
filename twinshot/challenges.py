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
    from twinshot.challenge.pairs import Scope
    from twinshot.challenge.scoring import Scores
    from twinshot.challenge.study.opinions import Opinions
    from twinshot.challenge.study.store import Mode
    from twinshot.core.recipe import Encoding


class StudyAddress(str):
    """The address that viewers open."""

    organiser: str
    """The address of the page of progress, which viewers must not get."""
    remarks: list[str]
    """What the organiser should know, such as which entries were left out."""


def score(
    results: str | Path,
    targets: str | Path,
    *,
    measures: Measures | None = None,
    ma: str | Path | None = None,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    input: str | None = None,
    target: str | None = None,
    encoding: Encoding | None = None,
    source_bits: int | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score results against their targets. With any problem there is no score, and the error lists all problems.

    Args:
        results: A folder, a zip file, a .mat file or one picture.
        targets: A release or one of its splits, an export, a folder, a table of pairs, a .mat file or one picture.
        measures: The metrics, masks and border. The default is PSNR and Wang's SSIM over the whole picture.
        ma: A table of Ma scores, for the perceptual index.
        split: The split to score. The default is the one that the results name.
        track: The track to score. The default is those that the results name.
        all_inputs: Whether the export was made with `all_inputs`.
        input: With `target`, a pattern for the inputs in a folder of pairs, such as "lq/{id}_*.png".
        target: The pattern for the targets.
        encoding: "srgb" or "linear": that of the results, and of targets that declare none.
        source_bits: How many bits the 16-bit files use, such as 12.
        workers: The number of threads. The default is one for each core.
        progress: Called with a stage's name, the steps done and the steps in all.

    >>> scores = twinshot.score(release / "test/input", release)
    >>> sorted(scores.mean), list(scores.to_dataframe().columns)
    (['psnr', 'ssim'], ['id', 'file', 'scene', 'track', 'psnr', 'ssim'])
    """
    from twinshot.challenge.measuring import Measures
    from twinshot.challenge.scoring import score_submission

    scope, runner = _scope(split, track, all_inputs, input, target, encoding, source_bits), Runner(workers, progress)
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
    pictures: int | None = None,
    with_targets: bool = False,
    measures: Measures | None = None,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    input: str | None = None,
    target: str | None = None,
    encoding: Encoding | None = None,
    source_bits: int | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Leaderboard:
    """Score and rank submissions, and write the leaderboard as HTML, CSV, LaTeX and JSON, with a page of pictures.

    Args:
        submissions: A folder with a zip file, .mat file or subfolder for each entry, or a table of entries.
        targets: As for `score`, like `measures` and all the arguments after it.
        out: The folder to write to.
        rank_by: Metrics, or "study". After a comma comes what breaks ties; a plus takes the mean of the ranks.
        unranked: The entries to show without a place.
        study: The folder of a viewer study, whose scores are added.
        baseline: Whether to add a row for the release's baseline.
        pictures: For how many pairs to show the entries' pictures. The default is all, up to about 400 MB.
        with_targets: Whether the pictures include the hidden targets.

    >>> import shutil
    >>> _ = shutil.copytree(release / "test/input", "entries/lazy")
    >>> board = twinshot.leaderboard("entries", release, "board")
    >>> board.rows[0].name, board.rows[0].place, board.rows[0].flags
    ('lazy', 1, ['identical to Unprocessed input'])
    """
    from twinshot.challenge.board.folder import check_folder, write_folder
    from twinshot.challenge.board.gallery import GalleryOptions
    from twinshot.challenge.board.leaderboard import make_leaderboard
    from twinshot.challenge.measuring import Measures

    if pictures is not None and pictures < 0:
        raise TwinshotError("The number of pictures must be 0 or more.")
    check_folder(Path(out))
    runner = Runner(workers, progress)
    board, scored = make_leaderboard(
        Path(submissions),
        Path(targets),
        _scope(split, track, all_inputs, input, target, encoding, source_bits),
        measures or Measures(),
        runner,
        rank_by=rank_by,
        unranked=unranked,
        study=Path(study) if study else None,
        restore=_restore if baseline else None,
    )
    return write_folder(board, scored, Path(out), GalleryOptions(pictures, with_targets), runner)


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
    host: str = "127.0.0.1",
    port: int = 0,
    split: str | None = None,
    track: str | None = None,
    all_inputs: bool = False,
    input: str | None = None,
    target: str | None = None,
    encoding: Encoding | None = None,
    source_bits: int | None = None,
    progress: Progress = silent,
) -> Iterator[StudyAddress]:
    """Serve a blind viewer study while the `with` block lasts, and yield its address.

    Args:
        submissions: As for `leaderboard`. An entry with problems is left out, and the address's `remarks` say so.
        targets: As for `score`, like `split` and all the arguments after it.
        out: The folder that keeps the votes and the address. A study that is already there continues.
        mode: "rating" from 1 to 5, or "choice" of the better of two.
        trials: The most for one viewer, after the practice.
        pictures: How many of the targets to show. The default is all.
        baseline: Whether the release's baseline takes part.
        host: The address to serve at. Any but a loopback address gets a token.
        port: The default is the study's last port, or a free one.

    >>> import shutil
    >>> _ = shutil.copytree(release / "test/input", "entries/lazy")
    >>> with twinshot.study("entries", release, "votes") as address:
    ...     address.startswith("http://127.0.0.1:"), address.organiser.startswith(address)
    (True, True)
    """
    from twinshot.challenge.study.app import make_app, organiser_address
    from twinshot.challenge.study.preparation import prepared_study
    from twinshot.core.server import serving

    if trials < 1 or (pictures is not None and pictures < 1):
        raise TwinshotError("A study needs at least one trial and one picture.")
    scope = _scope(split, track, all_inputs, input, target, encoding, source_bits)
    runner, restore = Runner(progress=progress), _restore if baseline else None
    prepared = prepared_study(Path(submissions), Path(targets), Path(out), scope, mode, pictures, restore, runner)
    with prepared as (store, remarks), serving(make_app(store, trials), host, port, keep_in=store.folder) as served:
        address = StudyAddress(served)
        address.organiser, address.remarks = organiser_address(store, served), remarks
        yield address


def opinions(study: str | Path) -> Opinions:
    """The scores that follow from a study's votes so far, with 95% intervals.

    Args:
        study: The folder that `study` keeps its votes in.

    >>> import shutil
    >>> _ = shutil.copytree(release / "test/input", "entries/lazy")
    >>> with twinshot.study("entries", release, "votes"):
    ...     twinshot.opinions("votes").to_dataframe()  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    twinshot.core.errors.TwinshotError: votes has no votes that count yet. ...
    """
    from twinshot.challenge.study.opinions import read_opinions

    return read_opinions(Path(study))


def _scope(
    split: str | None,
    track: str | None,
    all_inputs: bool,
    input: str | None,
    target: str | None,
    encoding: Encoding | None,
    source_bits: int | None,
) -> Scope:
    from twinshot.challenge.pairs import Scope

    if bool(input) != bool(target):
        raise TwinshotError("Patterns come in twos. Give both --input and --target, or neither.")
    return Scope(split, track, all_inputs, (input, target) if input and target else None, encoding, source_bits)


def _restore(weights: Path, pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
    from twinshot.baselines import restore

    return restore(weights, pixels, encoding=encoding)
