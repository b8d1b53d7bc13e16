"""The review page in a real browser."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import twinshot

from reviewed import HOSTILE, LONE, LONG_ID, drag, point_at, shown, until, watched, write_faulty_source
from support import hazy, scene, write_pair

LOSE_FIRST_REPLY = """() => {
  const send = fetch;
  window.fetch = async (address, options) => {
    const reply = await send(address, options);
    if (!address.startsWith("api/decisions")) return reply;
    window.fetch = send;
    throw new TypeError("Failed to fetch");
  };
}"""


@pytest.fixture(scope="module")
def _checked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    twinshot.qa(write_faulty_source(folder / "source"), folder / "audit")
    return folder


@pytest.fixture
def audit(_checked, tmp_path):
    return shutil.copytree(_checked, tmp_path / "copy") / "audit"


@pytest.fixture
def visit(browser):
    with watched(browser, has_touch=True) as open_tab:
        yield open_tab


def stored(page, out):
    """What the decisions' file holds, once the page has nothing left to send."""
    until(page, "!outbox.entries.length")
    return [decision.summary for decision in twinshot.decisions(out)]


def test_the_queue_is_worked_through_by_keys_and_undone(audit, visit):
    with twinshot.review(audit) as address:
        page = visit(address)
        shown(page, "06")
        expect(page.locator("#left")).to_have_text("5")
        page.keyboard.press("j")
        expect(page.locator("dialog button:focus")).to_contain_text("test")
        page.keyboard.press("Enter")
        shown(page, "07")
        page.keyboard.press("w")
        page.keyboard.type(HOSTILE)
        page.keyboard.press("Enter")
        for key, following in (("d", "08"), ("d", LONG_ID), ("f", LONE), ("u", LONG_ID), ("c", LONE)):
            page.keyboard.press(key)
            shown(page, following)
        expect(page.locator("#place")).to_contain_text("1 left")
        page.keyboard.press("d")
        expect(page.locator("#view-empty")).to_contain_text("Nothing is left")
        expect(page.locator("#rebuild")).to_have_text("Check again 5")
        wanted = ["join 06, 01 (to test)", "drop 07", "drop 08", f"confirm {LONG_ID} (motion)", f"drop {LONE}"]
        assert stored(page, audit) == wanted
        assert [decision.why for decision in twinshot.decisions(audit)][1] == HOSTILE

        page.locator("#toast").get_by_role("button", name="Edit reason").click()
        page.keyboard.type("Its target is lost.\n")
        page.locator("#to-summary").click()
        expect(page.locator("#decided li").last).to_contain_text("Its target is lost.")
        expect(page.locator("#decided .tag", has_text="not applied yet")).to_have_count(5)
        assert stored(page, audit) == wanted and twinshot.decisions(audit)[-1].why == "Its target is lost."


def test_each_neighbour_of_a_similar_note_is_asked_about(audit, visit):
    record = json.loads((audit / "qa.json").read_text())
    note = {"check": "similar", "severity": "note", "message": "Alike.", "ids": ["03", "02", "04"]}
    record["findings"].append(note | {"links": [["03", "02"], ["03", "04"]]})
    (audit / "qa.json").write_text(json.dumps(record))
    with twinshot.review(audit) as address:
        page = visit(address + "#queue?check=similar")
        for other, keys in (("02", "e"), ("04", "j1")):
            expect(page.locator(".viewer-caption")).to_have_text(["03 · val", f"{other} · train"])
            page.keyboard.type(keys)
        expect(page.locator("#view-empty")).to_contain_text("2 findings decided")
        assert stored(page, audit) == ["separate 03, 02", "join 03, 04 (to train)"]


def test_a_double_click_or_a_held_key_decides_once(audit, visit):
    with twinshot.review(audit) as address:
        page = visit(address + "#queue?pair=07&finding=mismatched")
        shown(page, "07")
        page.get_by_role("button", name="Confirm").click()
        shown(page, "08")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        page.keyboard.down("d")
        shown(page, LONG_ID)
        page.keyboard.down("d")
        page.keyboard.up("d")
        assert stored(page, audit) == ["confirm 07 (mismatched)", "drop 08"]
        page.locator("#actions").get_by_role("button", name="Undo").dblclick()
        assert stored(page, audit) == ["confirm 07 (mismatched)"]


