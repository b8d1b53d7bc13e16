"""What twinshot needs to know about a kind of degradation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Clue = Literal["contrast", "brightness", "sharpness", "smoothness", "darkness", "red"]
"""A quality of which the clean frame has more.

It has more "smoothness" if the input is noisy, more "darkness" if the degradation only adds light, and more "red" if
the degradation absorbs red light.
"""
Effect = Literal["veil", "light", "colour", "blur", "noise", "overlay", "streaks", "drops", "glare", "shadow", "size"]
"""Something that differs on purpose between the frames.

- veil: smooth light lies over the scene, and lowers its contrast.
- light, colour: the brightness or the colour of the whole picture.
- blur, noise: fine detail is lost, or grain is added.
- overlay: the input has structure of its own, through which the scene still shows.
- streaks: thin bright lines lie over the scene.
- drops: many small parts of the scene are blurred or hidden.
- glare: bright lights spread over their surroundings.
- shadow: parts of the scene get less light, with sharp edges.
- size: the input is smaller than the target by a whole factor.
"""

PLAIN: Mapping[str, Any] = {"chart": {"expected": False}, "checks": {"identical_db": 52}}
"""The preset of a kind that is shot without a chart, and whose inputs may be close to their targets."""
EXACT: Mapping[str, Any] = {**PLAIN, "checks": {"identical_db": 52, "tolerance_px": 0.3}}
"""The same, for a kind whose frames are expected to lie closer together."""


@dataclass(frozen=True)
class Figure:
    """A number that describes the degradation in one pair. docs/checks.md defines each."""

    name: str
    """Its key among a pair's measurements."""
    title: str
    """For the head of a column."""
    decimals: int = 2


BLUR = Figure("blur_px", "Blur px")
NOISE = Figure("noise_levels", "Noise σ", 1)
BRIGHTNESS = Figure("brightness_ev", "Brightness EV")


@dataclass(frozen=True)
class Degradation:
    """The profile of one kind of degradation."""

    presets: Mapping[str, Mapping[str, Any]]
    """By name, the recipe keys that differ from the defaults. The first preset is the usual one."""
    input_words: tuple[str, ...]
    """Words for an input in file and folder names that point to this kind."""
    clean_has_more: tuple[Clue, ...]
    """What tells the clean frame from the degraded one. On a memory card, the first clue decides."""
    effects: tuple[Effect, ...]
    """What differs on purpose. No check calls it a fault."""
    figures: tuple[Figure, ...]
    """What describes it in a report, the most telling first. A pair lacks a figure that could not be measured."""
    noun: str
    """What messages call it, as in "the haze"."""
    exposure_may_differ: bool = True
    """Whether another shutter speed, aperture or ISO for the input is intended."""
    skipped_checks: tuple[str, ...] = ()
    """Checks that would report the degradation itself."""
    map_caption: str = "Detail lost"
    """What the report's map of the degradation shows."""
    for_more_detail: str = "more light"
    """What to reshoot with, if a frame shows too little to be registered."""

    @property
    def preset(self) -> str:
        """The name of its usual preset."""
        return next(iter(self.presets))

    @property
    def is_veil(self) -> bool:
        """Whether it only lays light over the scene, as haze does, so that the haze model holds."""
        return self.effects == ("veil",)

    @property
    def has_scale(self) -> bool:
        """Whether the target is a whole number of times the size of its input."""
        return "size" in self.effects
