"""How a body is driven when nothing is known of its maker. Each maker's profile changes what differs."""

import math
from collections.abc import Mapping
from typing import ClassVar

from twinshot.acquisition.cameras.camera import CameraError, Exposure, SetupError, nearest
from twinshot.acquisition.cameras.config import Config
from twinshot.acquisition.cameras.values import ISOS, by_number, number_in, usual_shutters

Choices = Mapping[str, tuple[str, ...]]
"""By a setting's name, the values that will do, with the best first."""

_HALF_A_STOP = 2**0.25  # As a ratio of f-numbers.


class Profile:
    """A body's settings in twinshot's terms. The names and values are libgphoto2's."""

    # Of several names, the first that the body has is used.
    shutter_names: ClassVar[tuple[str, ...]] = ("shutterspeed",)
    aperture_names: ClassVar[tuple[str, ...]] = ("f-number", "aperture")
    program_names: ClassVar[tuple[str, ...]] = ("expprogram",)
    kelvin_names: ClassVar[tuple[str, ...]] = ("colortemperature",)
    quality_name: ClassVar[str] = "imagequality"
    raw: ClassVar[tuple[str, ...]] = ()
    """The qualities that give a RAW file alone. With none, the quality stays as the user has set it."""
    raw_and_jpeg: ClassVar[tuple[str, ...]] = ()
    needed: ClassVar[Choices] = {"capturemode": ("Single Shot",)}
    """The camera is refused if it has one of these settings, and that keeps another value."""
    preferred: ClassVar[Choices] = {}
    """These are set where the body allows it."""
    raw_menus: ClassVar[str] = "set the image quality to RAW or RAW+JPEG"
    """What to do in the camera's menu when no RAW file arrives."""
    stabiliser: ClassVar[str] = "image stabilisation"

    def __init__(self, config: Config) -> None:
        self.config = config
        self._shutter, self._aperture = config.first(*self.shutter_names), config.first(*self.aperture_names)
        self._has_copy = False

    def make_manual(self, with_jpeg: bool) -> None:
        """Turn off everything automatic, and choose which files a shot gives. Raises `SetupError` with the remedy."""
        config = self.config
        if (program := config.get(config.first(*self.program_names))) not in (None, "M", "Manual"):
            raise SetupError(f"The camera is in mode {program}, which adapts to the scene. Set its shooting mode to M.")
        if config.first("focusmode") and not config.choose("focusmode", "Manual"):
            raise SetupError("The camera stays in autofocus, which hunts in haze. Set manual focus on body and lens.")
        # The destination comes first, because it unlocks other settings.
        self._has_copy = self.choose_destination()
        self.choose_quality(with_jpeg)
        for name, wanted in {**self.needed, **self.preferred}.items():
            if config.first(name) and not config.choose(name, *wanted) and name in self.needed:
                raise SetupError(
                    f"The camera's {name} stays at {config.get(name)}. Set it to {wanted[0]} on the camera."
                )

    def choose_destination(self) -> bool:
        """Send photographs to the card if it has room, and else to the computer alone. Returns whether it is used."""
        if self.config.card_has_room() and self.config.choose("capturetarget", "Memory card"):
            return True
        self.config.choose("capturetarget", "Internal RAM")
        return False

    def choose_quality(self, with_jpeg: bool) -> None:
        """Ask for a RAW file from each shot, and perhaps a JPEG."""
        wanted = self.raw_and_jpeg if with_jpeg else self.raw
        if wanted and not self.config.choose(self.quality_name, *wanted):
            raise SetupError(f"The camera does not change to {wanted[0]}. Set that quality in its menu.")

    def files_of_a_shot(self, with_jpeg: bool) -> int | None:
        """How many files each shot gives, of which one is a RAW file. It is `None` if that is not known."""
        return 1 + with_jpeg if self.raw else None

    def remarks(self) -> list[str]:
        """What the user should check by hand, or know."""
        remarks = []
        if not self.raw:
            remarks.append(
                "twinshot has no profile for this maker. Set the camera to M, manual focus, a fixed ISO and RAW."
            )
        if (stabiliser := self.config.get("imagestabilization")) != "Off":
            state = "does not report its stabiliser" if stabiliser is None else "keeps its stabiliser on"
            remarks.append(f"This body {state}. Check that {self.stabiliser} is off.")
        if not self._has_copy:
            remarks.append("This body keeps no copy on its card, so the session holds the only one.")
        if not self._apertures():
            now = f" It is f/{f_number:g}." if (f_number := self.f_number()) else ""
            remarks.append(f"The aperture cannot be set from the computer.{now} Set it on the lens, and leave it.")
        return remarks

    def battery_percent(self) -> int | None:
        """The charge, or `None` if the body does not know it."""
        percent = number_in(self.config.get("batterylevel"))
        return round(percent) if percent and percent <= 100 else None

    def f_number(self) -> float | None:
        """The present aperture, or `None` if the lens does not report one."""
        return number_in(self.config.get(self._aperture))

    def exposure(self) -> Exposure:
        """The present settings."""
        return Exposure(number_in(self.config.get(self._shutter)), self.f_number(), number_in(self.config.get("iso")))

    def shutters(self) -> dict[float, str]:
        """The speeds that can be set, in seconds, with their spelling."""
        return usual_shutters(self.config.choices(self._shutter))

    def isos(self) -> dict[float, str]:
        """The ISO values that can be set, with their spelling. A body that lists none is offered the usual ones."""
        listed = {iso: text for iso, text in by_number(self.config.choices("iso")).items() if iso >= ISOS[0]}
        return listed or (by_number(map(str, ISOS)) if self.config.first("iso") else {})

    def _apertures(self) -> dict[float, str]:
        """It is empty for a lens without contacts, one with its ring in use, and one with a single aperture."""
        if self.f_number() is None or not self.config.is_writable(self._aperture):
            return {}
        listed = by_number(self.config.choices(self._aperture))
        return listed if len(listed) > 1 else {}

    def set_exposure(self, exposure: Exposure) -> None:
        """Set the nearest values that the body has. An aperture that only the lens can change is left alone."""
        if exposure.iso and (isos := self.isos()):
            self._set_number("iso", isos, exposure.iso)
        if exposure.f_number and (apertures := self._apertures()):
            if abs(math.log(nearest(list(apertures), exposure.f_number) / exposure.f_number, _HALF_A_STOP)) > 1:
                raise SetupError(
                    f"The lens has no f/{exposure.f_number:g}. "
                    f"Set an f_number from {min(apertures):g} to {max(apertures):g}."
                )
            self._set_number(self._aperture, apertures, exposure.f_number)
        if exposure.shutter_s and (shutters := self.shutters()):
            self._set_number(self._shutter, shutters, exposure.shutter_s)

    def _set_number(self, name: str, choices: dict[float, str], value: float) -> None:
        wanted = nearest(list(choices), value)
        if not self.config.set(name, choices[wanted], lambda found: number_in(found) == wanted):
            raise SetupError(
                f"The camera's {name} stays at {self.config.get(name)} instead of {choices[wanted]}. "
                "Ask for a value that body and lens have, or set it on the camera."
            )

    def set_balance(self, kelvin: float) -> None:
        """Fix the white balance at a colour temperature, or at daylight on a body that has no such setting."""
        config, by_kelvin = self.config, ("Choose Color Temperature", "Color Temperature")
        listed, name = config.choices("whitebalance"), config.first(*self.kelvin_names)
        if name and set(by_kelvin) & set(listed):
            is_fixed = config.choose("whitebalance", *by_kelvin) and config.set_nearest(name, kelvin)
        else:
            is_fixed = "Daylight" not in listed or config.choose("whitebalance", "Daylight")
        if not is_fixed:
            raise CameraError(f"The camera's white balance does not change to {kelvin:.0f} K. Leave its menus.")
