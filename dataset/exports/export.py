"""The job: from a release to a copy that can be shared."""

from dataclasses import dataclass
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256, to_builtins, to_json
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import CHECKSUMS
from twinshot.core.pairs import LOG
from twinshot.core.progress import Runner
from twinshot.core.tables import format_rows
from twinshot.dataset.exports.card import format_card
from twinshot.dataset.exports.croissant import croissant
from twinshot.dataset.exports.destination import staged
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement
from twinshot.dataset.exports.plan import PHASES, ExportOptions
from twinshot.dataset.release.contents import CARD, EXPORT_INDEX, files_in, format_checksums, sealed
from twinshot.dataset.release.export_index import ExportIndex
from twinshot.dataset.release.release import read_release

_COLUMNS = ("id", "scene", "track", "split", "number", "input", "target")
_SAMPLED = 4
_SMALLEST_SUB_IMAGE = 32


@dataclass(frozen=True)
class ExportResult:
    """The outcome of an export."""

    path: Path
    format: str
    phase: str
    organisers_only: bool
    inputs: dict[Split, int]
    targets: dict[Split, int]
    remarks: list[str]


def export_release(
    folder: Path, out: Path, name: str, layout: ExportFormat, options: ExportOptions, runner: Runner
) -> ExportResult:
    """Export the release in `folder` in the format called `name`. An `out` that ends in .zip is a zip file."""
    _check_options(name, layout, options)
    if out.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(out.resolve()):
        raise TwinshotError(f"{out} and the release {folder} lie one inside the other. Give a folder beside it.")
    release = read_release(folder)
    plan = layout.plan(release, options)
    image = plan.release.recipe.image

    with staged(out, as_zip=out.suffix.lower() == ".zip") as staging:
        bits, encoding = options.bits or layout.bits or image.bits, options.encoding or image.encoding
        storage = options.storage or (layout.deep_storage if bits == 16 else "png")
        packer = Packer(plan, staging, runner, bits, encoding, storage)
        if bits < image.bits or encoding != image.encoding:
            packer.remarks.append(_loss_remark(packer))
        placements = layout.write(packer)
        masks = {path: each.pair.files[column] for each in placements for column, path in each.masks.items()}
        packer.copy({path: file for path, file in masks.items() if path not in packer.checksums})
        inputs = {split: sum(each.pair.split == split and bool(each.input) for each in placements) for split in SPLITS}
        targets = {
            split: sum(each.pair.split == split and bool(each.target) for each in placements) for split in SPLITS
        }
        _write_index(packer, name, layout, placements)
        if not layout.organisers_only:
            card = format_card(packer, release, name, placements, inputs, targets)
            packer.write(CARD, layout.card_header(packer) + card)
            _write_croissant(packer, placements)
        packer.write(CHECKSUMS, format_checksums(_checksums(packer)))
    remarks = plan.remarks + packer.remarks
    return ExportResult(out, name, options.phase, layout.organisers_only, inputs, targets, remarks)


def _check_options(name: str, layout: ExportFormat, options: ExportOptions) -> None:
    if options.phase not in PHASES:
        raise TwinshotError(f"There is no phase {options.phase!r}. Choose from {', '.join(PHASES)}.")
    if options.bits not in (None, 8, 16):
        raise TwinshotError(f"Pictures cannot have {options.bits} bits. Give 8 or 16.")
    if options.encoding not in (None, "srgb", "linear"):
        raise TwinshotError(f"There is no encoding {options.encoding!r}. Give srgb or linear.")
    if options.storage not in (None, *layout.storages):
        raise TwinshotError(
            f"The format {name} has no storage {options.storage!r}. Give {' or '.join(layout.storages)}."
        )
    if options.sub_images is not None and not layout.has_sub_images:
        raise TwinshotError(f"The format {name} has no sub-images. Leave out --sub-images, or give --format basicsr.")
    if options.sub_images is not None and options.sub_images < _SMALLEST_SUB_IMAGE:
        raise TwinshotError(f"--sub-images is a side in pixels, from {_SMALLEST_SUB_IMAGE}. Give 480, for example.")


def _loss_remark(packer: Packer) -> str:
    """Measured as the pictures look: in sRGB, on the first few inputs."""
    import numpy as np

    from twinshot.core.images import decode_image
    from twinshot.core.metrics import psnr
    from twinshot.core.transfer import recode

    image, scores, medians = packer.plan.release.recipe.image, [], []
    for file in (pair.files["input"] for pair in packer.plan.pairs[:: len(packer.plan.pairs) // _SAMPLED + 1]):
        released, exported = decode_image(file.read(), file.path), packer.pixels(file)
        scores.append(psnr(recode(exported, packer.encoding, 16, "srgb"), recode(released, image.encoding, 16, "srgb")))
        medians.append(int(np.median(exported[::4, ::4])))
    remark = (
        f"The pictures were rounded from {image.bits}-bit {image.encoding} to {packer.bits}-bit {packer.encoding}. "
        f"Seen in sRGB, the worst of {len(scores)} sampled inputs is then {min(scores):.1f} dB from the released one"
    )
    if (packer.bits, packer.encoding) != (8, "linear"):
        return f"{remark}."
    return (
        f"{remark}, and the darkest has a median of {min(medians)} of 255. To keep the shadows, add --encoding srgb or "
        "--bits 16."
    )


def _write_index(packer: Packer, name: str, layout: ExportFormat, placements: list[Placement]) -> None:
    plan, release = packer.plan, packer.plan.release
    rows = []
    for each in placements:
        pair = each.pair
        cells = pair.name, pair.scene, pair.track, pair.split, pair.number, each.input, each.target or ""
        row = dict(zip(_COLUMNS, cells, strict=True))
        if pair.source:
            row |= {
                "source": pair.source,
                **(vars(release.credits[pair.source]) if pair.source in release.credits else {}),
            }
        row |= each.masks
        rows.append(
            row
            | {column: text for column, text in pair.cells.items() if column.startswith((LOG, "simulated", "scale"))}
        )
    columns = list(dict.fromkeys([*_COLUMNS, *(column for row in rows for column in row)]))
    index = ExportIndex(
        name=release.name,
        version=release.version,
        licence=release.licence,
        simulated=release.simulated,
        layout=name,
        phase=plan.options.phase,
        organisers_only=layout.organisers_only,
        is_whole=plan.is_whole,
        bits=packer.bits,
        encoding=packer.encoding,
        storage=packer.storage,
        recipe=packer.recipe.to_json(),
        sources=to_builtins(release.credits),
        pairs=[dict.fromkeys(columns, "") | row for row in rows],
    )
    packer.write(EXPORT_INDEX, to_json(index, indent=1) + "\n")
    if not layout.organisers_only:
        packer.write("pairs.csv", format_rows(rows, columns))


def _write_croissant(packer: Packer, placements: list[Placement]) -> None:
    options = packer.plan.options
    metadata = croissant(packer.plan, placements, EXPORT_INDEX, _checksums(packer))
    packer.write("croissant.json", to_json(metadata, indent=1) + "\n")
    stated = {"--creator": options.creator, "--url": options.url, "--published": options.published}
    if unstated := [option for option, value in stated.items() if not value]:
        packer.remarks.append(f"To complete croissant.json as its specification requires, give {', '.join(unstated)}.")


def _checksums(packer: Packer) -> dict[str, str]:
    names = sealed(files_in(packer.folder))
    packer.checksums |= {name: sha256(packer.folder / name) for name in names if name not in packer.checksums}
    return {name: packer.checksums[name] for name in names}
