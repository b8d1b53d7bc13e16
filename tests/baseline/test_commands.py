import json
import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import twinshot
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png

from support import encoded, make_card, manifest, needs_shared, scene, snapshot, write_pair

OWN_MODELS = """
from torch import nn
def tiny(): return nn.Conv2d(3, 3, 3, padding=1)
def halving(): return nn.Conv2d(3, 3, 2, 2)
def grey(): return nn.Conv2d(1, 1, 1)
def nothing(): pass
"""


@pytest.fixture
def own_models(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(OWN_MODELS)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("own_models", None)


def test_a_release_restores_with_its_own_weights(source, tmp_path, cli):
    cli("build", source, out := tmp_path / "out", "--set", "baseline.steps=40")
    row = manifest(out).query("split == 'test'").iloc[0]
    cli("baseline", "restore", out, out / row.input, "--out", tmp_path / "restored")
    recorded = json.loads((out / "baseline/scores.json").read_text())["tracks"][0]["means"]["test"]["baseline"]["psnr"]
    restored = read_image(tmp_path / f"restored/{row.name}.png")
    assert psnr(restored, read_image(out / row.target)) == pytest.approx(recorded, abs=0.01)
    assert sorted(snapshot(out / "baseline")) == ["scores.json", "weights.safetensors"]
    assert f"| test | baseline | {recorded:.2f} |" in (out / "README.md").read_text()
    assert twinshot.verify(out).ok


def test_a_failed_verdict_is_recorded_and_fails_the_command(source, tmp_path, cli):
    assert "Verdict: failed" in cli("build", source, tmp_path / "out", "--set", "baseline.steps=1", status=1).stdout
    assert json.loads((tmp_path / "out/release.json").read_text())["verdict"] == "failed"


def test_training_keeps_the_sources_split_and_leaves_nothing_out(source, tmp_path, cli):
    splits = ["train", "train", "val", "val", "test"]
    rows = [f"<i>{n}</i>,0{n}_GT.png,0{n}_GT.png,{split}" for n, split in enumerate(splits, 1)]
    (table := source / "same.csv").write_text("\n".join(["scene,input,target,split", *rows]))
    said = json.loads(cli("baseline", "train", table, out := tmp_path / "out", "--steps", 2, "--json", status=1).stdout)
    assert said == json.loads((out / "scores.json").read_text())
    (track,) = said["tracks"]
    assert (said["verdict"], track["trained_on"]) == ("failed", 2)
    assert [pair["split"] for pair in track["pairs"]] == splits[2:]
    assert "Failed." in (out / "report.html").read_text()


def test_each_track_has_its_own_weights_and_shares_the_split(tmp_path, cli):
    for seed in range(5):
        write_png(tmp_path / f"clean/{seed}.png", encoded(scene(seed, (128, 96))))
    twinshot.simulate(tmp_path / "clean", pairs := tmp_path / "pairs")
    out = tmp_path / "out"
    assert "simulated data" in cli("baseline", "train", pairs, out, "--steps", 5).stdout
    tracks = json.loads((out / "scores.json").read_text())["tracks"]
    assert len({tuple((pair["scene"], pair["split"]) for pair in track["pairs"]) for track in tracks}) == 1
    restoring = "baseline", "restore", out, pairs / "toled/0.png", "--out", tmp_path / "restored"
    assert "'poled', 'toled'" in cli(*restoring, status=1).stderr
    cli(*restoring, "--track", "toled")
    wanted = twinshot.restore(out / tracks[1]["weights"], pairs / "toled/0.png")
    assert np.array_equal(read_image(tmp_path / "restored/0.png"), wanted)
    assert wanted.dtype == np.uint16


@needs_shared
def test_a_memory_card_is_a_source(tmp_path):
    make_card(tmp_path / "card", "--small", "--scenes", 3)
    scores = twinshot.train_baseline(tmp_path / "card", tmp_path / "out", model="wiener")
    assert scores.tracks[0].means["val"]["unprocessed"].structure > 0.5
    assert not list((tmp_path / "out").rglob("*.png"))


@pytest.mark.usefixtures("own_models")
def test_a_users_model_trains_and_its_file_alone_runs_no_code(source, cli):
    cli("baseline", "train", source, "out", "--model", "own_models:tiny", "--steps", 2, status=1)
    del sys.modules["own_models"]
    restoring = "baseline", "restore", "out", source / "01_hazy.png", "--out", "restored"
    assert "name it again with --model" in cli(*restoring, status=1).stderr
    assert "own_models" not in sys.modules
    assert "does not fit" in cli(*restoring, "--model", "own_models:halving", status=1).stderr
    cli(*restoring, "--model", "own_models:tiny")


@pytest.mark.usefixtures("own_models")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model resnet", "Choose from reference, pretrained, dcp"),
        ("--model absent:tiny", "could not be imported"),
        ("--model own_models:huge", "has no function or class huge"),
        ("--model own_models:nothing", "must return a torch.nn.Module"),
        ("--model own_models:halving", "gave (4, 3, 64, 64)"),
        ("--model own_models:grey", "failed on (4, 3, 128, 128)"),
        ("--device abacus", "finds no device"),
        ("--seconds nan", "finite time"),
        ("--start-from absent.safetensors", "missing or damaged"),
    ],
)
def test_wrong_options_are_explained(source, cli, options, message):
    assert message in cli("baseline", "train", source, "out", *options.split(), status=1).stderr


