"""Sony bodies in PC Remote mode, with either generation of their protocol."""

from typing import ClassVar

from twinshot.acquisition.cameras.camera import SetupError
from twinshot.acquisition.cameras.profiles.profile import Choices, Profile
from twinshot.acquisition.cameras.values import SHUTTERS, by_number

# Some properties go by their codes. By name, libgphoto2 2.5.34 sends no value for the destination, crashes on the
# f-number of a manual lens, and shows an unknown charge as 253%.
_F_NUMBER, _BATTERY, _DESTINATION = "5007", "d218", "d222"
_SLOTS = ("d248", "d249"), ("d256", "d257")  # The state of each card, and the shots that it has room for.
_COMPUTER, _CARD, _BOTH = "1", "16", "17"
_CARD_IS_READY = 1
_NO_LENS = 0xFFF0
_SENT = "pcsaveimgformat"


class Sony(Profile):
    """A Sony body."""

    raw = ("RAW",)
    raw_and_jpeg = ("RAW+JPEG", "RAW+JPEG (Fine)", "RAW+JPEG (X.Fine)", "RAW+JPEG (Std)")
    preferred: ClassVar[Choices] = {
        "imagestabilization": ("Off",),
        "dro": ("Off",),
        "imagesize": ("Large",),
        "pcsaveimgsize": ("Original",),
    }
    raw_menus = (
        "set File Format (or Quality) to RAW & JPEG. Under PC Remote Function, set Still Img. Save Dest. to PC Only "
        "or PC+Camera, and RAW+J PC Save Img to RAW & JPEG"
    )
    stabiliser = "SteadyShot"

    def make_manual(self, with_jpeg: bool) -> None:
        """A body in another USB mode shows no exposure settings, and is refused."""
        if not (self.config.first("iso") and self.config.first("shutterspeed")):
            raise SetupError(
                "The camera does not accept remote control. Set Menu > Setup > USB Connection to PC Remote, "
                "not MTP or Mass Storage."
            )
        super().make_manual(with_jpeg)

    def choose_destination(self) -> bool:
        """A body that is told to use a card does not fire without one. If it does not say, the user's choice stays."""
        if (now := self.config.get(_DESTINATION)) is None:
            return False
        cards = [
            state == _CARD_IS_READY and self._number(room) != 0
            for slot, room in _SLOTS
            if (state := self._number(slot)) is not None
        ]
        wanted = _BOTH if (any(cards) if cards else now != _COMPUTER) else _COMPUTER
        self.config.set(_DESTINATION, wanted, lambda found: found == wanted)
        if (now := self.config.get(_DESTINATION)) == _CARD:
            raise SetupError(f"The camera saves to its card alone. In its menu, {self.raw_menus}.")
        return bool(now == _BOTH)

    def choose_quality(self, with_jpeg: bool) -> None:
        """Newer bodies also ask which files go to the computer, but only for RAW+JPEG with a copy on the card."""
        super().choose_quality(with_jpeg)
        if with_jpeg and not self.config.choose(_SENT, "RAW & JPEG") and self.config.get(_SENT) == "JPEG Only":
            raise SetupError(f"The camera sends only its JPEG. In its menu, {self.raw_menus}.")

    def battery_percent(self) -> int | None:
        """The charge. A body on mains power reports -1 or 255."""
        percent = self._number(_BATTERY)
        return round(percent) if percent is not None and 0 <= percent <= 100 else None

    def f_number(self) -> float | None:
        """The present aperture. A lens without contacts gives 0 or nearly 65535."""
        hundredths = self._number(_F_NUMBER)
        return hundredths / 100 if hundredths and hundredths < _NO_LENS else None

    def shutters(self) -> dict[float, str]:
        """The usual speeds, less those that the body does not list."""
        return super().shutters() or by_number(SHUTTERS)

    def _number(self, code: str) -> float | None:
        return None if (value := self.config.get(code)) in (None, "") else float(value)
