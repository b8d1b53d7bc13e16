"""The changelog that a new version holds: its difference from the version before, above that version's changelog."""

import shutil
from pathlib import Path

from twinshot.core.files import write_text
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.dataset.release.contents import CHANGELOG
from twinshot.dataset.release.diff import diff_releases
from twinshot.dataset.release.release import Release, read_description, read_release
from twinshot.dataset.workspace import Workspace

_TITLE = "# Changelog\n\n"


def write_changelog(workspace: Workspace, release: Release, existing: Release | None, previous: Release | None) -> None:
    """`existing` is the release in OUT. A version that is built again is still compared with the one before it."""
    kept = workspace.work / "version-before"
    before = existing if existing and existing.version != release.version else previous
    if before is None and (kept / DESCRIPTION).is_file() and read_description(kept).version != release.version:
        before = read_release(kept)
    if before is None:
        if existing and (existing.folder / CHANGELOG).is_file():
            shutil.copyfile(existing.folder / CHANGELOG, release.folder / CHANGELOG)
        return
    older = before.folder / CHANGELOG
    history = older.read_text(encoding="utf-8", errors="replace").removeprefix(_TITLE) if older.is_file() else ""
    text = diff_releases(before, release).to_markdown() + (f"\n{history}" if history else "")
    write_text(release.folder / CHANGELOG, _TITLE + text)
    if before.folder != kept:
        _keep_documents(before, kept)


def _keep_documents(release: Release, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    root = release.folder.resolve()
    for path in (root / CHECKSUMS, root / CHANGELOG, *reversed(release.documents)):
        if path.is_file():
            (folder / path.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / path.relative_to(root))
