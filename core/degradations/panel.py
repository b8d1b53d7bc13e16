"""A camera behind a display panel."""

from twinshot.core.degradations.profile import BLUR, BRIGHTNESS, NOISE, Degradation

PROFILE = Degradation(
    presets={
        # The published UDC pictures are linear.
        "udc": {
            "source": {"encoding": "linear"},
            "image": {"bits": 16, "encoding": "linear"},
            "chart": {"expected": False},
            "split": {"sizes": (240, 30, 30)},
            "checks": {"identical_db": 52, "tolerance_px": 0.1},
        }
    },
    input_words=("display", "toled", "poled", "flare"),
    clean_has_more=("contrast", "sharpness"),
    effects=("light", "colour", "blur", "noise", "glare"),
    figures=(BLUR, BRIGHTNESS, NOISE),
    noun="the panel",
)
