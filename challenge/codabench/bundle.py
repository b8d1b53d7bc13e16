"""The bundle: settings, pages, the scoring program, and the reference data of each phase and track."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from importlib.resources import files
from typing import Any

import numpy as np
import yaml

from twinshot.challenge.codabench.scorer import REFERENCE
from twinshot.core.errors import TwinshotError
from twinshot.core.files import to_json
from twinshot.core.naming import Split
from twinshot.core.png import write_png
from twinshot.core.ssim_presets import SSIM_PRESETS
from twinshot.core.templates import render_markdown
from twinshot.dataset.exports.packing import ExportFormat, Packer, Placement
from twinshot.dataset.exports.plan import ExportOptions, ExportPlan, SharedPair, plan_export
from twinshot.dataset.release.release import Release

_IMAGE = "codalab/codalab-legacy:py312"
_CARRIED = {"challenge": ("matching.py", "readme.py"), "core": ("naming.py", "ssim_presets.py")}
_PHASE_NAMES: dict[Split, str] = {"val": "Validation", "test": "Test"}
# Far off, so that nothing opens before the organiser has chosen when.
_UNSCHEDULED = date(2099, 1, 1), date(2099, 2, 1), date(2099, 3, 1)
_NOTICE = "ORGANISERS-ONLY.md"
_TIME_LIMIT_S = 600
"""The most that Codabench's public workers give one run."""
_SECONDS_PER_MEGAPIXEL = 1.5
"""For the scorer, with room for a slow worker."""


def plan_bundle(release: Release, options: ExportOptions) -> ExportPlan:
    """The targets of just those inputs that entrants get. Test targets wait until the test phase is asked for."""
    if options.ssim not in SSIM_PRESETS:
        raise TwinshotError(f"There is no SSIM preset {options.ssim!r}. Choose from {', '.join(SSIM_PRESETS)}.")
    if options.schedule and not options.schedule[0] < options.schedule[1] < options.schedule[2]:
        raise TwinshotError("The schedule's three dates must each be later than the one before.")
    plan = plan_export(release, replace(options, phase="final"))
    splits = ("val", "test") if options.phase in ("test", "final") else ("val",)
    shared = [pair for pair in plan.pairs if pair.split in splits and (pair.is_offered or options.all_inputs)]
    if not shared:
        raise TwinshotError(
            f"{release.folder} has no {' or '.join(splits)} pair to score. Give --phase test, or split it anew."
        )
    remarks = ["For organisers only: the bundle holds hidden targets. Give entrants an export in another format."]
    if "test" not in splits:
        remarks.append("It has the validation phase alone. --phase test adds the test phase, with the test targets.")
    if not options.schedule:
        remarks.append("Its phases are dated 2099. Give --schedule, or set the dates on Codabench.")
    shared = [replace(pair, name=pair.number, key=pair.number) for pair in shared]
    return replace(plan, options=options, pairs=shared, others={}, is_whole=False, remarks=remarks)


def write_bundle(packer: Packer) -> list[Placement]:
    """Write the bundle. Each split and track is a task."""
    plan, pairs = packer.plan, []
    is_masked = plan.release.recipe.chart.handling == "unscored"
    tasks, tasks_of = [], defaultdict(list)
    for index, ((split, track), shared) in enumerate(plan.groups().items()):
        folder = "_".join(filter(None, ["reference", split, plan.track_names[track]]))
        _write_reference(packer, folder, shared, is_masked)
        pairs += [Placement(pair, "", f"{folder}/{pair.key}.png") for pair in shared]
        name = f"{_PHASE_NAMES[split]} {track}".strip()
        tasks_of[split].append(index)
        tasks.append(
            {
                "index": index,
                "name": name,
                "description": f"{len(shared)} pictures",
                "scoring_program": "scoring_program",
                "reference_data": folder,
            }
        )
    if len(tasks) > len(tasks_of):
        packer.remarks.append(
            "Each track is a task, and Codabench scores a submission on all. For one alone, give --track."
        )
    packer.remarks += _remarks(packer)
    packer.write("competition.yaml", yaml.safe_dump(_competition(plan, tasks, tasks_of), sort_keys=False))
    for page, name in {
        "notice": _NOTICE,
        **{page: f"pages/{page}.md" for page in ("overview", "evaluation", "terms")},
    }.items():
        values = {"release": plan.release, "tasks": tasks, "ssim": plan.options.ssim, "presets": SSIM_PRESETS}
        packer.write(
            name,
            render_markdown(
                "pages.md.jinja",
                "twinshot.challenge.codabench",
                "twinshot.dataset.exports",
                "twinshot.dataset.release",
                page=page,
                is_masked=is_masked,
                is_redacted=any("redaction_mask" in pair.files for pair in plan.pairs),
                counts=Counter(pair.source for pair in plan.pairs),
                packer=packer,
                **values,
            ),
        )
    _write_program(packer)
    # Drawn, because a logo is public and every picture here is hidden.
    ramp = np.linspace(0, 1, 128)[:, None, None]
    logo = np.hstack(
        [
            (ramp * (200, 205, 215) + (1 - ramp) * 235).repeat(64, 1),
            (ramp * (20, 110, 60) + (1 - ramp) * (26, 95, 180)).repeat(64, 1),
        ]
    )
    write_png(packer.folder / "logo.png", logo.astype(np.uint8))
    return pairs


