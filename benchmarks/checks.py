"""Recall and precision of each check, on real pairs as published and with faults put in. It takes about 15 minutes.

usage: python benchmarks/checks.py [FAULT...]
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import twinshot
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.transfer import srgb_to_linear

from faults import OBJECTS, in_linear_light
from harness import DATA, real_pairs

# The preset, the targets and the inputs of each sample in published/.
PUBLISHED = {
    "polyu": ("noise", "*/*mean*", "*/*real*"),
    "rain100L": ("rain", "*/*/norain/*", "*/*/rain/*"),
    "raindrop": ("rain", "clean*/*", "rain*/*"),
    "euvp": ("underwater", "GTr_A/*", "A/*"),
    "set5": ("super-resolution", "HR/*", "LR*/*/*"),
    "sots": ("haze", "target/*", "input/*"),
    "udc-flare": ("udc", "HQ/*", "LQ/*"),
}
# Model-labelled, from the pictures. Every other finding on a published pair, or beside another fault, counts as false.
TRUE_AS_PUBLISHED = {"misaligned", "light_drift"}
# These faults do change the input's gain: one brightens the frames by different factors, the other claims more ISO.
TRUE_BESIDE = {("clipping", "light_drift"), ("settings", "light_drift")}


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
    "channels": lambda t, i, other, rng: (t, i[..., ::-1] if rng.random() < 0.7 else i[..., [1, 1, 1]]),
    "misaligned: turned": lambda t, i, other, rng: (
        t,
        [i[:, ::-1], i[::-1], np.rot90(i), i[::-1, ::-1]][rng.integers(4)],
    ),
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
                write_png(path, np.ascontiguousarray(pixels))
            if fault == "duplicate":
                write_png(folder / f"{number}copy_{role}.png", recompressed(pixels))
        if fault == "unreadable":
            path.write_bytes(path.read_bytes()[:-5000])
    return {"unpaired": faulty - {"0"}, "duplicate": {f"{name}copy" for name in faulty}}.get(fault, faulty)


def audit(folder, preset="haze"):
    """By check, the ids with an error or a warning, and the findings of any severity by id."""
    strong, found = defaultdict(set), defaultdict(dict)
    recipe = twinshot.load_recipe(preset, {"source.encoding": "srgb"})
    for finding in twinshot.qa(folder, Path(folder, "qa"), recipe=recipe).findings:
        if not finding.is_general and (finding.check != "duplicate" or finding.severity == "error"):
            ids = finding.ids or [finding.files[0].split("_")[0]]
            found[finding.check] |= dict.fromkeys(ids, finding)
            strong[finding.check] |= set(ids) if finding.severity != "note" else set()
    return strong, found


def flagged(fault):
    with tempfile.TemporaryDirectory() as scratch:
        return write_set(Path(scratch), fault), *audit(scratch)


def published_sets():
    yield "NH-HAZE and O-HAZE", "haze", real_pairs()
    for name, (preset, *patterns) in PUBLISHED.items():
        targets, inputs = (sorted((DATA / "published" / name).glob(pattern)) for pattern in patterns)
        yield name, preset, list(zip(targets * (len(inputs) // len(targets)), inputs, strict=True))


def with_objects(preset, pairs, kinds):
    """Audit the pairs, each after the next of `kinds` in turn. Also returns the box of each change."""
    with tempfile.TemporaryDirectory() as scratch:
        boxes = {}
        for number, paths in enumerate(pairs):
            target, degraded = map(read_image, paths)
            if kinds:
                target, degraded, mask = kinds[number % len(kinds)](target, degraded, np.random.default_rng(number))
                boxes[str(number)] = np.multiply(cv2.boundingRect(mask.astype(np.uint8)), len(degraded) / len(target))
            write_png(Path(scratch, f"{number}_GT.png"), target)
            write_png(Path(scratch, f"{number}_input.png"), degraded)
        return boxes, *audit(scratch, preset)


def overlap(first, second):
    return all(a < c + d and c < a + b for a, b, c, d in ((*first[k::2], *second[k::2]) for k in (0, 1)))


def measure_sets(right, wrong):
    """Print a row for each set, and count its findings. Returns the warnings on the haze pairs."""
    print("| Set | Pairs | Errors and warnings as published | Objects warned of | With notes |\n|---|--:|---|--:|--:|")
    baseline = None
    for name, preset, pairs in published_sets():
        _, alarms, _ = with_objects(preset, pairs, [])
        baseline = baseline or alarms
        for check, ids in alarms.items():
            (right if check in TRUE_AS_PUBLISHED else wrong)[check] += len(ids)
        boxes, strong, found = with_objects(preset, pairs, list(OBJECTS.values()))
        hits = {key for key, each in found["motion"].items() if any(overlap(box, boxes[key]) for box in each.boxes)}
        right["motion"] += len(hits & strong["motion"])
        wrong["motion"] += len(strong["motion"] - hits - alarms["motion"])
        raised = ", ".join(f"`{check}` {len(ids)}" for check, ids in alarms.items() if ids) or "none"
        print(f"| {name} | {len(pairs)} | {raised} | {len(hits & strong['motion'])} | {len(hits)} |", flush=True)
    return baseline


def main(faults):
    right, wrong = Counter(), Counter()
    alarms = flagged(None)[1] if faults else measure_sets(right, wrong)
    print("\n| Fault | Found | Without notes | Raised instead or as well |\n|---|--:|--:|---|")
    for fault in faults or ["unreadable", "unpaired", *FAULTS, "settings", "duplicate"]:
        check, (faulty, strong, found) = fault.split(":")[0], flagged(fault)
        right[check] += len(hits := faulty & strong[check])
        # The copies have their originals' findings.
        more = {name: {each.removesuffix("copy") for each in ids} - alarms[name] for name, ids in strong.items()}
        more[check] = strong[check] - faulty - alarms[check]
        for name, ids in more.items():
            (right if (fault, name) in TRUE_BESIDE else wrong)[name] += len(ids)
        others = ", ".join(f"{name} {len(ids)}" for name, ids in more.items() if ids)
        print(f"| {fault} | {len(faulty & set(found[check]))} of {len(faulty)} | {len(hits)} | {others} |", flush=True)
    print("\n| Check | Precision |\n|---|--:|")
    for check in right + wrong:
        print(f"| `{check}` | {right[check]} of {right[check] + wrong[check]} |")


if __name__ == "__main__":
    main(sys.argv[1:])
