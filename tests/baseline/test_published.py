import json

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch

import twinshot
from twinshot.baseline import tiles
from twinshot.baseline.comparators.libraries import import_library
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png

from support import encoded, scene


@pytest.fixture
def architectures():
    torch.manual_seed(0)
    return import_library("spandrel", "comparators", "This test").architectures


def directly(network, pixels):
    with torch.no_grad():
        result = network.eval()(torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255)
    return (255 * result[0].permute(1, 2, 0).clamp(0, 1)).round().numpy().astype(np.uint8)


def test_a_checkpoint_restores_and_is_scored(architectures, source, tmp_path, cli):
    network = architectures.NAFNet.NAFNet(width=8, enc_blk_nums=[1], middle_blk_num=1, dec_blk_nums=[1])
    torch.save({"params": network.state_dict()}, file := tmp_path / "NAFNet.pth")  # As BasicSR saves it.
    said = cli("baseline", "train", source, out := tmp_path / "out", "--model", file, status=1).stdout
    assert "The checkpoint NAFNet.pth" in said
    assert "Not trained on these pairs" in said
    scores = json.loads((out / "scores.json").read_text())
    pair = scores["tracks"][0]["pairs"][0]
    degraded, target = (source / f"{pair['id']}_{role}.png" for role in ("hazy", "GT"))
    wanted = directly(network, read_image(degraded))
    assert scores["model"] == "NAFNet.pth"
    assert pair["methods"]["baseline"]["psnr"] == pytest.approx(psnr(wanted, read_image(target)), abs=0.01)

    cli("baseline", "restore", file, degraded, "--out", tmp_path / "restored")
    file.unlink()
    for restored in (read_image(tmp_path / "restored" / degraded.name), twinshot.restore(out, degraded)):
        assert np.abs(restored - wanted.astype(int)).max() <= 1


def test_a_checkpoint_for_super_resolution_gets_the_small_input(architectures, source, tmp_path, monkeypatch):
    network = architectures.Compact.Compact(num_feat=8, num_conv=1, upscale=3)
    safetensors.torch.save_file(network.state_dict(), file := tmp_path / "x3.safetensors")
    for seed in range(3):
        write_png(tmp_path / f"pairs/HR/{seed}.png", target := encoded(scene(seed, (192, 144))))
        write_png(tmp_path / f"pairs/LR/{seed}.png", cv2.resize(target, (64, 48), interpolation=cv2.INTER_AREA))
    pair = twinshot.train_baseline(tmp_path / "pairs", tmp_path / "out", model=file).tracks[0].pairs[0]
    small, target = (read_image(tmp_path / f"pairs/{role}/{pair.id}.png") for role in ("LR", "HR"))
    assert pair.methods["baseline"].psnr == pytest.approx(psnr(directly(network, small), target), abs=0.01)

    monkeypatch.setattr(tiles, "_TILE", 200)  # Its edges are then no multiples of the scale.
    pixels = encoded(scene(1, (150, 101)))
    assert np.abs(twinshot.restore(file, pixels) - directly(network, pixels).astype(int)).max() <= 1
    with pytest.raises(twinshot.TwinshotError, match="has the scale 3, but pair"):
        twinshot.train_baseline(source, tmp_path / "other", model=file)


def test_a_grey_network_gets_each_channel(architectures, tmp_path):
    network = architectures.Compact.Compact(num_in_ch=1, num_out_ch=1, num_feat=8, num_conv=1, upscale=1)
    torch.save(network.state_dict(), tmp_path / "grey.pt")
    pixels = encoded(scene(1, (64, 48)))
    wanted = np.dstack([directly(network, pixels[..., [channel]]) for channel in range(3)])
    assert np.abs(twinshot.restore(tmp_path / "grey.pt", pixels) - wanted.astype(int)).max() <= 1


def test_files_that_are_no_checkpoint_are_explained(architectures, source, tmp_path, cli):
    torch.save(torch.nn.Conv2d(3, 3, 1), tmp_path / "whole.pth")
    torch.save(torch.nn.Conv2d(3, 3, 1).state_dict(), tmp_path / "unknown.pth")
    (tmp_path / "cut.ckpt").write_bytes((tmp_path / "unknown.pth").read_bytes()[:500])
    twinshot.train_baseline(source, tmp_path / "ours", model="dcp")
    for name, message in {
        "whole.pth": "holds code or other objects",
        "unknown.pth": "no architecture that spandrel knows",
        "cut.ckpt": "is damaged",
        "absent.pth": "is missing",
        "ours/weights.safetensors": "--start-from",
    }.items():
        assert (
            message in cli("baseline", "train", source, tmp_path / "out", "--model", tmp_path / name, status=1).stderr
        )
