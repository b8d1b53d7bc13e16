"""Several datasets as one source."""

import json

import pytest

import twinshot
from twinshot import TwinshotError
from twinshot.calibration.geometry import translation
from twinshot.core.png import write_png
from twinshot.core.recipe import SplitRecipe
from twinshot.dataset.scenes.splitting import assign_balanced_splits
from twinshot.export_formats import EXPORT_FORMATS

from support import encoded, hazy, manifest, scene, snapshot, warped, write_pairs

LIST = """
[[sources]]
name = "park"
path = "park"
licence = "CC-BY-4.0"
citation = "Park haze, 2020"
url = "https://example.org/park"

[[sources]]
name = "yard"
path = "elsewhere/yard"
licence = "CC0-1.0"
citation = "Yard haze, 2021"
input = "X/{id}.png"
target = "Y/{id}.png"
"""


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """The yard's first picture shows the park's first scene."""
    folder = tmp_path_factory.mktemp("merged")
    write_pairs(folder / "park", range(1, 7))
    for number in range(1, 8):
        light = warped(scene(1), translation(30, 0)) if number == 1 else scene(10 + number)
        write_png(folder / f"elsewhere/yard/X/0{number}.png", encoded(hazy(light)))
        write_png(folder / f"elsewhere/yard/Y/0{number}.png", encoded(light))
    (folder / "all.toml").write_text(LIST)
    twinshot.build(folder / "all.toml", folder / "out", baseline=False)
    return folder


def test_ids_scenes_splits_and_licences_follow_the_sources(merged):
    rows = manifest(merged / "out")
    assert rows.scene["yard-01"] == rows.scene["park-01"] and rows.scene["yard-02"] != rows.scene["park-02"]
    assert rows.groupby("source").split.nunique().to_dict() == {"park": 3, "yard": 3}
    assert rows.loc["yard-02", ["licence", "input_source"]].tolist() == ["CC0-1.0", "yard/X/02.png"]
    card = (merged / "out/README.md").read_text()
    assert "| park | 6 | CC-BY-4.0 | https://example.org/park | Park haze, 2020 |" in card
    assert "development" not in card and twinshot.open_release(merged / "out").recipe.degradation == "haze"


@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_every_export_gives_the_credit(merged, tmp_path, name):
    twinshot.export(merged / "out", tmp_path, format=name, phase="test", creator="A compiler")
    pages = b"".join(data for file, data in snapshot(tmp_path).items() if file.endswith(".md")).decode()
    assert all(text in pages for text in ("CC-BY-4.0", "CC0-1.0", "Park haze, 2020", "Yard haze, 2021"))
    assert "Made by" not in pages and "target's development" not in pages
    rows = json.loads((tmp_path / "export.json").read_text())["pairs"]
    assert {(row["source"], row["licence"]) for row in rows} == {("park", "CC-BY-4.0"), ("yard", "CC0-1.0")}


@pytest.mark.parametrize("source", ["out", "out/.twinshot/pairs.csv"])
def test_the_credit_survives_a_build_from_the_release_or_its_table(merged, tmp_path, source):
    twinshot.build(merged / source, tmp_path, baseline=False)
    assert twinshot.open_release(tmp_path).credits == twinshot.open_release(merged / "out").credits
    assert manifest(tmp_path).licence.sort_index().equals(manifest(merged / "out").licence.sort_index())


def test_a_pair_added_to_one_source_is_seen(tmp_path):
    write_pairs(tmp_path / "park", range(1, 4))
    (tmp_path / "all.toml").write_text(LIST.partition("\n\n[[sources]]")[0])
    twinshot.build(tmp_path / "all.toml", tmp_path / "out", baseline=False)
    write_pairs(tmp_path / "park", [4])
    twinshot.build(tmp_path / "all.toml", tmp_path / "out", baseline=False)
    assert "park-04" in manifest(tmp_path / "out").index


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"yard"', '"Park"', "used twice"),
        ('licence = "CC0', 'license = "CC0', "Did you mean `sources.licence`"),
        ("elsewhere/", "", "source yard: .* does not exist"),
        ("url =", 'encoding = "linear"\nurl =', "differ in encoding"),
        ('input = "X/{id}.png"\ntarget = "Y/{id}.png"', "", "as the keys `input` and `target`"),
        (LIST, 'degradation = "haze"', r"no \[\[sources\]\] table"),
    ],
)
def test_a_wrong_list_is_explained(merged, old, new, message):
    (merged / "wrong.toml").write_text(LIST.replace(old, new))
    with pytest.raises(TwinshotError, match=message):
        twinshot.find_pairs(merged / "wrong.toml")


@pytest.mark.parametrize("groups", [1, 2, 5, 25, 100])
def test_groups_share_the_splits_without_changing_their_sizes(groups):
    sizes = {str(number): 1 for number in range(100)}
    splits = assign_balanced_splits(sizes, {name: str(int(name) % groups) for name in sizes}, {}, SplitRecipe())
    assert [list(splits.values()).count(split) for split in ("train", "val", "test")] == [80, 10, 10]
    assert len({int(name) % groups for name in splits if splits[name] == "test"}) == min(groups, 10)


def test_a_split_is_balanced_by_the_column_asked_for(tmp_path):
    write_pairs(tmp_path, range(1, 7))
    rows = "".join(f"0{n}_hazy.png,0{n}_GT.png,{'sun' if n < 4 else 'rain'}\n" for n in range(1, 7))
    (tmp_path / "t.csv").write_text("input,target,Weather\n" + rows)
    changes = {"split.sizes": "1/1/1", "split.balance": "weather"}
    result = twinshot.build(tmp_path / "t.csv", tmp_path / "out", changes=changes, baseline=False)
    assert all(ids[0] < "04" <= ids[1] for ids in result.pairs.values())
    with pytest.raises(TwinshotError, match="Choose from source, track, weather"):
        twinshot.build(tmp_path / "t.csv", tmp_path / "new", changes={"split.balance": "wether"}, baseline=False)
