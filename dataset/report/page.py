"""qa.json, and the offline page that shows it."""

import base64
import hashlib
import mimetypes
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import msgspec

from twinshot.baseline.scores import Scores
from twinshot.core.files import replacing, sha256_if_readable, to_builtins, write_json, write_text
from twinshot.core.naming import SPLITS
from twinshot.core.templates import render_html
from twinshot.core.versions import library_versions
from twinshot.dataset.audit import Audit
from twinshot.dataset.checks.registry import measurement_names
from twinshot.dataset.deciding import QA_FORMAT
from twinshot.dataset.findings import AGAINST, SEVERITIES, Finding
from twinshot.dataset.processing.rendering import MEASUREMENTS, THUMBNAILS
from twinshot.dataset.release.release import Release
from twinshot.dataset.report.plots import Axis, strip_plot
from twinshot.dataset.scenes.images import Matches
from twinshot.dataset.sources.walk import REPORT_PICTURES
from twinshot.dataset.thumbnails import SCENE, thumbnail_path

DATA, PAGE = "qa.json", "report.html"
_EMBEDDED_UP_TO = 120
_SHOWN_MATCHES = 100
_FIGURES = {
    "psnr_db": "Unprocessed PSNR (dB)",
    "ssim": "Unprocessed SSIM",
    "haze_density": "Haze density",
    "haze_coverage": "Haze coverage",
    "haze_non_homogeneity": "Haze non-homogeneity",
    "blur_px": "Blur (px)",
    "shift_px": "Misalignment in the source (px)",
    "drift_ev": "Light drift (EV)",
}


def is_report(folder: Path) -> bool:
    """Whether the folder's qa.json is twinshot's."""
    try:
        return "twinshot" in msgspec.json.decode((folder / DATA).read_bytes(), type=dict)
    except (OSError, msgspec.DecodeError):
        return False


def write_report(
    folder: Path, name: str, audit: Audit, release: Release | None = None, scores: Scores | None = None
) -> None:
    """Without a `release` it describes the source as it is. A release's report only names left-out pairs."""
    rows = _rows(audit, release)
    groups = {split: [row for row in rows if row["split"] == split] for split in (*SPLITS, "no split")}
    figures = {
        figure: {
            split: [(row["id"], row[figure]) for row in inside if row[figure] is not None]
            for split, inside in groups.items()
        }
        for figure in _FIGURES
    }
    plots = {figure: plot for figure, title in _FIGURES.items() if (plot := strip_plot(title, figures[figure]))}
    data = {
        "format": QA_FORMAT,
        "twinshot": library_versions()["twinshot"],
        "name": name,
        "simulated": release.simulated if release else any(map(audit.is_simulated, audit.pairs)),
        "findings": audit.findings,
        "splits": {
            split: {"pairs": len(inside)}
            | {figure: strip.mean for figure, plot in plots.items() for strip in plot.strips if strip.name == split}
            for split, inside in groups.items()
            if inside
        },
        "matches": [
            {
                "ids": [first.id, second.id],
                "inliers": found.inliers,
                "coverage": found.coverage,
                "mirrored": found.mirrored,
            }
            for first, second, found in _shown_matches(audit)
        ],
        "passes": {name: entry.report for name, entry in audit.passes.items()},
        "pairs": rows,
        "files": [
            {"id": audit.table.name(path), "input_sha256": sha256_if_readable(path)}
            for path in (*audit.table.unreadable, *audit.table.unpaired)
        ],
        "decisions": audit.curation.applied,
        "stale_decisions": audit.curation.stale,
    }
    write_json(folder / DATA, data)

    pictures = _Pictures(folder if len(rows) > _EMBEDDED_UP_TO else None)
    findings = defaultdict(list)
    for finding in audit.findings:
        for pair_id in () if finding.is_general else finding.ids:
            findings[pair_id].append(finding)
    details = [
        row
        | {
            "findings": findings[row["id"]],
            "pictures": {
                kind: pictures.number(member.folder, kind) for kind in THUMBNAILS if row["split"] != "left out"
            },
        }
        for row, member in zip(rows, audit.pairs.values(), strict=True)
    ]
    page = render_html(
        "report.html.jinja",
        "twinshot.dataset.report",
        "twinshot.dataset.training",
        data=data,
        recipe=audit.recipe,
        scenes=len(audit.scenes),
        counts=Counter(finding.severity for finding in audit.findings),
        topics=_topics(audit.findings),
        release=release,
        scores=scores,
        rows=details,
        matches=_matches(audit, pictures, {row["id"] for row in rows if row["split"] == "left out"}),
        passes=[
            {"name": name, "report": entry.report}
            | {"pictures": [pictures.of_file(file) for file in entry.files if file.suffix == ".png"]}
            for name, entry in audit.passes.items()
        ],
        plots=list(plots.values()),
        axis_around=Axis.around,
        for_script=to_builtins({"pairs": details, "pictures": pictures.addresses}),
    )
    write_text(folder / PAGE, page)


