"""Which pairs a release keeps, and in which split."""

from collections.abc import Mapping
from dataclasses import dataclass

from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.naming import Split
from twinshot.dataset.audit import Audit
from twinshot.dataset.cache import Inspected
from twinshot.dataset.checks.across import Scene, precedence
from twinshot.dataset.findings import stray_findings
from twinshot.dataset.result import LeftOut
from twinshot.dataset.scenes.splitting import MIN_SCENES, assign_splits


@dataclass(frozen=True)
class Kept:
    member: Inspected
    scene: str
    split: Split


@dataclass(frozen=True)
class Selection:
    kept: list[Kept]
    left_out: list[LeftOut]


def select(audit: Audit, released: Mapping[str, set[Split]], *, may_redeclare: bool) -> Selection:
    """`released` gives the splits in which an earlier release has each scene.

    With `may_redeclare`, a released scene moves if the source declares one other split for every pair of it.
    """
    left_out: dict[str, LeftOut] = {}
    for finding in audit.findings:
        if finding.severity == "error" and finding.check != "leak" and finding.ids:
            left_out.setdefault(finding.ids[0], LeftOut(finding.ids[0], finding.check, finding.message))

    scenes, fixed = {}, {}
    for scene in audit.scenes:
        members = [member for member in scene.members if member.pair.id not in left_out]
        declared = max((member.pair.split for member in members), key=precedence, default=None)
        before = released.get(scene.name, set())
        if members and not (may_redeclare and declared and all(member.pair.split == declared for member in members)):
            _refuse_moving(scene, before, declared)
        for member in [member for member in members if member.pair.split not in (None, declared)]:
            winners = ", ".join(other.pair.id for other in members if other.pair.split == declared)
            reason = f"It is in {member.pair.split}, but shows the scene of {winners} in {declared}."
            left_out[member.pair.id] = LeftOut(member.pair.id, "leak", reason)
        if members := [member for member in members if member.pair.id not in left_out]:
            scenes[scene.name] = members
            if split := declared or next(iter(before), None):
                fixed[scene.name] = split

    strays = [
        LeftOut(finding.files[0], finding.check, finding.message.removeprefix(f"{finding.files[0]}: "))
        for finding in stray_findings(audit.source)
    ]
    omitted = [*(left_out[pair.id] for pair in audit.source.pairs if pair.id in left_out), *strays]
    require_scenes(len(scenes), omitted)
    splits = assign_splits({name: len(members) for name, members in scenes.items()}, fixed, audit.recipe.split)
    place = {member: Kept(member, name, splits[name]) for name, members in scenes.items() for member in members}
    return Selection([place[member] for member in audit.pairs if member in place], omitted)


def _refuse_moving(scene: Scene, before: set[Split], declared: Split | None) -> None:
    """Models trained on the earlier release would have seen the new one's test pictures, or the other way round."""
    ids, was = some_of([member.pair.id for member in scene.members], 10), " and ".join(sorted(before))
    if len(before) > 1:
        raise TwinshotError(
            f"{ids} show one scene, but were released in {was}. "
            "Remove the pair that joins them, or ask for a new split with --resplit."
        )
    if before and declared and declared not in before:
        raise TwinshotError(
            f"The scene of {ids} was released in {was}, and the source now puts it in {declared}. "
            f"Put its pairs in {was}, or ask for a new split with --resplit."
        )


def require_scenes(count: int, left_out: list[LeftOut]) -> None:
    if count < MIN_SCENES:
        reasons = "".join(f"\n  {entry.name} ({entry.check}): {entry.reason}" for entry in left_out[:10])
        raise TwinshotError(
            f"The source has {count} sound scene{'' if count == 1 else 's'}, and a release needs at least three: one "
            f"each for training, validation and test. Add scenes.{' Left out were:' if reasons else ''}{reasons}"
        )
