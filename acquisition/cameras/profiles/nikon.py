"""Nikon D and Z bodies."""

from typing import ClassVar

from twinshot.acquisition.cameras.camera import SetupError
from twinshot.acquisition.cameras.profiles.profile import Choices, Profile

_QUALITY, _RAW, _RAW_AND_FINE, _LAST_OF_MANY = "5004", "7", "12", "13"


class Nikon(Profile):
    """A Nikon body."""

    shutter_names = ("shutterspeed2", "shutterspeed")  # The first gives exact fractions.
    kelvin_names = ("colortemperature", "d01e")
    raw = ("NEF (Raw)",)
    raw_and_jpeg = ("NEF+Fine", "NEF+Fine*", "NEF+Normal", "NEF+Basic")
    # Auto ISO is a switch of its own, and works in mode M too.
    needed: ClassVar[Choices] = {"capturemode": ("Single Shot",), "autoiso": ("Off",), "bracketing": ("Off",)}
    preferred: ClassVar[Choices] = {"autofocus": ("Off",), "dlighting": ("Off",)}
    raw_menus = "set Image quality to NEF (RAW) + JPEG fine, and the role of the card in slot 2 to Overflow"
    stabiliser = "Vibration Reduction"

    def choose_quality(self, with_jpeg: bool) -> None:
        """Bodies with six JPEG qualities go by number, since libgphoto2 may give them the names of older bodies."""
        if _LAST_OF_MANY not in self.config.choices(_QUALITY):
            super().choose_quality(with_jpeg)
        elif not self.config.choose(_QUALITY, _RAW_AND_FINE if with_jpeg else _RAW):
            raise SetupError(f"The camera's image quality does not change. In its menu, {self.raw_menus}.")
