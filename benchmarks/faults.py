"""Objects that appear, vanish or move, put into real pairs under the pairs' own degradation.

Each function takes a target, its input and a generator. It returns the new target, the new input and a boolean mask
of the change, which has the target's size.
"""

from functools import cache

import cv2
import numpy as np

from twinshot.core.images import read_image
from twinshot.core.transfer import linear_to_srgb, srgb_to_linear

from harness import DATA

_LINEAR = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
_VISIBLE = 0.1  # The least share of the scene's contrast that must pass the degradation where the object is.


def in_linear_light(pixels, change):
    return (linear_to_srgb(change(_LINEAR[pixels]).clip(0, 1)) * 255).round().astype(np.uint8)


@cache
def _photographs():
    return [read_image(path) for path in sorted(DATA.glob("photos/*"))]


def _like(picture, degraded):
    """At the input's size."""
    return cv2.resize(picture, degraded.shape[1::-1], interpolation=cv2.INTER_AREA)


def _transfer(target, degraded):
    """The blur and, for each pixel and channel, the gain with which the input follows the target."""
    clear, seen = _like(_LINEAR[target], degraded), _LINEAR[degraded]
    unit = max(max(seen.shape) / 500, 1)

    def band(image):
        return cv2.GaussianBlur(image, (0, 0), 0.8 * unit) - cv2.blur(image, (int(4 * unit) * 2 + 1,) * 2)

    def wide(image):
        return cv2.blur(cv2.blur(image, (int(25 * unit),) * 2), (int(25 * unit),) * 2)

    bands = {sigma: band(cv2.GaussianBlur(clear, (0, 0), sigma * unit)) for sigma in (0.1, 1, 2)}
    ours = band(seen)
    sigma = max(bands, key=lambda sigma: (bands[sigma] * ours).sum() / np.linalg.norm(bands[sigma]))
    power, shared = wide(bands[sigma] ** 2), wide(bands[sigma] * ours)
    floor = 0.02 * power.mean(axis=(0, 1)) + 1e-12
    return sigma * unit, ((shared + floor * shared.sum(axis=(0, 1)) / power.sum(axis=(0, 1))) / (power + floor)).clip(0)


def _outline(target, gain, rng):
    """An upright oval or box over 1.5 to 4% of the frame, where the degradation lets something be seen."""
    height, width = target.shape[:2]
    half = np.sqrt(rng.uniform(0.015, 0.04) * width * height / (2.5 * np.pi)) * np.array([1, 2.5])
    passes = cv2.resize(gain.mean(axis=2), (width, height))
    for _ in range(20):
        centre, mask = rng.uniform(0.15, 0.85, 2) * (width, height), np.zeros((height, width), np.uint8)
        if rng.random() < 0.5:
            cv2.ellipse(mask, centre.astype(int).tolist(), half.astype(int).tolist(), 0, 0, 360, 1, -1)
        else:
            cv2.rectangle(mask, *((centre + side * 0.89 * half).astype(int).tolist() for side in (-1, 1)), 1, -1)
        if np.median(passes[mask > 0]) > _VISIBLE * min(np.percentile(passes[::4, ::4], 95), 1):
            break
    return mask > 0


def _with_object(target, mask, rng):
    """A part of another photograph, in the scene's light, and grey if the scene is."""
    texture = _like(_photographs()[rng.integers(len(_photographs()))], target)
    if (target[..., 0] == target[..., 2]).all():
        texture = texture[..., [1, 1, 1]]
    light = min(2 * _LINEAR[target[::4, ::4]].mean() / _LINEAR[texture[::4, ::4]].mean(), 1)
    return np.where(mask[..., None], in_linear_light(texture, lambda linear: light * linear), target)


def _degraded_alike(target, degraded, changed, transfer):
    """The input as it would be if the scene were `changed`. Its veil, noise, rain and flare stay."""
    sigma, gain = transfer
    difference = cv2.GaussianBlur(_like(_LINEAR[changed] - _LINEAR[target], degraded), (0, 0), sigma)
    return in_linear_light(degraded, lambda light: light + gain * difference)


def object_appears(target, degraded, rng):
    transfer = _transfer(target, degraded)
    mask = _outline(target, transfer[1], rng)
    return target, _degraded_alike(target, degraded, _with_object(target, mask, rng), transfer), mask


def object_vanishes(target, degraded, rng):
    mask = _outline(target, _transfer(target, degraded)[1], rng)
    return _with_object(target, mask, rng), degraded, mask


def object_moves(target, degraded, rng):
    """By a half to twice its width."""
    transfer = _transfer(target, degraded)
    mask = _outline(target, transfer[1], rng)
    before = _with_object(target, mask, rng)
    step = int(rng.uniform(0.5, 2) * mask.any(axis=0).sum()) * (1 if mask[:, : mask.shape[1] // 2].any() else -1)
    moved = np.roll(mask, step, axis=1)
    after = np.where(moved[..., None], np.roll(before, step, axis=1), target)
    return before, _degraded_alike(target, degraded, after, transfer), mask | moved


def object_in_front(target, degraded, rng):
    """Near the camera, behind only a little of the degradation."""
    mask = _outline(target, np.ones((1, 1, 3), np.float32), rng)
    near = 0.7 * _like(_with_object(target, mask, rng), degraded) + 0.3 * cv2.blur(degraded, (151, 151))
    return target, np.where(_like(mask.astype(np.uint8), degraded)[..., None], near, degraded).astype(np.uint8), mask


OBJECTS = {"appears": object_appears, "vanishes": object_vanishes, "moves": object_moves, "in front": object_in_front}