def test_a_lost_reply_a_restart_and_a_second_tab_lose_and_double_nothing(audit, visit):
    with twinshot.review(audit) as address:
        first, second = visit(address + "#pairs?pair=02"), visit(address + "#pairs?pair=03")
        for page, name in ((first, "02"), (second, "03")):
            shown(page, name)
            page.evaluate(LOSE_FIRST_REPLY)
        first.keyboard.press("s")
        assert stored(first, audit) == ["swap 02"]
        expect(second.locator("#rebuild")).to_have_text("Check again 1")

    for key in "dsu":
        second.keyboard.press(key)
    expect(second.locator("#notice-trouble")).to_contain_text("This browser keeps")
    expect(second.locator("#about li")).to_contain_text(["drop"])
    first.close(), second.close()
    with twinshot.review(audit):
        assert stored(visit(address), audit) == ["swap 02", "drop 03"]


def test_a_refused_decision_is_taken_back_and_explained(audit, visit):
    with twinshot.review(audit) as address:
        page = visit(address + "#pairs?pair=02")
        shown(page, "02")
        page.evaluate("pairView.item.digests.reverse()")
        page.keyboard.press("d")
        expect(page.locator("#notice-refusal")).to_contain_text("Not stored: drop 02")
        expect(page.locator("#about li")).to_have_count(0)


def test_the_view_opens_at_the_finding_and_brightens_the_input_alone(audit, visit):
    findings = json.loads((audit / "qa.json").read_text())["findings"]
    ((left, top, _, _),) = next(finding["boxes"] for finding in findings if finding["check"] == "motion")
    assert (left, top) == pytest.approx((60, 170), abs=12)
    with twinshot.review(audit) as address:
        page = visit(address + "#queue?check=motion")
        shown(page, LONG_ID)
        assert page.evaluate("pairView.viewer.zoom") > 1.3
        until(page, "pairView.viewer.isSharp")
        outline = page.locator(".viewer-marks polygon").first.bounding_box()
        assert (outline["x"], outline["y"]) == pytest.approx(point_at(page, left / 400, top / 300), abs=5)
        expect(page.locator(".viewer-marks polygon").first).to_be_in_viewport(ratio=1)
        page.keyboard.type("]]")
        expect(page.locator(".viewer-caption span")).to_have_text(["Input ×2", "Target"])


def test_boxes_and_corners_count_in_the_originals_pixels(source, tmp_path, visit):
    twinshot.build(source, out := tmp_path / "out", baseline=False, changes={"image.size": (160, 120)})
    twinshot.decide(out, "turn", ["01"], why="On its side.", degrees=180)
    twinshot.build(source, out, baseline=False)
    with twinshot.review(out) as address:
        page = visit(address + "#pairs?pair=01")
        shown(page, "01")
        page.keyboard.press("r")
        drag(page, (0.1, 0.2), (0.3, 0.6))
        expect(page.locator(".viewer-marks .filled")).to_be_visible()

        page.keyboard.press("o")
        finger, corners = page.context.new_cdp_session(page), [(0.2, 0.2), (0.8, 0.2), (0.8, 0.7), (0.2, 0.7)]
        for kind, places in (("touchStart", corners[:1]), ("touchMove", corners[2:3]), ("touchEnd", [])):
            points = [dict(zip("xy", point_at(page, *place), strict=True)) for place in places]
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        expect(page.locator("#toast")).to_contain_text("crop")

        page.keyboard.press("h")
        for number, corner in enumerate(corners, 1):
            expect(page.locator("#hint")).to_contain_text(f"{number} of 4")
            page.mouse.click(*point_at(page, *corner))
        expect(page.locator("#toast")).to_contain_text("chart")
        stored(page, out)
    _, redact, crop, chart = twinshot.decisions(out)
    assert redact.box == pytest.approx((280, 120, 80, 120), abs=6)
    assert crop.box == pytest.approx((80, 90, 240, 150), abs=6)
    assert np.array(chart.corners) == pytest.approx(np.multiply(corners, (400, 300)), abs=2)


def test_a_turned_input_is_mended_as_the_check_advises(source, tmp_path, visit):
    write_pair(source, "06", scene(6), np.rot90(hazy(scene(6))))
    twinshot.qa(source, out := tmp_path / "audit")
    with twinshot.review(out) as address:
        page = visit(address)
        shown(page, "06")
        page.keyboard.type("t\nb\n")
        expect(page.locator("#notice-rebuild")).to_contain_text("1 decision was applied.")
        expect(page.locator("#view-empty")).to_contain_text("No check found anything.")
        assert stored(page, out) == ["turn 06 (input by 90°)"]


def test_a_copied_release_says_why_it_cannot_be_rebuilt(release, visit):
    shutil.rmtree(release / ".twinshot")
    with twinshot.review(release) as address:
        page = visit(address + "#pairs?pair=01")
        shown(page, "01")
        page.keyboard.press("b")
        expect(page.locator("dialog")).to_contain_text("twinshot build SOURCE OUT")
