"""qa.json: what was found in each pair. The report and the review page show nothing that is not in it."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec

from twinshot.core.files import replacing, sha256_if_readable, to_builtins
from twinshot.core.formats import read_versioned
from twinshot.core.naming import SPLITS
from twinshot.core.pairs import Credit
from twinshot.core.versions import library_versions
from twinshot.dataset.audit import Audit
from twinshot.dataset.checks.registry import measurement_names
from twinshot.dataset.deciding import QA_FORMAT
from twinshot.dataset.decisions.decision import Decision
from twinshot.dataset.decisions.edits import Edits
from twinshot.dataset.findings import AGAINST, Finding
from twinshot.dataset.processing.rendering import MEASUREMENTS
from twinshot.dataset.release.release import Description, LeftOut, Release

DATA = "qa.json"
LEFT_OUT, NO_SPLIT = "left out", "no split"
Row = dict[str, Any]
"""A pair, or a file that is in no pair. docs/formats.md lists the keys."""
_SCORES = {"psnr_db": "Unprocessed PSNR (dB)", "ssim": "Unprocessed SSIM"}
_PLOTTED = _SCORES | {
    "haze_density": "Haze density",
    "haze_coverage": "Haze coverage",
    "haze_non_homogeneity": "Haze non-homogeneity",
    "blur_px": "Blur (px)",
    "shift_px": "Misalignment in the source (px)",
    "drift_ev": "Light drift (EV)",
}
_SHOWN_POINTS = 24


@dataclass(frozen=True)
class MatchRecord:
    """The evidence that two targets show one place."""

    ids: tuple[str, str]
    inliers: int
    coverage: float
    mirrored: bool
    points: list[list[float]] = field(default_factory=list)
    """Some matched features, as x and y in the first target and in the second, from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """The content of qa.json."""

    format: int = QA_FORMAT
    twinshot: str
    name: str
    simulated: bool
    findings: list[Finding]
    splits: dict[str, dict[str, float]]
    matches: list[MatchRecord]
    passes: dict[str, dict[str, Any]] = field(default_factory=dict)
    pairs: list[Row]
    files: list[Row] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    """In an audit, what a person has dropped and the files that are in no pair."""
    sources: dict[str, Credit] = field(default_factory=dict)
    figures: dict[str, str] = field(default_factory=_PLOTTED.copy)
    """The title of each figure that is plotted, by its key in `pairs`."""
    map_caption: str = ""
    decisions: list[Decision] = field(default_factory=list)
    stale_decisions: list[Decision] = field(default_factory=list)


def make_record(name: str, audit: Audit, release: Release | None) -> Record:
    """Without a `release`, it describes the source as it is."""
    rows, table = _rows(audit, release), audit.table
    titles = _SCORES | {figure.name: figure.title for figure in audit.recipe.profile.figures} | _PLOTTED
    figures = {key: title for key, title in titles.items() if any(row.get(key) is not None for row in rows)}
    matches = [
        MatchRecord((first.id, second.id), found.inliers, found.coverage, found.mirrored, _some(found.points))
        for first, second, found in audit.matches
        if second.id in audit.pairs or second.id.startswith(AGAINST)  # The others are of earlier versions.
    ]
    return Record(
        twinshot=library_versions()["twinshot"],
        name=name,
        simulated=release.simulated if release else any(map(audit.is_simulated, audit.pairs)),
        findings=list(audit.findings),
        splits=_means(rows, figures),
        matches=matches,
        passes={name: to_builtins(entry.report) for name, entry in audit.passes.items()},
        pairs=rows,
        files=[
            {"id": table.name(path), "input_sha256": sha256_if_readable(path)}
            for path in (*table.unreadable, *table.unpaired)
        ],
        left_out=release.left_out if release else _set_aside(audit),
        sources=dict(table.credits),
        figures=figures,
        map_caption=audit.recipe.profile.map_caption,
        decisions=audit.curation.applied,
        stale_decisions=audit.curation.stale,
    )


def write_record(folder: Path, record: Record) -> None:
    """Write qa.json. Python's own encoder would take seconds to indent a large one."""
    with replacing(folder / DATA) as file:
        file.write(msgspec.json.format(msgspec.json.encode(to_builtins(record)), indent=1) + b"\n")


def read_record(folder: Path, description: Description | None) -> Record:
    """Read the qa.json in `folder`. One of format 1 gets what it lacks from its matches and its release."""
    record = read_versioned(folder / DATA, Record, QA_FORMAT)
    if record.format > 1:
        return record

    def completed(finding: Finding) -> Finding:
        return replace(
            finding,
            is_general=finding.check == "light_drift" and finding.value is None,
            links=tuple(match.ids for match in record.matches if set(match.ids) <= set(finding.ids)),
            ruling="mended" if description and finding.check == "leak" else None,
        )

    lone = [finding for finding in record.findings if not finding.ids and finding.files]
    left_out = [LeftOut(finding.files[0], finding.check, finding.message) for finding in lone]
    return replace(
        record,
        findings=list(map(completed, record.findings)),
        files=[{"id": entry.name} for entry in left_out],
        left_out=description.left_out if description else left_out,
    )


def _rows(audit: Audit, release: Release | None) -> list[Row]:
    scenes = {name: scene.name for scene in audit.scenes for name in scene.ids}
    kept = {pair.id: pair.split for pair in release.pairs} if release else None
    unmeasured = dict.fromkeys([*MEASUREMENTS, *measurement_names()])
    rows = [
        {
            "id": name,
            "scene": scenes.get(name, name),
            "track": each.pair.track,
            "source": each.pair.source,
            "split": (each.pair.split or NO_SPLIT) if kept is None else kept.get(name, LEFT_OUT),
            "input": audit.table.name(each.pair.input),
            "target": audit.table.name(each.pair.target),
            "input_sha256": each.input_sha256,
            "target_sha256": each.target_sha256,
            "input_size": each.result.input_size,
            "size": each.result.size,
            "homography": each.result.homography,
            "to_input": each.result.to_input,
            "turns": (edits.input_turns, edits.target_turns),
            "registered": each.result.registered,
            **unmeasured,
            **each.result.measurements,
            "colour": each.result.colour,
        }
        for name, each in audit.pairs.items()
        for edits in [audit.curation.edits.get(name, Edits())]
    ]
    return list(to_builtins(rows))


def _means(rows: list[Row], figures: dict[str, str]) -> dict[str, dict[str, float]]:
    by_split = defaultdict(list)
    for row in rows:
        by_split[row["split"]].append(row)
    return {
        split: {"pairs": len(inside)}
        | {key: fmean(values) for key in figures if (values := [r[key] for r in inside if r.get(key) is not None])}
        for split in (*SPLITS, NO_SPLIT)
        if (inside := by_split[split])
    }


def _some(points: list[list[float]]) -> list[list[float]]:
    return [[round(value, 4) for value in point] for point in points[:: len(points) // _SHOWN_POINTS + 1]]


def _set_aside(audit: Audit) -> list[LeftOut]:
    table, entries = audit.table, {name: LeftOut(name, "decision", why) for name, why in audit.curation.dropped.items()}
    for check, files in (("unreadable", table.unreadable), ("unpaired", table.unpaired)):
        for path, why in files.items():
            entries.setdefault(name := table.name(path), LeftOut(name, check, why))
    return list(entries.values())
