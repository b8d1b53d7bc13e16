"""Opening results as entrants send them: a folder, a zip file or a MATLAB file. No zip file is ever unpacked."""

import io
import os
import re
import shutil
import stat
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from twinshot.challenge.matching import describe_problems, is_hidden, is_result
from twinshot.challenge.readme import MAX_README_BYTES, Readme, find_readme, parse_readme
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import relative_name
from twinshot.core.images import decode_image, read_image, stored_size
from twinshot.core.memory import raise_if_out_of_memory
from twinshot.core.stacks import MAX_STACK_BYTES, Stack, forget_stacks, is_stack, open_stack
from twinshot.core.transfer import Encoding

MAX_FILES = 200_000
MAX_EXPANDED_BYTES = 512 * 2**20
"""For a zip file as a whole, on top of `BYTES_PER_PIXEL` for its targets."""
BYTES_PER_PIXEL = 16
"""Twice what an uncompressed 16-bit picture with alpha needs."""

_METADATA_BYTES = 16 * 2**20
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_ZIP_AGAIN = "Make the zip file again."


class RejectedError(TwinshotError):
    """A submission that cannot be scored as a whole."""

    def __init__(self, name: object, problems: list[str]) -> None:
        super().__init__(name, problems)
        self.problems = problems

    def __str__(self) -> str:
        return describe_problems(*self.args)


@dataclass
class Submission:
    """The files that one entrant sent."""

    path: Path
    sizes: dict[str, int]
    """Of every file, in bytes, by name."""
    opener: Callable[[str], IO[bytes]]
    problems: list[str] = field(default_factory=list)
    stack: Stack | None = None
    readme: Readme | None = None
    _reading: threading.Lock = field(default_factory=threading.Lock)

    @property
    def pictures(self) -> list[str]:
        """The names of its picture files."""
        return [name for name in self.sizes if is_result(name)]

    def read(
        self, name: str, size: tuple[int, int], *, scale: int = 1, bits: int | None = None, encoding: Encoding = "srgb"
    ) -> np.ndarray:
        """A picture, or a frame by its number, that must have this width and height. Raises `UnreadableError`.

        It may be larger by less than `scale` pixels, and is then cropped as its target was. `bits` and `encoding` are
        those of `read_picture`.
        """

        def fits(found: Sequence[int], wanted: Sequence[int]) -> bool:
            return all(0 <= own - side < scale for own, side in zip(found, wanted, strict=True))

        if self.stack:
            found = self.stack.size
            pixels = read_image(self.stack.path / name, bits) if fits(found, size) else None
        else:
            if self.sizes[name] > (limit := BYTES_PER_PIXEL * size[0] * size[1] + _METADATA_BYTES):
                cause = f"it expands to {self.sizes[name] >> 20:,} MiB, over the limit of {limit >> 20:,} MiB"
                raise UnreadableError(Path(name), cause, f"Send a picture of {size[0]}×{size[1]}.")
            data = self.read_bytes(name, self.sizes[name])
            found = stored_size(io.BytesIO(data), Path(name))
            # EXIF may yet turn it.
            pixels = decode_image(data, Path(name), bits, encoding) if fits(sorted(found), sorted(size)) else None
        if pixels is None or not fits(found := (pixels.shape[1], pixels.shape[0]), size):
            cause = f"it is {found[0]}×{found[1]}, and its target is {size[0]}×{size[1]}"
            raise UnreadableError(Path(name), cause, "Send it at the target's size.")
        return np.ascontiguousarray(pixels[: size[1], : size[0]])

    def read_bytes(self, name: str, most: int) -> bytes:
        """Up to `most` bytes of a file. Raises `UnreadableError`."""
        try:
            with self._reading, self.opener(name) as file:
                return file.read(most)
        except (OSError, *_ZIP_FAULTS) as error:
            raise_if_out_of_memory(error)
            raise UnreadableError(Path(name), f"it cannot be read ({error})", "Send it again.") from error


