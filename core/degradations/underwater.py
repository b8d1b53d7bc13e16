"""A scene through water, and a clear or corrected view of it."""

from twinshot.core.degradations.profile import BLUR, PLAIN, Degradation, Figure

PROFILE = Degradation(
    presets={"underwater": PLAIN},
    input_words=("underwater",),
    clean_has_more=("red",),
    effects=("veil", "light", "colour", "blur"),
    figures=(Figure("red_loss_ev", "Red lost EV"), BLUR),
    noun="the water",
    for_more_detail="clearer water or more light",
)
