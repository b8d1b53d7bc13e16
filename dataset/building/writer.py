"""Putting a release together in an empty folder."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from twinshot.baseline.scores import Scores
from twinshot.calibration.monitor.passes import FOLDER as CALIBRATION
from twinshot.core.files import link_or_copy, sha256, write_json, write_text
from twinshot.core.naming import SPLITS, Split
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.pairs import Pair
from twinshot.core.templates import render_markdown
from twinshot.core.versions import library_versions
from twinshot.dataset.audit import Audit
from twinshot.dataset.continuity import EarlierVersions
from twinshot.dataset.release.contents import CARD, files_in, format_checksums, pair_file_name
from twinshot.dataset.release.history import HISTORY, HistoryEntry, SplitHistory, history_entry
from twinshot.dataset.release.numbering import Numbering, number_pairs
from twinshot.dataset.release.privacy import public_log
from twinshot.dataset.release.release import Release, ReleasedPair, StoredFile, format_manifests
from twinshot.dataset.selection import Released, Selection

_MEASUREMENTS = "shift_px", "psnr_db", "ssim"
_COLUMNS = (
    "input_source_sha256", "target_source_sha256", "balance", "registered", *_MEASUREMENTS, "chart_mask", "motion_mask",
)  # fmt: skip
_BAYER_COLUMNS = "input_bayer", "target_bayer", "bayer_info"


def assemble_release(
    folder: Path, name: str, audit: Audit, selection: Selection, earlier: EarlierVersions, released: Released
) -> tuple[Release, SplitHistory]:
    """The release that the selected pairs make in `folder`, and the history with them in it. Nothing is written."""
    recipe, moved = audit.recipe, selection.moved
    history = SplitHistory(
        pairs=tuple(each.moved(moved[each]) if each in moved else each for each in earlier.history.pairs)
    )
    simulated = _simulated_pairs(audit, selection, earlier)
    pairs = [_released_pair(folder.resolve(), audit, pair, simulated) for pair in selection.pairs]
    pairs.sort(key=lambda pair: SPLITS.index(pair.split))
    numbering = number_pairs(pairs, _known_numbers(pairs, history, released, moved), history.numbers)
    pairs = [replace(pair, **numbering[pair.id]._asdict()) for pair in pairs]
    release = Release(
        folder,
        name,
        recipe,
        pairs,
        simulated=bool(simulated),
        credits={name: credit for name, credit in audit.table.credits.items() if any(p.source == name for p in pairs)},
        left_out=selection.left_out,
        moves=list(dict.fromkeys([*(move for each in earlier.releases for move in each.moves), *selection.moves])),
        decisions=audit.curation.applied,
        libraries=library_versions(),
    )
    return release, history.updated(
        history_entry(pair, recipe.version, audit.pairs[pair.id].pair.scene) for pair in pairs
    )


def write_pairs(release: Release, history: SplitHistory, audit: Audit) -> None:
    """Write the pairs' files, the rig's calibration, the manifests and the history."""
    folder = release.folder
    for split in SPLITS:
        for role in ("input", "target"):
            (folder / split / role).mkdir(parents=True)
    for pair in release.pairs:
        for column, file in pair.stored.items():
            link_or_copy(audit.pairs[pair.id].folder / column, file.path)
    for name, entry in audit.passes.items():
        (folder / CALIBRATION / name).mkdir(parents=True)
        for path in entry.files:
            shutil.copyfile(path, folder / CALIBRATION / name / path.name)
    always = (*_COLUMNS, *(_BAYER_COLUMNS if release.recipe.image.bayer_planes else ()))
    for name, text in format_manifests(((pair.split, release.row(pair)) for pair in release.pairs), always).items():
        write_text(folder / name, text)
    write_json(folder / HISTORY, history)
    write_json(folder / DESCRIPTION, release.description())


def write_card(release: Release, audit: Audit, scores: Scores | None) -> None:
    """Write the dataset card."""
    sizes = sorted({pair.size for pair in release.pairs}, key=lambda size: size[0] * size[1])
    ids, warned = {pair.id for pair in release.pairs}, defaultdict(list)
    for finding in audit.findings:
        if finding.severity == "warning" and finding.ruling != "dismissed" and finding.ids and finding.ids[0] in ids:
            warned[finding.check].append(finding.ids[0])
    card = render_markdown(
        "card.md.jinja",
        "twinshot.dataset.building",
        "twinshot.dataset.release",
        release=release,
        description=release.description(),
        tracks=track_counts(release),
        scores=scores,
        sizes=" to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1]))),
        kinds={kind for pair in release.pairs for kind in pair.stored}
        | {path.name for path in release.folder.iterdir()},
        balances=Counter(pair.cells["balance"] for pair in release.pairs),
        registered=sum(audit.pairs[name].result.registered for name in ids),
        counts=Counter(pair.source for pair in release.pairs),
        decisions=release.decisions,
        warned=warned,
        overruled=[f"Pass {name}: {text}" for name, entry in audit.passes.items() for text in entry.report.overruled],
    )
    write_text(release.folder / CARD, card)


def seal(release: Release) -> None:
    """Write release.json and the checksums."""
    folder = release.folder.resolve()
    write_json(folder / DESCRIPTION, release.description())
    known = {file.path: file.sha256 for pair in release.pairs for file in pair.stored.values()}
    checksums = {name: known.get(folder / name) or sha256(folder / name) for name in files_in(folder)}
    write_text(folder / CHECKSUMS, format_checksums(checksums))


def track_counts(release: Release) -> dict[str, dict[Split, int]]:
    """The number of pairs, by track and split."""
    counts = Counter((pair.track, pair.split) for pair in release.pairs)
    return {
        track: {split: counts[track, split] for split in SPLITS} for track in sorted({track for track, _ in counts})
    }


def _simulated_pairs(audit: Audit, selection: Selection, earlier: EarlierVersions) -> set[str]:
    """A pair that was released as simulated stays so, unless its row in the table says that it is not."""
    known = {
        digest
        for release in earlier.releases
        for pair in release.pairs
        if (release.simulated if pair.simulated is None else pair.simulated)
        for digest in pair.digests("input")
    }
    return {
        pair.id
        for pair in selection.pairs
        if audit.is_simulated(pair.id) or (pair.simulated is None and audit.pairs[pair.id].input_sha256 in known)
    }


def _released_pair(folder: Path, audit: Audit, pair: Pair, simulated: set[str]) -> ReleasedPair:
    processed, table = audit.pairs[pair.id], audit.table
    result = processed.result
    assert result.size and result.colour and pair.split
    figures = {
        name: result.measurements.get(name) for name in (*_MEASUREMENTS, *["exposure_ratio"] * bool(audit.passes))
    }
    sometimes = {
        "licence": table.credits[pair.source].licence if pair.source in table.credits else "",
        "scale": str(result.scale) if audit.recipe.profile.has_scale else "",
        "conversion": result.conversion,
        "redactions": " ".join(",".join(map(str, box)) for box in result.redactions),
        "simulated": str(pair.id in simulated) if simulated else "",
    }
    cells = {
        "input_source": table.name(pair.input),
        "target_source": table.name(pair.target),
        "input_source_sha256": processed.input_sha256,
        "target_source_sha256": processed.target_sha256,
        "balance": result.colour.balance,
        "registered": str(result.registered),
        **{name: "" if value is None else str(round(value, 4)) for name, value in figures.items()},
        **{name: text for name, text in sometimes.items() if text},
    }
    stored = {
        column: StoredFile(folder / pair_file_name(column, pair.split, pair.id), digest)
        for column, digest in result.files.items()
    }
    return ReleasedPair(
        pair.id,
        stored["input"].path,
        stored["target"].path,
        pair.scene,
        pair.track or (f"x{result.scale}" if audit.recipe.profile.has_scale else ""),
        split=pair.split,
        simulated=pair.id in simulated,
        log=pair.log if audit.recipe.privacy.log_text else public_log(pair),
        source=pair.source,
        size=result.size,
        stored=stored,
        cells=cells,
    )


def _known_numbers(
    pairs: list[ReleasedPair], history: SplitHistory, released: Released, moved: Mapping[HistoryEntry, Split]
) -> dict[str, Numbering]:
    """A pair keeps the number of its own files, or else that of the pair which had its id and showed its place."""
    same = [(pair, history.same_pair(history_entry(pair, "", ""))) for pair in pairs]
    namesakes = [(pair, entry) for pair in pairs for entry in released.get(pair.id, ()) if entry.id == pair.id]
    known, taken = dict[str, Numbering](), set()
    for pair, entry in (*same, *(both for both in reversed(namesakes) if both[1] not in moved)):
        if entry and entry.number and entry.split == pair.split and pair.id not in known and entry.number not in taken:
            known[pair.id] = Numbering(entry.number, entry.is_offered)
            taken.add(entry.number)
    return known
