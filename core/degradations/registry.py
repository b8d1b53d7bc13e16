"""The registry of degradations, and the presets that their profiles define."""

from collections.abc import Mapping
from typing import Any

from twinshot.core.degradations.profile import Degradation
from twinshot.core.registry import Registry

DEGRADATIONS = Registry[Degradation](
    "degradation",
    {
        "haze": "twinshot.core.degradations.haze:PROFILE",
        "panel": "twinshot.core.degradations.panel:PROFILE",
        "low-light": "twinshot.core.degradations.low_light:PROFILE",
        "blur": "twinshot.core.degradations.blur:PROFILE",
        "noise": "twinshot.core.degradations.noise:PROFILE",
        "rain": "twinshot.core.degradations.rain:PROFILE",
        "reflection": "twinshot.core.degradations.reflection:PROFILE",
        "shadow": "twinshot.core.degradations.shadow:PROFILE",
        "underwater": "twinshot.core.degradations.underwater:PROFILE",
        "super-resolution": "twinshot.core.degradations.super_resolution:PROFILE",
        "other": "twinshot.core.degradations.other:PROFILE",
    },
)


def presets() -> dict[str, Mapping[str, Any]]:
    """By name, the recipe keys that each preset sets."""
    return {
        preset: {"degradation": name, **settings}
        for name, profile in DEGRADATIONS.items()
        for preset, settings in profile.presets.items()
    }
