"""The viewer study in Chromium, and its statistics. All votes here are scripted."""

import json
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from collections import Counter
from contextlib import closing
from itertools import pairwise

import choix
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scipy import stats

import twinshot
from twinshot.challenge.study.app import make_app, organiser_address
from twinshot.challenge.study.opinions import PRIOR, bradley_terry, screen_viewers
from twinshot.challenge.study.schedule import draw_trials
from twinshot.challenge.study.store import Stimulus, Store
from twinshot.core.images import read_image

from support import REPOSITORY


def stored(folder, query):
    with closing(sqlite3.connect(folder / "votes.sqlite")) as database:
        return database.execute(query).fetchall()


def sign_in(page, address, name):
    page.goto(address)
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def at_trial(page, text):
    expect(page.locator("#count")).to_have_text(text)
    expect(page.locator("fieldset button").first).to_be_enabled()


def test_rating_is_blind_stored_at_once_and_resumed(haze, entries, tmp_path, page):
    responses, options = [], {"trials": 3, "baseline": False}
    page.on("response", lambda response: responses.append(response))
    with twinshot.study(entries, haze, out := tmp_path / "study", **options) as address:
        sign_in(page, address, "Zoë <b>")
        at_trial(page, "1 of 6 (practice)")
        assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [320, 320]
        page.get_by_role("button", name="Good").click()
        at_trial(page, "2 of 6 (practice)")
        assert stored(out, "SELECT vote FROM trials WHERE vote") == [(4,)]
        width = page.locator("img").last.bounding_box()["width"]
        page.locator(".viewer-window").first.click()
        assert page.locator("img").last.bounding_box()["width"] == pytest.approx(2 * width, abs=1)
        seen = b"".join(
            f"{each.url} {each.all_headers()}".encode() + each.body()
            for each in responses
            if each.ok and each.url.startswith("http")
        )
        assert not [
            word for word in (b"-net", b"secret", b"Unprocessed", b"2001.", b"etag", b"filename") if word in seen
        ]
        page.reload()
        at_trial(page, "2 of 6 (practice)")
    page.keyboard.press("5")
    expect(page.get_by_role("alert")).to_contain_text("not confirmed")
    page.get_by_role("button", name="Pause").click()

    with twinshot.study(entries, haze, out, **options) as address:
        page.goto(address)
        page.get_by_role("button", name="I am Zoë <b>").click()
        expect(page.locator("#trial .saved")).to_have_text("Answer 1 is saved: Good.")
        for position, key in enumerate("12345", 2):
            at_trial(page, f"{position} of 6" + " (practice)" * (position < 4))
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert [vote.value for vote in Store(out).votes()] == [3, 4, 5]


def test_a_choice_goes_to_the_side_that_was_shown(haze, entries, tmp_path, page):
    """The script looks at the pixels on the page, and prefers those nearer the reference."""
    nearer = """() => {
        const [left, target, right] = [...document.images]
            .sort((a, b) => a.getBoundingClientRect().x - b.getBoundingClientRect().x).map((image) => {
                const canvas = new OffscreenCanvas(32, 32).getContext("2d");
                canvas.drawImage(image, 0, 0, 32, 32);
                return canvas.getImageData(0, 0, 32, 32).data;
            });
        const error = (side) => side.reduce((sum, value, at) => sum + Math.abs(value - target[at]), 0);
        return error(left) < error(right) ? "ArrowLeft" : "ArrowRight";
    }"""
    with twinshot.study(entries, haze, out := tmp_path / "study", mode="choice", pictures=1, baseline=False) as address:
        sign_in(page, address, "script")
        for position in range(1, 10):
            at_trial(page, f"{position} of 9" + " (practice)" * (position < 4))
            page.keyboard.press(page.evaluate(nearer))
        expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    found = twinshot.opinions(out)
    assert [opinion.name for opinion in found.scores] == ["alpha-net", "beta-net", "gamma-net", "Unprocessed input"]
    assert found.scores[0].interval is None


@pytest.fixture
def prepared(haze, entries, tmp_path):
    def prepare(mode):
        with twinshot.study(entries, haze, tmp_path / "study", mode=mode, baseline=False):
            return Store(tmp_path / "study")

    return prepare


