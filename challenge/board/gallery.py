"""The page on which the entries' pictures are compared. It holds no withheld picture unless asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from twinshot.challenge.board.leaderboard import Leaderboard, Scored
from twinshot.challenge.pairs import ScoredPair, spread
from twinshot.challenge.results import Results
from twinshot.challenge.scoring import ImageScore
from twinshot.core.files import natural_key, write_text
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.templates import render_html
from twinshot.core.web import MEDIA_TYPES, shared_file

GALLERY = "pictures/index.html"
DEFAULT_MEGAPIXELS = 250
"""Of all pictures together, unless the user says how many to show. They fill about 400 MB."""
_NEAR_TARGET_DB = 50
"""A result this close to its target would give the target away."""


@dataclass(frozen=True)
class GalleryOptions:
    """How many pairs to show (`None` for as many as `DEFAULT_MEGAPIXELS` allows), and whether with their targets."""

    pictures: int | None = None
    with_targets: bool = False


def write_gallery(
    board: Leaderboard, scored: Scored, folder: Path, options: GalleryOptions, runner: Runner
) -> list[str]:
    """Write `GALLERY` and its pictures into `folder`, if there are any. Returns remarks for the organiser."""
    known, page = scored.known, folder / GALLERY
    # A second input of a scene is withheld too, since two inputs may give their target away.
    offered = [pair for pair in scored.pairs if pair.is_offered or known.scope.all_inputs or options.with_targets]
    offered.sort(key=lambda pair: natural_key(pair.public_name))
    each = len(board.rows) * max(image.megapixels for image in scored.images[board.rows[0].name])
    shown = spread(offered, int(DEFAULT_MEGAPIXELS / each) if options.pictures is None else options.pictures)
    remarks = []
    if options.pictures is None and len(shown) < len(offered):
        remarks.append(f"To save space, {len(shown)} pictures are shown. --pictures {len(offered)} shows all.")
    if not shown:
        return remarks
    places = {pair.id: place for place, pair in enumerate(shown)}

    def write(number: int, name: str, results: Results, pairs: Sequence[ScoredPair]) -> list[str]:
        def write_one(pair: ScoredPair) -> str:
            write_png(page.with_name(file := f"{places[pair.id]}-{number}.png"), results.shown(pair))
            return file

        return list(runner.map(f"Pictures of {name}", write_one, pairs))

    pictures: dict[str, dict[int, dict[str, object]]] = {pair.id: {} for pair in shown}
    for number, row in enumerate(board.rows):
        images = {image.id: image for image in scored.images[row.name]}
        own = [pair for pair in shown if options.with_targets or not _gives_target_away(images[pair.id])]
        with scored.entries[row.name].opened(known, scored.pairs) as (results, _):
            for pair, file in zip(own, write(number, row.name, results, own), strict=True):
                pictures[pair.id][number] = {"src": file, "psnr": round(images[pair.id].values["psnr"] or 0, 2)}
    names = [row.name for row in board.rows]
    if options.with_targets:
        targets = Results("Target", {}, known.read_target, {}, known.encoding)
        for pair, file in zip(shown, write(len(names), "the targets", targets, shown), strict=True):
            pictures[pair.id][len(names)] = {"src": file}
        names.append("Target")

    data = {"names": names, "scenes": [{"name": pair.public_name, "pictures": pictures[pair.id]} for pair in shown]}
    shared = {name: shared_file(name) for name in MEDIA_TYPES}
    values = {"board": board, "data": data, "with_targets": options.with_targets, "shared": shared}
    write_text(page, render_html("gallery.html.jinja", "twinshot.challenge.board", **values))
    return remarks + [f"{Path(GALLERY).parent}/ holds the hidden targets. Do not publish it."] * options.with_targets


def _gives_target_away(image: ImageScore) -> bool:
    return image.copy_of == "target" or (image.values["psnr"] or 0) >= _NEAR_TARGET_DB
