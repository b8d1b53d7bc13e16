"""An image folder or Parquet files for the `datasets` library, and the front matter of their card."""

import math
from functools import cache
from typing import Any

import cv2
import numpy as np
import yaml

from twinshot.core.files import to_json
from twinshot.core.images import decode_image, shrink
from twinshot.core.naming import SPLITS
from twinshot.core.pairs import LOG
from twinshot.core.transfer import recode
from twinshot.dataset.exports.containers import write_parquet
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import ExportPlan, SharedPair, portable_names

_SPLIT_NAMES = {"train": "train", "val": "validation", "test": "test"}
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M")
# The Hub refuses a card with a licence outside its own list.
_LICENCES = {
    "apache-2.0", "bsd-2-clause", "bsd-3-clause", "cc-by-3.0", "cc-by-4.0", "cc-by-nc-4.0", "cc-by-nc-nd-4.0",
    "cc-by-nc-sa-4.0", "cc-by-nd-4.0", "cc-by-sa-4.0", "cc0-1.0", "cdla-permissive-2.0", "mit", "odbl", "odc-by",
}  # fmt: skip
_PIXELS_PER_FILE = 50_000_000  # Of the targets. At 16 bits, the file then has about 500 MB.
_SAMPLES, _SAMPLE_SIDE = 3, 480


def write_huggingface(packer: Packer) -> list[Placement]:
    """A folder for each split, and a few small pictures for the card."""
    write = _write_arrays if packer.storage == "parquet" else _write_image_folder
    splits = ([pair for pair in packer.plan.pairs if pair.split == split] for split in SPLITS)
    placements = [placement for shared in splits if shared for placement in write(packer, shared)]
    _write_samples(packer)
    if packer.bits == 16:
        packer.remarks.append(
            "`datasets` decodes only 8 bits of a 16-bit PNG file, so the pictures are arrays in Parquet files."
            if packer.storage == "parquet"
            else "The pictures have 16 bits, of which `datasets` decodes 8. To keep all, leave out --storage png."
        )
    return placements


def _write_image_folder(packer: Packer, shared: list[SharedPair]) -> list[Placement]:
    folder, plan = f"data/{shared[0].split}", packer.plan
    placements = packer.place(
        [
            placed(pair, f"{folder}/input/{pair.key}.png", f"{folder}/target/{pair.key}.png", masks=f"{folder}/masks")
            for pair in shared
        ]
    )
    rows, mask_columns, text_columns = [], _mask_columns(plan, shared), _text_columns(plan)
    for each in placements:
        names = {"input": each.input} | ({"target": each.target} if each.target else {})
        for column in mask_columns:
            # The reader cannot load a split in which a column is always empty.
            names[column] = each.masks.get(column) or "{}/masks/none/{}x{}.png".format(folder, *each.pair.size)
            if column not in each.masks:
                packer.write(names[column], _black(each.pair.size))
        files = {f"{column}_file_name": name.removeprefix(f"{folder}/") for column, name in names.items()}
        rows.append(files | _texts(each.pair, text_columns))
    # JSON lines, because the reader would turn a CSV's id 01 into 1.
    packer.write(f"{folder}/metadata.jsonl", "".join(to_json(row) + "\n" for row in rows))
    return placements