def _remarks(packer: Packer) -> list[str]:
    remarks = []
    largest = max(sum(pair.size[0] * pair.size[1] for pair in own) for own in packer.plan.groups().values()) / 1e6
    if largest * _SECONDS_PER_MEGAPIXEL > _TIME_LIMIT_S:
        remarks.append(
            f"A task has {largest:,.0f} megapixels, and may take longer than the {_TIME_LIMIT_S} s that Codabench "
            "allows. Use a compute worker of your own, and raise execution_time_limit in competition.yaml."
        )
    if packer.plan.release.recipe.image.bits == 16 or packer.plan.release.encoding == "linear":
        remarks.append(
            f"It scores {packer.bits}-bit {'sRGB' if packer.encoding == 'srgb' else 'linear'} values. "
            "Give it the --bits and --encoding of the export that entrants get."
        )
    return remarks


def _write_reference(packer: Packer, folder: str, shared: list[SharedPair], is_masked: bool) -> None:
    kinds = ("redaction_mask", "chart_mask") if is_masked else ("redaction_mask",)
    masks = {
        pair.key: {f"masks/{pair.key}-{kind}.png": pair.files[kind] for kind in kinds if kind in pair.files}
        for pair in shared
    }
    packer.copy_pictures({f"{folder}/{pair.key}.png": pair.files["target"] for pair in shared})
    packer.copy({f"{folder}/{name}": mask for own in masks.values() for name, mask in own.items()})
    targets = [
        {
            "name": pair.key,
            "file": f"{pair.key}.png",
            "masks": list(masks[pair.key]),
            "size": list(pair.size),
        }
        for pair in shared
    ]
    others = [pair.key for pair in packer.plan.pairs if pair.split == shared[0].split and pair.track != shared[0].track]
    reference = {"format": 1, "ssim": packer.plan.options.ssim, "targets": targets, "other_tracks": others}
    packer.write(f"{folder}/{REFERENCE}", to_json(reference, indent=1) + "\n")


def _write_program(packer: Packer) -> None:
    packer.write("scoring_program/metadata.yaml", "command: python3 /app/program/scorer.py /app/input /app/output\n")
    packer.write("scoring_program/scorer.py", (files("twinshot.challenge.codabench") / "scorer.py").read_bytes())
    packer.write("scoring_program/twinshot/__init__.py", "")
    for package, modules in _CARRIED.items():
        packer.write(f"scoring_program/twinshot/{package}/__init__.py", "")
        for module in modules:
            packer.write(
                f"scoring_program/twinshot/{package}/{module}", (files(f"twinshot.{package}") / module).read_bytes()
            )


def _competition(plan: ExportPlan, tasks: list[dict[str, Any]], tasks_of: dict[Split, list[int]]) -> dict[str, Any]:
    opens, switches, closes = plan.options.schedule or _UNSCHEDULED
    spans = {"val": (opens, switches), "test": (switches, closes)}
    phases = [
        {
            "index": index,
            "name": _PHASE_NAMES[split],
            "description": f"Results for the {_PHASE_NAMES[split].lower()} inputs",
            "start": f"{spans[split][0]} 00:00:00",
            "end": f"{date.fromordinal(spans[split][1].toordinal() - 1)} 23:59:59",
            "execution_time_limit": _TIME_LIMIT_S,
            # Every score that an entrant sees tells something of the targets.
            "max_submissions_per_day": 10 if split == "val" else 3,
            "max_submissions": 200 if split == "val" else 3,
            "hide_output": split == "test",
            "tasks": own,
        }
        for index, (split, own) in enumerate(tasks_of.items())
    ]
    columns = (
        ("PSNR", "psnr", "desc", 4),
        (f"SSIM ({plan.options.ssim})", "ssim", "desc", 4),
        ("Run time per image (s)", "runtime", "asc", 3),
        ("CPU (1) or GPU (0)", "cpu", "desc", 0),
        ("Extra data", "extra_data", "asc", 0),
    )
    return {
        "version": 2,
        "title": plan.release.name,
        "description": ("Simulated data. " if plan.release.simulated else "") + "An image restoration challenge.",
        "image": "logo.png",
        "docker_image": _IMAGE,
        "terms": "pages/terms.md",
        "pages": [{"title": page.capitalize(), "file": f"pages/{page}.md"} for page in ("overview", "evaluation")],
        "phases": phases,
        "tasks": tasks,
        "leaderboards": [
            {
                "title": "Results",
                "key": "results",
                "submission_rule": "Force_Last",
                "columns": [
                    {"title": title, "key": key, "index": index, "sorting": sorting, "precision": precision}
                    for index, (title, key, sorting, precision) in enumerate(columns)
                ],
            }
        ],
    }


CODABENCH = ExportFormat(write_bundle, plan_bundle, organisers_only=True)
