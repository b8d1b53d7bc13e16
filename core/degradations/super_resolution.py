"""A small picture, and one of the same view at a whole multiple of its size."""

from twinshot.core.degradations.profile import PLAIN, Degradation, Figure

PROFILE = Degradation(
    presets={"super-resolution": PLAIN},
    input_words=("lr", "bicubic"),
    clean_has_more=("sharpness",),
    effects=("size", "blur", "noise"),
    figures=(Figure("scale", "Scale", 0),),
    noun="the lower resolution",
)
