"""Pictures inside LMDB databases and Parquet files.

In an export's index, `FOLDER.lmdb/KEY` is an entry of a database, and `FILE.parquet/COLUMN/N` is a cell of row N,
counted from 1.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from twinshot.core.errors import TwinshotError
from twinshot.core.images import decode_image, read_image

if TYPE_CHECKING:
    import pyarrow

_COMMIT_BYTES = 64 * 2**20
_PAGE_ALLOWANCE = 2**17  # For each picture: its last page, and those that the index copies, at any page size.


def read_exported(path: Path) -> np.ndarray:
    """(height, width, 3) pixels, from a file of an export or from one of its containers."""
    if path.parent.suffix == ".lmdb":
        return decode_image(_database_entry(path), path)
    if path.parent.parent.suffix == ".parquet":
        return _array_cell(path)
    return read_image(path)


def write_database(folder: Path, pictures: list[Path]) -> None:
    """Store each file under its stem."""
    import lmdb

    room = sum(picture.stat().st_size + _PAGE_ALLOWANCE for picture in pictures) + 2**20
    waiting = list(reversed(pictures))
    try:
        with lmdb.open(str(folder), map_size=room, lock=False, mode=0o666) as database:
            while waiting:
                # A transaction stays in memory until it ends.
                with database.begin(write=True) as transaction:
                    written = 0
                    while waiting and written < _COMMIT_BYTES:
                        picture = waiting.pop()
                        transaction.put(picture.stem.encode(), data := picture.read_bytes())
                        written += len(data)
    except lmdb.Error as error:
        raise TwinshotError(
            f"{folder.name} could not be written ({error}). Free some space, and run the same command again."
        ) from error
    # Readers fill it in. A writer's would hold its process number, and make each export differ.
    (folder / "lock.mdb").touch()


def write_parquet(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """An array becomes nested lists, and bytes become an image of `datasets`. Each row can be read on its own."""
    import pyarrow
    from pyarrow import parquet

    tables = (pyarrow.table({column: _cell(value) for column, value in row.items()}) for row in rows)
    first = next(tables)
    # With the high and the low bytes apart, the file is about as small as PNG.
    pixels = {
        name + ".list.element" * str(kind).count("list<"): "BYTE_STREAM_SPLIT"
        for name, kind in zip(first.schema.names, first.schema.types, strict=True)
        if "uint" in str(kind)
    }
    options = {"compression": "zstd", "use_dictionary": False, "column_encoding": pixels, "write_statistics": False}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema, **options) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _cell(value: Any) -> "pyarrow.Array":
    import pyarrow

    if isinstance(value, bytes):
        return pyarrow.array([{"bytes": value}], pyarrow.struct({"bytes": pyarrow.binary(), "path": pyarrow.string()}))
    if not isinstance(value, np.ndarray):
        return pyarrow.array([value])
    nested = pyarrow.array(value.ravel())
    for length in reversed(value.shape):
        nested = pyarrow.ListArray.from_arrays(np.arange(0, len(nested) + 1, length, dtype=np.int32), nested)
    return nested


def _database_entry(path: Path) -> bytes:
    import lmdb

    try:
        with lmdb.open(str(path.parent), readonly=True, lock=False) as database, database.begin() as transaction:
            return bytes(transaction.get(path.name.encode(), b""))
    except lmdb.Error as error:
        raise _damaged(path.parent, error) from error


def _array_cell(path: Path) -> np.ndarray:
    import pyarrow
    from pyarrow import parquet

    file, column = path.parent.parent, path.parent.name
    try:
        with parquet.ParquetFile(file) as table:
            row = table.read_row_group(int(path.name) - 1, [column, f"{column}_shape"], use_threads=False)
    except (OSError, pyarrow.ArrowException) as error:
        raise _damaged(file, error) from error
    values = row[column].combine_chunks().flatten(recursive=True)
    return np.array(values).reshape(row[f"{column}_shape"][0].as_py())


def _damaged(path: Path, error: Exception) -> TwinshotError:
    return TwinshotError(f"{path} cannot be read ({error}). Check the export with `twinshot verify`.")
