"""The job: from a release to a folder of figures, tables and LaTeX."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twinshot.challenge.pairs import Scope
from twinshot.challenge.paper.benchmark import Benchmark, Methods, run_benchmark
from twinshot.challenge.paper.comparison import Choices, draw_comparison, parse_choices
from twinshot.challenge.paper.dataset_exhibits import describe_dataset
from twinshot.challenge.paper.exhibits import Exhibit, Exhibits
from twinshot.challenge.paper.facts import Facts
from twinshot.challenge.paper.folder import PaperFolder
from twinshot.challenge.paper.score_exhibits import ScoreExhibits
from twinshot.challenge.targets import read_targets
from twinshot.core.dataframes import dataframe
from twinshot.core.errors import TwinshotError
from twinshot.core.files import write_text
from twinshot.core.naming import SPLITS
from twinshot.core.progress import Runner
from twinshot.core.templates import render_latex, render_markdown
from twinshot.core.versions import library_versions
from twinshot.dataset.exports.assessment import known_issues, read_audit
from twinshot.dataset.exports.citations import cite_release, format_bibtex
from twinshot.dataset.release.release import Release

if TYPE_CHECKING:
    import pandas

_DOCUMENTS = "documents"
_TEXTS = ("main.tex", "methods.tex", "datasheet.tex")
_BIBLIOGRAPHY, _GUIDE = "references.bib", "README.md"


@dataclass(frozen=True)
class PaperOptions:
    """What the paper shows, beyond its methods."""

    split: str | None = None
    track: str | None = None
    show: Sequence[str] = ()
    creator: str | None = None
    url: str | None = None
    published: date | None = None


@dataclass(frozen=True)
class Paper:
    """The outcome of `paper`."""

    path: Path
    split: str
    simulated: bool
    rows: list[dict[str, Any]]
    """For each track and method, the best first: track, place, method, and the mean of each metric."""
    files: list[str]
    """Its figures, tables and texts, within `path`."""
    shows_withheld_targets: list[str]
    """Those of them that show validation or test targets."""
    remarks: list[str]

    def to_dataframe(self) -> pandas.DataFrame:
        """The `rows` as a table."""
        return dataframe(self.rows)


def write_paper(release: Release, out: Path, methods: Methods, options: PaperOptions, runner: Runner) -> Paper:
    """Train, score and draw. A call that was interrupted goes on when it is made again."""
    held_out = [split for split in ("test", "val") if any(pair.split == split for pair in release.pairs)]
    split = options.split or next(iter(held_out), "test")
    if split not in held_out:
        remedy = f"Give --split {held_out[0]}" if held_out else "Give a release that has a val or a test split"
        raise TwinshotError(f"{release.folder} has no held-out targets in {split}. {remedy}.")
    known = read_targets(release.folder, Scope(split, options.track))
    choices, facts = parse_choices(options.show, known), Facts(release, read_audit(release))
    folder = PaperFolder(out)
    with folder.claimed():
        folder.require_unedited(_DOCUMENTS, [*_TEXTS, _BIBLIOGRAPHY, _GUIDE])
        benchmark = run_benchmark(known, methods, folder, runner)
        with folder.writing(_DOCUMENTS) as staging:
            exhibits = _draw(benchmark, facts, choices, staging, runner)
            _write_texts(benchmark, facts, exhibits, options, staging)

    rows = [
        {"track": track.track, "place": row.place, "method": row.name} | row.values
        for track in benchmark.tracks
        for row in track.rows
    ]
    remarks = [
        f"{method.label}: {remark}"
        for method in benchmark.methods.values()
        for remark in (method.scores.remarks if method.is_outside else ())
    ]
    if unscored := [name for name in choices if name not in benchmark.task.files]:
        remarks.append(f"{', '.join(unscored)} cannot be shown, since the results from elsewhere do not have it.")
    if unstated := [name for name in ("creator", "published") if not getattr(options, name)]:
        remarks.append(f"To complete {_BIBLIOGRAPHY}, give --{' and --'.join(unstated)}.")
    files = [*_TEXTS, _BIBLIOGRAPHY, _GUIDE, *(name for exhibit in exhibits for name in exhibit.files)]
    withheld = [name for exhibit in exhibits if exhibit.discloses == "targets" for name in exhibit.files]
    return Paper(out, split, release.simulated, rows, files, withheld, remarks)


def _draw(benchmark: Benchmark, facts: Facts, choices: Choices, folder: Path, runner: Runner) -> Exhibits:
    """In the order of the paper."""
    exhibits, steps = Exhibits(folder, facts.release.simulated), len(benchmark.tracks) + 1
    runner.progress("Drawing", 0, steps)
    describe_dataset(facts, exhibits)
    for done, track in enumerate(benchmark.tracks, 1):
        runner.progress("Drawing", done, steps)
        ScoreExhibits(benchmark, track, facts, exhibits).write()
        draw_comparison(benchmark, track, choices, exhibits)
    runner.progress("Drawing", steps, steps)
    return exhibits


def _write_texts(
    benchmark: Benchmark, facts: Facts, exhibits: Sequence[Exhibit], options: PaperOptions, folder: Path
) -> None:
    release, pairs = facts.release, facts.release.pairs
    citations = cite_release(release, options.creator, options.url, options.published)
    sizes = sorted({pair.size for pair in pairs}, key=lambda size: size[0] * size[1])
    values = {
        "release": release,
        "options": options,
        "benchmark": benchmark,
        "scores": benchmark.reference,
        "trained": [method for method in benchmark.methods.values() if method.trainings],
        "outside": [method for method in benchmark.methods.values() if method.is_outside],
        "exhibits": exhibits,
        "counts": {split: sum(pair.split == split for pair in pairs) for split in SPLITS},
        "scenes": len({pair.scene for pair in pairs}),
        "tracks": sorted({pair.track for pair in pairs} - {""}),
        "sizes": " to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1]))),
        "balances": Counter(pair.cells.get("balance") for pair in pairs),
        "registered": sum(pair.cells.get("registered", "").lower() == "true" for pair in pairs),
        "redacted": sum("redaction" in pair.masks for pair in pairs),
        "left_out": Counter(entry.check for entry in release.left_out),
        "leaking": len(facts.leaking_scenes),
        "passes": [report for report, _ in facts.passes],
        "issues": facts.audit and known_issues(facts.audit, {pair.id: pair.id for pair in pairs}),
        "references": list(dict.fromkeys(citation.text for citation in citations)),
        "version": library_versions()["twinshot"],
    }
    for name in _TEXTS:
        write_text(folder / name, render_latex(f"{name}.jinja", "twinshot.challenge.paper", **values))
    write_text(folder / _GUIDE, render_markdown("guide.md.jinja", "twinshot.challenge.paper", **values))
    write_text(folder / _BIBLIOGRAPHY, format_bibtex(citations))
