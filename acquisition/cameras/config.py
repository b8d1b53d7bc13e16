"""A body's settings, by libgphoto2's names for them.

The library reports success for a change that did nothing, and reads from a cache that only events refresh. So every
change is read back.
"""

import time
from collections.abc import Callable
from typing import Any

import gphoto2 as gp

_TRIES = 3
_CARD_ROOM_KB = 2**19  # For a few shots of any body.


class Config:
    """The settings of one connected body. A body may lack any setting, or grey it out.

    `refresh` takes the body's waiting events. A change may take up to `patience_s`.
    """

    def __init__(self, camera: Any, refresh: Callable[[], object], patience_s: float) -> None:
        self._camera, self._refresh, self._patience_s = camera, refresh, patience_s

    def _widget(self, name: str) -> Any:
        try:
            return self._camera.get_single_config(name)
        except gp.GPhoto2Error as error:
            if error.code != gp.GP_ERROR_BAD_PARAMETERS:
                raise
            return None

    def first(self, *names: str) -> str:
        """The first of these settings that the body has, or "" for none."""
        return next((name for name in names if self._widget(name) is not None), "")

    def get(self, name: str) -> Any:
        """The present value, or `None` if the body lacks the setting."""
        widget = self._widget(name)
        return None if widget is None else widget.get_value()

    def is_writable(self, name: str) -> bool:
        """Whether the body has the setting, and lets it change now."""
        widget = self._widget(name)
        return widget is not None and not widget.get_readonly()

    def choices(self, name: str) -> list[str]:
        """The values that the body lists. Some bodies list none."""
        widget = self._widget(name)
        is_listed = widget is not None and widget.get_type() in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU)
        return list(widget.get_choices()) if is_listed else []

    def choose(self, name: str, *wanted: str) -> bool:
        """Set the first of `wanted` that the body lists, and return whether the setting now has one of them."""
        listed = self.choices(name)
        choice = next((choice for choice in wanted if choice in listed), None)
        return self.set(name, choice, wanted.__contains__) if choice else self.get(name) in wanted

    def set_nearest(self, name: str, number: float) -> bool:
        """Set a range, a list of numbers or a typed number as near as it goes, and return whether that worked."""
        widget = self._widget(name)
        if widget is None:
            return False
        if widget.get_type() == gp.GP_WIDGET_RANGE:
            lowest, highest, step = widget.get_range()
            value = float(min(max(round(number / (step or 1)) * (step or 1), lowest), highest))
            return self.set(name, value, lambda found: found == value)
        listed = [choice for choice in self.choices(name) if choice.isdigit()]
        text = min(listed, key=lambda choice: abs(int(choice) - number), default=f"{round(number, -2):.0f}")
        return self.set(name, text, lambda found: found == text)

    def set(self, name: str, value: object, is_right: Callable[[Any], bool]) -> bool:
        """Change a setting, and return whether `is_right` accepts the value that is read back."""
        for _ in range(_TRIES):
            widget = self._widget(name)
            if is_right(widget.get_value()) or widget.get_readonly():
                break
            widget.set_value(value)
            self._camera.set_single_config(name, widget)
            deadline = time.monotonic() + self._patience_s / _TRIES
            self._refresh()
            while not is_right(self.get(name)) and time.monotonic() < deadline:
                self._refresh()
        return is_right(self.get(name))

    def card_has_room(self) -> bool:
        """Whether the body shows a memory card with room for a few more shots."""
        try:
            stores = self._camera.get_storageinfo()
        except gp.GPhoto2Error as error:
            if error.code != gp.GP_ERROR_NOT_SUPPORTED:
                raise
            return False
        return any(
            store.fields & gp.GP_STORAGEINFO_FREESPACEKBYTES and store.freekbytes > _CARD_ROOM_KB for store in stores
        )
