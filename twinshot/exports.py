"""The API for sharing a release, and for comparing two."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Progress, Runner, silent

if TYPE_CHECKING:
    from twinshot.dataset.exports.export import ExportResult
    from twinshot.dataset.exports.plan import Phase
    from twinshot.dataset.release.diff import Difference


def export(
    release: str | Path,
    out: str | Path,
    *,
    format: str = "folders",
    phase: Phase = "development",
    as_zip: bool = False,
    track: str | None = None,
    all_inputs: bool = False,
    bits: int | None = None,
    creator: str | None = None,
    url: str | None = None,
    published: date | None = None,
    ssim: str = "wang",
    schedule: tuple[date, date, date] | None = None,
    progress: Progress = silent,
) -> ExportResult:
    """Write a copy of a release to share, without what `phase` withholds. An `out` that ends in .zip is a zip file."""
    from twinshot.dataset.exports.export import LAYOUTS, export_release
    from twinshot.dataset.exports.plan import ExportOptions

    layouts = {layout.name: layout for layout in LAYOUTS}
    if format == "codabench":
        from twinshot.challenge.codabench.bundle import CODABENCH

        layouts[format] = CODABENCH
    if format not in layouts:
        raise TwinshotError(f"There is no format {format!r}. Choose from {', '.join(layouts)}, codabench.")
    path = Path(f"{Path(out)}.zip" if as_zip and Path(out).suffix.lower() != ".zip" else out)
    options = ExportOptions(phase, track, all_inputs, bits, creator, url, published, ssim, schedule)
    return export_release(Path(release), path, layouts[format], options, Runner(progress=progress))


def diff(old: str | Path, new: str | Path) -> Difference:
    """What changed from one release to another."""
    from twinshot.dataset.release.diff import diff_releases

    return diff_releases(Path(old), Path(new))
