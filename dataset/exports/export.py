"""The job: from a release to a copy that can be shared."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256, to_json
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.progress import Runner
from twinshot.core.tables import format_rows
from twinshot.core.templates import render_markdown
from twinshot.dataset.exports.basicsr import write_basicsr
from twinshot.dataset.exports.croissant import croissant
from twinshot.dataset.exports.destination import staged
from twinshot.dataset.exports.folders import write_folders, write_nh_haze
from twinshot.dataset.exports.huggingface import front_matter, write_huggingface
from twinshot.dataset.exports.packing import Packer, Placed, read_checked
from twinshot.dataset.exports.plan import PHASES, ExportOptions, Original, Plan, plan_export
from twinshot.dataset.exports.udc import write_udc
from twinshot.dataset.release.contents import files_in, read_checksums, sealed
from twinshot.dataset.release.layout import EXPORT_INDEX, Release, manifest_name, read_release

FORMAT = 1
_COLUMNS = ("id", "scene", "track", "split", "number", "input", "target")


@dataclass(frozen=True)
class Layout:
    name: str
    write: Callable[[Packer], list[Placed]]
    plan: Callable[[Release, ExportOptions], Plan] = plan_export
    bits: int | None = None
    """The depth that its readers expect, if they expect one."""
    organisers_only: bool = False


LAYOUTS = (
    Layout("folders", write_folders),
    Layout("nh-haze", write_nh_haze),
    Layout("udc", write_udc, bits=8),
    Layout("basicsr", write_basicsr),
    Layout("huggingface", write_huggingface),
)


@dataclass(frozen=True)
class ExportResult:
    path: Path
    format: str
    phase: str
    organisers_only: bool
    inputs: dict[Split, int]
    targets: dict[Split, int]
    remarks: list[str]


def export_release(folder: Path, out: Path, layout: Layout, options: ExportOptions, runner: Runner) -> ExportResult:
    """Writes a zip file if the name of `out` says so."""
    if options.phase not in PHASES:
        raise TwinshotError(f"There is no phase {options.phase!r}. Choose from {', '.join(PHASES)}.")
    if options.bits not in (None, 8, 16):
        raise TwinshotError(f"Pictures cannot have {options.bits} bits. Give 8 or 16.")
    if out.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(out.resolve()):
        raise TwinshotError(f"{out} and the release {folder} lie one inside the other. Give a folder beside it.")
    plan = layout.plan(read_release(folder), options)
    # The manifests decide what is withheld, so they must be as they were built.
    checksums = read_checksums(folder)
    for name in (DESCRIPTION, *map(manifest_name, SPLITS)):
        read_checked(Original(folder / name, checksums[name]))

    with staged(out, as_zip=out.suffix.lower() == ".zip") as staging:
        packer = Packer(plan, staging, runner, options.bits or layout.bits or plan.bits)
        if packer.bits < plan.bits:
            packer.remarks.append("The pictures were rounded from 16 to 8 bits. To score as on these, add --bits 8.")
        pairs = layout.write(packer)
        inputs = {split: sum(pair.item.split == split and bool(pair.input) for pair in pairs) for split in SPLITS}
        targets = {split: sum(pair.item.split == split and bool(pair.target) for pair in pairs) for split in SPLITS}
        _write_index(packer, layout, pairs)
        if not layout.organisers_only:
            _describe(packer, layout, pairs, inputs, targets)
        packer.write(CHECKSUMS, "".join(f"{digest}  {name}\n" for name, digest in _checksums(packer).items()))
    remarks = plan.remarks + packer.remarks
    return ExportResult(out, layout.name, options.phase, layout.organisers_only, inputs, targets, remarks)


def _write_index(packer: Packer, layout: Layout, pairs: list[Placed]) -> None:
    rows = []
    for pair in pairs:
        item = pair.item
        cells = item.name, item.scene, item.track, item.split, item.number, pair.input, pair.target or ""
        rows.append(dict(zip(_COLUMNS, cells, strict=True)))
    index = {key: packer.plan.description[key] for key in ("name", "version", "licence", "simulated")} | {
        "layout": layout.name,
        "phase": packer.plan.options.phase,
        "organisers_only": layout.organisers_only,
        "pairs": rows,
    }
    packer.write(EXPORT_INDEX, to_json({"format": FORMAT} | index, indent=1) + "\n")
    if not layout.organisers_only:
        packer.write("pairs.csv", format_rows(rows, _COLUMNS))


def _describe(
    packer: Packer, layout: Layout, pairs: list[Placed], inputs: dict[Split, int], targets: dict[Split, int]
) -> None:
    plan, options = packer.plan, packer.plan.options
    card = render_markdown(
        "card.md.jinja",
        "twinshot.dataset.exports",
        plan=plan,
        release=plan.description,
        layout=layout.name,
        bits=packer.bits,
        inputs=inputs,
        targets=targets,
        kinds={kind for item in plan.items for kind in item.files} | {name.split("/")[0] for name in plan.others},
    )
    if layout.name == "huggingface":
        card = f"---\n{yaml.safe_dump(front_matter(plan), sort_keys=False)}---\n\n{card}"
    packer.write("README.md", card)
    packer.write("croissant.json", to_json(croissant(plan, pairs, EXPORT_INDEX, _checksums(packer)), indent=1) + "\n")
    stated = {"--creator": options.creator, "--url": options.url, "--published": options.published}
    if unstated := [option for option, value in stated.items() if not value]:
        packer.remarks.append(f"To complete croissant.json as its specification requires, give {', '.join(unstated)}.")


def _checksums(packer: Packer) -> dict[str, str]:
    names = sealed(files_in(packer.folder))
    packer.checksums |= {name: sha256(packer.folder / name) for name in names if name not in packer.checksums}
    return {name: packer.checksums[name] for name in names}
