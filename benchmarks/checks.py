"""Recall and false alarms of each check, from faults put into 100 real pairs.

usage: python benchmarks/checks.py [FAULT...]
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import twinshot
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.transfer import linear_to_srgb, srgb_to_linear

from harness import DATA, real_pairs


def in_linear_light(pixels, change):
    return (linear_to_srgb(change(srgb_to_linear(pixels / 255)).clip(0, 1)) * 255).round().astype(np.uint8)


def shifted(pixels, rng):
    angle, length = rng.uniform(0, 2 * np.pi), rng.uniform(1.5, 20)
    move = np.array([[1, 0, length * np.cos(angle)], [0, 1, length * np.sin(angle)]])
    return cv2.warpAffine(pixels, move, pixels.shape[1::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def with_object(pixels, rng):
    """An upright oval of another photograph, over 1.5 to 4% of the frame, behind a little of the haze."""
    height, width = pixels.shape[:2]
    photos = sorted(DATA.glob("photos/*"))
    texture = cv2.resize(read_image(photos[rng.integers(len(photos))]), (width, height), interpolation=cv2.INTER_AREA)
    half_width = np.sqrt(rng.uniform(0.015, 0.04) * width * height / (2.5 * np.pi))
    centre = (rng.uniform(0.15, 0.85, 2) * (width, height)).astype(int).tolist()
    oval = cv2.ellipse(np.zeros((height, width)), centre, (int(half_width), int(2.5 * half_width)), 0, 0, 360, 1, -1)
    behind_haze = 0.7 * texture + 0.3 * cv2.blur(pixels, (151, 151))
    return np.where(oval[..., None] > 0, behind_haze, pixels).astype(np.uint8)


def without_chart(pixels):
    pixels = pixels.copy()
    for found in twinshot.find_charts(pixels):
        cv2.fillConvexPoly(pixels, found.reading.chart.outline(0.5).astype(np.int32), (90, 90, 90))
    return pixels


def recompressed(pixels):
    return cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1], cv2.IMREAD_COLOR)


# Each takes a target, its input, the target of another scene and a generator, and gives the faulty target and input.
FAULTS = {
    "size": lambda t, i, other, rng: (t, i[8:-8, 8:-8]),
    "identical": lambda t, i, other, rng: (t, recompressed(t)),
    "mismatched": lambda t, i, other, rng: (cv2.resize(other, t.shape[1::-1]), i),
    "swapped": lambda t, i, other, rng: (i, t),
    "misaligned": lambda t, i, other, rng: (t, shifted(i, rng)),
    "motion": lambda t, i, other, rng: (t, with_object(i, rng)),
    "light_drift": lambda t, i, other, rng: (t, in_linear_light(i, lambda light: light * 2**-0.5)),
    "clipping": lambda t, i, other, rng: [
        in_linear_light(x, lambda y: y / np.percentile(y.min(axis=2), 80)) for x in (t, i)
    ],
    "defocus": lambda t, i, other, rng: (cv2.GaussianBlur(t, (0, 0), rng.uniform(2, 3)), i),
    "veiled_target": lambda t, i, other, rng: (
        in_linear_light(t, lambda y: 0.7 * y + 0.3 * srgb_to_linear(cv2.blur(i, (101, 101)) / 255)),
        i,
    ),
    "chart": lambda t, i, other, rng: (without_chart(t), without_chart(i)),
}


def write_set(folder, fault):
    """A fault that is judged beside the rest of the set goes into a third of the pairs, any other into all.

    Returns the ids of the faulty ones."""
    pairs, faulty = real_pairs(), set()
    for number, paths in enumerate(pairs):
        target, degraded = map(read_image, paths)
        if fault and (fault not in ("chart", "veiled_target") or number % 3 == 0):
            faulty.add(str(number))
        if fault in FAULTS and str(number) in faulty:
            other = read_image(pairs[(number + 50) % len(pairs)][0])
            target, degraded = FAULTS[fault](target, degraded, other, np.random.default_rng(number))
        for role, pixels in (("GT", target), ("hazy", degraded)):
            path = folder / f"{number}_{role}.png"
            if fault == "settings":
                exif = Image.Exif()
                exif.get_ifd(0x8769)[0x8827] = 100 if role == "GT" else 125
                Image.fromarray(pixels).save(path, exif=exif.tobytes(), compress_level=1)
            elif (fault, role) != ("unpaired", "hazy") or number == 0:
                write_png(path, pixels)
            if fault == "duplicate":
                write_png(folder / f"{number}copy_{role}.png", recompressed(pixels))
        if fault == "unreadable":
            path.write_bytes(path.read_bytes()[:-5000])
    return {"unpaired": faulty - {"0"}, "duplicate": {f"{name}copy" for name in faulty}}.get(fault, faulty)


def flagged(fault):
    """The faulty ids, and by check those with an error or a warning."""
    with tempfile.TemporaryDirectory() as scratch:
        faulty, found = write_set(Path(scratch), fault), {}
        for finding in twinshot.qa(scratch, Path(scratch, "qa")).findings:
            if finding.severity != "note":
                found.setdefault(finding.check, set()).update(finding.ids or [finding.files[0].split("_")[0]])
    return faulty, found


if __name__ == "__main__":
    _, alarms = flagged(None)
    print(
        "| Check | Faults found | Raised on the 100 pairs as published | Raised instead or as well |\n|---|--:|--:|---|"
    )
    for check in sys.argv[1:] or ["unreadable", "unpaired", *FAULTS, "settings", "duplicate"]:
        faulty, found = flagged(check)
        more = {name: len(ids - alarms.get(name, set())) for name, ids in found.items() if name != check}
        others = ", ".join(f"{name} {count}" for name, count in more.items() if count > 2 and check != "duplicate")
        hits = len(faulty & found.get(check, set()))
        print(f"| `{check}` | {hits} of {len(faulty)} | {len(alarms.get(check, ()))} | {others} |", flush=True)
