"""NIQE (Mittal, Soundararajan and Bovik, 2013): how far a picture's local statistics lie from those of clean ones."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.special import gamma

from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256
from twinshot.core.images import read_image
from twinshot.core.memory import raise_if_out_of_memory
from twinshot.core.progress import Runner
from twinshot.core.transfer import recode
from twinshot.dataset.release.release import read_release

_BLOCK, _FEATURES = 96, 36
_SHARP_SHARE = 0.75  # A model is fitted to the blocks at least this sharp, beside the picture's sharpest.
_MAX_FITTED = 200
_GREY = np.array([0.298936021293775, 0.587043074451121, 0.114020904255103])  # MATLAB's rgb2gray.
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256  # MATLAB's antialiased bicubic at a scale of 0.5.
_WINDOW = cv2.getGaussianKernel(7, 7 / 6)
_KEYS = (("mu_prisparam", "cov_prisparam"), ("mu_pris_param", "cov_pris_param"))


class UndefinedError(Exception):
    """A metric has no value for this picture. The message says why."""


@dataclass(frozen=True)
class NiqeModel:
    """The mean (36) and covariance (36, 36) of the features of clean pictures."""

    name: str
    mean: np.ndarray
    covariance: np.ndarray

    def distance(self, levels: np.ndarray) -> float:
        """Of a (height, width) picture with values from 0 to 255. Raises `UndefinedError`."""
        features = block_features(levels)[0]
        whole = features[np.isfinite(features).all(axis=1)]
        if len(whole) < 2:
            raise UndefinedError(f"NIQE needs two blocks of {_BLOCK}×{_BLOCK} px that are not flat")
        gap = self.mean - np.nanmean(features, axis=0)
        return float(np.sqrt(max(gap @ np.linalg.pinv((self.covariance + np.cov(whole.T)) / 2) @ gap, 0)))


def grey_levels(pixels: np.ndarray) -> np.ndarray:
    """As the authors' code sees a picture: rounded to 8 bits."""
    return np.round(pixels @ (_GREY * 255 / np.iinfo(pixels.dtype).max))


def load_niqe_model(path: Path, runner: Runner) -> NiqeModel:
    """From the published file, or fitted to the training targets of a release."""
    if path.is_dir():
        return _fit(path, runner)
    try:
        if path.suffix.lower() == ".mat":
            from scipy.io import loadmat

            stored = loadmat(str(path), appendmat=False)
        else:
            with np.load(path) as archive:
                stored = dict(archive)
        mean, covariance = next([np.asarray(stored[key], float) for key in keys] for keys in _KEYS if keys[0] in stored)
        mean, covariance = mean.reshape(_FEATURES), np.asarray_chkfinite(covariance).reshape(_FEATURES, _FEATURES)
        return NiqeModel(
            f"the model in {path.name} (SHA-256 {sha256(path)[:8]})", np.asarray_chkfinite(mean), covariance
        )
    except Exception as error:  # Both readers fail in many ways on a file of another kind.
        raise_if_out_of_memory(error)
        raise TwinshotError(
            f"{path} {'is not a NIQE model' if path.exists() else 'does not exist'}. Give LIVE's modelparameters.mat, "
            "BasicSR's niqe_pris_params.npz, or a release to fit a model to."
        ) from error


def block_features(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(blocks, 36) features, NaN where a block is too flat to have one, and each block's sharpness."""
    rows, columns = (side // _BLOCK for side in levels.shape)
    if not rows * columns:
        return np.empty((0, _FEATURES)), np.empty(0)
    fine = np.ascontiguousarray(levels[: rows * _BLOCK, : columns * _BLOCK], float)
    coarse = cv2.sepFilter2D(fine, -1, _HALVING, _HALVING, anchor=(3, 3), borderType=cv2.BORDER_REFLECT)[
        ::2, ::2
    ].copy()
    features, sharpness = [], []
    for picture, side in ((fine, _BLOCK), (coarse, _BLOCK // 2)):
        mean, square = (
            cv2.sepFilter2D(part, -1, _WINDOW, _WINDOW, borderType=cv2.BORDER_REPLICATE)
            for part in (picture, picture**2)
        )
        deviation, detail = np.sqrt(np.abs(square - mean**2)), picture - mean
        detail[np.abs(detail) < 1e-9] = 0  # Or rounding errors would pass for the texture of a flat area.
        bands = (detail / (deviation + 1)).reshape(rows, side, columns, side).swapaxes(1, 2)
        features.append(np.concatenate([_features_of(np.ascontiguousarray(band)) for band in bands]))
        sharpness.append(deviation.reshape(rows, side, columns, side).mean(axis=(1, 3)).ravel())
    return np.hstack(features), sharpness[0]


def _features_of(blocks: np.ndarray) -> np.ndarray:
    shape, left, right = _fit_distribution(blocks)
    features = [shape, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        shape, left, right = _fit_distribution(blocks * np.roll(blocks, shift, axis=(1, 2)))
        features += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
    return np.stack(features, axis=1)


def _fit_distribution(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape and the two scales of each block's asymmetric generalised Gaussian, by matching moments."""
    values = blocks.reshape(len(blocks), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.einsum("ij,ij->i", side, side) for side in sides]
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = (
            np.sqrt(energy / np.count_nonzero(side, axis=1)) for energy, side in zip(energies, sides, strict=True)
        )
        skew = left / right
        ratio = np.abs(values).sum(axis=1) ** 2 / (values.shape[1] * sum(energies))
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shapes, bounds = _shape_table()
    # The authors' search ends on its first entry for a flat block, and published scores count that.
    shape = shapes[np.searchsorted(bounds, np.nan_to_num(ratio))]
    scale = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * scale, right * scale


@cache
def _shape_table() -> tuple[np.ndarray, np.ndarray]:
    shapes = np.arange(200, 10_001) / 1000
    ratios = gamma(2 / shapes) ** 2 / (gamma(1 / shapes) * gamma(3 / shapes))
    return shapes, (ratios[1:] + ratios[:-1]) / 2


def _fit(folder: Path, runner: Runner) -> NiqeModel:
    release = read_release(folder)
    paths = list(
        {pair.stored["target"].sha256: pair.target for pair in release.pairs if pair.split == "train"}.values()
    )
    paths = paths[:: len(paths) // (_MAX_FITTED + 1) + 1]

    def sharp_blocks(path: Path) -> np.ndarray:
        pixels = read_image(path)
        pixels = recode(pixels, "linear", 16, "srgb") if release.encoding == "linear" else pixels
        features, sharpness = block_features(grey_levels(pixels))
        return features[(sharpness > _SHARP_SHARE * sharpness.max(initial=0)) & np.isfinite(features).all(axis=1)]

    blocks = np.concatenate([np.empty((0, _FEATURES)), *runner.map("Fitting NIQE", sharp_blocks, paths)])
    if len(blocks) <= _FEATURES:
        raise TwinshotError(
            f"The training targets of {folder} have {len(blocks)} sharp blocks, and a NIQE model needs over "
            f"{_FEATURES}. Give the published model file."
        )
    name = f"a model fitted to {len(paths)} training targets of {release.name}, not the published one"
    return NiqeModel(name, blocks.mean(axis=0), np.cov(blocks.T))
