"""The state of an open monitor session, and its pairs."""

from twinshot.acquisition.session import Session
from twinshot.calibration.monitor.passes import BARE
from twinshot.calibration.monitor.progress import SessionProgress
from twinshot.calibration.monitor.view import ScreenView, read_view
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import LOG, Pair


class MonitorState:
    """Follows a session's journal as it grows."""

    def __init__(self, session: Session) -> None:
        self.session, self._progress, self._read = session, SessionProgress(), 0

    @property
    def now(self) -> SessionProgress:
        """The state after the journal's last entry."""
        for event in self.session.events[self._read :]:
            self._read += 1
            with self.session.trusting(self._read):
                self._progress.apply(event)
        return self._progress

    def view(self, track: str, index: int) -> ScreenView:
        """Of a calibrated pass: 0 is the calibration's, and -1 the one in force."""
        return read_view(self.session.folder / self.now.passes[track].views[index])

    def pairs(self) -> list[Pair]:
        """A pair for each picture that is usable both bare and through a panel."""
        folder, now = self.session.folder, self.now
        targets = now.usable(BARE)
        return with_ids(
            Pair(
                f"{name}-{track}",
                folder / shot.file,
                folder / targets[name].file,
                scene=name,
                track=track,
                target_view=folder / targets[name].view,
                input_view=folder / shot.view,
                log=((f"{LOG}content_scale", f"{now.known[now.pictures[name]].scale:.4g}"),),
            )
            for track in now.panels
            for name, shot in now.usable(track).items()
            if name in targets
        )

    def write_table(self) -> None:
        """Bring pairs.csv up to date."""
        self.session.write_table(self.pairs())
