"""How soon the review page and the report respond, in Chromium, with 10,000 pairs and with pairs of 20 megapixels.

    python benchmarks/review.py [PAIRS]

The large release repeats the results of ten NH-HAZE pairs under other ids, since building it would take an hour.
Its report is written by the product. The large pairs are enlarged photographs with noise, and are really built.
"""

import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

import twinshot
from twinshot.core.files import link_or_copy, write_json
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.dataset import build
from twinshot.dataset.findings import Finding, Findings
from twinshot.dataset.last_run import read_last_run, save_last_run
from twinshot.dataset.report.page import write_report

from harness import real_pairs

LARGE = 5456, 3632
STEPS = 30
# Resolves to the page's clock, once the condition holds and the browser has drawn a frame after that.
UNTIL = """async () => {{
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = {start};
  {action}
  while (!({condition})) await new Promise((done) => setTimeout(done, 2));
  await frame();
  return performance.now() - start;
}}"""


def until_ms(page, condition, key=None):
    """From pressing the key, or else from the start of loading the page."""
    action = f"document.body.dispatchEvent(new KeyboardEvent('keydown', {{ key: '{key}', bubbles: true }}));"
    return page.evaluate(
        UNTIL.format(start="performance.now()" if key else 0, action=action if key else "", condition=condition)
    )


def many_pairs(folder, count):
    """A release of `count` pairs, of which every fifth has a warning."""
    for number, files in enumerate(real_pairs()[:10]):
        for path, role in zip(files, ("GT", "hazy"), strict=True):
            link_or_copy(path, folder / "source" / f"{number}_{role}{path.suffix}")
    with patch.object(build, "write_report", wraps=write_report) as written:
        twinshot.build(folder / "source", out := folder / "many", baseline=False)
    _, name, audit, release, _ = written.call_args.args
    models, run = twinshot.open_release(out).pairs, read_last_run(out)
    copies = {f"{number:05}": models[number % len(models)] for number in range(count)}
    for new, model in copies.items():
        for role in ("input", "target"):
            link_or_copy(getattr(model, role), getattr(model, role).with_stem(new))
    message = "Something moved or appeared in 3% of the frame. Keep it out of losses and scores, or reshoot."
    warnings = [Finding("motion", "warning", message, 3, "%", 0.4, (new,)) for new in list(copies)[::5]]
    audit = replace(
        audit, pairs={new: audit.pairs[model.id] for new, model in copies.items()}, findings=Findings(warnings)
    )
    release = replace(release, pairs=[replace(model, id=new) for new, model in copies.items()])
    shutil.rmtree(out / "qa")
    start = time.perf_counter(), time.process_time()
    write_report(out / "qa", name, audit, release)
    print(f"Writing the report: {time.perf_counter() - start[0]:.2f} s ({time.process_time() - start[1]:.2f} s of CPU)")
    write_json(out / "release.json", release.description())
    originals, folders = (
        {new: known[model.id] for new, model in copies.items()} for known in (run.originals, run.folders)
    )
    save_last_run(replace(run, originals=originals, folders=folders))
    return out


def large_pairs(folder):
    random = np.random.default_rng(0)
    for number, files in enumerate(real_pairs()[::20][:4]):
        for path, role in zip(files, ("GT", "hazy"), strict=True):
            pixels = cv2.resize(read_image(path), LARGE, interpolation=cv2.INTER_CUBIC)
            noisy = cv2.add(pixels, random.integers(0, 5, pixels.shape, np.uint8))
            write_png(folder / "large-source" / f"{number}_{role}.png", noisy)
    twinshot.build(folder / "large-source", folder / "large", baseline=False)
    return folder / "large"


def time_many(browser, title, address):
    is_shown = "typeof pairView !== 'undefined' && pairView.isReady"
    views = {
        "summary": "document.querySelector('#figures svg')",
        "pairs": "document.querySelector('.card img')?.naturalWidth",
        "queue": is_shown,
    }
    for view, condition in views.items():
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(f"{address}#{view}", wait_until="commit")
        print(f"{title}, #{view} is usable after {until_ms(page, condition):.0f} ms (target: 1000)")
        for key, what in (("ArrowRight", "the next pair"), ("f", "the next pair after a decision")):
            if view == "queue" and (key != "f" or address.startswith("http")):
                times = [page.wait_for_timeout(300) or until_ms(page, is_shown, key) for _ in range(STEPS)]
                print(
                    f"{title}, {what}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} (target: 100)"
                )
        page.close()


def time_large(browser, title, address):
    """The first pair is zoomed into at once, with nothing read ahead. A person looks at the others for a second."""
    page, times = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.goto(f"{address}#pairs?pair=0")
    for number in range(4):
        until_ms(page, "pairView.isReady")
        page.wait_for_timeout(1000 if number else 0)
        times.append(until_ms(page, "pairView.viewer.zoom > 1 && pairView.viewer.isSharp", "z"))
        page.keyboard.press("ArrowRight")
    print(f"{title}, zoom to full resolution: {max(times[1:]):.0f} ms (target: 500); at once: {times[0]:.0f}")
    page.close()


def main(count):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for make, measure in ((lambda place: many_pairs(place, count), time_many), (large_pairs, time_large)):
            out = make(Path(folder))
            start = time.perf_counter()
            with twinshot.review(out) as address:
                print(f"The server has started after {time.perf_counter() - start:.2f} s")
                measure(browser, "Review page", address)
            measure(browser, "Report", (out / "qa/report.html").as_uri())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
