"""Recipes: everything that makes one kind of dataset differ from another. docs/recipes.md describes each key."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from twinshot.core.degradations.profile import Degradation
from twinshot.core.degradations.registry import DEGRADATIONS, presets
from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text, to_json
from twinshot.core.formats import check_format
from twinshot.core.settings import converted, flattened, merged, parse_toml, tidied, with_changes

FORMAT = 1
_HINT = "`twinshot recipe` prints every key."
_IDENTITY = ("name", "version", "licence", "description")
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Side = Annotated[int, Meta(ge=32, le=15_000)]
Seed = Annotated[int, Meta(ge=0, le=2**32)]
Encoding = Literal["srgb", "linear"]
if TYPE_CHECKING:
    DegradationName = str
else:
    DegradationName = Literal[*DEGRADATIONS]


@dataclass(frozen=True)
class SourceRecipe:
    """How the source is read."""

    input: str | None = None
    target: str | None = None
    encoding: Encoding = "srgb"
    bits: Annotated[int, Meta(ge=8, le=16)] | None = None
    max_gap_minutes: Amount = 30


@dataclass(frozen=True)
class ImageRecipe:
    """The released pictures."""

    size: tuple[Side, Side] | None = None
    enlarge: bool = False
    bits: Literal[8, 16] = 8
    encoding: Encoding = "srgb"
    bayer_planes: bool = False


@dataclass(frozen=True)
class SensorRecipe:
    """Corrections of RAW frames."""

    dark: tuple[str, ...] = ()
    flat: tuple[str, ...] = ()
    hot_pixels: bool = False


@dataclass(frozen=True)
class ColourRecipe:
    """Where white balance, exposure and the colour matrix come from."""

    balance: Literal["auto", "chart", "as-shot"] = "auto"
    exposure: Literal["camera", "chart"] = "camera"
    matrix: Literal["camera", "scene", "capture"] = "camera"


@dataclass(frozen=True)
class ChartRecipe:
    """The colour chart in the targets."""

    expected: bool = True
    edition: Literal["after-2014", "before-2014"] = "after-2014"
    values: str | None = None
    handling: Literal["mask", "crop", "unscored"] = "mask"


@dataclass(frozen=True)
class SplitRecipe:
    """How new scenes are split."""

    sizes: tuple[Amount, Amount, Amount] = (80, 10, 10)
    seed: Seed = 0
    balance: str = "source"

    def __post_init__(self) -> None:
        if not self.sizes[0]:
            raise ValueError("the first size, that of the training split, must be above 0")


@dataclass(frozen=True)
class CheckRecipe:
    """The checks' thresholds."""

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
    """The training that validates a release."""

    steps: Annotated[int, Meta(ge=1)] = 1500
    seed: Seed = 0


@dataclass(frozen=True)
class PrivacyRecipe:
    """Private text that a release may hold."""

    log_text: bool = False


@dataclass(frozen=True)
class Recipe:
    """Every setting of a dataset. Get one from `load_recipe`."""

    format: int = FORMAT
    name: str | None = None
    version: str = "1.0"
    licence: str = "not stated"
    description: str = ""
    degradation: DegradationName = "haze"
    source: SourceRecipe = SourceRecipe()
    image: ImageRecipe = ImageRecipe()
    sensor: SensorRecipe = SensorRecipe()
    colour: ColourRecipe = ColourRecipe()
    chart: ChartRecipe = ChartRecipe()
    split: SplitRecipe = SplitRecipe()
    checks: CheckRecipe = CheckRecipe()
    baseline: BaselineRecipe = BaselineRecipe()
    privacy: PrivacyRecipe = PrivacyRecipe()

    @property
    def profile(self) -> Degradation:
        """The profile of its degradation."""
        return DEGRADATIONS[self.degradation]

    def differences(self, other: "Recipe") -> dict[str, tuple[Any, Any]]:
        """By dotted key, the value in `other` and the value here, where they differ. Files count by name."""
        theirs, ours = flattened(other.to_json()), flattened(self.to_json())
        return {key: (theirs[key], value) for key, value in ours.items() if value != theirs[key]}

    @property
    def files(self) -> list[Path]:
        """The calibration files that it names."""
        return [Path(name) for name in (*self.sensor.dark, *self.sensor.flat, self.chart.values) if name]

    def to_json(self, name: Callable[[str], str] = lambda path: Path(path).name) -> dict[str, Any]:
        """For storing. Each file's path goes through `name`, which by default keeps only its last part."""
        stored = asdict(self)
        _change_paths(stored, name)
        return dict(stored)

    def to_toml(self) -> str:
        """With every key."""

        def lines(section: dict[str, Any]) -> list[str]:
            plain = {key: value for key, value in section.items() if not isinstance(value, dict)}
            return [
                f"# {key} is not set" if value is None else f"{key} = {to_json(value)}" for key, value in plain.items()
            ]

        settings = asdict(self)
        sections = [[f"[{name}]", *lines(section)] for name, section in settings.items() if isinstance(section, dict)]
        return "\n\n".join("\n".join(section) for section in (lines(settings), *sections))


