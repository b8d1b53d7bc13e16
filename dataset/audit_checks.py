"""Checks that need the whole dataset: second copies, and what is usual in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from twinshot.core.images import is_raw
from twinshot.dataset.checks.picture import lifted_blacks
from twinshot.dataset.findings import Finding
from twinshot.dataset.processing.pair import ProcessedPair
from twinshot.dataset.scenes.scenes import precedence

_MIN_LIFTED_BLACK = 0.12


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
                message = f"It is a second copy of pair {original.pair.id}. Remove one of them."
                links = ((original.pair.id, each.pair.id),)
                yield Finding("duplicate", "error", message, difference, "levels", limit, (each.pair.id,), links=links)
                break
        else:
            originals.append((each, signatures))


def check_dataset(pairs: Sequence[ProcessedPair]) -> Iterator[Finding]:
    """What is a fault only because the rest of the dataset is otherwise, and what concerns all of it."""
    warned = {(each.pair.id, finding.check) for each in pairs for finding in each.result.findings}
    unusual = (*_missing_charts(pairs), *_lifted_blacks(pairs))
    yield from (finding for finding in unusual if (finding.ids[0], finding.check) not in warned)
    yield from _unmeasured_drift(pairs)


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


def _lifted_blacks(pairs: Sequence[ProcessedPair]) -> Iterator[Finding]:
    """How black a clear frame gets depends on its tone curve, which the other targets reveal."""
    measured = ((each.pair.id, each.result.measurements.get("target_black_level")) for each in pairs)
    levels = {name: level for name, level in measured if level is not None}
    limit = max(_MIN_LIFTED_BLACK, 2 * float(np.median(list(levels.values())))) if levels else 0
    yield from (replace(lifted_blacks(level, limit), ids=(name,)) for name, level in levels.items() if level > limit)


def _unmeasured_drift(pairs: Sequence[ProcessedPair]) -> Iterator[Finding]:
    ids = tuple(
        each.pair.id
        for each in pairs
        if "shift_px" in each.result.measurements and "drift_ev" not in each.result.measurements
        if not each.pair.target_view
    )
    if ids:
        message = (
            f"Drift of the light is not measurable in {len(ids)} of {len(pairs)} pairs: it cannot be told from the "
            "degradation. Shoot a closing clear frame, or log meter readings."
        )
        yield Finding("light_drift", "note", message, None, "EV", ids=ids, is_general=True)
