"""The files that a release holds for one pair: its pictures, masks and Bayer planes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from twinshot.calibration.framing import Framing, choose_framing
from twinshot.calibration.geometry import project
from twinshot.core.files import link_or_copy
from twinshot.core.png import write_png
from twinshot.core.transfer import Encoding
from twinshot.dataset.building.bayer_planes import write_bayer_planes
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.alignment import needs_moving
from twinshot.dataset.findings import Finding, has_error
from twinshot.dataset.processing.rendering import CheckedPair, Renderer, Rendering


class ReleaseRenderer(Renderer):
    """Renders the pairs of one batch as the recipe asks, and writes the files of the sound ones."""

    def __init__(self) -> None:
        self._last_target: tuple[np.ndarray, Path, str] | None = None

    def render(self, pair: CheckedPair, folder: Path) -> Rendering | Finding:
        """As `Renderer.render`, with the released files too."""
        rendering = super().render(pair, folder)
        if isinstance(rendering, Finding) or has_error(pair.result.findings):
            return rendering
        files = {
            "input": write_png(folder / "input", rendering.input),
            "target": self._write_target(folder / "target", rendering.target),
        }
        files |= {column: write_png(folder / column, mask) for column, mask in rendering.masks.items()}
        if pair.aligned.recipe.image.bayer_planes:
            files |= write_bayer_planes(folder, pair, rendering)
        return replace(rendering, files=files | rendering.files)

    def framing(self, pair: CheckedPair) -> Framing:
        """Registered if it needs that, without the charts if they are to be cropped, and at the recipe's size."""
        aligned, recipe = pair.aligned, pair.aligned.recipe
        homography = aligned.registration.homography
        charts = aligned.calibration.outlines if recipe.chart.handling == "crop" else ()
        return choose_framing(
            aligned.target.size,
            homography if needs_moving(aligned) else None,
            recipe.image.size,
            [project(homography, outline) for outline in charts],
            within=pair.edits.crop,
            enlarge=recipe.image.enlarge and aligned.scale == 1,
            multiple=aligned.scale,
        )

    def pixel_format(self, pair: AlignedPair) -> tuple[int, Encoding]:
        """The recipe's."""
        return pair.recipe.image.bits, pair.recipe.image.encoding

    def _write_target(self, path: Path, pixels: np.ndarray) -> str:
        """The tracks of a monitor's picture have one target, which is compressed once."""
        if self._last_target and np.array_equal(self._last_target[0], pixels):
            link_or_copy(self._last_target[1], path)
        else:
            self._last_target = pixels, path, write_png(path, pixels)
        return self._last_target[2]
