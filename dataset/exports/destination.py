"""Where an export goes. It appears whole or not at all, and replaces nothing but an untouched earlier export.

It is put together beside its destination and never inside, so that what an interrupted export of a later phase leaves
behind cannot be shared along with an earlier one.
"""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import exclusive, sha256
from twinshot.core.outputs import require_own_folder
from twinshot.dataset.release.contents import EXPORT_INDEX, NOT_RELEASED, files_in, read_checksums, sealed

_ZIP_COMMENT = b"twinshot export"


@contextmanager
def staged(out: Path, *, as_zip: bool) -> Iterator[Path]:
    """Yields an empty folder, which then becomes `out`, or the zip file `out`."""
    place = out.resolve()
    work = place.with_name(f".{place.name}.exporting")
    new, old, archive = work / "new", work / "old", work / "new.zip"

    def tidy() -> None:
        if old.exists() and not place.exists():
            old.rename(place)
        # Under another name first, so that a half-deleted export is never taken for one to bring back.
        for leftover in (work / "trash", old, new):
            with suppress(FileNotFoundError):
                shutil.rmtree(leftover.rename(work / "trash"))
        archive.unlink(missing_ok=True)

    with exclusive(work / "lock", f"Another export is writing to {out}. Wait for it, or give another name."):
        try:
            tidy()
            _refuse_if_foreign(out, as_zip)
            new.mkdir()
            yield new
            if as_zip:
                _write_zip(new, archive)
            _refuse_if_foreign(out, as_zip)
            if place.is_dir():
                place.rename(old)
            (archive if as_zip else new).replace(place)
        finally:
            tidy()
            with suppress(OSError):
                (work / "lock").unlink()
                work.rmdir()


def _refuse_if_foreign(out: Path, as_zip: bool) -> None:
    if not out.exists():
        return
    if as_zip:
        with suppress(zipfile.BadZipFile, zlib.error, OSError), zipfile.ZipFile(out) as archive:
            if archive.comment == _ZIP_COMMENT:
                names = [member.filename for member in archive.infolist() if not member.is_dir()]
                if not (edited := _not_as_exported(zipfile.Path(archive), names)):
                    return
                raise TwinshotError(f"{out} has been edited ({some_of(edited)}). Move it, or give another name.")
        raise TwinshotError(f"{out} exists, and is not an export. Give another name.")
    if out.is_dir() and Path.cwd().is_relative_to(out.resolve()):
        raise TwinshotError(
            f"{out} is the current folder, and an export replaces its folder. Give a new one inside it."
        )
    others = [name for name in NOT_RELEASED if (out / name).exists()]
    require_own_folder(out, "export", lambda _: _not_as_exported(out, files_in(out)) + others, may_be_release=True)


def _not_as_exported(root: Path | zipfile.Path, names: list[str]) -> list[str]:
    ours = read_checksums(root)
    if EXPORT_INDEX not in ours:
        return names
    return [name for name in sealed(names) if name not in ours or sha256(root / name) != ours[name]]


def _write_zip(folder: Path, path: Path) -> None:
    """The same bytes each time: sorted, and without times or owners."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = _ZIP_COMMENT
        for name in files_in(folder):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            entry.file_size = (folder / name).stat().st_size
            entry.compress_type = zipfile.ZIP_STORED if name.endswith((".png", ".mdb")) else zipfile.ZIP_DEFLATED
            with (folder / name).open("rb") as source, archive.open(entry, "w") as member:
                shutil.copyfileobj(source, member, 2**20)
