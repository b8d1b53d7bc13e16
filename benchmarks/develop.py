"""RAW development beside LibRaw's: demosaic quality on mosaics of real photographs, and time from file to array."""

import tempfile
from pathlib import Path

import numpy as np
import rawpy

import twinshot
from twinshot.acquisition.simulated.sensor import Sensor
from twinshot.calibration.colour import SRGB_TO_XYZ
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.transfer import recode, srgb_to_linear

from harness import DATA, best_of, make_card

AS_SHOT = twinshot.load_recipe(changes={"colour.balance": "as-shot"})
SENSORS = {
    "sRGB primaries": Sensor(full_well=0, xyz_to_camera=np.linalg.inv(SRGB_TO_XYZ)),
    "ILCE-5000 primaries": Sensor(full_well=0),
}


def libraw(path, **options):
    with rawpy.imread(str(path)) as raw:
        return raw.postprocess(use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, **options)


def demosaic_psnr(photograph, sensor, path):
    truth = read_image(photograph)
    sensor.write_dng(path, sensor.expose(srgb_to_linear(truth / np.float32(255)), None))
    results = (
        twinshot.develop(path, recipe=AS_SHOT).pixels,
        recode(libraw(path, gamma=(1, 1), output_bps=16), "linear", 8, "srgb"),
    )
    return [psnr(result[8:-8, 8:-8], truth[8:-8, 8:-8]) for result in results]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for pattern in ("photos/*", "nh-haze-1600/*GT*", "nh-haze-800/*GT*"):
            for name, sensor in SENSORS.items():
                scores = np.array(
                    [demosaic_psnr(path, sensor, Path(scratch, "m.dng")) for path in sorted(DATA.glob(pattern))]
                )
                (ours, theirs), least = scores.mean(axis=0), (scores[:, 0] - scores[:, 1]).min()
                print(f"{pattern}, {name}: {ours:.2f} dB, AHD {theirs:.2f} dB; smallest lead {least:+.2f} dB")

        make_card(Path(scratch, "card"), "--scenes", 1)
        raw = min(Path(scratch).rglob("*.ARW"))
        peer, _ = best_of(7, libraw, raw)
        unpack, _ = best_of(7, lambda: rawpy.imread(str(raw)).raw_image)
        print(f"20 MP ARW: rawpy's postprocess {peer:.3f} s, of which unpacking {unpack:.3f} s")
        for name, recipe in (("as shot", AS_SHOT), ("with the chart found and read", None)):
            ours, _ = best_of(7, lambda recipe=recipe: twinshot.develop(raw, recipe=recipe))
            print(f"twinshot.develop, {name}: {ours:.3f} s, {peer / ours:.1f}×")
