"""Telling what kind of source a path is, reading it, and settling the recipe for it."""

from dataclasses import replace
from pathlib import Path

from twinshot.core.captures import TABLE, read_capture
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.errors import TwinshotError
from twinshot.core.outputs import DESCRIPTION, WORK
from twinshot.core.pair_csv import read_table
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import Recipe, RecipeChoice, SensorRecipe, SourceRecipe, load_recipe, stored_recipe
from twinshot.core.tables import TABLE_SUFFIXES
from twinshot.dataset.findings import stray_findings
from twinshot.dataset.release.export_index import read_export_index, require_picture_files
from twinshot.dataset.release.release import read_release
from twinshot.dataset.sources.folder import MAX_PAIRS, read_folder
from twinshot.dataset.sources.merged import is_merge_list, merge_tables, read_merge_list
from twinshot.dataset.sources.miniatures import MiniatureCache


def open_source(
    path: Path,
    choice: RecipeChoice,
    runner: Runner,
    remembered: Recipe | None = None,
    miniatures: MiniatureCache | None = None,
) -> tuple[PairTable, Recipe]:
    """A source's pairs, and the recipe for them. The table holds that recipe too, so that saving it loses nothing.

    What the user has not chosen comes from `remembered`, the recipe of an earlier version, or else from the source.
    """
    table = read_source(path, choice.over(remembered), runner, miniatures)
    recipe = choice.over(remembered or _suggested_recipe(table))
    remarks = table.remarks
    if not (remembered or table.recipe or "degradation" in choice.stated):
        remarks += (_guess_remark(table, recipe),)
    if table.kind in ("release", "table") and "source.input" in choice.stated and recipe.source.input:
        remarks += (f"The patterns were not used, since {path} lists its pairs itself.",)
    if table.kind == "release":
        recipe = _for_finished_pictures(recipe)
    if table.encoding and (table.kind == "release" or "source.encoding" not in choice.changes):
        recipe = replace(recipe, source=replace(recipe.source, encoding=table.encoding))
    encoding = table.encoding and recipe.source.encoding
    return replace(table, degradation=recipe.degradation, encoding=encoding, recipe=recipe, remarks=remarks), recipe


def read_source(path: Path, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None = None) -> PairTable:
    """Raises `TwinshotError` if there is no picture in it. It may still hold no pair."""
    if not path.exists():
        raise TwinshotError(f"{path} does not exist. Give a memory card, a folder of pairs, a release or a CSV table.")
    if is_merge_list(path):
        table = _read_merged(path, recipe, runner, miniatures)
    elif path.is_file():
        table = _read_table(path)
    elif read_capture(path):
        if not (path / TABLE).is_file():
            raise TwinshotError(f"{path} holds no finished pair yet. Run the command that made it again, to go on.")
        table = _read_table(path / TABLE)
    elif (path / DESCRIPTION).is_file():
        table = _read_release(path)
    elif read_export_index(path) and (path / TABLE).is_file():
        table = _read_table(path / TABLE)
    else:
        table = read_folder(path, recipe, runner, miniatures)
    if len(table.pairs) > MAX_PAIRS:
        raise TwinshotError(f"{path} has {len(table.pairs):,} pairs, over the limit of {MAX_PAIRS:,}. Divide it.")
    return table


def require_pairs(path: Path, table: PairTable) -> None:
    """Raise `TwinshotError` if the source has no pair, or if none of the files that it names is there."""
    if not table.pairs:
        first = "".join(f"\n  {finding.message}" for finding in stray_findings(table)[:5])
        raise TwinshotError(
            f"{path} holds no pair. Name its files like 01_hazy.png and 01_GT.png, give patterns with --input and "
            f"--target, or list the files in a CSV table with the columns input and target.{first}"
        )
    if not any(file.exists() or file.parent.is_file() for pair in table.pairs for file in pair.files):
        raise TwinshotError(
            f"None of the pictures that {path} names is there, such as {table.pairs[0].input}. If they have moved, "
            "put them back, or give their new folder as the source."
        )


