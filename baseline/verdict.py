"""Whether what the model learned shows that the pairs are sound, and which of them it casts doubt on.

Beating the unprocessed input proves little, since under haze a flat grey picture does that too. The model must also
beat a control that never sees the input, and recover structure as well as brightness.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from twinshot.baseline.scores import METRIC_NAMES, Margin, Method, PairScores, Suspect, Verdict

_MIN_SCENES_FOR_INTERVAL = 3
_MIN_STRUCTURE = 0.2
_NEEDED_LEADS: tuple[tuple[Method, str, float], ...] = (
    ("unprocessed", "psnr", 0.1),
    ("unprocessed", "ssim", 0.0),
    ("control", "psnr", 0.1),
    ("control", "structure", _MIN_STRUCTURE),
)
_RIVALS = {"unprocessed": "the unprocessed input", "control": "a control that never sees the input"}
_SAME_PICTURE_DB, _SAME_PICTURE_SSIM = 48, 0.995
_MIN_PEERS = 5
_SUSPECT_DEVIATIONS = 3.5
_SUSPECT_GAPS = {"structure": 0.25, "psnr": 6.0}


def measure_margins(validation: Sequence[PairScores]) -> list[Margin]:
    """The leads that the verdict rests on. Each scene counts once, however many pairs it has."""
    margins = []
    for other, metric, needed in _NEEDED_LEADS:
        by_scene = defaultdict(list)
        for pair in validation:
            by_scene[pair.scene].append(
                getattr(pair.methods["baseline"], metric) - getattr(pair.methods[other], metric)
            )
        gains = np.array([np.mean(values) for values in by_scene.values()])
        mean, interval = float(gains.mean()), None
        if len(gains) >= _MIN_SCENES_FOR_INTERVAL:
            reach = float(stdtrit(len(gains) - 1, 0.975) * gains.std(ddof=1) / np.sqrt(len(gains)))
            interval = mean - reach, mean + reach
        margins.append(Margin(other, metric, mean, needed, interval, len(gains)))
    return margins


def reach_verdict(
    margins: Sequence[Margin], validation: Sequence[PairScores], is_reference: bool
) -> tuple[Verdict, list[str]]:
    """The verdict, and the sentences that explain it.

    Only the reference is known to learn from sound pairs. If another model falls short, and the pairs show no fault
    of their own, the verdict is "unvalidated".
    """
    shortfalls = [
        f"The baseline's lead in {METRIC_NAMES[margin.metric]} over {_RIVALS[margin.over]} is {margin.mean:+.3g}. "
        f"It needs more than {margin.needed:g}."
        for margin in margins
        if not margin.is_met
    ]
    if not shortfalls:
        return "passed", []
    if fault := _fault_of_pairs(validation):
        return "failed", [*shortfalls, fault]
    if is_reference:
        advice = (
            "The inputs do show their targets' scenes. Train for more steps, or on more pairs. If that does not help, "
            "look for shifted or swapped pairs with `twinshot qa`."
        )
        return "failed", [*shortfalls, advice]
    advice = (
        "This model may be too weak for these pairs, or need more training. Its result says nothing against the "
        "data. To validate the data, train without --model."
    )
    return "unvalidated", [*shortfalls, advice]


def _fault_of_pairs(validation: Sequence[PairScores]) -> str | None:
    """A fault that shows in the unprocessed inputs, and so does not depend on the model."""

    def typical(method: Method, metric: str) -> float:
        return float(np.median([getattr(pair.methods[method], metric) for pair in validation]))

    if typical("unprocessed", "psnr") > _SAME_PICTURE_DB and typical("unprocessed", "ssim") > _SAME_PICTURE_SSIM:
        return "The inputs hardly differ from their targets: they may be the same pictures."
    if max(typical("unprocessed", "structure"), typical("baseline", "structure")) < _MIN_STRUCTURE:
        return "The inputs' detail does not follow their targets': the pairs may be mismatched."
    return None


def doubts(margins: Sequence[Margin]) -> list[str]:
    """A sentence if there are too few scenes to be sure of the margins that were met."""
    scenes = margins[0].scenes
    if scenes < _MIN_SCENES_FOR_INTERVAL:
        return ["The verdict rests on fewer than three validation scenes, too few for an interval."]
    unsure = [
        f"{METRIC_NAMES[margin.metric]} over {_RIVALS[margin.over]}"
        for margin in margins
        if margin.interval and margin.interval[0] <= margin.needed < margin.mean
    ]
    if not unsure:
        return []
    return [
        f"{scenes} validation scenes are too few to be sure of the lead in {' and '.join(unsure)}: "
        "the 95% interval reaches below what is needed."
    ]


def find_suspects(pairs: Sequence[PairScores]) -> list[Suspect]:
    """Among training and validation pairs, those far below the median, both by the others' spread and outright."""
    suspects: dict[str, Suspect] = {}
    for metric, least_gap in _SUSPECT_GAPS.items():
        # A model learns its training pairs' brightness by heart, but cannot so learn their detail.
        groups = [("train", "val")] if metric == "structure" else [("train",), ("val",)]
        for splits in groups:
            peers = [pair for pair in pairs if pair.split in splits]
            if len(peers) < _MIN_PEERS:
                continue
            values = np.array([getattr(pair.methods["baseline"], metric) for pair in peers])
            typical = float(np.median(values))
            deviation = 1.4826 * float(np.median(np.abs(values - typical)))
            for pair, value in zip(peers, values.tolist(), strict=True):
                if typical - value > max(_SUSPECT_DEVIATIONS * deviation, least_gap):
                    suspects.setdefault(pair.id, Suspect(pair.id, pair.split, metric, value, typical))
    return [suspects[pair.id] for pair in pairs if pair.id in suspects]
