"""Submissions as entrants send them."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat, savemat
from skimage import color
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import twinshot
from twinshot import Measures, TwinshotError
from twinshot.challenge.matching import match_files
from twinshot.challenge.readme import parse_readme
from twinshot.core.images import read_image
from twinshot.core.png import write_png

from support import DATA, needs_shared


def wang(first, second, **options):
    return structural_similarity(
        first, second, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, **options
    )


def as_mat(pictures):
    savemat(file := io.BytesIO(), {"results": np.stack(list(pictures))})
    return file.getvalue()


@pytest.fixture(scope="module")
def expected(haze, entries):
    return twinshot.score(entries / "beta-net.zip", haze).mean


def test_numbers_map_back_and_scores_are_scikit_images(haze, entries, answers, cli):
    scores = json.loads(cli("score", entries / "beta-net.zip", haze, "--json", "--metric", "ciede2000").stdout)
    assert [image["id"] for image in scores["images"]] == [f"secret-t{n}" for n in range(1, 5)]
    for image in scores["images"]:
        result, target = answers(0.3)[image["file"]], read_image(haze / f"test/target/{image['id']}.png")
        assert image["psnr"] == pytest.approx(peak_signal_noise_ratio(target, result), abs=1e-6)
        assert image["ssim"] == pytest.approx(wang(result, target), abs=1e-5)
        assert image["ciede2000"] == pytest.approx(
            color.deltaE_ciede2000(*map(color.rgb2lab, (result, target))).mean(), abs=2e-3
        )
    assert scores["mean"]["psnr"] == pytest.approx(np.mean([image["psnr"] for image in scores["images"]]))
    assert (scores["ssim_preset"], scores["splits"], scores["remarks"]) == ("wang", ["test"], [])
    assert scores["readme"].items() >= {"runtime_s": 0.5, "device": "GPU", "extra_data": True}.items()
    assert "SSIM, udc2020:" in cli("score", entries / "beta-net.zip", haze, "--ssim", "udc2020").stdout


@needs_shared
def test_the_unprocessed_test_split_of_nh_haze():
    scores = twinshot.score(DATA / "nh-haze-800", DATA / "nh-haze-800.csv", split="test")
    assert [image.file for image in scores.images] == [f"{number}_hazy.webp" for number in range(51, 56)]
    assert scores.mean["psnr"] == pytest.approx(11.47, abs=0.005)


@pytest.mark.parametrize("layout", ["folders", "nh-haze", "udc", "basicsr", "huggingface"])
def test_entrants_can_score_themselves_on_the_final_export(haze, entries, tmp_path, expected, layout):
    twinshot.export(haze, tmp_path / "final", format=layout, phase="final")
    assert twinshot.score(entries / "beta-net.zip", tmp_path / "final").mean == expected


@pytest.mark.parametrize("pattern", ["{}.png", "team/out/{}.PNG", "team\\{}_hazy.png", "é/0{}_dehazed.tif", "./{}.png"])
def test_zips_with_top_folders_and_litter(haze, answers, pack, tmp_path, expected, pattern):
    files = {pattern.format(name[:4]): pixels for name, pixels in answers(0.3).items()}
    litter = {"__MACOSX/team/._2001.png": b"\0\5", "team/.DS_Store": b"", "team/": b"", "code/README.md": "# Time: x"}
    scores = twinshot.score(pack(tmp_path / "a.zip", files | litter | {"team/ReadMe.txt": "Runtime: 3"}), haze)
    assert (scores.mean, scores.readme.runtime_s) == (expected, 3)


def test_every_kind_of_results_and_targets_gives_one_score(haze, answers, pack, tmp_path, expected):
    for n, pixels in enumerate(answers(0.3).values(), 1):
        write_png(tmp_path / f"ids/secret-t{n}.png", pixels * np.uint16(257))
        shutil.copy(haze / f"test/target/secret-t{n}.png", tmp_path / f"secret-t{n}_GT.png")
    (tmp_path / "results.mat").write_bytes(as_mat(answers(0.3).values()))
    (tmp_path / "gt.mat").write_bytes(as_mat(map(read_image, sorted(tmp_path.glob("*_GT.png")))))
    zipped = pack(tmp_path / "a.zip", {"x/results.mat": as_mat(answers(0.3).values())})
    copy = shutil.copytree(haze / "test", tmp_path / ".copy")
    for results in (tmp_path / "ids", tmp_path / "results.mat", zipped):
        for targets in (haze, haze / "test", haze / "test/target", copy, tmp_path):
            assert twinshot.score(results, targets).mean == pytest.approx(expected, abs=1e-6)
    assert twinshot.score(zipped, tmp_path / "gt.mat").mean == expected
    assert twinshot.score(tmp_path / "ids/secret-t1.png", tmp_path / "secret-t1_GT.png").mean["psnr"] > 20
    assert twinshot.score(copy, copy).mean == twinshot.score(haze / "test/input", haze).mean
    assert twinshot.score(haze / "test/target", haze).mean == pytest.approx({"psnr": 100, "ssim": 1})


def test_one_message_lists_every_problem_and_there_is_no_score(haze, answers, pack, tmp_path, cli):
    good = answers(0.3)
    files = {"2001.png": good["2001.png"][:-1], "2002.png": b"\x89PNG", "a/2003.png": good["2003.png"]}
    files |= {"b/2003.png": good["2003.png"], "9.png": good["2001.png"], "../up.txt": "x", "/top.png": "x"}
    result = cli("score", pack(tmp_path / "in/a.zip", files), haze, "--json", status=1)
    assert result.stdout == ""
    for part in (
        "7 problems",
        "2001.png: it is 320×223, and its target is 320×224",
        "2002.png: it is damaged",
        "a/2003.png and b/2003.png each answer it",
        "\n  2004: its result is missing",
        "9.png: no target",
        "../up.txt: it is a link, or points outside",
        "/top.png: it is a link",
    ):
        assert part in result.stderr
    assert "secret" not in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.zip"]


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        (np.zeros((3, 224, 320, 3), np.uint8), "3 frames, for 4 targets"),
        (np.zeros((4, 320, 224, 3), np.uint8), "it is 224×320"),
        (np.zeros((4, 224, 320, 3)), r"`results` \(double"),
        (np.zeros((4, 3, 224, 320), np.uint8), "N×H×W×3"),
    ],
)
def test_a_wrong_results_mat(haze, pack, tmp_path, pictures, cause):
    with pytest.raises(TwinshotError, match=cause):
        twinshot.score(pack(tmp_path / "a.zip", {"results.mat": as_mat(pictures)}), haze / "test")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
def test_a_zip_that_expands_past_the_limit_is_refused_under_a_memory_cap(haze, answers, pack, tmp_path):
    path = pack(tmp_path / "a.zip", {name: pixels for name, pixels in answers(0.3).items() if name != "2001.png"})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        for name in ("2001.png", "results.mat"):
            archive.writestr(name, bytes(2**20))
            archive.getinfo(name).file_size = 2**31 - 1
    capped = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2); import twinshot.__main__"
    done = subprocess.run(
        [sys.executable, "-c", capped, "score", path, haze, "--workers", "2"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "It expands to 4,096 MiB, over the limit of 516 MiB" in done.stderr
    assert "2001.png: it expands to 2,047 MiB, over the limit of 17 MiB" in done.stderr


def test_results_in_the_wrong_order_are_pointed_out(haze, answers, pack, tmp_path):
    good = answers(0.6)
    swapped = good | {"2002.png": good["2003.png"], "2003.png": good["2002.png"]}
    (remark,) = twinshot.score(pack(tmp_path / "a.zip", swapped), haze).remarks
    assert "2002.png like 2003, 2003.png like 2002" in remark


def test_tracks_are_scored_as_they_were_exported(panels, pack, tmp_path):
    twinshot.export(panels, tmp_path / "both", phase="test")
    both = twinshot.score(tmp_path / "both/test/input", panels)
    assert len(both.images) == 4
    assert both.tracks["toled"]["psnr"] > both.tracks["poled"]["psnr"] + 5
    assert twinshot.score(tmp_path / "both/test/input", panels, track="toled").mean == both.tracks["toled"]
    with pytest.raises(TwinshotError, match="4 problems"):
        twinshot.score(tmp_path / "both/test/input", panels, all_inputs=True)
    twinshot.export(panels, tmp_path / "all", phase="test", all_inputs=True)
    assert len(twinshot.score(tmp_path / "all/test/input", panels).images) == 8

    twinshot.export(panels, tmp_path / "udc", format="udc", phase="test")
    zipped = pack(
        tmp_path / "a.zip", {"results.mat": as_mat(loadmat(tmp_path / "udc/toled_test_display.mat")["test_display"])}
    )
    with pytest.raises(TwinshotError, match="Say which they answer with --split and --track"):
        twinshot.score(zipped, panels)
    assert twinshot.score(zipped, panels, split="test", track="toled").mean == pytest.approx(both.tracks["toled"])
    assert len(twinshot.score(panels.parent / "udc/toled_test_display.mat", panels).images) == 4


def test_masks_and_borders(haze, entries, answers, tmp_path):
    result, target = answers(0.3)["2001.png"], read_image(haze / "test/target/secret-t1.png")
    keep = read_image(haze / "masks/chart/secret-t1.png")[..., 0] == 0
    write_png(tmp_path / "secret-t1_mask.png", (~keep).astype(np.uint8))
    inside = np.s_[4:-4, 4:-4]
    for mask in ("chart", tmp_path):
        scores = twinshot.score(entries / "beta-net.zip", haze, measures=Measures(border=4, masks=[mask]))
        assert scores.images[0].values == pytest.approx(
            {
                "psnr": peak_signal_noise_ratio(target[inside][keep[inside]], result[inside][keep[inside]]),
                "ssim": wang(result, target, full=True)[1][9:-9, 9:-9][keep[9:-9, 9:-9]].mean(),
            },
            abs=1e-5,
        )
    write_png(tmp_path / "secret-t2.png", np.full((224, 320), 255, np.uint8))
    for measures, cause in (
        (Measures(masks=[tmp_path]), "leaves nothing"),
        (Measures(masks=["charts"]), "holds no mask"),
        (Measures(border=110), "too little"),
        (Measures(metrics=["fid"]), "no metric 'fid'"),
        (Measures(metrics=["niqe"]), "--niqe-model"),
    ):
        with pytest.raises(TwinshotError, match=cause):
            twinshot.score(entries / "beta-net.zip", haze, measures=measures)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("runtime per image [s] : 10.43\nCPU[1] / GPU[0] : 1", {"runtime_s": 10.43, "device": "CPU"}),
        ("\ufeffruntime per frame [ms] : 35\r\nCPU[0] / GPU[1] : 1", {"runtime_s": 0.035, "device": "GPU"}),
        (
            "Runtime (seconds / megapixel): 0,25\nMethod: 1",
            {"runtime_s": 0.25, "runtime_per": "megapixel", "method": "deep"},
        ),
        ("runtime per image [s]\uff1a 120ms on a V100\nGPU: RTX 2080", {"runtime_s": 0.12, "device": "RTX 2080"}),
        ("Runtime = .5s\nExtra Data [0] / No Extra Data [1] : 1", {"runtime_s": 0.5, "extra_data": False}),
        ("Runtime: 1\nTraining time [h]: 12\nEnsemble: 8x", {"training_time": "12 h", "ensemble": "8x"}),
        (
            "Runtime: 1\nOther description : a: b\nruntime: 9\n\nc",
            {"runtime_s": 1, "description": "a: b\nruntime: 9\nc"},
        ),
    ],
)
def test_readmes(text, stated):
    readme = parse_readme(text.encode())
    assert {key: getattr(readme, key) for key in stated} == pytest.approx(stated)
    assert not readme.remarks


@pytest.mark.parametrize(
    "value", ["fast", "1,234", "-1", "nan", "1:30", "2 frames", "1-2", "1 250", "2 min 30 s", "9 s in total"]
)
def test_an_unclear_run_time_is_unknown_and_named(value):
    readme = parse_readme(f"CPU[1] / GPU[0] : 0\nruntime per image [s] : {value}".encode())
    assert (readme.runtime_s, readme.device) == (None, "GPU")
    assert "line 2" in readme.remarks[0]


WORDS = [
    "runtime",
    "CPU[1]",
    "GPU[0]",
    "extra data",
    "training time",
    "method",
    "[ms]",
    ":",
    "=",
    " ",
    "\n",
    "1",
    ".",
    "e99",
    "(",
    "٣",
]


@settings(max_examples=300)
@given(st.binary() | st.lists(st.sampled_from(WORDS) | st.text(max_size=2)).map(lambda words: "".join(words).encode()))
def test_any_readme_is_read(data):
    readme = parse_readme(data)
    assert readme.runtime_s is None or 0 <= readme.runtime_s < np.inf


@given(
    st.lists(st.text("01aA_-./", max_size=5).map("{}.png".format), unique=True),
    st.sets(st.text("01aA_", min_size=1, max_size=3)),
)
def test_every_file_and_target_is_accounted_for(files, targets):
    found = match_files(files, {name: [name] for name in targets})
    assert sorted([*found.extra, *(file for own in found.files.values() for file in own)]) == sorted(files)
    assert sorted([*found.missing, *found.files]) == sorted(targets)
    assert all(f"{name}.png" in found.files[name] for name in targets if f"{name}.png" in files)


def test_a_damaged_zip_is_refused_or_scores_the_same(haze, entries, tmp_path, expected):
    whole, random = (entries / "beta-net.zip").read_bytes(), np.random.default_rng(0)
    for _ in range(80):
        data = bytearray(whole)
        # The headers are at the two ends.
        for place in random.integers(-330, 60, 3):
            data[place] = random.integers(256)
        (tmp_path / "a.zip").write_bytes(data)
        with suppress(TwinshotError):
            assert twinshot.score(tmp_path / "a.zip", haze).mean == expected