def _suggested_recipe(table: PairTable) -> Recipe:
    if table.recipe and table.degradation in (None, table.recipe.degradation):
        return table.recipe
    preset = DEGRADATIONS[table.degradation or "other"].preset
    return RecipeChoice(preset).over(table.recipe)


def _guess_remark(table: PairTable, recipe: Recipe) -> str:
    if table.degradation:
        return f"No recipe was given, so the preset {recipe.profile.preset} is used. To use another, give --recipe."
    presets = ", ".join(profile.preset for profile in DEGRADATIONS.values() if profile is not recipe.profile)
    return (
        f"The names do not tell the kind of degradation, so the neutral preset {recipe.profile.preset} is used. "
        f"For checks that know the degradation, give --recipe with one of {presets}."
    )


def _for_finished_pictures(recipe: Recipe) -> Recipe:
    """A release's pictures have been read and corrected already."""
    return replace(recipe, source=SourceRecipe(encoding=recipe.image.encoding), sensor=SensorRecipe())


def _own_recipe(recipe: Recipe) -> Recipe:
    """The recipe that a release or an export was made with, as it applies to its own pictures."""
    return _for_finished_pictures(replace(recipe, chart=replace(recipe.chart, values=None)))


def _read_release(folder: Path) -> PairTable:
    release = read_release(folder)
    return PairTable(
        "release",
        folder.resolve(),
        list(release.pairs),
        degradation=release.recipe.degradation,
        encoding=release.encoding,
        recipe=_own_recipe(release.recipe),
        simulated=release.simulated and all(pair.simulated is None for pair in release.pairs),
        credits=release.credits,
        documents=release.documents,
    )


def _read_table(path: Path) -> PairTable:
    """A table in a capture or an export takes the facts that its folder states."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise TwinshotError(f"{path} is not a CSV table. Give its folder, unpack it, or save it as CSV.")
    table = read_table(path)
    if capture := read_capture(path.parent):
        recipe = table.recipe or load_recipe(capture.recipe)
        encoding = load_recipe(capture.recipe).source.encoding if capture.kind == "simulation" else table.encoding
        simulated = capture.simulated
    elif index := read_export_index(path.parent):
        require_picture_files(path.parent, index)
        recipe, encoding = _own_recipe(stored_recipe(index.recipe, path.parent)), index.encoding
        simulated = index.simulated and all(pair.simulated is None for pair in table.pairs)
    elif path.parent.name == WORK and not table.recipe and (path.parent.parent / DESCRIPTION).is_file():
        release = read_release(path.parent.parent)  # Its table has no facts, as twinshot 0.2 saved it.
        recipe, encoding, simulated = release.recipe, table.encoding, release.simulated
    elif path.parent.name == "manifests" and (path.parent.parent / DESCRIPTION).is_file():
        raise TwinshotError(f"{path} is a manifest, whose paths begin at its release. Give {path.parent.parent}.")
    else:
        recipe, encoding, simulated = table.recipe, table.encoding, table.simulated  # type: ignore[assignment]
    if any(pair.views for pair in table.pairs):
        recipe, encoding = recipe or load_recipe(DEGRADATIONS["panel"].preset), "linear"
    degradation = recipe.degradation if recipe and not table.recipe else table.degradation
    return replace(table, recipe=recipe, degradation=degradation, encoding=encoding, simulated=simulated)


def _read_merged(path: Path, recipe: Recipe, runner: Runner, miniatures: MiniatureCache | None) -> PairTable:
    parts = {}
    for entry in read_merge_list(path):
        own = replace(recipe, source=replace(recipe.source, input=entry.input, target=entry.target))
        try:
            parts[entry] = read_source(Path(entry.path), own, runner, miniatures)
            require_pairs(Path(entry.path), parts[entry])
        except TwinshotError as error:
            hint = "In this file, give patterns as the keys `input` and `target`."
            raise TwinshotError(
                f"{path}, source {entry.name}: {error}" + f"\n{hint}" * ("--input" in str(error))
            ) from error
    return merge_tables(path, parts, recipe.source.encoding)
