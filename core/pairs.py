"""Pairs, and the table of pairs that every source becomes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from twinshot.core.dataframes import dataframe
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.files import relative_name
from twinshot.core.naming import Role, Split, input_word_for, panel_named, words_of
from twinshot.core.recipe import Encoding, Recipe

if TYPE_CHECKING:
    import pandas

LOG = "log_"


@dataclass(frozen=True)
class Pair:
    """A degraded input and its clean target."""

    id: str
    input: Path
    target: Path
    scene: str = ""
    """Pairs with one name here share a split, whatever they look like."""
    track: str = ""
    split: Split | None = None
    closing: Path | None = None
    """A second clear frame, taken after the input."""
    chart_corners: tuple[tuple[float, float], ...] | None = None
    target_meter_ev: float | None = None
    input_meter_ev: float | None = None
    target_view: Path | None = None
    """For a photograph of a monitor, the file that says how the camera saw it."""
    input_view: Path | None = None
    simulated: bool | None = None
    log: tuple[tuple[str, str], ...] = ()
    """Columns that begin with `LOG`, which go into the manifests."""
    source: str = ""
    """The name of its dataset, where several are merged."""
    extra: tuple[tuple[str, str], ...] = ()
    """Its table's other columns, which stay private."""

    @property
    def files(self) -> list[Path]:
        """Its pictures."""
        return [self.input, self.target, *([self.closing] if self.closing else [])]

    @property
    def views(self) -> list[Path]:
        """The target's and the input's, or none."""
        return [self.target_view, self.input_view] if self.target_view and self.input_view else []


@dataclass(frozen=True)
class Credit:
    """The terms of one of several merged datasets."""

    licence: str = "not stated"
    citation: str = ""
    url: str = ""


@dataclass(frozen=True)
class PairTable:
    """The pairs of a source, with the facts that must travel with them. `None` means that the source does not say."""

    kind: Literal["card", "folders", "table", "release", "merged"]
    root: Path
    pairs: list[Pair]
    unpaired: dict[Path, str] = field(default_factory=dict)
    """Pictures that are in no pair, each with the reason."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    degradation: str | None = None
    encoding: Encoding | None = None
    """Of its developed pictures."""
    recipe: Recipe | None = None
    """The recipe that it was released or saved with."""
    simulated: bool = False
    credits: Mapping[str, Credit] = field(default_factory=dict)
    """By `Pair.source`."""
    documents: tuple[Path, ...] = ()
    """The tables and descriptions that say what it holds."""
    remarks: tuple[str, ...] = ()
    """What the user is told about how it was read, such as its layout."""
    lone_roles: Mapping[Path, Role] = field(default_factory=dict)
    """The roles of the unpaired pictures, where they are known."""

    @property
    def files(self) -> list[Path]:
        """Every file that was read for it."""
        pictures = (file for pair in self.pairs for file in pair.files)
        return [*self.documents, *pictures, *self.unpaired, *self.unreadable]

    def name(self, path: Path) -> str:
        """The name under which a file appears in anything that leaves the machine."""
        # Files that share only a top folder would give away the path to them, with a user's name in it.
        name = (
            "/".join(path.parts[-2:])
            if len(self.root.parts) <= 2 and len(path.parts) > 4
            else relative_name(path, self.root)
        )
        return name.encode(errors="replace").decode()

    def to_dataframe(self) -> pandas.DataFrame:
        """A row for each pair: id, input, target, scene, track, split, source and the table's other columns."""
        columns = ("id", "input", "target", "scene", "track", "split", "source")
        rows = ({name: getattr(pair, name) for name in columns} | dict(pair.log + pair.extra) for pair in self.pairs)
        return dataframe(rows, columns)


def degradation_named(paths: Sequence[tuple[str, str]]) -> str | None:
    """The degradation that the role words of most pairs point to, given each input's and target's relative path."""
    kinds = {word: name for name, profile in DEGRADATIONS.items() for word in profile.input_words}
    sample, votes = paths[:: len(paths) // 200 + 1], Counter[str]()
    for degraded, target in sample:
        own, others = Counter(words_of(degraded)), Counter(words_of(target))
        # A word that both paths have names the dataset or the scene, unless it is a panel's.
        told = {word for word in own if own[word] > others[word] or panel_named(word)}
        implied = {input_word_for(word) for word in others - own} - {*others}
        found = {kinds[word] for word in told if word in kinds} or {kinds[word] for word in implied if word in kinds}
        if len(found) == 1:
            votes.update(found)
    return next((name for name, count in votes.items() if 2 * count > len(sample)), None)
