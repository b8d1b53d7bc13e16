"""qa.json, and the offline page that shows it."""

import base64
import hashlib
import mimetypes
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import msgspec

from twinshot.baseline.scores import Scores
from twinshot.core.files import replacing, to_builtins, write_json, write_text
from twinshot.core.naming import SPLITS
from twinshot.core.templates import render_html
from twinshot.core.versions import library_versions
from twinshot.dataset.audit import Audit
from twinshot.dataset.findings import SEVERITIES, Finding
from twinshot.dataset.report.pictures import PICTURES, SCENE, picture_path
from twinshot.dataset.report.plots import Axis, strip_plot
from twinshot.dataset.selection import Selection
from twinshot.dataset.sources.walk import REPORT_PICTURES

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
    folder: Path, name: str, audit: Audit, selection: Selection | None = None, scores: Scores | None = None
) -> None:
    """With a `selection` it describes a release; without, the source as it is."""
    rows = _rows(audit, selection)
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
        "format": 1,
        "twinshot": library_versions()["twinshot"],
        "name": name,
        "simulated": audit.simulated,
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
            for first, second, found in audit.matches
        ],
        "passes": {name: entry.report for name, entry in audit.passes.items()},
        "pairs": rows,
    }
    write_json(folder / DATA, data)

    pictures = _Pictures(folder if len(rows) > _EMBEDDED_UP_TO else None)
    findings = defaultdict(list)
    for finding in audit.findings:
        for pair_id in () if _is_general(finding) else finding.ids:
            findings[pair_id].append(finding)
    details = [
        row
        | {
            "findings": findings[row["id"]],
            "pictures": {kind: pictures.number(member.folder, kind) for kind in PICTURES},
        }
        for row, member in zip(rows, audit.pairs, strict=True)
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
        selection=selection,
        scores=scores,
        rows=details,
        matches=_matches(audit, pictures),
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


def _is_general(finding: Finding) -> bool:
    return finding.check == "light_drift" and finding.value is None


def _rows(audit: Audit, selection: Selection | None) -> list[dict[str, Any]]:
    scenes = {member: scene.name for scene in audit.scenes for member in scene.members}
    kept = {entry.member: entry.split for entry in selection.kept} if selection else None
    return [
        {
            "id": member.pair.id,
            "scene": scenes[member],
            "track": member.pair.track,
            "split": (member.pair.split or "no split") if kept is None else kept.get(member, "left out"),
            "input": audit.source.name(member.pair.input),
            "target": audit.source.name(member.pair.target),
            "size": member.result.size,
            "homography": member.result.homography,
            "registered": member.result.registered,
            **vars(member.result.measures),
            "colour": member.result.colour,
        }
        for member in audit.pairs
    ]


def _topics(findings: list[Finding]) -> list[list[Finding]]:
    """Findings by severity and check, in the order in which to fix them."""
    topics = defaultdict(list)
    for finding in findings:
        topics[SEVERITIES.index(finding.severity), finding.check != "leak", finding.check].append(finding)
    return [topics[key] for key in sorted(topics)]


def _matches(audit: Audit, pictures: "_Pictures") -> list[dict[str, Any]]:
    splits = {member.pair.id: member.pair.split for member in audit.pairs}
    matches: list[dict[str, Any]] = []
    for first, second, found in audit.matches:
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
        return self.of_file(path) if (path := picture_path(folder, kind)).exists() else None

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