def test_requests_that_change_nothing(prepared):
    client = make_app(store := prepared("rating"), 10).test_client()
    for body in ({"name": " "}, {"name": 1}, [], {"name": "a" * 61}, {"name": "a\0"}):
        assert client.post("/viewers", json=body).status_code == 400
    viewer = f"/viewers/{client.post('/viewers', json={'name': 'a'}).json['viewer']}"
    for vote in (0, 2.5, True, "3", None):
        assert client.post(f"{viewer}/0", json={"vote": vote}).status_code == 400
    assert [
        client.post(f"{viewer}/{at}", json={"vote": vote}).json["done"] for at, vote in ((1, 1), (0, 2), (0, 3))
    ] == [0, 1, 1]
    assert stored(store.folder, "SELECT position, vote FROM trials WHERE vote") == [(0, 2)]
    assert client.post("/viewers/x", json={}).status_code == 404
    for path in (f"{viewer}/0/second", f"{viewer}/99/first", "/votes.sqlite", "/study.py"):
        assert client.get(path).status_code == 404


def test_votes_never_pass_to_other_pictures(prepared, haze, entries, answers, pack, tmp_path, cli):
    store = prepared("rating")
    vote_all(store, "a", lambda first, second: 3)
    changed = shutil.copytree(entries, tmp_path / "changed")
    pack(changed / "beta-net.zip", answers(0.2))
    before = {path: path.read_bytes() for path in store.folder.rglob("*.*") if path.is_file()}
    assert "other entries or pictures" in cli("study", changed, haze, store.folder, "--no-baseline", status=1).stderr
    assert "--mode rating" in cli("study", entries, haze, store.folder, "--mode", "choice", status=1).stderr
    assert "did not write" in cli("study", entries, haze, changed, status=1).stderr
    assert (
        "other pictures of beta-net"
        in cli("leaderboard", changed, haze, tmp_path / "board", "--study", store.folder, status=1).stderr
    )
    assert before == {path: path.read_bytes() for path in store.folder.rglob("*.*") if path.is_file()}
    stored(store.folder, "PRAGMA user_version = 3")
    assert "Upgrade twinshot" in cli("opinions", store.folder, status=1).stderr
    (store.folder / "votes.sqlite").write_text("damaged" * 100)
    assert "restore the file" in cli("opinions", store.folder, status=1).stderr


