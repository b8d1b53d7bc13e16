"""The order of a run: the bare pass, and then each panel's between two checks without a panel."""

import time
from collections.abc import Sequence

from twinshot.acquisition.monitor.content import ContentPicture
from twinshot.acquisition.monitor.inspecting import Inspector, PanelStillOnError
from twinshot.acquisition.monitor.operator import Operator
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.settings import MonitorSettings
from twinshot.acquisition.monitor.shooting import PassShooter
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.acquisition.monitor.status import PassStatus, RunStatus
from twinshot.calibration.monitor.passes import BARE
from twinshot.core.progress import Progress

_STALE_AFTER_S = 3600
_REMINDERS = 2


class PassSequence:
    """Has the panels changed, and each pass checked and shot."""

    def __init__(
        self,
        camera: ScreenCamera,
        state: MonitorState,
        settings: MonitorSettings,
        inspector: Inspector,
        operator: Operator,
        status: RunStatus,
    ) -> None:
        self._camera, self._state, self._settings = camera, state, settings
        self._inspector, self._operator, self._status = inspector, operator, status

    def plan(self, tracks: Sequence[str]) -> None:
        """Choose the tracks, with the bare one first."""
        now, burst = self._state.now, self._settings.burst
        total = len(now.pictures)
        self._status.passes = {
            track: PassStatus(
                track, total - len(now.missing(track)), total, burst if track == BARE else 1, now.is_finished(track)
            )
            for track in tracks
        }

    def run(self, pictures: Sequence[ContentPicture], progress: Progress) -> None:
        """Shoot the planned passes that are not finished."""
        self._begin(BARE)
        for track, status in self._status.passes.items():
            if status.is_finished:
                continue
            # After a long wait for the panel, such as a night, the last check says nothing of the monitor.
            while track != BARE and not self._begin(track):
                self._state.session.say("The last check without a panel is over an hour old, so it is repeated.")
                self._begin(BARE)
            if self._state.now.missing(track):
                shooter = PassShooter(self._camera, self._state, self._settings, self._inspector, self._status, track)
                shooter.run(pictures, progress)
            if track != BARE:
                self._begin(BARE)
            status.is_finished = True

    def _begin(self, track: str, reminders: int = _REMINDERS) -> bool:
        """Have the track's panel mounted, and check the rig if the pass is calibrated. False if a panel came late."""
        self._camera.show(self._camera.screen.flat(255))
        asked_at = time.time()  # Unlike the monotonic clock, this goes on while the computer sleeps.
        self._operator.mount(track)
        if track != BARE and time.time() - asked_at > _STALE_AFTER_S:
            return False
        self._camera.shooter.check_battery()
        if self._state.now.passes[track].views:
            self._status.activity = "Checking the rig without a panel" if track == BARE else f"Checking panel {track}"
            try:
                self._inspector.inspect(track)
            except PanelStillOnError:
                if not reminders:
                    raise
                self._state.session.say("A panel seems to be still on the lens.")
                return self._begin(track, reminders - 1)
        return True
