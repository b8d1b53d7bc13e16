"""What a monitor session's journal amounts to: its pictures, how far each pass has come, and what is proven.

A picture is known by its number, which belongs to its content. Its name may change.

A shot is *confirmed* by the next check of its own pass. A panel's shot is also *bracketed* once the rig has been found
unchanged without the panel, both before and after a reading of that panel. Only that tells a darker or softer panel
from a dimmer monitor or a moved focus.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from twinshot.calibration.monitor.passes import BARE
from twinshot.calibration.monitor.readings import RigReading
from twinshot.core.captures import JOURNAL, Event, read_capture, read_journal, trusting_journal
from twinshot.core.pair_ids import folded_name

Outcome = Literal["baseline", "same", "refused", "panel on"]
"""Of a reading. Later ones are held against a "baseline". "panel on" is a bare one that was to be taken again."""


@dataclass(frozen=True)
class KnownPicture:
    """A picture that the session has been given."""

    number: int
    sha256: str
    scale: float
    pixels: str = ""
    """A checksum of the decoded pixels, which a new copy with other metadata shares."""
    name: str = ""


@dataclass(frozen=True)
class PictureShot:
    """One picture in one pass. Files are relative to the session."""

    file: str
    view: str
    is_bracketed: bool


@dataclass
class Pass:
    """How far one pass has come."""

    views: list[str] = field(default_factory=list)
    """Files. The first is the calibration's, and the last is in force."""
    unconfirmed: dict[int, PictureShot] = field(default_factory=dict)
    """By number, the pictures shot since the last check."""
    confirmed: dict[int, PictureShot] = field(default_factory=dict)
    baseline: RigReading | None = None
    refused: RigReading | None = None
    """The last reading, if it stopped the run."""
    is_open: bool = False
    """Whether the next sound reading without a panel brackets its shots."""
    is_in_doubt: bool = False
    """Whether a reading has failed since its last shots were bracketed."""


@dataclass(frozen=True)
class UnfinishedPass:
    """A pass that lacks pictures, or its last check. As text, it is a sentence that says so."""

    track: str
    done: int
    total: int

    def __str__(self) -> str:
        if self.done < self.total:
            return f"Pass {self.track} has {self.done} of {self.total} pictures."
        return f"Pass {self.track} lacks its closing check without the panel."


