"""The report in a real browser, opened as a file."""

import base64
import json
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import twinshot
from twinshot.core.images import decode_image

from reviewed import HOSTILE, LONE, LONG_ID, shown, until, watched, write_faulty_source
from support import hazy, scene, write_pair

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}


@pytest.fixture
def visit(browser):
    with watched(browser) as open_tab:
        yield lambda path, place="": open_tab(path.as_uri() + place)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return write_faulty_source(tmp_path_factory.mktemp("report") / "source")


@pytest.fixture(scope="module")
def report(faulty):
    changes = {"name": HOSTILE, "baseline.steps": 60}
    return twinshot.build(faulty, faulty.parents[1] / "out", recipe=twinshot.load_recipe(changes=changes)).report


@pytest.fixture(scope="module")
def audit(faulty):
    return twinshot.qa(faulty, faulty.parents[1] / "audit").report


def ids(page):
    return page.locator("#table tbody td:first-child, .card b").all_text_contents()


def embedded(report):
    return json.loads(re.search(r'id="embedded"[^>]*>([^<]*)', report.read_text())[1])


def dots(page):
    """For each row of the first plot, the dots' places along the axis."""
    paths = page.locator("#plots svg").first.locator("path").evaluate_all("all => all.map(p => p.getAttribute('d'))")
    return [[float(x) for x in re.findall(r"M([\d.]+)", path)] for path in paths]


def test_the_verdict_leak_and_baseline_are_shown(report, audit, visit):
    page = visit(report)
    expect(page.locator("#verdict")).to_contain_text(f"Left out: 01, 07, 08, {LONE}.")
    expect(page.locator("#findings summary", has_text="leak")).to_contain_text("mended")
    expect(page.locator("#left-out li").first).to_contain_text("shows the scene of 06 in test")
    expect(page.locator("#baseline polyline")).to_be_visible()
    expect(page.locator("#table-of-pairs")).to_contain_text(".twinshot/pairs.csv")
    assert page.locator("#tracks tbody td").all_inner_texts() == ["All pairs", "4", "1", "1"]
    assert list(map(len, dots(page))) == [4, 1, 1]
    assert page.pdf().startswith(b"%PDF")

    page = visit(audit)
    expect(page.locator("#findings summary").first).to_contain_text("leak")
    page.keyboard.press("q")
    expect(page.locator(".viewer-caption")).to_have_text(["06 · test", "01 · train"])
    assert page.locator(".viewer-marks circle").count() > 20
    assert page.locator("#actions button").count() == 0


def test_names_stay_text(report, visit):
    page = visit(report)
    assert page.locator("h1").inner_text() == HOSTILE
    for place in ("#pairs?layout=table", "#pairs?pair=02"):
        page.goto(report.as_uri() + place)
        expect(page.locator("main:visible")).to_contain_text(HOSTILE)
    assert page.title().startswith(HOSTILE)
    assert page.locator("img[src=x]").count() == 0
    assert "\\<img" in (report.parents[1] / "README.md").read_text()


def test_a_release_names_what_it_left_out_and_an_audit_shows_it(faulty, report, audit, visit):
    assert {name.split("/")[1] for name in embedded(report)} == {
        f"{n}.jpg" for n in ("02", "03", "04", "05", "06", LONG_ID)
    }
    assert str(faulty.parents[1]) not in report.read_text() + audit.read_text()
    page = visit(report, "#pairs")
    assert page.locator(".card:has(.tag:text-is('leak')) b").all_inner_texts() == ["01"]
    page.select_option("[name=split]", "left out")
    assert ids(page) == ["01", "07", "08", LONE] and not page.locator(".card img").count()
    page.locator(".card").first.click()
    expect(page.locator("#no-picture")).to_contain_text("holds no picture")

    page = visit(audit, "#pairs?split=left+out")
    assert ids(page) == [LONE]
    page.locator(".card").click()
    shown(page, LONE)
    assert page.locator("#viewer img").evaluate("image => image.naturalWidth") == 400


