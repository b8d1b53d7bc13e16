"""A scene with a cast shadow, and without it."""

from twinshot.core.degradations.profile import PLAIN, Degradation, Figure

PROFILE = Degradation(
    presets={"shadow": PLAIN},
    input_words=("shadow",),
    clean_has_more=("brightness",),
    effects=("shadow",),
    figures=(Figure("shadow_share", "Shadow coverage"), Figure("shadow_ev", "Shadow EV")),
    noun="the shadow",
    map_caption="Light lost",
)
