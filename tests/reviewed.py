"""A faulty dataset, and a browser tab, for the tests of the report and of the review page."""

from contextlib import contextmanager

from playwright.sync_api import expect

from twinshot.calibration.geometry import translation
from twinshot.core.png import write_png

from support import encoded, hazy, scene, warped, write_pair, write_pairs

HOSTILE = "</script><img src=x onerror=document.title='run'>"
LONG_ID = "09-" + "long" * 30
LONE = "10_hazy.png"
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


def write_faulty_source(folder):
    """01 leaks into 06, 07 is mismatched, 08 is missing, the long id has an intruder, and 10 has no target."""
    write_pairs(folder, range(1, 5))
    write_pair(folder, "05", scene(5, chart="classic"))
    write_pair(folder, "06", warped(scene(1), translation(30, 0)))
    write_pair(folder, "07", scene(7), hazy(scene(8)))
    intruded = scene(9)
    intruded[170:250, 60:100] = 0.6, 0.02, 0.02
    write_pair(folder, LONG_ID, scene(9), hazy(intruded, density=0.5))
    write_png(folder / LONE, encoded(hazy(scene(10))))
    splits = {"03": "val", "06": "test"}
    rows = "".join(
        f"{name}_hazy.png,{name}_GT.png,{splits.get(name, 'train')},{HOSTILE if name == '02' else ''}\n"
        for name in (*(f"0{n}" for n in range(1, 9)), LONG_ID)
    )
    (folder / "t.csv").write_text(f"input,target,split,scene\n{rows}{LONE},,,\n")
    return folder / "t.csv"


@contextmanager
def watched(browser, **options):
    """Yields a function that opens a tab. A script error, or a request to another host, fails the test."""
    trouble = []
    with browser.new_context(**options) as tabs:

        def visit(address):
            page = tabs.new_page()
            page.on("pageerror", lambda error: trouble.append(error))
            page.on("console", lambda said: "Content Security" in said.text and trouble.append(said.text))
            own = ("file:", "data:") if address.startswith("file:") else ("http://127.0.0.1:", "data:")
            page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
            page.goto(address)
            return page

        yield visit
    assert trouble == []


def until(page, condition):
    """Wait for an expression. Playwright's own way needs `eval`, which the served page forbids."""
    is_met = page.evaluate(f"""async () => {{
        for (const end = Date.now() + {PATIENCE_MS}; Date.now() < end; await new Promise((go) => setTimeout(go, 5)))
            if ({condition}) return true;
    }}""")
    assert is_met, condition


def shown(page, name):
    """Wait until the pair's pictures are on the screen."""
    until(page, f"typeof pairView !== 'undefined' && pairView.isReady && pairView.item.id === {name!r}")


def point_at(page, x, y):
    """Where a point of the first picture, from 0 to 1 each way, lies on the screen."""
    box = page.evaluate("document.querySelector('.viewer-layer img').getBoundingClientRect().toJSON()")
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, start, end):
    page.mouse.move(*point_at(page, *start))
    page.mouse.down()
    page.mouse.move(*point_at(page, *end), steps=3)
    page.mouse.up()
