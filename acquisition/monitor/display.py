"""The monitor that shows the pictures."""

import os
from typing import Protocol

import numpy as np

from twinshot.acquisition.rig import require
from twinshot.calibration.geometry import Size
from twinshot.core.child import Child, ChildDiedError
from twinshot.core.errors import TwinshotError


class Display(Protocol):
    """A screen that pictures are shown on."""

    def describe(self) -> tuple[str, Size]:
        """Its name, and its size in real pixels."""

    def show(self, pixels: np.ndarray) -> None:
        """Fill it with (height, width, 3) uint8 sRGB pixels."""

    def close(self) -> None:
        """Give the screen back."""


class Monitor:
    """A `Display` on a real monitor."""

    def __init__(self, choice: str | None) -> None:
        """`choice` is a monitor's name, or its number from 1; by default the last."""
        self._qt = _start_qt()
        try:
            monitors = self._qt.names()
            numbers = {key: index for index, (name, _) in enumerate(monitors) for key in (str(index + 1), name.lower())}
            if choice is not None and choice.lower() not in numbers:
                raise TwinshotError(f"There is no monitor {choice!r}. Choose from {describe_monitors(monitors)}.")
            number = len(monitors) - 1 if choice is None else numbers[choice.lower()]
            self._qt.open(number)
        except BaseException:
            self._qt.close()
            raise
        self._description: tuple[str, Size] = monitors[number]

    def describe(self) -> tuple[str, Size]:
        """Its name, and its size in real pixels."""
        return self._description

    def show(self, pixels: np.ndarray) -> None:
        """Fill it with (height, width, 3) uint8 sRGB pixels."""
        self._qt.show(np.ascontiguousarray(pixels))

    def close(self) -> None:
        """Give the screen back."""
        self._qt.close()


def list_monitors() -> list[tuple[str, Size]]:
    """Each monitor's name and size. Raises `TwinshotError` if no window can be opened."""
    qt = _start_qt()
    try:
        return list(qt.names())
    finally:
        qt.close()


def describe_monitors(monitors: list[tuple[str, Size]]) -> str:
    """The monitors with their numbers, for a message."""
    return ", ".join(f"{number} ({name}, {w}×{h})" for number, (name, (w, h)) in enumerate(monitors, 1))


def _start_qt() -> Child:
    require("PySide6", "The monitor rig needs PySide6: pip install '.[monitor]' in twinshot's folder.")
    # Importing OpenCV points Qt at OpenCV's own plugins, which are for another Qt.
    environment = {key: value for key, value in os.environ.items() if not (key.startswith("QT_") and "cv2" in value)}
    try:
        return Child("twinshot.acquisition.monitor.window:Monitors", environment=environment)
    except (ChildDiedError, ImportError) as error:
        cause = error.lines[0].strip() if isinstance(error, ChildDiedError) else error
        raise TwinshotError(
            f"No window can be opened ({cause}). Run this on the monitor's own desktop. Debian also needs "
            "libegl1, libxcb-cursor0, libxcb-icccm4, libxcb-keysyms1, libxcb-shape0 and libxkbcommon-x11-0."
        ) from error
