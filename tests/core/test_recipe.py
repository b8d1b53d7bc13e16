import re
from dataclasses import asdict

import pytest

from twinshot import Recipe, TwinshotError, load_recipe
from twinshot.core.degradations.registry import presets

from support import REPOSITORY


def recipe_from(tmp_path, text):
    (tmp_path / "r.toml").write_text(text)
    return load_recipe(tmp_path / "r.toml")


@pytest.mark.parametrize("preset", presets())
def test_a_printed_recipe_loads_as_itself(tmp_path, cli, preset):
    assert recipe_from(tmp_path, cli("recipe", "--recipe", preset).stdout) == load_recipe(preset)


def test_values_as_people_type_them(tmp_path):
    recipe = recipe_from(
        tmp_path,
        'extends = "UDC"\nversion = 2\n[Image]\nsize = "1600 × 1200"\nencoding = "sRGB"\n[split]\nsizes = "45/5/5"',
    )
    assert (recipe.image.size, recipe.image.encoding, recipe.image.bits) == ((1600, 1200), "srgb", 16)
    assert (recipe.split.sizes, recipe.version) == ((45, 5, 5), "2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[image]\nbitts = 8", "Did you mean `image.bits`"),
        ("bits = 16", "Did you mean `image.bits`"),
        ('license = "MIT"', "Did you mean `licence`"),
        ("[image]\nbits = 12", "Choose from 8, 16"),
        ("[image]\nsize = [10, 10]", "image.size"),
        ("[split]\nsizes = [0, 1, 1]", "training split"),
        ("[checks]\ntolerance_px = nan", "tolerance_px"),
        ("split = 3", "is a section"),
        ("format = 2", "Upgrade twinshot"),
        ("name = plain", "not valid TOML"),
        ('[sensor]\ndark = "absent.arw"', "absent.arw"),
    ],
)
def test_mistakes_are_explained(tmp_path, text, message):
    with pytest.raises(TwinshotError, match=message) as error:
        recipe_from(tmp_path, text)
    assert "r.toml" in str(error.value)


def test_a_release_stores_every_key_and_no_folder(tmp_path):
    (tmp_path / "dark.arw").touch()
    stored = recipe_from(tmp_path, '[sensor]\ndark = "dark.arw"').to_json()
    assert stored["sensor"]["dark"] == ["dark.arw"]
    assert stored["split"] == asdict(Recipe().split)


def test_every_key_is_documented():
    keys = {
        f"{name}.{key}" if key else name
        for name, value in asdict(Recipe()).items()
        for key in (value if isinstance(value, dict) else [""])
    }
    assert set(re.findall(r"(?m)^\| `([a-z_.]+)` \|", (REPOSITORY / "docs/recipes.md").read_text())) >= keys
