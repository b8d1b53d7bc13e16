"""From two published datasets to version 1.1 and its exports, with every decision made on the review page.

TWINSHOT_WHOLE_SETS=1 takes all 100 pairs, and not only 16.
"""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import twinshot
from twinshot.core.images import read_image
from twinshot.dataset.decisions.decision import ACTIONS

from reviewed import drag, point_at, shown, until, watched
from support import DATA, manifest, needs_shared

SOURCES = """
[[sources]]
name = "nh"
path = "nh"
licence = "Terms of NH-HAZE"
citation = "Ancuti et al. 2020"

[[sources]]
name = "o"
path = "o"
licence = "Terms of O-HAZE"
citation = "Ancuti et al. 2018"
"""


def merge_with_faults(folder):
    """Copies of both sets, in which a few pairs have been spoilt as people spoil them."""
    count = None if os.environ.get("TWINSHOT_WHOLE_SETS") else 8
    for name, pattern in (("nh", "nh-haze-800/*{}*"), ("o", "o-haze-800/{}/*")):
        (folder / name).mkdir()
        for role in ("GT", "hazy"):
            for number, path in enumerate(sorted(DATA.glob(pattern.format(role)))[:count], 1):
                shutil.copyfile(path, folder / name / f"{number:02}_{role}{path.suffix.lower()}")

    def exchange(first, second):
        (one,), (other,) = folder.glob(f"{first}.*"), folder.glob(f"{second}.*")
        content = one.read_bytes()
        one.write_bytes(other.read_bytes()), other.write_bytes(content)

    exchange("nh/01_GT", "nh/01_hazy"), exchange("nh/02_GT", "nh/02_hazy"), exchange("o/01_GT", "o/02_GT")
    for number in (3, 4):
        with Image.open(path := next(folder.glob(f"nh/0{number}_hazy.*"))) as picture:
            pixels = np.array(picture)
        pixels[300:460, 100:190] = 170, 20, 20
        Image.fromarray(pixels).save(path)
    (folder / "both.toml").write_text(SOURCES)
    return folder / "both.toml"


def decide(page, name, *keys):
    """Find the pair by the keyboard, and press the keys. After a dialog, wait until it has closed."""
    page.keyboard.type("g/")
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{name}\n")
    page.locator(".card", has=page.get_by_text(name, exact=True)).press("Enter")
    shown(page, name)
    for typed in keys:
        page.keyboard.type(typed)
    expect(page.locator("dialog")).to_have_count(0)


@needs_shared
@pytest.mark.timeout(1500)
def test_every_kind_of_decision_reaches_the_next_version_and_its_exports(tmp_path, browser):
    out = tmp_path / "release"
    twinshot.build(merge_with_faults(tmp_path), out, baseline=False)
    before, turned_before = manifest(out), read_image(out / manifest(out).target["o-03"])
    alone = before[~before.scene.duplicated(keep=False)].drop(
        ["nh-03", "nh-04", "nh-05", "o-03", "o-04"], errors="ignore"
    )
    dropped, moved, joined = alone[alone.split == "train"].index[-3:]
    held_out = alone[alone.split == "test"].index[0]

    with twinshot.review(out) as address, watched(browser) as visit:
        page, wanted = visit(address), {"nh-01": "s", "nh-02": "k", "nh-03": "f", "nh-04": "c", "o-01": "po-02\n"}
        while wanted:
            until(page, "typeof pairView !== 'undefined' && pairView.isReady")
            name, check = page.evaluate("[pairView.item.id, pairView.current.check]")
            if check in ("swapped", "motion", "mismatched") and name in wanted:
                page.keyboard.type(wanted.pop(name))
            else:
                page.keyboard.press("ArrowRight")
            has_moved_on = f"pairView.item?.id !== {name!r} || pairView.current?.check !== {check!r}"
            until(page, f"{has_moved_on} || {json.dumps(not wanted)}")

        decide(page, dropped, "wIt is not needed.\n", "d")
        decide(page, moved, "m", "2")
        decide(page, joined, "j", f"{held_out}\n", "\n")
        decide(page, "o-03", "t", "2")
        for name, key in (("o-04", "o"), ("nh-05", "r")):
            decide(page, name, key)
            drag(page, (0.25, 0.25), (0.75, 0.75))
        decide(page, "nh-05", "h")
        for number, corner in enumerate([(0.1, 0.1), (0.2, 0.1), (0.2, 0.2), (0.1, 0.2)], 1):
            expect(page.locator("#hint")).to_contain_text(f"{number} of 4")
            page.mouse.click(*point_at(page, *corner))
        expect(page.locator("#toast")).to_contain_text("chart")
        page.goto(f"{address}#pairs?pair=o-03&with=o-04")
        shown(page, "o-03")
        page.keyboard.type("eb")
        page.get_by_label("Version").fill("1.1")
        page.keyboard.press("Enter")
        expect(page.locator("#notice-rebuild progress")).to_be_visible()
        expect(page.locator("#notice-rebuild")).to_contain_text("13 decisions were applied.", timeout=900_000)
        expect(page.locator("#top")).to_contain_text("Version 1.1")

    release, after = twinshot.open_release(out), manifest(out)
    assert {decision.action for decision in release.decisions} == set(ACTIONS) - {"undo"} and twinshot.verify(out).ok
    assert "01_GT" in after.input_source["nh-01"]
    assert "nh-02" in after.index and "nh-02" not in before.index and dropped not in after.index
    assert before.motion_mask["nh-03"] and not after.motion_mask["nh-03"] and after.motion_mask["nh-04"]
    assert "02_GT" in after.target_source["o-01"]
    assert (
        after.split[moved] == "val" and after.split[joined] == "test" and after.scene[joined] == after.scene[held_out]
    )
    assert int(after.width["o-04"]) == pytest.approx(int(before.width["o-04"]) / 2, abs=12)
    assert read_image(out / after.target["o-03"]).mean(axis=(1, 2))[::-1][100:200] == pytest.approx(
        turned_before.mean(axis=(1, 2))[100:200], abs=8
    )
    assert dropped in (out / "CHANGELOG.md").read_text()

    for kind in ("folders", "huggingface"):
        twinshot.export(out, export := tmp_path / kind, format=kind, phase="final")
        for card in ((out / "README.md").read_text(), (export / "README.md").read_text()):
            assert all(decision.why in card for decision in release.decisions), kind
            assert "Terms of NH-HAZE" in card and "Ancuti et al. 2018" in card
    shared = pd.read_csv(tmp_path / "folders/pairs.csv", dtype=str).set_index("id")
    assert shared.split.to_dict() == after.split.to_dict()
    for role in ("input", "target"):
        assert all(
            np.array_equal(*map(read_image, (tmp_path / "folders" / shared[role][name], out / after[role][name])))
            for name in after.index
        )
        pixels = read_image(tmp_path / "folders" / shared[role]["nh-05"])
        assert not pixels[170:430, 220:580].any() and pixels[:120].any()