def test_training_can_start_from_earlier_weights(source, tmp_path):
    def run(out, **options):
        layer = twinshot.train_baseline(source, tmp_path / out, model=lambda: torch.nn.Conv2d(3, 3, 1), **options)
        return layer.tracks[0].means["val"]["baseline"].psnr

    assert (
        run("second", steps=1, seed=1) < run("first", steps=150) <= run("third", steps=9, start_from=tmp_path / "first")
    )


def test_a_faulty_pair_is_named_before_training(source, tmp_path):
    write_png(source / "03_hazy.png", encoded(scene(3, (128, 96))))
    with pytest.raises(twinshot.TwinshotError, match=r"03_hazy\.png is 128×96"):
        twinshot.train_baseline(source, tmp_path / "out", steps=10**9)


def test_training_overwrites_nothing_of_anyone_elses(source, release, cli):
    before = snapshot(source), snapshot(release)
    for out in (source, source / "01_GT.png", release, release / "baseline"):
        assert "give a " in cli("baseline", "train", source, out, status=1).stderr.lower()
    assert (snapshot(source), snapshot(release)) == before
    cli("baseline", "train", source, source / "out", "--steps", 1, "--seconds", 1, status=2)


def test_patches_of_a_release_are_aligned(release):
    rows = manifest(release).query("split == 'train'")
    for row in rows.itertuples():
        Image.fromarray(255 - np.asarray(Image.open(release / row.target))).save(release / row.input)
    patches = twinshot.PairPatches(release, size=48, per_pair=4, cache_mb=1)
    degraded, target = next(iter(DataLoader(patches, batch_size=len(patches))))
    assert degraded.shape == (4 * len(rows), 3, 48, 48)
    torch.testing.assert_close(degraded, 1 - target)
    assert len(target.unique(dim=0)) == len(target)

    whole = twinshot.PairPatches(release, size=None)
    wanted = np.asarray(Image.open(release / rows.loc[whole.ids[-1]].target)) / 255
    assert np.allclose(list(whole)[-1][1].permute(1, 2, 0).numpy(), wanted)


def test_patches_that_cannot_be_had_are_explained(release):
    with pytest.raises(twinshot.TwinshotError, match="Choose from test, train, val"):
        twinshot.PairPatches(release, "validation")
    with pytest.raises(twinshot.TwinshotError, match="smaller `size`"):
        twinshot.PairPatches(release, size=1000)[0]
    shutil.rmtree(release / "test/target")
    with pytest.raises(twinshot.TwinshotError, match="cannot be read"):
        twinshot.PairPatches(release, "test")[0]


def test_training_groups_copies_views_and_names_as_a_build_does(source, tmp_path):
    for role in ("GT", "hazy"):
        shutil.copy(source / f"01_{role}.png", source / f"11_{role}.png")
        write_png(source / f"12_{role}.png", read_image(source / f"02_{role}.png")[:, 40:])
    names = {"01": "", "11": "", "02": "", "12": "", "03": "Park", "04": "park", "05": ""}
    rows = [f"{name}_hazy.png,{name}_GT.png,{given}" for name, given in names.items()]
    (table := source / "pairs.csv").write_text("\n".join(["input,target,scene", *rows]))
    changes = {"split.sizes": (1, 3, 3)}
    scores = twinshot.train_baseline(table, tmp_path / "out", model="dcp", changes=changes)
    held_out = scores.to_dataframe().drop_duplicates("id").set_index("id")
    for one, other in (("01", "11"), ("02", "12"), ("03", "04")):
        assert held_out.scene.get(one) == held_out.scene.get(other)
        assert held_out.split.get(one) == held_out.split.get(other)
    assert len(held_out) >= 4
    assert not any("leak" in remark for remark in scores.remarks)


