"""The folder that a build writes to. A release in it is replaced only by another whole release.

A new release is put together in `.twinshot/staging` and renamed to `.twinshot/ready` when it is complete. Its parts
then move into place, with release.json last. If that is interrupted, the next build finishes it first.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import exclusive, is_litter, sha256, sync, write_json, write_text
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION, WORK
from twinshot.core.workers import parallel_each
from twinshot.dataset.release.contents import NOT_RELEASED, files_in, read_checksums
from twinshot.dataset.release.layout import read_description

_CARD = "README.md"


class Workspace:
    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out / WORK
        self.cache, self.staging, self.table = self.work / "cache", self.work / "staging", self.work / "pairs.csv"
        self._ready, self._plan, self._trash = self.work / "ready", self.work / "ready.json", self.work / "trash"
        self._rejected = self.work / "rejected"

    def refuse_if_foreign(self) -> None:
        """Touches nothing."""
        if self.out.exists() and not self.out.is_dir():
            raise TwinshotError(f"{self.out} is a file. Give a new or empty folder for the release.")
        if self._ready.exists() or not self.out.exists():
            return
        ours = set()
        if (self.out / DESCRIPTION).exists() and (self.out / CHECKSUMS).exists():
            read_description(self.out)
            ours = {CHECKSUMS, *read_checksums(self.out)}
        if foreign := [name for name in files_in(self.out) if name not in ours] if ours else self._entries():
            raise TwinshotError(
                f"{self.out} holds files that are not part of a release ({some_of(foreign)}). "
                "Move them, or give a new or empty folder."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with exclusive(self.work / "lock", f"Another build is writing to {self.out}. Wait, or give another folder."):
            write_text(self.work / ".gitignore", "*\n")
            if self._ready.exists():
                self._move_into_place()
                self.refuse_if_foreign()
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

    def keep_edited_card(self) -> Path | None:
        """People write into the dataset card, and a new release must not cost them that."""
        card = self.out / _CARD
        if not card.is_file() or (digest := sha256(card)) == read_checksums(self.out).get(_CARD):
            return None
        return Path(shutil.copyfile(card, self.work / f"README-edited-{digest[:8]}.md"))

    def set_aside(self) -> Path:
        """Keep the new release beside the one in place, instead of replacing it."""
        return self.staging.rename(self._rejected)

    def publish(self) -> None:
        self.refuse_if_foreign()
        if (self.out / DESCRIPTION).exists():  # A power cut must not leave empty files in place of a whole release.
            parallel_each(sync, (path for path in self.staging.rglob("*") if path.is_file()))
        new = [entry.name for entry in self.staging.iterdir()]
        write_json(self._plan, [name for name in self._entries() if name not in new])
        self.staging.rename(self._ready)
        self._move_into_place()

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
