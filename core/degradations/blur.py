"""Motion blur or defocus."""

from twinshot.core.degradations.profile import Degradation

PROFILE = Degradation(
    presets={"blur": {"chart": {"expected": False}, "checks": {"identical_db": 52, "tolerance_px": 0.3}}},
    input_words=("blur", "blurry", "blurred"),
    clean_has_more=("contrast", "sharpness"),
    skipped_checks=("motion",),
)
