"""Checks that need the whole dataset: second copies, and what is usual in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from twinshot.core.degradations.profile import Degradation
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.images import is_raw
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.aligned import LIFTED_BLACK
from twinshot.dataset.checks.picture import lifted_blacks
from twinshot.dataset.findings import Finding, Severity
from twinshot.dataset.processing.pair import ProcessedPair
from twinshot.dataset.scenes.scenes import precedence

_SURELY_LIFTED = 1.5
_MIN_PAIRS = 3
_TARGET_CHECKS = "chart", "clipping", "defocus", "veiled_target"
_RECIPE = "the preset {preset} is probably not this dataset's kind. Give --recipe with one of {presets}."
_PAIRING = "the files are probably paired wrongly. Say which belong together, with --input and --target or a table."
_CAUSES: dict[str, tuple[Severity, str]] = {
    "swapped": (
        "error",
        "the recipe or the roles are probably wrong. Look at one pair before you exchange any. If its input is the "
        "clean frame, name the roles with --input and --target. If not, " + _RECIPE,
    ),
    "mismatched": ("error", _PAIRING),
    "identical": ("error", "the roles or the recipe are probably wrong. If the inputs do differ, " + _RECIPE),
    "size": ("error", "the recipe or the pairing is probably wrong. Read the finding of one pair, and correct all."),
    "settings": ("error", "the recipe is probably wrong. If the exposure differs on purpose, " + _RECIPE),
    "motion": ("warning", "the recipe is probably wrong. If the outlines show the degradation itself, " + _RECIPE),
    "veiled_target": ("warning", "the recipe or the roles are probably wrong. If the targets are clear, " + _RECIPE),
}
"""By check, the severity that counts, and what it means if most pairs have it."""


def check_copies(scene: Sequence[ProcessedPair], limit: float) -> Iterator[Finding]:
    """Among the pairs of one scene. Each finding's only id is the second copy, and `limit` is in levels of 255."""
    readable = [each for each in scene if each.is_readable]
    if len(readable) < 2:
        return
    originals: list[tuple[ProcessedPair, np.ndarray]] = []
    for each in sorted(readable, key=lambda each: (not each.result.is_sound, -precedence(each.pair.split))):
        signatures = each.signatures()
        for original, theirs in originals:
            difference = float(np.sqrt(np.square(signatures.astype(float) - theirs).mean(axis=(1, 2)).max()))
            if each.target_sha256 == original.target_sha256:
                # Inputs that share one target file are a series, however alike they look.
                is_copy = each.input_sha256 == original.input_sha256
            else:
                is_copy = difference < limit and each.pair.track == original.pair.track and not is_raw(each.pair.target)
            if is_copy:
                message = f"It is a second copy of pair {original.pair.id}. Drop it, or remove its files."
                links = ((original.pair.id, each.pair.id),)
                figures = difference, "levels", limit, (each.pair.id,)
                yield Finding("duplicate", "error", message, *figures, decision="drop {id}", links=links).with_command()
                break
        else:
            originals.append((each, signatures))


def check_dataset(pairs: Sequence[ProcessedPair], recipe: Recipe) -> Iterator[Finding]:
    """What is a fault only because the rest of the dataset is otherwise, and what concerns all of it."""
    # A target that is wrong, soft or blown out has its finding already, and would only get more of the same cause.
    explained = {
        each.pair.id
        for each in pairs
        for finding in each.result.findings
        if finding.is_error or (finding.severity == "warning" and finding.check in _TARGET_CHECKS)
    }
    unusual = (*_missing_charts(pairs), *_lifted_blacks(pairs, recipe.profile))
    yield from (finding for finding in unusual if finding.ids[0] not in explained)
    yield from (*_other_scales(pairs), *_common_faults(pairs, recipe.profile))
    if not recipe.profile.exposure_may_differ:
        yield from _unmeasured_drift(pairs, recipe.profile)


def _common_faults(pairs: Sequence[ProcessedPair], profile: Degradation) -> Iterator[Finding]:
    """One finding for each fault that most pairs have, since its cause then lies in how the source is read."""
    found = defaultdict(list)
    for each in pairs:
        for finding in each.result.findings:
            if finding.ruling is None and _CAUSES.get(finding.check, ("",))[0] == finding.severity:
                found[finding.check].append(each.pair.id)
    presets = ", ".join(other.preset for other in DEGRADATIONS.values() if other is not profile)
    for check, ids in found.items():
        if len(ids) >= _MIN_PAIRS and len(ids) > len(pairs) / 2:
            advice = _CAUSES[check][1].format(preset=profile.preset, presets=presets)
            message = f"{len(ids)} of {len(pairs)} pairs have the finding `{check}`, so {advice}"
            yield Finding("recipe", "warning", message, len(ids), "pairs", ids=tuple(ids), cause=check, is_general=True)


def _other_scales(pairs: Sequence[ProcessedPair]) -> Iterator[Finding]:
    """A named track has one scale. The pairs that have no track get one for each scale."""
    tracks = defaultdict(list)
    for each in pairs:
        if each.pair.track and each.result.size:
            tracks[each.pair.track].append(each)
    for track, members in tracks.items():
        ((usual, _),) = Counter(each.result.scale for each in members).most_common(1)
        for each in members:
            if (scale := each.result.scale) != usual:
                message = f"Its scale is {scale}, but that of the track {track} is {usual}. Give it another track."
                yield Finding("size", "error", message, scale, "×", usual, (each.pair.id,), cause="scale")


def _missing_charts(pairs: Sequence[ProcessedPair]) -> Iterator[Finding]:
    seen = {
        each.pair.id: colour.layout
        for each in pairs
        if (colour := each.result.colour) and colour.balance == "unchanged"
    }
    if sum(map(bool, seen.values())) > len(seen) / 2:
        message = "No chart was found in the target, though most others have one. Check that it belongs to the dataset."
        yield from (
            Finding("chart", "warning", message, 0, "charts", 1, (name,), cause="missing")
            for name in seen
            if not seen[name]
        )


def _lifted_blacks(pairs: Sequence[ProcessedPair], profile: Degradation) -> Iterator[Finding]:
    """How black a clear frame gets depends on its tone curve, which the other targets reveal."""
    measured = ((each.pair.id, each.result.measurements.get("target_black_level")) for each in pairs)
    levels = {name: level for name, level in measured if level is not None}
    limit = max(LIFTED_BLACK, 2 * float(np.median(list(levels.values())))) if levels else 0
    for name, level in levels.items():
        if level > limit:
            severity: Severity = "warning" if level > _SURELY_LIFTED * limit else "note"
            yield replace(lifted_blacks(level, limit, profile, severity), ids=(name,))


def _unmeasured_drift(pairs: Sequence[ProcessedPair], profile: Degradation) -> Iterator[Finding]:
    ids = tuple(
        each.pair.id
        for each in pairs
        if "shift_px" in each.result.measurements and "drift_ev" not in each.result.measurements
        if not each.pair.target_view
    )
    if ids:
        message = (
            f"Drift of the light is not measurable in {len(ids)} of {len(pairs)} pairs: it cannot be told from "
            f"{profile.noun}. Shoot a closing clear frame, or log meter readings."
        )
        yield Finding("light_drift", "note", message, None, "EV", ids=ids, is_general=True)
