import sys

import numpy as np
import pytest
import torch

import twinshot
from twinshot.baseline import training
from twinshot.baseline.models import create_model, load_model
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.reference.cells import summarise
from twinshot.baseline.reference.variations import GRIDS, PairSummary, varied_batch
from twinshot.baseline.restorer import Budget, Step
from twinshot.baseline.training import train
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.progress import Runner
from twinshot.core.transfer import recode

from support import encoded, hazy, scene, write_pair


def uneven_haze(seed, size=(96, 64)):
    """Its own brightness in each pair, so that no fixed correction explains it."""
    light = scene(seed, size)
    return (0.3 + 0.35 * (seed % 3)) * hazy(light, seed), light


def test_a_guide_lies_over_its_crop_of_cells_at_every_scale_and_mirrored():
    down, across = np.meshgrid(*((np.arange(side) + 0.5) / side for side in (300, 400)), indexing="ij")
    planes = np.stack([across, down, across]).astype(np.float32)
    pair = PairSummary(summarise([planes, planes], GRIDS), [torch.ones(3, 4, 8)])
    cells, _, guides = varied_batch([pair], Step(0, 0, np.random.default_rng(0)), simulate=False)
    for means, guide in zip(cells[0], guides, strict=True):
        torch.testing.assert_close(2 * means[:2] - 1, guide.places, atol=1e-3, rtol=0)
    assert {bool(guide.places[0, 0, 0] < guide.places[0, 0, 1]) for guide in guides} == {True, False}


def test_it_trains_from_a_folder_and_restores_without_the_hub(encoder_path, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    for seed in range(4):
        write_pair(tmp_path / "pairs", f"0{seed}", *uneven_haze(seed)[::-1])
    command = "baseline", "train", tmp_path / "pairs", (out := tmp_path / "out"), "--model", "pretrained"
    assert "--encoder" in cli(*command, status=1).stderr
    options = {"model": "pretrained", "steps": 5}
    pair = twinshot.train_baseline(tmp_path / "pairs", out, encoder=encoder_path.parent, **options).tracks[0].pairs[0]
    degraded, target = (read_image(tmp_path / f"pairs/{pair.id}_{role}.png") for role in ("hazy", "GT"))
    restored = (model := load_model(out)).restore(degraded)
    assert psnr(restored, target) == pytest.approx(pair.methods["baseline"].psnr, abs=0.01)

    twinshot.train_baseline(tmp_path / "pairs", tmp_path / "further", start_from=out, seed=1, **options)
    assert load_model(tmp_path / "further").projection.equal(model.projection)
    monkeypatch.setattr(model, "views", lambda pixels, views=model.views: [0 * view for view in views(pixels)])
    assert not np.array_equal(model.restore(degraded), restored)


def test_the_encoder_gets_linear_values_as_srgb(encoder_path):
    model, pixels = create_model("pretrained", encoder=encoder_path), encoded(scene(1, (56, 42)), 16)
    model.projection.copy_(torch.eye(*model.projection.shape))
    wanted = model.views(pixels)
    model.encoding = "linear"
    torch.testing.assert_close(model.views(recode(pixels, "srgb", 16, "linear")), wanted, atol=0.05, rtol=0)


def test_an_interrupted_training_goes_on_to_the_same_weights(encoder_path, pairs_from, tmp_path, monkeypatch):
    def interrupt(percent):
        monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
        if percent == 50:
            raise KeyboardInterrupt

    pairs, models = pairs_from([uneven_haze(seed) for seed in range(3)]), [create_model("pretrained") for _ in range(3)]
    assert train(models[0], TrainingSet(pairs, 0, Runner()), Budget(5)).stage_ends[0][0] == "coarse network"
    with pytest.raises(KeyboardInterrupt):
        train(models[1], TrainingSet(pairs, 0, Runner()), Budget(5), tmp_path / "checkpoint", interrupt)
    monkeypatch.undo()
    train(models[2], TrainingSet(pairs, 0, Runner()), Budget(5), tmp_path / "checkpoint")
    torch.testing.assert_close(models[2].state_dict(), models[0].state_dict(), atol=0, rtol=0)
