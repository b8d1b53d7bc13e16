"""What a build tells its user, beside the findings."""

from collections.abc import Iterator

from twinshot.core.errors import some_of
from twinshot.core.files import to_json
from twinshot.core.naming import SPLITS
from twinshot.dataset.release.release import Release
from twinshot.dataset.selection import Selection


def remarks_on(release: Release) -> Iterator[str]:
    """What the user may not expect of this release."""
    recipe, pairs = release.recipe, release.pairs
    for balance, words in (("as-shot", "the target's as-shot"), ("daylight", "the camera's daylight")):
        if ids := [pair.id for pair in pairs if pair.cells["balance"] == balance]:
            which = "all pairs" if len(ids) == len(pairs) else some_of(ids, 30)
            yield f"No chart was used for {which}: both frames have {words} white balance."
    filled = {pair.split for pair in pairs}
    if empty := [split for split, size in zip(SPLITS, recipe.split.sizes, strict=True) if size and split not in filled]:
        yield f"No pair is in {' or '.join(empty)}: the source or the earlier release puts all elsewhere."
    if recipe.image.bayer_planes and not all("input_bayer" in pair.stored for pair in pairs):
        yield "Bayer planes were written only for pairs of RAW files from a Bayer sensor that were not turned."
    if recipe.image.size and (small := [pair.id for pair in pairs if pair.size[0] < recipe.image.size[0]]):
        yield (
            f"Pictures that are smaller than image.size were not enlarged: {some_of(small)}. "
            "To enlarge them, add --set image.enlarge=true."
        )


def changes_from(earlier: Release, release: Release, selection: Selection, *, resplit: bool) -> Iterator[str]:
    """How the release differs from the one that it follows or was built from."""
    # How the source is read is no property of the release.
    changed = {
        key: both for key, both in release.recipe.differences(earlier.recipe).items() if key != "source.encoding"
    }
    if changed:
        listed = "; ".join(f"{key} from {_shown(old)} to {_shown(new)}" for key, (old, new) in changed.items())
        yield f"The recipe differs from that of {earlier.folder}: {listed}."
    if not resplit and any(key.startswith("split.") for key in changed):
        yield "Released scenes stayed in their splits, though [split] differs. For a new split, add --resplit."
    if earlier.simulated and not release.simulated:
        yield "The earlier release was marked as simulated, and this one is not."
    if resplit and not selection.moves:
        yield "No scene changed its split. A declared split is always kept. For another draw, set split.seed."
    for move in selection.moves:
        yield f"The scene of {some_of(move.ids)} moved from {move.old} to {move.new}. {move.why}"
    ids = {pair.id for pair in release.pairs}
    if gone := [pair.id for pair in earlier.pairs if pair.id not in ids]:
        yield f"Ids of the earlier release that are not in this one: {some_of(gone, 30)}."


def _shown(value: object) -> str:
    text = "unset" if value is None else to_json(value)
    return text if len(text) <= 60 else text[:57] + "..."
