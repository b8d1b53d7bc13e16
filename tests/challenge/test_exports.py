"""Each export in its real reader, and what a phase withholds."""

import hashlib
import io
import json
import shutil
import subprocess
import zipfile
from datetime import date

import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import loadmat

import twinshot
from twinshot.core.files import sha256
from twinshot.core.images import read_image
from twinshot.dataset.exports.plan import portable_names
from twinshot.dataset.release.contents import files_in, format_checksums, sealed

from support import REPOSITORY, manifest, snapshot

PUBLIC = ["folders", "nh-haze", "udc", "basicsr", "huggingface"]


def listed(export):
    return json.loads((export / "export.json").read_text())["pairs"]


def resealed(release):
    checksums = {name: sha256(release / name) for name in sealed(files_in(release))}
    (release / "SHA256SUMS").write_text(format_checksums(checksums))


@pytest.mark.parametrize("layout", PUBLIC)
@pytest.mark.parametrize(
    ("phase", "inputs", "targets"),
    [("development", 4, 4), ("validation", 6, 4), ("test", 10, 6), ("final", 10, 10)],
)
def test_a_phase_holds_its_pictures_and_no_trace_of_others(haze, tmp_path, layout, phase, inputs, targets):
    twinshot.export(haze, out := tmp_path / "out", format=layout, phase=phase)
    rows, pairs = manifest(haze), listed(out)
    assert len(pairs) == inputs
    for role, count in (("input", inputs), ("target", targets)):
        found = [read_image(out / pair[role]).tobytes() for pair in pairs if pair[role]]
        assert sorted(found) == sorted(read_image(haze / name).tobytes() for name in rows[role][:count])
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=out, check=True)

    everything = b"".join(name.encode() + content for name, content in snapshot(out).items())
    assert (b"secret" in everything) == (phase == "final")
    assert (b"original" in everything) == (phase == "final" and layout == "folders")
    assert str(haze.parent).encode() not in everything
    for _, row in rows[targets:].iterrows():
        traces = [row.target_sha256.encode(), row.target_source_sha256.encode(), row.psnr_db.encode()]
        traces.append((haze / row.target).read_bytes())
        assert not [trace for trace in traces if trace in everything]
    masks = {path.stem for path in out.glob("**/masks/chart/*")}
    assert masks == ({"01", "secret-t1"} if phase == "final" else {"01"})
    assert (out / "qa").exists() == (phase == "final" and layout == "folders")


def test_only_what_is_known_to_be_safe_is_taken(haze, tmp_path):
    release = shutil.copytree(haze, tmp_path / "release")
    for path in (release / "manifests").iterdir():
        header, *rows = path.read_text().splitlines()
        path.write_text("\n".join([f"{header},notes", *(f"{row},private" for row in rows)]))
    description = json.loads((release / "release.json").read_text())
    (release / "release.json").write_text(json.dumps(description | {"site": "private"}))
    (release / "field-log.txt").write_text("private")
    (release / "calibration").mkdir()
    (release / "calibration/panel.json").write_text("{}")
    resealed(release)
    for phase in ("test", "final"):
        twinshot.export(release, tmp_path / phase, phase=phase)
        assert not [name for name, content in snapshot(tmp_path / phase).items() if b"private" in content]
        assert (tmp_path / phase / "calibration/panel.json").exists()


def test_a_training_picture_that_is_a_withheld_target_is_refused(haze, tmp_path):
    release, rows = shutil.copytree(haze, tmp_path / "release"), manifest(haze)
    shutil.copy(release / rows.target["secret-t2"], release / rows.target["01"])
    path = release / "manifests/train.csv"
    path.write_text(path.read_text().replace(rows.target_sha256["01"], rows.target_sha256["secret-t2"]))
    resealed(release)
    with pytest.raises(twinshot.TwinshotError, match="secret-t2 would be given away"):
        twinshot.export(release, tmp_path / "out")


