import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinshot import TwinshotError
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
