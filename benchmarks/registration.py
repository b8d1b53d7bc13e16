"""Registration of real pairs under known warps beside SIFT + MAGSAC, and false matches among unrelated scenes.

The pairs are not aligned exactly to begin with, so each method's answer for the warped pair is compared with its own
answer for the pair as published, followed by the warp.
"""

import itertools

import cv2
import numpy as np

import twinshot
from twinshot.calibration.geometry import distance_px, translation
from twinshot.core.images import read_image, to_grey
from twinshot.core.workers import parallel_map

from harness import DATA, best_of, real_pairs

FULL_SIZE = [(DATA / f"nh-haze-1600/{n}_GT.png", DATA / f"nh-haze-1600/{n}_hazy.png") for n in (51, 53)]
FULL_SIZE += [(DATA / "o-haze-full/35_outdoor_GT.jpg", DATA / "o-haze-full/35_outdoor_hazy.jpg")]
WARPS = ((0.002, 0.03), (0.02, 0.5), (0.1, 4))  # The most shift, as a share of the width, and the most degrees.
SAME_SCENE = ({11, 49}, {12, 26, 52}, {21, 53}, {3, 39}, {4, 40}, {5, 41}, {7, 43}, {19, 27}, {30, 44}, {38, 45})


def sift(target, degraded):
    (keys_a, a), (keys_b, b) = (cv2.SIFT.create(4000).detectAndCompute(to_grey(x), None) for x in (target, degraded))
    good = (
        [m for m, n in cv2.BFMatcher().knnMatch(a, b, k=2) if m.distance < 0.75 * n.distance] if len(keys_b) > 1 else []
    )
    points = np.float32([[keys_a[m.queryIdx].pt, keys_b[m.trainIdx].pt] for m in good])
    return cv2.findHomography(points[:, 0], points[:, 1], cv2.USAC_MAGSAC, 2)[0] if len(good) > 7 else None


def ours(target, degraded):
    found = twinshot.align(target, degraded)
    return found and found.homography


def known_warps(method, pairs):
    rng, errors, times = np.random.default_rng(0), [], []
    for paths in pairs:
        target, degraded = map(read_image, paths)
        size, start = target.shape[1::-1], method(target, degraded)
        for shift, degrees in WARPS:
            turn = cv2.getRotationMatrix2D(
                np.divide(size, 2), rng.uniform(-degrees, degrees), 1 + rng.uniform(-degrees, degrees) / 300
            )
            warp = translation(*rng.uniform(-shift, shift, 2) * size) @ np.vstack([turn, [0, 0, 1]])
            moved = cv2.warpPerspective(degraded, warp, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
            seconds, found = best_of(1, method, target, moved)
            times.append(seconds)
            errors.append(np.inf if start is None or found is None else distance_px(found, warp @ start, size))
    errors = np.array(errors)
    seconds, lost = np.median(times), errors >= 1
    return f"mean {errors[~lost].mean():.3f} px, {lost.sum()} of {len(errors)} lost, {seconds:.3f} s", seconds


if __name__ == "__main__":
    for name, pairs in (("Full-size pairs", FULL_SIZE * 3), ("Half-size pairs", real_pairs())):
        (mine, fast), (theirs, slow) = known_warps(ours, pairs), known_warps(sift, pairs)
        print(f"{name}: {mine}; SIFT + MAGSAC {theirs}: {slow / fast:.0f}×")
    panels = twinshot.align(DATA / "udc/toled.png", DATA / "udc/poled.png")
    print(
        f"T-OLED to P-OLED: {panels.shift_px:.2f} ± {panels.uncertainty_px:.2f} px;",
        known_warps(ours, [(DATA / "udc/toled.png", DATA / "udc/poled.png")])[0],
    )
    frames = {number: list(map(read_image, paths)) for number, paths in enumerate(real_pairs()[:55], 1)}
    unrelated = [
        both for both in itertools.permutations(frames, 2) if not any(set(both) <= scene for scene in SAME_SCENE)
    ]
    false = sum(parallel_map(lambda both: ours(frames[both[0]][0], frames[both[1]][1]) is not None, unrelated))
    print(f"Unrelated NH-HAZE scenes registered: {false} of {len(unrelated)}")