@pytest.mark.parametrize("name", ["train/input/01.png", "manifests/test.csv"])
def test_a_changed_release_is_refused(haze, tmp_path, cli, name):
    release = shutil.copytree(haze, tmp_path / "release")
    (release / name).write_bytes((release / name).read_bytes() + b"\n")
    assert f"{name} is missing, or has changed" in cli("export", release, tmp_path / "out", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["release"]


def test_a_withheld_scene_has_one_input_in_one_track(panels, tmp_path):
    rows = manifest(panels)

    def withheld(name, **options):
        twinshot.export(panels, tmp_path / name, phase="test", **options)
        digests = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (tmp_path / name).glob("test/input/*")]
        return rows[rows.input_sha256.isin(digests)]

    both = withheld("both")
    assert (len(both), both.scene.nunique(), both.track.value_counts().tolist()) == (4, 4, [2, 2])
    assert sorted([*withheld("t", track="toled").index, *withheld("p", track="poled").index]) == sorted(both.index)
    assert len(withheld("all", all_inputs=True)) == 8
    assert len(list(tmp_path.glob("both/val/input/*"))) == 4


def test_the_folders_export_is_a_release(haze, tmp_path):
    twinshot.export(haze, out := tmp_path / "out", phase="test")
    assert twinshot.verify(out).ok
    assert [pair.id for pair in twinshot.find_pairs(out).pairs if pair.split != "train"] == ["1001", "1002"]
    assert manifest(out).loc["2001", ["input", "target", "scene"]].tolist() == ["test/input/2001.png", "", "2001"]
    assert twinshot.score(out / "val/input", out).mean == twinshot.score(haze / "val/input", haze).mean


def test_the_nh_haze_export_pairs_up_again(haze, tmp_path):
    twinshot.export(haze, out := tmp_path / "out", format="nh-haze", phase="final")
    assert (out / "01_hazy.png").read_bytes() == (haze / "train/input/01.png").read_bytes()
    assert len(twinshot.find_pairs(out).pairs) == len(twinshot.find_pairs(out / "pairs.csv").pairs) == 10


def test_udc_comes_out_as_it_went_in(panels, tmp_path):
    result = twinshot.export(panels, out := tmp_path / "out", format="udc", phase="final")
    assert any("rounded from 16-bit linear to 8-bit linear" in remark for remark in result.remarks)
    originals = [path for path in (panels.parent / "udc").rglob("*") if path.is_file()]
    assert len(originals) == 16
    for path in originals:
        copy = out / path.relative_to(panels.parent / "udc")
        if path.suffix == ".mat":
            variable = path.stem.partition("_")[2]
            np.testing.assert_array_equal(loadmat(copy)[variable], loadmat(path)[variable], strict=True)
        else:
            np.testing.assert_array_equal(Image.open(copy), Image.open(path))


def test_basicsr_folders_meta_info_and_lmdb(haze, tmp_path):
    twinshot.export(haze, png := tmp_path / "png", format="basicsr")
    twinshot.export(haze, out := tmp_path / "out", format="basicsr", storage="lmdb")
    for side, role in (("lq", "input"), ("gt", "target")):
        lines = (out / f"train/{side}.lmdb/meta_info.txt").read_text().splitlines()
        assert lines[0] == "01.png (224,320,3) 1"
        assert [line + " 1" for line in (png / "train/meta_info.txt").read_text().splitlines()] == lines
        keys = [line.split(".")[0] for line in lines]
        assert sorted(keys) == sorted(path.stem for path in (png / "train" / side).iterdir())
        with lmdb.open(str(out / f"train/{side}.lmdb"), readonly=True) as database, database.begin() as reading:
            stored = [np.asarray(Image.open(io.BytesIO(reading.get(key.encode("ascii"))))) for key in keys]
        expected = [read_image(haze / name) for name in manifest(haze)[role][:4]]
        np.testing.assert_array_equal(stored, expected)
    with pytest.raises(twinshot.TwinshotError, match="made with --storage png"):
        twinshot.find_pairs(out)
    for storage, names in (("png", ["lq", "meta_info.txt"]), ("lmdb", ["lq.lmdb"])):
        twinshot.export(haze, out, format="basicsr", phase="validation", storage=storage)
        assert sorted(path.name for path in (out / "val").iterdir()) == names
        assert twinshot.verify(out).ok


@given(st.lists(st.text(max_size=6) | st.sampled_from(["a", "A", "a.b", "a_b", "a-2", "nul"]), unique=True))
def test_portable_names_are_distinct_and_plain(names):
    found = portable_names(names)
    assert len({name.lower() for name in found.values()}) == len(names)
    assert all(name.isascii() and name.replace("-", "a").replace("_", "a").isalnum() for name in found.values())


