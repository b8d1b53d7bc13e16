"""One pass over the pictures. While the camera takes one, a second thread checks the last and prepares the next."""

from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.monitor.burst import save_mean, steady_frames
from twinshot.acquisition.monitor.calibrating import BareReference, calibrate
from twinshot.acquisition.monitor.content import Picture, prepare
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.board import read_code
from twinshot.calibration.monitor.passes import BARE, FOLDER
from twinshot.calibration.monitor.screen import code_of
from twinshot.calibration.monitor.view import ScreenView, read_view
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import relative_name, to_json, write_durably
from twinshot.core.progress import Progress

_TRIES = 5
_MAX_NUDGES = 3
_REFOCUSED_PX = 0.7
_GO_ON = "and run the same command again"


@dataclass(frozen=True)
class _Job:
    content: Picture
    frames: tuple[Path, ...] = ()
    """Those shot so far, less any found wanting."""
    result: Path | None = None


class PassShooter:
    """Shoots one track."""

    def __init__(self, camera: ScreenCamera, state: MonitorState, settings: MonitorSettings, track: str) -> None:
        self._camera, self._state, self._settings, self._track = camera, state, settings, track
        self._session = camera.shooter.session
        self._folder = self._session.folder / FOLDER / track
        self._burst = settings.burst if track == BARE else 1
        self._numbers = {name: entry["number"] for name, entry in state.content.items()}

    def run(self, content: list[Picture], progress: Progress) -> None:
        """Calibrate or check the rig, and shoot the pictures that the pass lacks."""
        self._camera.track, own = self._track, self._state.passes[self._track]
        if own.views:
            self._camera.exposure = Exposure(**self._view(0).exposure)
            self._check()
        else:
            self._calibrate()
        nudges, failures = 0, Counter[str]()
        while todo := [entry for entry in content if entry.name not in self._state.passes[self._track].confirmed]:
            progress(f"Pass {self._track}", len(content) - len(todo), len(content))
            failures.update(self._shoot_block(todo[: self._settings.check_every]))
            nudges = 0 if self._check() else nudges + 1
            if nudges >= _MAX_NUDGES:
                raise TwinshotError(f"The rig keeps moving. Tighten the mounts or raise nudge_px, {_GO_ON}.")
            if stuck := [name for name, count in failures.items() if count > 1]:
                raise TwinshotError(
                    f"The code of {stuck[0]} cannot be read in any frame. Close whatever covers the screen, {_GO_ON}."
                )
        progress(f"Pass {self._track}", len(content), len(content))

    def _view(self, index: int, track: str | None = None) -> ScreenView:
        return read_view(self._session.folder / self._state.passes[track or self._track].views[index])

    def _calibrate(self) -> None:
        bare = None if self._track == BARE else BareReference(self._view(0, BARE), self._folder.with_name(BARE))
        view, report = calibrate(self._camera, self._settings, self._folder, bare)
        self._note_check(view, is_steady=False)
        passed = report.panel and "; it passes " + ", ".join(f"{share:.1%}" for share in report.panel.transmission)
        self._session.say(
            f"Pass {self._track}: {report.exposure}, geometry good to {report.residual_px:.3f} px{passed or ''}."
        )
        for _, message, _ in report.warnings:
            self._session.say(f"Warning: {message}")

    def _check(self) -> bool:
        """Whether the rig is as it was. If not, the pictures since the last check are to be shot again."""
        first, last, pending = self._view(0), self._view(-1), len(self._state.passes[self._track].unconfirmed)
        sighting, frame = self._camera.measure_board()
        view, again = replace(last, sighting=sighting), f"The last {pending} pictures will be shot again."
        change = sighting.brightness / first.sighting.brightness - 1
        blurs = sighting.blur_px or 0, first.sighting.blur_px or 0
        if frame.size != first.frame_size:
            fault = "The camera's picture size has changed. Set it back"
        elif abs(change) > self._settings.dimming:
            fault = (
                f"The monitor's brightness has changed by {change:+.1%} since pass {self._track} began. Check that the "
                "right panel is mounted, restore the brightness, turn off its automatic control"
            )
        elif None not in (sighting.blur_px, first.sighting.blur_px) and abs(blurs[0] - blurs[1]) > max(
            _REFOCUSED_PX, blurs[1] / 3
        ):
            fault = f"The focus has moved, from a blur of {blurs[1]:.1f} px to {blurs[0]:.1f}. Refocus"
        else:
            moved_px = view.distance_px(last)
            self._note_check(view, is_steady=moved_px <= self._settings.nudge_px, moved_px=moved_px, brightness=change)
            if moved_px > self._settings.nudge_px:
                self._session.say(
                    f"The rig has moved by {moved_px:.2f} px, and is measured anew. {again if pending else ''}"
                )
            return moved_px <= self._settings.nudge_px
        self._note_check(None, is_steady=False, brightness=change)
        raise TwinshotError(f"{fault}, {_GO_ON}. {again if pending else ''}".strip())

    def _note_check(self, view: ScreenView | None, **findings: float) -> None:
        path = self._folder / f"view-{len(self._state.passes[self._track].views) + 1:03}.json"
        if view:
            write_durably(path, to_json(view).encode())
        name = view and relative_name(path, self._session.folder)
        self._session.note("check", track=self._track, view=name, **findings)
        self._session.write_table(self._state.pairs())

    def _shoot_block(self, block: list[Picture]) -> list[str]:
        """Returns the names of the pictures that never came out."""
        view, jobs, tries = self._view(-1), deque(map(_Job, block)), Counter[str]()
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

    def _draw(self, content: Picture) -> np.ndarray:
        screen = self._camera.screen
        return screen.picture(prepare(content.path, screen.area), self._numbers[content.name])

    def _examine(self, job: _Job, view: ScreenView) -> _Job:
        code, frames = code_of(self._numbers[job.content.name]), {}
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
            self._session.say(f"{name}: {lost} of {self._burst} frames did not show its code, and will be shot again.")
            self._camera.wait_longer()
            return job
        file, *frames = (relative_name(path, self._session.folder) for path in (job.result, *job.frames))
        self._session.note("picture", track=self._track, name=name, file=file, frames=frames, outliers=lost)
        return None
