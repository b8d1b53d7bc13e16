"""Proving what is before the lens and on the screen, and saying what to do if it is wrong."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.monitor.naming import ALL, name_key, option
from twinshot.acquisition.monitor.screen_camera import ScreenCamera
from twinshot.acquisition.monitor.state import MonitorState
from twinshot.calibration.loading import open_frame
from twinshot.calibration.monitor.passes import BARE, FOLDER, REPORT, RESPONSE, PassReport
from twinshot.calibration.monitor.progress import Outcome
from twinshot.calibration.monitor.readings import (
    RigReading,
    Triple,
    is_refocused,
    is_same_panel,
    read_patches,
    read_white,
    screen_change,
    transmission,
)
from twinshot.calibration.monitor.view import ScreenView
from twinshot.calibration.panel.measurement import middle_of
from twinshot.calibration.panel.optics import PRESETS
from twinshot.core.errors import TwinshotError
from twinshot.core.files import to_json, write_durably
from twinshot.core.formats import read_versioned

GO_ON = "run the same command again"
_OTHER_PANEL = 1.25  # A smaller change of the light is taken for the monitor's.
_KNOWN_PANEL = 2  # How far one specimen's transmission may be from another's.
_NO_PANEL = 0.97


class PanelStillOnError(TwinshotError):
    """A check that needs the bare lens found a panel before it."""


@dataclass(frozen=True)
class Objection:
    """Why a reading stops the run. A --redo of `redo` then starts afresh, even if the stopped run had it too."""

    fault: str
    remedy: str
    redo: str | None = None
    is_panel_on: bool = False


class Inspector:
    """Takes readings, holds them against earlier ones, and notes each in the journal.

    `tolerance` is the share by which the light may change. An objection to a track in `accepted` is overruled, if the
    user has been shown it.
    """

    def __init__(self, camera: ScreenCamera, state: MonitorState, tolerance: float, accepted: Collection[str]) -> None:
        self._camera, self._state, self._tolerance, self._accepted = camera, state, tolerance, accepted
        self._session = state.session
        self._shown = {track: own.refused for track, own in state.now.passes.items()}
        """The readings that stopped the last run."""

    def judge_new(self, track: str, view: ScreenView, reading: RigReading) -> list[str]:
        """Show the first reading of a pass, and raise `TwinshotError` if it is another panel's or none.

        Returns any fault that the user has overruled.
        """
        objection = None
        if track != BARE:
            self._show(track, view, reading)
            objection = self._against_others(track, reading) or self._against_known(track, reading)
        elif reading.blur_px is not None:
            self._session.say(f"Without a panel, the blur is σ {reading.blur_px / view.reduction():.2f} px.")
        if objection and not self._is_overruled(track, reading):
            self._refuse(track, reading, objection)
        self._note(track, "baseline", reading, objection)
        return [objection.fault] if objection else []

    def inspect(self, track: str) -> None:
        """Show a reading of a calibrated pass, and raise `TwinshotError` unless the rig is as it was for that pass."""
        self.take_up(track)
        before = self.baseline(track)
        # A flash or a late display spoils one reading, but not two.
        for is_careful in (False, True):
            reading = RigReading(self._white())
            objection = self._against_own_light(track, reading, before)
            if objection is None or self._is_overruled(track, reading):
                reading = replace(self.measure(track, is_careful=is_careful)[1], white=reading.white)
                objection = objection or self.against_own(track, reading)
            if objection is None or self._is_overruled(track, reading):
                break
        self._show(track, self._state.view(track, 0), reading)
        if objection and not self._is_overruled(track, reading):
            self._refuse(track, reading, objection)
        self._note(track, "baseline" if objection or not before.patches else "same", reading, objection)
        if objection:
            path = self._session.folder / FOLDER / track / REPORT
            report = read_versioned(path, PassReport)
            report = replace(report, overruled=[*report.overruled, objection.fault])
            write_durably(path, to_json(report, indent=1).encode())

    def take_up(self, track: str) -> None:
        """Give the camera a calibrated pass's name and exposure."""
        self._camera.track, self._camera.exposure = track, Exposure(**self._state.view(track, 0).exposure)

    def measure(self, track: str, *, is_careful: bool) -> tuple[ScreenView, RigReading]:
        """The present geometry, and a reading without its white. Unless careful, each pattern gets one frame."""
        camera = self._camera
        board, frame = (not is_careful and camera.glance_at_board()) or camera.measure_board()
        if frame.size != self._state.view(track, 0).frame_size:
            raise TwinshotError(f"The camera's picture size has changed. Set it back, and {GO_ON}.")
        view, chart = replace(self._state.view(track, -1), sighting=board), camera.screen.chart()
        frame = camera.pattern("chart", chart)[1] if is_careful else camera.glance("chart", chart)
        return view, RigReading(None, board.brightness, board.blur_px, read_patches(view, frame))

    def baseline(self, track: str) -> RigReading:
        """The reading that a calibrated pass is held against."""
        return self._state.now.passes[track].baseline or self._from_calibration(track)

    def _from_calibration(self, track: str) -> RigReading:
        """Early sessions noted no readings, but their calibration holds one."""
        folder, view = self._session.folder, self._state.view(track, 0)
        with np.load(folder / FOLDER / BARE / RESPONSE) as saved:
            white = middle_of(saved["white"])
        panel = self._report(track).panel
        red, green, blue = (white * (panel.transmission if panel else 1)).tolist()
        chart = None
        for event in (event for event in self._session.events if event.get("track") == track):
            if event["event"] == "check":
                break
            if event["event"] == "frame" and "/patterns/" in event["files"][0] and "-chart." in event["files"][0]:
                chart = folder / event["files"][0]
        patches = read_patches(view, open_frame(chart, "linear")) if chart and chart.exists() else None
        return RigReading((red, green, blue), view.sighting.brightness, view.sighting.blur_px, patches)

    def _report(self, track: str) -> PassReport:
        return read_versioned(self._session.folder / FOLDER / track / REPORT, PassReport)

    def _white(self) -> Triple:
        view = self._state.view(BARE, -1)
        frame = self._camera.glance("white", self._camera.screen.flat(255), Exposure(**view.exposure))
        return read_white(view, frame)

    def _show(self, track: str, view: ScreenView, reading: RigReading) -> None:
        red, green, blue = transmission(reading, self.baseline(BARE))
        blur = "not measured" if reading.blur_px is None else f"σ {reading.blur_px / view.reduction():.2f} px"
        subject = "Without a panel" if track == BARE else f"Panel {track}"
        light = f"{green:.1%}" if green < _OTHER_PANEL else f"over {_OTHER_PANEL:.0%}"
        colour = f", red {red / green:.2f} and blue {blue / green:.2f} of green" if green < _OTHER_PANEL else ""
        self._session.say(f"{subject}: transmission {light}{colour}, blur {blur}.")

    def _lookalike(self, track: str, reading: RigReading) -> str | None:
        """Another panel of the session that gives this reading."""
        others = (name for name, own in list(self._state.now.passes.items()) if own.views and name not in (BARE, track))
        return next((name for name in others if is_same_panel(reading, self.baseline(name))), None)

    def _against_others(self, track: str, reading: RigReading) -> Objection | None:
        passed, again = transmission(reading, self.baseline(BARE)), self._bare_again()
        if passed[1] > _OTHER_PANEL:
            return Objection(
                f"More light comes through the {track} panel than came in the bare pass, so the bare pass is in doubt: "
                "a panel may have been left on for it, or the monitor has been turned up since.",
                f"Restore the brightness and {GO_ON}, or add --redo {again} to shoot the bare pass again",
                again,
            )
        if passed.min() > _NO_PANEL:
            return Objection(
                f"The {track} panel passes all the light. Either it is not mounted, or it was left on for the bare "
                "pass, which is then in doubt.",
                f"If it is not mounted, {GO_ON}. If it is, add --redo {again} to shoot the bare pass again",
            )
        if other := self._lookalike(track, reading):
            return Objection(
                f"The {track} panel measures the same as the {other} panel, so one panel was mounted for both.",
                f"To mount {track}, {GO_ON}. If pass {other} had the wrong panel, add {option('--redo', other)}",
            )
        return None

    def _against_known(self, track: str, reading: RigReading) -> Objection | None:
        if (preset := PRESETS.get(name_key(track))) is None:
            return None
        found, usual = transmission(reading, self.baseline(BARE))[1], preset().transmission[1]
        if 1 / _KNOWN_PANEL < found / usual < _KNOWN_PANEL:
            return None
        remedy = f"To mount the right panel, {GO_ON}"
        if found > usual:
            remedy += (
                f". If it is the right one, the bare pass may have had a panel on: add --redo {self._bare_again()}"
            )
        return Objection(
            f"The {track} panel passes {found:.1%} of the light, and such panels pass about {usual:.1%}.", remedy
        )

    def _bare_again(self) -> str:
        """A bare pass that other passes were proven against cannot be calibrated anew without them."""
        return ALL if self._state.now.has_proven_panel else BARE

    def _against_own_light(self, track: str, reading: RigReading, before: RigReading) -> Objection | None:
        """Such a change is another panel's, and would leave the pass's patterns badly exposed."""
        change = transmission(reading, before)[1]
        if 1 / _OTHER_PANEL < change < _OTHER_PANEL:
            return None
        other = self._lookalike(track, reading)
        if track != BARE:
            now, then = (transmission(each, self.baseline(BARE))[1] for each in (reading, before))
            seen = f"like the {other} panel" if other else f"{min(now, _OTHER_PANEL):.1%} of the light"
            return Objection(
                f"What is before the lens passes {seen}, but the {track} panel passed {then:.1%} earlier.",
                f"To mount {track}, {GO_ON}. If the earlier one was wrong, add {option('--redo', track)}",
                track,
            )
        if change < 1:
            return Objection(
                f"Only {change:.1%} of the bare pass's light arrives, so {f'the {other}' if other else 'a'} panel "
                "seems to be on the lens.",
                f"Take it off, or restore the monitor's brightness and the aperture, and {GO_ON}",
                is_panel_on=True,
            )
        return Objection(
            "Much more light arrives without a panel than came in the bare pass, so the bare pass is in doubt: a panel "
            "may have been left on for it, or the monitor has been turned up since.",
            f"Restore the brightness and {GO_ON}, or add --redo {self._bare_again()} to shoot the bare pass again",
            self._bare_again(),
        )

    def against_own(self, track: str, reading: RigReading) -> Objection | None:
        """What has changed since the pass's baseline, in brightness, focus, colour or tone."""
        before, since = self.baseline(track), f"since pass {track} began"
        assert reading.brightness and before.brightness
        change = reading.brightness / before.brightness - 1
        # Flicker bands fall on the chart's rows differently in each frame.
        changed = screen_change(reading, before, self._tolerance + 2 * self._report(track).banding)
        # A change of colour also changes the brightness a little.
        if abs(change) > self._tolerance + 0.1 * bool(changed):
            fault = f"The monitor's brightness has changed by {change:+.1%} {since}."
            remedy = "Restore the brightness, turn off its automatic control"
        elif is_refocused(reading, before):
            now, then = ((each.blur_px or 0) / self._state.view(track, 0).reduction() for each in (reading, before))
            fault, remedy = f"The focus has moved {since}, from a blur of σ {then:.2f} px to {now:.2f}.", "Refocus"
        elif changed:
            fault = f"The monitor's {changed} {since}."
            remedy = "Restore its picture settings, turn off night light and colour profiles"
        else:
            return None
        again = self._bare_again() if track == BARE else track
        first = "Check that no panel is on." if track == BARE else "Check that the right panel is mounted."
        return Objection(
            fault,
            f"{first} {remedy}, and {GO_ON}. If the rig is right now and was wrong then, add {option('--redo', again)}",
            None if track == BARE else track,
        )

    def _is_overruled(self, track: str, reading: RigReading) -> bool:
        """An --accept that is left in the command must not also cover the next mistake."""
        if track not in self._accepted:
            return False
        shown = self._shown.get(track)
        if shown is None:
            return self._state.now.passes[track].baseline is None and not self._against_others(track, reading)
        return is_same_panel(reading, shown) and not screen_change(reading, shown, self._tolerance)

    def _refuse(self, track: str, reading: RigReading, objection: Objection) -> None:
        self._note(track, "panel on" if objection.is_panel_on else "refused", reading, objection)
        message = f"{objection.fault} {objection.remedy}. If all is as you want it, add {option('--accept', track)}."
        raise (PanelStillOnError if objection.is_panel_on else TwinshotError)(message)

    def _note(self, track: str, outcome: Outcome, reading: RigReading, objection: Objection | None) -> None:
        advised = [objection.redo] if objection and objection.redo and outcome == "refused" else []
        fault, self._shown[track] = objection and objection.fault, None
        self._session.note("reading", track=track, outcome=outcome, reading=reading, fault=fault, redo_advised=advised)
        if objection and outcome == "baseline":
            self._session.say(f"Accepted, as you asked: {objection.fault}")
        self._state.write_table()
