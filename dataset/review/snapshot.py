"""A release or an audit as it lies on disk now, read again whenever a run has replaced it."""

import hashlib
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from markupsafe import Markup

from twinshot.calibration.monitor.passes import FOLDER as CALIBRATION
from twinshot.core.errors import TwinshotError
from twinshot.core.naming import SPLITS, Role
from twinshot.core.outputs import DESCRIPTION, WORK
from twinshot.core.pair_ids import is_safe_id
from twinshot.core.recipe import Recipe, stored_recipe
from twinshot.dataset.last_run import LastRun, read_last_run
from twinshot.dataset.release.contents import EXPORT_INDEX, pair_file_name
from twinshot.dataset.release.release import Description, read_description, read_release
from twinshot.dataset.report.page import read_report
from twinshot.dataset.report.pictures import Pictures, cached_pictures, picture_name, rig_pictures
from twinshot.dataset.report.record import DATA, Record, Row, read_record


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One result of `build` or `qa`."""

    out: Path
    version: str
    """Changes with each run."""
    record: Record
    release: Description | None
    recipe: Recipe | None
    run: LastRun | None
    """`None` unless the run can be repeated: the folder has its private files, and the source is in place."""
    pictures: Pictures
    baseline: Markup

    @cached_property
    def rows(self) -> dict[str, Row]:
        """The pairs and the lone files, by name."""
        return {row["id"]: row for row in (*self.record.files, *self.record.pairs)}

    @property
    def command(self) -> str:
        """The one that wrote it."""
        return "build" if self.release else "qa"

    def is_released(self, row: Row) -> bool:
        """Whether the folder holds the pair's pictures."""
        return bool(self.release) and row.get("split") in SPLITS and is_safe_id(row["id"])

    def released(self, row: Row, role: Role) -> Path | None:
        """The pair's picture in the release."""
        return self.out / pair_file_name(role, row["split"], row["id"]) if self.is_released(row) else None

    def original(self, row: Row, role: Role) -> Path | None:
        """The file in the source."""
        return paths[role == "target"] if self.run and (paths := self.run.originals.get(row["id"])) else None


class Snapshots:
    """Gives the current snapshot of a folder to any thread. Raises `TwinshotError` if there is nothing to review."""

    def __init__(self, out: Path) -> None:
        if (out / EXPORT_INDEX).is_file():
            raise TwinshotError(f"{out} is an export. Review its release, build that again, and export it again.")
        if not (_report_folder(out) / DATA).is_file():
            raise TwinshotError(
                f"{out} holds neither a release nor an audit. Give the OUT of `twinshot build` or `qa`."
            )
        self._out, self._lock = out, threading.Lock()
        self.last = _read(out, _version(out))

    def current(self) -> Snapshot:
        """While a run is putting its result in place, this is still the one before."""
        with self._lock, suppress(TwinshotError, OSError):
            if (version := _version(self._out)) != self.last.version and not self._is_being_replaced:
                self.last = _read(self._out, version)
        return self.last

    def is_in_place(self, snapshot: Snapshot) -> bool:
        """Whether the folder still holds this snapshot, and no run has begun to replace it."""
        return not self._is_being_replaced and _version(self._out) == snapshot.version

    @property
    def _is_being_replaced(self) -> bool:
        return (self._out / WORK / "ready").exists()


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file is written or replaced. Empty if it is missing."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_mtime_ns, status.st_size, status.st_ino


def _report_folder(out: Path) -> Path:
    return out / "qa" if (out / DESCRIPTION).is_file() else out


def _version(out: Path) -> str:
    stamps = [file_stamp(path) for path in (_report_folder(out) / DATA, out / WORK / "last-run.json")]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]


def _read(out: Path, version: str) -> Snapshot:
    release = read_description(out) if (out / DESCRIPTION).is_file() else None
    record, run = read_record(_report_folder(out), release), read_last_run(out)
    recipe = stored_recipe(release.recipe, out / DESCRIPTION) if release else run.recipe if run else None
    if record.format == 1 and recipe:
        record = _with_release(record, out, recipe)
    pictures, baseline = read_report(_report_folder(out), record)
    for name in filter(is_safe_id, record.passes if record.format == 1 else ()):
        pictures |= rig_pictures(name, out / CALIBRATION / name)
    if run:
        lacking = {name: place for name, place in run.folders.items() if picture_name("input", name) not in pictures}
        pictures |= cached_pictures(lacking)
    run = run if run and run.request.source.exists() else None
    return Snapshot(out, version, record, release, recipe, run, pictures, baseline)


def _with_release(record: Record, out: Path, recipe: Recipe) -> Record:
    """Format 1 has no checksums, and tells where a pair lies in its input only if it was released as it was."""
    released = {pair.id: pair for pair in read_release(out).pairs}
    is_whole = not recipe.image.size and recipe.chart.handling != "crop"

    def completed(row: Row) -> Row:
        if not (pair := released.get(row["id"])):
            return row
        digests = {f"{role}_sha256": pair.digests(role)[0] for role in ("input", "target")}
        is_copy = is_whole and not row["registered"]
        return row | digests | ({"to_input": [[1, 0, 0], [0, 1, 0], [0, 0, 1]]} if is_copy else {})

    return replace(record, pairs=list(map(completed, record.pairs)), map_caption=recipe.profile.map_caption)
