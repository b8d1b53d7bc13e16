"""The study's pages in Chromium, as viewers and an organiser use them. All votes are scripted."""

import re
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import twinshot
from twinshot.challenge.study.store import Store
from twinshot.core.png import write_png

from support import encoded, scene

VOTE = re.compile(r"/viewers/\w+/\d+$")
expect.set_options(timeout=30_000)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "study"


@pytest.fixture
def address(haze, entries, out):
    with twinshot.study(entries, haze, out, trials=2, pictures=2, baseline=False) as address:
        yield address


def votes(folder):
    """By viewer, with the practice."""
    found = {viewer.name: [] for viewer in Store(folder).viewers()}
    with closing(sqlite3.connect(folder / "votes.sqlite")) as database:
        query = "SELECT name, vote FROM trials JOIN viewers ON id = viewer WHERE vote IS NOT NULL ORDER BY position"
        for name, vote in database.execute(query):
            found[name].append(vote)
    return found


def join(page, name, address=None):
    if address:
        page.goto(address)
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    ready(page, 1)


def ready(page, trial):
    expect(page.locator("#count")).to_contain_text(f"{trial} of")
    expect(page.locator("fieldset button").first).to_be_enabled()


def test_namesakes_are_two_viewers_and_a_code_resumes_in_another_browser(address, out, page, browser):
    with browser.new_page() as other:
        join(page, "Wei", address)
        join(other, "wei", address)
        expect(other.get_by_role("status")).to_contain_text("you are “wei (2)”")
        for own, key in ((page, "1"), (other, "5")):
            own.keyboard.press(key)
            ready(own, 2)
        assert votes(out) == {"Wei": [1], "wei (2)": [5]}

        other.get_by_role("button", name="Pause").click()
        other.get_by_label("The code").fill("AAAA-AAAA")
        other.keyboard.press("Enter")
        expect(other.get_by_role("alert")).to_contain_text("No viewer has that code")
        other.get_by_label("The code").fill(page.inner_text("#who").split()[1].lower().replace("-", " "))
        other.keyboard.press("Enter")
        ready(other, 2)
        other.keyboard.press("2")
        ready(other, 3)
    page.keyboard.press("4")
    page.get_by_role("button", name="Continue here").click()
    expect(page.locator("#trial .saved")).to_have_text("Answer 2 is saved: Poor.")
    assert votes(out) == {"Wei": [1, 2], "wei (2)": [5]}


def test_a_double_click_rates_one_picture(address, out, page):
    # The page's clock stands still between the clicks, so that a slow computer cannot stretch the gap.
    page.clock.install()
    join(page, "a", address)
    box = page.get_by_role("button", name="Good").bounding_box()
    for trial, gap_ms in ((2, 150), (3, 400)):
        page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        expect(page.locator("#count")).to_contain_text(f"{trial} of")
        expect(page.locator("img")).to_have_count(2)
        page.clock.run_for(gap_ms)
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        page.keyboard.press("1")
        page.clock.resume()
        ready(page, trial)
    assert votes(out) == {"a": [4, 4]}


def test_the_last_answer_is_shown_and_can_be_changed_and_the_practice_ends_with_a_notice(address, out, page):
    join(page, "a", address)
    for trial in (2, 3, 4):
        expect(page.get_by_role("status")).to_have_count(0)
        page.keyboard.press("1")
        ready(page, trial)
    expect(page.get_by_role("status")).to_contain_text("The practice is over")
    expect(page.locator("#trial .saved")).to_have_text("Answer 3 is saved: Bad.")
    page.keyboard.press("Backspace")
    ready(page, 3)
    expect(page.get_by_role("button", pressed=True)).to_have_text("1 Bad")
    expect(page.get_by_role("button", name="Change it")).to_be_hidden()
    for trial, key in ((4, "5"), (5, "2")):
        page.keyboard.press(key)
        ready(page, trial)
    page.keyboard.press("3")
    expect(page.locator("#finished")).to_contain_text("All your answers are saved")
    page.get_by_role("button", name="Change it").click()
    ready(page, 5)
    page.keyboard.press("4")
    expect(page.locator("#finished .saved")).to_have_text("Answer 5 is saved: Good.")
    assert votes(out) == {"a": [1, 1, 5, 2, 4]}


def test_a_lost_reply_is_not_called_unsaved_and_a_corrected_vote_wins(address, out, page):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route(VOTE, lose_reply)
    join(page, "a", address)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("has not confirmed your answer yet")
    assert votes(out) == {"a": [1]}
    page.keyboard.press("5")
    page.unroute_all(behavior="ignoreErrors")
    ready(page, 2)
    expect(page.locator("#trial .saved")).to_have_text("Answer 1 is saved: Excellent.")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert votes(out) == {"a": [5]}


