"""What changed between two releases, for a dataset's changelog."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from twinshot.core.files import natural_key, to_builtins
from twinshot.core.naming import Split
from twinshot.core.settings import flattened
from twinshot.dataset.decisions.decision import Decision
from twinshot.dataset.release.release import Release, ReleasedPair

_DESCRIBED = ("name", "version", "licence", "verdict", "simulated", "sources", "recipe", "libraries")
_REPEATED = ("recipe.name", "recipe.version", "recipe.licence")


@dataclass(frozen=True)
class Change:
    """One value that differs."""

    name: str
    """A pair's id, as it is now, or a key of release.json."""
    old: Any
    new: Any


@dataclass(frozen=True)
class Difference:
    """What changed from one release to another."""

    old: str
    """Name and version."""
    new: str
    added: dict[str, Split]
    removed: dict[str, Split]
    renamed: list[Change]
    moved: list[Change]
    """Between splits."""
    changed: dict[str, list[str]]
    """By id, which of the pair's files and fields differ."""
    settings: list[Change]
    comparable: bool
    """Whether validation and test hold the same pictures as before, so that earlier scores still stand."""
    decisions: list[Decision]
    """Those that the new release has and the old one does not."""

    @property
    def same(self) -> bool:
        """Whether no pair and no setting differs."""
        return not (self.added or self.removed or self.renamed or self.moved or self.changed or self.settings)

    def to_markdown(self) -> str:
        """A section for a changelog."""
        from twinshot.core.templates import render_markdown

        return render_markdown("diff.md.jinja", "twinshot.dataset.release", diff=self)


def diff_releases(old: Release, new: Release) -> Difference:
    """From manifests and recorded checksums; no picture is opened."""
    was, now = (sorted(release.pairs, key=lambda pair: natural_key(pair.id)) for release in (old, new))
    earlier = _earlier_pairs(was, now)
    kept = [(earlier[pair.id], pair) for pair in now if pair.id in earlier]
    still_there = {before.id for before, _ in kept}
    changed = {after.id: parts for before, after in kept if (parts := _changed_parts(before, after, earlier))}
    before_settings, after_settings = _settings(old), _settings(new)
    settings = [
        Change(key, before_settings.get(key), after_settings.get(key))
        for key in before_settings | after_settings
        if before_settings.get(key) != after_settings.get(key) and key not in _REPEATED
    ]
    held_out = [
        sorted((pair.split, _released(pair)) for pair in pairs if pair.split != "train") for pairs in (was, now)
    ]
    known = {decision.key for decision in old.decisions}
    return Difference(
        f"{old.name} {old.version}",
        f"{new.name} {new.version}",
        {pair.id: pair.split for pair in now if pair.id not in earlier},
        {pair.id: pair.split for pair in was if pair.id not in still_there},
        [Change(after.id, before.id, after.id) for before, after in kept if before.id != after.id],
        [Change(after.id, before.split, after.split) for before, after in kept if before.split != after.split],
        changed,
        settings,
        held_out[0] == held_out[1],
        [decision for decision in new.decisions if decision.key not in known],
    )


def _released(pair: ReleasedPair) -> tuple[str, ...]:
    return pair.stored["input"].sha256, pair.stored["target"].sha256


def _earlier_pairs(old: list[ReleasedPair], new: list[ReleasedPair]) -> dict[str, ReleasedPair]:
    """By new id, the old pair: that of the same originals, else of the same released files, else of the same id."""
    identities: list[Callable[[ReleasedPair], tuple[str, ...]]] = [
        lambda pair: (pair.digests("input")[0], pair.digests("target")[0]),
        _released,
        lambda pair: (pair.id,),
    ]
    earlier: dict[str, ReleasedPair] = {}
    for identity in identities:
        used = {pair.id for pair in earlier.values()}
        free = {identity(pair): pair for pair in old if pair.id not in used}
        for pair in new:
            if pair.id not in earlier and identity(pair) in free:
                earlier[pair.id] = free.pop(identity(pair))
    return earlier


def _changed_parts(before: ReleasedPair, after: ReleasedPair, earlier: dict[str, ReleasedPair]) -> list[str]:
    files = [{column: file.sha256 for column, file in pair.stored.items()} for pair in (before, after)]
    parts = [column for column in files[0] | files[1] if files[0].get(column) != files[1].get(column)]
    # A scene that is named after a pair is renamed with it.
    is_renamed = after.scene in earlier and earlier[after.scene].id == before.scene
    parts += ["scene"] * (before.scene != after.scene and not is_renamed)
    return parts + ["track"] * (before.track != after.track)


def _settings(release: Release) -> dict[str, Any]:
    described = to_builtins(release.description())
    return flattened({key: described[key] for key in _DESCRIBED})
