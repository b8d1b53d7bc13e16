"""The web application of `twinshot review`."""

import hashlib
import mimetypes
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from flask import Flask, Response, abort, request
from markupsafe import Markup

from twinshot.core.errors import TwinshotError
from twinshot.core.naming import Role
from twinshot.dataset.deciding import decisions_in, record_decisions, undo_decisions
from twinshot.dataset.decisions.decision import DECISIONS, DIGEST_LENGTH, Decision, in_force
from twinshot.dataset.report.page import page_script, page_style, render_page
from twinshot.dataset.report.page_data import page_data
from twinshot.dataset.report.pictures import picture_name
from twinshot.dataset.review.frames import FrameName, Frames, part_of
from twinshot.dataset.review.rebuilding import Rebuilder, RebuildOrder
from twinshot.dataset.review.snapshot import Snapshot, Snapshots, file_stamp

Body = TypeVar("Body")
Key = Annotated[str, msgspec.Meta(pattern=r"^[\w-]{4,40}$")]
_SCRIPTS = ("outbox", "dialogs", "actions", "rebuild")
_STYLE = re.compile(r"<style>(.*?)</style>", re.S)
_ROLES: tuple[Role, Role] = ("input", "target")
_MAX_PART_PIXELS = 40_000_000


@dataclass(frozen=True)
class _NewDecision:
    key: Key
    action: str
    ids: list[str]
    why: str
    pictures: list[tuple[str, str]]
    """For each id, the start of the checksums of the pictures that the person saw."""
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.pictures) != len(self.ids):
            raise ValueError("it needs an entry in `pictures` for each id")


@dataclass(frozen=True)
class _Undo:
    undoes: str


@contextmanager
def review_app(out: Path) -> Iterator[Flask]:
    """The application for the release or audit in `out`. Raises `TwinshotError` if it holds neither."""
    snapshots = Snapshots(out)
    with closing(Frames()) as frames, closing(Rebuilder(out.resolve())) as rebuilder:
        app = Flask(__name__, static_folder=None)
        app.register_error_handler(TwinshotError, lambda error: _json({"error": str(error)}, 400))
        app.register_error_handler(OSError, lambda error: _json({"error": f"{error}. Check the disk."}, 503))
        _add_page(app, snapshots)
        _add_pictures(app, snapshots, frames)
        _add_decisions(app, out, snapshots, rebuilder)
        yield app


