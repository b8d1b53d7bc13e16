"""Every pair that was ever released, with its split and enough to know it again. The history only grows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256
from twinshot.core.formats import read_versioned
from twinshot.core.naming import Split
from twinshot.dataset.release.contents import read_checksums
from twinshot.dataset.release.release import Release, ReleasedPair

FORMAT = 1
FOLDER = "history"
HISTORY = f"{FOLDER}/splits.json"


@dataclass(frozen=True)
class HistoryEntry:
    """One pair, as it was last released."""

    id: str
    scene: str
    track: str
    split: Split
    version: str
    """The first version that had it."""
    inputs: tuple[str, ...]
    """The SHA-256 of its input's original, and of each form in which that was released."""
    targets: tuple[str, ...]
    label: str = ""
    """A digest of the scene name that the source gave it, which may be private."""
    number: str = ""
    is_offered: bool = False
    old_numbers: tuple[str, ...] = ()
    """Those that it had in other splits. They are never given again."""
    moves: int = 0
    """How often a person has moved it."""

    def moved(self, split: Split) -> "HistoryEntry":
        """The entry in another split."""
        numbers = (*self.old_numbers, self.number) if self.number else self.old_numbers
        return replace(self, split=split, number="", is_offered=False, old_numbers=numbers, moves=self.moves + 1)


@dataclass(frozen=True)
class SplitHistory:
    """The content of history/splits.json."""

    format: int = FORMAT
    pairs: tuple[HistoryEntry, ...] = ()

    @cached_property
    def _by_digest(self) -> dict[str, list[HistoryEntry]]:
        index = defaultdict(list)
        for entry in self.pairs:
            for digest in {*entry.inputs, *entry.targets}:
                index[digest].append(entry)
        return dict(index)

    @property
    def numbers(self) -> set[str]:
        """All that entrants were ever given."""
        return {number for entry in self.pairs for number in (entry.number, *entry.old_numbers) if number}

    def with_files(self, digests: Iterable[str]) -> list[HistoryEntry]:
        """The entries that have any of these files, in either role."""
        return list(dict.fromkeys(entry for digest in digests for entry in self._by_digest.get(digest, ())))

    def same_pair(self, entry: HistoryEntry) -> HistoryEntry | None:
        """The entry with the same input, target and track. Of several, the one with the same id."""
        same = [
            other
            for other in self.with_files(entry.inputs)
            if other.track == entry.track and {*other.inputs} & {*entry.inputs} and {*other.targets} & {*entry.targets}
        ]
        return min(same, key=lambda other: other.id != entry.id, default=None)

    def updated(self, entries: Iterable[HistoryEntry]) -> "SplitHistory":
        """With `entries` in place of those of the same pairs, whose checksums and numbers they take along."""
        changed, added = dict[HistoryEntry, HistoryEntry](), []
        for entry in entries:
            if (old := self.same_pair(entry)) is None or old in changed:
                added.append(entry)
                continue
            changed[old] = replace(
                entry,
                version=old.version,
                inputs=_joined(old.inputs, entry.inputs),
                targets=_joined(old.targets, entry.targets),
                label=entry.label or old.label,
                old_numbers=_joined(old.old_numbers, entry.old_numbers, {old.number} - {entry.number, ""}),
                moves=max(old.moves, entry.moves),
            )
        return SplitHistory(pairs=(*(changed.get(entry, entry) for entry in self.pairs), *added))


def _joined(*parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for part in parts for item in part))


def scene_label(name: str) -> str:
    """What the history keeps of a scene's given name."""
    return hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:16] if name else ""


def history_entry(pair: ReleasedPair, version: str, given_name: str) -> HistoryEntry:
    """The entry for a pair whose source calls its scene `given_name`."""
    pictures = pair.digests("input"), pair.digests("target")
    label = scene_label(given_name)
    return HistoryEntry(
        pair.id, pair.scene, pair.track, pair.split, version, *pictures, label, pair.number, pair.is_offered
    )


def read_history(release: Release) -> SplitHistory:
    """A release of format 1, and an export before the final phase, have only their manifests to go by."""
    path = release.folder / HISTORY
    if release.format > 1 and (path.exists() or not release.is_export):
        history = read_versioned(path, SplitHistory, FORMAT)
        if read_checksums(release.folder).get(HISTORY) not in (None, sha256(path)):
            raise TwinshotError(f"{path} has changed since the build. Restore it from a copy.")
        return history
    ids = {pair.id for pair in release.pairs}
    return SplitHistory(
        pairs=tuple(
            # A scene that had no name of its own was named after a pair.
            history_entry(pair, release.version, "" if pair.scene.rstrip("+") in ids else pair.scene)
            for pair in release.pairs
        )
    )


def joined_history(releases: Sequence[Release]) -> SplitHistory:
    """The histories of several releases as one. Where they differ, a person's move wins, and then the first."""
    history = SplitHistory()
    for place, release in enumerate(releases):
        newer = []
        for entry in read_history(release).pairs:
            known = history.same_pair(entry)
            if known and known.split != entry.split and known.moves == entry.moves:
                others = " or ".join(str(other.folder) for other in releases[:place])
                raise TwinshotError(
                    f"The scene of {entry.id} is in {entry.split} in {release.folder}, but in {known.split} in "
                    f"{others}. Build into a new folder, with --previous for the release whose splits count."
                )
            newer.append(known if known and known.moves >= entry.moves else entry)
        history = history.updated(newer)
    return history
