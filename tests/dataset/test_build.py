import json
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from filelock import FileLock

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.geometry import project, translation
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png
from twinshot.core.transfer import linear_to_srgb

from made_card import write_card
from support import DATA, encoded, hazy, manifest, needs_shared, scene, snapshot, warped, write_pair, write_pairs


def build(source, out, changes=None, **options):
    twinshot.build(source, out, recipe=twinshot.load_recipe(changes=changes), baseline=False, **options)
    assert twinshot.verify(out).ok
    return manifest(out)


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    write_card(folder := tmp_path_factory.mktemp("card"), scenes=3, size=(600, 400))
    return folder


def test_the_release_has_the_fixed_layout_and_the_pixels_as_they_were(source, tmp_path, cli):
    out = tmp_path / "out"
    summary = cli("build", source, out, "--no-baseline").stdout
    assert "Kept 5 pairs" in summary
    assert str(out / "qa/report.html") in summary
    rows = manifest(out)
    assert sorted(rows.index) == ["01", "02", "03", "04", "05"]
    for row in rows.itertuples():
        assert (row.input, row.width, row.height) == (f"{row.split}/input/{row.Index}.png", "400", "300")
        np.testing.assert_array_equal(read_image(out / row.target), read_image(source / row.target_source))
    description = json.loads((out / "release.json").read_text())
    assert (description["format"], description["verdict"], description["simulated"]) == (2, "unvalidated", False)
    assert not any(str(tmp_path).encode() in data for data in snapshot(out).values())


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs coreutils")
def test_sha256sum_reads_the_checksums(release):
    checked = subprocess.run(
        ["sha256sum", "--check", "SHA256SUMS"], cwd=release, capture_output=True, text=True, check=True
    )
    assert "release.json: OK" in checked.stdout


def test_the_same_source_gives_the_same_bytes_with_any_workers(card, tmp_path):
    for workers in (1, 3):
        build(card, tmp_path / f"{workers}/out", workers=workers)
    assert (tmp_path / "1/out/SHA256SUMS").read_text() == (tmp_path / "3/out/SHA256SUMS").read_text()
    assert "Simulated data" in (tmp_path / "1/out/README.md").read_text()
    assert "Simulated data" in (tmp_path / "1/out/qa/report.html").read_text()


def test_a_developed_pair_is_moved_only_beyond_the_tolerance(source, tmp_path):
    write_pair(source, "near", scene(6), hazy(warped(scene(6), translation(0.3, 0))))
    write_pair(source, "far", scene(7), hazy(warped(scene(7), translation(6.5, -3))))
    rows = build(source, out := tmp_path / "out")
    assert rows.query("registered == 'True'").index.tolist() == ["far"]
    target, degraded = read_image(out / rows.target["far"]), read_image(out / rows.input["far"])
    assert twinshot.align(target, degraded).shift_px < 0.03
    np.testing.assert_array_equal(degraded, read_image(source / "far_hazy.png")[: len(degraded), 9:])


def test_size_depth_and_encoding(card, tmp_path):
    plain = build(card, tmp_path / "plain", {"image.size": "320x240"})
    deep = build(card, tmp_path / "deep", {"image.size": "320x240", "image.bits": 16, "image.encoding": "linear"})
    for name in (*plain.input, *plain.target):
        pixels = read_image(tmp_path / "deep" / name)
        assert (pixels.shape, pixels.dtype) == ((240, 320, 3), np.uint16)
        assert np.abs(linear_to_srgb(pixels / 65535) * 255 - read_image(tmp_path / "plain" / name)).max() < 0.51
    assert (
        twinshot.align(tmp_path / "deep" / deep.target.iloc[0], tmp_path / "deep" / deep.input.iloc[0]).shift_px < 0.05
    )
    again = build(tmp_path / "deep", tmp_path / "again")
    assert again.split.equals(deep.split)
    assert psnr(*(read_image(tmp_path / folder / plain.target.iloc[0]) for folder in ("again", "plain"))) > 60
    assert json.loads((tmp_path / "again/release.json").read_text())["simulated"]


