"""Motion blur or defocus."""

from twinshot.core.degradations.profile import BLUR, EXACT, Degradation

PROFILE = Degradation(
    presets={"blur": EXACT},
    input_words=("blur", "blurry", "blurred", "defocused"),
    clean_has_more=("contrast", "sharpness"),
    effects=("blur",),
    figures=(BLUR,),
    noun="the blur",
    # What moves is what motion blur is made of.
    skipped_checks=("motion",),
    for_more_detail="less blur",
)
