"""The command that a finding gives mends the fault."""

import re
import shlex

import numpy as np
import pytest
from PIL import Image

import twinshot
from twinshot.core.png import write_png

from support import encoded, hazy, raised, scene, write_pair


def follow(cli, findings, out, **placeholders):
    for finding in findings:
        for command in re.findall(r"`twinshot (decide .*?)`", finding.message):
            cli(*({"OUT": out, **placeholders}.get(word, word) for word in shlex.split(command)))


def test_each_errors_command_mends_it(tmp_path, cli):
    source, out = tmp_path / "in", tmp_path / "qa"
    write_pair(source, "a swap", hazy(scene(1)), scene(1))
    write_pair(source, "turn", scene(2), np.ascontiguousarray(np.rot90(hazy(scene(2)))))
    write_pair(source, "x", scene(3), hazy(scene(4)))
    write_pair(source, "y", scene(4), hazy(scene(3)))
    for role, light, iso in (("GT", scene(5), 100), ("hazy", 0.4 * scene(5) + 0.25, 125)):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x8827] = iso
        Image.fromarray(encoded(light)).save(source / f"iso_{role}.png", exif=exif.tobytes())
    for name in ("one", "two"):
        write_pair(source, name, scene(6))
    errors = [finding for finding in twinshot.qa(source, out).findings if finding.is_error]
    assert sorted(finding.check for finding in errors) == [
        "duplicate", "misaligned", "mismatched", "mismatched", "settings", "swapped",
    ]  # fmt: skip
    assert "fits y_GT.png" in next(finding.message for finding in errors if finding.ids == ("x",))
    follow(cli, errors, out)
    cli("qa", source, out)


def test_a_target_without_a_partner_is_named_where_it_fits(tmp_path, cli):
    source, out = tmp_path / "in", tmp_path / "qa"
    write_pair(source, "a", scene(1), hazy(scene(2)))
    write_pair(source, "b", scene(3), hazy(scene(4)))
    write_png(source / "spare_GT.png", encoded(scene(2)))
    first, second = (finding for finding in twinshot.qa(source, out).findings if finding.is_error)
    assert "fits spare_GT.png" in first.message
    assert "fits" not in second.message
    follow(cli, [first], out)
    assert raised(twinshot.qa(source, out).findings, "error") == {("mismatched", "b")}


def test_the_corners_of_a_chart_that_was_not_found_can_be_given(tmp_path, cli):
    source, out = tmp_path / "in", tmp_path / "qa"
    write_pair(source, "a", light := scene(1, (800, 600), chart="spyder24"))
    (source / "t.csv").write_text('input,target,chart_corners\na_hazy.png,a_GT.png,"10,10 90,10 90,60 10,60"\n')
    (finding,) = (each for each in twinshot.qa(source / "t.csv", out).findings if each.check == "chart")
    (found,) = twinshot.find_charts(encoded(light))
    corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in found.reading.chart.outline(0))
    follow(cli, [finding], out, **{"X,Y X,Y X,Y X,Y": corners})
    assert ("chart", "a") not in raised(twinshot.qa(source / "t.csv", out).findings)


@pytest.mark.parametrize("faulty", [2, 3])
def test_a_fault_of_most_pairs_is_blamed_once_on_the_recipe(tmp_path, faulty):
    source = tmp_path / "in"
    for seed in range(4):
        write_pair(source, seed, scene(seed), hazy(scene(seed)) if seed < faulty else 0.2 * scene(seed))
    findings = twinshot.qa(source, tmp_path / "qa", recipe="low-light").findings
    general = [finding for finding in findings if finding.check == "recipe"]
    assert [(each.is_general, each.cause, each.value) for each in general] == [(True, "swapped", 3)] * (faulty == 3)
    if general:
        assert "recipe or the roles are probably wrong" in general[0].message
        assert raised(twinshot.qa(source, tmp_path / "qa", recipe="other").findings) == set()
