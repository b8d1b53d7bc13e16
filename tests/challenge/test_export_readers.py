"""Training from an export: with `PairPatches`, BasicSR and `datasets`, at 16 bits, with masks and with a scale."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
from datetime import date

import cv2
import numpy as np
import pytest
import torch
from scipy.io import loadmat

import twinshot
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.dataset.release.release import read_release

from support import encoded, hazy, manifest, scene, snapshot

FORMS = [
    *((layout, "png") for layout in ("folders", "nh-haze", "udc", "basicsr", "huggingface")),
    ("basicsr", "lmdb"),
    ("huggingface", "parquet"),
]
SPLITS = ("train", "train", "val", "test")
BIBTEX = '@inproceedings{lab2020,\n  author = {M{\\"u}ller, A.},\n  title = {{Haze} at 50\\%},\n  year = 2020\n}'

# BasicSR 1.4.2 imports a module that torchvision has since renamed. Nothing of BasicSR itself is replaced.
BASICSR = """
import importlib, json, logging, os, sys
import numpy as np
from twinshot.core.vision import import_torchvision
import_torchvision()
sys.modules["torchvision.transforms.functional_tensor"] = importlib.import_module("torchvision.transforms.functional")
from basicsr.data import build_dataset
from basicsr.train import train_pipeline
from basicsr.utils.options import parse_options
logging.getLogger("basicsr").setLevel("INFO")
for folder, options, trains in json.loads(sys.argv[1]):
    os.chdir(folder)
    if os.path.exists("paired_16bit_dataset.py") and "paired_16bit_dataset" not in sys.modules:
        sys.path.append(folder)
        import paired_16bit_dataset
    sys.argv[1:] = ["-opt", options]
    datasets = parse_options(folder)[0]["datasets"]
    items = {f"{phase}_{side}": item[side] for phase in datasets for item in [build_dataset(datasets[phase])[0]]
             for side in ("lq", "gt")}
    np.savez(folder + ".npz", **items)
    if trains:
        sys.argv += ["--force_yml", "train:total_iter=1", "datasets:train:num_worker_per_gpu=0", "network_g:num_conv=1",
                     "datasets:train:batch_size_per_gpu=1"]
        train_pipeline(folder + "-run")
