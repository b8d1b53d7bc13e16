"""A rebuild redoes what it must, and no more."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import twinshot
from twinshot.core.png import write_png

from kills import released
from made_card import write_card
from support import encoded, hazy, manifest, scene, write_pairs


def rebuild(source, out, changes=None, **options):
    """The result, the stages that ran, and the cache's entries that are new."""

    def entries():
        return {(path.name, path.stat().st_mtime_ns) for path in out.glob(".twinshot/cache/*/")}

    stages, before = set(), entries()
    recipe = twinshot.load_recipe(changes={"baseline.steps": 5} | (changes or {}))
    result = twinshot.build(source, out, recipe=recipe, progress=lambda stage, *_: stages.add(stage), **options)
    return result, stages, len(entries() - before)


def test_an_unchanged_build_does_nothing_and_imports_nothing_heavy(source, tmp_path):
    first = twinshot.build(source, tmp_path / "out", baseline=False)
    again = twinshot.build(source, tmp_path / "out", baseline=False)
    assert replace(again, remarks=again.remarks[:-1]) == first and "Nothing has changed" in again.remarks[-1]
    script = "import sys, twinshot; twinshot.build('source', 'out', baseline=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert not {"numpy", "cv2", "numba"} & set(loaded)


def test_each_change_redoes_only_its_share(source, tmp_path):
    out, training = tmp_path / "out", "Training the baseline"
    assert training in rebuild(source, out)[1]
    _, stages, inspected = rebuild(source, out, {"licence": "CC0-1.0"})
    assert (stages, inspected) == ({"Checking pairs"}, 0) and "CC0" in (out / "README.md").read_text()
    assert "Learning curve" in (out / "qa/report.html").read_text() and twinshot.verify(out).ok
    _, stages, inspected = rebuild(source, out, {"split.seed": 3}, resplit=True)
    assert training in stages and "Comparing scenes" not in stages and inspected == 0
    assert rebuild(write_pairs(source, [6]), out, baseline=False)[2] == 1


def test_a_card_is_not_unpacked_again_for_one_more_scene(tmp_path):
    write_card(tmp_path / "card", scenes=3, size=(400, 300))
    twinshot.build(tmp_path / "card", tmp_path / "out", baseline=False)
    write_card(tmp_path / "card", scenes=4, size=(400, 300))
    script = (
        "import os, sys, twinshot\n"
        "sys.addaudithook(lambda event, details: event == 'open' and 'unpacking' in str(details[0]) and print('x'))\n"
        "twinshot.build('card', 'out', baseline=False)"
    )
    # Each unpacking leaves a mark: the two new frames, once to pair them and once to build.
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).count(b"x") == 4


def change_a_picture_and_hide_it(source, out):
    path = source / "02_hazy.png"
    before = path.stat()
    write_png(path, encoded(hazy(scene(2), 99)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "picture": change_a_picture_and_hide_it,
    "added": lambda source, out: write_pairs(source / "more", [6]) and None,
    "removed": lambda source, out: (source / "01_hazy.png").unlink(),
    "released file": lambda source, out: next(out.glob("train/input/*")).write_bytes(b"harmed") and None,
    "lost report": lambda source, out: (out / "qa/report.html").unlink(),
    "size": lambda source, out: {"image.size": "200x150"},
    "encoding": lambda source, out: {"source.encoding": "linear"},
    "threshold": lambda source, out: {"checks.black_level": 0.001},
}


@pytest.mark.parametrize("change", CHANGES)
def test_after_any_change_the_release_is_that_of_a_fresh_build(source, tmp_path, change):
    out, fresh = tmp_path / "a/out", tmp_path / "b/out"
    rebuild(source, out, baseline=False, resplit=True)
    # The fresh build has the same history, but no cache.
    shutil.copytree(out, fresh, ignore=shutil.ignore_patterns(".twinshot"))
    changes = CHANGES[change](source, out)
    for folder in (out, fresh):
        result, _, _ = rebuild(source, folder, changes, baseline=False, resplit=True)
        assert "Nothing has changed" not in str(result.remarks)
    assert released(out) == released(fresh)


def test_a_corrected_table_is_seen(source, tmp_path):
    table, out = tmp_path / "pairs.csv", tmp_path / "out"
    twinshot.find_pairs(source, table)
    rebuild(table, out, baseline=False)
    table.write_text(table.read_text().replace("\n03,", "\nNA,"))
    rebuild(table, out, baseline=False)
    assert set(manifest(out).index) == {"01", "02", "NA", "04", "05"}
    shutil.move(out, tmp_path / "moved")
    assert rebuild(table, tmp_path / "moved", baseline=False)[2] == 0


def test_a_link_that_now_leads_to_another_folder_is_seen(source, tmp_path):
    table, link, out = tmp_path / "pairs.csv", tmp_path / "latest", tmp_path / "out"
    table.write_text("input,target\n" + "".join(f"latest/0{n}_hazy.png,latest/0{n}_GT.png\n" for n in range(1, 6)))
    link.symlink_to(source)
    rebuild(table, out, baseline=False)
    change_a_picture_and_hide_it(other := shutil.copytree(source, tmp_path / "other"), out)
    link.unlink()
    link.symlink_to(other)
    assert rebuild(table, out, baseline=False)[2] == 1