def test_both_frames_get_the_targets_development(tmp_path):
    """The input's own as-shot balance, and its own chart under tinted haze, must not count."""
    for seed in (1, 2, 3):
        clear = scene(seed, (600, 400), "classic")
        for role, light in (("GT", clear), ("hazy", 0.6 * clear + np.float32([0.1, 0.15, 0.2]))):
            mosaic = Sensor().expose(light, np.random.default_rng(seed), np.array([1.2, 1, 0.8]))
            Sensor(xyz_to_camera=Sensor().xyz_to_camera * [[1], [1], [1 + (role == "hazy")]]).write_dng(
                tmp_path / f"in/{seed}_{role}.dng", mosaic
            )
    row = build(tmp_path / "in", tmp_path / "out", {"image.bits": 16, "image.encoding": "linear"}).iloc[0]
    target, degraded = (
        read_image(tmp_path / "out" / name).mean(axis=(0, 1)) / 65535 for name in (row.target, row.input)
    )
    np.testing.assert_allclose(degraded - 0.6 * target, [0.1, 0.15, 0.2], atol=0.004)


def test_developed_pictures_are_rebalanced_only_when_asked(tmp_path):
    for seed in (1, 2, 3):
        write_pair(tmp_path / "in", seed, scene(seed, chart="classic") * np.float32([1, 0.8, 0.6]))
    for balance, low, high in (("auto", 4, 30), ("chart", 0, 1)):
        rows = build(tmp_path / "in", tmp_path / "out", {"colour.balance": balance})
        assert low < twinshot.find_charts(tmp_path / "out" / rows.target["1"])[0].colour.delta_e < high


def test_the_chart_can_be_cropped_away_or_kept_out_of_scores(card, tmp_path):
    masked, unscored = (
        build(card, tmp_path / handling, {"chart.handling": handling}).iloc[0] for handling in ("mask", "unscored")
    )
    target, degraded, mask = (
        read_image(tmp_path / "unscored" / name) for name in (unscored.target, unscored.input, unscored.chart_mask)
    )
    assert float(unscored.psnr_db) == pytest.approx(psnr(degraded, target, mask[..., 0] == 0), abs=1e-3)
    assert unscored.psnr_db != masked.psnr_db
    for row in build(card, tmp_path / "crop", {"chart.handling": "crop"}).itertuples():
        assert (twinshot.find_charts(tmp_path / "crop" / row.target), row.chart_mask) == ([], "")
        assert int(row.height) > 220


def test_one_matrix_for_a_whole_capture(tmp_path):
    muddy = np.float32([[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0, 0.2, 0.8]]).T
    for seed in (1, 2, 3):
        clear = scene(seed, (600, 400), "spyder24") @ muddy
        for role, light in (("GT", clear), ("hazy", hazy(clear))):
            Sensor().write_dng(tmp_path / f"in/{seed}_{role}.dng", Sensor().expose(light, np.random.default_rng(seed)))
    build(tmp_path / "in", tmp_path / "out", {"colour.matrix": "capture"})
    colours = [pair["colour"] for pair in json.loads((tmp_path / "out/qa/qa.json").read_text())["pairs"]]
    assert all(
        colour["matrix"] == colours[0]["matrix"] and colour["delta_e"] < 1 < colour["camera_delta_e"]
        for colour in colours
    )


