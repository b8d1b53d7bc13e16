"""Whether what the model learned shows that the pairs are sound.

Beating the unprocessed input proves little, since under haze a flat grey picture does that too. The model must also
beat a control that never sees the input, and recover structure as well as brightness.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from twinshot.baseline.scores import Margin, Method, PairScores

_MIN_SCENES_FOR_INTERVAL = 3
_CONDITIONS: tuple[tuple[Method, str, float, str], ...] = (
    ("unprocessed", "psnr", 0.1, "is no closer to the targets than the inputs are: they may be the same pictures"),
    ("unprocessed", "ssim", 0.0, "recovers no structure beyond the inputs'"),
    ("control", "psnr", 0.1, "does no better than a guess that ignores the input: the pairs may be mismatched"),
    ("control", "structure", 0.2, "gives detail that does not follow the targets': the pairs may be mismatched"),
)


def judge(validation: Sequence[PairScores]) -> tuple[list[Margin], list[str]]:
    """The margins, and a sentence for each that falls short."""
    margins, failures = [], []
    for other, metric, needed, meaning in _CONDITIONS:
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
        margins.append(Margin(other, metric, mean, needed, interval))
        if not mean > needed:
            failures.append(
                f"The baseline {meaning} ({metric} {mean:+.3g} over {other}; it needs more than {needed:g})."
            )
    return margins, failures
