"""Recognising the scenes of earlier versions, so that none of them changes its split."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from twinshot.core.errors import some_of
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.dataset.audit import Audit
from twinshot.dataset.release.history import FOLDER, HistoryEntry, SplitHistory, joined_history, scene_label
from twinshot.dataset.release.release import Release
from twinshot.dataset.scenes.images import FEATURES, SceneImage, describe_targets

_EARLIER = "earlier:"


class EarlierVersions:
    """The releases that a build follows, the one that counts most first. `scratch` names a new folder."""

    def __init__(self, releases: Sequence[Release], scratch: Path, runner: Runner) -> None:
        self.releases, self._scratch, self._runner = releases, scratch, runner
        scratch.mkdir()
        self.history = joined_history(releases)
        self._folders: dict[str, Path | None] = {}

    def absent_images(self, present: Sequence[SceneImage]) -> list[SceneImage]:
        """The released targets that are not among `present`. They may have been converted, or shot again."""
        known = set(self.history.with_files(image.sha256 for image in present))
        folders = self._features([entry for entry in self.history.pairs if entry not in known])
        return [SceneImage(_EARLIER + digest, digest, folder) for digest, folder in folders.items()]

    def entries_by_pair(self, audit: Audit) -> dict[str, list[HistoryEntry]]:
        """For each pair's id, the released pairs that have one of its files or that show its place."""
        found: defaultdict[str, list[HistoryEntry]] = defaultdict(list)
        with_target, ids_with = defaultdict(list), defaultdict(list)
        for name, each in audit.pairs.items():
            ids_with[each.target_sha256].append(name)
            if name not in audit.curation.dropped:
                with_target[each.target_sha256].append(name)
                written = (each.result.files.get(role, "") for role in ("input", "target"))
                found[name] += self.history.with_files((each.input_sha256, each.target_sha256, *written))
        for one, other, _ in audit.matches:
            for own, elsewhere in ((one.sha256, other.sha256), (other.sha256, one.sha256)):
                # Two targets that are both in use are in one scene already, unless a person has separated them.
                if not with_target[elsewhere] and not audit.curation.scenes.separates(
                    ids_with[own], ids_with[elsewhere]
                ):
                    for name in with_target[own]:
                        found[name] += self.history.with_files([elsewhere])

        labelled = defaultdict(list)
        for entry in self.history.pairs:
            labelled[entry.label].append(entry)
        for scene in audit.scenes:
            # Names get used again for other places, so they count only where the pictures say nothing.
            if not any(found[name] for name in scene.ids):
                found |= {pair.id: labelled[scene_label(pair.scene)] for pair in scene.pairs if pair.scene}
        return found

    def store_features(self, history: SplitHistory, release: Release) -> list[str]:
        """Keep the scene features of each target that has left the release. Returns a remark if some are lost."""
        released = {digest for pair in release.pairs for digest in pair.digests("target")}
        retired = [entry for entry in history.pairs if not released & {*entry.targets}]
        folders = self._features(retired)
        for digest, folder in folders.items():
            (place := release.folder / FOLDER / digest).mkdir(parents=True)
            shutil.copyfile(folder / FEATURES, place / FEATURES)
        if lost := [entry.id for entry in retired if entry.targets[0] not in folders]:
            return [f"The earlier targets of {some_of(lost)} could not be read. Only their own files are known again."]
        return []

    def _features(self, entries: Sequence[HistoryEntry]) -> dict[str, Path]:
        """By each target's first checksum, the folder with its features: stored, or made from the released picture."""
        wanted = {entry.targets[0]: entry for entry in entries}
        missing = {digest: entry for digest, entry in wanted.items() if digest not in self._folders}
        for digest in missing:
            places = (release.folder / FOLDER / digest for release in self.releases)
            self._folders[digest] = next((place for place in places if (place / FEATURES).is_file()), None)
        for release in self.releases:
            first_of = {
                own: digest for digest in missing if not self._folders[digest] for own in missing[digest].targets
            }
            digests = {
                pair: first_of[own] for pair in release.pairs for own in pair.digests("target") if own in first_of
            }
            table = PairTable("release", release.folder, list(digests), encoding=release.encoding)
            place = self._scratch / str(sum(1 for _ in self._scratch.iterdir()))
            by_id = {pair.id: digest for pair, digest in digests.items()}
            images = describe_targets(table, release.recipe, place, self._runner)[0] if digests else []
            self._folders |= {by_id[image.id]: image.folder for image in images}
        return {digest: folder for digest in wanted if (folder := self._folders[digest])}