def test_the_command_serves_until_ctrl_c(haze, entries, tmp_path, page):
    command = [sys.executable, "-m", "twinshot", "study", entries, haze, tmp_path / "study", "--no-baseline"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            response = page.goto(process.stdout.readline().split()[-1])
            assert "default-src 'self'" in response.headers["content-security-policy"]
        finally:
            process.send_signal(signal.SIGINT)
        assert "The votes are in" in process.communicate(timeout=20)[0]
    assert process.returncode == 0


@given(
    st.integers(2, 5), st.integers(2, 5), st.sampled_from(["rating", "choice"]), st.integers(1, 60), st.integers(0, 99)
)
def test_trials_are_spread_over_the_pictures(pictures, methods, mode, most, seed):
    cells = [(entry, str(picture)) for entry in (None, *"abcde"[:methods]) for picture in range(pictures)]
    stimuli = [Stimulus(number, entry, picture, picture, "") for number, (entry, picture) in enumerate(cells)]
    trials = [trial for trial in draw_trials(stimuli, mode, most, random.Random(seed)) if not trial.warm_up]
    possible = pictures * (methods if mode == "rating" else methods * (methods - 1) // 2)
    assert len({frozenset((trial.first, trial.second)) for trial in trials}) == len(trials) == min(most, possible)
    assert all(first.target != second.target for first, second in pairwise(trials))
    assert all(stimuli[trial.first].picture == stimuli[trial.target].picture for trial in trials)
    assert np.ptp(list(Counter(trial.target for trial in trials).values())) <= 1


def test_sides_and_order_differ_between_viewers(prepared):
    stimuli = prepared("choice").stimuli
    orders = [draw_trials(stimuli, "choice", 99, random.Random(seed))[3:] for seed in range(20)]
    assert len(set(map(tuple, orders))) == 20
    assert 0.4 < np.mean([trial.first < trial.second for order in orders for trial in order]) < 0.6


def test_screening_rejects_the_erratic_viewer_and_keeps_the_strict_one():
    random = np.random.default_rng(0)
    table = (random.uniform(2, 4, 100) + random.normal(0, 0.6, (20, 100))).round().clip(1, 5)
    table[3], table[7] = random.integers(1, 6, 100), (table[7] - 1).clip(1)
    table[:, 0], table[5, 50:] = 3, np.nan
    assert np.flatnonzero(screen_viewers(table)).tolist() == [3]
    assert not screen_viewers(np.full((4, 4), 3.0)).any()


@given(st.integers(0, 1000), st.integers(2, 6))
def test_bradley_terry_is_choixs(seed, count):
    wins = np.random.default_rng(seed).integers(0, 9, (count, count)) * (1 - np.eye(count, dtype=int))
    wins[:, 0] *= seed % 2
    games = [pair for pair in np.ndindex(wins.shape) for _ in range(wins[pair])]
    expected = choix.opt_pairwise(count, games, alpha=PRIOR, tol=1e-10)
    np.testing.assert_allclose(bradley_terry(wins.astype(float)), expected, atol=1e-4)


def vote_all(store, name, answer):
    """In one transaction, since the page's own way to the file is tested above."""
    trials = draw_trials(store.stimuli, store.mode, 999, random.Random(name))
    store.join(name, lambda: trials)
    entry = {stimulus.id: stimulus.entry for stimulus in store.stimuli}
    votes = [
        (answer(entry[trial.first], entry.get(trial.second)), position, name) for position, trial in enumerate(trials)
    ]
    with closing(sqlite3.connect(store.folder / "votes.sqlite")) as database, database:
        database.executemany(
            "UPDATE trials SET vote = ? WHERE position = ? AND viewer = (SELECT id FROM viewers WHERE name = ?)", votes
        )


TRUTH = {"alpha-net": 1.2, "beta-net": 0.5, "gamma-net": -0.4, "Unprocessed input": -1.3}


def test_mean_opinion_scores_and_their_intervals(prepared, cli):
    store, random = prepared("rating"), np.random.default_rng(0)
    for viewer in range(6):
        vote_all(
            store, f"v{viewer}", lambda first, _: float(np.clip(round(random.normal(3 + TRUTH[first], 0.6)), 1, 5))
        )
    found = json.loads(cli("opinions", store.folder, "--json").stdout)
    assert (found["viewers"], found["votes"]) == (6, 6 * 16)
    assert "at least 15 viewers" in found["remarks"][0]
    query = "SELECT avg(vote) FROM trials JOIN stimuli ON id = first WHERE NOT warm_up AND entry = '{}' GROUP BY viewer"
    for opinion in found["scores"]:
        own = np.ravel(stored(store.folder, query.format(opinion["name"])))
        assert opinion["score"] == pytest.approx(own.mean())
        assert opinion["interval"] == pytest.approx(stats.ttest_1samp(own, 0).confidence_interval())


def test_choices_recover_known_scores(prepared):
    store, random = prepared("choice"), np.random.default_rng(0)
    for viewer in range(20):
        vote_all(store, f"v{viewer}", lambda first, second: float(random.logistic(TRUTH[first] - TRUTH[second]) > 0))
    found = twinshot.opinions(store.folder)
    assert [opinion.name for opinion in found.scores] == list(TRUTH)
    for opinion in found.scores:
        assert opinion.interval[0] < TRUTH[opinion.name] < opinion.interval[1] < opinion.interval[0] + 2


def test_votes_of_format_1_keep_opening(tmp_path):
    with closing(sqlite3.connect(tmp_path / "votes.sqlite")) as database:
        database.executescript((REPOSITORY / "tests/challenge/votes-format-1.sql").read_text())
    assert [(opinion.name, opinion.score) for opinion in twinshot.opinions(tmp_path).scores] == [("a", 4.5), ("b", 2)]
    before = (tmp_path / "votes.sqlite").read_bytes()
    assert twinshot.opinions(tmp_path).viewers == 2 and (tmp_path / "votes.sqlite").read_bytes() == before

    client = make_app(store := Store(tmp_path), 10).test_client()
    assert client.post("/codes", json={"code": store.viewers()[1].code}).json["viewer"] == "t2"
    stamp = {"session": client.post("/viewers/t2", json={}).json["session"], "sequence": 1}
    assert client.post("/viewers/t2/1", json={"vote": 3} | stamp).json["saved"]
    assert [(opinion.name, opinion.score) for opinion in twinshot.opinions(tmp_path).scores] == [("a", 4.5), ("b", 2.5)]
    assert stored(tmp_path, "PRAGMA user_version") == [(2,)]


def test_a_late_or_repeated_request_never_replaces_a_newer_vote(prepared):
    store = prepared("rating")
    token = store.join("a", lambda: draw_trials(store.stimuli, "rating", 9, random.Random(0)))
    assert store.join("a", list, token) == token and len(store.viewers()) == 1
    first = store.open_session(token)
    requests = [(0, 1, 1), (0, 5, 3), (0, 2, 2), (0, 5, 3), (1, 4, 4), (2, 3, 5), (0, 1, 6), (4, 1, 7)]
    saved = [store.record(token, position, vote, (first, number)) for position, vote, number in requests]
    assert saved == [True, True, False, True, True, True, False, False]
    store.open_session(token)
    assert not store.record(token, 2, 1, (first, 8))
    assert stored(store.folder, "SELECT vote FROM trials WHERE vote") == [(5,), (4,), (3,)]


def test_viewers_who_left_early_do_not_count_and_intervals_stay_on_the_scale(prepared, cli):
    store = prepared("rating")
    for viewer in range(12):
        token = store.join(f"left {viewer}", lambda: draw_trials(store.stimuli, "rating", 16, random.Random(0)))
        for position in range(3 + (1, 7)[viewer % 2]):
            store.record(token, position, 1)
    assert "no votes that count" in cli("opinions", store.folder, status=1).stderr
    for viewer, vote in enumerate((5, 5, 4)):
        vote_all(store, f"v{viewer}", lambda first, _, vote=vote: vote if first == "alpha-net" else 6 - vote)
    found = twinshot.opinions(store.folder)
    assert (found.viewers, found.unfinished) == (3, list(range(1, 13))) and "the study has 3" in found.remarks[0]
    table = found.to_dataframe()
    assert (table.score[0], table.high[0], table.low[1]) == pytest.approx((14 / 3, 5, 1))
    store.record(token, 10, 1)
    assert twinshot.opinions(store.folder).viewers == 4


def test_the_organiser_sees_whom_screening_rejects(prepared):
    store, chance = prepared("rating"), np.random.default_rng(1)
    for viewer in range(20):
        vote_all(store, f"v{viewer}", lambda *_: int(chance.choice([2, 3, 4], p=[0.25, 0.5, 0.25])))
    vote_all(store, "erratic", lambda *_: int(chance.choice([1, 5])))
    assert twinshot.opinions(store.folder).rejected == [21]
    page = make_app(store, 9).test_client().get(organiser_address(store, "http://localhost/")).text
    assert page.count(">rejected<") == 1 and ">rejected<" in page.partition("erratic")[2]


def test_broken_entries_are_left_out_and_renamed_ones_keep_their_votes(haze, entries, answers, pack, tmp_path):
    sent, out = shutil.copytree(entries, tmp_path / "sent"), tmp_path / "study"
    pack(sent / "a-damaged.zip", answers(0.2) | {"2004.png": b"x"})
    with tarfile.open(sent / "packed.tgz", "w:gz") as archive:
        archive.add(sent / "beta-net.zip")
    (sent / "notes.txt").touch()

    def start(submissions):
        with twinshot.study(submissions, haze, out, baseline=False) as address:
            return "\n".join(address.remarks), {stimulus.entry for stimulus in Store(out).stimuli}

    remarks, shown = start(sent)
    assert "a-damaged is left out" in remarks and "packed is left out" in remarks and "notes.txt" in remarks
    assert shown == {None, *TRUTH}
    pack(sent / "a-damaged.zip", answers(0.2))
    assert start(sent)[1] == {None, "a-damaged", *TRUTH}
    vote_all(Store(out), "a", lambda first, _: {"alpha-net": 5, "gamma-net": 2}.get(first, 3))
    pack(sent / "late.zip", answers(0.5))
    assert "late is left out, since viewers had joined" in start(sent)[0]

    rows = ["gamma-net,alpha-net.zip", "Third,gamma-net.zip", "b,beta-net.zip", "d,a-damaged.zip", "late,late.zip"]
    (sent / "t.csv").write_text("\n".join(["name,submission", *rows]))
    (lost := out / "study-pictures/9.png").rename(tmp_path / "lost.png")
    start(sent / "t.csv")
    assert np.array_equal(read_image(lost), read_image(tmp_path / "lost.png"))
    board = twinshot.leaderboard(sent / "t.csv", haze, tmp_path / "board", study=out, baseline=False, pictures=0)
    scores = {row.name: row.values["study"] for row in board.rows if row.place}
    assert scores == {"gamma-net": 5, "Third": 2, "b": 3, "d": 3, "late": None}
    assert "The study has no score for late." in board.remarks
    board = twinshot.leaderboard(sent, haze, tmp_path / "board", baseline=False, pictures=0)
    assert list(board.rejected) == ["packed"] and "notes.txt" in board.private_remarks[0]
