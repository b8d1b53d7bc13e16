import shutil

import pytest

import twinshot
from twinshot.core.images import read_image
from twinshot.core.png import write_png

from support import hazy, scene, write_pair


@pytest.fixture
def other(source, tmp_path):
    """Views of the source's 01 and 02, a copy of its 05, and a new scene."""
    write_pair(folder := tmp_path / "other", "04", scene(99), hazy(scene(99)))
    for role in ("GT", "hazy"):
        for name in ("01", "02"):
            write_png(folder / f"{name}_{role}.png", read_image(source / f"{name}_{role}.png")[:, 40:])
        shutil.copy(source / f"05_{role}.png", folder / f"03_{role}.png")
    return folder


def table_of(source, splits):
    rows = [f"0{number}_hazy.png,0{number}_GT.png,{split}" for number, split in enumerate(splits.split(), 1)]
    (source / "pairs.csv").write_text("\n".join(["input,target,split", *rows]))
    return source / "pairs.csv"


# Without a validation split, the baseline holds out 02 by itself.
@pytest.mark.parametrize("second", ["val", "train"])
def test_extra_pairs_are_trained_on_unless_they_show_a_held_out_scene(source, other, tmp_path, cli, second):
    table = table_of(source, f"train {second} train train test")
    said = cli(
        "baseline", "train", table, tmp_path / "out", "--model", "unet", "--steps", 1, "--extra", other, status=1
    )
    assert "1 step on 5 pairs" in said.stdout
    assert "other added 2 of its 4 pairs" in said.stdout
    assert "02 (02), 03 (05)" in said.stdout.replace(" and ", ", ")


def test_a_source_of_another_kind_is_refused(source, other, tmp_path):
    table, out = table_of(source, "train val train train test"), tmp_path / "out"
    with pytest.raises(twinshot.TwinshotError, match="holds srgb values, but the source linear"):
        twinshot.train_baseline(table, out, model="dcp", extra=other, changes={"source.encoding": "linear"})
    with pytest.raises(twinshot.TwinshotError, match=r"The extra source .*absent"):
        twinshot.train_baseline(table, out, model="dcp", extra=[other, tmp_path / "absent"])
    for path in other.glob("*_hazy.png"):
        write_png(path, read_image(path)[::2, ::2])
    with pytest.raises(twinshot.TwinshotError, match="has the scale 2, but the source 1"):
        twinshot.train_baseline(table, out, model="dcp", extra=other)
