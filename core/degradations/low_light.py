"""A short exposure, and a long one of the same scene."""

from twinshot.core.degradations.profile import BRIGHTNESS, EXACT, NOISE, Degradation

PROFILE = Degradation(
    presets={"low-light": EXACT},
    input_words=("low", "short", "dark"),
    clean_has_more=("brightness", "contrast"),
    effects=("light", "colour", "noise"),
    figures=(BRIGHTNESS, NOISE),
    noun="the low light",
    for_more_detail="a longer exposure",
)
