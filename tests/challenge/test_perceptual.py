"""LPIPS and NIQE. Only the VGG backbone can be had where the tests run, so AlexNet is tried with made-up weights."""

import json
import sys
import warnings

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter
from scipy.stats import gennorm
from skimage import data

import twinshot
from twinshot import Measures, TwinshotError
from twinshot.challenge.learned import MAX_MEGAPIXELS
from twinshot.challenge.niqe import NiqeModel, UndefinedError, _fit_distribution, block_features, grey_levels
from twinshot.core.png import write_png
from twinshot.core.vision import import_torchvision

from support import DATA, needs_shared


@pytest.fixture(scope="module")
def models():
    return import_torchvision().models


@pytest.fixture
def pair(tmp_path):
    target = data.astronaut()[50:146, 180:276]
    write_png(tmp_path / "target.png", target)
    write_png(tmp_path / "result.png", result := cv2.GaussianBlur(target, (0, 0), 1.5))
    return tmp_path / "result.png", tmp_path / "target.png", result, target


def test_lpips_vgg_follows_its_definition(models, pair):
    from importlib.resources import files

    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    with warnings.catch_warnings(action="ignore"):
        weights = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors")
    scores = twinshot.score(*pair[:2], measures=Measures(lpips_net="vgg", lpips_weights=weights))
    assert "VGG16" in scores.metrics["lpips"]

    network = models.vgg.make_layers(models.vgg.cfgs["D"])
    network.load_state_dict(
        {key[9:]: value for key, value in load_file(weights).items() if key.startswith("features.")}
    )
    heads = iter(torch.load(files("lpips") / "weights/v0.1/vgg.pth", "cpu").values())
    both = (np.stack(pair[2:]) / 127.5 - 1 - (-0.030, -0.088, -0.188)) / (0.458, 0.448, 0.450)
    features, expected = torch.tensor(both, dtype=torch.float32).permute(0, 3, 1, 2), 0
    for index, layer in enumerate(network.requires_grad_(False)):
        features = layer(features)
        if index in (3, 8, 15, 22, 29):
            unit = features / (features.norm(dim=1, keepdim=True) + 1e-10)
            expected += (next(heads)[0] * (unit[0] - unit[1]) ** 2).sum(dim=0).mean().item()
    assert 0.1 < expected < 0.6
    assert scores.mean["lpips"] == pytest.approx(expected, abs=1e-5)


def test_alexnet_is_the_default_from_its_download_or_a_file(models, pair, tmp_path, cli, monkeypatch):
    with torch.device("meta"):
        shapes = {key: value.shape for key, value in models.alexnet().state_dict().items()}
    random = torch.Generator().manual_seed(0)
    state = {
        key: 0.05 * torch.randn(shape, generator=random) if "features" in key else torch.zeros(1).expand(shape)
        for key, shape in shapes.items()
    }
    torch.save(state, tmp_path / "alex.pth")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))

    def offline(url, path, *arguments, **options):
        raise OSError("no network")

    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    assert "--lpips-weights" in cli("score", *pair[:2], "--metric", "lpips", status=1).stderr
    monkeypatch.setattr(
        torch.hub, "download_url_to_file", lambda url, path, *arguments, **options: torch.save(state, path)
    )
    downloaded = json.loads(cli("score", *pair[:2], "--metric", "lpips", "--json").stdout)
    assert downloaded["metrics"]["lpips"] == "version 0.1 on AlexNet"
    from_file = twinshot.score(*pair[:2], measures=Measures(lpips_weights=tmp_path / "alex.pth"))
    assert from_file.mean["lpips"] == pytest.approx(downloaded["mean"]["lpips"]) != 0
    monkeypatch.setitem(MAX_MEGAPIXELS, "alex", 0.001)
    assert "over the limit" in cli("score", *pair[:2], "--lpips-weights", tmp_path / "alex.pth", status=1).stderr
    with pytest.raises(TwinshotError, match="not the weights of AlexNet"):
        twinshot.score(*pair[:2], measures=Measures(lpips_weights=pair[0]))


def test_without_the_extra_the_message_says_how_to_get_it(pair, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "lpips", None)
    assert "[lpips]" in cli("score", *pair[:2], "--metric", "lpips", status=1).stderr


@pytest.mark.parametrize("shape", [0.7, 2.0])
def test_the_distribution_fit_recovers_known_parameters(shape):
    sizes = np.abs(gennorm.rvs(shape, size=300_000, random_state=0))
    values = np.concatenate([-sizes[:100_000], 2 * sizes[100_000:]])
    assert np.ravel(_fit_distribution(values[None])) == pytest.approx([shape, 1, 2], rel=0.04)