"""


def built(folder, pairs, changes):
    rows = ["id,input,target,split"]
    for number, (pair, split) in enumerate(zip(pairs, SPLITS, strict=True), 1):
        for role, pixels in zip("ab", pair, strict=True):
            write_png(folder / f"{number}{role}.png", pixels)
        rows.append(f"p{number},{number}a.png,{number}b.png,{split}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    recipe = twinshot.load_recipe(changes.pop("preset"), changes)
    assert not twinshot.build(folder / "pairs.csv", folder / "release", recipe=recipe, baseline=False).left_out
    return folder / "release"


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """16 bits that all matter, in pictures of several sizes."""
    lights = [scene(seed, (320 + 8 * seed, 224)) for seed in range(1, 5)]
    pairs = [(encoded(hazy(light), 16), encoded(light, 16)) for light in lights]
    return built(tmp_path_factory.mktemp("deep"), pairs, {"preset": "haze", "image.bits": 16})


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    """Super-resolution by 3."""
    targets = [encoded(scene(seed, (330, 240))) for seed in range(1, 5)]
    pairs = [(cv2.resize(target, (110, 80), interpolation=cv2.INTER_AREA), target) for target in targets]
    return built(tmp_path_factory.mktemp("scaled"), pairs, {"preset": "super-resolution"})


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return lambda folder, *config: datasets.load_dataset(str(folder), *config)


@pytest.mark.parametrize(("layout", "storage"), FORMS)
@pytest.mark.parametrize("name", ["haze", "deep", "scaled"])
def test_patches_of_an_export_are_those_of_its_release(request, tmp_path, name, layout, storage):
    release = request.getfixturevalue(name)
    bits = 16 if name == "deep" else 8
    twinshot.export(release, out := tmp_path / "out", format=layout, storage=storage, phase="test", bits=bits)
    assert twinshot.verify(out).ok
    for split, size in (("train", 96), ("val", None)):
        found = []
        for folder in (release, out):
            torch.manual_seed(0)
            found.append(list(twinshot.PairPatches(folder, split, size=size, masks=True)))
        torch.testing.assert_close(*found, rtol=0, atol=0)
    with pytest.raises(twinshot.TwinshotError, match="no pair in test"):
        twinshot.PairPatches(out, "test")


def test_masks_are_cut_and_flipped_with_their_patches(haze, tmp_path):
    release = shutil.copytree(haze, tmp_path / "release")
    mask = read_image(release / "masks/chart/01.png")
    write_png(release / "train/target/01.png", mask)
    torch.manual_seed(0)
    patches = twinshot.PairPatches(release, size=160, per_pair=8, masks=True)
    _, targets, masks = next(iter(torch.utils.data.DataLoader(patches, batch_size=len(patches))))
    assert masks["chart"][:8].any()
    assert torch.equal(masks["chart"][:8], targets[:8, :1] > 0)
    assert not masks["chart"][8:].any()
    assert not masks["redaction"].any()


def test_what_has_no_patches_says_why(haze, tmp_path):
    twinshot.export(haze, tmp_path / "bundle", format="codabench")
    twinshot.export(haze, tmp_path / "a.zip")
    for name, cause in (("bundle", "has no inputs"), ("a.zip", "Unpack")):
        with pytest.raises(twinshot.TwinshotError, match=cause):
            twinshot.PairPatches(tmp_path / name)


@pytest.mark.skipif(not importlib.util.find_spec("basicsr"), reason="BasicSR is not installed")
def test_basicsr_trains_from_the_options_file_and_keeps_16_bits(haze, deep, scaled, tmp_path):
    runs = {
        "plain": (haze, "train.yml", {}),
        "deep": (deep, "train.yml", {}),
        "deep-lmdb": (deep, "train.yml", {"storage": "lmdb", "sub_images": 128}),
        "scaled": (scaled, "x3/train.yml", {"storage": "lmdb", "sub_images": 100}),
    }
    for name, (release, _, options) in runs.items():
        twinshot.export(release, tmp_path / name, format="basicsr", phase="test", **options)
    jobs = [(str(tmp_path / name), file, name in ("deep", "scaled")) for name, (_, file, _) in runs.items()]
    done = subprocess.run([sys.executable, "-c", BASICSR, json.dumps(jobs)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("# psnr:") == 2
    for name, (release, _, _) in runs.items():
        items, pair = (
            np.load(tmp_path / f"{name}.npz"),
            next(p for p in read_release(release).pairs if p.split == "val"),
        )
        for side, path in (("lq", pair.input), ("gt", pair.target)):
            wanted = read_image(path)
            found = (items[f"val_{side}"].transpose(1, 2, 0) * np.iinfo(wanted.dtype).max).round()
            np.testing.assert_array_equal(found, wanted)
    assert (items["train_lq"].shape, items["train_gt"].shape) == ((3, 33, 33), (3, 99, 99))
    assert (read_image(deep / "val/input/p3.png") % 257).any()


def test_sub_images_cover_the_pairs_and_their_masks(haze, tmp_path, cli):
    cli("export", haze, out := tmp_path / "out", "--format", "basicsr", "--sub-images", 200)
    assert len((out / "train_sub/meta_info.txt").read_text().splitlines()) == 4 * 3 * 2
    for place in ("lq", "gt", "masks/chart"):
        whole = read_image(out / f"train/{place}/01.png")
        np.testing.assert_array_equal(read_image(out / f"train_sub/{place}/01_s002.png"), whole[:200, 100:300])
        np.testing.assert_array_equal(read_image(out / f"train_sub/{place}/01_s006.png"), whole[-200:, -200:])
    assert "--format basicsr" in cli("export", haze, out, "--sub-images", 200, status=1).stderr
    assert "Give png" in cli("export", haze, out, "--storage", "lmdb", status=1).stderr


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["deep", "panels"])
def test_datasets_keeps_16_bits_by_the_code_on_the_card(request, tmp_path, load_dataset, name):
    release = request.getfixturevalue(name)
    twinshot.export(release, out := tmp_path / "out", format="huggingface", phase="test")
    code = re.search(r"```python\n(.*?)```", (out / "README.md").read_text(), re.DOTALL)[1]
    exec(code.replace("PATH", str(out)), loaded := {})
    first = read_release(release).pairs[0] if name == "deep" else None
    row = manifest(release).loc[first.id if first else str(loaded["pair"]["id"])]
    for found, path in (("degraded", row.input), ("target", row.target)):
        np.testing.assert_array_equal(loaded[found], read_image(release / path) / 65535)
    assert loaded["pair"]["input"].ndim == (1 if name == "deep" else 3)
    assert "target" not in loaded["inputs"]["test"].column_names
    assert not list(out.rglob("input/*.png"))
    twinshot.export(release, tmp_path / "again", format="huggingface", phase="test")
    assert snapshot(tmp_path / "again") == snapshot(out)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("storage", ["png", "parquet"])
def test_datasets_gets_the_masks(haze, tmp_path, load_dataset, storage):
    twinshot.export(haze, out := tmp_path / "out", format="huggingface", phase="test", storage=storage)
    pairs = load_dataset(out)
    np.testing.assert_array_equal(pairs["train"][0]["chart_mask"], read_image(haze / "masks/chart/01.png")[..., 0])
    np.testing.assert_array_equal(pairs["validation"][0]["chart_mask"], np.zeros((224, 320)))
    assert "chart_mask" not in load_dataset(out, "inputs")["test"].column_names


def test_a_scale_reaches_the_matlab_files_the_index_and_the_card(scaled, tmp_path):
    twinshot.export(scaled, out := tmp_path / "out", format="udc", phase="test")
    assert loadmat(out / "x3_val_display.mat")["val_display"].shape == (1, 80, 110, 3)
    assert loadmat(out / "x3_val_gt.mat")["val_gt"].shape == (1, 240, 330, 3)
    assert {row["scale"] for row in json.loads((out / "export.json").read_text())["pairs"]} == {"3"}
    assert "3 times the size of their inputs" in (out / "README.md").read_text()


@pytest.mark.parametrize("phase", ["development", "validation", "test", "final"])
def test_the_card_shows_what_its_phase_allows(haze, tmp_path, phase):
    twinshot.export(haze, out := tmp_path / "out", format="huggingface", phase=phase)
    card = (out / "README.md").read_text()
    means = json.loads((haze / "baseline/scores.json").read_text())["tracks"][0]["means"]
    shown = {split for split in means if f"| baseline | {means[split]['baseline']['psnr']:.2f} |" in card}
    assert shown == {"test": {"val"}, "final": {"val", "test"}}.get(phase, set())
    samples = re.findall(r"\]\((samples/.*?)\)", card)
    assert sorted(samples) == sorted(path.relative_to(out).as_posix() for path in out.glob("samples/*"))
    assert {name[8:].rpartition("_")[0] for name in samples} == {"01", "2020-01-01", "c_v2_e"}
    assert all(f"## {title}\n" in card for title in ("Loading", "Known issues", "Baseline", "Citation", "Uploading"))


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    """One source with terms, a log, a warning in training and in test, and a redaction."""
    folder, rows = tmp_path_factory.mktemp("merged"), ["id,input,target,split,log_wind,log_site"]
    for number, split in enumerate(SPLITS, 1):
        light = scene(number, (320, 224))
        write_png(folder / f"{number}a.png", encoded(hazy(light, number)))
        write_png(folder / f"{number}b.png", encoded(light * (3 if number in (2, 4) else 1)))
        rows.append(f"p{number},{number}a.png,{number}b.png,{split},{number}.25,Hidden Farm {number}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    terms = f"licence = 'CC-BY-4.0'\ncitation = '''{BIBTEX}'''"
    (folder / "all.toml").write_text(f"[[sources]]\nname = 'lab'\npath = 'pairs.csv'\n{terms}\n")
    twinshot.build(folder / "all.toml", out := folder / "release", recipe="haze", baseline=False)
    twinshot.decide(out, "redact", [read_release(out).pairs[0].id], why="A face", box=(10, 20, 30, 40))
    assert not twinshot.build(folder / "all.toml", out, recipe="haze", baseline=False).left_out
    return out


@pytest.mark.parametrize(("layout", "storage"), FORMS)
def test_terms_redactions_and_measured_logs_travel(merged, tmp_path, layout, storage):
    for phase in ("test", "final"):
        out = tmp_path / phase
        twinshot.export(merged, out, format=layout, storage=storage, phase=phase, published=date(2027, 1, 2))
        first = json.loads((out / "export.json").read_text())["pairs"][0]
        assert (first["source"], first["licence"], first["citation"]) == ("lab", "CC-BY-4.0", BIBTEX)
        assert first.get("log_wind") == ("1.25" if phase == "final" else None)
        assert twinshot.PairPatches(out, size=None, masks=True)[0][2]["redaction"][0, 20:60, 10:40].all()
        assert not [name for name, content in snapshot(out).items() if b"Hidden Farm" in content]
        card = (out / "README.md").read_text()
        assert "\n    @inproceedings{lab2020,\n" in card
        assert "year = {2027}" in card
        issues = card.partition("## Known issues")[2].partition("##")[0]
        assert ("p2" in issues, "p4" in issues, "2001" in issues) == (True, phase == "final", False)
