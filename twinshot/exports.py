"""The API for sharing a release, and for comparing two."""

from __future__ import annotations

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from twinshot.core.progress import Progress, Runner, silent
from twinshot.export_formats import EXPORT_FORMATS

if TYPE_CHECKING:
    from twinshot.core.recipe import Encoding
    from twinshot.dataset.exports.export import ExportResult
    from twinshot.dataset.exports.plan import Phase
    from twinshot.dataset.release.diff import Difference
    from twinshot.dataset.release.export_index import Storage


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
    encoding: Encoding | None = None,
    creator: str | None = None,
    url: str | None = None,
    published: date | None = None,
    ssim: str = "wang",
    schedule: tuple[date, date, date] | None = None,
    unfinished: bool = False,
    storage: Storage | None = None,
    sub_images: int | None = None,
    progress: Progress = silent,
) -> ExportResult:
    """Write a copy of a release to share, without what `phase` withholds.

    Args:
        release: The release's folder.
        out: A new folder, or an earlier export. A name that ends in .zip gives a zip file.
        format: folders, nh-haze, udc, basicsr, huggingface or codabench.
        phase: development, validation, test or final. Only the last holds the test targets.
        as_zip: Write `out`.zip.
        track: Share only this track.
        all_inputs: Share every input of a withheld scene, and not only one.
        bits: 8 or 16. By default the release's, and 8 for udc.
        encoding: "srgb" or "linear". By default the release's.
        creator: Who publishes it, for the card and the Croissant metadata.
        url: The dataset's home page, for the Croissant metadata.
        published: The date, for the Croissant metadata.
        ssim: The SSIM preset by which a Codabench competition scores.
        schedule: When a competition's validation phase opens, when its test phase opens, and when that closes.
        unfinished: Accept a track that has no pair in one of the splits.
        storage: "png"; "lmdb" for basicsr; "parquet" for huggingface, where it is the default for 16 bits.
        sub_images: For basicsr, also cut the training pairs into squares of this side.
        progress: As for `build`.

    >>> twinshot.export(release, "shared", phase="validation").targets
    {'train': 3, 'val': 0, 'test': 0}
    """
    from twinshot.dataset.exports.export import export_release
    from twinshot.dataset.exports.plan import ExportOptions

    layout = EXPORT_FORMATS.choose(format)
    path = Path(f"{Path(out)}.zip" if as_zip and Path(out).suffix.lower() != ".zip" else out)
    options = ExportOptions(
        phase,
        track,
        all_inputs,
        bits,
        encoding,
        creator,
        url,
        published,
        ssim,
        schedule,
        unfinished,
        storage,
        sub_images,
    )
    return export_release(Path(release), path, format, layout, options, Runner(progress=progress))


def diff(old: str | Path, new: str | Path) -> Difference:
    """What changed from one release to another.

    Args:
        old: The earlier release's folder.
        new: The later one's.

    >>> twinshot.diff(release, release).same
    True
    """
    from twinshot.dataset.release.diff import diff_releases
    from twinshot.dataset.release.release import read_release

    return diff_releases(read_release(Path(old)), read_release(Path(new)))
