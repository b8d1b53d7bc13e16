"""BasicSR's layout: folders or LMDB databases of pairs, with an options file to train from."""

import shutil
from importlib.resources import files
from typing import Any

import numpy as np
import yaml

from twinshot.core.images import decode_image
from twinshot.core.png import write_png
from twinshot.dataset.exports.containers import write_database
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import SharedPair, portable_names

_READER, _READER_CLASS = "paired_16bit_dataset.py", "Paired16BitDataset"
_PATCH_SIDE, _ITERATIONS = 192, 100_000

_Sizes = dict[str, tuple[int, int]]
"""The width and height of each target, by its key."""


def write_basicsr(packer: Packer) -> list[Placement]:
    """lq, gt and masks for each track and split, and train.yml for each track."""
    plan, groups, placements = packer.plan, packer.plan.groups(), []
    suffix, key_suffix = (".lmdb", "") if packer.storage == "lmdb" else ("", ".png")
    for (split, track), shared in groups.items():
        folder = _path(plan.track_names[track], split)
        packer.place([_placed(pair, folder, "", ".png") for pair in shared])
        _finish(packer, folder, {pair.key: pair.size for pair in shared}, shared[0])
        placements += [_placed(pair, folder, suffix, key_suffix) for pair in shared]
        if split == "train":
            sizes = {pair.key: pair.size for pair in shared}
            if side := plan.options.sub_images:
                folder = f"{folder}_sub"
                sizes = _write_sub_images(packer, folder, shared, side)
                _finish(packer, folder, sizes, shared[0])
            has_val = any("target" in pair.files for pair in groups.get(("val", track), []))
            options = _options(packer, shared[0], folder, min(map(min, sizes.values())), has_val)
            packer.write(_path(plan.track_names[track], "train.yml"), yaml.safe_dump(options, sort_keys=False))
    if packer.bits == 16:
        packer.write(_READER, files("twinshot.dataset.exports").joinpath(f"{_READER}.jinja").read_bytes())
        packer.remarks.append(
            f"BasicSR reads only 8 of the 16 bits, so train.yml names a dataset class that reads all. Copy {_READER} "
            "into BasicSR's folder basicsr/data."
        )
    return placements


def _path(*parts: str) -> str:
    return "/".join(filter(None, parts))


def _placed(pair: SharedPair, folder: str, suffix: str, key_suffix: str) -> Placement:
    degraded, target = (f"{folder}/{side}{suffix}/{pair.key}{key_suffix}" for side in ("lq", "gt"))
    return placed(pair, degraded, target, masks=f"{folder}/masks")


def _finish(packer: Packer, folder: str, sizes: _Sizes, example: SharedPair) -> None:
    """List the PNG files in `folder`, or move them into databases."""

    def listing(scale: int, ending: str = "") -> str:
        return "".join(f"{key}.png ({h // scale},{w // scale},3){ending}\n" for key, (w, h) in sizes.items())

    sides = {"lq": example.scale} | ({"gt": 1} if "target" in example.files else {})
    if packer.storage == "png":
        packer.write(f"{folder}/meta_info.txt", listing(min(sides.values())))
        return
    for side, scale in sides.items():
        pictures = packer.folder / folder / side
        packer.write(f"{folder}/{side}.lmdb/meta_info.txt", listing(scale, " 1"))
        write_database(pictures.with_suffix(".lmdb"), [pictures / f"{key}.png" for key in sizes])
        shutil.rmtree(pictures)


def _write_sub_images(packer: Packer, folder: str, shared: list[SharedPair], side: int) -> _Sizes:
    """Squares that overlap by half, as BasicSR cuts them. `side` is in the target's pixels."""
    scale = shared[0].scale
    side = max(side // scale, 2)

    def cut(pair: SharedPair) -> _Sizes:
        planes = {"lq": (packer.pixels(pair.files["input"]), 1), "gt": (packer.pixels(pair.files["target"]), scale)}
        for column, file in pair.masks.items():
            planes[f"masks/{column.removesuffix('_mask')}"] = decode_image(file.read(), file.path)[..., 0], scale
        width, height = (min(side, length) for length in pair.input_size)
        lefts, tops = (_starts(length, side) for length in pair.input_size)
        corners = {f"{pair.key}_s{n:03}": at for n, at in enumerate(((x, y) for y in tops for x in lefts), 1)}
        for key, (left, top) in corners.items():
            for place, (pixels, factor) in planes.items():
                part = pixels[factor * top : factor * (top + height), factor * left : factor * (left + width)]
                write_png(packer.folder / folder / place / f"{key}.png", np.ascontiguousarray(part))
        return dict.fromkeys(corners, (scale * width, scale * height))

    return {key: size for sizes in packer.runner.map("Cutting sub-images", cut, shared) for key, size in sizes.items()}


def _starts(length: int, side: int) -> list[int]:
    last = max(length - side, 0)
    return [*range(0, last, side // 2), last]


def _options(packer: Packer, example: SharedPair, train_folder: str, shortest: int, has_val: bool) -> dict[str, Any]:
    """A whole training run, with a small network that takes any scale. Paths begin at the export's folder."""
    release, scale, track = packer.plan.release, example.scale, packer.plan.track_names[example.track]
    name = "_".join(filter(None, [portable_names([release.name])[release.name], track]))

    def dataset(folder: str) -> dict[str, Any]:
        is_lmdb = packer.storage == "lmdb"
        return {
            "name": folder.replace("/", "_"),
            "type": _READER_CLASS if packer.bits == 16 else "PairedImageDataset",
            **{f"dataroot_{side}": f"{folder}/{side}" + ".lmdb" * is_lmdb for side in ("gt", "lq")},
            **({} if is_lmdb else {"meta_info_file": f"{folder}/meta_info.txt"}),
            "io_backend": {"type": "lmdb" if is_lmdb else "disk"},
        }

    training = {
        "gt_size": min(_PATCH_SIDE, shortest) // scale * scale,
        "use_hflip": True,
        "use_rot": False,  # A panel's blur and falling rain have a direction.
        "num_worker_per_gpu": 4,
        "batch_size_per_gpu": 8,
        "dataset_enlarge_ratio": 100,
    }
    metrics = {
        metric: {"type": f"calculate_{metric}", "crop_border": 0, "test_y_channel": False}
        for metric in ("psnr", "ssim")
    }
    return {
        "name": name,
        "model_type": "SRModel",
        "scale": scale,
        "num_gpu": "auto",
        "manual_seed": 0,
        "datasets": {"train": dataset(train_folder) | training}
        | ({"val": dataset(_path(track, "val"))} if has_val else {}),
        "network_g": {"type": "SRVGGNetCompact", "num_feat": 64, "num_conv": 16, "upscale": scale},
        "path": {"pretrain_network_g": None, "resume_state": None},
        "train": {
            "optim_g": {"type": "Adam", "lr": 0.0002},
            "scheduler": {"type": "CosineAnnealingRestartLR", "periods": [_ITERATIONS], "restart_weights": [1]},
            "total_iter": _ITERATIONS,
            "pixel_opt": {"type": "L1Loss"},
        },
        **({"val": {"val_freq": 5000, "save_img": False, "metrics": metrics}} if has_val else {}),
        "logger": {"print_freq": 100, "save_checkpoint_freq": 5000, "use_tb_logger": False},
    }


BASICSR = ExportFormat(write_basicsr, storages=("png", "lmdb"), has_sub_images=True)
