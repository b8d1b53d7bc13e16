"""Places and their tests, on seeded tables of scores and votes."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twinshot.challenge.board.ranking import Row, parse_rule, rank
from twinshot.challenge.board.significance import compare
from twinshot.challenge.measuring import METRICS, Metric
from twinshot.challenge.study.opinions import bradley_terry

COLUMNS = {"psnr": METRICS["psnr"], "ssim": METRICS["ssim"], "study": Metric("MOS", 2, 1)}
RULES = ["psnr,ssim", "psnr+ssim", "study"]


def tables(seed, entries, sample):
    """(measures, entries, sample) for entries that are all equally good. Ratings are coarse, and so often equal."""
    random = np.random.default_rng(seed)
    psnr = random.normal(size=(entries, sample)) + 3 * random.normal(size=sample)
    return np.stack([psnr, psnr + random.normal(size=psnr.shape), random.integers(1, 6, (*psnr.shape, 2)).mean(axis=2)])


def ranked(table, rule):
    """The rows by name, and the comparisons on the deciding measure."""
    names = [name for name in COLUMNS if name in rule]
    rows = []
    for entry in range(table.shape[1]):
        own = {
            name: dict(enumerate(values[entry])) for name, values in zip(COLUMNS, table, strict=True) if name in names
        }
        means = {name: np.mean(list(values.values())) for name, values in own.items()}
        rows.append(Row(str(entry), "ranked", means, own, by_viewer=own.get("study", {})))
    rows, found = rank(rows, parse_rule(rule, with_study=True), {name: COLUMNS[name] for name in names})
    return {row.name: row for row in rows}, [
        own for own in found if own.measure == ("mean_rank" if "+" in rule else names[0])
    ]


@pytest.mark.parametrize("rule", RULES)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 9))
def test_improving_an_entry_never_worsens_its_place(rule, seed, entries, sample):
    table, random = tables(seed, entries, sample), np.random.default_rng(seed)
    before = ranked(table, rule)[0]["0"]
    table[:, 0] += random.integers(0, 3, (3, sample)) * (random.random((3, sample)) < 0.4)
    after = ranked(table, rule)[0]["0"]
    assert after.place <= before.place


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_winning_one_more_choice_never_worsens_a_place(seed, entries):
    wins = np.random.default_rng(seed).integers(0, 4, (entries, entries)) * (1.0 - np.eye(entries))
    places = []
    for winner, loser in ((1, 0), (0, 1)):
        games = wins.copy()
        games[winner, loser] += 1
        scores = bradley_terry(games)
        places.append((scores > scores[0] + 1e-9).sum())
    assert places[1] <= places[0]


@pytest.mark.parametrize("rule", RULES)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 9), st.booleans())
def test_an_entry_that_wins_everywhere_is_never_tied(rule, seed, entries, sample, is_even):
    table = tables(seed, entries, sample)
    table[:, 0] = table[:, 1:].max(axis=1) + (1 if is_even else np.random.default_rng(seed).lognormal(0, 3, sample))
    winner = ranked(table, rule)[0]["0"]
    assert (winner.place, winner.tied_with) == (1, [])
    assert winner.places == (1, 1) or f" {sample} of {sample} " in winner.note


@pytest.mark.parametrize(("rule", "sample"), [("psnr,ssim", 5), ("psnr+ssim", 25), ("study", 9)])
def test_equal_entries_differ_on_at_most_one_board_in_twenty(rule, sample):
    alarms = [any(found.differs for found in ranked(tables(seed, 4, sample), rule)[1]) for seed in range(400)]
    # The upper bound allows for the chance of 400 boards: it is exceeded once in 100 runs if the true share is 5%.
    assert 0 < sum(alarms) <= stats.binom.ppf(0.99, 400, 0.05)


@pytest.mark.parametrize(
    ("rule", "sample", "note", "places"),
    [
        ("psnr+ssim", 5, "against 1: won 5 of 5 scenes; too few to test", None),
        ("psnr+ssim", 7, None, (1, 1)),
        ("study", 6, "against 1: won with 6 of 6 viewers; too few to test", None),
        ("study", 15, None, (1, 1)),
        ("psnr,ssim", 2, None, (1, 1)),
    ],
)
def test_a_clean_sweep_is_a_first_place_or_too_few_to_test(rule, sample, note, places):
    table = np.broadcast_to(np.array([5.0, 4, 3])[:, None], (3, 3, sample)).copy()
    for _ in range(2):
        winner = ranked(table, rule)[0]["0"]
        assert (winner.note, winner.places) == (note, places)
        table[:, 0, 0] -= 0.01


@given(st.lists(st.integers(-6, 6), min_size=2, max_size=8))
def test_the_permutation_and_sign_tests_count_every_choice_of_signs(thirds):
    values = {
        "a": {place: 1 + gap / 3 for place, gap in enumerate(thirds)},
        "b": dict.fromkeys(range(len(thirds)), 1.0),
    }
    for test, gaps in (("permutation", np.array(thirds)), ("sign", np.sign(thirds))):
        sums = np.array(list(product((-1, 1), repeat=len(gaps)))) @ gaps
        assert compare("", values, [("a", "b")], test)[0].p == pytest.approx(np.mean(np.abs(sums) >= abs(gaps.sum())))


def test_many_viewers_can_separate_many_entries():
    values = {entry: dict.fromkeys(range(20), -entry) for entry in range(12)}
    assert all(found.outcome == "better" for found in compare("", values, list(combinations(values, 2)), "permutation"))
