"""Tables and recipes as Windows and Excel save them."""

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinshot
from twinshot.core.errors import TwinshotError
from twinshot.core.files import read_text
from twinshot.core.tables import read_rows

ROWS = [["ID", "Input", "Target"], ["007", "Zürich é.png", "€×½.png"]]
EXPECTED = [{"id": "007", "input": "Zürich é.png", "target": "€×½.png"}]


def cells(path):
    return [row for _, row in read_rows(path, {"input", "target"}.issubset, "`input` and `target`")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "ending"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_every_encoding_gives_the_same_table_and_recipe(tmp_path, encoding, separator, ending):
    (tmp_path / "a.csv").write_bytes(ending.join(map(separator.join, ROWS)).encode(encoding))
    assert cells(tmp_path / "a.csv") == EXPECTED
    (tmp_path / "a.toml").write_bytes(f'name = "Zürich"{ending}[image]{ending}encoding = "linear"'.encode(encoding))
    recipe = twinshot.load_recipe(tmp_path / "a.toml")
    assert (recipe.name, recipe.image.encoding) == ("Zürich", "linear")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
def test_sound_utf_8_is_never_taken_for_anything_else(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("text") / "a.txt").write_bytes(text.encode())
    assert read_text(path) == text


def test_a_trailing_separator_and_a_markdown_fence_add_nothing(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(["```csv", *(",".join(row) + "," for row in ROWS), "```"]), "utf-8")
    assert cells(tmp_path / "a.csv") == EXPECTED


def test_an_excel_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "pairs.XLSX"
    book.active.append(["Notes on another sheet"])
    sheet = book.create_sheet("pairs")
    for row in (["A title"], [], ROWS[0], [7, *ROWS[1][1:]], [None, None, None, ""]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(path)
    assert read_rows(path, {"input", "target"}.issubset, "") == [(4, EXPECTED[0])]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(TwinshotError, match="several sheets: pairs, pairs Copy"):
        cells(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(TwinshotError, match="Save it again"):
        cells(path)
    with pytest.raises(TwinshotError, match=r"Save it as \.xlsx or CSV"):
        cells(tmp_path / "a.ods")
