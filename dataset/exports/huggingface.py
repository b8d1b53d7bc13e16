"""An image folder for the `datasets` library, and the front matter of its card."""

import math
from typing import Any

import yaml

from twinshot.core.files import to_json
from twinshot.core.naming import SPLITS
from twinshot.core.pairs import LOG
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import ExportPlan, portable_names

_SPLIT_NAMES = {"train": "train", "val": "validation", "test": "test"}
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M")
# The Hub refuses a card with a licence outside its own list.
_LICENCES = {
    "apache-2.0", "bsd-2-clause", "bsd-3-clause", "cc-by-3.0", "cc-by-4.0", "cc-by-nc-4.0", "cc-by-nc-nd-4.0",
    "cc-by-nc-sa-4.0", "cc-by-nd-4.0", "cc-by-sa-4.0", "cc0-1.0", "cdla-permissive-2.0", "mit", "odbl", "odc-by",
}  # fmt: skip


def write_huggingface(packer: Packer) -> list[Placement]:
    """A folder for each split, with its metadata.jsonl."""
    pairs = packer.place(
        [
            placed(pair, f"data/{pair.split}/input/{pair.key}.png", f"data/{pair.split}/target/{pair.key}.png")
            for pair in packer.plan.pairs
        ]
    )
    columns = _text_columns(packer.plan)
    for split in SPLITS:
        # JSON lines, because the reader would turn a CSV's id 01 into 1.
        if rows := [_row(each, columns) for each in pairs if each.pair.split == split]:
            packer.write(f"data/{split}/metadata.jsonl", "".join(to_json(row) + "\n" for row in rows))
    if packer.bits == 16:
        packer.remarks.append(
            "The pictures have 16 bits, of which `datasets` decodes 8. The card shows how to get all."
        )
    return pairs


def front_matter(plan: ExportPlan) -> dict[str, Any]:
    """The splits of one config must have the same columns, so those without targets have a config of their own."""
    configs, infos = [], []
    for name, roles in (("default", ["input", "target"]), ("inputs", ["input"])):
        splits = dict.fromkeys(pair.split for pair in plan.pairs if ("target" in pair.files) == ("target" in roles))
        if splits:
            files = [{"split": _SPLIT_NAMES[split], "path": f"data/{split}/**"} for split in splits]
            configs.append({"config_name": name, "data_files": files})
            features = [{"name": role, "dtype": "image"} for role in roles]
            features += [{"name": column, "dtype": "string"} for column in _text_columns(plan)]
            infos.append({"config_name": name, "features": features})
    licences = {credit.licence for credit in plan.release.credits.values()}
    return {
        "pretty_name": plan.release.name,
        **_licence(plan.release.licence if licences <= {plan.release.licence} else "see the sources"),
        "task_categories": ["image-to-image"],
        "size_categories": [_SIZES[min(max(int(math.log10(len(plan.pairs))) - 2, 0), len(_SIZES) - 1)]],
        "tags": ["image-restoration", *(["synthetic"] if plan.release.simulated else [])],
        "configs": configs,
        "dataset_info": infos,
    }


def _text_columns(plan: ExportPlan) -> list[str]:
    logged = sorted({column for pair in plan.pairs for column in pair.cells if column.startswith(LOG)})
    return ["id", "scene", "track", *(("source", "licence") if plan.release.credits else ()), *logged]


def _row(each: Placement, columns: list[str]) -> dict[str, str]:
    names = {"input_file_name": each.input, "target_file_name": each.target}
    row = {column: name.split("/", 2)[2] for column, name in names.items() if name}
    pair = each.pair
    cells = {"id": pair.name, "scene": pair.scene, "track": pair.track, "source": pair.source, **pair.cells}
    return row | {column: cells.get(column, "") for column in columns}


def _licence(licence: str) -> dict[str, str]:
    name = "-".join(licence.lower().split())
    if name in _LICENCES or name == "not-stated":
        return {"license": name if name in _LICENCES else "unknown"}
    return {"license": "other", "license_name": portable_names([name])[name].replace("_", "-")}


HUGGINGFACE = ExportFormat(
    write_huggingface, card_header=lambda plan: f"---\n{yaml.safe_dump(front_matter(plan), sort_keys=False)}---\n\n"
)
