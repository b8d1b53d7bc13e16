"""Serving a capture's live page, at an address that a phone can scan and that survives a restart."""

import io
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import segno
from flask import Blueprint, Flask, Response, abort

from twinshot.core.files import to_json
from twinshot.core.server import serving

_LAST_POLLS_S = 1.0  # For which the server outlives the run, so that open pages learn of its end.
_STILL_OPEN_S = 5  # A page that has not asked for so long is closed, or its phone is asleep.


def live_app(module: str) -> Flask:
    """An app that serves the folder page_files beside `module` at /page, and its index.html at /."""
    app = Flask(module, static_folder="page_files", static_url_path="/page")
    app.add_url_rule("/", "index", lambda: app.send_static_file("index.html"))
    app.register_blueprint(Blueprint("live", __name__, static_folder="page_files", static_url_path="/live"))
    return app


@contextmanager
def serving_live(
    app: Flask,
    status: Callable[[], Mapping[str, Any]],
    address: tuple[str, int],
    folder: Path,
    say: Callable[[str], None],
) -> Iterator[str]:
    """Serve `app` at the host and port of `address`, tell `say` the link, and yield it.

    /status gives `status()`, which is called from the server's threads. It should say that the run has ended before
    this context is left. The port and the token are kept in the capture's `folder`.
    """
    link, last_poll, is_known = "", -float("inf"), threading.Event()

    @app.get("/status")
    def current() -> Response:
        nonlocal last_poll
        last_poll = time.monotonic()
        is_known.wait()
        return Response(to_json({**status(), "has_qr_code": _reaches_phones(link)}), mimetype="application/json")

    @app.get("/qr.svg")
    def qr_code() -> Response:
        if not _reaches_phones(link):
            abort(404)
        picture = io.BytesIO()
        segno.make_qr(link).save(picture, kind="svg", scale=6, light="#fff")
        return Response(picture.getvalue(), mimetype="image/svg+xml")

    with serving(app, *address, keep_in=folder) as served:
        link = served
        is_known.set()
        say(f"Live page: {link}")
        say(_as_text(link) if _reaches_phones(link) else "For a phone, give --host this computer's network address.")
        if address[0] in ("0.0.0.0", "::"):
            say("If a phone cannot find that name, give --host this computer's network address.")
        try:
            yield link
        finally:
            if time.monotonic() - last_poll < _STILL_OPEN_S:
                time.sleep(_LAST_POLLS_S)


def _reaches_phones(link: str) -> bool:
    """Only an address off loopback has a token."""
    return bool(urlsplit(link).query)


def _as_text(link: str) -> str:
    """The QR code in block characters, for a terminal."""
    text = io.StringIO()
    segno.make_qr(link).terminal(text, compact=True, border=2)
    return text.getvalue().rstrip("\n")
