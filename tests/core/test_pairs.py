import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinshot import TwinshotError
from twinshot.core.files import relative_name
from twinshot.core.pair_csv import format_pairs, read_table
from twinshot.core.pair_ids import is_safe_id, with_ids
from twinshot.core.pairs import Pair

CLEAN = "id,input,target,split\n01,a/1.png,b/1.png,train\nNA,a/2.png,b/2.png,val\n"


def read(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, newline="")
    return read_table(tmp_path / "t.csv").pairs


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My pairs, October\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("id,input,target", "ID,Input,TARGET").replace("val", "Validation"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    pairs = read(tmp_path, text)
    assert pairs == read(tmp_path, CLEAN)
    assert [(pair.id, pair.split) for pair in pairs] == [("01", "train"), ("NA", "val")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hazy,clear\na,b", "no header row"),
        (CLEAN.replace("val", "holdout"), "line 3: `split` is 'holdout'"),
        (CLEAN.replace("NA", "01"), "lines 2 and 3"),
        (CLEAN.replace("NA", "../up"), "line 3: `id`"),
        (CLEAN + "3,a,b,test,more", "line 4"),
        ("input,target,input\na,b,c", "`input` twice"),
    ],
)
def test_bad_tables_name_the_line(tmp_path, text, message):
    with pytest.raises(TwinshotError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("column", ["splits", "Subset", "set", "phase", "Data split"])
def test_a_split_under_another_name_is_read_and_named(tmp_path, column):
    assert read(tmp_path, CLEAN) == read(tmp_path, CLEAN.replace("split", column))
    assert f"`{column.lower().replace(' ', '_')}` was read as `split`" in read_table(tmp_path / "t.csv").remarks[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("split", "splits").replace("val", "holdout"), "`splits` seems to declare the split"),
        ("input,target,is_test\na,b,0\nc,d,1", "`is_test` seems to declare the split"),
        ("input,target,set,phase\na,b,train,test", "line 2: `set` and `phase` declare different splits"),
    ],
)
def test_a_split_that_cannot_be_read_stops_the_run(tmp_path, text, message):
    with pytest.raises(TwinshotError, match=message):
        read(tmp_path, text)


def test_other_columns_are_kept_and_named(tmp_path):
    (pair,) = read(tmp_path, "input,target,scenes,weather,number,log_site\na,b,park,wet,7,x")
    assert pair.extra == (("scenes", "park"), ("weather", "wet"), ("number", "7"))
    assert read_table(tmp_path / "t.csv").remarks == (
        "The pairs are the rows of t.csv, such as input a and target b.",
        "These columns are unknown, and have no effect: `scenes` (did you mean `scene`?), `weather`.",
    )


def test_folders_declare_the_split_of_a_table_without_the_column(tmp_path):
    rows = "train/1.png,train/2.png\ntest/3.png,test/4.png"
    assert [pair.split for pair in read(tmp_path, f"input,target\n{rows}")] == ["train", "test"]
    assert [pair.split for pair in read(tmp_path, f"input,target,split\n{rows}")] == [None, None]


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ("rain/norain-1.png,norain/norain-1.png", "rain"),
        ("1_real.jpg,1_mean.jpg", "noise"),
        ("fog/a.png,fog/b.png", None),
    ],
)
def test_the_role_words_of_a_table_tell_its_degradation(tmp_path, row, kind):
    read(tmp_path, f"input,target\n{row}")
    assert read_table(tmp_path / "t.csv").degradation == kind


def test_scene_names_that_look_the_same_are_the_same(tmp_path):
    pairs = read(tmp_path, "input,target,scene\na,b,Café park\nc,d,Cafe\u0301\u00a0 park\n")
    assert [pair.scene for pair in pairs] == ["Café park"] * 2


names = st.text("=+-@'\",; aé1", min_size=1, max_size=6).map(lambda text: " ".join(text.split())).filter(bool)


@given(names, names, names)
def test_text_survives_the_table_and_never_starts_a_formula(tmp_path_factory, name, scene, track):
    folder = tmp_path_factory.mktemp("table").resolve()
    pairs = [
        Pair("x", folder / name, folder / "t.png", scene, track, target_meter_ev=-1.5, chart_corners=((1, 2),) * 4)
    ]
    text = format_pairs(pairs, folder)
    assert read(folder, text) == pairs
    assert not any(
        cell[:1] in tuple("=+-@") and cell != "-1.5" for row in csv.reader(io.StringIO(text)) for cell in row
    )


@pytest.mark.parametrize("table", ["", "a", "a/b", "ab", "c/d"])
def test_paths_are_written_from_the_tables_folder(tmp_path, table):
    names = ["1.png", "a/1.png", "a/b/c/1.png", "ab/1.png", "../1.png"]
    pairs = [Pair(str(n), (tmp_path / name).resolve(), tmp_path / "t.png") for n, name in enumerate(names)]
    rows = csv.DictReader(io.StringIO(format_pairs(pairs, tmp_path / table)))
    assert [row["input"] for row in rows] == [relative_name(pair.input, tmp_path / table) for pair in pairs]


files = st.builds(
    Path,
    st.just("/"),
    st.sampled_from(["a", "b", "A/gt"]),
    st.sampled_from(["1.png", "1_GT.jpg", "1-2.png", "x?.png", "gt.png"]),
)


@given(st.lists(st.tuples(files, files, st.sampled_from(["", "toled"])), unique=True, max_size=8), st.randoms())
def test_ids_are_unique_safe_and_independent_of_order(rows, random):
    pairs = [Pair("", degraded, target, track=track) for degraded, target, track in rows]
    named = with_ids(pairs)
    assert named == with_ids(random.sample(pairs, len(pairs)))
    assert len({pair.id.lower() for pair in named}) == len(pairs)
    assert all(is_safe_id(pair.id) for pair in named)