class SessionProgress:
    """The state after the events that have been applied."""

    def __init__(self) -> None:
        self.passes: defaultdict[str, Pass] = defaultdict(Pass)
        self.known: dict[int, KnownPicture] = {}
        """By number, every picture ever given, under its last name."""
        self.pictures: dict[str, int] = {}
        """The numbers of those that are in the session now, by name."""
        self.last_start: Event = {}
        """The last run's `screen`, `panels` and `settings`. Early sessions recorded only the first."""
        self.redoing: set[str] = set()
        """What the last run's --redo asked for, unless that run came to its end."""

    def apply(self, event: Event) -> None:
        """Take in the journal's next entry."""
        kind = event["event"]
        if kind == "content":
            self._start(event)
        elif kind == "frame" and "track" in event:
            self.passes.setdefault(event["track"], Pass())
        elif kind == "picture":
            own = self.passes[event["track"]]
            # Passes from before there were readings stand as they were shot.
            shot = PictureShot(event["file"], own.views[-1], event["track"] == BARE or "number" not in event)
            own.unconfirmed[self.pictures[event["name"]]] = msgspec.convert(vars(shot), PictureShot)
        elif kind == "check":
            own = self.passes[event["track"]]
            own.confirmed |= own.unconfirmed if event["is_steady"] else {}
            own.unconfirmed = {}
            own.views += [event["view"]] if event["view"] else []
        elif kind == "reading":
            self._read(event["track"], event["outcome"], msgspec.convert(event["reading"], RigReading))
            self.redoing -= set(event.get("redo_advised", ()))
        elif kind == "redo":
            self._redo(event)
        elif kind == "finished":
            self.redoing = set()

    def _start(self, event: Event) -> None:
        listed = [replace(msgspec.convert(entry, KnownPicture), name=name) for name, entry in event["pictures"].items()]
        self.known |= {entry.number: entry for entry in listed}
        # Early sessions only ever gained pictures.
        self.pictures = ({} if "panels" in event else self.pictures) | {entry.name: entry.number for entry in listed}
        self.last_start = event
        self.redoing &= set(event.get("redo", ()))
        msgspec.convert((event.get("panels", []), event.get("settings", {})), tuple[list[str], dict[str, Any]])
        for own in self.passes.values():
            own.is_open = False  # Nobody knows what happened to the rig between two runs.
        if "panels" in event:
            self.drop_unchecked_calibrations()

    def drop_unchecked_calibrations(self) -> None:
        """A calibration that no check followed may have measured a change of the rig, so a new run repeats it."""
        for track, own in self.passes.items():
            if len(own.views) == 1 and not (own.confirmed or own.unconfirmed):
                self.passes[track] = Pass(refused=own.refused)

    def _read(self, track: str, outcome: Outcome, reading: RigReading) -> None:
        own = self.passes[track]
        own.refused = reading if outcome in ("refused", "panel on") else None
        if outcome == "baseline":
            own.baseline = reading
        if outcome == "refused":
            for other in self.passes.values() if track == BARE else [own]:
                other.is_open, other.is_in_doubt, other.unconfirmed = False, True, {}
        elif track != BARE:
            own.is_open = True
        elif outcome != "panel on":
            for other in (other for other in self.passes.values() if other.is_open):
                other.confirmed = {number: replace(shot, is_bracketed=True) for number, shot in other.confirmed.items()}
                other.is_open = other.is_in_doubt = False

    def _redo(self, event: Event) -> None:
        self.redoing.add(event["what"])
        for track in event["tracks"]:
            if event["numbers"] is None:
                self.passes[track] = Pass()
            for number in event["numbers"] or ():
                self.passes[track].confirmed.pop(number, None)
                self.passes[track].unconfirmed.pop(number, None)

    @property
    def panels(self) -> list[str]:
        """The panels that have pictures, and those that the last run was to shoot.

        Early sessions do not say what was to be shot, so there any pass that was begun counts. Of their passes whose
        names differ only in case, the one with the most pictures counts.
        """
        is_early = "panels" not in self.last_start
        others = ((track, own) for track, own in self.passes.items() if track != BARE)
        begun = [track for track, own in others if is_early or own.confirmed or own.unconfirmed]
        chosen: dict[str, str] = {}
        for track in (*begun, *self.last_start.get("panels", ())):
            rival = chosen.setdefault(folded_name(track), track)
            if len(self.passes[track].confirmed) > len(self.passes[rival].confirmed):
                chosen[folded_name(track)] = track
        return list(chosen.values())

    @property
    def has_proven_panel(self) -> bool:
        """Whether any panel's shots are bracketed. Their figures then rest on the bare pass's calibration."""
        return any(shot.is_bracketed for track in self.panels for shot in self.passes[track].confirmed.values())

    def missing(self, track: str) -> list[str]:
        """The names of the pictures that a pass has not confirmed."""
        return [name for name, number in self.pictures.items() if number not in self.passes[track].confirmed]

    def is_finished(self, track: str) -> bool:
        """Whether a pass has every picture, and nothing more to prove."""
        shots = self.passes[track].confirmed
        return all(number in shots and shots[number].is_bracketed for number in self.pictures.values())

    def usable(self, track: str) -> dict[str, PictureShot]:
        """By name, a pass's shots that may go into pairs."""
        own = self.passes[track]
        shots = {name: own.confirmed[number] for name, number in self.pictures.items() if number in own.confirmed}
        return {name: shot for name, shot in shots.items() if shot.is_bracketed or not own.is_in_doubt}

    def unfinished(self) -> list[UnfinishedPass]:
        """The passes that are not finished, in their order."""
        tracks = (track for track in (BARE, *self.panels) if not self.is_finished(track))
        return [UnfinishedPass(track, len(self.usable(track)), len(self.pictures)) for track in tracks]


def read_progress(folder: Path) -> SessionProgress:
    """The state of the monitor session in `folder`, which is not changed. Any other folder gives an empty one."""
    progress, capture = SessionProgress(), read_capture(folder)
    for number, event in enumerate(read_journal(folder) if capture and capture.kind == "monitor" else (), 1):
        with trusting_journal(folder / JOURNAL, number):
            progress.apply(event)
    return progress


def unfinished_passes(folder: Path) -> list[UnfinishedPass]:
    """What the monitor session in `folder` still lacks. Any other folder lacks nothing."""
    return read_progress(folder).unfinished()
