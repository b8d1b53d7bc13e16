import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data, restoration

from twinshot.baseline import tiles
from twinshot.baseline.comparators.pdcrn import haar, inverse_haar
from twinshot.baseline.models import create_model, load_model, save_model
from twinshot.baseline.pairs import TrainingSet, read_pair
from twinshot.baseline.reference.cells import Correction, apply_correction, squared_errors, summarise
from twinshot.baseline.reference.optimiser import orthogonalised
from twinshot.baseline.reference.variations import thinned
from twinshot.baseline.registry import MODELS
from twinshot.baseline.restorer import Budget
from twinshot.baseline.tiles import squares, stitch, to_planes
from twinshot.baseline.training import train
from twinshot.calibration.panel.optics import poled
from twinshot.core.metrics import psnr
from twinshot.core.progress import Runner
from twinshot.core.transfer import from_light

from support import encoded, hazy, scene


def linear(light):
    return from_light(light, 16, "linear")


def disturbed(model):
    """With last layers that do something, as after training."""
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        if "last" in name:
            parameter.data.normal_(0, 0.3, generator=generator)
    return model


@pytest.mark.parametrize(("bits", "size"), [(8, (333, 250)), (16, (32, 901))])
def test_an_untrained_reference_returns_its_input(bits, size):
    pixels = np.random.default_rng(0).integers(2**bits, size=(*size, 3), dtype=f"uint{bits}")
    assert np.abs(create_model("reference").restore(pixels) - pixels.astype(int)).max() <= (bits == 16)


def test_the_error_from_cell_sums_is_the_error_at_full_resolution():
    target, degraded = (to_planes(encoded(light)) for light in (scene(1, (800, 600)), hazy(scene(1, (800, 600)))))
    (summary,) = summarise([degraded, target])
    correction = Correction(0.8 * summary[0], *(torch.full_like(summary[0], gain) for gain in (0.7, 1.6)))
    apply_correction(degraded, summary[0], correction)
    assert float(squared_errors(summary, correction).mean()) == pytest.approx(np.mean((degraded - target) ** 2), 0.05)


