"""Putting a plan's files into a folder, checked against the release's checksums on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from twinshot.core.progress import Runner
from twinshot.core.recipe import Encoding, Recipe
from twinshot.dataset.exports.plan import ExportOptions, ExportPlan, SharedPair, plan_export
from twinshot.dataset.release.export_index import Storage
from twinshot.dataset.release.release import Release, StoredFile


@dataclass(frozen=True)
class Placement:
    """Where a format put a pair. `FILE.mat/N` is a frame of a MATLAB file; `containers` has more such names."""

    pair: SharedPair
    input: str
    target: str | None
    masks: Mapping[str, str] = field(default_factory=dict)
    """By manifest column."""


@dataclass
class Packer:
    """Writes the files of one export."""

    plan: ExportPlan
    folder: Path
    runner: Runner
    bits: int
    """Of the pictures as exported."""
    encoding: Encoding
    storage: Storage = "png"
    checksums: dict[str, str] = field(default_factory=dict)
    """Those known already, by file name."""
    remarks: list[str] = field(default_factory=list)
    samples: list[SharedPair] = field(default_factory=list)
    """The pairs of which the format has written small pictures for the card."""

    @property
    def recipe(self) -> Recipe:
        """The release's, with the depth and encoding as exported."""
        recipe = self.plan.release.recipe
        return replace(recipe, image=replace(recipe.image, bits=self.bits, encoding=self.encoding))  # type: ignore[arg-type]

    def place(self, placements: list[Placement]) -> list[Placement]:
        """Copy the pairs' pictures."""
        names = {each.input: each.pair.files["input"] for each in placements}
        self.copy_pictures(names | {each.target: each.pair.files["target"] for each in placements if each.target})
        return placements

    def copy_pictures(self, files: Mapping[str, StoredFile]) -> None:
        """As `copy`, in the export's depth and encoding."""
        if self.recipe == self.plan.release.recipe:
            self.copy(files)
        else:
            from twinshot.core.png import write_png

            self._each(files, lambda name: write_png(self.folder / name, self.pixels(files[name])))

    def copy(self, files: Mapping[str, StoredFile]) -> None:
        """By their new names. They are copies and not links, so that an edit to an export cannot reach the release."""

        def put(name: str) -> str:
            self.write(name, files[name].read())
            return files[name].sha256

        self._each(files, put)

    def write(self, name: str, content: str | bytes) -> None:
        """Write one file of the export."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def pixels(self, picture: StoredFile) -> np.ndarray:
        """A released picture in the export's depth and encoding."""
        from twinshot.core.images import decode_image
        from twinshot.core.transfer import recode

        return recode(decode_image(picture.read(), picture.path), self.plan.release.encoding, self.bits, self.encoding)

    def _each(self, files: Mapping[str, StoredFile], put: Callable[[str], str]) -> None:
        self.checksums |= zip(files, list(self.runner.map("Copying", put, list(files))), strict=True)


@dataclass(frozen=True)
class ExportFormat:
    """One way of laying out an export."""

    write: Callable[[Packer], list[Placement]]
    plan: Callable[[Release, ExportOptions], ExportPlan] = plan_export
    bits: int | None = None
    """The depth that its readers expect, if they expect one."""
    organisers_only: bool = False
    storages: tuple[Storage, ...] = ("png",)
    """The ways in which it can store pictures."""
    deep_storage: Storage = "png"
    """The default for 16 bits."""
    has_sub_images: bool = False
    card_header: Callable[[Packer], str] = lambda packer: ""
    """Text that must stand before the card."""


def placed(pair: SharedPair, input_name: str, target_name: str, masks: str = "masks") -> Placement:
    """The pair under these names, with its masks below the folder `masks`. A withheld target has no place."""
    mask_names = {column: f"{masks}/{column.removesuffix('_mask')}/{pair.key}.png" for column in pair.masks}
    return Placement(pair, input_name, target_name if "target" in pair.files else None, mask_names)
