"""What a release remembers from version to version."""

import json
import random
import shutil
import zipfile

import cv2
import numpy as np
import pytest

import twinshot
from twinshot import TwinshotError
from twinshot.calibration.chart.layouts import published
from twinshot.calibration.geometry import translation
from twinshot.core.files import sha256
from twinshot.core.images import read_image
from twinshot.core.pairs import Pair
from twinshot.core.png import write_png
from twinshot.dataset.release.numbering import number_pairs

from support import REPOSITORY, encoded, hazy, manifest, scene, snapshot, warped, write_pair, write_pairs


def build(source, out, changes=None, **options):
    result = twinshot.build(source, out, changes=changes, **{"baseline": False} | options)
    assert twinshot.verify(out).ok
    return result


def first_in(release, split):
    return manifest(release).query("split == @split").index[0]


def remove(source, name):
    for path in source.glob(f"{name}_*"):
        path.unlink()


class Dataset:
    """Small scenes that come, go and change, with a table that may declare their splits."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.declared, self.damaged = folder, rng, {}, set()
        self.names = {seed: f"p{seed}" for seed in range(1, 8)}
        self.present = set(range(1, 7))

    def change(self):
        seed, step = (
            self.rng.choice(list(self.names)),
            self.rng.choice(["add", "remove", "damage", "restore", "rename", "declare"]),
        )
        if step == "add":
            new = len(self.names) + 1
            self.names[new] = f"p{new}"
            self.present.add(new)
        elif step == "restore":
            self.present, self.damaged = set(self.names), set()
        elif step == "rename":
            self.names[seed] = f"{self.rng.choice('az')}{self.rng.randrange(1000)}-{seed}"
        elif step == "declare":
            self.declared[seed] = self.rng.choice(["train", "val", "test"])
        elif len(self.present - self.damaged) > 4:
            self.damaged.add(seed) if step == "damage" else self.present.discard(seed)

    def write(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        rows = "input,target,split\n"
        for seed in self.present:
            name, light = self.names[seed], scene(seed, (240, 180))
            write_pair(self.folder, name, light, hazy(light, seed))
            if seed in self.damaged:
                (self.folder / f"{name}_{self.rng.choice(['GT', 'hazy'])}.png").write_bytes(b"\x89PNG cut off")
            rows += f"{name}_hazy.png,{name}_GT.png,{self.declared.get(seed, '')}\n"
        (self.folder / "t.csv").write_text(rows)
        return self.folder / "t.csv"


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_versions_moves_a_scene_or_shares_a_withheld_target(tmp_path, seed):
    rng, out, places, withheld = random.Random(seed), tmp_path / "v0", {}, set()
    dataset, versions = Dataset(tmp_path / "source", rng), 0
    while versions < 6:
        new = tmp_path / f"v{versions}" if rng.random() < 0.4 else out
        previous = out if versions and new != out else None
        try:
            build(dataset.write(), new, {"version": f"1.{versions}"}, previous=previous)
        except TwinshotError as error:
            assert "the source now puts it in" in str(error)
            dataset.declared = {}
            continue
        out, versions, rows = new, versions + 1, manifest(new)
        for own, name in dataset.names.items():
            if name in rows.index:
                assert places.setdefault(own, (rows.split[name], rows.number[name])) == (
                    rows.split[name],
                    rows.number[name],
                )
        numbers = [number for _, number in places.values() if number]
        assert len(numbers) == len(set(numbers))
        withheld |= set(rows.query("split != 'train'").target_sha256)
        if "train" in set(rows.split):
            twinshot.export(out, tmp_path / "export")
            assert not withheld & {sha256(path) for path in (tmp_path / "export").rglob("*") if path.is_file()}
        for _ in range(rng.randint(1, 3)):
            dataset.change()


def test_a_scene_is_known_again_after_versions_without_it_though_it_was_shot_again(source, release, tmp_path):
    name = first_in(release, "test")
    remove(source, name)
    build(write_pairs(source, [6, 7]), release)
    build(source, tmp_path / "v3", previous=release)
    write_pair(source, "again", warped(scene(int(name)), translation(25, 10)))
    assert "again" in build(source, tmp_path / "v3").pairs["test"]
    assert manifest(tmp_path / "v3").number["again"] == "2003"


def test_a_new_view_follows_a_scene_whose_released_pair_is_damaged(source, release):
    name = first_in(release, "val")
    (source / f"{name}_hazy.png").write_bytes(b"cut")
    write_pair(source, "view", warped(scene(int(name)), translation(25, 10)))
    assert "view" in build(source, release).pairs["val"]


def test_a_converted_pair_keeps_its_number(source, release):
    name = first_in(release, "test")
    for path in source.glob(f"{name}_*"):
        cv2.imwrite(str(path.with_suffix(".jpg")), cv2.imread(str(path)))
        path.unlink()
    build(write_pairs(source, range(6, 10)), release)
    assert manifest(release).number[name] == "2001"


def test_previous_does_not_hide_the_later_release_in_out(source, release, tmp_path):
    build(write_pairs(source, range(6, 16)), out := tmp_path / "next", previous=release)
    before = manifest(out).split
    build(write_pairs(source, range(16, 19)), out, {"split.seed": 5}, previous=release)
    assert manifest(out).split[before.index].equals(before)


def test_two_histories_that_disagree_stop_the_build(source, release, tmp_path):
    build(source, out := tmp_path / "other", {"split.seed": 1})
    assert not manifest(out).split.sort_index().equals(manifest(release).split.sort_index())
    with pytest.raises(TwinshotError, match="Build into a new folder, with --previous"):
        build(source, out, previous=release)


@pytest.mark.parametrize(
    "options", [{"phase": "development"}, {"phase": "test"}, {"phase": "final", "format": "basicsr"}]
)
def test_an_export_without_the_test_targets_is_refused_as_previous(source, release, tmp_path, options):
    twinshot.export(release, tmp_path / "public", **options)
    with pytest.raises(TwinshotError, match="the release that it was exported from"):
        build(source, tmp_path / "v2", previous=tmp_path / "public")


def test_a_final_export_carries_the_history(source, release, tmp_path):
    name = first_in(release, "test")
    remove(source, name)
    build(write_pairs(source, [6]), release)
    twinshot.export(release, tmp_path / "public", phase="final")
    assert name in build(write_pairs(source, [int(name)]), tmp_path / "v3", previous=tmp_path / "public").pairs["test"]


def test_each_remedy_for_a_conflicting_declaration_works_and_is_recorded(source, release, tmp_path, cli):
    name = first_in(release, "train")
    (source / "test").mkdir()
    for path in source.glob(f"{name}_*"):
        path.rename(source / "test" / path.name)
    before = snapshot(release / "manifests")
    message = cli("build", source, release, "--no-baseline", status=1).stderr
    assert f"decide OUT move {name} --split test" in message and snapshot(release / "manifests") == before
    copy = shutil.copytree(release, tmp_path / "copy")
    cli("decide", release, "move", name, "--split", "test", "--why", "It is hard.")
    for out, resplit in ((release, False), (copy, True)):
        result = build(source, out, resplit=resplit)
        assert name in result.pairs["test"] and f"{name} moved from train to test" in " ".join(result.remarks)
        build(source, out, {"version": "1.1"})
        assert f"In version 1.0, {name} moved from train to test" in (out / "README.md").read_text()
        assert ((name,), "train", "test") in [(m.ids, m.old, m.new) for m in twinshot.open_release(out).moves]


def test_a_declared_leak_stays_settled_while_its_test_pair_is_damaged(source, tmp_path):
    write_pair(source, "06", warped(scene(5), translation(30, 0)))
    splits = ["train", "train", "train", "val", "test", "train"]
    (table := source / "t.csv").write_text(
        "input,target,split\n" + "".join(f"0{n}_hazy.png,0{n}_GT.png,{split}\n" for n, split in enumerate(splits, 1))
    )
    build(table, tmp_path / "out")
    (source / "05_hazy.png").write_bytes(b"cut")
    assert "06" not in build(table, tmp_path / "out").pairs["train"]


def test_new_pairs_get_new_numbers_and_no_second_input_is_offered():
    def pairs(*rows):
        return [Pair(name, None, None, scene, "", "test") for name, scene in rows]

    first = number_pairs(pairs(("b", "1"), ("c", "2")))
    later = number_pairs(pairs(("a", "1"), ("b", "1"), ("0", "3")), {"b": first["b"]}, {"2001", "2002"})
    assert later == {"b": ("2001", True), "0": ("2003", True), "a": ("2004", False)}


def test_an_id_that_is_an_entrants_number_gets_another_name_in_exports(source, release, tmp_path):
    write_pair(source, "1001", scene(9))
    build(source, release)
    twinshot.export(release, tmp_path / "out", format="nh-haze", phase="validation")
    rows = manifest(release)
    assert rows.split["1001"] == "train"
    assert sha256(tmp_path / "out/1001_hazy.png") == rows.input_sha256[first_in(release, "val")]
    assert sha256(tmp_path / "out/1001-train_hazy.png") == rows.input_sha256["1001"]


def test_a_release_of_format_1_gets_its_history_and_numbers_from_its_manifests(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/data/release-format-1.zip") as archive:
        archive.extractall(old := tmp_path / "old")
    opened, source = twinshot.open_release(old), tmp_path / "source"
    for pair in opened.pairs:
        write_png(source / f"x{pair.id}_hazy.png", read_image(pair.input))
        write_png(source / f"x{pair.id}_GT.png", read_image(pair.target))
    build(write_pairs(source, [1, 2]), old, {"split.seed": 9})
    rows = manifest(old)
    assert [(rows.split[f"x{p.id}"], rows.number[f"x{p.id}"]) for p in opened.pairs] == [
        (pair.split, pair.number) for pair in opened.pairs
    ]
    assert twinshot.open_release(old).simulated and list(old.glob(".twinshot/kept/*/baseline/*.safetensors"))


@pytest.fixture(scope="module")
def _panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    for seed in range(1, 5):
        write_png(folder / f"clean/{seed}.png", encoded(scene(seed, (240, 180))))
    twinshot.simulate([folder / "clean"], folder / "sim", through="toled")
    build(folder / "sim", folder / "v1", {"licence": "CC-BY-4.0", "version": "1.10", "split.seed": 4})
    return folder


@pytest.mark.parametrize("route", ["again", "table", "table elsewhere", "previous", "release", "saved", "export"])
def test_the_recipe_survives_every_route(_panel, tmp_path, route):
    folder = shutil.copytree(_panel, tmp_path / "panel")
    first, table, out = twinshot.open_release(folder / "v1"), folder / "v1/.twinshot/pairs.csv", folder / "v2"
    twinshot.find_pairs(first.folder, folder / "saved.csv")
    twinshot.export(first.folder, folder / "shared", format="nh-haze", phase="final")
    source, out, previous = {
        "again": (folder / "sim", first.folder, None),
        "table": (table, first.folder, None),
        "table elsewhere": (table, out, None),
        "previous": (folder / "sim", out, first.folder),
        "release": (first.folder, out, None),
        "saved": (folder / "saved.csv", out, None),
        "export": (folder / "shared", out, None),
    }[route]
    result = build(source, out, previous=previous)
    second = twinshot.open_release(out)
    assert (second.recipe, second.simulated) == (first.recipe, True)
    assert (second.version, second.encoding, second.recipe.image.bits) == ("1.10", "linear", 16)
    assert read_image(second.pairs[0].target).dtype == np.uint16 and "recipe differs" not in str(result.remarks)


def test_a_change_is_said_and_the_other_keys_stay(source, release, tmp_path):
    build(source, release, {"licence": "MIT", "image.bits": 16, "image.size": "200x150"})
    (tmp_path / "r.toml").write_text("version = 1.10")
    said = build(source, release, recipe=tmp_path / "r.toml").remarks
    assert any(remark.endswith('version from "1.0" to "1.10".') for remark in said)
    assert twinshot.open_release(release).recipe.image.size == (200, 150)
    assert "image.size from [200, 150] to unset" in str(build(source, release, {"image.size": ""}).remarks)
    assert "image.bits from 16 to 8" in str(build(source, release, recipe="haze").remarks)
    assert (twinshot.open_release(release).licence, twinshot.open_release(release).version) == ("MIT", "1.10")
    with pytest.raises(TwinshotError, match="Give it as text"):
        build(source, release, {"version": 1.10})


def test_a_calibration_file_is_found_again_or_asked_for(source, release, tmp_path):
    values = tmp_path / "chart.csv"
    values.write_text("L,a,b\n" + "".join(",".join(map(str, lab)) + "\n" for lab in published("classic").lab))
    build(source, release, {"chart.values": str(values)})
    build(source, release, {"version": "2"})
    assert twinshot.open_release(release).recipe.chart.values == "chart.csv"
    shutil.rmtree(release / ".twinshot")
    with pytest.raises(TwinshotError, match="made with the calibration file chart"):
        build(source, release)


def test_no_baseline_on_an_update_keeps_the_weights(source, release):
    build(source, release, {"baseline.steps": 3}, baseline=True)
    weights = (release / "baseline/weights.safetensors").read_bytes()
    remark = build(write_pairs(source, [6]), release).remarks[-1]
    assert (release / ".twinshot/kept/1/baseline/weights.safetensors").read_bytes() == weights
    assert str(release / ".twinshot/kept/1/baseline") in remark


def test_moved_originals_are_named_as_the_cause(source, tmp_path):
    build(source, out := tmp_path / "out")
    source.rename(tmp_path / "elsewhere")
    with pytest.raises(TwinshotError, match="If they have moved") as error:
        build(out / ".twinshot/pairs.csv", out)
    assert "delete" not in str(error.value).lower()
    assert sum(map(len, build(tmp_path / "elsewhere", out).pairs.values())) == 5


def test_a_new_version_holds_its_changelog(source, release, tmp_path):
    build(write_pairs(source, [6]), release, {"version": "1.1"})
    build(write_pairs(source, [7]), release)
    remove(source, "07")
    build(source, tmp_path / "v2", {"version": "2.0"}, previous=release)
    newer, older = (tmp_path / "v2/CHANGELOG.md").read_text().split("## From")[1:]
    assert "1.1 to v2 2.0" in newer and "Removed from train (1): 07" in newer
    assert "1.0 to release 1.1" in older and "(2): 06, 07" in older


@pytest.mark.parametrize("asked", [False, True])
def test_sites_and_notes_are_released_only_if_asked_for(source, tmp_path, asked):
    rows = "".join(f"0{n}_hazy.png,0{n}_GT.png,Secret {n // 2},Secret {n // 2},Secret note,{n}\n" for n in range(1, 6))
    (source / "t.csv").write_text("input,target,scene,log_site,log_notes,log_wind_kmh\n" + rows)
    build(source / "t.csv", tmp_path / "out", {"privacy.log_text": asked})
    twinshot.export(tmp_path / "out", tmp_path / "shared", phase="final")
    for folder in (tmp_path / "out", tmp_path / "shared"):
        files = [data for name, data in snapshot(folder).items() if not name.startswith(".twinshot")]
        assert any(b"secret" in data.lower() for data in files) == asked
        rows = manifest(folder)
        assert rows.scene["02"] == rows.scene["03"] != rows.scene["04"] and rows.log_wind_kmh["03"] == "3"


def test_a_size_enlarges_only_if_asked(source, release):
    assert "were not enlarged" in str(build(source, release, {"image.size": "800x400"}).remarks)
    assert {pair.size for pair in twinshot.open_release(release).pairs} == {(400, 200)}
    build(source, release, {"image.enlarge": True})
    assert {pair.size for pair in twinshot.open_release(release).pairs} == {(800, 400)}


def test_an_edited_report_or_a_users_mask_stops_an_audit(source, tmp_path):
    twinshot.qa(source, out := tmp_path / "audit")
    (out / "notes.txt").write_text("mine")
    twinshot.qa(source, out)
    for name in ("masks/mine.png", "report.html"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
        with pytest.raises(TwinshotError, match=name):
            twinshot.qa(source, out)
        assert (out / name).read_text() == (out / "notes.txt").read_text() == "mine"


def test_tables_become_dataframes(source, release):
    (source / "09_hazy.png").write_bytes((source / "01_hazy.png").read_bytes())
    for result in (build(source, release), build(source, release)):
        assert result.findings.to_dataframe().query("check == 'unpaired'").files.item() == ("09_hazy.png",)
    table = twinshot.open_release(release).to_dataframe().set_index("id")
    assert (table.width["01"], table.split.value_counts()["train"]) == (400, 3) and table.psnr_db.dtype == float
    assert json.loads((release / "release.json").read_text())["left_out"][0]["name"] == "09_hazy.png"


def test_an_export_of_format_1_is_known_by_its_card(_panel, tmp_path):
    twinshot.export(_panel / "v1", old := tmp_path / "old", format="nh-haze", phase="final")
    index = json.loads((old / "export.json").read_text())
    kept = ("name", "version", "licence", "simulated", "layout", "phase", "organisers_only", "pairs")
    (old / "export.json").write_text(json.dumps({"format": 1} | {key: index[key] for key in kept}))
    (old / "README.md").write_text("Pairs of a degraded input (panel) and a clean target, as 16-bit linear RGB.")
    recipe = twinshot.find_pairs(old).recipe
    assert (recipe.degradation, recipe.source.encoding, recipe.image.bits) == ("panel", "linear", 16)
