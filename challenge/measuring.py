"""The metrics of one picture, with the masks and border that apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from twinshot.calibration.colour import delta_e_2000, srgb_to_lab_d65
from twinshot.challenge.matching import is_result
from twinshot.challenge.pairs import ScoredPair, TargetSet, match_pairs, one_for_each_target, scale_of
from twinshot.challenge.submission import files_below
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import MIN_SIDE, read_image
from twinshot.core.metrics import luma, psnr, ssim
from twinshot.core.progress import Runner
from twinshot.core.ssim_presets import SSIM_PRESETS
from twinshot.core.tables import parse_number, read_rows
from twinshot.core.transfer import Encoding, recode, srgb_to_linear
from twinshot.core.workers import strips


@dataclass(frozen=True)
class Metric:
    """How a measure is shown and ranked."""

    title: str
    digits: int
    sign: int
    """1 if higher is better, else -1."""
    sees_target: bool = True


METRICS = {
    "psnr": Metric("PSNR", 2, 1),
    "ssim": Metric("SSIM", 4, 1),
    "psnr_y": Metric("PSNR-Y", 2, 1),
    "ciede2000": Metric("CIEDE2000", 2, -1),
    "lpips": Metric("LPIPS", 3, -1),
    "niqe": Metric("NIQE", 2, -1, sees_target=False),
    "pi": Metric("PI", 3, -1, sees_target=False),
}
_RELEASE_MASKS = ("chart", "motion", "redaction")
_PERCEPTUAL = {"lpips", "niqe", "pi"}
"""Their models have learnt from sRGB pictures, so linear ones are converted for them."""
_PI_SHAVE = 4
_MA_NAMES = ("image", "file", "id", "name")


@dataclass(frozen=True)
class Measures:
    """How to score. PSNR and SSIM are always given, and `metrics` names any others.

    >>> measures = twinshot.Measures(ssim="skimage", border=4)
    >>> twinshot.score(release / "test/target", release, measures=measures).mean["ssim"]
    1.0
    """

    metrics: Sequence[str] = ()
    ssim: str = "wang"
    border: int = 0
    masks: Sequence[str | Path] = ()
    """"chart" or "motion" for a release's own, "none", or a folder of pictures that are white on what to leave out."""
    bits: int | None = None
    """The depth to compare in, 8 or 16."""
    lpips_net: str = "alex"
    lpips_weights: str | Path | None = None
    niqe_model: str | Path | None = None


