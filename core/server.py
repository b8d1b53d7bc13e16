"""The local web server behind every page, and the rules that keep other sites out of it."""

import hmac
import ipaddress
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request
from werkzeug.serving import WSGIRequestHandler, make_server

from twinshot.core.errors import TwinshotError
from twinshot.core.files import write_durably
from twinshot.core.outputs import WORK
from twinshot.core.web import MEDIA_TYPES, shared_file

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 64 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _QuietHandler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: object) -> None:
        """A line for each request would bury the terminal, and print the token."""


@contextmanager
def serving(app: Flask, host: str = LOOPBACK, port: int = 0, *, keep_in: Path | None = None) -> Iterator[str]:
    """Serve `app` from a thread, and yield the address to open. Port 0 takes a free one.

    Off loopback, the address holds a token without which nothing is served. Requests that change something must be
    JSON from the page itself. Pages may use no inline script or style, and load nothing from elsewhere. The files of
    `core.web` are at /shared/NAME.

    With `keep_in`, the port and the token are kept among that folder's private files. Port 0 then means the port of
    the last run, so that pages which are still open work again after a restart.
    """
    port_file = keep_in / WORK / "page.port" if keep_in else None
    with _listen(host, port, port_file) as listener:
        bound, port = listener.getsockname()[:2]
        address, token = ipaddress.ip_address(bound), None
        if not address.is_loopback:
            token = kept_token(keep_in) if keep_in else secrets.token_urlsafe(12)
        if port_file:
            write_durably(port_file, str(port).encode())
        _guard(app, token, f"twinshot-{port}")
        app.add_url_rule("/shared/<name>", "shared", _shared)
        server = make_server(bound, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True)
    thread.start()
    name = socket.gethostname() if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
    try:
        yield f"http://{name}:{port}/" + (f"?token={token}" if token else "")
    finally:
        server.shutdown()
        thread.join()


def kept_token(folder: Path, name: str = "page") -> str:
    """A secret that is made on first use, and kept among the private files of `folder`. Only its owner can read it."""
    path = folder / WORK / f"{name}.token"
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        if not (token := file.read().strip()):
            file.write(token := secrets.token_urlsafe(12))
            file.flush()
            os.fsync(file.fileno())
    return token


def _listen(host: str, port: int, port_file: Path | None) -> socket.socket:
    remedy = "Give an address of this computer, and a free port."
    if not port and port_file and port_file.is_file() and (kept := port_file.read_bytes().strip()).isdigit():
        port = int(kept)
        remedy = (
            "This page had that port last time, and may still be running. Stop the program that uses the port, or "
            "give a free port with --port. The host must be an address of this computer."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise TwinshotError(f"Cannot serve at {host}, port {port}: {error}. {remedy}") from error


def _shared(name: str) -> Response:
    if name not in MEDIA_TYPES:
        abort(404)
    return Response(str(shared_file(name)), mimetype=MEDIA_TYPES[name])


def _guard(app: Flask, token: str | None, cookie: str) -> None:
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES

    def is_token(given: str | None) -> bool:
        return bool(token and given and hmac.compare_digest(given.encode(), token.encode()))

    def admit() -> None:
        if token is None:
            # Another site can point its own name at 127.0.0.1, but the browser still sends that name.
            if not _is_loopback(urlsplit(f"//{request.host}").hostname or ""):
                abort(403, "Open this page at the address that twinshot printed.")
        elif not (is_token(request.args.get("token")) or is_token(request.cookies.get(cookie))):
            abort(403, "Open this page at the address that twinshot printed, with its token.")
        is_own = request.origin is None or urlsplit(request.origin).netloc == request.host
        if request.method not in ("GET", "HEAD") and not (is_own and request.is_json):
            abort(403, "Only the page itself may send this.")

    app.before_request_funcs.setdefault(None, []).insert(0, admit)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if token and is_token(request.args.get("token")):
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response


def _is_loopback(name: str) -> bool:
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
