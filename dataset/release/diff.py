"""What changed between two releases, for a dataset's changelog."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twinshot.core.files import natural_key
from twinshot.core.naming import Split
from twinshot.dataset.release.contents import read_checksums
from twinshot.dataset.release.layout import PAIR_FILES, read_release

_DESCRIBED = ("name", "version", "licence", "verdict", "simulated", "recipe", "libraries")
_REPEATED = ("recipe.name", "recipe.version", "recipe.licence")
_COMPARED = ("scene", "track")
_IDENTITIES = (("input_source_sha256", "target_source_sha256"), ("input_sha256", "target_sha256"))
_Pairs = dict[str, tuple[Split, dict[str, str]]]


@dataclass(frozen=True)
class Change:
    name: str
    """A pair's id, as it is now, or a key of release.json."""
    old: Any
    new: Any


@dataclass(frozen=True)
class Difference:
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

    @property
    def same(self) -> bool:
        return not (self.added or self.removed or self.renamed or self.moved or self.changed or self.settings)

    def to_markdown(self) -> str:
        from twinshot.core.templates import render_markdown

        return render_markdown("diff.md.jinja", "twinshot.dataset.release", diff=self)


def diff_releases(old_folder: Path, new_folder: Path) -> Difference:
    """From manifests and recorded checksums; no picture is opened."""
    releases = read_release(old_folder), read_release(new_folder)
    old, new = (_pairs(release.rows, read_checksums(release.folder)) for release in releases)
    earlier = _earlier_ids(old, new)
    kept = [(name, old[earlier[name]], new[name]) for name in new if name in earlier]
    for _, (_, was), (_, now) in kept:
        if earlier.get(now["scene"]) == was["scene"]:  # A scene that is named after a pair is renamed with it.
            now["scene"] = was["scene"]
    changed = {
        name: parts
        for name, (_, was), (_, now) in kept
        if (parts := [part for part in (*PAIR_FILES, *_COMPARED) if was.get(part) != now.get(part)])
    }
    before, after = (
        {key: value for top in _DESCRIBED for key, value in _flat(top, release.description.get(top))}
        for release in releases
    )
    settings = [
        Change(key, before.get(key), after.get(key))
        for key in before | after
        if before.get(key) != after.get(key) and key not in _REPEATED
    ]
    held_out = [
        sorted((split, row["input"], row["target"]) for split, row in pairs.values() if split != "train")
        for pairs in (old, new)
    ]
    still_there = set(earlier.values())
    return Difference(
        f"{before['name']} {before['version']}",
        f"{after['name']} {after['version']}",
        {name: split for name, (split, _) in new.items() if name not in earlier},
        {name: split for name, (split, _) in old.items() if name not in still_there},
        [Change(name, earlier[name], name) for name, _, _ in kept if earlier[name] != name],
        [Change(name, was, now) for name, (was, _), (now, _) in kept if was != now],
        changed,
        settings,
        held_out[0] == held_out[1],
    )


def _pairs(rows: list[tuple[Split, dict[str, str]]], checksums: dict[str, str]) -> _Pairs:
    """Each file's name gives way to its checksum, which a new id or split does not change."""
    return {
        row["id"]: (
            split,
            row | {part: row.get(f"{part}_sha256") or checksums.get(row.get(part, ""), "") for part in PAIR_FILES},
        )
        for split, row in sorted(rows, key=lambda entry: natural_key(entry[1]["id"]))
    }


def _earlier_ids(old: _Pairs, new: _Pairs) -> dict[str, str]:
    """By new id, the old one: that of the same originals, else of the same released files, else the same id."""
    earlier: dict[str, str] = {}
    for columns in (*_IDENTITIES, ("id",)):
        used = set(earlier.values())
        free = {tuple(map(row.get, columns)): name for name, (_, row) in old.items() if name not in used}
        for name, (_, row) in new.items():
            if name not in earlier and all(key := tuple(map(row.get, columns))) and key in free:
                earlier[name] = free.pop(key)
    return earlier


def _flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _flat(f"{key}.{name}", part)
    else:
        yield key, value
