"""Loading the kernels on a made-up pair, so that the first real verdict is as quick as the rest."""

from importlib import import_module
from pathlib import Path

import numpy as np

from twinshot.acquisition.simulated.scenery import add_haze, chart_pose, park, paste_chart
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.calibrator import Calibrator
from twinshot.calibration.frame import NATIVE
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.core.exif import Exif
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.aligned import CalibratedTarget
from twinshot.dataset.checks.examination import examine

_SIZE = 960, 320


def warm_up() -> None:
    import_module("twinshot.calibration.raw.reader")
    rng, sensor, recipe = np.random.default_rng(0), Sensor(), Recipe()
    light = park(rng, _SIZE)
    paste_chart(light, "spyder24", chart_pose(np.array([300, 200]), 20, 3), 0.6)
    levels = sensor.pattern, np.full((2, 2), float(sensor.black)), sensor.white
    clear, hazy = (
        BayerFrame(sensor.expose(seen, rng), *levels, 0, 0, *_SIZE, NATIVE, Exif())
        for seen in (light, add_haze(rng, light))
    )
    examine(Pair("", Path(), Path()), recipe, CalibratedTarget.of(clear, Calibrator(recipe), expected=False), hazy)
