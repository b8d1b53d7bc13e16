"""The shared picture viewer, in Chromium."""

import io

import numpy as np
import pytest
from flask import Flask, Response
from PIL import Image

from twinshot.core.server import serving

PAGE = """<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<link rel="stylesheet" href="shared/theme.css"><link rel="stylesheet" href="shared/viewer.css">
<script src="shared/viewer.js"></script><div id="viewer"></div>"""
START = """() => {
  document.body.style.margin = 0;
  document.querySelector("#viewer").style.height = "100vh";
  window.viewer = new Viewer(document.querySelector("#viewer"), { keys: document });
}"""


@pytest.fixture
def page(browser):
    app = Flask(__name__)
    app.add_url_rule("/", "page", lambda: PAGE)

    @app.get("/<int:width>/<int:height>/<int:grey>")
    def picture(width, height, grey):
        Image.new("L", (width, height), grey).save(data := io.BytesIO(), "png")
        return Response(data.getvalue(), mimetype="image/png")

    with serving(app) as address, browser.new_context(viewport={"width": 800, "height": 600}, has_touch=True) as tabs:
        page, errors = tabs.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        page.evaluate(START)
        yield page
        assert not errors


def show(page, mode, *sources, **options):
    pictures = [{"label": f"P{n}", **({"src": s} if isinstance(s, str) else s)} for n, s in enumerate(sources)]
    script = "([mode, pictures, options]) => { viewer.mode = mode; return viewer.show(pictures, options); }"
    assert page.evaluate(script, [mode, pictures, options])


def boxes(page, selector="img"):
    script = "(all) => all.map((e) => e.getBoundingClientRect()).map((r) => [r.x, r.y, r.width, r.height])"
    return np.array(page.eval_on_selector_all(selector, script))


def greys(page):
    row = np.asarray(Image.open(io.BytesIO(page.locator(".viewer-window").screenshot())).convert("L"))[20]
    return int(row[20]), int(row[-20])


def touch(page, *steps):
    session = page.context.new_cdp_session(page)
    for index, points in enumerate((*steps, [])):
        kind = "touchEnd" if not points else "touchMove" if index else "touchStart"
        fingers = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(points)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def test_each_mode_shows_the_pixels_that_its_label_names(page):
    show(page, "wipe", "80/60/20", "80/60/50")
    assert greys(page) == (20, 50) and page.locator(".viewer-caption span").all_inner_texts() == ["P0", "P1"]
    page.keyboard.type("]]")
    assert greys(page) == pytest.approx((40, 100), abs=1)
    page.keyboard.type("[[v")
    for _ in range(2):
        page.keyboard.press("x")
        assert greys(page)[0] == {"P0": 20, "P1": 50}[page.inner_text(".viewer-caption")]
    page.get_by_role("button", name="Difference").click()
    assert greys(page) == pytest.approx((120, 120), abs=2) and "×4" in page.inner_text(".viewer-caption")


def test_pictures_are_laid_out_by_their_shape_and_never_stretched(page):
    for sizes, columns in ((((900, 200), (450, 100)), 1), (((200, 900), (300, 400)), 2)):
        for mode in ("wipe", "side"):
            show(page, mode, *(f"{width}/{height}/9" for width, height in sizes))
            assert boxes(page)[:, 2] / boxes(page)[:, 3] == pytest.approx([w / h for w, h in sizes], rel=0.01)
        assert page.evaluate("viewer.columns") == columns


def test_wheel_drag_touch_and_keys_move_all_pictures_in_step(page):
    def offsets():
        first, second = boxes(page)[:, :2] - boxes(page, ".viewer-window")[:, :2]
        assert first == pytest.approx(second, abs=1)
        return first

    show(page, "side", "300/400/9", "150/200/9")
    x, y, width, height = boxes(page)[0]
    page.mouse.move(150, 250)
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => viewer.zoom > 1")
    x2, y2, width2, height2 = boxes(page)[0]
    assert ((150 - x2) / width2, (250 - y2) / height2) == pytest.approx(((150 - x) / width, (250 - y) / height), 0.01)
    start = offsets()
    page.mouse.down()
    page.mouse.move(120, 230)
    page.mouse.up()
    assert offsets() - start == pytest.approx([-30, -20], abs=1)
    touch(page, [(600, 300)], [(610, 300)], [(630, 320)])
    assert offsets() == pytest.approx(start, abs=1)
    zoom = page.evaluate("viewer.zoom")
    touch(page, [(180, 300), (220, 300)], [(160, 300), (240, 300)])
    assert page.evaluate("viewer.zoom") == pytest.approx(2 * zoom)
    start = offsets()
    page.keyboard.press("Shift+ArrowRight")
    assert offsets()[0] < start[0] - 50
    page.keyboard.press("0")
    assert page.evaluate("viewer.zoom") == 1


def test_it_opens_on_a_region_at_full_resolution_and_a_drawn_box_is_in_the_pictures_pixels(page):
    picture, region = {"src": "40/30/9", "full": "2000/1500/9", "width": 2000, "height": 1500}, [1200, 300, 200, 150]
    show(page, "wipe", picture, picture, region=region, outlines=[{"box": region, "label": "<b>"}])
    page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth === 2000)")
    (x, y, width, height), view = boxes(page, "polygon")[0], boxes(page, ".viewer-window")[0]
    assert (x + width / 2, y + height / 2) == pytest.approx(view[:2] + view[2:] / 2, abs=2) and width > 300
    assert page.text_content("svg text") == "<b>"
    page.evaluate("() => { window.drawn = viewer.drawBox(); }")
    touch(page, [(x + width, y)], [(x + 20, y + 20)], [(x, y + height)])
    assert page.evaluate("drawn") == pytest.approx(region, abs=3)
    page.evaluate("() => { window.drawn = viewer.pickPoint(); }")
    page.mouse.click(x, y)
    assert page.evaluate("drawn") == pytest.approx(region[:2], abs=2)


def test_a_picture_that_does_not_load_leaves_no_old_one_on_show(page):
    show(page, "side", "80/60/9")
    assert "not be loaded" in page.evaluate("viewer.show([{ src: 'none' }]).catch((error) => error.message)")
    assert not page.locator("img").count()


def test_of_a_large_picture_only_the_part_in_view_is_loaded(page):
    page.evaluate("""async () => {
      window.asked = [];
      const part = (box, step) => (asked.push([...box, step]),
        `${Math.ceil(box[2] / step)}/${Math.ceil(box[3] / step)}/200`);
      await viewer.show([{ label: "Large", src: "60/40/50", measure: async () => [6000, 4000], part }]);
    }""")
    sharpened = (
        "async () => { while (!viewer.isSharp) await new Promise((go) => setTimeout(go, 5)); return asked.at(-1); }"
    )
    assert page.evaluate(sharpened) == [0, 0, 6000, 4000, 7]
    page.get_by_role("button", name="1:1").click()
    left, top, width, height, step = page.evaluate(sharpened)
    assert step == 1 and width < 1100 and (left + width / 2, top + height / 2) == pytest.approx((3000, 2000), abs=2)
    whole, part = boxes(page)
    assert part == pytest.approx([whole[0] + left, whole[1] + top, width, height], abs=1)
    page.keyboard.press("Shift+ArrowRight")
    assert page.evaluate(sharpened)[0] > left