def test_sorting_and_filtering(report, visit):
    page = visit(report, "#pairs?layout=table")
    for order in ("ascending", "descending"):
        page.get_by_role("link", name="Unprocessed PSNR").click()
        expect(page.locator("th[aria-sort]")).to_have_attribute("aria-sort", order)
        column = page.locator("#table td:nth-child(5)").all_inner_texts()
        figures, unknown = column[:-3], column[-3:]
        assert figures == sorted(figures, key=float, reverse=order == "descending") and unknown == ["–"] * 3
    for filters, wanted in {
        "name=mismatched": ["07"],
        "name=04_gt": ["04"],
        "split=val": ["03"],
        "check=motion": [LONG_ID],
        "severity=error": ["01", "07", "08"],
        f"figure=psnr_db&min={float(figures[0]) - 0.01}": ids(page)[:1],
    }.items():
        page = visit(report, f"#pairs?{filters}")
        assert ids(page) == wanted, filters


def test_a_filtered_table_prints_its_filter(report, visit):
    page = visit(report, "#pairs?layout=table&split=val")
    page.emulate_media(media="print")
    expect(page.locator("#shown")).to_be_visible()
    expect(page.locator("#shown")).to_have_text("1 of 9 pairs and 1 lone file, filtered by split: val")


def test_the_address_keeps_the_pair_the_filters_and_the_section(report, visit):
    page = visit(report, "#pairs")
    page.select_option("[name=split]", "train")
    page.locator(".card").first.click()
    shown(page, "02")
    page.keyboard.press("ArrowRight")
    assert page.url.endswith("#pairs?split=train&pair=04")
    page.reload()
    shown(page, "04")
    expect(page.locator("#place")).to_have_text("2 of 4")
    page.go_back()
    shown(page, "02")
    page.go_back()
    expect(page.locator(".card")).to_have_count(4)
    expect(visit(report, "#plots").locator("#plots h2")).to_be_in_viewport()
    expect(visit(report, "#pairs?pair=none").locator("#view-empty")).to_contain_text("no pair “none”")


def test_wipe_blink_maps_and_chart(report, visit):
    page = visit(report, "#pairs?pair=05")
    shown(page, "05")
    for image in page.locator(".maps img").all():
        image.scroll_into_view_if_needed()
    until(page, "[...document.querySelectorAll('.maps img')].filter((image) => image.naturalWidth).length === 4")
    assert page.locator(".patches > div").count() == 24
    before = page.locator(".viewer-pixels").screenshot()
    page.keyboard.press(",")
    assert page.locator(".viewer-pixels").screenshot() != before
    page.get_by_role("button", name="Blink").click()
    for label in ("Target", "Input", "Target"):
        until(page, f"document.querySelector('.viewer-caption').textContent === '{label}'")


def test_zooming_loads_the_full_pictures_without_a_server(tmp_path, visit):
    for seed in (1, 2, 3):
        write_pair(tmp_path / "source", f"#{seed} %20", scene(seed, (640, 480)))
    for result in (
        twinshot.qa(tmp_path / "source", tmp_path / "qa"),
        twinshot.build(tmp_path / "source", tmp_path / "out", baseline=False),
    ):
        page = visit(result.report, "#pairs")
        page.locator(".card").first.click()
        until(page, "pairView.isReady")
        page.keyboard.press("z")
        until(page, "pairView.viewer.isSharp")
        assert page.locator("#viewer img").evaluate_all("all => all.map(image => image.naturalWidth)") == [640, 640]


def test_frames_of_different_size_keep_their_shape(source, tmp_path, visit):
    write_pair(source, "06", scene(6), hazy(scene(6))[:, :200])
    page = visit(twinshot.qa(source, tmp_path / "qa").report, "#pairs?pair=06")
    shown(page, "06")
    shapes = [(box := image.bounding_box())["width"] / box["height"] for image in page.locator("#viewer img").all()]
    assert shapes == pytest.approx([200 / 300, 400 / 300], abs=0.01)


