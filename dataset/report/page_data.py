"""What the page's script is given: the part of qa.json that it shows, in a form that loads quickly."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from twinshot.dataset.decisions.decision import DIGEST_LENGTH
from twinshot.dataset.findings import AGAINST
from twinshot.dataset.processing.rendering import THUMBNAILS
from twinshot.dataset.report.originals import unturning
from twinshot.dataset.report.pictures import picture_key
from twinshot.dataset.report.record import LEFT_OUT, Record, Row

_TITLES = {
    "delta_e": "Chart ΔE00",
    "psnr_ceiling_db": "PSNR ceiling (dB)",
    "shift_uncertainty_px": "Uncertainty of the shift (px)",
    "target_blur_px": "Blur of the target (px)",
    "target_black_level": "Black level of the target",
    "motion_share": "Share that moved",
    "clipped_share": "Share that is clipped",
}
_COPIED = ("id", "scene", "track", "source", "split", "input", "target", "registered", "drift_method")
_OF_COLOUR = ("balance", "layout", "temperature_k", "faults", "matrix_source", "held_out_delta_e", "camera_delta_e")
_TRIPLES = ("drift_rgb_ev", "transmission_rgb")
_IDENTITY = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


def page_data(record: Record, pictures: Container[str], full: Mapping[str, list[str]]) -> dict[str, Any]:
    """`pictures` has the name of each thumbnail that can be shown. `full` has, by id, the addresses of large ones."""
    rows: list[Row] = [row | {"delta_e": (row.get("colour") or {}).get("delta_e")} for row in record.pairs]
    figures, charts = _figures(record, rows), dict[tuple[tuple[str, str], ...], int]()
    others = dict.fromkeys(name for each in record.findings for link in each.links for name in link)

    def shown(name: str) -> dict[str, Any]:
        key = picture_key(name)
        kinds = sum(1 << bit for bit, kind in enumerate(THUMBNAILS) if f"{kind}/{key}.jpg" in pictures)
        return {"kinds": kinds} | ({"key": key} if key != name else {}) | ({"full": full[name]} if name in full else {})

    items = [_pair(row, list(figures), charts) | shown(row["id"]) for row in rows]
    items += [
        {"id": row["id"], "input": row["id"], "split": LEFT_OUT, "isFile": True, "digests": _digests(row)}
        | shown(row["id"])
        for row in record.files
    ]
    return {
        "name": record.name,
        "kinds": THUMBNAILS,
        "items": items,
        "others": [{"id": name} | shown(name) for name in others if name.startswith(AGAINST)],
        "figures": [{"key": key, "title": title, "isPlotted": key in record.figures} for key, title in figures.items()],
        "charts": list(charts),
        "isRig": bool(record.passes),
        "mapCaption": record.map_caption,
        "findings": [replace(finding, files=()) if finding.ids else finding for finding in record.findings],
        "matches": record.matches,
        "leftOut": record.left_out,
        "decisions": record.decisions,
        "stale": record.stale_decisions,
    }


def _figures(record: Record, rows: list[Row]) -> dict[str, str]:
    """The title of every number that some pair has, with the plotted ones first."""
    numeric = dict.fromkeys(key for row in rows for key, value in row.items() if type(value) in (int, float))
    numeric.pop("residual_scale_px", None)
    titles = {key: _TITLES.get(key) or key.replace("_", " ").capitalize() for key in numeric}
    return {key: record.figures.get(key) or titles[key] for key in (*record.figures, *numeric) if key in numeric}


def _pair(row: Row, figures: list[str], charts: dict[tuple[tuple[str, str], ...], int]) -> dict[str, Any]:
    """`charts` collects the names and reference colours of the patches, which most pairs share."""
    colour, (size, to_input) = row.get("colour") or {}, _geometry(row)
    item = {
        **{key: row.get(key) for key in _COPIED},
        **{key: colour.get(key) for key in _OF_COLOUR},
        **{key: [round(value, 3) for value in row.get(key) or ()] for key in _TRIPLES},
        "digests": _digests(row),
        "figures": [None if (value := row.get(key)) is None else float(f"{value:.5g}") for key in figures],
        "residual_scale_px": row.get("residual_scale_px"),
        "size": size,
        "isRendered": bool(row.get("size")),
        "inputSize": row.get("input_size"),
        "toInput": to_input and (1 if to_input == _IDENTITY else [value for line in to_input for value in line]),
        "homography": row.get("registered") and [float(f"{v:.7g}") for line in row["homography"] for v in line],
    }
    if patches := colour.get("patches"):
        chart = charts.setdefault(tuple((name, reference) for name, _, reference in patches), len(charts))
        item["patches"] = chart, "".join(seen for _, seen, _ in patches)
    # The script puts back what is usual.
    usual = {"scene": row["id"], "matrix_source": "camera"}
    return {key: value for key, value in item.items() if value and value != usual.get(key)}


def _digests(row: Row) -> list[str]:
    return [row.get(f"{role}_sha256", "")[:DIGEST_LENGTH] for role in ("input", "target")]


def _geometry(row: Row) -> tuple[Any, Any]:
    """The size of the input as it is shown, and the matrix from there to its file. `None` where it is not known."""
    if row.get("size") or not row.get("input_size"):
        return row.get("size"), row.get("to_input")
    return unturning(row["input_size"], row["turns"][0])  # A pair that could not be registered is shown whole.
