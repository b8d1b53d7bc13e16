import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from twinshot.core.metrics import psnr, ssim

from support import encoded, hazy, scene


def wang(first, second, **options):
    peak = np.iinfo(first.dtype).max
    return structural_similarity(
        first, second, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, data_range=peak, **options
    )


def test_published_values():
    target = data.astronaut()
    result = target // 32 * 32 + 16
    assert psnr(result, target) == pytest.approx(27.83, abs=0.005)
    assert ssim(result, target) == pytest.approx(0.7302, abs=5e-5)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("size", [(45, 33), (1100, 140)])
def test_agrees_with_scikit_image(bits, size):
    target, result = encoded(scene(1, size), bits), encoded(hazy(scene(1, size)), bits)
    assert psnr(result, target) == pytest.approx(peak_signal_noise_ratio(target, result), abs=1e-6)
    assert ssim(result, target) == pytest.approx(wang(result, target), abs=1e-5)


@pytest.mark.parametrize("row_step", [1, 5])
def test_only_the_chosen_windows_count(row_step):
    target, result = encoded(scene(1, (200, 700))), encoded(hazy(scene(1, (200, 700))))
    keep = np.random.default_rng(0).random(target.shape[:2]) < 0.5
    windows = np.s_[5:-5:row_step, 5:-5]
    expected = wang(result, target, full=True)[1][windows][keep[windows]].mean()
    assert ssim(result, target, keep, row_step=row_step) == pytest.approx(expected, abs=1e-5)
    assert psnr(result, target, keep) == pytest.approx(peak_signal_noise_ratio(target[keep], result[keep]))
