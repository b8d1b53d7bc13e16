"""What people decide, and what a build makes of it."""

import base64
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from scipy.io import loadmat

import twinshot
from twinshot import TwinshotError
from twinshot.calibration.geometry import translation
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png
from twinshot.export_formats import EXPORT_FORMATS

from made_card import write_card
from support import REPOSITORY, encoded, hazy, manifest, pose_in, scene, warped, write_pair, write_pairs


def build(source, out, changes=None, **options):
    result = twinshot.build(source, out, changes=changes, **{"baseline": False} | options)
    assert twinshot.verify(out).ok
    return result


def decide(out, action, *ids, **options):
    return twinshot.decide(out, action, ids, why=f"Reason to {action}.", **options)


def left_out(result):
    return {entry.name: entry.check for entry in result.left_out}


def picture(release, name, role):
    return read_image(release / manifest(release)[role][name])


def exchange(first, second):
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)


def test_a_drop_leaves_a_trace_follows_the_pictures_and_can_be_undone(source, release, tmp_path, cli):
    split, why = manifest(release).split["03"], 'A <b>car</b> | "drove" past.\n=1+1'
    cli("decide", release, "drop", "03", "--why", why)
    assert twinshot.verify(release).ok
    for role in ("hazy", "GT"):
        (source / f"03_{role}.png").rename(source / f"33_{role}.png")
    assert "33 (decision): A <b>car" in cli("build", source, release, "--no-baseline").stdout
    assert r"| drop | 33 |  | A \<b\>car\</b\> \|" in (release / "README.md").read_text()
    assert left_out(build(source, tmp_path / "v2", previous=release)) == {"33": "decision"}
    (key,) = re.findall(r"\[(\w+)\]", cli("decide", tmp_path / "v2", "list").stdout)
    cli("decide", tmp_path / "v2", "undo", key)
    assert "33" in build(source, tmp_path / "v2", previous=release).pairs[split]


def test_a_decision_about_changed_pictures_is_stale(source, release):
    decide(release, "drop", "02")
    decide(release, "redact", "03", box=(10, 10, 40, 40))
    for seed in (2, 3):
        write_pair(source, f"0{seed}", scene(seed + 10))
    result = build(source, release)
    assert re.search(r"stale.*drop 02.*redact 03", " ".join(result.remarks))
    assert left_out(result) == {"03": "decision"}, "what had to be hidden is not released in silence"
    twinshot.undo(release)
    assert not build(source, release).left_out


def test_decisions_on_an_audit_count_there_and_can_be_given_to_a_build(source, tmp_path):
    exchange(source / "02_hazy.png", source / "02_GT.png")
    exchange(source / "04_hazy.png", source / "04_GT.png")
    (source / "09_hazy.png").write_bytes(b"cut off")
    audit, out = tmp_path / "audit", tmp_path / "out"
    assert not twinshot.qa(source, audit).ok
    decide(audit, "swap", "02")
    decide(audit, "keep", "04")
    decide(audit, "drop", "09_hazy.png")
    again = twinshot.qa(source, audit)
    assert again.ok and [each.ruling for each in again.findings if each.check == "swapped"] == ["kept"]
    assert left_out(build(source, out, decisions=audit)) == {"09_hazy.png": "decision"}
    np.testing.assert_array_equal(picture(out, "02", "target"), encoded(scene(2)))
    np.testing.assert_array_equal(picture(out, "04", "input"), encoded(scene(4)))
    # The user corrects the source too, which must not be swapped back.
    exchange(source / "02_hazy.png", source / "02_GT.png")
    assert "stale" in str(build(source, out).remarks)
    np.testing.assert_array_equal(picture(out, "02", "target"), encoded(scene(2)))


