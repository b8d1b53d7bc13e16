"""The paper's folder. Authors work in it, so only files that `paper` wrote, and that are unchanged, are replaced."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from twinshot.core.files import exclusive, sha256, sha256_if_readable, write_text
from twinshot.core.memo import recall, remember
from twinshot.core.outputs import WORK, require_own_folder
from twinshot.dataset.release.contents import files_in

_RECORD_KEY = "format 1"
_Record = dict[str, dict[str, list[str]]]
"""By part and file, the checksums that the file may have. There are two while it is being replaced."""


class PaperFolder:
    """It has parts, such as one method's results, and each is replaced as a whole."""

    def __init__(self, out: Path) -> None:
        self.out, self.work = out, out / WORK / "paper"
        self._record_file = self.work / "written.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. Raises `TwinshotError` for a folder of other files."""
        self._refuse([] if self.work.is_dir() else files_in(self.out))
        with exclusive(self.work / "lock", f"Another `paper` is writing to {self.out}. Wait, or give another folder."):
            write_text(self.out / WORK / ".gitignore", "*\n")
            yield

    def require_unedited(self, part: str, names: Iterable[str] = ()) -> None:
        """Raise `TwinshotError` if one of the part's files has been edited, or if one of `names` is foreign."""
        ours = self._record().get(part, {})
        present = (name for name in {*ours, *names} if (self.out / name).exists())
        self._refuse([name for name in present if sha256_if_readable(self.out / name) not in ours.get(name, ())])

    def is_intact(self, part: str) -> bool:
        """Whether the part has been written whole, and is unchanged."""
        ours = self._record().get(part, {})
        return bool(ours) and all([sha256_if_readable(self.out / name)] == digests for name, digests in ours.items())

    @contextmanager
    def writing(self, part: str) -> Iterator[Path]:
        """Yields an empty folder, whose files then replace those of the part."""
        staging = self.work / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
        new = {name: [sha256(staging / name)] for name in files_in(staging)}
        self.require_unedited(part, new)
        old = self._record().get(part, {})
        self._note(part, {name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in old.keys() - new.keys():
            (self.out / name).unlink(missing_ok=True)
        for name in new:
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(self.out / name)
        self._note(part, new)
        shutil.rmtree(staging)

    def _record(self) -> _Record:
        return recall(self._record_file, _RECORD_KEY, _Record) or {}

    def _note(self, part: str, files: dict[str, list[str]]) -> None:
        remember(self._record_file, _RECORD_KEY, self._record() | {part: files})

    def _refuse(self, foreign: list[str]) -> None:
        require_own_folder(self.out, "paper", lambda _: foreign)


def file_names(names: Iterable[str]) -> dict[str, str]:
    """Distinct names of small ASCII letters, digits and single hyphens, which LaTeX takes in paths and labels."""
    found: dict[str, str] = {}
    for name in names:
        choice = plain = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:60].strip("-") or "x"
        count = 1
        while choice in found.values():
            count += 1
            choice = f"{plain}-{count}"
        found[name] = choice
    return found
