"""The live page's server: what it shows of the machine, and the presses that it passes on."""

import time
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from pathlib import PurePosixPath
from typing import Any

import msgspec
from flask import Response, abort, request

from twinshot.acquisition.field.checking import FrameChecker
from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.pictures import FramePictures
from twinshot.acquisition.field.prompts import buttons, prompt
from twinshot.acquisition.field.protocols.protocol import FieldProtocol
from twinshot.acquisition.field.states import Press, TakeState
from twinshot.acquisition.field.takes import Shot, Take
from twinshot.acquisition.field.verdict import kept_frames, verdict_on
from twinshot.acquisition.live.page import live_app, serving_live
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.files import to_builtins
from twinshot.dataset.checks.examination import Examination

_FAULT_WORDS = {
    "zoom": "zoom moved",
    "no panel": "no panel",
    "wrong panel": "wrong panel?",
    "out of range": "beyond the camera",
    "misaligned": "camera moved",
    "mismatched": "another view",
    "motion": "something moved",
    "light_drift": "light changed",
    "settings": "settings changed",
    "defocus": "out of focus",
    "clipping": "blown out",
    "chart": "chart",
    "veiled_target": "haze in the clear frame",
    "identical": "no change",
    "unreadable": "damaged",
}
"""By a finding's cause, or else by its check."""


def serve_page(machine: TakeMachine, address: tuple[str, int]) -> AbstractContextManager[str]:
    """Serve the page at this host and port. The context gives its link."""
    app, logbook, checker = live_app(__name__), machine.logbook, machine.recorder.checker
    pictures = FramePictures(FrameChecker(checker.folder, checker.recipe, checker.protocol))

    def add_preview(take: Take, shot: Shot, examination: Examination | None) -> None:
        pictures.add(shot, checker.target_of(take), examination)

    machine.recorder.on_frame = add_preview

    @app.get("/takes/<int:scene>/<int:number>")
    def earlier_take(scene: int, number: int) -> Any:
        with logbook.lock:
            return to_builtins(_take(logbook.find(scene, number) or abort(404), machine.protocol))

    @app.get("/takes/<int:scene>/<int:number>/<stem>/<any(facts, preview, map, full):part>")
    def picture(scene: int, number: int, stem: str, part: str) -> Any:
        with logbook.lock:
            take = logbook.find(scene, number) or abort(404)
            shot = next((shot for shot in take.shots if shot.assessment and _stem(shot) == stem), None) or abort(404)
        try:
            if part == "full":
                return Response(pictures.full(take, shot), mimetype="image/jpeg")
            preview = pictures.preview(take, shot)
        except UnreadableError:
            abort(404)
        if part == "facts":
            return to_builtins(preview.facts)
        return Response((preview.map if part == "map" else preview.picture) or abort(404), mimetype="image/jpeg")

    @app.post("/press")
    def press() -> tuple[dict[str, str], int]:
        try:
            pressed = msgspec.convert(request.get_json(), Press)
        except msgspec.ValidationError:
            abort(400)
        if pressed.step is None:
            abort(400)
        try:
            return {"message": machine.submit(pressed).result()}, 200
        except TwinshotError as refusal:
            return {"error": str(refusal)}, 409
        except CancelledError:
            return {"error": "The run stopped just then. Look whether the step was done."}, 409

    return serving_live(app, lambda: page_status(machine), address, logbook.session.folder, machine.tell)


def page_status(machine: TakeMachine) -> dict[str, Any]:
    """Everything that the page shows, but for its pictures."""
    logbook, protocol = machine.logbook, machine.protocol
    with logbook.lock:
        take, countdown = logbook.take, machine.countdown
        # Remarks on the rig make way for the first picture.
        notices = [
            message.text
            for message in machine.messages
            if message.take is take and not (message.is_about_rig and take.target)
        ]
        scenes = range(1, take.scene + 2)
        return {
            "session": logbook.session.capture.id,
            "simulated": logbook.session.capture.simulated,
            "camera": machine.camera.description if machine.camera else "",
            "state": machine.state,
            "step": machine.step,
            "prompt": prompt(machine),
            "buttons": buttons(machine),
            "can_shoot": machine.camera is not None or machine.state is TakeState.STARTING,
            "remaining_s": max(countdown.end - time.monotonic(), 0) if countdown else None,
            "trouble": machine.trouble,
            "ended": machine.ending,
            "take": _take(take, protocol),
            "takes": [_summary(earlier, protocol) for earlier in logbook.takes if earlier.outcome],
            "logs": {scene: logbook.log_of(scene).entries for scene in scenes},
            "log_keys": protocol.log_keys,
            "map_caption": machine.recorder.checker.recipe.profile.map_caption,
            "warnings": take.log.warnings,
            "notices": notices[-3:],
            "messages": [f"Scene {message.take.scene}: {message.text}" for message in reversed(machine.messages)],
        }


def _summary(take: Take, protocol: FieldProtocol) -> dict[str, Any]:
    return {
        "scene": take.scene,
        "number": take.number,
        "outcome": take.outcome,
        "verdict": verdict_on(take, protocol),
        "has_inputs": bool(take.inputs),
        "shots": len(take.shots),
    }


def _take(take: Take, protocol: FieldProtocol) -> dict[str, Any]:
    kept = kept_frames(take, protocol)
    headings = [heading for heading, _ in protocol.figure_formats.values()]
    frames = [_frame(take, shot, protocol) | {"is_kept": shot in kept} for shot in take.shots if shot.assessment]
    # The page opens on the best frame of the track that was shot last.
    best = next((shot.name for shot in kept if shot.track == take.inputs[-1].track), None)
    return _summary(take, protocol) | {"headings": headings, "frames": frames, "best": best}


def _frame(take: Take, shot: Shot, protocol: FieldProtocol) -> dict[str, Any]:
    assert shot.assessment and take.target
    figures, label, faults = shot.assessment.figures, protocol.target_name.capitalize(), list(take.target_findings)
    if shot.role == "input":
        label, faults = shot.track or f"Frame {take.inputs.index(shot) + 1}", take.own_findings(shot)
    elif shot.role == "closing":
        label, faults = "Closing frame", take.drift if shot is take.closing else []
    words = [_FAULT_WORDS.get(fault.cause) or _FAULT_WORDS.get(fault.check, fault.check) for fault in faults]
    if shot.role == "closing" and shot is not take.closing:
        words = ["not used"]
    elif shot.role == "input" and protocol.shortfall(shot.assessment):
        words.append("too weak")
    return {
        "name": shot.name,
        "path": f"takes/{take.scene}/{take.number}/{_stem(shot)}",
        "role": shot.role,
        "label": label,
        "is_dark": 1.5 * shot.exposure.amount < take.target.exposure.amount,
        "figures": [
            form.format(figures[name]) if name in figures and shot.role == "input" else ""
            for name, (_, form) in protocol.figure_formats.items()
        ],
        "faults": list(dict.fromkeys(words)),
    }


def _stem(shot: Shot) -> str:
    return PurePosixPath(shot.name).stem