def _add_page(app: Flask, snapshots: Snapshots) -> None:
    page_of = lru_cache(1)(lambda snapshot: _page(snapshot).encode())
    page_of(snapshots.last)
    own = files("twinshot.dataset.review") / "page_files"

    @app.get("/")
    def page() -> Response:
        return Response(page_of(snapshots.current()), mimetype="text/html")

    @app.get("/page.css")
    def style() -> Response:
        # A served page may have no inline style, so the baseline's comes from here.
        parts = page_style(), (own / "review.css").read_text("utf-8"), *_STYLE.findall(snapshots.last.baseline)
        return Response("\n".join(parts), mimetype="text/css")

    @app.get("/page.js")
    def script() -> Response:
        parts = page_script(), *((own / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
        return Response("\n".join(parts), mimetype="text/javascript")


def _page(snapshot: Snapshot) -> str:
    record, run, release = snapshot.record, snapshot.run, snapshot.release
    unreadable = {file for finding in record.findings if finding.check == "unreadable" for file in finding.files}
    names = set(snapshot.pictures) | {
        picture_name(role, name)
        for name, row in snapshot.rows.items()
        for role in _ROLES
        if snapshot.is_released(row) or (run and row.get(f"{role}_sha256") and row.get(role, name) not in unreadable)
    }
    server = {
        "dataset": _dataset_name(snapshot.out),
        "version": snapshot.version,
        "command": snapshot.command,
        "canRepeat": bool(run),
        "releaseVersion": release and release.version,
        "hasBaseline": bool(run and run.request.baseline),
    }
    data = page_data(record, names, {}) | {"server": server}
    baseline = Markup(_STYLE.sub("", snapshot.baseline))
    return render_page(record, release, data, snapshot.pictures, baseline=baseline, is_served=True)


def _add_pictures(app: Flask, snapshots: Snapshots, frames: Frames) -> None:
    def asked(role: str) -> tuple[Snapshot, FrameName]:
        snapshot, name = snapshots.last, request.args["id"]
        if name not in snapshot.rows or role not in _ROLES:
            abort(404)
        return snapshot, FrameName(name, _ROLES[role == "target"], "original" in request.args)

    def picture(data: bytes, name: str) -> Response:
        if request.args.get("v") != snapshots.last.version:
            abort(404)  # A page from before the last run would draw its boxes in the wrong place.
        headers = {"Cache-Control": "private, max-age=3600"}
        return Response(data, mimetype=mimetypes.types_map[name[-4:]], headers=headers)

    @app.get("/pictures/<kind>/<file>")
    def thumbnail(kind: str, file: str) -> Response:
        stored = snapshots.last.pictures.get(f"{kind}/{file}")
        if isinstance(stored, str):
            stored = path.read_bytes() if (path := Path(stored)).is_file() and not path.is_symlink() else None
        return picture(stored, file) if stored else picture(frames.thumbnail(*asked(kind)), ".jpg")

    @app.get("/frames/<role>/size")
    def size(role: str) -> Response:
        return _json(frames.pixels(*asked(role)).shape[1::-1])

    @app.get("/frames/<role>/<int:left>,<int:top>,<int:width>,<int:height>/<int(min=1):step>")
    def part(role: str, left: int, top: int, width: int, height: int, step: int) -> Response:
        pixels = frames.pixels(*asked(role))
        is_inside = left + width <= pixels.shape[1] and top + height <= pixels.shape[0]
        if not (is_inside and 0 < width * height <= _MAX_PART_PIXELS * step**2):
            abort(404)
        return picture(part_of(pixels, (left, top, width, height), step), ".png")

    @app.post("/api/prepare")
    def prepare() -> Response:
        snapshot = snapshots.last
        frames.prepare(snapshot, (name for name in _body(list[FrameName]) if name.id in snapshot.rows))
        return _json({})


def _add_decisions(app: Flask, out: Path, snapshots: Snapshots, rebuilder: Rebuilder) -> None:
    @lru_cache(1)
    def standing(stamp: str) -> list[Decision]:
        return in_force(decisions_in(out))

    @contextmanager
    def storing() -> Iterator[tuple[Snapshot, list[Decision]]]:
        """The page gives a decision up after status 400. If the decision is not at fault, 503 makes it try again."""
        snapshot, entries = snapshots.current(), None
        try:
            yield snapshot, (entries := decisions_in(out))
        except TwinshotError as error:
            if entries is not None and snapshots.is_in_place(snapshot):
                raise
            busy = f"A run is replacing this folder. If it was interrupted, run `twinshot {snapshot.command}` again."
            abort(_json({"error": str(error) if snapshots.is_in_place(snapshot) else busy}, 503))

    def state(**more: object) -> Response:
        rebuild = rebuilder.status
        snapshot = snapshots.last if rebuild.state == "running" else snapshots.current()
        stamp = "-".join(map(str, (snapshot.version, *file_stamp(out / DECISIONS))))
        decisions = None if request.args.get("known") == stamp else standing(stamp)
        known = {"dataset": _dataset_name(out), "version": snapshot.version, "stamp": stamp, "decisions": decisions}
        return _json(known | {"rebuild": rebuild, **more})

    app.add_url_rule("/api/state", "state", state)

    @app.before_request
    def require_same_dataset() -> None:
        if request.method == "POST" and request.args.get("dataset") != _dataset_name(out):
            abort(_json({"error": "This address now shows another dataset."}, 503))

    @app.post("/api/decisions")
    def decide() -> Response:
        new = _body(_NewDecision)
        with storing() as (snapshot, entries):
            if any(entry.key == new.key for entry in entries):  # The reply was lost.
                return state(key=new.key)
            _require_same_pictures(snapshot, new)
            return state(key=record_decisions(out, new.action, new.ids, new.why, new.options, new.key)[0].key)

    @app.post("/api/undo")
    def undo() -> Response:
        key = _body(_Undo).undoes
        with storing():
            undo_decisions(out, [key])
            return state()

    @app.post("/api/rebuild")
    def rebuild() -> Response:
        order, snapshot = _body(RebuildOrder), snapshots.last
        if not snapshot.run:
            raise TwinshotError(f"The source is not known here. Run `twinshot {snapshot.command}` once by hand.")
        rebuilder.start(order)
        return state()


def _require_same_pictures(snapshot: Snapshot, new: _NewDecision) -> None:
    for name, seen in zip(new.ids, new.pictures, strict=True):
        row = snapshot.rows.get(name)
        if row and seen != tuple(row.get(f"{role}_sha256", "")[:DIGEST_LENGTH] for role in _ROLES):
            raise TwinshotError(f"The pictures of {name} have changed since you saw them. Look at them again.")


def _dataset_name(out: Path) -> str:
    """Tells one folder from another that is later served on the same port."""
    return hashlib.sha256(bytes(out.resolve())).hexdigest()[:12]


def _body(kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise TwinshotError(f"The request is not valid: {error}. Load the page again.") from error


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")
