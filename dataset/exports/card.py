"""An export's dataset card. It has findings and scores only of pairs whose targets are shared."""

from collections import Counter
from dataclasses import replace

from twinshot.baseline.scores import Scores
from twinshot.core.naming import Split
from twinshot.core.templates import render_markdown
from twinshot.dataset.exports.assessment import known_issues, read_audit, read_baseline
from twinshot.dataset.exports.citations import cite_release, format_bibtex
from twinshot.dataset.exports.packing import Packer, Placement
from twinshot.dataset.exports.plan import PHASES, portable_names
from twinshot.dataset.release.release import Release


def format_card(
    packer: Packer,
    release: Release,
    layout: str,
    placements: list[Placement],
    inputs: dict[Split, int],
    targets: dict[Split, int],
) -> str:
    """The card as Markdown. `release` is the whole one, and `inputs` and `targets` count the shared pictures."""
    plan, options, audit = packer.plan, packer.plan.options, read_audit(release)
    mask_paths = {column: path for each in placements for column, path in each.masks.items()}
    mask_folder = {"basicsr": "TRACK/SPLIT/", "huggingface": "data/SPLIT/" * (packer.storage == "png")}.get(layout, "")
    sizes = sorted({pair.size for pair in plan.pairs}, key=lambda size: size[0] * size[1])
    return render_markdown(
        "card.md.jinja",
        "twinshot.dataset.exports",
        "twinshot.dataset.release",
        options=options,
        release=plan.release,
        short_name=portable_names([plan.release.name])[plan.release.name],
        layout=layout,
        storage=packer.storage,
        bits=packer.bits,
        encoding=packer.encoding,
        inputs=inputs,
        targets=targets,
        tracks=[plan.track_names[track] for track in dict.fromkeys(pair.track for pair in plan.pairs) if track],
        scales=sorted({pair.scale for pair in plan.pairs} - {1}),
        sizes=" to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1]))),
        counts=Counter(pair.source for pair in plan.pairs),
        is_developed_here=any(pair.cells.get("balance", "unchanged") != "unchanged" for pair in plan.pairs),
        masks=sorted(mask_paths),
        mask_folder=mask_folder,
        kinds={"bayer_info" if path.startswith("bayer/") else path.split("/")[0] for path in packer.checksums},
        samples=packer.samples,
        issues=audit and known_issues(audit, plan.whole_names),
        scores=_shared_scores(packer, read_baseline(release)),
        bibtex=format_bibtex(cite_release(plan.release, options.creator, options.url, options.published)),
    )


def _shared_scores(packer: Packer, scores: Scores | None) -> Scores | None:
    """With only the means of the tracks and splits whose targets are shared."""
    if scores is None:
        return None
    options = packer.plan.options
    tracks = [
        replace(
            track, means={split: means for split, means in track.means.items() if split in PHASES[options.phase][1]}
        )
        for track in scores.tracks
        if options.track in (None, track.track)
    ]
    return replace(scores, tracks=[track for track in tracks if track.means])
