"""Whole frames for the review page. The last few stay in memory, so that any part of one can be sent at once."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.frame import Development
from twinshot.calibration.geometry import Size, scaling
from twinshot.calibration.loading import open_frame
from twinshot.calibration.miniature import LONG_SIDE
from twinshot.core.errors import TwinshotError
from twinshot.core.files import sha256_if_readable
from twinshot.core.images import is_raw, read_image, shrink
from twinshot.core.naming import Role
from twinshot.core.transfer import recode
from twinshot.dataset.findings import Box
from twinshot.dataset.report.originals import redacted_boxes, unturning, visible
from twinshot.dataset.report.record import Row
from twinshot.dataset.review.snapshot import Snapshot
from twinshot.dataset.thumbnails import to_jpeg

_KEPT = 8
_THUMBNAIL_QUALITY = 80


@dataclass(frozen=True)
class FrameName:
    """One frame of a pair or a lone file."""

    id: str
    role: Role
    is_original: bool = False
    """Whether it is wanted whole and unturned, and not as its thumbnail shows it."""


class Frames:
    """Reads frames on two threads, one for each frame of a pair."""

    def __init__(self) -> None:
        self._pool, self._lock = ThreadPoolExecutor(2), threading.Lock()
        self._kept: OrderedDict[tuple[str, FrameName], Future[np.ndarray]] = OrderedDict()
        self._thumbnailing = threading.Semaphore(2)

    def pixels(self, snapshot: Snapshot, name: FrameName) -> np.ndarray:
        """(height, width, 3) 8-bit sRGB. Raises `TwinshotError` if the frame cannot be shown."""
        try:
            return self._asked(snapshot, name).result()
        except CancelledError as error:
            raise TwinshotError("Other pictures have been asked for since.") from error

    def prepare(self, snapshot: Snapshot, names: Iterable[FrameName]) -> None:
        """Start to read these, in this order, instead of any that are still waiting."""
        names = list(names)[:_KEPT]
        with self._lock:
            for (_, name), future in self._kept.items():
                if name not in names:
                    future.cancel()
        for name in names:
            self._asked(snapshot, name)

    def thumbnail(self, snapshot: Snapshot, name: FrameName) -> bytes:
        """A JPEG file, for a frame that has no thumbnail on disk."""
        with self._thumbnailing:
            return to_jpeg(shrink(_read(snapshot, name), LONG_SIDE), _THUMBNAIL_QUALITY)

    def close(self) -> None:
        """Stop reading."""
        self._pool.shutdown(cancel_futures=True)

    def _asked(self, snapshot: Snapshot, name: FrameName) -> Future[np.ndarray]:
        with self._lock:
            future = self._kept.pop(key := (snapshot.version, name), None)
            if future is None or future.cancelled() or (future.done() and future.exception()):
                future = self._pool.submit(_read, snapshot, name)
            self._kept[key] = future
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)[1].cancel()
            return future


def part_of(pixels: np.ndarray, box: Box, step: int) -> bytes:
    """A PNG file of a box within the pixels, in which each pixel is the mean of about `step` × `step`."""
    left, top, width, height = box
    part = pixels[top : top + height, left : left + width]
    if step > 1:
        part = cv2.resize(part, (-(-width // step), -(-height // step)), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".png", cv2.cvtColor(part, cv2.COLOR_RGB2BGR))[1].tobytes()


def _read(snapshot: Snapshot, name: FrameName) -> np.ndarray:
    row = snapshot.rows[name.id]
    if name.is_original or not (path := snapshot.released(row, name.role)) or not snapshot.recipe:
        return _from_original(snapshot, row, name)
    encoding = snapshot.recipe.image.encoding
    pixels, size = recode(read_image(path, encoding=encoding), encoding, 8, "srgb"), tuple(row["size"])
    # A small input is shown over its large target, with its pixels as blocks.
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _from_original(snapshot: Snapshot, row: Row, name: FrameName) -> np.ndarray:
    role, path = name.role, snapshot.original(row, name.role)
    if not (snapshot.run and path) or sha256_if_readable(path) != row.get(f"{role}_sha256"):
        raise TwinshotError(f"The {role} of {name.id} is missing, or has changed since the last run.")
    source, colour = snapshot.run.recipe.source, row.get("colour")
    frame = open_frame(path, source.encoding, source.bits)
    # Both frames get the target's development, unless only one of them is a RAW file.
    is_alike = is_raw(path) == is_raw(snapshot.run.originals[name.id][1])
    development = Development(np.array(colour["gains"]), np.array(colour["matrix"])) if colour and is_alike else None
    shown = visible(frame, development, redacted_boxes(row, role, snapshot.record.decisions)).stored
    if name.is_original or "turns" not in row:
        return shown
    if snapshot.record.passes:
        raise TwinshotError("Only a release holds the rectified pictures of a monitor.")
    if not row["size"]:
        return np.ascontiguousarray(np.rot90(shown, -row["turns"][role == "target"]))
    to_file = _to_target(row, frame.size) if role == "target" else np.array(row["to_input"], float)
    if np.allclose(to_file, np.eye(3)) and list(frame.size) == row["size"]:
        return shown
    is_resampled = (role == "target" and row["registered"]) or abs(np.linalg.det(to_file)) > 1.01
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if is_resampled else cv2.INTER_NEAREST)
    return cv2.warpPerspective(shown, to_file, row["size"], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _to_target(row: Row, size: Size) -> np.ndarray:
    """From the pixels that are shown to those of the target's file, which has this size."""
    if row["registered"]:
        return np.linalg.inv(row["homography"]) @ row["to_input"]
    (small, to_input), (large, to_target) = map(unturning, (row["input_size"], size), row["turns"])
    return to_target @ scaling(max(round(large[0] / small[0]), 1)) @ np.linalg.inv(to_input) @ row["to_input"]
