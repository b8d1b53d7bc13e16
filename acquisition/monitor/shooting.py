"""One pass over the pictures. While the camera takes one, a second thread checks the last and prepares the next."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from twinshot.acquisition.monitor.burst import save_mean, steady_frames
from twinshot.acquisition.monitor.calibrating import BareReference, calibrate
from twinshot.acquisition.monitor.content import ContentPicture, prepare
from twinshot.acquisition.monitor.inspecting import GO_ON, Inspector
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.monitor.status import RunStatus
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.board import read_code
from twinshot.calibration.monitor.light import thumbnail
from twinshot.calibration.monitor.passes import BARE, FOLDER
from twinshot.calibration.monitor.screen import code_of
from twinshot.calibration.monitor.view import ScreenView
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import relative_name, to_json, write_durably
from twinshot.core.progress import Progress

_TRIES = 5
_MAX_NUDGES = 3
_EARLIER = "earlier"


@dataclass(frozen=True)
class _Job:
    content: ContentPicture
    frames: tuple[Path, ...] = ()
    """Those shot so far, less any found wanting."""
    result: Path | None = None


class PassShooter:
    """Shoots one track, whose panel is mounted. If the pass is calibrated, the `inspector` has just passed the rig."""

    def __init__(
        self,
        camera: ScreenCamera,
        state: MonitorState,
        settings: MonitorSettings,
        inspector: Inspector,
        status: RunStatus,
        track: str,
    ) -> None:
        self._camera, self._state, self._settings, self._track = camera, state, settings, track
        self._inspector, self._status, self._session = inspector, status, state.session
        self._folder = self._session.folder / FOLDER / track
        self._burst = settings.burst if track == BARE else 1
        self._last_picture_at = 0.0

    def run(self, content: Sequence[ContentPicture], progress: Progress) -> None:
        """Calibrate or check the geometry, and shoot the pictures that the pass lacks."""
        track = self._camera.track = self._track
        if self._state.now.passes[track].views:
            self._inspector.take_up(track)
            self._doubt_last_block(content)
        else:
            self._calibrate()
        self._check()
        self._status.activity, self._last_picture_at = f"Shooting pass {track}", time.monotonic()
        nudges, failures, by_name = 0, Counter[str](), {entry.name: entry for entry in content}
        while todo := [by_name[name] for name in self._state.now.missing(track)]:
            self._status.passes[track].done = len(content) - len(todo)
            progress(f"Pass {track}", len(content) - len(todo), len(content))
            failures.update(self._shoot_block(todo[: self._settings.check_every]))
            nudges = 0 if self._check() else nudges + 1
            if nudges >= _MAX_NUDGES:
                raise TwinshotError(f"The rig keeps moving. Tighten the mounts or raise nudge_px, and {GO_ON}.")
            if stuck := [name for name, count in failures.items() if count > 1]:
                raise TwinshotError(
                    f"The code of {stuck[0]} is in no frame. Close whatever covers the screen, and {GO_ON}."
                )
        self._status.passes[track].done = len(content)
        progress(f"Pass {track}", len(content), len(content))

    def _calibrate(self) -> None:
        track, self._status.activity = self._track, f"Calibrating pass {self._track}"
        if self._folder.exists():  # It is that of a pass which is being shot again.
            places = (self._session.folder / _EARLIER / f"{track}-{number}" for number in count(1))
            (self._session.folder / _EARLIER).mkdir(exist_ok=True)
            self._folder.rename(next(place for place in places if not place.exists()))
        bare = None if track == BARE else BareReference(self._state.view(BARE, 0), self._folder.with_name(BARE))
        view, report = calibrate(
            self._camera, self._settings, self._folder, bare, partial(self._inspector.judge_new, track)
        )
        self._note_check(view, is_steady=False)
        passed = report.panel and "; it passes " + ", ".join(f"{share:.1%}" for share in report.panel.transmission)
        self._session.say(
            f"Pass {track}: {report.exposure}, geometry good to {report.residual_px:.3f} px{passed or ''}."
        )
        for _, message, _ in report.warnings:
            self._session.warn(message)

    def _doubt_last_block(self, content: Sequence[ContentPicture]) -> None:
        """A fault may have come before a run was cut off, and gone since. So its last picture is compared anew."""
        pending = self._state.now.passes[self._track].unconfirmed
        if not pending:
            return
        number, shot = list(pending.items())[-1]
        if picture := next((entry for entry in content if entry.number == number), None):
            frames = (
                open_frame(self._session.folder / shot.file, "linear"),
                self._camera.glance("last", self._draw(picture)),
            )
            then, now = (cv2.resize(thumbnail(frame), (16, 12), interpolation=cv2.INTER_AREA) for frame in frames)
            if np.linalg.norm(now - then) < self._settings.dimming * np.linalg.norm(now):
                return
        self._note_check(None, is_steady=False)
        self._session.say(f"The last {len(pending)} pictures could not be checked, and will be shot again.")

    def _check(self) -> bool:
        """Whether the rig is as it was. If not, the pictures since the last check are to be shot again."""
        last, pending = self._state.view(self._track, -1), len(self._state.now.passes[self._track].unconfirmed)
        again = f"The last {pending} pictures will be shot again." if pending else ""
        # A flash or a late display spoils a quick measurement, so only a careful one can fail.
        for is_careful in (False, True):
            view, reading = self._inspector.measure(self._track, is_careful=is_careful)
            objection, moved_px = self._inspector.against_own(self._track, reading), view.distance_px(last)
            if is_steady := not objection and moved_px <= self._settings.nudge_px:
                break
        if objection:
            self._note_check(None, is_steady=False)
            raise TwinshotError(f"{objection.fault} {objection.remedy}. {again}".strip())
        self._note_check(view, is_steady=is_steady, moved_px=moved_px)
        if not is_steady and pending:
            self._session.warn(f"The rig has moved by {moved_px:.2f} px, and is measured anew. {again}")
        return is_steady

    def _note_check(self, view: ScreenView | None, **findings: float) -> None:
        path = self._folder / f"view-{len(self._state.now.passes[self._track].views) + 1:03}.json"
        if view:
            write_durably(path, to_json(view).encode())
        name = view and relative_name(path, self._session.folder)
        self._session.note("check", track=self._track, view=name, **findings)
        self._state.write_table()

    def _shoot_block(self, block: list[ContentPicture]) -> list[str]:
        """Returns the names of the pictures that never came out."""
        view, jobs, tries = self._state.view(self._track, -1), deque(map(_Job, block)), Counter[str]()
        checks: deque[Future[_Job]] = deque()
        with ThreadPoolExecutor(2) as helpers:
            ready = {job.content.name: helpers.submit(self._draw, job.content) for job in list(jobs)[:1]}
            while jobs or checks:
                if jobs:
                    job = jobs.popleft()
                    pixels = (ready.pop(job.content.name, None) or helpers.submit(self._draw, job.content)).result()
                    if jobs:
                        ready[jobs[0].content.name] = helpers.submit(self._draw, jobs[0].content)
                    self._camera.show(pixels)
                    shots = [self._camera.shoot(job.content.name) for _ in range(self._burst - len(job.frames))]
                    checks.append(helpers.submit(self._examine, replace(job, frames=(*job.frames, *shots)), view))
                while checks and (len(checks) > 1 or not jobs):
                    if again := self._conclude(checks.popleft().result()):
                        tries[again.content.name] += 1
                        jobs.extend([again] * (tries[again.content.name] < _TRIES))
        return [name for name, count in tries.items() if count >= _TRIES]

    def _draw(self, content: ContentPicture) -> np.ndarray:
        screen = self._camera.screen
        return screen.picture(prepare(content.path, screen.area), content.number)

    def _examine(self, job: _Job, view: ScreenView) -> _Job:
        code, frames = code_of(job.content.number), {}
        for path in job.frames:
            try:
                frame = open_frame(path, "linear")
            except UnreadableError:
                continue
            if (seen := read_code(view.screen, view.sighting, frame)) is not None and np.array_equal(seen, code):
                frames[path] = frame
        if len(frames) < self._burst or self._burst == 1:
            return _Job(job.content, tuple(frames), next(iter(frames)) if len(frames) == self._burst else None)
        paths = [list(frames)[index] for index in steady_frames(list(frames.values()))]
        stem = self._session.folder / "means" / job.frames[-1].stem
        return _Job(job.content, tuple(paths), save_mean([frames[path] for path in paths], stem))

    def _conclude(self, job: _Job) -> _Job | None:
        """Returns what is still to be shot."""
        name, lost = job.content.name, self._burst - len(job.frames)
        if job.result is None:
            self._session.note("stale", track=self._track, name=name, frames=lost)
            self._session.warn(f"{name}: {lost} of {self._burst} frames did not show its code, and will be shot again.")
            self._camera.wait_longer()
            return job
        file, *frames = (relative_name(path, self._session.folder) for path in (job.result, *job.frames))
        self._session.note(
            "picture", track=self._track, name=name, number=job.content.number, file=file, frames=frames, outliers=lost
        )
        started, self._last_picture_at = self._last_picture_at, time.monotonic()
        done = self._status.passes[self._track].done + 1
        self._status.shot(self._track, name, job.frames[-1], done, self._last_picture_at - started)
        return None