def test_a_build_from_a_curated_release_keeps_what_was_decided(source, release, tmp_path):
    write_pair(source, "06", hazy(scene(6)), scene(6))
    build(source, release)
    decide(release, "keep", "06")
    decide(release, "drop", "01")
    decide(release, "turn", "02", degrees=90)
    decide(release, "redact", "03", box=(10, 10, 40, 40))
    build(source, release)
    for name, previous in (("alone", None), ("next", release)):
        result = build(release, tmp_path / name, previous=previous)
        assert not result.left_out and "4 decisions were applied." in result.remarks and "stale" not in str(result)
        columns = ["input_sha256", "redaction_mask", "split"]
        assert manifest(tmp_path / name)[columns].equals(manifest(release)[columns])


def test_crossed_pairs_and_lone_frames_get_their_partners(source, tmp_path):
    exchange(source / "01_GT.png", source / "02_GT.png")
    write_png(source / "07_hazy.png", encoded(hazy(scene(7))))
    write_png(source / "08_GT.png", encoded(scene(7)))
    out = tmp_path / "out"
    assert len(build(source, out).left_out) == 4
    for ids in (("01", "02"), ("02", "01"), ("07_hazy.png", "08_GT.png")):
        decide(out, "partner", *ids)
    assert not build(source, out).left_out
    for name, seed in (("01", 1), ("02", 2), ("08", 7)):
        np.testing.assert_array_equal(picture(out, name, "target"), encoded(scene(seed)))


def test_a_turn_and_a_crop_give_exactly_those_pixels(source, release):
    write_png(source / "01_hazy.png", np.rot90(upright := read_image(source / "01_hazy.png"), 2))
    assert "01" in left_out(build(source, release))
    decide(release, "turn", "01", degrees=180, frame="input")
    decide(release, "turn", "02", degrees=90)
    decide(release, "crop", "02", box=(50, 20, 200, 100))
    assert not build(source, release).left_out
    np.testing.assert_array_equal(picture(release, "01", "input"), upright)
    np.testing.assert_array_equal(picture(release, "02", "target"), np.rot90(encoded(scene(2))[20:120, 50:250], -1))


def test_given_corners_find_the_chart(source, release):
    write_pair(source, "06", scene(6, size := (800, 600), "classic"))
    build(source, release, {"chart.expected": False})
    assert not manifest(release).chart_mask["06"]
    corners = cv2.perspectiveTransform(np.array([[[0.0, 0], [5, 0], [5, 3], [0, 3]]]), pose_in(size))[0]
    decide(release, "chart", "06", corners=corners.tolist())
    build(source, release)
    assert picture(release, "06", "chart_mask")[tuple(corners.mean(axis=0)[::-1].astype(int))].min() == 255


def test_a_dismissed_mask_does_not_ship_and_only_that_pair_is_redone(source, release):
    moved = scene(6)
    moved[120:220, 150:230] = scene(7)[180:280, 40:120][:, ::-1] * (1.5, 0.3, 0.3)
    write_pair(source, "06", scene(6), hazy(moved, density=0.4))
    build(source, release)
    assert manifest(release).motion_mask["06"]
    entries = set(release.glob(".twinshot/cache/*/"))
    decide(release, "dismiss", "06", check="motion")
    result = build(source, release)
    assert not manifest(release).motion_mask["06"] and not (release / "masks/motion").exists()
    assert [each.ruling for each in result.findings if each.check == "motion"] == ["dismissed"]
    assert len(set(release.glob(".twinshot/cache/*/")) - entries) == 1
    decide(release, "confirm", "06", check="motion")
    build(source, release)
    assert manifest(release).motion_mask["06"]


def test_joined_scenes_never_cross_splits_and_move_only_by_name(source, release):
    build(write_pairs(source, [6]), release)
    rows = manifest(release)
    (first, second, *_), test = rows.query("split == 'train'").index, rows.query("split == 'test'").index[0]
    decide(release, "join", first, test)
    assert left_out(build(source, release)) == {first: "leak"}
    decide(release, "join", second, first, split="test")
    assert not build(source, release).left_out
    rows = manifest(release)
    assert {(rows.scene[name], rows.split[name]) for name in (first, second, test)} == {(rows.scene[test], "test")}
    assert rows.number[test] == "2001"


