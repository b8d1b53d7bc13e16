"""The UDC challenge's MATLAB files, such as toled_val_display.mat and toled_val_gt.mat, as pairs."""

import re
from dataclasses import replace
from pathlib import Path

from twinshot.core.errors import UnreadableError
from twinshot.core.naming import Role, Split, role_named, split_named
from twinshot.core.pair_ids import is_safe_id, with_ids
from twinshot.core.pairs import Pair, PairTable, degradation_named
from twinshot.core.stacks import Stack, open_stack

_NAME = re.compile(r"(?:(?P<track>.+?)[-_ ])??(?:(?P<split>[a-z]+)[-_ ])?(?P<role>[a-z]+)")


def parse_stack_name(stem: str) -> tuple[str, Split | None, Role] | None:
    """Track, split and role; `None` for a MATLAB file that is no part of a dataset."""
    match = _NAME.fullmatch(stem.lower())
    if not match or not (role := role_named(match["role"])) or not is_safe_id(stem):
        return None
    split = split_named(match["split"] or "")
    return "-".join(filter(None, [match["track"], None if split else match["split"]])), split, role


def with_stacks(source: PairTable, files: list[Path]) -> PairTable:
    """Add the pairs in these MATLAB files. Frames pair by position, and tracks share a scene by position too."""
    stacks: dict[tuple[str, Split | None, Role], Stack] = {}
    pairs, unpaired, unreadable = list(source.pairs), dict(source.unpaired), dict(source.unreadable)
    for file in files:
        if not (name := parse_stack_name(file.stem)):
            continue
        try:
            if (first := stacks.setdefault(name, open_stack(file))).path != file:
                unpaired[file] = f"{source.name(first.path)} has the same name. Keep one."
        except UnreadableError as error:
            unreadable[file] = error.explanation

    several_tracks = len({track for track, _, _ in stacks} | {pair.track for pair in pairs}) > 1
    for (track, split, role), stack in stacks.items():
        other = stacks.get((track, split, "input" if role == "target" else "target"))
        if other is None:
            partner = "_display" if role == "target" else "_gt"
            unpaired[stack.path] = f"no {partner}.mat file goes with it. Add one, or remove it."
        elif other.count != stack.count:
            counts = f"it has {stack.count} frames and {other.path.name} has {other.count}"
            unpaired[stack.path] = f"{counts}, so they cannot be paired by position. Give both the same frames."
        elif role == "input":
            for number, frames in enumerate(zip(stack.frames, other.frames, strict=True), 1):
                scene = f"{split or 'frame'}-{number}"
                pair_id = f"{scene}-{track}" if several_tracks and track else scene
                pairs.append(Pair(pair_id, *frames, scene if several_tracks else "", track, split))
    remarks = source.remarks
    for pair in pairs[len(source.pairs) :][:1]:
        example = f"such as input {source.name(pair.input)} and target {source.name(pair.target)}"
        remarks = (*remarks, f"The frames of MATLAB files were paired by position, {example}.")
    names = [(pair.input.parent.name, pair.target.parent.name) for pair in pairs[len(source.pairs) :]]
    return replace(
        source,
        pairs=with_ids(pairs),
        unpaired=unpaired,
        unreadable=unreadable,
        degradation=source.degradation or degradation_named(names),
        remarks=remarks,
    )
