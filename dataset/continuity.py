"""Recognising the scenes of an earlier release, so that none of them changes its split."""

import tempfile
from collections import defaultdict
from pathlib import Path

from twinshot.core.files import sha256_if_readable
from twinshot.core.naming import Split
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.dataset.audit import Audit, compare_views, views_of
from twinshot.dataset.checks.across import AGAINST
from twinshot.dataset.release.layout import Release

_CHECKSUMS = ("target_source_sha256", "input_source_sha256", "target_sha256")


def shares_pictures(source: PairTable, release: Release) -> bool:
    """Whether building `source` would update `release`, and not replace it with another dataset."""
    known = {row[column] for _, row in release.rows for column in _CHECKSUMS if row.get(column)}
    return any(sha256_if_readable(path) in known for pair in source.pairs for path in pair.files)


def released_splits(audit: Audit, previous: Release, runner: Runner) -> dict[str, set[Split]]:
    """By scene name, the splits in which `previous` has it."""
    scene_of = {member.pair.id: scene.name for scene in audit.scenes for member in scene.members}
    scene_with = {
        digest: scene_of[member.pair.id]
        for member in audit.pairs
        for digest in (member.target_sha256, member.input_sha256, member.result.files.get("target"))
        if digest
    }
    splits, gone = defaultdict(set), {}
    for (split, row), pair in zip(previous.rows, previous.pairs, strict=True):
        scenes = {scene_with[row[column]] for column in _CHECKSUMS if row.get(column) in scene_with}
        for scene in scenes:
            splits[scene].add(split)
        if not scenes:
            gone[AGAINST + pair.id] = pair, split
    if not gone:
        return splits

    # A released pair that has left the source may have been reshot or converted, so its picture is compared.
    with tempfile.TemporaryDirectory(prefix="twinshot-") as scratch:
        source = PairTable(
            "release", previous.folder.resolve(), [pair for pair, _ in gone.values()], encoding=previous.encoding
        )
        views = [*audit.views, *views_of(source, audit.recipe, Path(scratch), runner)[0]]
        matches = compare_views(views, audit.recipe, runner)
    for same in matches:
        if same.first < len(audit.views) <= same.second:
            splits[scene_of[views[same.first].id]].add(gone[views[same.second].id][1])
    return splits