def test_the_coarse_scale_is_an_antialiased_bicubic_half():
    levels = grey_levels(data.astronaut())[:384, :384]
    half = np.asarray(
        Image.fromarray(np.pad(levels, 8, "symmetric").astype(np.float32)).resize((200, 200), Image.BICUBIC), float
    )[4:-4, 4:-4]
    mean, square = (gaussian_filter(part, 7 / 6, mode="nearest", radius=3) for part in (half, half**2))
    shape, left, right = _fit_distribution(((half - mean) / (np.sqrt(np.abs(square - mean**2)) + 1))[None, :48, 48:96])
    assert block_features(levels)[0][1, 18:20] == pytest.approx([shape[0], (left + right)[0] / 2], abs=2e-3)


@pytest.fixture(scope="module")
def model():
    photographs = data.astronaut(), data.coffee(), data.chelsea(), np.dstack([data.camera()] * 3)
    features = np.concatenate([block_features(grey_levels(pixels))[0] for pixels in photographs])
    features = features[np.isfinite(features).all(axis=1)]
    return NiqeModel("test", features.mean(axis=0), np.cov(features.T))


def test_niqe_is_finite_or_undefined(model):
    assert 0 < model.distance(np.random.default_rng(0).integers(200, 255, (250, 400))) < 1000
    for levels in (np.full((300, 300), 77.0), np.random.default_rng(0).random((64, 64))):
        with pytest.raises(UndefinedError, match="two blocks"):
            model.distance(levels)


def test_model_files_and_the_perceptual_index(model, tmp_path, cli):
    savemat(tmp_path / "live.mat", {"mu_prisparam": model.mean, "cov_prisparam": model.covariance})
    np.savez(tmp_path / "port.npz", mu_pris_param=model.mean[None], cov_pris_param=model.covariance)
    sharp = data.coffee()
    for name, pixels in (("1", sharp), ("2", cv2.GaussianBlur(sharp, (0, 0), 2)), ("3", sharp * 0)):
        write_png(tmp_path / f"results/{name}.png", pixels)
        write_png(tmp_path / f"targets/{name}.png", sharp)
    (tmp_path / "ma.csv").write_text("Image;Ma\n1.png;8,5\n2;4\n03;1\n")
    arguments = (
        "score",
        tmp_path / "results",
        tmp_path / "targets",
        "--json",
        "--ma",
        tmp_path / "ma.csv",
        "--niqe-model",
    )
    for file in ("live.mat", "port.npz"):
        scores = json.loads(cli(*arguments, tmp_path / file).stdout)
        first, blurred, flat = scores["images"]
        assert first["niqe"] == pytest.approx(model.distance(grey_levels(sharp)))
        assert blurred["niqe"] > 2 * first["niqe"]
        y = np.round(sharp[4:-4, 4:-4] @ np.array([65.481, 128.553, 24.966]) / 255 + 16)
        assert first["pi"] == pytest.approx((10 - 8.5 + model.distance(y)) / 2, abs=0.01)
        assert (flat["niqe"], scores["mean"]["pi"], list(flat["undefined"])) == (None, None, ["niqe", "pi"])
        assert file in scores["metrics"]["niqe"]
    assert "is not a NIQE model" in cli(*arguments, tmp_path / "ma.csv", status=1).stderr
    (tmp_path / "ma.csv").write_text("image,ma\n1,8\n2,4\n")
    assert "has not for 3" in cli(*arguments, tmp_path / "live.mat", status=1).stderr


@needs_shared
def test_a_model_fitted_to_a_release_says_so_and_prefers_clear_pictures(tmp_path):
    photographs = DATA / "nh-haze-800"
    rows = "".join(
        f"{photographs}/{n}_hazy.webp,{photographs}/{n}_GT.webp,train\n"
        for n in ("01", "02", "06", "08", "09", "10", "13", "14", "15")
    )
    (tmp_path / "t.csv").write_text("input,target,split\n" + rows)
    twinshot.build(tmp_path / "t.csv", tmp_path / "release", baseline=False)
    measures = Measures(niqe_model=tmp_path / "release")
    clear, hazy = (
        twinshot.score(photographs / f"51_{role}.webp", photographs / "51_GT.webp", measures=measures)
        for role in ("GT", "hazy")
    )
    assert "fitted to 9 training targets of release, not the published one" in clear.metrics["niqe"]
    assert clear.mean["niqe"] < hazy.mean["niqe"]