@pytest.fixture
def dark(tmp_path):
    """Pairs that even Wiener deconvolution restores."""
    for seed in (1, 2, 3):
        write_pair(tmp_path / "dark", f"0{seed}", scene(seed), scene(seed) / 4)
    return tmp_path / "dark"


def test_a_declared_split_that_leaks_is_a_remark_and_nothing_more(dark, tmp_path, cli):
    for role in ("GT", "hazy"):
        write_png(dark / f"11_{role}.png", read_image(dark / f"01_{role}.png")[:, 40:])
    splits = {"01": "train", "02": "train", "03": "train", "11": "val"}
    rows = [f"{name}_hazy.png,{name}_GT.png,{split}" for name, split in splits.items()]
    (table := dark / "pairs.csv").write_text("\n".join(["input,target,split", *rows]))
    said = cli("baseline", "train", table, out := tmp_path / "out", "--model", "wiener").stdout
    stored = json.loads((out / "scores.json").read_text())
    assert (stored["verdict"], stored["tracks"][0]["trained_on"]) == ("passed", 3)
    for text in (said, (out / "report.html").read_text(), " ".join(stored["remarks"])):
        assert "01 in train; 11 in val" in text


def test_a_second_training_keeps_the_users_files_and_edits(dark, tmp_path, cli):
    training = "baseline", "train", dark, (out := tmp_path / "out"), "--model", "wiener", "--json"
    cli(*training)
    shutil.copy(out / "weights.safetensors", out / "weights-best.safetensors")
    cli(*training)
    assert (out / "weights-best.safetensors").is_file()
    (out / "report.html").write_text("My notes")
    assert "report.html" in cli(*training, status=1).stderr
    assert (out / "report.html").read_text() == "My notes"


def test_training_reads_patterns_and_twelve_bits(tmp_path):
    for seed in range(3):
        for folder, light in (("a", scene(seed, (128, 96)) / 2), ("b", 2 * scene(seed, (128, 96)))):
            write_png(tmp_path / f"pairs/{folder}/{seed}.png", encoded(light, 16) >> 4)
    options = {"model": "wiener", "input": "a/{id}.png", "target": "b/{id}.png"}
    with pytest.raises(twinshot.TwinshotError, match=r"source\.bits=12"):
        twinshot.train_baseline(tmp_path / "pairs", tmp_path / "out", **options)
    scores = twinshot.train_baseline(tmp_path / "pairs", tmp_path / "out", changes={"source.bits": 12}, **options)
    pair = scores.tracks[0].pairs[0]
    target = read_image(tmp_path / f"pairs/b/{pair.id}.png", 12)
    restored = twinshot.restore(tmp_path / "out", tmp_path / f"pairs/a/{pair.id}.png", source_bits=12)
    assert psnr(restored, target) == pytest.approx(pair.methods["baseline"].psnr)
    assert pair.methods["unprocessed"].psnr < 20


def test_a_redacted_region_is_unscored_in_a_release_and_its_export(source, tmp_path):
    twinshot.build(source, out := tmp_path / "out", baseline=False)
    name = manifest(out).query("split == 'val'").index[0]
    twinshot.decide(out, "redact", name, box=(50, 50, 200, 150), why="A face")
    twinshot.build(source, out, changes={"baseline.steps": 2})
    twinshot.export(out, tmp_path / "export", format="basicsr", phase="final")
    row = manifest(out).loc[name]
    degraded, target, mask = (read_image(out / row[column]) for column in ("input", "target", "redaction_mask"))
    wanted = psnr(degraded, target, mask[..., 0] == 0)
    assert wanted < psnr(degraded, target) - 0.5
    for number, place in enumerate((out, tmp_path / "export")):
        scores = twinshot.train_baseline(place, tmp_path / str(number), model="dcp")
        assert scores.tracks[0].means["val"]["unprocessed"].psnr == pytest.approx(wanted)
    stored = json.loads((out / "baseline/scores.json").read_text())
    assert stored["tracks"][0]["means"]["val"]["unprocessed"]["psnr"] == pytest.approx(wanted)
