"""Checksums, and writes that leave either the whole file or none."""

import hashlib
import json
import math
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from twinshot.core.errors import TwinshotError
from twinshot.core.memory import raise_if_out_of_memory

MAX_TEXT_BYTES = 100 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def sha256(path: Path | zipfile.Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def sha256_if_readable(path: Path) -> str:
    """Empty if the file cannot be read; whoever opens it next says why."""
    from twinshot.core.stacks import is_frame, read_frame

    try:
        if is_frame(path):
            return hashlib.sha256(repr((pixels := read_frame(path)).shape).encode() + pixels.data).hexdigest()
        return sha256(path) if path.is_file() else ""
    except (OSError, TwinshotError) as error:
        raise_if_out_of_memory(error)
        return ""


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete. A `durable` one outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        if durable:
            sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Make a file's content, or the names in a folder, outlast a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_durably(path: Path, data: bytes | memoryview) -> None:
    """Write the whole file or none, so that it outlasts a power cut."""
    with replacing(path, durable=True) as file:
        file.write(data)


@contextmanager
def exclusive(lock: Path, refusal: str) -> Iterator[None]:
    """Hold a lock that ends with the process, or raise `refusal` if another has it."""
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout as error:
        raise TwinshotError(refusal) from error
    with held:
        yield


def link_or_copy(source: Path, destination: Path) -> None:
    """Make a hard link, or a copy where the disk has none."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # Memory cards and many network shares have no hard links.
        shutil.copyfile(source, destination)


def write_text(path: Path, text: str) -> None:
    """Write the whole file or none, in UTF-8."""
    with replacing(path) as file:
        file.write(text.encode())


def to_builtins(value: Any) -> Any:
    """Dataclasses, paths and NumPy's values as dicts, strings, lists and numbers."""
    return msgspec.to_builtins(value, enc_hook=lambda part: str(part) if isinstance(part, Path) else part.tolist())


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: a number that is not finite is a fault in the caller, which should have said `None`."""
    return json.dumps(to_builtins(value), indent=indent, allow_nan=False, ensure_ascii=False)


def write_json(path: Path, value: Any) -> None:
    """Write the whole file or none, as indented, strict JSON."""
    write_text(path, to_json(value, indent=1) + "\n")


def relative_name(path: Path, folder: Path) -> str:
    """`path` as seen from `folder`, with forward slashes."""
    return Path(os.path.relpath(path, folder)).as_posix()


def read_text(path: Path) -> str:
    """A user's table or recipe, saved as UTF-8, UTF-16 or Windows' cp1252. Every line ends in a line feed."""
    from charset_normalizer import from_bytes

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise TwinshotError(f"{path} is over the limit of {MAX_TEXT_BYTES // 2**20} MB for a text file. Divide it.")
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not readings:
        raise TwinshotError(f"{path} is not plain text. Save it as UTF-8 (in Excel, “CSV UTF-8”).")
    # The library's own favourite for sound UTF-8 is sometimes cp1252.
    return re.sub(r"\r\n?", "\n", str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))))


def is_litter(name: str) -> bool:
    """Whether a file is one that file managers leave behind."""
    return name.lower() in (".ds_store", "thumbs.db", "desktop.ini") or name.startswith("._")


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sorts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
