import json
import shutil
import subprocess
from contextlib import suppress
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import twinshot
from twinshot.challenge.board.ranking import Row, parse_rule, rank
from twinshot.challenge.board.significance import compare
from twinshot.challenge.entries import read_entries
from twinshot.challenge.measuring import METRICS

HOSTILE = r"=1+1 <img src=x onerror=alert(1)> \input{x} 50% & $a_b^c~ #1 [x] --"


@given(st.integers(0, 1000), st.integers(2, 8))
def test_comparisons_are_paired_t_tests_with_holms_correction(seed, scenes):
    table = np.random.default_rng(seed).normal(np.arange(4)[:, None] ** 2, 1, (4, scenes))
    pairs = list(combinations(range(4), 2))
    found = compare("psnr", {row: dict(enumerate(table[row])) for row in range(4)}, pairs)
    tests = [stats.ttest_rel(table[first], table[second]) for first, second in pairs]
    ordered = np.sort([test.pvalue for test in tests])
    holm = np.maximum.accumulate(ordered * np.arange(6, 0, -1)).clip(max=1)
    assert sorted(comparison.holm_p for comparison in found) == pytest.approx(holm)
    for comparison, test in zip(found, tests, strict=True):
        assert (comparison.p, *comparison.interval) == pytest.approx((test.pvalue, *test.confidence_interval()))
        assert comparison.differs == (comparison.holm_interval[0] * comparison.holm_interval[1] > 0)


def test_equal_methods_are_seldom_told_apart_on_five_scenes():
    random, pairs = np.random.default_rng(0), list(combinations(range(5), 2))
    tables = random.normal(size=(400, 5, 5)) + 3 * random.normal(size=(400, 1, 5))
    alarms = [
        any(found.differs for found in compare("", dict(enumerate(dict(enumerate(row)) for row in table)), pairs))
        for table in tables
    ]
    assert 0.01 < np.mean(alarms) < 0.07


@pytest.mark.parametrize(
    ("rule", "order", "places"),
    [
        ("psnr", "abcd", [1, 1, 3, 4]),
        ("psnr,lpips", "bacd", [1, 2, 3, 4]),
        ("lpips", "cbda", [1, 2, 3, 4]),
        ("psnr+lpips", "bcad", [1, 2, 3, 4]),
    ],
)
def test_rules(rule, order, places):
    values = {"a": (20, 0.4), "b": (20, 0.2), "c": (19, 0.1), "d": (18, 0.3)}
    rows = [
        Row(name, "ranked", {"psnr": psnr, "lpips": lpips}, {"psnr": {"s": psnr}, "lpips": {"s": lpips}})
        for name, (psnr, lpips) in values.items()
    ]
    ranked, _ = rank(rows, parse_rule(rule, with_study=False), {name: METRICS[name] for name in ("psnr", "lpips")})
    assert ("".join(row.name for row in ranked), [row.place for row in ranked]) == (order, places)
    assert {(row.places, *row.tied_with) for row in ranked} == {(None,)}
    assert all(row.note.endswith("of 1 scene; too few to test") for row in ranked)


@pytest.mark.parametrize(
    ("rule", "cause"), [("pi", "never sees the target"), ("study", "--study"), ("psnr,", "cannot be ranked")]
)
def test_rules_that_are_refused(haze, entries, tmp_path, cli, rule, cause):
    assert cause in cli("leaderboard", entries, haze, tmp_path, "--rank-by", rule, status=1).stderr


@pytest.fixture(scope="module")
def out(haze, entries, answers, pack, tmp_path_factory):
    folder = shutil.copytree(entries, tmp_path_factory.mktemp("board") / "entries")
    pack(folder / "copy.zip", {f"x/{name[:4]}.tif": pixels for name, pixels in answers(0.3).items()})
    pack(folder / "close.zip", answers(0.11) | {"2001.png": answers(0.09)["2001.png"]})
    pack(folder / "lazy.zip", answers(0.05) | {"2004.png": answers(1)["2004.png"]})
    pack(folder / "short.zip", {"2001.png": answers(0.3)["2001.png"]})
    (folder / "broken.zip").write_text("PK")
    rows = [f"{name},{name}.zip,,," for name in ("alpha-net", "gamma-net", "beta-net", "close", "short", "broken")]
    rows += [f'"{HOSTILE}",copy.zip,yes,"2,5",<i>3 days', "lazy,lazy.zip,no,,"]
    (folder / "t.csv").write_text("\n".join(["Name,Submission,Ranked,Runtime s,Training time", *rows]))
    twinshot.leaderboard(folder / "t.csv", haze, folder / "out")
    return folder / "out"