def load_recipe(recipe: "str | Path | Recipe | None" = None, changes: Mapping[str, Any] | None = None) -> Recipe:
    """Load a recipe.

    Args:
        recipe: A preset's name, a TOML file or a `Recipe`. By default, the haze preset.
        changes: Keys to set in it, with a dot after the section.

    >>> twinshot.load_recipe("nh-haze", {"image.bits": 16}).image.size
    (1600, 1200)
    """
    return RecipeChoice(recipe, changes or {}).over(None)


@dataclass(frozen=True)
class RecipeChoice:
    """What the user said about the recipe: `--recipe` and `--set`. The rest is remembered, or is the default."""

    recipe: str | Path | Recipe | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def stated(self) -> dict[str, Any]:
        """The keys that it sets, with dots, and their values as given."""
        return flattened(_stated(self.recipe)) | dict(self.changes)

    def over(self, remembered: Recipe | None) -> Recipe:
        """The recipe to use, where an earlier release or the source has `remembered`.

        A recipe that names its degradation or a preset replaces the remembered one, but for the name, version,
        licence and description that it does not state. Any other file, and `changes`, set only their own keys.
        """
        is_named = isinstance(self.recipe, str | Path)
        origin = f"Recipe {self.recipe}" if is_named else "The recipe"
        stated, base = _stated(self.recipe), asdict(remembered or Recipe())
        if "degradation" in stated:
            base = asdict(Recipe()) | {key: base[key] for key in _IDENTITY}
        loaded = _converted(with_changes(merged(base, stated), self.changes, Recipe, origin, hint=_HINT), origin)
        for path in loaded.files:
            if path.is_file():
                continue
            if remembered and path in remembered.files:
                raise TwinshotError(
                    f"The earlier release was made with the calibration file {path}, which is not there. "
                    "Give its recipe with --recipe, or the file's path with --set."
                )
            raise TwinshotError(f"{origin} names {path}, which is not a file. Give its path from the recipe's folder.")
        return loaded


def stored_recipe(settings: Mapping[str, Any], origin: object) -> Recipe:
    """A recipe as a release or a table stores it, with sections or dotted keys. Its files need not exist."""
    return _converted(with_changes(asdict(Recipe()), settings, Recipe, str(origin), hint=_HINT), str(origin))


def _converted(settings: Mapping[str, Any], origin: str) -> Recipe:
    loaded = converted(settings, Recipe, origin)
    check_format(origin, loaded.format, FORMAT)
    return loaded


def _stated(recipe: str | Path | Recipe | None) -> Mapping[str, Any]:
    """The keys that a recipe sets."""
    if recipe is None:
        return {}
    if isinstance(recipe, Recipe):
        unset = [key for key in _IDENTITY if getattr(recipe, key) == getattr(Recipe(), key)]
        return {key: value for key, value in asdict(recipe).items() if key not in unset}
    if isinstance(recipe, str) and recipe.lower() in presets():
        return presets()[recipe.lower()]
    path, origin = Path(recipe), f"Recipe {recipe}"
    if not path.is_file():
        raise TwinshotError(f"{origin} is neither a file nor a preset. The presets are {', '.join(presets())}.")
    settings = parse_toml(read_text(path), origin)
    base = settings.pop("extends", None)
    if base is not None and str(base).lower() not in presets():
        raise TwinshotError(f"{origin} extends {base!r}. Name one of the presets: {', '.join(presets())}.")
    settings = tidied(settings, Recipe, origin, hint=_HINT)
    _change_paths(settings, lambda name: str(path.parent / name))
    return merged(_stated(base), settings)


def _change_paths(settings: dict[str, Any], change: Any) -> None:
    for section, key in (("sensor", "dark"), ("sensor", "flat"), ("chart", "values")):
        value = settings.get(section, {}).get(key)
        if isinstance(value, str):
            settings[section][key] = change(value)
        elif isinstance(value, list | tuple):
            settings[section][key] = [change(str(name)) for name in value]