def test_a_hung_request_gets_a_message_and_its_late_reply_leaves_the_next_viewer_alone(address, out, page):
    held = []
    page.route(
        VOTE, lambda route: held.append(route) if route.request.post_data_json["vote"] == 1 else route.continue_()
    )
    join(page, "her", address)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("keeps trying")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#paused")).to_contain_text("not confirmed")
    join(page, "him")
    held[0].fulfill(response=held[0].fetch())
    page.keyboard.press("5")
    ready(page, 2)
    expect(page.locator("#who")).to_contain_text("him")
    assert votes(out) == {"her": [1], "him": [5]}


def test_an_open_page_with_a_token_goes_on_after_a_restart(haze, entries, out, page, cli):
    options = {"host": "0.0.0.0", "pictures": 1, "baseline": False}
    with twinshot.study(entries, haze, out, **options) as first:
        parts = urlsplit(first)
        here = f"http://127.0.0.1:{parts.port}/"
        assert page.goto(here).status == 403
        join(page, "a", f"{here}?{parts.query}")
        assert "running already" in cli("study", entries, haze, out, status=1).stderr
    page.keyboard.press("3")
    expect(page.get_by_role("alert")).to_contain_text("keeps trying")
    with twinshot.study(entries, haze, out, **options) as second:
        assert (second, second.organiser) == (first, first.organiser)
        ready(page, 2)
        page.context.clear_cookies()
        assert page.goto(f"{here}organiser?{urlsplit(second.organiser).query}").ok
    assert votes(out) == {"a": [3]}
    twinshot_files = [path for path in out.rglob("*") if path.is_file() and ".twinshot" not in path.parts]
    assert not any(parts.query.removeprefix("token=").encode() in path.read_bytes() for path in twinshot_files)


def test_the_organisers_page_is_closed_to_viewers_and_follows_their_progress(address, out, page, browser):
    for query in ("", "?key=", "?key=guess"):
        assert page.goto(f"{address}organiser{query}").status == 403
    with browser.new_page() as organiser:
        organiser.goto(address.organiser)
        join(page, "<i>Ana", address)
        page.keyboard.press("2")
        row = organiser.locator("tbody tr")
        expect(row).to_contain_text(re.compile(r"<i>Ana\s*1 of 5\s*below half"))
        (viewer,) = Store(out).viewers()
        for position in range(1, 5):
            Store(out).record(viewer.token, position, 3)
        expect(row).to_contain_text(re.compile(rf"5 of 5, finished\s*counted\s*{viewer.code}"))


@pytest.mark.parametrize(
    ("size", "screen", "least_width", "keys"),
    [
        ((800, 600), (1024, 768), 370, "←C→"),
        ((300, 640), (768, 1024), 240, "←C→"),
        ((900, 300), (768, 1024), 740, "↑C↓"),
    ],
)
def test_layout_touch_and_keys_on_a_tablet(tmp_path, out, browser, size, screen, least_width, keys):
    write_png(tmp_path / "targets/1.png", encoded(scene(1, size)))
    for name in "ab":
        shutil.copytree(tmp_path / "targets", tmp_path / "entries" / name)
    with (
        twinshot.study(tmp_path / "entries", tmp_path / "targets", out, mode="choice") as address,
        browser.new_page(viewport={"width": screen[0], "height": screen[1]}, has_touch=True) as page,
    ):
        join(page, "a", address)
        first, _, second = (image.bounding_box() for image in page.locator("img").all())
        assert first["width"] >= least_width and first["width"] / first["height"] == pytest.approx(
            size[0] / size[1], 0.01
        )
        assert "".join(page.locator("fieldset kbd").all_inner_texts()) == keys
        assert (first["y"] < second["y"]) == ("↑" in keys)
        expect(page.locator("#keys")).to_contain_text("magnify")

        page.keyboard.type("z+")
        before, view = page.locator("img").last.bounding_box(), page.locator(".viewer-window").first.bounding_box()
        assert before["width"] > 2 * first["width"]
        session = page.context.new_cdp_session(page)
        for kind, x in (("touchStart", 20), ("touchMove", 50), ("touchMove", 100), ("touchEnd", None)):
            fingers = [{"x": view["x"] + x, "y": view["y"] + 50}] if x else []
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        assert page.locator("img").last.bounding_box()["x"] - before["x"] == pytest.approx(80, abs=1)
        assert page.locator(".viewer-stage").evaluate("stage => getComputedStyle(stage).touchAction") == "none"
        page.keyboard.press("Shift+ArrowDown")
        page.keyboard.press("ArrowUp" if "↑" in keys else "ArrowLeft")
        expect(page.locator("#trial .saved")).to_have_text("Answer 1 is saved: A is better.")
    assert votes(out) == {"a": [1]}