def test_places_ties_flags_and_references(out, haze):
    board = json.loads((out / "leaderboard.json").read_text())
    rows = {row["name"]: row for row in board["rows"]}
    assert [(name, row["place"], row["places"]) for name, row in rows.items()] == [
        ("alpha-net", 1, [1, 2]),
        ("close", 2, [1, 2]),
        ("beta-net", 3, [3, 4]),
        (HOSTILE, 3, [3, 4]),
        ("gamma-net", 5, [5, 5]),
        ("lazy", None, None),
        ("Baseline", None, None),
        ("Unprocessed input", None, None),
    ]
    assert rows["alpha-net"]["tied_with"] == ["close"]
    assert {name: row["flags"] for name, row in rows.items() if row["flags"]} == {
        "beta-net": [f"identical to {HOSTILE}"],
        HOSTILE: ["identical to beta-net"],
        "lazy": ["identical to Unprocessed input in 1 of 4 pictures"],
    }
    assert {name: len(problems) for name, problems in board["rejected"].items()} == {"short": 3, "broken": 1}
    stored = json.loads((haze / "baseline/scores.json").read_text())["tracks"][0]["means"]["test"]
    assert rows["Baseline"]["values"]["psnr"] == pytest.approx(stored["baseline"]["psnr"], abs=0.01)
    assert rows["Unprocessed input"]["values"]["ssim"] == pytest.approx(stored["unprocessed"]["ssim"])


def test_the_csv_keeps_text_as_text(out):
    table = pd.read_csv(out / "leaderboard.csv")
    assert table.name[3] == f"'{HOSTILE}"
    assert table.loc[0, ["psnr_rank", "runtime_s", "device", "extra_data", "ssim_preset"]].tolist() == [
        1,
        0.5,
        "GPU",
        True,
        "wang",
    ]
    assert table.runtime_s[3] == 2.5
    first = pd.read_csv(out / "comparisons.csv").iloc[0]
    assert (first["first"], first.second, first.differs) == ("alpha-net", "close", False)
    assert first.holm_low <= first.low < 0 < first.high <= first.holm_high


def test_the_page_keeps_text_as_text(out, page):
    page.goto((out / "leaderboard.html").as_uri())
    cells = page.locator("#board tbody tr").nth(3).locator("td").all_inner_texts()
    assert (cells[0], cells[1], cells[2], cells[6]) == ("3", f"{HOSTILE} identical to beta-net", "3–4", "<i>3 days")
    assert page.locator("img, i, b").count() == 0
    assert page.locator(".differences").first.locator(".tag").all_inner_texts() == [
        "tied",
        "better",
        "tied",
        "better",
    ]


def test_the_latex_table_keeps_text_as_text(out):
    text = (out / "leaderboard.tex").read_text()
    assert r"\textbackslash{}input\{x\} 50\% \& \$a\_b\textasciicircum{}c\textasciitilde{} \#1 {[}x{]} -{}-" in text
    assert text.isascii()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH, so the table was not typeset")
    (out / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{leaderboard}\end{document}")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], cwd=out, check=True, capture_output=True, input=b""
    )


def test_a_rejected_entry_fails_the_command_and_a_users_file_is_kept(out, haze, tmp_path, cli):
    result = cli("leaderboard", out.parent, haze, out, "--no-baseline", "--unranked", "lazy", status=1)
    assert "short was not scored. It has 3 problems" in result.stdout
    assert "Baseline" not in result.stdout
    (tmp_path / "leaderboard.csv").write_text("mine")
    assert "did not write" in cli("leaderboard", out.parent, haze, tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("submission,runtime\na.zip,1", "Did you mean `runtime_s`"),
        ("submission,ranked\na.zip,perhaps", "line 2: `ranked` is 'perhaps'"),
        ("name,submission\nA,a.zip\na,b.zip", "two entries named"),
        ("submission\n" + "\n".join(f"{n}.zip" for n in range(501)), "over the limit of 500"),
    ],
    ids=["misspelt", "unclear", "twice", "too many"],
)
def test_tables_that_are_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(twinshot.TwinshotError, match=cause):
        read_entries(tmp_path / "t.csv")


@given(st.lists(st.lists(st.text(max_size=4) | st.sampled_from(["a.zip", "1", "no"]), max_size=5), max_size=4))
def test_any_table_is_read_or_refused(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text("\n".join(["submission,name,ranked,runtime_s,ma", *map(",".join, rows)]), encoding="utf-8")
    with suppress(twinshot.TwinshotError):
        assert all(entry.kind in ("ranked", "unranked") for entry in read_entries(path))