@contextmanager
def open_submission(path: Path, target_pixels: Callable[[], int]) -> Iterator[Submission]:
    """Open a folder, a zip file, a MATLAB file or one picture. Raises `RejectedError`.

    `target_pixels` gives the number of pixels of all the targets. It is called only for a large zip file.
    """
    if not path.exists():
        raise RejectedError(path, ["It does not exist. Give a folder of results, a zip file or a .mat file."])
    with ExitStack() as held:
        is_zip = path.is_file() and not (is_stack(path) or is_result(path.name))
        submission = _open_zip(path, held, target_pixels) if is_zip else _open_files(path)
        names = [name for name in submission.sizes if not is_hidden(name)]
        try:
            if readme := find_readme(names):
                submission.readme = parse_readme(submission.read_bytes(readme, MAX_README_BYTES))
            if name := _find_stack(submission, names):
                held.callback(forget_stacks)
                file = _extract(submission, name, held) if is_zip else path / name if path.is_dir() else path
                submission.stack = open_stack(file)
        except UnreadableError as error:
            problems = [*submission.problems, f"{error.path.name}: {error.explanation}"]
            raise RejectedError(path, problems) from error
        yield submission


def files_below(folder: Path) -> list[str]:
    """The sorted names of the files at any depth, outside hidden folders."""
    names = []
    for place, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        names += [relative_name(Path(place, name), folder) for name in files if Path(place, name).is_file()]
        if len(names) > MAX_FILES:
            raise TwinshotError(f"{folder} has over {MAX_FILES:,} files, the limit. Give the folder of the pictures.")
    return sorted(names)


def _open_files(path: Path) -> Submission:
    folder, names = (path, files_below(path)) if path.is_dir() else (path.parent, [path.name])
    return Submission(
        path, {name: (folder / name).stat().st_size for name in names}, lambda name: (folder / name).open("rb")
    )


def _open_zip(path: Path, held: ExitStack, target_pixels: Callable[[], int]) -> Submission:
    try:
        archive = held.enter_context(zipfile.ZipFile(path))
    except _ZIP_FAULTS as error:
        raise RejectedError(path, ["It is cut off, or is not a zip file. Send a zip file, or unpack it."]) from error
    if len(archive.infolist()) > MAX_FILES:
        raise RejectedError(
            path, [f"It has over {MAX_FILES:,} files, the limit. Send only the results and the readme."]
        )
    members: dict[str, zipfile.ZipInfo] = {}
    problems = []
    for member in archive.infolist():
        name = _member_name(member)
        if re.match(r"/|[A-Za-z]:", name) or ".." in name.split("/") or stat.S_ISLNK(member.external_attr >> 16):
            problems.append(f"{name}: it is a link, or points outside the zip file's folder. {_ZIP_AGAIN}")
        elif name.endswith("/") or is_hidden(name):
            continue
        elif member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            problems.append(f"{name}: it is encrypted or unusually compressed. Use plain Deflate, with no password.")
        elif members.setdefault(PurePosixPath(name).as_posix(), member) is not member:
            problems.append(f"{name}: it is in the zip file twice. {_ZIP_AGAIN}")
    total = sum(member.file_size for member in archive.infolist())
    if total > MAX_EXPANDED_BYTES and total > (limit := MAX_EXPANDED_BYTES + BYTES_PER_PIXEL * target_pixels()):
        problems.append(
            f"It expands to {total >> 20:,} MiB, over the limit of {limit >> 20:,} MiB for these targets. "
            "Send only the results and the readme."
        )
        members = {name: member for name, member in members.items() if not is_stack(Path(name))}
    sizes = {name: member.file_size for name, member in members.items()}
    return Submission(path, sizes, lambda name: archive.open(members[name]), problems)


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and Windows PowerShell writes backslashes."""
    name = member.filename
    if not member.flag_bits & 0x800 and "\ufffd" not in (
        text := name.encode("cp437", "replace").decode(errors="replace")
    ):
        name = text
    return name.replace("\\", "/")


def _find_stack(submission: Submission, names: list[str]) -> str | None:
    stacks = [name for name in names if is_stack(Path(name))]
    stacks = [name for name in stacks if Path(name).stem.lower() == "results"] or (
        [] if submission.pictures else stacks
    )
    if stacks[1:]:
        raise UnreadableError(Path(stacks[1]), f"it and {stacks[0]} could each be the results", "Keep one.")
    return stacks[0] if stacks else None


def _extract(submission: Submission, name: str, held: ExitStack) -> Path:
    if submission.sizes[name] > MAX_STACK_BYTES + _METADATA_BYTES:
        raise UnreadableError(Path(name), "it is over the limit of 2 GiB", "Send the pictures as PNG files.")
    path = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="twinshot-")), "results.mat")
    try:
        with submission.opener(name) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy, 2**20)
    except _ZIP_FAULTS as error:
        raise UnreadableError(Path(name), f"it cannot be read ({error})", _ZIP_AGAIN) from error
    return path
