"""Canon EOS bodies."""

from typing import ClassVar

from twinshot.acquisition.cameras.profiles.profile import Choices, Profile


class Canon(Profile):
    """A Canon EOS body. Only the switch on its lens, or its menu, turns autofocus off."""

    program_names = ("autoexposuremode",)
    quality_name = "imageformat"
    raw = ("RAW",)
    raw_and_jpeg = ("RAW + L", "RAW + Large Fine JPEG")
    needed: ClassVar[Choices] = {"drivemode": ("Single", "Single silent"), "aeb": ("off",)}
    raw_menus = "set Image quality to RAW, with a large JPEG"
    stabiliser = "IS"
