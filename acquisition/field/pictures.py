"""The pictures and figures that the live page shows of a frame."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from twinshot.acquisition.field.checking import FrameChecker
from twinshot.acquisition.field.takes import Shot, Take
from twinshot.calibration.frame import Frame
from twinshot.calibration.registration.maps import colour_map
from twinshot.core.images import shrink
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.thumbnails import to_jpeg

_SIDE = 1400
_BINS = 64
_REMEMBERED = 60


@dataclass(frozen=True)
class FramePreview:
    """JPEG files of a frame and of its degradation's map, and what the page draws beside them."""

    picture: bytes
    map: bytes | None
    facts: dict[str, Any]
    """Its size, its histogram, and a target's chart in the frame's pixels."""


class FramePictures:
    """Previews are made while a new frame is still open. Those of older frames are made again from their files."""

    def __init__(self, checker: FrameChecker) -> None:
        self._checker = checker
        """Its own, so that looking at an old take does not close the target in hand."""
        self._previews: dict[tuple[str, bool], FramePreview] = {}
        self._one_at_a_time = threading.Lock()

    def add(self, shot: Shot, target: CalibratedTarget, examination: Examination | None) -> FramePreview:
        """Make the preview of a target, or of the frame that was examined."""
        if examination is None:
            preview = _preview(target.frame, target.preview.pixels, None, _chart(target))
        elif aligned := examination.aligned:
            transmission = examination.result.maps.get("transmission")
            preview = _preview(aligned.input, aligned.previews[1].pixels, transmission, {})
        else:
            frame = self._open(shot)
            preview = _preview(frame, frame.preview(frame.as_shot, frame.step_for(_SIDE)), None, {})
        self._previews = dict([*self._previews.items(), (_key(shot), preview)][-_REMEMBERED:])
        return preview

    def preview(self, take: Take, shot: Shot) -> FramePreview:
        """Raises `UnreadableError`."""
        with self._one_at_a_time:
            if preview := self._previews.get(_key(shot)):
                return preview
            path = self._checker.folder / shot.name
            examination = None if shot.role == "target" else self._checker.compare(take, path)
            return self.add(shot, self._checker.target_of(take), examination)

    def full(self, take: Take, shot: Shot) -> bytes:
        """A JPEG file with every pixel of the frame, developed as its preview is."""
        with self._one_at_a_time:
            frame, target = self._open(shot), self._checker.target_of(take).frame
            return to_jpeg(frame.pixels((target if frame.is_raw == target.is_raw else frame).as_shot), 92)

    def _open(self, shot: Shot) -> Frame:
        return self._checker.calibrator.open(self._checker.folder / shot.name)[0]


def _key(shot: Shot) -> tuple[str, bool]:
    """A closing frame may also be the target of the next scene."""
    return shot.name, shot.role == "target"


def _preview(frame: Frame, pixels: np.ndarray, transmission: np.ndarray | None, chart: dict[str, Any]) -> FramePreview:
    small = shrink(pixels, _SIDE)
    levels = small[::3, ::3].max(axis=2).ravel() // (256 // _BINS)
    map_size = small.shape[1] // 3, small.shape[0] // 3
    drawn = None if transmission is None else to_jpeg(colour_map(1 - transmission, map_size), 80)
    facts = {"size": frame.size, "histogram": np.bincount(levels, minlength=_BINS), "has_map": drawn is not None}
    return FramePreview(to_jpeg(small, 80), drawn, facts | chart)


def _chart(target: CalibratedTarget) -> dict[str, Any]:
    chart, faults = target.calibration.chart, target.calibration.report.faults
    if chart is None:
        return {}
    faulty = [point for name, point in chart.patches.items() if name in faults]
    return {"chart": chart.outline(0.4).round(1), "faulty_patches": faulty}
