"""What a leaderboard's files show, what they withhold, and which files a new run may replace."""

import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect

import twinshot
from twinshot.challenge.study.schedule import draw_trials
from twinshot.challenge.study.store import Store
from twinshot.core.images import read_image

from support import snapshot

ORDER = ["alpha-net", "beta-net", "Unprocessed input", "dark"]


@pytest.fixture(scope="module")
def sent(haze, entries, answers, pack, tmp_path_factory):
    """Two good entries, one worse than the input, and three faulty ones, of which two know the withheld ids."""
    folder = shutil.copytree(entries, tmp_path_factory.mktemp("pages") / "sent")
    (folder / "gamma-net.zip").unlink()
    good = answers(0.3)
    dark = {name: pixels // 8 for name, pixels in good.items()} | {"2002.png": good["2003.png"] // 8}
    pack(folder / "dark.zip", dark | {"readme.txt": "runtime per image [s] : 1250"})
    pack(folder / "short.zip", {"2001.png": good["2001.png"]})
    by_id = {f"secret-t{number}.png": pixels for number, pixels in enumerate(good.values(), 1)}
    pack(folder / "insider.zip", by_id | {"secret-t1.png": b"x", "secret-v1.png": b"", "b/secret-t2_out.png": b""})
    return folder


@pytest.fixture(scope="module")
def votes(haze, sent):
    """Nine viewers, who each choose by `ORDER`."""
    with twinshot.study(sent, haze, sent.parent / "votes", mode="choice", pictures=2, baseline=False):
        store = Store(sent.parent / "votes")
    places = {stimulus.id: ORDER.index(stimulus.entry) for stimulus in store.stimuli if stimulus.entry}
    for viewer in range(9):
        trials = draw_trials(store.stimuli, "choice", 99, random.Random(viewer))
        token = store.join(f"Viewer{viewer}", trials.copy)
        for position, trial in enumerate(trials):
            store.record(token, position, float(places[trial.first] < places[trial.second]))
    return store.folder


@pytest.fixture(scope="module")
def board(haze, sent, votes):
    return twinshot.leaderboard(sent, haze, sent.parent / "board", study=votes, rank_by="study", baseline=False)


def test_no_file_names_a_withheld_pair_or_a_viewer_or_holds_a_target(board, sent, haze):
    files = snapshot(sent.parent / "board")
    assert not [name for name, data in files.items() if b"secret" in data or b"Viewer0" in data or "secret" in name]
    assert board.rejected["short"][0] == "2002: its result is missing."
    assert "2001.png: it is" in board.rejected["insider"][-2] and "1001.png: no target" in board.rejected["insider"][0]
    assert any("2002.png like 2003" in remark for remark in board.remarks)
    assert list(board.rows[0].by_scene["psnr"]) == ["2001", "2002", "2003", "2004"]
    pictures = [read_image(path).tobytes() for path in (sent.parent / "board").rglob("*.png")]
    assert len(pictures) == 16 and not {*pictures} & {read_image(path).tobytes() for path in haze.glob("test/target/*")}


def test_the_page_gives_the_deciding_measure_its_test_and_plain_figures(board, sent, page):
    page.goto((sent.parent / "board/leaderboard.html").as_uri())
    expect(page.locator("#method")).to_contain_text("permutation tests over the viewers")
    neighbours, against_input = (page.locator(".differences").nth(place) for place in (0, 1))
    gap = board.rows[0].values["study"] - board.rows[1].values["study"]
    assert gap > 1 and neighbours.locator("tbody td").all_inner_texts()[2:5] == ["better", f"{gap:.2f}", "9 : 0"]
    tags = against_input.locator(".tag").evaluate_all("tags => tags.map((tag) => [tag.textContent, tag.className])")
    assert tags == [["better", "tag good"]] * 2 + [["worse", "tag error"]]
    page.get_by_text("Share of choices won for each scene").click()
    assert page.locator("#scenes tbody tr").first.inner_text().split() == ["2001", "1.00", "0.67", "0.00", "0.33"]
    assert "1250" in page.locator("#board tbody tr").nth(2).inner_text().split()
    assert " 1250 " in (sent.parent / "board/leaderboard.tex").read_text()
    table, saved = board.to_dataframe(), pd.read_csv(sent.parent / "board/leaderboard.csv")
    assert list(table.columns) == list(saved.columns) and table.psnr.tolist() == saved.psnr.tolist()


def test_a_sweep_of_too_few_scenes_is_never_called_tied(haze, entries, tmp_path, cli, page):
    said = cli(
        "leaderboard", entries, haze, tmp_path, "--rank-by", "psnr+ssim", "--no-baseline", "--pictures", 0
    ).stdout
    page.goto((tmp_path / "leaderboard.html").as_uri())
    expect(page.locator("#method")).to_contain_text("sign tests over the scenes")
    for text in (said, page.inner_text("#board"), (tmp_path / "leaderboard.tex").read_text()):
        assert "won 4 of 4 scenes; too few to test" in text and "1–3" not in text and "1--3" not in text
    assert "tied" not in page.text_content("body").lower() and not page.locator("a").count()


def test_entries_are_compared_on_any_scene_and_targets_come_only_on_request(
    haze, entries, answers, pack, tmp_path, page
):
    sent, out = shutil.copytree(entries, tmp_path / "sent"), tmp_path / "board"
    pack(sent / "oracle.zip", answers(0))
    targets = {read_image(path).tobytes() for path in haze.glob("test/target/*")}
    for with_targets in (True, False):
        twinshot.leaderboard(sent, haze, out, baseline=False, with_targets=with_targets)
        held = targets & {read_image(path).tobytes() for path in out.rglob("*.png")}
        assert len(held) == 4 * with_targets
    page.goto((out / "leaderboard.html").as_uri())
    page.get_by_role("link", name="Compare the pictures").click()
    expect(page.get_by_label("oracle", exact=True)).to_be_disabled()
    page.get_by_label("Picture", exact=True).select_option("2003")
    page.wait_for_url("**/*picture=2003*")
    page.get_by_role("checkbox", name="gamma-net").check()
    page.reload()
    expect(page.locator(".viewer-caption")).to_contain_text(["alpha-net, ", "beta-net, ", "gamma-net, ", "Unprocessed"])
    shown = read_image(out / "pictures" / page.locator("img").nth(2).get_attribute("src"))
    assert np.array_equal(shown, answers(0.6)["2003.png"])


def test_no_edited_page_is_replaced(haze, entries, tmp_path, cli):
    out = tmp_path / "board"
    command = "leaderboard", entries, haze, out, "--no-baseline", "--pictures", 1
    for name in ("leaderboard.tex", "pictures/mine.png"):
        cli(*command)
        (out / name).write_text("mine")
        before = snapshot(out)
        assert name in cli(*command, status=1).stderr and snapshot(out) == before
        (out / name).unlink()
    # As format 1 left its folder: with no record of what it wrote.
    for name in ("pictures", ".twinshot"):
        shutil.rmtree(out / name)
    (out / "leaderboard.html").write_text("mine")
    assert "were moved to" in cli(*command).stdout
    assert (out / ".twinshot/earlier-leaderboard/leaderboard.html").read_text() == "mine"
    assert json.loads((out / "leaderboard.json").read_text())["format"] == 2


def test_the_bundle_keeps_to_codabenchs_time_limit(haze, tmp_path, monkeypatch):
    assert "600 s" not in str(twinshot.export(haze, tmp_path / "b", format="codabench", phase="test").remarks)
    phases = yaml.safe_load((tmp_path / "b/competition.yaml").read_text())["phases"]
    assert [phase["execution_time_limit"] for phase in phases] == [600, 600]
    monkeypatch.setattr("twinshot.challenge.codabench.bundle._SECONDS_PER_MEGAPIXEL", 10_000)
    assert "longer than the 600 s" in str(twinshot.export(haze, tmp_path / "b", format="codabench").remarks)