@pytest.mark.parametrize("role", ["input", "target"])
def test_bayer_planes_develop_into_the_released_picture(card, tmp_path, role):
    row = build(card, tmp_path, {"image.bayer_planes": True}).iloc[0]
    info = json.loads((tmp_path / row.bayer_info).read_text())
    black = np.reshape(info[role]["black"], (4, 1, 1))
    red, green, other_green, blue = (np.load(tmp_path / row[f"{role}_bayer"]) - black) / (info[role]["white"] - black)
    light = (np.dstack([red, (green + other_green) / 2, blue]) * info["gains"]).clip(0, 1) @ np.transpose(
        info["matrix"]
    )
    released = read_image(tmp_path / row[role])
    at = project(
        np.array(info[role]["released_to_planes"]), np.stack(np.meshgrid(*map(np.arange, released.shape[1::-1])), -1)
    )
    ours = cv2.remap(light, at.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    assert psnr(*(cv2.GaussianBlur(pixels, (0, 0), 3) for pixels in (encoded(ours), released))) > 36
    greens = cv2.remap(np.dstack([green + other_green] * 3) / 2, at.astype(np.float32), None, cv2.INTER_LINEAR)
    assert twinshot.align(encoded(greens), released).shift_px < 0.1


def test_bad_pairs_are_left_out_and_named(source, tmp_path, cli):
    write_pair(source, "unrelated", scene(6), hazy(scene(7)))
    write_pair(source, "fog", scene(8), np.full((300, 400, 3), 0.4))
    write_pair(source, "cut", scene(9))
    (source / "cut_hazy.png").write_bytes((source / "cut_hazy.png").read_bytes()[:9000])
    write_png(source / "lone_GT.png", encoded(scene(10)))
    result = json.loads(cli("build", source, tmp_path / "out", "--no-baseline", "--json").stdout)
    assert {entry["name"]: entry["check"] for entry in result["left_out"]} == {
        "unrelated": "mismatched", "fog": "misaligned", "cut": "unreadable", "lone_GT.png": "unpaired",
    }  # fmt: skip
    assert len(manifest(tmp_path / "out")) == 5
    assert "cut_hazy.png" in (tmp_path / "out/README.md").read_text()


def test_fewer_than_three_scenes_is_an_error(tmp_path, cli):
    write_pairs(tmp_path / "in", [1, 2])
    write_pair(tmp_path / "in", "again", warped(scene(1), translation(30, 0)))
    assert "2 sound scenes" in cli("build", tmp_path / "in", tmp_path / "out", status=1).stderr
    assert "not a finished release" in cli("verify", tmp_path / "out", status=1).stderr


def test_refusals_touch_nothing(source, release, tmp_path, cli):
    other = write_pairs(tmp_path / "other", range(6, 9))
    (tmp_path / "empty").mkdir()
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/thesis.tex").write_text("mine")
    before = snapshot(tmp_path)
    for origin, out, message in [
        (tmp_path / "empty", tmp_path / "new", "holds no"),
        (tmp_path / "absent", tmp_path / "new", "does not exist"),
        (source, tmp_path / "taken", "thesis.tex"),
        (source, tmp_path / "taken/thesis.tex", "is a file"),
        (source, source, "`build` did not write"),
        (release, release, "own pictures"),
        (other, release, "other pictures"),
    ]:
        assert message in cli("build", origin, out, status=1).stderr
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


def test_a_second_build_on_one_folder_is_refused(source, release, cli):
    with FileLock(release / ".twinshot/lock"):
        assert "Another build" in cli("build", source, release, status=1).stderr


def test_a_release_inside_its_source_is_not_read_back(source):
    assert build(source, source / "out").equals(build(source, source / "out"))


def test_a_corrected_table_is_kept_and_builds(card, tmp_path, cli):
    write_card(more := shutil.copytree(card, tmp_path / "card"), scenes=4, size=(600, 400))
    build(more, out := tmp_path / "out")
    table = out / ".twinshot/pairs.csv"
    table.write_text(
        corrected := "".join(line for line in table.read_text().splitlines(True) if "DSC00003" not in line)
    )
    assert "kept, but not used" in cli("build", more, out, "--no-baseline").stdout
    rows = build(table, out, resplit=True)
    assert sorted(rows.index) == ["DSC00001", "DSC00005", "DSC00007"]
    assert rows.target_source["DSC00001"] == "DCIM/100TWINS/DSC00001.DNG"
    assert table.read_text() == corrected


def test_released_scenes_stay_in_their_splits(source, release, tmp_path):
    before = manifest(release).split
    write_pairs(source, range(6, 12))
    (source / "01_GT.png").rename(source / "renamed_GT.png")
    (source / "01_hazy.png").rename(source / "renamed_hazy.png")
    changes, before = {"split.seed": 5, "split.sizes": "5/3/3"}, before.rename({"01": "renamed"})
    assert build(source, tmp_path / "next", changes, previous=release).split[before.index].equals(before)
    assert build(source, release, changes).split[before.index].equals(before)
    afresh = build(source, release, changes, resplit=True).split
    assert not afresh[before.index].equals(before)
    assert afresh.value_counts().to_dict() == {"train": 5, "val": 3, "test": 3}


def test_a_released_scene_that_was_reshot_keeps_its_split(source, release):
    (held_out,) = manifest(release).query("split == 'test'").index
    for path in source.glob(f"{held_out}_*"):
        path.unlink()
    write_pair(source, "reshot", warped(scene(int(held_out)), translation(30, 0)))
    write_pairs(source, range(6, 12))
    for seed in range(3):
        assert (
            build(source, release.with_name(str(seed)), {"split.seed": seed}, previous=release).split["reshot"]
            == "test"
        )


def test_a_new_picture_that_joins_two_splits_stops_the_build(source, release):
    first, second = manifest(release).drop_duplicates("split").index[:2]
    write_pair(source, "panorama", np.hstack([scene(int(first)), scene(int(second))]))
    with pytest.raises(twinshot.TwinshotError, match="--resplit"):
        build(source, release)
    assert twinshot.verify(release).ok


def test_a_declared_split_moves_no_released_scene_unasked(source, tmp_path):
    def table(*splits):
        rows = "".join(f"{n:02}_hazy.png,{n:02}_GT.png,{split}\n" for n, split in enumerate(splits, 1))
        (source / "t.csv").write_text("input,target,split\n" + rows)
        return source / "t.csv"

    splits, out = ["train", "train", "train", "val", "test"], tmp_path / "out"
    build(table(*splits), out)
    write_pair(source, "06", warped(scene(1), translation(30, 0)))
    for folder, previous in ((tmp_path / "next", out), (out, None)):
        with pytest.raises(twinshot.TwinshotError, match="01, 06 was released in train, and the source now puts it in"):
            build(table(*splits, "test"), folder, previous=previous)
    assert build(table(*splits, ""), tmp_path / "next", previous=out).split["06"] == "train"
    for folder, previous in ((tmp_path / "next", out), (out, None)):
        with pytest.raises(twinshot.TwinshotError, match="was released in train"):
            build(table("test", *splits[1:]), folder, previous=previous)
    assert build(table("test", *splits[1:]), out, resplit=True).split["01"] == "test"


def test_an_update_reuses_what_is_unchanged_and_nothing_else(source, tmp_path):
    rows = build(source, out := tmp_path / "out")
    files = {name: (out / rows.input[name]).stat().st_mtime_ns for name in rows.index}
    write_pair(source, "02", scene(2), hazy(scene(2), density=0.7))
    with (out / rows.input["03"]).open("ab") as released:
        released.write(b"edited in place")
    (out / "README.md").write_text("My own words")
    result = twinshot.build(source, out, baseline=False)
    assert twinshot.verify(out).ok
    assert {name for name in files if (out / rows.input[name]).stat().st_mtime_ns != files[name]} == {"02", "03"}
    np.testing.assert_array_equal(read_image(out / rows.input["02"]), read_image(source / "02_hazy.png"))
    assert [path.read_text() for path in out.glob(".twinshot/kept/*/README.md")] == ["My own words"]
    assert (out / ".twinshot/kept/1" / rows.input["03"]).read_bytes().endswith(b"edited in place")
    assert f"You had edited README.md, {rows.input['03']}" in result.remarks[-1]


@needs_shared
def test_nh_haze_builds_and_passes_without_its_leaks(tmp_path):
    recipe = twinshot.load_recipe(changes={"baseline.steps": 200})
    result = twinshot.build(DATA / "nh-haze-800.csv", tmp_path, recipe=recipe)
    assert result.verdict == "passed"
    assert [(entry.name, entry.check) for entry in result.left_out] == [
        (name, "leak") for name in ("11", "12", "21", "26")
    ]
    assert (len(result.pairs["train"]), result.pairs["val"][0], result.pairs["test"]) == (
        41,
        "46",
        ["51", "52", "53", "54", "55"],
    )
    test = json.loads((tmp_path / "baseline/scores.json").read_text())["tracks"][0]["means"]["test"]
    assert test["unprocessed"]["psnr"] == pytest.approx(11.47, abs=0.005)
    assert test["baseline"]["psnr"] > 17


@needs_shared
def test_o_haze_builds_with_the_counts_asked_for(tmp_path):
    assert build(DATA / "o-haze-800", tmp_path, {"split.sizes": "35/5/5"}).split.value_counts().to_dict() == {
        "train": 35,
        "val": 5,
        "test": 5,
    }