@pytest.mark.parametrize("decision", [("separate", "05", "06"), ("dismiss", "06"), ("keep", "06")])
def test_a_leak_can_be_overruled(source, tmp_path, decision):
    write_pair(source, "06", warped(scene(5), translation(30, 0)))
    splits = ["train", "train", "train", "val", "test", "train"]
    (table := source / "t.csv").write_text(
        "input,target,split\n" + "".join(f"0{n}_hazy.png,0{n}_GT.png,{split}\n" for n, split in enumerate(splits, 1))
    )
    out = tmp_path / "out"
    assert left_out(build(table, out)) == {"06": "leak"}
    decide(out, *decision, **({"check": "leak"} if decision[0] == "dismiss" else {}))
    for _ in range(2):
        assert "06" in build(table, out, {"version": str(_)}).pairs["test" if decision[0] == "keep" else "train"]


def test_a_leak_with_another_dataset_can_be_dismissed_and_its_scene_stays_whole(source, tmp_path):
    write_pair(source, "06", warped(scene(5), translation(30, 0)))
    other, audit = write_pairs(tmp_path / "other", [5]), tmp_path / "audit"
    assert not twinshot.qa(source, audit, against=other).ok
    decide(audit, "dismiss", "05", "06", check="leak")
    result = twinshot.qa(source, audit, against=other)
    assert result.ok and result.scenes == 5


def test_dropping_one_of_two_copies_keeps_the_other(source, release):
    for role in ("hazy", "GT"):
        shutil.copy(source / f"01_{role}.png", source / f"09_{role}.png")
    split = manifest(release).split["01"]
    assert left_out(build(source, release)) == {"09": "duplicate"}
    decide(release, "drop", "01")
    result = build(source, release)
    assert left_out(result) == {"01": "decision"} and "09" in result.pairs[split]


def test_decisions_at_once_are_neither_lost_nor_doubled(release):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: decide(release, "drop", name), ["01", "02", "03", "04"] * 4))
    assert sorted(decision.ids[0] for decision in twinshot.decisions(release)) == ["01", "02", "03", "04"]


def test_comments_stay_and_a_lost_file_comes_back_from_the_release(source, release):
    decide(release, "redact", "01", box=(0, 0, 50, 50))
    with (release / "decisions.toml").open("a") as file:
        file.write("# Asked by the site's owner.")
    decide(release, "drop", "02")
    assert "# Asked by" in (release / "decisions.toml").read_text()
    build(source, release)
    (release / "decisions.toml").unlink()
    assert left_out(build(source, release)) == {"02": "decision"} and manifest(release).redaction_mask["01"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["drop", "01"], 2, "--why"),
        (["burn", "01", "--why", "x"], 2, "Choose from drop"),
        (["redact", "01", "--why", "x"], 2, "needs --box"),
        (["drop", "01", "--box", "1,1,1,1", "--why", "x"], 2, "does not use --box"),
        (["join", "01", "01", "--why", "x"], 2, "two different ids"),
        (["drop", "01", "77", "--why", "x"], 1, "no pair '77'"),
        (["redact", "01", "--box", "400,0,9,9", "--why", "x"], 1, "which is 400×300"),
        (["dismiss", "01", "--check", "motion", "--why", "x"], 1, "no finding of the check 'motion'"),
        (["undo", "abc"], 1, "no decision 'abc'"),
    ],
)
def test_a_wrong_decision_is_refused_and_nothing_is_stored(release, cli, arguments, status, message):
    assert message in cli("decide", release, *arguments, status=status).stderr
    assert twinshot.decisions(release) == []


def test_a_typed_decision_needs_a_key(release):
    (release / "decisions.toml").write_text('format = "1"\n[[decision]]\naction = "drop"')
    with pytest.raises(TwinshotError, match="decision 1 has no `key`"):
        twinshot.decisions(release)


