"""Our PNG writer beside the libraries at their fastest useful settings, and the libraries' readers. On one thread."""

import io
import tempfile
import time
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL import Image

from twinshot.core.images import decode_image, read_image
from twinshot.core.png import write_png
from twinshot.core.workers import as_worker

from harness import DATA


def by_pillow(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def to_file(encode):
    return lambda path, pixels: path.write_bytes(encode(pixels))


WRITERS = {
    "twinshot": write_png,
    "OpenCV": to_file(lambda pixels: cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1]),
    "imagecodecs, level 1": to_file(
        lambda pixels: imagecodecs.png_encode(
            pixels, 1, strategy=imagecodecs.PNG.STRATEGY.RLE, filter=imagecodecs.PNG.FILTER.AVG
        )
    ),
    "Pillow, level 1": to_file(lambda pixels: by_pillow(pixels, compress_level=1)),
    "Pillow, default": to_file(by_pillow),
}
READERS = {
    "twinshot (imagecodecs)": lambda data: decode_image(data, Path("a.png")),
    "OpenCV": lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED),
    "Pillow": lambda data: np.asarray(Image.open(io.BytesIO(data))),
}


def processor_ms(function, *arguments):
    times = []
    for _ in range(5):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return 1e3 * min(times)


def compare(folder):
    files, path = sorted(DATA.glob("nh-haze-1600/*.png")), folder / "a.png"
    photographs = [read_image(file) for file in files]
    # The low byte of a 16-bit photograph is noise.
    deep = [
        pixels * np.uint16(256) + np.random.default_rng(0).integers(256, size=pixels.shape, dtype=np.uint16)
        for pixels in photographs
    ]
    for bits, pictures in ((8, photographs), (16, deep)):
        for name, write in WRITERS.items():
            if bits == 16 and name.startswith("Pillow"):
                continue
            costs = []
            for pixels in pictures:
                costs.append((processor_ms(write, path, pixels), path.stat().st_size / 1e6))
                assert np.array_equal(read_image(path), pixels)
            print("Writing {} bits, {}: {:.1f} ms, {:.2f} MB".format(bits, name, *np.mean(costs, axis=0)))
    for name, read in READERS.items():
        print(f"Reading, {name}: {np.mean([processor_ms(read, file.read_bytes()) for file in files]):.1f} ms")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        as_worker(compare, Path(scratch))
