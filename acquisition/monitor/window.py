"""A full-screen window in which one pixel of the picture is one of the monitor's. It runs in its own process."""

import time

import numpy as np
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QGuiApplication, QImage, QPainter, QRasterWindow, QScreen

from twinshot.core.errors import TwinshotError

_NO_MONITOR = ("offscreen", "minimal", "minimalegl", "vnc")
_OPENING_S = 5


class _Window(QRasterWindow):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()

    def paintEvent(self, event: QEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), self.height(), Qt.GlobalColor.black)
            painter.drawImage(0, 0, self.image)


class Monitors:
    """The desktop's monitors, and a window on one of them."""

    def __init__(self) -> None:
        self._application = QGuiApplication(["twinshot"])
        if (driver := self._application.platformName()) in _NO_MONITOR:
            raise TwinshotError(
                f"Qt is using its {driver} driver, so the camera would photograph nothing. Unset QT_QPA_PLATFORM."
            )
        self._window = _Window()

    def names(self) -> list[tuple[str, tuple[int, int]]]:
        """Each monitor's name, and its size in real pixels."""
        return [(screen.name(), _pixels(screen)) for screen in self._application.screens()]

    def open(self, number: int) -> None:
        """Fill the monitor of that index with the window."""
        screen, window = self._application.screens()[number], self._window
        window.setFlag(Qt.WindowType.WindowStaysOnTopHint)
        window.setCursor(Qt.CursorShape.BlankCursor)
        window.setScreen(screen)
        window.setGeometry(screen.geometry())
        window.showFullScreen()
        deadline = time.monotonic() + _OPENING_S
        while not (window.isExposed() and window.geometry() == screen.geometry()):
            if time.monotonic() > deadline:
                raise TwinshotError(f"The window does not fill {screen.name()}. Allow full-screen windows there.")
            self.idle()
            time.sleep(0.01)

    def show(self, pixels: np.ndarray) -> None:
        """8-bit RGB. It has been handed to the window system when this returns."""
        height, width = pixels.shape[:2]
        image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        self._window.image = image.convertToFormat(QImage.Format.Format_RGB32)
        self._window.image.setDevicePixelRatio(self._window.devicePixelRatio())
        self._window.update()
        self._application.sendEvent(self._window, QEvent(QEvent.Type.UpdateRequest))
        self._application.sync()

    def idle(self) -> None:
        """Keep the window answering."""
        self._application.processEvents()

    def close(self) -> None:
        """Close the window."""
        self._window.close()


def _pixels(screen: QScreen) -> tuple[int, int]:
    size = screen.size() * screen.devicePixelRatio()
    return size.width(), size.height()
