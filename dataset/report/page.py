"""The page that shows qa.json. As report.html it is read-only and needs no server; `review` serves the same page."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from twinshot.baseline.scores import Scores
from twinshot.core.files import relative_name, to_builtins, write_text
from twinshot.core.naming import SPLITS
from twinshot.core.templates import render_html
from twinshot.core.web import shared_file
from twinshot.dataset.audit import Audit
from twinshot.dataset.release.contents import pair_file_name
from twinshot.dataset.release.release import Description, Release
from twinshot.dataset.report.page_data import page_data
from twinshot.dataset.report.pictures import (
    Pictures,
    embedded,
    gather_pictures,
    picture_key,
    place_beside,
    stored_pictures,
)
from twinshot.dataset.report.record import DATA, LEFT_OUT, NO_SPLIT, Record, make_record, write_record
from twinshot.dataset.sources.walk import REPORT_PICTURES

__all__ = ["DATA", "PAGE", "is_report", "page_script", "page_style", "read_report", "render_page", "write_report"]

PAGE = "report.html"
_PACKAGE = "twinshot.dataset.report"
_SCRIPTS = ("elements", "dataset", "rulings", "address", "filters", "grid", "pair", "facts", "plots", "summary", "main")
_EMBEDDED_UP_TO = 120
_IN_BROWSERS = (".png", ".jpg", ".jpeg", ".webp")
_BASELINE = "<!-- baseline -->"


def is_report(folder: Path) -> bool:
    """Whether the folder's qa.json is twinshot's."""
    try:
        return "twinshot" in msgspec.json.decode((folder / DATA).read_bytes(), type=dict)
    except (OSError, msgspec.DecodeError):
        return False


def write_report(
    folder: Path,
    name: str,
    audit: Audit,
    release: Release | None = None,
    scores: Scores | None = None,
    *,
    out: Path | None = None,
) -> None:
    """Write qa.json and report.html. Without a `release`, they describe the source as it is.

    `out` is where an audit's report will lie. With it, the page can zoom into the originals.
    """
    record = make_record(name, audit, release)
    write_record(folder, record)
    pictures = gather_pictures(audit, record, is_release=bool(release))
    full = _released_files(release) if release else _original_files(audit, out) if out else {}
    if is_large := len(record.pairs) + len(record.files) > _EMBEDDED_UP_TO:
        place_beside(folder, pictures)
    baseline = scores and render_html("baseline.html.jinja", "twinshot.dataset.training", scores=scores)
    page = render_page(
        record,
        release.description() if release else None,
        page_data(record, pictures, full) | {"folder": REPORT_PICTURES},
        pictures,
        baseline=Markup(baseline or ""),
        embedded=None if is_large else embedded(pictures),
    )
    write_text(folder / PAGE, page)


def render_page(
    record: Record,
    release: Description | None,
    data: dict[str, Any],
    pictures: Iterable[str],
    *,
    baseline: Markup,
    embedded: dict[str, str] | None = None,
    is_served: bool = False,
) -> str:
    """The page's HTML. `data` goes to its script, `pictures` has their names, and `baseline` is a finished section."""
    kept = [row for row in record.pairs if row["split"] != LEFT_OUT]
    rig = sorted(name for name in pictures if name.startswith("rig/"))
    return render_html(
        "report.html.jinja",
        _PACKAGE,
        is_served=is_served,
        record=record,
        release=release,
        baseline=baseline and Markup(_BASELINE) + baseline + Markup(_BASELINE),
        splits=[split for split in (*SPLITS, NO_SPLIT) if split in record.splits],
        by_track=Counter((row["track"], row["split"]) for row in kept),
        by_source=Counter((row.get("source", ""), row["split"]) for row in kept),
        scenes=len({row["scene"] for row in kept}),
        errors=sum(finding.is_error for finding in record.findings),
        warnings=sum(each.severity == "warning" and each.ruling in (None, "confirmed") for each in record.findings),
        rig_pictures=rig,
        picture_key=picture_key,
        data=_script_json(data | {"isRelease": bool(release)}),
        embedded=_script_json(embedded),
        style="" if is_served else shared_file("theme.css") + shared_file("viewer.css") + page_style(),
        script="" if is_served else shared_file("viewer.js") + page_script(),
    )


def page_style() -> Markup:
    """The page's own CSS."""
    return Markup((files(_PACKAGE) / "page_files/page.css").read_text(encoding="utf-8"))


def page_script() -> Markup:
    """The page's scripts in one, since a page that is opened as a file can load no module."""
    return Markup("\n".join((files(_PACKAGE) / f"page_files/{name}.js").read_text("utf-8") for name in _SCRIPTS))


def read_report(folder: Path, record: Record) -> tuple[Pictures, Markup]:
    """What only the report in `folder` may have: its pictures, and the baseline's section."""
    path = folder / PAGE
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    element = "embedded" if record.format > 1 else "data"
    found = re.search(f'<script id="{element}" type="application/json">([^<]*)', text)
    try:
        stored = msgspec.json.decode(found[1] if found else "null")
        pictures = stored_pictures(folder, stored or {}, is_numbered=record.format == 1)
    except (ValueError, LookupError, msgspec.DecodeError):
        pictures = {}  # The pairs' own files can stand in.
    parts = text.split(_BASELINE)
    return pictures, Markup(parts[1] if len(parts) == 3 else "")


def _script_json(value: Any) -> Markup:
    """In ASCII, which a browser keeps in half the memory, and so reads faster."""
    return Markup(json.dumps(to_builtins(value), allow_nan=False, separators=(",", ":")).replace("<", r"\u003c"))


def _released_files(release: Release) -> dict[str, list[str]]:
    """A browser would show linear values far too dark."""
    return {
        pair.id: [quote(f"../{pair_file_name(role, pair.split, pair.id)}") for role in ("input", "target")]
        for pair in (release.pairs if release.encoding == "srgb" else ())
    }


def _original_files(audit: Audit, out: Path) -> dict[str, list[str]]:
    """Those that a browser shows as the audit saw them, and that it can reach without naming a user's home."""
    out, root, home = out.resolve(), audit.table.root.resolve(), Path.home()
    if out.anchor != root.anchor or audit.recipe.source.encoding != "srgb" or audit.recipe.source.bits:
        return {}
    if Path(os.path.commonpath([out, root])) in home.parents:
        return {}
    addresses = {}
    for name, each in audit.pairs.items():
        pair, result, edits = each.pair, each.result, audit.curation.edits.get(name)
        is_edited = edits and (edits.redactions or edits.crop or edits.input_turns or edits.target_turns)
        is_plain = result.colour and result.colour.balance == "unchanged" and not (is_edited or pair.views)
        paths = pair.input, pair.target
        if is_plain and all(path.suffix.lower() in _IN_BROWSERS and path.is_relative_to(root) for path in paths):
            addresses[name] = [quote(relative_name(path, out)) for path in paths]
    return addresses
