"""Scores a submission on a Codabench worker, as `twinshot score` does: python3 scorer.py [INPUT OUTPUT]

Workers have no network and no twinshot, so this needs only NumPy, SciPy, Pillow and the few files copied beside it.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from scipy.io import loadmat, whosmat
from scipy.ndimage import correlate1d

from twinshot.challenge.matching import describe_problems, is_hidden, is_result, match_files
from twinshot.challenge.readme import MAX_README_BYTES, Readme, find_readme, parse_readme
from twinshot.core.ssim_presets import LUMA_BLACK, LUMA_WEIGHTS, PSNR_CAP_DB, SSIM_PRESETS, SsimPreset

REFERENCE = "reference.json"
_UNKNOWN = -1  # A leaderboard's cell must be a number.


def main(given: Path, out: Path) -> None:
    """Score `given`/res against `given`/ref into `out`/scores.json, or exit with the submission's problems."""
    reference = json.loads((given / "ref" / REFERENCE).read_bytes())
    folder, targets = given / "res", reference["targets"]
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    names = sorted(name for path in files if not is_hidden(name := path.relative_to(folder).as_posix()))
    results, problems = _find_results(folder, names, reference)
    scores = []
    for target in targets:
        if (result := results.get(target["name"])) is None:
            continue
        clean = _read(given / "ref" / target["file"])
        try:
            pixels = _read(folder / result, clean.shape) if isinstance(result, str) else _as_light(result, clean.shape)
        except Exception as error:  # Pillow fails in many ways on a damaged file.
            problems.append(
                f"{result if isinstance(result, str) else target['name']}: {str(error).replace(str(folder), '')}"
            )
        if not problems:
            keep = np.ones(clean.shape[:2], bool)
            for mask in target["masks"]:
                keep &= _read(given / "ref" / mask)[..., 0] == 0
            preset = SSIM_PRESETS[reference["ssim"]]
            scores.append((_psnr(pixels, clean, keep), _ssim(pixels, clean, keep, preset), clean.size / 3e6))
    if problems:
        raise SystemExit(describe_problems("The submission", problems))

    psnr, ssim, megapixels = np.mean(scores, axis=0).tolist()
    readme = Readme(remarks=["There is no readme.txt."])
    if stated_in := find_readme(names):
        with (folder / stated_in).open("rb") as file:
            readme = parse_readme(file.read(MAX_README_BYTES))
    stated = {
        "runtime": readme.seconds_per_image(megapixels),
        "cpu": {"CPU": 1, "GPU": 0}.get(readme.device or ""),
        "extra_data": readme.extra_data,
    }
    row = {"psnr": psnr, "ssim": ssim} | {
        key: _UNKNOWN if value is None else float(value) for key, value in stated.items()
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / "scores.json").write_text(json.dumps(row, allow_nan=False))
    print(f"PSNR {psnr:.4f} dB, SSIM ({reference['ssim']}) {ssim:.6f}", *map(ascii, readme.remarks), sep="\n")


def _find_results(folder: Path, names: list[str], reference: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """By target, a file's name or a frame; and the problems so far."""
    wanted = [target["name"] for target in reference["targets"]]
    pictures, stacks = list(filter(is_result, names)), [name for name in names if name.lower().endswith(".mat")]
    stacks = [name for name in stacks if Path(name).stem.lower() == "results"] or ([] if pictures else stacks)
    if not stacks:
        found = match_files(pictures, {name: [name] for name in wanted + reference["other_tracks"]})
        problems = [problem for problem in found.problems if problem.partition(":")[0] not in reference["other_tracks"]]
        return {name: files[0] for name, files in found.files.items()}, problems
    width, height = reference["targets"][0]["size"]
    shape = len(wanted), height, width, 3
    try:
        (file,) = (str(folder / name) for name in stacks)
        (name,) = (name for name, found, kind in whosmat(file) if found == shape and kind in ("uint8", "uint16"))
        return dict(zip(wanted, loadmat(file, variable_names=[name], mat_dtype=True)[name], strict=True)), []
    except Exception:  # The reader fails in many ways, and the remedy is always this one.
        return {}, [
            f"Send one results.mat, saved as version 7 or lower, with a uint8 array `results` of shape {shape}."
        ]


def _read(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """RGB from 0 to 1."""
    with Image.open(path, formats=["PNG", "JPEG", "TIFF", "WEBP"]) as image:
        if shape and sorted(image.size) != sorted(shape[:2]):
            raise ValueError(f"it is {image.width}x{image.height}, and its target is {shape[1]}x{shape[0]}.")
        stored = str(image.tile[0][3]) if image.tile else ""
        if image.mode.startswith("I"):
            return _as_light(np.dstack([np.asarray(image).astype(np.uint16)] * 3), shape)
        if image.mode == "F" or (";16" in stored and stored not in ("RGB;16B", "RGBA;16B")):
            raise ValueError("its kind of samples cannot be read here. Save it as an RGB PNG file.")
        pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))[..., :3]
    if ";16" in stored:
        # Pillow keeps only the high byte of 16-bit colour. With the byte order reversed, it gives the low.
        with Image.open(path) as image:
            image.tile = [image.tile[0]._replace(args=stored.replace("16B", "16L"))]
            pixels = pixels.astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(image))[..., :3]
    return _as_light(pixels, shape)


def _as_light(pixels: np.ndarray, shape: tuple[int, ...] | None) -> np.ndarray:
    if shape and pixels.shape != shape:
        raise ValueError(f"it is {pixels.shape[1]}x{pixels.shape[0]}, and its target is {shape[1]}x{shape[0]}.")
    return pixels / np.iinfo(pixels.dtype).max


def _psnr(result: np.ndarray, target: np.ndarray, keep: np.ndarray) -> float:
    error = np.square(result - target)[keep].mean()
    return min(-10 * math.log10(error), PSNR_CAP_DB) if error else PSNR_CAP_DB


def _ssim(result: np.ndarray, target: np.ndarray, keep: np.ndarray, preset: SsimPreset) -> float:
    inside = (slice(preset.margin, -preset.margin),) * 2
    c1, c2 = preset.constants

    def blur(plane: np.ndarray) -> np.ndarray:
        return correlate1d(correlate1d(plane, preset.window, axis=0), preset.window, axis=1)[inside]

    def planes(picture: np.ndarray) -> np.ndarray:
        return (picture @ LUMA_WEIGHTS + LUMA_BLACK)[None] if preset.luma else picture.transpose(2, 0, 1)

    means = []
    for x, y in zip(planes(result), planes(target), strict=True):
        mean_x, mean_y = blur(x), blur(y)
        product, power = mean_x * mean_y, mean_x**2 + mean_y**2
        scores = (
            (2 * product + c1)
            * (2 * (blur(x * y) - product) + c2)
            / ((power + c1) * (blur(x * x + y * y) - power + c2))
        )
        means.append(scores[keep[inside]].mean())
    return float(np.mean(means))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:] or ["/app/input", "/app/output"]))