@pytest.mark.filterwarnings("ignore")
def test_hugging_face_loads_it(haze, tmp_path, monkeypatch):
    import datasets
    from huggingface_hub import DatasetCard

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    twinshot.export(haze, out := tmp_path / "out", format="huggingface", phase="test")
    pairs = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    assert pairs.num_rows == {"train": 4, "validation": 2}
    assert list(pairs["train"]["id"]) == ["01", "2020-01-01", "c.v2 é", "train-station"]
    for role in ("input", "target"):
        np.testing.assert_array_equal(pairs["train"][2][role], read_image(haze / f"train/{role}/c.v2 é.png"))
    inputs = datasets.load_dataset(str(out), "inputs", cache_dir=str(tmp_path / "cache"))
    assert inputs.column_names == {"test": ["input", "id", "scene", "track"]}
    np.testing.assert_array_equal(inputs["test"][0]["input"], read_image(haze / "test/input/secret-t1.png"))
    card = DatasetCard.load(out / "README.md")
    assert (card.data.license, card.data.pretty_name) == ("cc-by-4.0", "Haze & <b>co</b>")
    assert r"# Haze \& \<b\>co\</b\>" in card.text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("layout", PUBLIC)
def test_mlcroissant_loads_it(haze, tmp_path, layout):
    import mlcroissant

    stated = {"creator": "A lab", "url": "https://example.org/haze", "published": date(2026, 5, 1)}
    result = twinshot.export(haze, out := tmp_path / "out", format=layout, phase="test", **stated)
    assert not result.remarks
    dataset = mlcroissant.Dataset(out / "croissant.json")
    assert dataset.metadata.date_published.year == 2026
    pairs = [{key: value.decode() for key, value in record.items()} for record in dataset.records("pairs")]
    assert [(pair["pairs/id"], pair["pairs/target"]) for pair in pairs] == [
        (row["id"], row["target"]) for row in listed(out)
    ]
    pictures = {record["pictures/path"].decode(): record["pictures/image"] for record in dataset.records("pictures")}
    assert pictures.keys() == {
        row[role] for row in listed(out) for role in ("input", "target") if row[role].endswith(".png")
    }
    np.testing.assert_array_equal(pictures[pairs[0]["pairs/target"]], read_image(haze / "train/target/01.png"))


@pytest.mark.parametrize("layout", [*PUBLIC, "codabench"])
def test_a_zip_is_the_folder_and_the_same_each_time(haze, tmp_path, cli, monkeypatch, layout):
    cli("export", haze, tmp_path / "a", "--format", layout, "--phase", "test", "--zip")
    monkeypatch.setattr("time.time", lambda: 2e9)
    monkeypatch.setattr("time.asctime", lambda: "later")
    for name in ("b.zip", "b.zip", "folder"):
        cli("export", haze, tmp_path / name, "--format", layout, "--phase", "test")
    assert (tmp_path / "a.zip").read_bytes() == (tmp_path / "b.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == snapshot(tmp_path / "folder")


def test_a_release_of_format_1_is_exported_under_the_numbers_that_submissions_have(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/data/release-format-1.zip", old := tmp_path / "old")
    twinshot.export(old, out := tmp_path / "out", phase="test")
    assert [pair["id"] for pair in listed(out)] == ["DSC00003", "1001", "2001"]
    assert "Simulated data" in (out / "README.md").read_text()
    scores = twinshot.score(out / "test/input", old)
    assert (scores.images[0].id, scores.simulated) == ("DSC00005", True)
    assert scores.mean == pytest.approx({"psnr": 13.720526, "ssim": 0.580209}, abs=2e-6)


def test_a_number_is_never_an_id(haze, tmp_path):
    release = shutil.copytree(haze, tmp_path / "release")
    path = release / "manifests/train.csv"
    path.write_text(path.read_text().replace("\ntrain-station,", "\n02001,"))
    resealed(release)
    twinshot.export(release, tmp_path / "out", phase="test")
    assert {"02001-train", "2001", "2004"} <= {pair["id"] for pair in listed(tmp_path / "out")}
