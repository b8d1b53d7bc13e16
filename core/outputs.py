"""Output folders. No command replaces a file that it did not write."""

from collections.abc import Callable, Iterable
from pathlib import Path

from twinshot.core.errors import TwinshotError, some_of

WORK = ".twinshot"
"""The folder in an output for caches and private files. It is never part of a release."""
DESCRIPTION = "release.json"
CHECKSUMS = "SHA256SUMS"


def require_own_folder(
    out: Path, command: str, foreign: Callable[[Path], Iterable[str]], *, may_be_release: bool = False
) -> None:
    """Raise `TwinshotError` unless `command` can write to the folder `out` without a loss. Nothing is changed.

    `foreign` is called if `out` exists. It names the files there that the command would replace but did not write.
    """
    if out.exists() and not out.is_dir():
        raise TwinshotError(f"{out} is a file. Give a new or empty folder for `{command}`.")
    refuse_if_in_release(out, may_be_release=may_be_release)
    if out.exists() and (names := sorted(foreign(out))):
        raise TwinshotError(
            f"{out} holds files that `{command}` did not write, or that have been edited ({some_of(names)}). "
            "Move them, or give a new or empty folder."
        )


def refuse_if_in_release(out: Path, *, may_be_release: bool = False) -> None:
    """Raise `TwinshotError` if `out` lies in a release, where any new file would fail `verify`."""
    place = out.resolve()
    for folder in place.parents if may_be_release else (place, *place.parents):
        if (folder / DESCRIPTION).is_file() and (folder / CHECKSUMS).is_file():
            raise TwinshotError(
                f"{out} is in a release, {folder}, which would then fail `verify`. Give a folder outside {folder}."
            )