def _write_arrays(packer: Packer, shared: list[SharedPair]) -> list[Placement]:
    plan, placements = packer.plan, []
    shapes, mask_columns, text_columns = _shapes(plan, shared), _mask_columns(plan, shared), _text_columns(plan)

    def row(pair: SharedPair) -> dict[str, Any]:
        pictures = {role: packer.pixels(pair.files[role]) for role in shapes}
        return {
            **{role: pixels if shapes[role] else pixels.ravel() for role, pixels in pictures.items()},
            **{f"{role}_shape": list(pixels.shape) for role, pixels in pictures.items()},
            **{name: pair.masks[name].read() if name in pair.masks else _black(pair.size) for name in mask_columns},
            **_texts(pair, text_columns),
        }

    per_file = max(_PIXELS_PER_FILE // max(math.prod(pair.size) for pair in shared), 1)
    for number, first in enumerate(range(0, len(shared), per_file)):
        name, inside = f"data/{shared[0].split}/{number:05}.parquet", shared[first : first + per_file]
        write_parquet(packer.folder / name, packer.runner.map(name, row, inside))
        placements += [placed(pair, f"{name}/input/{n}", f"{name}/target/{n}") for n, pair in enumerate(inside, 1)]
    return placements


def _write_samples(packer: Packer) -> None:
    """Training pairs only, whose targets every phase shares."""
    training = [pair for pair in packer.plan.pairs if pair.split == "train"]
    count = min(_SAMPLES, len(training))
    for pair in (training[number * len(training) // count] for number in range(count)):
        for role in ("input", "target"):
            pixels = decode_image(pair.files[role].read(), pair.files[role].path)
            shown = shrink(recode(pixels, packer.plan.release.encoding, 8, "srgb"), _SAMPLE_SIDE)
            packer.write(f"samples/{pair.key}_{role}.jpg", cv2.imencode(".jpg", shown[..., ::-1])[1].tobytes())
        packer.samples.append(pair)


def front_matter(packer: Packer) -> dict[str, Any]:
    """The splits of one config must have the same columns, so those without targets have a config of their own."""
    plan, configs, infos = packer.plan, [], []
    pattern = "*.parquet" if packer.storage == "parquet" else "**"
    for name, has_targets in (("default", True), ("inputs", False)):
        if shared := [pair for pair in plan.pairs if ("target" in pair.files) == has_targets]:
            splits = dict.fromkeys(pair.split for pair in shared)
            files = [{"split": _SPLIT_NAMES[split], "path": f"data/{split}/{pattern}"} for split in splits]
            configs.append({"config_name": name, "data_files": files})
            infos.append({"config_name": name, "features": _features(packer, shared)})
    licences = {credit.licence for credit in plan.release.credits.values()}
    return {
        "pretty_name": plan.release.name,
        **_licence(plan.release.licence if licences <= {plan.release.licence} else "see the sources"),
        "task_categories": ["image-to-image"],
        "size_categories": [_SIZES[min(max(int(math.log10(len(plan.pairs))) - 2, 0), len(_SIZES) - 1)]],
        "tags": [
            "image-restoration",
            plan.release.recipe.degradation,
            *(["synthetic"] if plan.release.simulated else []),
        ],
        "configs": configs,
        "dataset_info": infos,
    }


def _features(packer: Packer, shared: list[SharedPair]) -> list[dict[str, Any]]:
    shapes, kind = _shapes(packer.plan, shared), f"uint{packer.bits}"
    features: list[dict[str, Any]] = [{"name": role, "dtype": "image"} for role in shapes]
    if packer.storage == "parquet":
        features = [
            {"name": role} | ({"dtype": {"array3_d": {"shape": shape, "dtype": kind}}} if shape else {"list": kind})
            for role, shape in shapes.items()
        ]
        features += [{"name": f"{role}_shape", "list": "int64"} for role in shapes]
    features += [{"name": column, "dtype": "image"} for column in _mask_columns(packer.plan, shared)]
    return features + [{"name": column, "dtype": "string"} for column in _text_columns(packer.plan)]


def _shapes(plan: ExportPlan, shared: list[SharedPair]) -> dict[str, list[int] | None]:
    """By role, the shape of all the export's pictures. Where they differ it is `None`, and the arrays are flat."""
    sizes = {"input": {pair.input_size for pair in plan.pairs}, "target": {pair.size for pair in plan.pairs}}
    return {
        role: [*reversed(next(iter(found))), 3] if len(found) == 1 else None
        for role, found in sizes.items()
        if role in shared[0].files
    }


def _mask_columns(plan: ExportPlan, shared: list[SharedPair]) -> list[str]:
    return sorted({column for pair in plan.pairs for column in pair.masks}) if "target" in shared[0].files else []


def _text_columns(plan: ExportPlan) -> list[str]:
    logged = sorted({column for pair in plan.pairs for column in pair.cells if column.startswith(LOG)})
    return ["id", "scene", "track", *(("source", "licence") if plan.release.credits else ()), *logged]


def _texts(pair: SharedPair, columns: list[str]) -> dict[str, str]:
    cells = {"id": pair.name, "scene": pair.scene, "track": pair.track, "source": pair.source, **pair.cells}
    return {column: cells.get(column, "") for column in columns}


@cache
def _black(size: tuple[int, int]) -> bytes:
    """A PNG file of a mask that covers nothing."""
    return cv2.imencode(".png", np.zeros(size[::-1], np.uint8))[1].tobytes()


def _licence(licence: str) -> dict[str, str]:
    name = "-".join(licence.lower().split())
    if name in _LICENCES or name == "not-stated":
        return {"license": name if name in _LICENCES else "unknown"}
    return {"license": "other", "license_name": portable_names([name])[name].replace("_", "-")}


HUGGINGFACE = ExportFormat(
    write_huggingface,
    storages=("png", "parquet"),
    deep_storage="parquet",
    card_header=lambda packer: f"---\n{yaml.safe_dump(front_matter(packer), sort_keys=False)}---\n\n",
)
