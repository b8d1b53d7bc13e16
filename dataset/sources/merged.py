"""Several datasets as one source: a TOML file that lists them, each with its credit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text
from twinshot.core.formats import check_format
from twinshot.core.pair_ids import folded_name, is_safe_id, with_ids
from twinshot.core.pairs import Credit, Pair, PairTable
from twinshot.core.recipe import Encoding
from twinshot.core.settings import converted, parse_toml, tidied
from twinshot.dataset.release.privacy import is_site

FORMAT = 1
_HINT = "Each [[sources]] table has name and path, and may have licence, citation, url, input, target and encoding."


@dataclass(frozen=True)
class ListedSource:
    """One [[sources]] table."""

    name: Annotated[str, Meta(max_length=40)]
    path: str
    licence: str | None = None
    citation: str = ""
    url: str = ""
    input: str | None = None
    target: str | None = None
    encoding: Encoding | None = None


@dataclass(frozen=True)
class _MergeList:
    format: int = FORMAT
    sources: tuple[ListedSource, ...] = ()


@dataclass(frozen=True)
class MergedTable(PairTable):
    """The pairs of several datasets."""

    parts: Mapping[str, PairTable] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        """The name of the file's dataset, and then its name there."""
        inside = [name for name, part in self.parts.items() if path.is_relative_to(part.root)] or list(self.parts)
        name = max(inside, key=lambda name: len(self.parts[name].root.parts))
        return f"{name}/{self.parts[name].name(path)}"


def is_merge_list(path: Path) -> bool:
    """Whether a source is a list of datasets."""
    return path.suffix.lower() == ".toml" and path.is_file()


def read_merge_list(path: Path) -> list[ListedSource]:
    """The datasets that a TOML file lists, with their paths taken from its folder."""
    settings = parse_toml(read_text(path), str(path))
    if not any(key.lower() == "sources" for key in settings):
        raise TwinshotError(f"{path} has no [[sources]] table. {_HINT} Give a recipe with --recipe.")
    listed = converted(tidied(settings, _MergeList, str(path), hint=_HINT), _MergeList, str(path))
    check_format(path, listed.format, FORMAT)
    entries, names = [], [folded_name(entry.name) for entry in listed.sources]
    for entry in listed.sources:
        if not is_safe_id(entry.name) or names.count(folded_name(entry.name)) > 1:
            raise TwinshotError(
                f"{path}: the name {entry.name!r} is used twice, or cannot be part of a file name. Give another."
            )
        place = path.parent / entry.path.replace("\\", "/")
        if is_merge_list(place):
            raise TwinshotError(f"{path} names {place}, which is another list. Copy its [[sources]] tables instead.")
        entries.append(replace(entry, path=str(place)))
    return entries


def merge_tables(path: Path, parts: Mapping[ListedSource, PairTable], usual_encoding: Encoding) -> MergedTable:
    """One table, in which ids and scene names begin with the name of their dataset."""
    encodings = {entry.name: entry.encoding or part.encoding for entry, part in parts.items()}
    if len(found := {encoding or usual_encoding for encoding in encodings.values()}) > 1:
        listed = ", ".join(f"{name} is {encoding or usual_encoding}" for name, encoding in encodings.items())
        raise TwinshotError(
            f"The sources in {path} differ in encoding: {listed}. If that is wrong, give each an `encoding`. Otherwise "
            "build a release of one with --set image.encoding, and list that."
        )
    kinds = {part.degradation for part in parts.values()} - {None}
    credits: dict[str, Credit] = {}
    for entry, part in parts.items():
        licence = entry.licence or (part.recipe.licence if part.recipe else Credit().licence)
        # A source that was itself merged keeps the credit of its own parts.
        credits |= {f"{entry.name}-{name}": credit for name, credit in part.credits.items()}
        if any(not pair.source for pair in part.pairs):
            credits[entry.name] = Credit(licence, entry.citation, entry.url)
    pairs = [_renamed(pair, entry.name, part) for entry, part in parts.items() for pair in part.pairs]
    if len({folded_name(pair.id) for pair in pairs}) < len(pairs) or not all(is_safe_id(pair.id) for pair in pairs):
        raise TwinshotError(f"The names in {path} give two pairs one id, or too long an id. Give other names.")
    return MergedTable(
        "merged",
        path.parent.resolve(),
        with_ids(pairs),
        {file: why for part in parts.values() for file, why in part.unpaired.items()},
        {file: why for part in parts.values() for file, why in part.unreadable.items()},
        lone_roles={file: role for part in parts.values() for file, role in part.lone_roles.items()},
        degradation=kinds.pop() if len(kinds) == 1 else None,
        encoding=found.pop() if any(encodings.values()) else None,
        credits=credits,
        documents=(path.resolve(), *(file for part in parts.values() for file in part.documents)),
        remarks=tuple(f"{entry.name}: {remark}" for entry, part in parts.items() for remark in part.remarks),
        parts={entry.name: part for entry, part in parts.items()},
    )


def _renamed(pair: Pair, name: str, part: PairTable) -> Pair:
    # A site is one place whichever session recorded it.
    scene = pair.scene if not pair.scene or is_site(pair) else f"{name}-{pair.scene}"
    source = f"{name}-{pair.source}" if pair.source else name
    return replace(pair, id=f"{name}-{pair.id}", scene=scene, source=source, simulated=part.simulated or pair.simulated)
