"""Any other kind. It assumes nothing about the degradation, so it cannot tell which frame is the clean one."""

from twinshot.core.degradations.profile import BLUR, BRIGHTNESS, NOISE, PLAIN, Degradation

PROFILE = Degradation(
    # The degradation may be no more than JPEG compression.
    presets={"other": {**PLAIN, "checks": {"identical_db": 65}}},
    input_words=(),
    clean_has_more=(),
    effects=("veil", "light", "colour", "blur", "noise", "overlay", "streaks", "drops", "glare", "shadow"),
    figures=(BRIGHTNESS, BLUR, NOISE),
    noun="the degradation",
    for_more_detail="a weaker degradation or more light",
)