def test_nothing_is_wider_than_a_phone_and_the_theme_follows_the_system(report, browser):
    with watched(browser, color_scheme="dark", **PHONE) as open_tab:
        for place in ("#summary", "#queue", "#pairs", f"#pairs?pair={LONG_ID}", "#pairs?layout=table"):
            page = open_tab(report.as_uri() + place)
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, place
        assert page.locator("#table td").first.bounding_box()["width"] < 140
        page.locator("#table tbody tr").nth(2).locator("td").last.tap()
        shown(page, "03")
        expect(page.locator("#viewer img").first).to_be_in_viewport()
        background = "getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(background) == "rgb(21, 24, 29)"
        page.locator("#theme").tap()
        assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_decisions_stale_ones_moves_and_sources_are_listed(source, tmp_path, visit):
    (merged := tmp_path / "all.toml").write_text(
        '[[sources]]\nname = "park"\npath = "source"\nlicence = "CC-BY-4.0"\nurl = "javascript:alert(1)"\n'
    )
    moving = twinshot.build(merged, out := tmp_path / "out", baseline=False).pairs["train"][0]
    changing = next(name for name in twinshot.open_release(out).pairs if name.split == "train" and name.id != moving).id
    twinshot.decide(out, "move", [moving], why="It is needed there.", split="val")
    twinshot.decide(out, "drop", [changing], why=HOSTILE)
    write_pair(source, changing[-2:], scene(20))
    page = visit(twinshot.build(merged, out, baseline=False).report)
    expect(page.locator("#decided li")).to_contain_text(["It is needed there.", HOSTILE])
    expect(page.locator("#decided li").last).to_contain_text("stale")
    expect(page.locator("#decisions")).to_contain_text("From train to val in version 1.0")
    expect(page.locator("#sources")).to_contain_text("CC-BY-4.0")
    assert page.locator("a[href^=javascript]").count() == 0


def test_a_redaction_reaches_a_frame_that_has_lost_its_pair(source, tmp_path):
    twinshot.qa(source, out := tmp_path / "qa")
    twinshot.decide(out, "redact", ["01"], why="A face.", box=(96, 96, 64, 64))
    report = twinshot.qa(source, out).report
    assert "01_hazy.png" not in re.findall(r'"full":\["[^"]*?([^/"]+)"', report.read_text())
    (source / "01_GT.png").unlink()
    address = embedded(twinshot.qa(source, out).report)["input/01_hazy.png.jpg"]
    pixels = decode_image(base64.b64decode(address.partition(",")[2]), report.with_suffix(".jpg"))
    assert pixels[96:160, 96:160].max() < 16 < pixels.mean()


def test_a_large_set_keeps_its_pictures_beside_the_page_and_plots_every_pair(source, tmp_path, visit):
    (source / "t.csv").write_text(
        "id,input,target\n" + "".join(f"{n},0{n % 5 + 1}_hazy.png,0{n % 5 + 1}_GT.png\n" for n in range(1000))
    )
    report = twinshot.qa(source / "t.csv", tmp_path / "qa").report
    assert "data:image" not in report.read_text()
    page = visit(report)
    (places,) = dots(page)
    psnr = [pair["psnr_db"] for pair in json.loads((tmp_path / "qa/qa.json").read_text())["pairs"]]
    assert len(places) == 1000 and np.corrcoef(places, psnr)[0, 1] > 0.999

    page.goto(report.as_uri() + "#pairs?layout=table")
    expect(page.locator("#table tbody tr").first).to_be_visible()
    assert len(ids(page)) < 300
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(ids(page)) == 1000
    page.keyboard.type("/999\n")
    assert ids(page) == ["999"]
    page.locator("#table").get_by_role("link", name="999").click()
    shown(page, "999")
    assert page.locator("#viewer img").count() == 2

    shutil.rmtree(tmp_path / "qa/report-pictures")
    expect(visit(report, "#pairs?pair=7").locator("#no-picture")).to_contain_text("Keep the folder report-pictures")
