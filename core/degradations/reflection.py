"""A scene behind glass that reflects another, and the same scene without the reflection."""

from twinshot.core.degradations.profile import PLAIN, Degradation, Figure

PROFILE = Degradation(
    presets={"reflection": PLAIN},
    input_words=("reflection", "blended"),
    clean_has_more=("darkness",),
    effects=("overlay", "light", "colour"),
    figures=(Figure("changed_share", "Reflection coverage"),),
    noun="the reflection",
    for_more_detail="a weaker reflection",
)
