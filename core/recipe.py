"""Recipes: everything that makes one kind of dataset differ from another. docs/recipes.md describes each key."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text, to_json

FORMAT = 1
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Side = Annotated[int, Meta(ge=32, le=15_000)]
Seed = Annotated[int, Meta(ge=0, le=2**32)]
Check = Literal[
    "unreadable", "size", "identical", "mismatched", "swapped", "unpaired", "misaligned", "settings", "light_drift",
    "motion", "chart", "clipping", "defocus", "veiled_target", "duplicate", "leak",
]  # fmt: skip


@dataclass(frozen=True)
class SourceRecipe:
    encoding: Literal["srgb", "linear"] = "srgb"
    max_gap_minutes: Amount = 30


@dataclass(frozen=True)
class ImageRecipe:
    size: tuple[Side, Side] | None = None
    bits: Literal[8, 16] = 8
    encoding: Literal["srgb", "linear"] = "srgb"
    bayer_planes: bool = False


@dataclass(frozen=True)
class SensorRecipe:
    dark: tuple[str, ...] = ()
    flat: tuple[str, ...] = ()
    hot_pixels: bool = False


@dataclass(frozen=True)
class ColourRecipe:
    balance: Literal["auto", "chart", "as-shot"] = "auto"
    exposure: Literal["camera", "chart"] = "camera"
    matrix: Literal["camera", "scene", "capture"] = "camera"


@dataclass(frozen=True)
class ChartRecipe:
    expected: bool = True
    edition: Literal["after-2014", "before-2014"] = "after-2014"
    values: str | None = None
    handling: Literal["mask", "crop", "unscored"] = "mask"


@dataclass(frozen=True)
class SplitRecipe:
    sizes: tuple[Amount, Amount, Amount] = (80, 10, 10)
    seed: Seed = 0

    def __post_init__(self) -> None:
        if not self.sizes[0]:
            raise ValueError("the first size, that of the training split, must be above 0")


@dataclass(frozen=True)
class CheckRecipe:
    identical_db: Amount = 42
    swapped_ratio: Amount = 1.12
    tolerance_px: Amount = 0.6
    knock_share: Share = 0.005
    drift_warning_ev: Amount = 0.15
    drift_error_ev: Amount = 0.4
    motion_share: Share = 0.004
    clipping_share: Share = 0.1
    defocus_px: Amount = 1.5
    veil_share: Share = 0.1
    black_level: Share = 0.4
    chart_faults: Amount = 4
    chart_delta_e: Amount = 8
    copy_levels: Amount = 1.5
    scene_coverage: Share = 0.06


@dataclass(frozen=True)
class BaselineRecipe:
    steps: Annotated[int, Meta(ge=1)] = 1500
    seed: Seed = 0


@dataclass(frozen=True)
class Recipe:
    format: int = FORMAT
    name: str | None = None
    version: str = "1.0"
    licence: str = "not stated"
    description: str = ""
    degradation: Literal["haze", "panel", "low-light", "blur"] = "haze"
    source: SourceRecipe = SourceRecipe()
    image: ImageRecipe = ImageRecipe()
    sensor: SensorRecipe = SensorRecipe()
    colour: ColourRecipe = ColourRecipe()
    chart: ChartRecipe = ChartRecipe()
    split: SplitRecipe = SplitRecipe()
    checks: CheckRecipe = CheckRecipe()
    baseline: BaselineRecipe = BaselineRecipe()

    @property
    def files(self) -> list[Path]:
        """The calibration files that it names."""
        return [Path(name) for name in (*self.sensor.dark, *self.sensor.flat, self.chart.values) if name]

    def to_json(self) -> dict[str, Any]:
        """For a release: of files, only their names."""
        stored = asdict(self)
        _change_paths(stored, lambda path: Path(path).name)
        return dict(stored)

    def to_toml(self) -> str:
        def lines(section: dict[str, Any]) -> list[str]:
            plain = {key: value for key, value in section.items() if not isinstance(value, dict)}
            return [
                f"# {key} is not set" if value is None else f"{key} = {to_json(value)}" for key, value in plain.items()
            ]

        settings = asdict(self)
        sections = [[f"[{name}]", *lines(section)] for name, section in settings.items() if isinstance(section, dict)]
        return "\n\n".join("\n".join(section) for section in (lines(settings), *sections))


def presets() -> list[str]:
    folder = files("twinshot.core.presets")
    return sorted(entry.name.removesuffix(".toml") for entry in folder.iterdir() if entry.name.endswith(".toml"))


def load_recipe(recipe: "str | Path | Recipe | None" = None, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A preset, a TOML file or a `Recipe`, with `changes` such as `{"image.bits": 16}` made to it."""
    origin = "The recipe" if recipe is None or isinstance(recipe, Recipe) else f"Recipe {recipe}"
    settings = asdict(recipe) if isinstance(recipe, Recipe) else _merged(asdict(Recipe()), _read(recipe or "haze"))
    for key, value in (changes or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = _merged(settings, _tidied(value, Recipe, origin))
    try:
        loaded = msgspec.convert(settings, Recipe, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise TwinshotError(f"{origin}: `{place or 'recipe`'} is wrong: {problem}. Correct that value.") from error
    if loaded.format != FORMAT:
        raise TwinshotError(f"{origin} has format {loaded.format}, and this twinshot reads {FORMAT}. Upgrade twinshot.")
    for path in loaded.files:
        if not path.is_file():
            raise TwinshotError(f"{origin} names {path}, which is not a file. Give its path from the recipe's folder.")
    return loaded


def _read(recipe: str | Path) -> dict[str, Any]:
    path = Path(recipe)
    if isinstance(recipe, str) and recipe.lower() in presets():
        text = files("twinshot.core.presets").joinpath(f"{recipe.lower()}.toml").read_text()
    elif path.is_file():
        text = read_text(path)
    else:
        raise TwinshotError(f"Recipe {recipe} is neither a file nor a preset. The presets are {', '.join(presets())}.")
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise TwinshotError(f'Recipe {recipe} is not valid TOML: {error}. Text needs quotes, as in x = "y".') from error
    base = settings.pop("extends", None)
    if base is not None and str(base).lower() not in presets():
        raise TwinshotError(f"Recipe {recipe} extends {base!r}. Name one of the presets: {', '.join(presets())}.")
    settings = _tidied(settings, Recipe, f"Recipe {recipe}")
    _change_paths(settings, lambda name: str(path.parent / name))
    return _merged(_read(base), settings) if base else settings


def _tidied(settings: Mapping[str, Any], section: Any, origin: str, prefix: str = "") -> dict[str, Any]:
    """Refuse unknown keys, and accept the usual ways of typing a value."""
    kinds = {field.name: field.type for field in fields(section)}
    tidy = {}
    for typed, value in settings.items():
        key = typed.lower().replace("-", "_")
        if key not in kinds:
            raise TwinshotError(f"{origin}: `{prefix}{typed}` is not a recipe key. {_suggestion(prefix, key)}")
        kind = kinds[key]
        if is_dataclass(kind):
            if not isinstance(value, Mapping):
                example = f"{key}.{fields(kind)[0].name}"
                raise TwinshotError(f"{origin}: `{key}` is a section. Set one of its keys, such as `{example}`.")
            value = _tidied(value, kind, origin, f"{key}.")
        elif get_origin(kind) is Literal:
            choices = {str(choice): choice for choice in get_args(kind)}
            if str(value).lower() not in choices:
                raise TwinshotError(f"{origin}: `{prefix}{key}` is {value!r}. Choose from {', '.join(choices)}.")
            value = choices[str(value).lower()]
        elif key in ("size", "sizes") and isinstance(value, str):
            value = re.split(r"\s*[x×X/:,]\s*", value.strip())
        elif key in ("dark", "flat") and isinstance(value, str):
            value = [value]
        elif key in ("name", "version") and isinstance(value, int | float):
            value = str(value)
        tidy[key] = value
    return tidy


def _suggestion(prefix: str, key: str) -> str:
    known = [field.name for field in fields(Recipe)]
    known += [
        f"{top.name}.{field.name}" for top in fields(Recipe) if is_dataclass(top.type) for field in fields(top.type)
    ]
    close = [name for name in known if name.rpartition(".")[2] == key] or difflib.get_close_matches(prefix + key, known)
    return f"Did you mean `{close[0]}`?" if close else "`twinshot recipe` prints every key."


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {**base} | {
        key: _merged(base.get(key, {}), value)
        if isinstance(value, Mapping) and isinstance(base.get(key, {}), Mapping)
        else value
        for key, value in changes.items()
    }


def _change_paths(settings: dict[str, Any], change: Any) -> None:
    for section, key in (("sensor", "dark"), ("sensor", "flat"), ("chart", "values")):
        value = settings.get(section, {}).get(key)
        if isinstance(value, str):
            settings[section][key] = change(value)
        elif isinstance(value, list | tuple):
            settings[section][key] = [change(str(name)) for name in value]
