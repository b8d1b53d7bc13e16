"""What a monitor session's journal amounts to: how far each pass has come, and the pairs."""

from collections import defaultdict
from dataclasses import dataclass, field

from twinshot.acquisition.session import Event, Session
from twinshot.calibration.monitor.passes import BARE
from twinshot.core.pair_ids import with_ids
from twinshot.core.pairs import LOG, Pair


@dataclass
class Pass:
    """How far one pass has come."""

    views: list[str] = field(default_factory=list)
    """Files. The first is the calibration's, and the last is in force."""
    unconfirmed: dict[str, Event] = field(default_factory=dict)
    """By name, the pictures shot since the geometry was last checked."""
    confirmed: dict[str, Event] = field(default_factory=dict)


class MonitorState:
    """The state of a monitor session, which follows its journal."""

    def __init__(self, session: Session) -> None:
        self._session, self._read = session, 0
        self._passes: defaultdict[str, Pass] = defaultdict(Pass)
        self._content: dict[str, Event] = {}

    @property
    def passes(self) -> defaultdict[str, Pass]:
        """By track."""
        for event in self._session.events[self._read :]:
            self._read += 1
            with self._session.trusting(self._read):
                self._apply(event)
        return self._passes

    @property
    def content(self) -> dict[str, Event]:
        """By name, each picture's `number`, `sha256` and `scale`."""
        _ = self.passes
        return self._content

    def _apply(self, event: Event) -> None:
        if event["event"] == "content":
            self._content |= event["pictures"]
        elif event["event"] == "picture":
            own = self._passes[event["track"]]
            own.unconfirmed[event["name"]] = {"file": event["file"], "view": own.views[-1]}
        elif event["event"] == "check":
            own = self._passes[event["track"]]
            own.confirmed |= own.unconfirmed if event["is_steady"] else {}
            own.unconfirmed = {}
            own.views += [event["view"]] if event["view"] else []

    def pairs(self) -> list[Pair]:
        """A pair for each picture that is confirmed both bare and through a panel."""
        folder, targets = self._session.folder, self.passes[BARE].confirmed
        return with_ids(
            Pair(
                f"{name}-{track}",
                folder / shot["file"],
                folder / targets[name]["file"],
                scene=name,
                track=track,
                target_view=folder / targets[name]["view"],
                input_view=folder / shot["view"],
                log=((f"{LOG}content_scale", f"{self._content[name]['scale']:.4g}"),),
            )
            for track, own in self._passes.items()
            for name, shot in own.confirmed.items()
            if track != BARE and name in targets
        )
