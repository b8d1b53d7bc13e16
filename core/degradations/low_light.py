"""A short exposure, and a long one of the same scene."""

from twinshot.core.degradations.profile import Degradation

PROFILE = Degradation(
    presets={"low-light": {"chart": {"expected": False}, "checks": {"identical_db": 52, "tolerance_px": 0.3}}},
    input_words=("low",),
    clean_has_more=("brightness", "contrast"),
)
