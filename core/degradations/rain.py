"""Streaks of rain, or drops on a window or a lens."""

from twinshot.core.degradations.profile import PLAIN, Degradation, Figure

PROFILE = Degradation(
    presets={"rain": PLAIN},
    input_words=("rain", "rainy", "raindrop"),
    clean_has_more=("darkness",),
    effects=("streaks", "drops", "veil", "blur"),
    figures=(Figure("changed_share", "Rain coverage"),),
    noun="the rain",
    for_more_detail="less rain on the lens",
)
