"""BasicSR's three ways of reading pairs: folders, a meta info file, and LMDB."""

from pathlib import Path

import lmdb

from twinshot.core.errors import TwinshotError
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import SharedPair

_COMMIT_BYTES = 64 * 2**20
_PAGE_ALLOWANCE = 2**17  # For each picture: its last page, and those that the index copies, at any page size.


def write_basicsr(packer: Packer) -> list[Placement]:
    """Folders lq and gt for each track and split, with a meta info file and LMDB databases."""
    plan, pairs = packer.plan, []
    for (split, track), shared in plan.groups().items():
        folder = "/".join(filter(None, [plan.track_names[track], split]))
        pairs += packer.place(
            [placed(pair, f"{folder}/lq/{pair.key}.png", f"{folder}/gt/{pair.key}.png") for pair in shared]
        )
        packer.write(f"{folder}/meta_info.txt", "".join(f"{_described(pair)}\n" for pair in shared))
        for side in ("lq", "gt") if "target" in shared[0].files else ("lq",):
            packer.write(f"{folder}/{side}.lmdb/meta_info.txt", "".join(f"{_described(pair)} 1\n" for pair in shared))
            pictures = [packer.folder / folder / side / f"{pair.key}.png" for pair in shared]
            _write_database(packer.folder / folder / f"{side}.lmdb", pictures)
    if packer.bits == 16:
        packer.remarks.append("The pictures have 16 bits, of which BasicSR reads 8 unless told otherwise.")
    return pairs


def _described(pair: SharedPair) -> str:
    return f"{pair.key}.png ({pair.size[1]},{pair.size[0]},3)"


def _write_database(folder: Path, pictures: list[Path]) -> None:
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


BASICSR = ExportFormat(write_basicsr)