def test_a_release_of_format_1_takes_decisions(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/data/release-format-1.zip") as archive:
        archive.extractall(tmp_path)
    pair = twinshot.open_release(tmp_path).pairs[0]
    assert decide(tmp_path, "drop", pair.id)[0].pictures[0][0] == pair.cells["input_source_sha256"][:16]


def pictures_in(path):
    """Every picture that a file holds, as RGB arrays."""
    data = path.read_bytes()
    if path.suffix == ".mat":
        return [frame for name, stack in loadmat(path).items() if name[0] != "_" for frame in stack]
    encoded_files = [base64.b64decode(text) for text in re.findall(rb"(?:iVBOR|/9j/|UklGR)[\w+/]{100,}=*", data)]
    encoded_files += [data[found.start() :] for found in re.finditer(rb"\x89PNG|\xff\xd8\xff\xe0", data)]
    decoded = (cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR) for file in encoded_files)
    return [pixels[..., ::-1] for pixels in decoded if pixels is not None]


def shows_the_plate(pixels):
    red, green, blue = np.moveaxis(pixels.astype(int), -1, 0)
    return bool(((red - green > 110) & (blue - green > 110)).any())


def files_with_the_plate(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".twinshot" not in path.parts)
    return [str(path.relative_to(folder)) for path in files if any(map(shows_the_plate, pictures_in(path)))]


def test_no_file_of_a_release_or_an_export_shows_a_redacted_region(tmp_path):
    source, out, rows = tmp_path / "source", tmp_path / "out", "input,target,track\n"
    for seed in range(1, 5):
        light = scene(seed)
        light[100:130, 150:220] = 1, 0, 1
        write_png(source / f"{seed}_GT.png", encoded(light))
        # The second track was shot after a knock, so the plate lies elsewhere in it.
        for track, shift in (("a", 0), ("b", 9)):
            write_png(
                source / f"{seed}_{track}.png",
                encoded(warped(hazy(light, seed, 0.2 + shift / 50), translation(shift, 0))),
            )
            rows += f"{seed}_{track}.png,{seed}_GT.png,{track}\n"
    (source / "t.csv").write_text(rows)
    settings = {"baseline.steps": 2, "image.size": "320x240", "degradation": "haze"}
    build(source / "t.csv", out, settings)
    assert len(files_with_the_plate(out)) > 16
    for seed in range(1, 5):
        decide(out, "redact", f"{seed}-b", box=(159, 100, 70, 30))
    build(source / "t.csv", out, baseline=True)
    assert files_with_the_plate(out) == []
    for name in EXPORT_FORMATS:
        twinshot.export(out, tmp_path / name, format=name, phase="final")
        assert files_with_the_plate(tmp_path / name) == []
        assert any(pictures_in(path) for path in (tmp_path / name).rglob("*.*") if path.is_file())

    for name in ("1-a", "1-b"):
        hidden = picture(out, name, "redaction_mask")[..., 0] > 0
        degraded, target = (picture(out, name, role) for role in ("input", "target"))
        assert 0.015 < hidden.mean() < 0.035 and not degraded[hidden].any() and not target[hidden].any()
        assert float(manifest(out).psnr_db[name]) == pytest.approx(psnr(degraded, target, ~hidden), abs=1e-3)
    assert shows_the_plate(read_image(source / "1_GT.png"))
    build(out, tmp_path / "from-release")
    assert manifest(tmp_path / "from-release").redaction_mask.all()


def test_a_redaction_reaches_the_bayer_planes(tmp_path):
    write_card(tmp_path / "card", scenes=3, size=(400, 300))
    name = build(tmp_path / "card", out := tmp_path / "out", {"image.bayer_planes": True}).pairs["test"][0]
    before = np.load(out / manifest(out).input_bayer[name])
    decide(out, "redact", name, box=(100, 80, 60, 40))
    build(tmp_path / "card", out)
    for role in ("input", "target"):
        planes = np.load(out / manifest(out)[f"{role}_bayer"][name])
        assert 600 <= (planes[0] == 0).sum() < 1300 and not planes[:, 42:55, 52:75].any()
    assert before.min() > 0
    with pytest.raises(TwinshotError, match="is an export"):
        twinshot.export(out, tmp_path / "shared")
        decide(tmp_path / "shared", "drop", name)