class MetricSet:
    """The metrics that `measures` asks for, ready for pictures of `pairs` in `encoding`."""

    def __init__(
        self,
        measures: Measures,
        known: TargetSet,
        pairs: Sequence[ScoredPair],
        encoding: Encoding,
        runner: Runner,
        *,
        with_pi: bool,
    ) -> None:
        asked = {"psnr", "ssim", *measures.metrics, *(["pi"] if with_pi else [])}
        asked |= {name for name, given in (("lpips", measures.lpips_weights), ("niqe", measures.niqe_model)) if given}
        _check(measures, asked, with_pi)
        self.measures, self.encoding = measures, encoding
        self.metrics = [name for name in METRICS if name in asked]
        self.mask_names, self.masks = _find_masks(measures.masks, known, pairs)
        self.definitions = {
            "psnr": "in dB, over RGB",
            "ssim": f"{measures.ssim}: {SSIM_PRESETS[measures.ssim].description}",
            "psnr_y": "in dB, on BT.601 studio-range Y",
            "ciede2000": f"the mean over pixels, under D65, from {'linear ' * (encoding == 'linear')}sRGB",
        }
        if "lpips" in asked:
            from twinshot.challenge.learned import Lpips

            self._lpips = Lpips(measures.lpips_net, Path(measures.lpips_weights) if measures.lpips_weights else None)
            self.definitions["lpips"] = self._lpips.name
        if measures.niqe_model:
            from twinshot.challenge.niqe import load_niqe_model

            self._niqe = load_niqe_model(Path(measures.niqe_model), runner)
            self.definitions["niqe"] = f"on grey, with {self._niqe.name}"
            self.definitions["pi"] = (
                f"(10 − Ma + NIQE) / 2, with the given Ma scores, and NIQE on Y with {self._niqe.name}"
            )
        converted = dict.fromkeys(_PERCEPTUAL if encoding == "linear" else (), ", after conversion to sRGB")
        self.definitions = {name: self.definitions[name] + converted.get(name, "") for name in self.metrics}

    def measure(
        self, result: np.ndarray, clean: np.ndarray, pair: ScoredPair, ma: float | None
    ) -> tuple[dict[str, float | None], dict[str, str]]:
        """Each metric's value, and the reason for any that has none. The pictures have one shape and depth."""
        keep, border = self._keep(pair, clean.shape[:2]), self.measures.border
        if min(clean.shape[:2]) - 2 * border < MIN_SIDE // 2:
            raise TwinshotError(f"A border of {border} px leaves too little of {pair.target}. Give a smaller one.")
        inside = np.s_[border : clean.shape[0] - border, border : clean.shape[1] - border]
        result, clean = result[inside], clean[inside]
        if keep is not None and not (keep := keep[inside])[5:-5, 5:-5].any():
            raise TwinshotError(f"The mask of {pair.id} leaves nothing to score. White marks what is left out.")

        values: dict[str, float | None] = dict.fromkeys(self.metrics)
        values |= {"psnr": psnr(result, clean, keep), "ssim": ssim(result, clean, keep, preset=self.measures.ssim)}
        undefined = {}
        if "psnr_y" in values:
            values["psnr_y"] = psnr(luma(result), luma(clean), keep)
        if "ciede2000" in values:
            values["ciede2000"] = self._colour_difference(result, clean, keep)
        if self.encoding == "linear" and values.keys() & _PERCEPTUAL:
            result, clean = (recode(pixels, "linear", 16, "srgb") for pixels in (result, clean))
        if "lpips" in values and min(clean.shape[:2]) < MIN_SIDE:
            undefined["lpips"] = f"LPIPS needs {MIN_SIDE} px a side"
        elif "lpips" in values:
            values["lpips"] = self._lpips(result if keep is None else np.where(keep[..., None], result, clean), clean)
        if "niqe" in values:
            from twinshot.challenge.niqe import UndefinedError, grey_levels

            try:
                values["niqe"] = self._niqe.distance(grey_levels(result))
                if ma is not None:
                    shaved = luma(result)[_PI_SHAVE:-_PI_SHAVE, _PI_SHAVE:-_PI_SHAVE, 0]
                    values["pi"] = (10 - ma + self._niqe.distance(np.round(shaved / 257))) / 2
                elif "pi" in values:
                    undefined["pi"] = "no Ma score was given"
            except UndefinedError as error:
                undefined = undefined | {name: str(error) for name in ("niqe", "pi") if values.get(name, 0) is None}
        return values, undefined

    def _keep(self, pair: ScoredPair, shape: tuple[int, ...]) -> np.ndarray | None:
        keep, scale = None, scale_of(pair) if self.masks[pair.id] else 1
        for path in self.masks.get(pair.id, []):
            mask = read_image(path)[..., 1]
            mask = mask[: len(mask) - len(mask) % scale, : mask.shape[1] - mask.shape[1] % scale]
            if mask.shape != shape:
                cause = f"it is {mask.shape[1]}×{mask.shape[0]}, and its target is {shape[1]}×{shape[0]}"
                raise TwinshotError(str(UnreadableError(path, cause, "Give masks of the targets' size.")))
            # Half of its own white, which suits masks of 0 and 1 as well as JPEG's ripples.
            clear = mask <= mask.max() // 2
            keep = clear if keep is None else keep & clear
        return keep

    def _colour_difference(self, result: np.ndarray, clean: np.ndarray, keep: np.ndarray | None) -> float:
        light = np.linspace(0, 1, np.iinfo(clean.dtype).max + 1)
        light = light if self.encoding == "linear" else srgb_to_linear(light)
        total, count = 0.0, 0
        for strip in strips(len(clean), max(2**14 // clean.shape[1], 1)):
            rows = slice(strip.start, strip.stop)
            differences = delta_e_2000(*(srgb_to_lab_d65(light[pixels[rows]]) for pixels in (result, clean)))
            differences = differences if keep is None else differences[keep[rows]]
            total, count = total + float(differences.sum()), count + differences.size
        return total / count


def read_ma_scores(table: Path, pairs: Sequence[ScoredPair]) -> dict[str, float]:
    """By id, from a table with a picture's name and its Ma score."""
    rows = read_rows(table, lambda names: "ma" in names and bool(names & {*_MA_NAMES}), "the columns `image` and `ma`")
    scores: dict[str, float] = {}
    for line, row in rows:
        name = next(row[column] for column in _MA_NAMES if column in row).replace("\\", "/")
        try:
            score = parse_number(row["ma"])
        except ValueError:
            score = -1
        if not 0 <= score <= 10:
            raise TwinshotError(f"{table}, line {line}: `ma` is {row['ma']!r}. Give a number from 0 to 10.")
        if scores.setdefault(name if is_result(name) else f"{name}.png", score) != score:
            raise TwinshotError(f"{table}, line {line}, gives {name} a second score. Keep one.")
    found = match_pairs(scores, pairs)
    if wrong := found.missing + [name for name, files in found.files.items() if files[1:]]:
        raise TwinshotError(f"{table} needs exactly one row for each picture, and has not for {', '.join(wrong[:20])}.")
    return {name: scores[file] for name, (file,) in found.files.items()}


def _check(measures: Measures, asked: set[str], with_pi: bool) -> None:
    if unknown := sorted(asked - METRICS.keys()):
        raise TwinshotError(f"There is no metric {unknown[0]!r}. Choose from {', '.join(METRICS)}.")
    if measures.ssim not in SSIM_PRESETS:
        raise TwinshotError(f"There is no SSIM preset {measures.ssim!r}. Choose from {', '.join(SSIM_PRESETS)}.")
    if measures.border < 0 or measures.bits not in (None, 8, 16):
        raise TwinshotError("The border must be 0 or more, and the bits 8 or 16.")
    if "pi" in asked and not with_pi:
        raise TwinshotError("The perceptual index needs Ma scores. Give them in a table with the columns image and ma.")
    if asked & {"niqe", "pi"} and not measures.niqe_model:
        raise TwinshotError(
            "NIQE and the perceptual index need a model of clean pictures. Give --niqe-model with the published "
            "modelparameters.mat, or with a release to fit one to."
        )


def _find_masks(
    asked: Sequence[str | Path], known: TargetSet, pairs: Sequence[ScoredPair]
) -> tuple[list[str], dict[str, list[Path]]]:
    """Their names, and their files by id. A release may leave its chart unscored. Redactions are always masked."""
    if not asked and known.release and known.release.recipe.chart.handling == "unscored":
        asked = ["chart"]
    asked = [kind for kind in asked if kind not in ("none", "redaction")]
    if any("redaction" in pair.masks for pair in pairs):
        asked.append("redaction")
    masks: dict[str, list[Path]] = {pair.id: [] for pair in pairs}
    for kind in asked:
        if kind in _RELEASE_MASKS:
            if kind != "redaction" and not known.release:
                raise TwinshotError(f"Only a release has {kind} masks, and {known.path} is none. Give their folder.")
            found = {pair.id: [pair.masks[str(kind)]] for pair in pairs if kind in pair.masks}
        else:
            files = {name.replace("_mask.", "."): name for name in files_below(Path(kind)) if is_result(name)}
            targets = one_for_each_target(pairs)
            if not any(match_pairs(files, part).files for part in (known.pairs, targets)):
                raise TwinshotError(
                    f"{kind} holds no mask that is named like a target. Give chart, motion or a folder of masks."
                )
            # A mask that is named after a target belongs to all the pairs of that target.
            own, shared = (match_pairs(files, part).files for part in (pairs, targets))
            by_target = {pair.target: shared.get(pair.id, []) for pair in targets}
            found = {
                pair.id: [Path(kind, files[file]) for file in own.get(pair.id) or by_target[pair.target]]
                for pair in pairs
            }
        for name, paths in found.items():
            masks[name] += paths
    return [Path(kind).name for kind in asked], masks
