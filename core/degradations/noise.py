"""A noisy shot, and a long exposure or the mean of many shots."""

from twinshot.core.degradations.profile import NOISE, PLAIN, Degradation

PROFILE = Degradation(
    presets={"noise": PLAIN},
    input_words=("noisy", "noise"),
    clean_has_more=("smoothness",),
    effects=("noise",),
    figures=(NOISE,),
    noun="the noise",
)
