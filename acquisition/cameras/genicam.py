"""A GenICam machine-vision camera, through Harvesters and its maker's GenTL producer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from genicam import genapi, gentl
from harvesters.core import Harvester

from twinshot.acquisition.cameras.camera import CameraError, Exposure, SetupError, Status
from twinshot.acquisition.cameras.genicam_features import PIXEL_FORMAT, CameraFeatures
from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.calibration.raw.dng import encode_dng
from twinshot.core.exif import Exif

_PATIENCE_S = 5
_PATTERNS = {"RG": [[0, 1], [1, 2]], "GR": [[1, 0], [2, 1]], "GB": [[1, 2], [0, 1]], "BG": [[2, 1], [1, 0]]}


class GenicamCamera:
    """A `Camera` of the producer's: the one with that serial number, or the first."""

    def __init__(self, inbox: Path, producer: Path, serial: str | None) -> None:
        if not producer.is_file():
            raise SetupError(f"{producer} does not exist. Give the .cti file of the camera maker's SDK.")
        self._inbox, self._serial, self._harvester = Inbox(inbox), serial, Harvester()
        self._producer = producer
        self._harvester.add_file(str(producer))
        self._acquirer: Any = None
        self._features: CameraFeatures

    def connect(self, with_jpeg: bool) -> Status:
        """Connect afresh, and turn off everything automatic. There is never a JPEG."""
        self._disconnect()
        with _explained():
            self._harvester.update()
            serials = [device.serial_number for device in self._harvester.device_info_list]
            if not serials or (self._serial and self._serial not in serials):
                found = f"only {', '.join(serials)}" if serials else "no camera"
                raise CameraError(
                    f"{self._producer.name} finds {found}. Check the cable, and close the maker's viewer."
                )
            number = serials.index(self._serial) if self._serial else 0
            self._model = str(self._harvester.device_info_list[number].model)
            self._acquirer = self._harvester.create(number)
            earlier = getattr(self, "_features", None)
            self._features = CameraFeatures(self._acquirer.remote_device.node_map)
            self._features.make_manual(earlier)
            if self._features.is_triggered:
                self._acquirer.start()
            return self.status()

    def status(self) -> Status:
        """What the camera reports now."""
        with _explained():
            return self._features.status(self._model)

    def apply(self, exposure: Exposure, kelvin: float | None) -> Exposure:
        """Set the nearest exposure, and return it. Raw frames have no white balance."""
        with _explained():
            return self._features.apply(exposure)

    def shoot(self, doubtful: bool) -> list[Path]:
        """No frame is ever queued: the camera waits for a trigger, or runs only for this frame."""
        self._inbox.require_room()
        with _explained():
            exposure = self._features.exposure()
            self._features.trigger() if self._features.is_triggered else self._acquirer.start()
            with self._acquirer.fetch(timeout=2 * (exposure.shutter_s or 0) + _PATIENCE_S) as buffer:
                image = buffer.payload.components[0]
                kind, values = image.data_format, image.data.reshape(image.height, image.width, -1).copy()
            if not self._features.is_triggered:
                self._acquirer.stop()
        exif = Exif(model=self._model, taken=datetime.now(), shutter_s=exposure.shutter_s, iso=exposure.iso)
        shot = [self._inbox.save(*encode_frame(values, kind, exif))]
        self._inbox.expect(shot)
        return shot

    def _disconnect(self) -> None:
        if self._acquirer is not None:
            with suppress(gentl.GenericException, genapi.GenericException):
                self._acquirer.stop()
                self._features.restore_trigger()
            with suppress(gentl.GenericException, genapi.GenericException):
                self._acquirer.destroy()
        self._acquirer = None

    def close(self) -> None:
        """Restore the trigger, and let go of the camera."""
        self._disconnect()
        self._harvester.reset()
        self._inbox.close()


def encode_frame(values: np.ndarray, kind: str, exif: Exif) -> tuple[str, memoryview]:
    """A name and the file for (height, width, channels) values: a DNG of a mosaic, and else a linear PNG."""
    match = PIXEL_FORMAT.fullmatch(kind)
    assert match
    bits = int(match["bits"])
    if match["bayer"]:
        # Makers fill 16 bits from a 10 or 12-bit converter, so white is a little short of the top.
        white, pattern = min(2**bits - 1, 0xFFC0), np.array(_PATTERNS[match["bayer"]])
        mosaic = values[..., 0].astype(np.uint16)
        return "frame.dng", encode_dng(mosaic, pattern, (0, white), np.linalg.inv(SRGB_TO_XYZ), np.ones(3), exif)
    blue_first = values[..., 2::-1] if kind.startswith("RGB") else values[..., :3]
    return "frame.png", cv2.imencode(".png", blue_first.astype(np.uint16) << 16 - bits)[1].data


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (gentl.GenericException, genapi.GenericException, OSError) as error:
        raise CameraError(
            f"The camera failed ({type(error).__name__}: {error}). Check its cable, and close the maker's viewer."
        ) from None
