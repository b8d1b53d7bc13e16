import json
import shutil

import numpy as np
import pytest
import safetensors.torch
from PIL import Image

import twinshot
from twinshot.baseline.models import create_model
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png
from twinshot.core.transfer import from_light

from support import encoded, scene, snapshot

SIZE = (128, 96)


def linear(light):
    return from_light(light, 16, "linear")


def darkened(folder, stored, recipe):
    """Weights that have learned to multiply the light by four."""
    for seed in range(3):
        write_png(folder / f"pairs/input/{seed}.png", stored(scene(seed, SIZE) / 4))
        write_png(folder / f"pairs/target/{seed}.png", stored(scene(seed, SIZE)))
    twinshot.train_baseline(folder / "pairs", folder / "weights", model="wiener", recipe=recipe)
    return folder / "weights"


def test_linear_weights_convert_an_srgb_picture_and_ask_where_that_is_unknown(tmp_path, cli):
    weights, light = darkened(tmp_path, linear, "udc"), scene(9, SIZE)
    assert json.loads((weights / "scores.json").read_text())["encoding"] == "linear"
    assert psnr(twinshot.restore(weights, linear(light / 4)), linear(light)) > 45

    write_png(picture := tmp_path / "dark.png", encoded(light / 4))
    restoring = "baseline", "restore", weights / "weights.safetensors", picture, "--out", tmp_path / "out"
    assert "--encoding srgb" in cli(*restoring, status=1).stderr
    cli(*restoring, "--encoding", "srgb")
    assert psnr(read_image(tmp_path / "out/dark.png"), encoded(light)) > 40
    Image.open(picture).save(tmp_path / "dark.jpg", quality=100, subsampling=0)
    assert psnr(twinshot.restore(weights, tmp_path / "dark.jpg"), encoded(light)) > 35


def test_srgb_weights_convert_a_picture_that_its_folder_declares_linear(tmp_path, cli):
    weights, light = darkened(tmp_path, encoded, "haze"), scene(9, SIZE)
    write_png(tmp_path / "clean/1.png", encoded(light / 4))
    twinshot.simulate(tmp_path / "clean", tmp_path / "simulated")
    picture = twinshot.find_pairs(tmp_path / "simulated").pairs[0].target
    assert "as linear" in cli("baseline", "restore", weights, picture, "--out", tmp_path / "out").stdout
    restored = read_image(tmp_path / "out/1.png")
    assert restored.mean() / read_image(picture).mean() == pytest.approx(4, rel=0.15)


def test_weights_of_format_2_take_the_encoding_of_their_release(source, tmp_path):
    twinshot.build(source, release := tmp_path / "release", recipe="udc", baseline=False)
    (release / "baseline").mkdir()
    model, file = create_model("wiener"), release / "baseline/weights.safetensors"
    model.kernels[:, 24, 24] = 4
    safetensors.torch.save_file(model.state_dict(), file, {"twinshot_format": "2 wiener"})
    light = scene(9, SIZE)
    assert psnr(twinshot.restore(release, encoded(light / 4), encoding="srgb"), encoded(light)) > 40
    alone = shutil.copy(file, tmp_path)
    assert psnr(twinshot.restore(alone, linear(light / 4)), linear(light)) > 60

    safetensors.torch.save_file(model.state_dict(), file, {"twinshot_format": "4 wiener"})
    with pytest.raises(twinshot.TwinshotError, match=r"has format 4.*Upgrade"):
        twinshot.restore(release, linear(light))


def test_restoring_takes_a_folder_and_replaces_only_its_own_results(tmp_path, cli):
    weights, before = darkened(tmp_path, encoded, "haze"), snapshot(tmp_path / "pairs")
    restoring = "baseline", "restore", weights, tmp_path / "pairs/input", "--out"
    assert "did not write" in cli(*restoring, tmp_path / "pairs/target", status=1).stderr
    assert snapshot(tmp_path / "pairs") == before
    for _ in range(2):
        cli(*restoring, tmp_path / "out")
    assert sorted(snapshot(tmp_path / "out")) == ["0.png", "1.png", "2.png"]


def test_each_scale_is_a_track_whose_weights_enlarge(tmp_path):
    rows = ["input,target,split"]
    for seed, split in enumerate(["train", "train", "val"]):
        target = encoded(scene(seed, (133, 121)))  # No multiple of either scale.
        write_png(tmp_path / f"{seed}.png", target)
        for scale in (2, 3):
            small = Image.fromarray(target[:120, :132]).resize((132 // scale, 120 // scale), Image.BICUBIC)
            small.save(tmp_path / f"{seed}-{scale}.png")
            rows.append(f"{seed}-{scale}.png,{seed}.png,{split}")
    (tmp_path / "pairs.csv").write_text("\n".join(rows))
    scores = twinshot.train_baseline(tmp_path / "pairs.csv", tmp_path / "out", steps=10)
    assert [(track.track, track.scale) for track in scores.tracks] == [("x2", 2), ("x3", 3)]
    assert scores.verdict == "passed"
    restored = twinshot.restore(tmp_path / "out", tmp_path / "2-3.png", track="x3")
    table = scores.to_dataframe().query("track == 'x3'").set_index("method")
    assert psnr(restored, target[:120, :132]) == pytest.approx(table.psnr["baseline"])
    bicubic = np.asarray(small.resize((132, 120), Image.BICUBIC))
    assert psnr(bicubic, target[:120, :132]) == pytest.approx(table.psnr["unprocessed"], abs=0.3)


def test_one_small_input_among_others_is_a_fault_and_no_track(source, tmp_path):
    write_png(source / "03_hazy.png", encoded(scene(3, (200, 150))))
    with pytest.raises(twinshot.TwinshotError, match=r"03_hazy\.png and its target have the scale 2"):
        twinshot.train_baseline(source, tmp_path / "out", steps=10**9)