def _shown_matches(audit: Audit) -> Matches:
    """Those within the source, and with the dataset that it is compared against."""
    return [match for match in audit.matches if match[1].id in audit.pairs or match[1].id.startswith(AGAINST)]


def _rows(audit: Audit, release: Release | None) -> list[dict[str, Any]]:
    scenes = {name: scene.name for scene in audit.scenes for name in scene.ids}
    kept = {pair.id: pair.split for pair in release.pairs} if release else None
    unmeasured = dict.fromkeys([*MEASUREMENTS, *measurement_names()])
    return [
        {
            "id": name,
            "scene": scenes.get(name, name),
            "track": each.pair.track,
            "source": each.pair.source,
            "split": (each.pair.split or "no split") if kept is None else kept.get(name, "left out"),
            "input": audit.table.name(each.pair.input),
            "target": audit.table.name(each.pair.target),
            "input_sha256": each.input_sha256,
            "target_sha256": each.target_sha256,
            "input_size": each.result.input_size,
            "size": each.result.size,
            "homography": each.result.homography,
            "to_input": each.result.to_input,
            "registered": each.result.registered,
            **unmeasured,
            **each.result.measurements,
            "colour": each.result.colour,
        }
        for name, each in audit.pairs.items()
    ]


def _topics(findings: list[Finding]) -> list[list[Finding]]:
    """Findings by severity and check, in the order in which to fix them."""
    topics = defaultdict(list)
    for finding in findings:
        topics[SEVERITIES.index(finding.severity), finding.check != "leak", finding.check].append(finding)
    return [topics[key] for key in sorted(topics)]


def _matches(audit: Audit, pictures: "_Pictures", hidden: set[str]) -> list[dict[str, Any]]:
    splits = {member.pair.id: member.pair.split for member in audit.pairs.values()}
    matches: list[dict[str, Any]] = []
    for first, second, found in _shown_matches(audit):
        if {first.id, second.id} & hidden:
            continue
        leak = second.id not in splits or len({splits[first.id], splits[second.id]} - {None}) > 1
        matches.append({"leak": leak, "evidence": found, "views": (first, second)})
    shown = sorted(matches, key=lambda match: not match["leak"])[:_SHOWN_MATCHES]
    for match in shown:
        match["sides"] = [
            (view.id, splits.get(view.id), pictures.number(view.folder, SCENE)) for view in match["views"]
        ]
    return shown


class _Pictures:
    """Each picture once: inside the page, or for a large dataset in a folder beside it."""

    def __init__(self, beside: Path | None) -> None:
        self._beside = beside
        self._numbers: dict[str, int] = {}
        self.addresses: list[str] = []

    def number(self, folder: Path, kind: str) -> int | None:
        return self.of_file(path) if (path := thumbnail_path(folder, kind)).exists() else None

    def of_file(self, path: Path) -> int:
        data = path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()[:20]
        if digest not in self._numbers:
            self._numbers[digest] = len(self.addresses)
            if self._beside:
                self.addresses.append(f"{REPORT_PICTURES}/{digest}{path.suffix}")
                with replacing(self._beside / self.addresses[-1]) as file:
                    file.write(data)
            else:
                self.addresses.append(
                    f"data:{mimetypes.types_map[path.suffix]};base64," + base64.b64encode(data).decode()
                )
        return self._numbers[digest]
