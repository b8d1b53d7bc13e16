"""What a release's checks and its baseline found, for a card or a paper."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from twinshot.baseline.registry import REFERENCE
from twinshot.baseline.scores import SCORES, Method, Quality, Scores, TrackScores, Verdict
from twinshot.core.files import natural_key
from twinshot.core.formats import read_versioned
from twinshot.dataset.deciding import QA_FORMAT
from twinshot.dataset.release.contents import read_checksums
from twinshot.dataset.release.release import Release, StoredFile

_QA, _BASELINE = "qa/qa.json", f"baseline/{SCORES}"
_MEANINGS = {
    "chart": "The colour chart is missing, or could not be read well.",
    "clipping": "Parts of a picture are overexposed.",
    "defocus": "The two frames differ in focus.",
    "duplicate": "Another pair shows the same pictures.",
    "leak": "The scene is also in another split.",
    "light_drift": "The light changed between the two frames.",
    "misaligned": "The camera moved between the two frames.",
    "motion": "Something moved between the two frames.",
    "settings": "The camera's settings differ between the two frames.",
    "veiled_target": "The target is not quite clear.",
}


@dataclass(frozen=True)
class StoredFinding:
    """As much of a finding in qa.json as every format has."""

    check: str
    severity: str
    ids: tuple[str, ...] = ()
    ruling: str | None = None


@dataclass(frozen=True)
class StoredAudit:
    """The content of qa.json."""

    findings: list[StoredFinding]
    pairs: list[dict[str, Any]] = field(default_factory=list)
    """Each pair's id, split and measurements."""
    passes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The calibration of each pass of a monitor rig."""


@dataclass(frozen=True)
class _StoredTrack:
    track: str
    verdict: Verdict
    means: dict[str, dict[Method, Quality]]


@dataclass(frozen=True)
class _StoredBaseline:
    verdict: Verdict
    steps: int
    seed: int
    tracks: list[_StoredTrack]
    model: str = REFERENCE


@dataclass(frozen=True)
class KnownIssue:
    """The pairs that were released in spite of a warning or an error of one check."""

    check: str
    meaning: str
    ids: list[str]


def read_audit(release: Release) -> StoredAudit | None:
    """`None` for an export without the report."""
    return read_versioned(release.folder / _QA, StoredAudit, QA_FORMAT) if _is_intact(release, _QA) else None


def read_baseline(release: Release) -> Scores | None:
    """With only the verdicts and the means, which every release has. `None` if the release has no baseline."""
    if not _is_intact(release, _BASELINE):
        return None
    stored = read_versioned(release.folder / _BASELINE, _StoredBaseline)
    tracks = [TrackScores(track.track, track.verdict, [], means=track.means) for track in stored.tracks]
    return Scores(stored.verdict, stored.steps, stored.seed, tracks, stored.model)


def known_issues(audit: StoredAudit, names: Mapping[str, str]) -> list[KnownIssue]:
    """Only those of the pairs in `names`, which gives the name to show for each id."""
    found: dict[str, set[str]] = {}
    for finding in audit.findings:
        is_open = finding.severity != "note" and finding.ruling not in ("dismissed", "mended", "dropped")
        # The build mends an error by leaving a pair out, unless a person keeps that pair.
        if is_open and (finding.severity == "warning" or finding.ruling == "kept"):
            found.setdefault(finding.check, set()).update(names[name] for name in finding.ids if name in names)
    return [
        KnownIssue(check, _MEANINGS.get(check, "The check gave a warning."), sorted(ids, key=natural_key))
        for check, ids in sorted(found.items())
        if ids
    ]


def _is_intact(release: Release, name: str) -> bool:
    """Whether the release has the file. Raises `TwinshotError` if it has changed."""
    digest = read_checksums(release.folder).get(name)
    return digest is not None and bool(StoredFile(release.folder / name, digest).read())
