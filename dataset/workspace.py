"""The folder that a build or an audit writes to. What is in it is replaced only by another whole result.

A new result is put together in `.twinshot/staging` and renamed to `.twinshot/ready` when it is complete. Its parts
then move into place, with release.json last. If that is interrupted, the next run finishes it first.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from twinshot.core.files import exclusive, is_litter, sha256, sync, write_json, write_text
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION, WORK, require_own_folder
from twinshot.core.workers import parallel_each, parallel_map
from twinshot.dataset.release.contents import NOT_RELEASED, files_in, read_checksums
from twinshot.dataset.release.release import read_description


class Workspace:
    """An output folder, and its private files."""

    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out / WORK
        self.cache, self.staging, self.table = self.work / "cache", self.work / "staging", self.work / "pairs.csv"
        self._ready, self._plan, self._trash = self.work / "ready", self.work / "ready.json", self.work / "trash"
        self._rejected = self.work / "rejected"

    def finish_interrupted(self) -> None:
        """If a run was stopped while it put its result in place, finish that."""
        if self._ready.exists():
            with self.claimed():
                pass

    def require_release_or_empty(self) -> None:
        """Raise `TwinshotError` if the folder holds anything but a release. Nothing is changed."""

        def foreign(out: Path) -> list[str]:
            if not ((out / DESCRIPTION).exists() and (out / CHECKSUMS).exists()):
                return self._entries()
            read_description(out)
            return sorted(set(files_in(out)) - {CHECKSUMS, *read_checksums(out)})

        require_own_folder(self.out, "build", foreign, may_be_release=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out, and finish or clear away what an interrupted one has left."""
        with exclusive(self.work / "lock", f"Another build is writing to {self.out}. Wait, or give another folder."):
            write_text(self.work / ".gitignore", "*\n")
            if self._ready.exists():
                self._move_into_place()
            for leftover in (self.staging, self._trash, self._rejected):
                shutil.rmtree(leftover, ignore_errors=True)
            yield

    def save_table(self, text: str) -> bool:
        """Save the table of pairs, unless the user has corrected the one that is there. Returns whether it was."""
        found = self.work / "pairs-as-found.csv"
        untouched = not self.table.exists() or (found.exists() and sha256(found) == sha256(self.table))
        if untouched:
            self.table.unlink(missing_ok=True)
        write_text(found, text)
        if untouched:
            write_text(self.table, text)
        return untouched

    def edited_files(self) -> list[str]:
        """The files of the release in place that have changed since it was built."""

        def is_edited(entry: tuple[str, str]) -> bool:
            path, staged = self.out / entry[0], self.staging / entry[0]
            # A file that both releases share comes from the cache, which has just checked it.
            return path.is_file() and not (staged.is_file() and self._is_in_place(staged)) and sha256(path) != entry[1]

        present = set(files_in(self.out))
        listed = [entry for entry in read_checksums(self.out).items() if entry[0] in present]
        return [name for (name, _), edited in zip(listed, parallel_map(is_edited, listed), strict=True) if edited]

    def keep(self, names: Sequence[str]) -> Path:
        """Copy files of the release in place to a new folder that no run deletes, and return that."""
        folder = next(place for number in count(1) if not (place := self.work / "kept" / str(number)).exists())
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            sync(Path(shutil.copyfile(self.out / name, folder / name)))
        return folder

    def set_aside(self) -> Path:
        """Keep the new release beside the one in place, instead of replacing it."""
        return self.staging.rename(self._rejected)

    def publish(self, outdated: Sequence[str] | None = None) -> None:
        """Put the staged result in place, and remove the entries in `outdated`: by default, all the others."""
        if (self.out / DESCRIPTION).exists():  # A power cut must not leave empty files in place of a whole release.
            staged = (path for path in self.staging.rglob("*") if path.is_file())
            parallel_each(sync, (path for path in staged if not self._is_in_place(path)))
        new = [entry.name for entry in self.staging.iterdir()]
        write_json(
            self._plan, [name for name in (self._entries() if outdated is None else outdated) if name not in new]
        )
        self.staging.rename(self._ready)
        self._move_into_place()

    def _is_in_place(self, staged: Path) -> bool:
        published = self.out / staged.relative_to(self.staging)
        return published.is_file() and published.samefile(staged)

    def _entries(self) -> list[str]:
        names = (entry.name for entry in self.out.iterdir())
        return sorted(name for name in names if name not in NOT_RELEASED and not is_litter(name))

    def _move_into_place(self) -> None:
        """Every step may be repeated."""
        shutil.rmtree(self._trash, ignore_errors=True)
        self._trash.mkdir()
        arriving = sorted((entry.name for entry in self._ready.iterdir()), key=lambda name: name == DESCRIPTION)
        for name in [*reversed(arriving), *json.loads(self._plan.read_bytes())]:
            if (self.out / name).exists():
                (self.out / name).rename(self._trash / name)
        for name in arriving:
            (self._ready / name).rename(self.out / name)
        self._ready.rmdir()
        shutil.rmtree(self._trash)
