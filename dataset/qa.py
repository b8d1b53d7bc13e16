"""Auditing a dataset as it is, without changing it."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import refuse_if_in_release
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe
from twinshot.core.workers import single_threaded_blas
from twinshot.dataset.audit import View, audit_source, prepare_calibrator, views_of
from twinshot.dataset.cache import InspectionCache
from twinshot.dataset.findings import Finding, has_error, worst_first
from twinshot.dataset.report.page import DATA, PAGE, is_report, write_report
from twinshot.dataset.sources.discovery import read_source, require_pairs
from twinshot.dataset.sources.walk import REPORT_PICTURES


@dataclass(frozen=True)
class QaResult:
    pairs: int
    scenes: int
    findings: list[Finding]
    """Errors first."""
    report: Path

    @property
    def ok(self) -> bool:
        return not has_error(self.findings)


def run_qa(source_path: Path, out: Path, recipe: Recipe, runner: Runner, against_path: Path | None) -> QaResult:
    _refuse_if_foreign(out)
    # A cluster's workers share OUT's storage, but not this machine's temporary folder.
    shared = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.is_dir())
    temporary = tempfile.TemporaryDirectory(prefix=".twinshot-", dir=shared if runner.cluster else None)
    with single_threaded_blas(), temporary as scratch:
        source = read_source(source_path, recipe, runner)
        require_pairs(source_path, source)
        against: list[View] = []
        unreadable: list[Finding] = []
        if against_path:
            other = read_source(against_path, recipe, runner)
            require_pairs(against_path, other)
            against, unreadable = views_of(other, recipe, Path(scratch, "against"), runner)
        calibrator = prepare_calibrator(source, recipe, runner)
        cache = InspectionCache(Path(scratch, "pairs"), calibrator, for_release=False)
        audit = audit_source(source, calibrator.recipe, cache, runner, against)
        audit = replace(audit, findings=worst_first([*audit.findings, *unreadable]))
        shutil.rmtree(out / REPORT_PICTURES, ignore_errors=True)
        write_report(out, recipe.name or source_path.resolve().name, audit)
    return QaResult(len(audit.pairs), len(audit.scenes), audit.findings, out / PAGE)


def _refuse_if_foreign(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise TwinshotError(f"{out} is a file. Give a folder for the report.")
    refuse_if_in_release(out)
    if any((out / name).exists() for name in (DATA, PAGE, REPORT_PICTURES)) and not is_report(out):
        raise TwinshotError(f"{out} holds a {PAGE} or {DATA} that twinshot did not write. Give another folder.")
