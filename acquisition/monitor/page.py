"""The page that shows a monitor run from another room."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
from flask import Response, abort, request

from twinshot.acquisition.live.page import live_app, serving_live
from twinshot.acquisition.monitor.status import RunStatus
from twinshot.acquisition.session import Say, Session
from twinshot.calibration.loading import open_frame
from twinshot.core.errors import TwinshotError

_PREVIEW_SIDE = 480


@contextmanager
def serve_page(status: RunStatus, session: Session, host: str, port: int, say: Say) -> Iterator[None]:
    """Serve the page while the run lasts, and tell it how the run has ended."""
    app, ending = live_app(__name__), dict[str, str]()

    def current() -> dict[str, Any]:
        return {
            "session": session.folder.name,
            "simulated": session.capture.simulated,
            "activity": status.activity,
            "prompt": status.prompt,
            "seconds_left": status.seconds_left(),
            "passes": [
                vars(each) | {"seconds_left": status.seconds_left(each.track)} for each in status.passes.values()
            ],
            "frames": [(key, caption) for key, (caption, _) in status.frames.items()],
            "warnings": status.warnings,
            "messages": status.messages,
        } | ending

    @app.get("/frame/<key>.jpg")
    def frame(key: str) -> Response:
        if not (shown := status.frames.get(key)):
            abort(404)
        return Response(_preview(shown[1]), mimetype="image/jpeg")

    @app.post("/done")
    def done() -> dict[str, str]:
        # A press counts only for the instruction that it was meant for.
        prompt, sent = status.prompt, request.get_json(silent=True)
        if not (prompt and prompt["id"] and isinstance(sent, dict) and sent.get("id") == prompt["id"]):
            return {"error": "That step has already been confirmed."}
        status.answered.set()
        return {}

    with serving_live(app, current, (host, port), session.folder, say):
        try:
            yield
        except BaseException as error:
            ending["ended"] = "The run has stopped. This page comes back by itself when the command is run again."
            ending["trouble"] = str(error) if isinstance(error, TwinshotError | OSError) else "It was interrupted."
            raise
        ending["ended"] = "Every pass of this run is finished."


@lru_cache(maxsize=8)
def _preview(path: Path) -> bytes:
    """It is made only when a page asks, so a run that nobody watches pays nothing."""
    frame = open_frame(path, "linear")
    pixels = frame.preview(frame.as_shot, max(frame.step_for(_PREVIEW_SIDE), 2))
    return cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()
