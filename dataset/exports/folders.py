"""twinshot's own layout, and NH-HAZE's."""

from dataclasses import replace

from twinshot.core.files import to_json
from twinshot.core.naming import SPLITS
from twinshot.core.outputs import DESCRIPTION
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import SharedPair
from twinshot.dataset.release.contents import pair_file_name
from twinshot.dataset.release.release import format_manifests


def write_folders(packer: Packer) -> list[Placement]:
    """A release in its own right, in whose manifests a withheld target's cells are empty."""
    plan = packer.plan

    def name(pair: SharedPair, column: str) -> str:
        return pair_file_name(column, pair.split, pair.name)

    def row(pair: SharedPair) -> dict[str, object]:
        names = {column: name(pair, column) for column in pair.files}
        return {
            "id": pair.name,
            "scene": pair.scene,
            "track": pair.track,
            "width": pair.size[0],
            "height": pair.size[1],
            "number": pair.number,
            "offered": pair.is_offered,
            **({"source": pair.source} if pair.source else {}),
            **pair.cells,
            **names,
            **{f"{role}_sha256": packer.checksums[names[role]] for role in ("input", "target") if role in names},
        }

    def placement(pair: SharedPair) -> Placement:
        masks = {column: name(pair, column) for column in pair.masks}
        return replace(placed(pair, name(pair, "input"), name(pair, "target")), masks=masks)

    placements = packer.place(list(map(placement, plan.pairs)))
    beside = {name(pair, column): file for pair in plan.pairs for column, file in pair.files.items()}
    packer.copy({name: file for name, file in beside.items() if name not in packer.checksums} | plan.others)
    for manifest, text in format_manifests((pair.split, row(pair)) for pair in plan.pairs).items():
        packer.write(manifest, text)
    whole = {split: [pair for pair in plan.pairs if pair.split == split and "target" in pair.files] for split in SPLITS}
    description = replace(
        replace(plan.release, recipe=packer.recipe).description(),
        pairs={split: len(pairs) for split, pairs in whole.items()},
        scenes={split: len({pair.scene for pair in pairs}) for split, pairs in whole.items()},
    )
    packer.write(DESCRIPTION, to_json(description, indent=1) + "\n")
    return placements


def write_nh_haze(packer: Packer) -> list[Placement]:
    """ID_hazy.png and ID_GT.png in one folder."""
    return packer.place([placed(pair, f"{pair.key}_hazy.png", f"{pair.key}_GT.png") for pair in packer.plan.pairs])


FOLDERS = ExportFormat(write_folders)
NH_HAZE = ExportFormat(write_nh_haze)
