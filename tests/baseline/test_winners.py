import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy import ndimage

from twinshot.baseline import training
from twinshot.baseline.comparators.backbone import Backbone
from twinshot.baseline.comparators.deformable import DeformableConvolution
from twinshot.baseline.comparators.ktdn import KTDN
from twinshot.baseline.comparators.libraries import import_library
from twinshot.baseline.comparators.trident import Trident
from twinshot.baseline.models import create_model, load_model, save_model
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.restorer import Budget
from twinshot.baseline.training import train
from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Runner

from support import encoded, hazy, scene


@torch.no_grad()
def test_a_deformable_convolution_samples_as_scipy_does():
    torch.manual_seed(0)
    layer, picture = DeformableConvolution(2, 3, 3), torch.rand(2, 2, 7, 9)
    plain = torch.nn.functional.conv2d(picture, layer.kernel.weight, layer.kernel.bias, padding=1)
    torch.testing.assert_close(layer(picture), plain)

    layer.shifts.weight.normal_(0, 0.5)
    across, down, strength = layer.shifts(picture)[1].unflatten(0, (3, 3, 3)).numpy()
    wanted, (y, x) = layer.kernel.bias.numpy()[:, None, None], np.mgrid[:7, :9]
    for channel, row, column in np.ndindex(2, 3, 3):
        places = y + row - 1 + down[row, column], x + column - 1 + across[row, column]
        sampled = ndimage.map_coordinates(picture[1, channel].numpy(), places, order=1, mode="grid-constant")
        weights = layer.kernel.weight[:, channel, row, column, None, None].numpy()
        wanted = wanted + weights * sampled * 2 / (1 + np.exp(-strength[row, column]))
    assert layer(picture)[1].numpy() == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("kind", "backbone"), [(Trident, "dpn92"), (KTDN, "res2net101_26w_4s")])
def test_the_published_backbones_fit(kind, backbone):
    assert kind(backbone).eval().restore(encoded(scene(1, (48, 32)))).shape == (32, 48, 3)


@pytest.mark.parametrize("name", ["trident", "ktdn"])
def test_a_backbone_comes_from_a_folder_and_restoring_needs_none(name, tmp_path):
    timm = import_library("timm", "comparators", "This test")
    published = timm.create_model("mobilenetv3_small_050").state_dict()
    safetensors.torch.save_file(published, tmp_path / "model.safetensors")
    model = create_model(name := f"{name}/mobilenetv3_small_050", encoder=tmp_path)
    for backbone in (part for part in model.modules() if isinstance(part, Backbone)):
        assert backbone.layers.conv_stem.weight.equal(published["conv_stem.weight"])
    save_model(model, name, weights := tmp_path / "weights.safetensors")
    pixels = encoded(scene(1, (70, 50)))
    assert np.array_equal(load_model(weights).restore(pixels), model.restore(pixels))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trident/resnet19", "no backbone 'resnet19'"),
        ("ktdn/hf-hub:someone/resnet18", "no backbone"),
        ("ktdn/test_vit", "no feature maps from 1/4"),
        ("ktdn", "holds no weights of resnet18"),
        ("unet", "no pretrained encoder"),
        ("unet/resnet18", "no model 'unet/resnet18'"),
    ],
)
def test_a_wrong_backbone_is_explained(name, message, tmp_path):
    with pytest.raises(TwinshotError, match=message):
        create_model(name, encoder=tmp_path)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(TwinshotError, match=r"pip install \"\.\[comparators\]\""):
        create_model("trident")


def test_ktdns_teacher_sees_only_targets_and_then_stays_as_it_is(pairs_from):
    def trained(brightness, steps):
        torch.manual_seed(0)
        model, light = KTDN("mobilenetv3_small_050").eval(), scene(1, (64, 64))
        pairs = TrainingSet(pairs_from([(brightness * hazy(light), light)]), 0, Runner())
        assert train(model, pairs, Budget(steps)).stage_ends == [("teacher", 1), ("student", steps)]
        return [torch.cat([value.flatten() for value in part.state_dict().values()]) for part in model.children()]

    (student, teacher), (other_student, other_teacher) = trained(1, 4), trained(0.5, 5)
    assert teacher.equal(other_teacher)
    assert not student.equal(other_student)


def test_the_drn_learns_a_gain_for_each_place_and_goes_on_from_a_checkpoint(pairs_from, tmp_path, monkeypatch):
    shade = np.where(np.arange(40)[:, None, None] < 20, 1, 2) * np.where(np.arange(48)[:, None] < 24, 0.5, 1)
    lights = [0.1 + scene(seed, (48, 40)) / 4 for seed in range(3)]
    pairs = TrainingSet(pairs_from([(shade * light, light) for light in lights]), 0, Runner())
    model, resumed = create_model("drn"), create_model("drn", seed=1)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    train(model, pairs, Budget(8), tmp_path / "checkpoint")
    gains = model.network.log_gains[0].detach()
    assert gains.shape == (3, 40, 48)
    assert gains[:, :20, :24].min() > 0 > gains[:, 20:, 24:].max()
    train(resumed, pairs, Budget(8), tmp_path / "checkpoint")
    assert resumed.network.log_gains.equal(model.network.log_gains)
    assert model.restore(encoded(scene(1, (96, 64)))).shape == (64, 96, 3)