def test_a_thinned_summary_is_that_of_the_blended_picture():
    target, degraded = (to_planes(encoded(light)) for light in (scene(1), hazy(scene(1))))
    found, wanted = thinned(*summarise([degraded, target]), 0.7), *summarise([0.7 * degraded + 0.3 * target, target])
    exact = [term for term in range(len(found)) if term != 1]  # A blend's darkest pixel need not be either's.
    torch.testing.assert_close(found[exact], wanted[exact], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("shape", [(24, 100), (40, 12)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = np.random.default_rng(0).normal(size=shape) * np.linspace(0.1, 1, shape[1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = left.T @ orthogonalised(torch.from_numpy(matrix).float()).float().numpy() @ right.T
    assert found == pytest.approx(0.92 * np.eye(min(shape)), abs=0.3)


def test_a_panels_shading_veil_and_blur_are_undone_before_any_step(pairs_from):
    def pair(seed):
        return poled().photograph(scene(seed), np.random.default_rng(seed)), scene(seed)

    pairs = TrainingSet(pairs_from([pair(seed) for seed in range(6)], stored=linear), 0, Runner())
    degraded, target = map(linear, pair(9))
    reference, wiener = create_model("reference"), create_model("wiener")
    for model in (reference, wiener):
        model.fit(pairs)
    assert psnr(reference.restore(degraded), target) > psnr(wiener.restore(degraded), target) + 3
    assert [stage.name for stage in reference.stages(pairs)] == ["fine network"]


def test_wiener_does_as_well_as_scikit_image_does_with_the_true_blur(pairs_from):
    psf, rng = np.zeros((7, 7)), np.random.default_rng(0)
    psf[3, 3], psf[3, 6], psf[1, 3] = 0.6, 0.25, 0.15  # Lopsided, so that a turned kernel would show.

    def pair(picture):
        target = 0.1 + picture[:256, :256] / 320
        return ndimage.convolve(target, psf[..., None], mode="wrap") + rng.normal(0, 0.01, target.shape), target

    pictures = [data.astronaut()[top:, left:] for top in (0, 256) for left in (0, 256)]
    model, (degraded, target) = create_model("wiener"), pair(data.astronaut()[128:, 128:].transpose(1, 0, 2))
    model.fit(TrainingSet(pairs_from(list(map(pair, pictures)), stored=linear), 0, Runner()))
    theirs = [np.dstack([restoration.wiener(degraded[..., c], psf, k) for c in range(3)]) for k in (1e-3, 3e-3, 0.01)]

    def inside(pixels):
        return psnr(pixels[16:-16, 16:-16], linear(target)[16:-16, 16:-16])

    assert inside(model.restore(linear(degraded))) > max(inside(linear(result)) for result in theirs) - 0.5


def test_the_dark_channel_prior_undoes_haze_where_its_prior_holds():
    target = cv2.resize(np.random.default_rng(0).random((60, 80, 3)) ** 3, None, fx=4, fy=4, interpolation=0)
    target[:40] = 0.9  # The sky, from which it takes the airlight.
    degraded, target = (from_light(light, 8, "linear") for light in (0.4 * target + 0.6 * 0.9, target))
    assert psnr(create_model("dcp").restore(degraded)[120:], target[120:]) > 23 > 10 > psnr(degraded, target)


def test_the_wavelet_transform_is_orthonormal():
    picture = torch.from_numpy(to_planes(encoded(scene(1))))[None]
    torch.testing.assert_close(inverse_haar(haar(picture)), picture)
    torch.testing.assert_close(haar(picture)[:, ::4], 2 * torch.nn.functional.avg_pool2d(picture, 2))


@pytest.mark.parametrize(("name", "millions"), [("unet", 0.5), ("dmphn", 5.4), ("dagf", 1.1)])
def test_comparators_have_their_published_sizes(name, millions):
    assert sum(map(torch.numel, create_model(name).parameters())) / 1e6 == pytest.approx(millions, rel=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_trains_and_restores_alike_from_its_file(name, model_named, pairs_from, tmp_path):
    pairs = pairs_from([(hazy(scene(seed))[:35, :45], scene(seed)[:35, :45]) for seed in range(2)])
    model, (degraded, _) = model_named(name), read_pair(pairs[0])
    before = {key: value.clone() for key, value in model.named_parameters()}
    train(model, TrainingSet(pairs, 0, Runner()), Budget(4))
    assert not before or any(not value.equal(before[key]) for key, value in model.named_parameters())
    save_model(model, name, tmp_path / "weights.safetensors")
    restored = load_model(tmp_path).restore(degraded)
    assert restored.shape == degraded.shape
    assert np.abs(restored - model.restore(degraded).astype(int)).max() <= 1 < np.abs(restored - degraded).max()


def test_a_long_trainings_several_coarse_networks_are_stored(tmp_path):
    model, pixels = create_model("reference"), encoded(scene(1, (128, 96)))
    model.size_for(Budget(1, 900))
    save_model(disturbed(model), "reference", tmp_path / "weights.safetensors")
    assert len(model.coarse) > 1
    assert np.array_equal(load_model(tmp_path).restore(pixels), model.restore(pixels))


def test_the_reference_leaves_no_seams(monkeypatch):
    model, pixels = disturbed(create_model("reference")), encoded(scene(1, (333, 250)), 16)
    whole = model.restore(pixels)
    monkeypatch.setattr(tiles, "_TILE", 100)
    assert np.abs(model.restore(pixels) - whole.astype(int)).max() <= 1 < np.abs(whole - pixels.astype(int)).mean()


def test_a_network_that_asks_for_it_restores_in_patches():
    network, seen = torch.nn.Identity(), []
    network.restore_in_patches = True
    network.register_forward_hook(lambda module, inputs, result: seen.append(max(result.shape)))
    pixels = encoded(scene(1, (333, 250)))
    assert np.array_equal(create_model(lambda: network).restore(pixels), pixels)
    assert max(seen) <= 160


def test_tiles_that_disagree_fade_into_each_other():
    levels = iter([0.2, 0.8, 0.7, 0.1])
    like = np.zeros((900, 900, 3), np.uint8)
    pixels = stitch(lambda crop: np.full((3, *like[crop].shape[:2]), next(levels), np.float32), like, 96).astype(int)
    assert (pixels.min(), pixels.max()) == (26, 204)
    assert max(np.abs(np.diff(pixels, axis=axis)).max() for axis in (0, 1)) <= 3


@given(st.integers(32, 4000), st.integers(32, 4000), st.integers(0, 9))
def test_squares_lie_inside_and_are_bounded(height, width, seed):
    crops = squares((height, width), np.random.default_rng(seed))
    assert all(0 <= rows.start < rows.stop <= height and 0 <= at.start < at.stop <= width for rows, at in crops)
    assert sum((rows.stop - rows.start) * (at.stop - at.start) for rows, at in crops) <= tiles.SAMPLED_PIXELS
