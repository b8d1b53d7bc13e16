"""What twinshot needs to know about a kind of degradation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Clue = Literal["contrast", "brightness", "sharpness"]
"""A quality of which the clean frame has more."""


@dataclass(frozen=True)
class Degradation:
    """The profile of one kind of degradation."""

    presets: Mapping[str, Mapping[str, Any]]
    """By name, the recipe keys that differ from the defaults. The first preset is the usual one."""
    input_words: tuple[str, ...]
    """Words for an input in file and folder names that point to this kind."""
    clean_has_more: tuple[Clue, ...]
    """What tells the clean frame from the degraded one. On a memory card, the first clue decides."""
    is_veil: bool = False
    """Whether it lays light over the scene, as haze does, so that a target can be veiled too."""
    exposure_may_differ: bool = True
    """Whether another shutter speed, aperture or ISO for the input is intended."""
    skipped_checks: tuple[str, ...] = ()
    """Checks that would report the degradation itself."""
    map_caption: str = "Detail lost"
    """What the report's map of the degradation shows."""

    @property
    def preset(self) -> str:
        """The name of its usual preset."""
        return next(iter(self.presets))
