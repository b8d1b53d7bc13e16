"""Super-resolution: the scale from the source to the release."""

import cv2
import numpy as np
import pytest

import twinshot
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr
from twinshot.core.png import write_png

from support import encoded, manifest, raised, scene


def reduced(pixels, scale):
    height, width = len(pixels) // scale, pixels.shape[1] // scale
    return cv2.resize(pixels[: height * scale, : width * scale], (width, height), interpolation=cv2.INTER_AREA)


@pytest.fixture
def source(tmp_path):
    """A table without tracks, of three pictures at three scales."""
    rows = ["id,input,target"]
    for seed in (1, 2, 3):
        write_png(tmp_path / f"in/{seed}.png", pixels := encoded(scene(seed, (323, 242))))
        for scale in (2, 3, 8):
            write_png(tmp_path / f"in/{seed}-{scale}.png", reduced(pixels, scale))
            rows.append(f"{seed}-{scale},{seed}-{scale}.png,{seed}.png")
    (tmp_path / "in/t.csv").write_text("\n".join(rows))
    return tmp_path / "in/t.csv"


def pictures(release, row, columns=("input", "target")):
    return [read_image(release / row[column]) for column in columns]


def test_each_scale_is_a_track_with_the_inputs_own_pixels(source, tmp_path, cli):
    cli("build", source, out := tmp_path / "out", "--recipe", "super-resolution", "--no-baseline")
    rows = manifest(out)
    assert len(rows) == 9
    for name, row in rows.iterrows():
        (degraded, target), scale = pictures(out, row), int(name[2])
        assert (row["track"], row["scale"]) == (f"x{scale}", str(scale))
        assert (int(row["width"]), int(row["height"])) == (323 // scale * scale, 242 // scale * scale)
        np.testing.assert_array_equal(degraded, read_image(source.parent / f"{name}.png"))
        whole = read_image(source.parent / f"{name[0]}.png")
        np.testing.assert_array_equal(target, whole[: int(row["height"]), : int(row["width"])])
    cli("verify", out)


def test_crops_and_redactions_are_in_the_inputs_pixels_and_survive_a_second_build(source, tmp_path, cli):
    build = "build", source, (out := tmp_path / "out"), "--recipe", "super-resolution", "--no-baseline"
    cli(*build)
    cli("decide", out, "crop", "1-3", "--box", "11,7,80,60", "--why", "Edge")
    cli("decide", out, "redact", "1-3", "--box", "31,27,10,8", "--why", "Face")
    cli(*build)
    cli("build", out, again := tmp_path / "again", "--no-baseline")
    for release in (out, again):
        row = manifest(release).loc["1-3"]
        degraded, target, mask = pictures(release, row, ("input", "target", "redaction_mask"))
        assert (degraded.shape, target.shape, mask.shape) == ((60, 80, 3), (180, 240, 3), (180, 240, 3))
        assert mask[60:84, 60:90].all()
        assert mask.mean() < 0.05 * 255
        assert not target[mask > 0].any()
        assert not degraded[mask[::3, ::3] > 0].any()
        np.testing.assert_array_equal(degraded[:15], read_image(source.parent / "1-3.png")[7:22, 11:91])
        np.testing.assert_array_equal(target[:45], read_image(source.parent / "1.png")[21:66, 33:273])
    # The picture's other scales hide the same place.
    degraded, target = pictures(out, manifest(out).loc["1-2"])
    assert not degraded[41:52, 47:61].any()
    assert not target[81:105, 93:123].any()


def test_a_shifted_target_is_moved_and_the_input_is_only_cropped(source, tmp_path, cli):
    write_png(source.parent / "1-2.png", shifted := reduced(np.roll(read_image(source.parent / "1.png"), 5, axis=1), 2))
    cli("build", source, out := tmp_path / "out", "--recipe", "super-resolution", "--no-baseline")
    degraded, target = pictures(out, row := manifest(out).loc["1-2"])
    assert (row["registered"], float(row["shift_px"])) == ("True", pytest.approx(2.5, abs=0.1))
    assert cv2.matchTemplate(shifted, degraded, cv2.TM_SQDIFF_NORMED).min() < 1e-5
    assert psnr(reduced(target, 2), degraded) > 35


def test_wrong_sizes_and_scales_are_errors(source, tmp_path):
    write_png(source.parent / "odd.png", read_image(source.parent / "2-2.png")[:-9])
    rows = "a,1-2.png,1.png,x2", "b,2-2.png,2.png,x2", "c,3-3.png,3.png,x2", "d,odd.png,2.png,x2", "e,3.png,3-2.png,x2"
    source.write_text("\n".join(["id,input,target,track", *rows]))
    findings = twinshot.qa(source, tmp_path / "qa", recipe="super-resolution").findings
    assert raised(findings) == {("size", "c"), ("size", "d"), ("swapped", "e")}
