"""Checking a release against its own checksums and manifests, or an export against its checksums."""

from dataclasses import dataclass
from pathlib import Path

from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.progress import Runner
from twinshot.dataset.release.contents import EXPORT_INDEX, files_in, is_file_column, read_checksums, sealed
from twinshot.dataset.release.release import read_description, read_manifests


@dataclass(frozen=True)
class Verification:
    """File names are relative to the release."""

    checked: int
    changed: list[str]
    missing: list[str]
    extra: list[str]
    problems: list[str]
    """Anything else that is wrong, such as a scene in two splits."""

    @property
    def ok(self) -> bool:
        """Whether nothing is wrong."""
        return not (self.changed or self.missing or self.extra or self.problems)


def verify_release(folder: Path, runner: Runner) -> Verification:
    """Hold every file against its checksum, and the manifests against the files and each other."""
    listed = read_checksums(folder)
    if not {DESCRIPTION, EXPORT_INDEX} & listed.keys():
        if not (folder / EXPORT_INDEX).is_file():
            read_description(folder)
        return (
            Verification(0, [], [CHECKSUMS], [], [])
            if not (folder / CHECKSUMS).exists()
            else Verification(0, [CHECKSUMS], [], [], [])
        )
    present = set(sealed(files_in(folder)))
    names = sorted(name for name in present & listed.keys() if (folder / name).is_file())
    digests = dict(zip(names, list(runner.map("Verifying", lambda name: sha256(folder / name), names)), strict=True))
    changed = {name for name in names if digests[name] != listed[name]}
    missing = listed.keys() - digests.keys()

    problems, splits_of = [], dict[str, set[str]]()
    try:
        if DESCRIPTION in listed:
            read_description(folder)
            for split, row in read_manifests(folder):
                splits_of.setdefault(row["scene"], set()).add(split)
                missing |= {
                    name for column, name in row.items() if name and is_file_column(column) and name not in present
                }
                changed |= {
                    row[role]
                    for role in ("input", "target")
                    if digests.get(row[role], row[f"{role}_sha256"]) != row[f"{role}_sha256"]
                }
    except TwinshotError as error:
        problems.append(str(error))
    problems += [
        f"Scene {scene} is in {' and '.join(sorted(splits))}." for scene, splits in splits_of.items() if len(splits) > 1
    ]
    return Verification(len(names), sorted(changed), sorted(missing), sorted(present - listed.keys()), problems)
