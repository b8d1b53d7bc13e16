"""The layout of the UDC 2020 challenge: numbered training pictures, and MATLAB files for validation and test."""

import math
from collections import Counter

import numpy as np

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import Split
from twinshot.core.stacks import MAX_STACK_BYTES, write_stack
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement, placed
from twinshot.dataset.exports.plan import SharedPair


def write_udc(packer: Packer) -> list[Placement]:
    """Train/TRACK/LQ and HQ, and a pair of MATLAB files for each held-out split and track."""
    groups = {group: shared for group, shared in packer.plan.groups().items() if group[0] != "train"}
    # First, so that a split that fits no MATLAB file is refused at once.
    for (split, _), shared in groups.items():
        _require_one_array(shared, split, packer.bits)
    pairs = packer.place(_training_pairs(packer))
    for (split, track), shared in groups.items():
        prefix = "_".join(filter(None, [packer.plan.track_names[track], split]))
        for role, word in (("input", "display"), ("target", "gt")):
            if role in shared[0].files:
                width, height = shared[0].input_size if role == "input" else shared[0].size
                pictures = np.empty((len(shared), height, width, 3), f"uint{packer.bits}")
                read = packer.runner.map(f"{prefix}_{word}.mat", packer.pixels, [pair.files[role] for pair in shared])
                for place, pixels in enumerate(read):
                    pictures[place] = pixels
                write_stack(packer.folder / f"{prefix}_{word}.mat", f"{split}_{word}", pictures)
        pairs += [
            placed(pair, f"{prefix}_display.mat/{place}", f"{prefix}_gt.mat/{place}")
            for place, pair in enumerate(shared, 1)
        ]
    return pairs


def _training_pairs(packer: Packer) -> list[Placement]:
    """One picture has one number in every track, as far as the tracks hold the same pictures."""
    numbers: dict[tuple[str, int], int] = {}
    seen, pairs = Counter[tuple[str, str]](), []
    for pair in packer.plan.pairs:
        if pair.split == "train":
            seen[pair.scene, pair.track] += 1
            number = numbers.setdefault((pair.scene, seen[pair.scene, pair.track]), len(numbers) + 1)
            folder = "/".join(filter(None, ["Train", packer.plan.track_names[pair.track].capitalize()]))
            pairs.append(placed(pair, f"{folder}/LQ/{number}.png", f"{folder}/HQ/{number}.png"))
    return pairs


def _require_one_array(shared: list[SharedPair], split: Split, bits: int) -> None:
    sizes = sorted({pair.size for pair in shared})
    if len(sizes) > 1:
        raise TwinshotError(
            f"A MATLAB file holds pictures of one size, and {split} has {sizes[0][0]}×{sizes[0][1]} and "
            f"{sizes[-1][0]}×{sizes[-1][1]}. Build the release with an image.size, or give another --format."
        )
    if len(shared) * math.prod(sizes[0]) * 3 * bits // 8 > MAX_STACK_BYTES:
        raise TwinshotError(
            f"The {len(shared)} {split} pictures are over the limit of 2 GiB for a MATLAB file. "
            "Build the release with a smaller image.size, or give another --format."
        )


UDC = ExportFormat(write_udc, bits=8)
