"""A PNG writer for photographs, several times faster than libpng's fastest setting and with smaller files."""

import hashlib
import struct
from pathlib import Path

import numpy as np
from zlib_ng import zlib_ng

from twinshot.core.files import replacing
from twinshot.core.huffman import deflate_literals
from twinshot.core.jit import kernel
from twinshot.core.workers import parallel_map, strips

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_LAST_EMPTY_BLOCK = b"\x03\x00"
_SUB, _AVERAGE = 1, 3
_FIRST_DATA_AT = 33  # After the signature and the header chunk.
_END_BYTES = 12
_KEYWORD = b"twinshot\0"


def write_png(path: Path, pixels: np.ndarray, *, durable: bool = False, signed_by: str | None = None) -> str:
    """Write (height, width, 3) RGB or (height, width) grey, uint8 or uint16. Returns the file's SHA-256.

    `signed_by` names a command. It is stored in a text chunk, with the SHA-256 of all the bytes before that chunk.
    """
    height, width = pixels.shape[:2]
    digest = hashlib.sha256()
    adler = 1
    with replacing(path, durable=durable) as file:

        def put(*parts: bytes | memoryview) -> None:
            for part in parts:
                file.write(part)
                digest.update(part)

        def put_chunk(kind: bytes, data: bytes | memoryview) -> None:
            put(*_chunk(kind, data))

        put(_SIGNATURE)
        put_chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, 2 if pixels.ndim == 3 else 0))
        put_chunk(b"IDAT", _ZLIB_HEADER)
        for filtered, deflated in parallel_map(
            lambda rows: _compress(pixels[rows.start : rows.stop]), strips(height, 64)
        ):
            adler = zlib_ng.adler32(filtered.data, adler)
            put_chunk(b"IDAT", deflated)
        put_chunk(b"IDAT", _LAST_EMPTY_BLOCK + struct.pack(">I", adler))
        put(_ending(signed_by, digest.hexdigest()))
    return digest.hexdigest()


def is_signed_by(path: Path, command: str) -> bool:
    """Whether `write_png` wrote the file for `command`, and no byte of it has changed since."""
    length = len(_ending(command, hashlib.sha256().hexdigest()))
    if _KEYWORD not in (ending := _tail(path, length)):
        return False
    return ending == _ending(command, hashlib.sha256(memoryview(path.read_bytes())[:-length]).hexdigest())


def is_unsigned_twinshot_png(path: Path) -> bool:
    """Whether the file starts and ends as `write_png` makes one without a signature."""
    first = b"".join(_chunk(b"IDAT", _ZLIB_HEADER))
    with path.open("rb") as file:
        start = file.read(_FIRST_DATA_AT + len(first))
    last = b"IDAT" + _LAST_EMPTY_BLOCK  # Two checksums of four bytes follow it.
    return start[_FIRST_DATA_AT:] == first and _tail(path, len(last) + 8 + _END_BYTES).startswith(last)


def _tail(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - length, 0))
        return file.read()


def _chunk(kind: bytes, data: bytes | memoryview) -> tuple[bytes | memoryview, ...]:
    return struct.pack(">I", len(data)) + kind, data, struct.pack(">I", zlib_ng.crc32(data, zlib_ng.crc32(kind)))


def _ending(command: str | None, digest: str) -> bytes:
    signature = _chunk(b"tEXt", _KEYWORD + f"{command} {digest}".encode()) if command else ()
    return b"".join((*signature, *_chunk(b"IEND", b"")))


def _compress(pixels: np.ndarray) -> tuple[np.ndarray, bytes | memoryview]:
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(len(pixels), -1).view(np.uint8)
    filtered = np.empty((len(rows), rows.shape[1] + 1), np.uint8)
    _filter(rows, rows.shape[1] // pixels.shape[1], filtered)
    # Sensor noise has no repeats worth searching for; only flat areas gain from run lengths.
    sample = filtered[::16]
    if np.count_nonzero(sample) > 0.4 * sample.size:
        return filtered, deflate_literals(filtered.reshape(-1))
    deflater = zlib_ng.compressobj(1, zlib_ng.DEFLATED, -15, 9, zlib_ng.Z_RLE)
    return filtered, deflater.compress(filtered.data) + deflater.flush(zlib_ng.Z_SYNC_FLUSH)


@kernel
def _filter(rows: np.ndarray, pixel_bytes: int, filtered: np.ndarray) -> None:
    """The first row looks only to its left, which makes strips independent of each other."""
    for y in range(len(rows)):
        left, here, out = rows[y], rows[y, pixel_bytes:], filtered[y, 1 + pixel_bytes :]
        filtered[y, 0] = _AVERAGE if y else _SUB
        for x in range(pixel_bytes):
            filtered[y, 1 + x] = left[x] - (rows[y - 1, x] >> 1 if y else 0)
        if y:
            above = rows[y - 1, pixel_bytes:]
            for x in range(len(here)):
                out[x] = here[x] - ((left[x] + above[x]) >> 1)
        else:
            for x in range(len(here)):
                out[x] = here[x] - left[x]
