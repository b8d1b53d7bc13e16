"""twinshot's own layout, and NH-HAZE's."""

from twinshot.core.files import to_json
from twinshot.core.naming import SPLITS
from twinshot.core.outputs import DESCRIPTION
from twinshot.core.tables import format_rows
from twinshot.dataset.exports.packing import Packer, Placed, placed
from twinshot.dataset.exports.plan import Item
from twinshot.dataset.release.layout import FIXED_COLUMNS, PAIR_FILES, manifest_name


def write_folders(packer: Packer) -> list[Placed]:
    """A release in its own right, in whose manifests a withheld target's cells are empty."""
    plan = packer.plan

    def name(item: Item, column: str) -> str:
        return PAIR_FILES[column].format(split=item.split, id=item.name)

    def row(item: Item) -> dict[str, str]:
        names = {column: name(item, column) for column in item.files}
        digests = {f"{role}_sha256": packer.checksums[names[role]] for role in ("input", "target") if role in names}
        return (
            {"id": item.name, "scene": item.scene, "track": item.track, "number": item.number}
            | item.cells
            | names
            | digests
        )

    pairs = packer.place([placed(item, name(item, "input"), name(item, "target")) for item in plan.items])
    beside = {name(item, column): file for item in plan.items for column, file in item.files.items()}
    packer.copy({name: file for name, file in beside.items() if name not in packer.checksums} | plan.others)

    rows = {split: [row(item) for item in plan.items if item.split == split] for split in SPLITS}
    columns = list(
        dict.fromkeys([*FIXED_COLUMNS, *(column for split in SPLITS for row in rows[split] for column in row)])
    )
    for split in SPLITS:
        packer.write(manifest_name(split), format_rows(rows[split], columns))
    recipe = plan.description["recipe"]
    description = plan.description | {
        "pairs": {split: sum("target" in row for row in rows[split]) for split in SPLITS},
        "scenes": {split: len({row["scene"] for row in rows[split] if "target" in row}) for split in SPLITS},
        "left_out": [],
        "recipe": recipe | {"image": recipe.get("image", {}) | {"bits": packer.bits}},
    }
    packer.write(DESCRIPTION, to_json(description, indent=1) + "\n")
    return pairs


def write_nh_haze(packer: Packer) -> list[Placed]:
    return packer.place([placed(item, f"{item.key}_hazy.png", f"{item.key}_GT.png") for item in packer.plan.items])
