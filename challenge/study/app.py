"""The study's server. A picture's address holds only a viewer, a position and a side, so that the study is blind."""

import hmac
import random
import re
import unicodedata
from collections import Counter
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

from twinshot.challenge.study.opinions import ADVISED_VIEWERS, screen_study
from twinshot.challenge.study.schedule import draw_trials
from twinshot.challenge.study.store import VOTES, Store, picture_path
from twinshot.core.errors import TwinshotError
from twinshot.core.server import kept_token
from twinshot.core.templates import render_html

_ORGANISER = "organiser"
_MAX_NAME = 60
_MAX_COUNT = 10**9


def organiser_address(store: Store, address: str) -> str:
    """The organiser's page, given the viewers' address. It always has a key, since they may share a computer."""
    parts = urlsplit(address)
    query = "&".join(filter(None, [parts.query, f"key={kept_token(store.folder, _ORGANISER)}"]))
    return parts._replace(path="/organiser", query=query).geturl()


def make_app(store: Store, trials: int) -> Flask:
    """The viewers' page and the organiser's. A viewer gets at most `trials` trials after the practice."""
    store.upgrade()
    app, key = Flask(__name__, static_folder=None), kept_token(store.folder, _ORGANISER)

    def state(token: str) -> dict[str, Any]:
        if not (found := store.viewers(token)):
            abort(404, "This viewer is not known. Enter your name again.")
        shown = ("name", "code", "done", "total", "practice", "last_vote")
        return {"viewer": token} | {name: getattr(found[0], name) for name in shown}

    @app.get("/")
    @app.get("/<any('study.css', 'study.js', 'organiser.js'):name>")
    def page(name: str = "study.html") -> Response:
        kind = name.rpartition(".")[2].replace("js", "javascript")
        return Response((files("twinshot.challenge.study") / name).read_bytes(), mimetype=f"text/{kind}")

    @app.get("/study")
    def study() -> dict[str, Any]:
        return {"mode": store.mode, "simulated": store.simulated}

    @app.post("/viewers")
    def join() -> dict[str, Any]:
        name = " ".join(unicodedata.normalize("NFKC", _sent("name", str)).split())
        if not (0 < len(name) <= _MAX_NAME and name.isprintable()):
            abort(400, f"Enter a name of up to {_MAX_NAME} characters.")
        token = _sent("viewer", str, type(None))
        if token is not None and not re.fullmatch(r"[0-9a-f]{32}", token):
            abort(400, "The request has no valid viewer.")
        joined = state(store.join(name, lambda: draw_trials(store.stimuli, store.mode, trials, random.Random()), token))
        return joined | {"name_was_taken": joined["name"] != name}

    @app.post("/codes")
    def find_viewer() -> dict[str, Any]:
        if not (token := store.token_for(_sent("code", str))):
            abort(404, "No viewer has that code. Check it, or ask the organiser for yours.")
        return state(token)

    @app.post("/viewers/<token>")
    def open_session(token: str) -> dict[str, Any]:
        session = store.open_session(token)
        return state(token) | {"session": session}

    @app.get("/viewers/<token>/<int(max=1000000):position>/<any(target, first, second):side>")
    def picture(token: str, position: int, side: str) -> Response:
        if (stimulus := getattr(store.trial(token, position), side, None)) is None:
            abort(404, "There is no such picture.")
        # Not as a file, whose name, time and tag would tell one method's pictures from another's.
        return Response(picture_path(store.folder, stimulus).read_bytes(), mimetype="image/png")

    @app.post("/viewers/<token>/<int(max=1000000):position>")
    def vote(token: str, position: int) -> dict[str, Any]:
        if (value := _sent("vote", int, float)) not in VOTES[store.mode]:
            abort(400, "That is not one of the answers.")
        stamp = (_sent("session", int), _sent("sequence", int)) if "session" in request.get_json() else None
        if stamp and not all(0 < number < _MAX_COUNT for number in stamp):
            abort(400, "The request has no valid session.")
        saved = store.record(token, position, value, stamp)
        return state(token) | {"saved": saved}

    @app.get("/organiser")
    def organiser() -> str:
        if not hmac.compare_digest(request.args.get("key", "").encode(), key.encode()):
            abort(403, "This page is for the organiser. Open the address that twinshot printed for it.")
        return _progress_page(store)

    @app.errorhandler(400)
    @app.errorhandler(404)
    def refused(error: Any) -> tuple[dict[str, str], int]:
        return {"error": error.description}, error.code

    @app.errorhandler(TwinshotError)
    @app.errorhandler(OSError)
    def failed(error: Exception) -> tuple[dict[str, str], int]:
        # The cause names the organiser's files, so only the organiser's terminal gets it.
        app.logger.error("%s", error)
        return {"error": "The server has a problem. Tell the organiser."}, 503

    return app


def _sent(key: str, *kinds: type) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or type(body.get(key)) not in kinds:
        abort(400, f"The request has no valid {key}.")
    return body.get(key)


def _progress_page(store: Store) -> str:
    screening = screen_study(store)
    verdicts = dict.fromkeys(screening.unfinished, "unfinished") | dict.fromkeys(screening.rejected, "rejected")
    rows = [(viewer, verdicts.get(viewer.number, "counts")) for viewer in screening.viewers]
    totals = Counter(verdict for _, verdict in rows)
    totals["finished"] = sum(viewer.done == viewer.total for viewer in screening.viewers)
    return render_html(
        "organiser.html.jinja", "twinshot.challenge.study", rows=rows, totals=totals, advised=ADVISED_VIEWERS
    )
