"""Targets in any layout, depth and encoding, and results named in any usual way."""

import json
import shlex
import shutil

import cv2
import numpy as np
import pytest
from scipy.io import loadmat
from skimage.metrics import peak_signal_noise_ratio

import twinshot
from twinshot import Measures, TwinshotError
from twinshot.challenge.codabench import scorer
from twinshot.challenge.study.store import Store, picture_path
from twinshot.core.images import read_image
from twinshot.core.pair_csv import read_table
from twinshot.core.png import write_png
from twinshot.core.transfer import recode

from support import DATA, encoded, hazy, needs_shared, scene

SIZE = 96, 64


def save(folder, name, seed, haze=None):
    write_png(folder / name, pixels := encoded(scene(seed, SIZE) if haze is None else hazy(scene(seed, SIZE), haze)))
    return pixels


@pytest.mark.parametrize(
    ("input", "target", "results"),
    [
        ("hazy/140{n}_{k}.png", "gt/140{n}.png", ["140{n}_{k}.png", "hazy/140{n}_{k}_out.png"]),
        ("input/{word}/{n}.png", "target/{n}.png", ["{word}/{n}.png", "team/input/{word}/{n}.png"]),
        ("test/s{n}/blur/{k}.png", "test/s{n}/sharp/{k}.png", ["s{n}/{k}.png", "test/s{n}/blur/{k}.png"]),
        ("rain/rain-{n}{k}.png", "norain/norain-{n}{k}.png", ["rain-{n}{k}.png", "norain-{n}{k}.png"]),
        ("000{n}_NOISY_SRGB_01{k}.png", "000{n}_GT_SRGB_01{k}.png", ["000{n}_NOISY_SRGB_01{k}.png"]),
    ],
)
def test_results_named_after_the_input_or_the_target(tmp_path, input, target, results):
    cases = [{"n": n, "k": k, "word": ("light", "dense")[k - 1]} for n in (1, 2) for k in (1, 2)]
    seeds = [10 * case["n"] + case["k"] * ("{k}" in target) for case in cases]
    for case, seed in zip(cases, seeds, strict=True):
        save(tmp_path / "set", input.format(**case), seed, case["k"])
        save(tmp_path / "set", target.format(**case), seed)
    for number, pattern in enumerate(results):
        folder, expected = tmp_path / f"results{number}", {}
        for case, seed in zip(cases, seeds, strict=True):
            result = save(folder, name := pattern.format(**case), seed, case["k"] + 5)
            expected[name] = peak_signal_noise_ratio(read_image(tmp_path / "set" / target.format(**case)), result)
        table = twinshot.score(folder, tmp_path / "set").to_dataframe()
        assert dict(zip(table.file, table.psnr, strict=True)) == pytest.approx(expected)
        (folder / name).unlink()
        with pytest.raises(TwinshotError, match="its result is missing"):
            twinshot.score(folder, tmp_path / "set")


def test_one_result_for_each_target_and_targets_in_folders_of_their_own(tmp_path):
    for n in (1, 2):
        for name in (f"set/gt/140{n}.png", f"flat/140{n}.png", f"deep/s{n}/0.png", f"results/s{n}/0.png"):
            save(tmp_path, name, n)
        for k in (1, 2):
            save(tmp_path, f"set/hazy/140{n}_{k}.png", n, k)
    for results, targets, ids in (("flat", "set", ["1401", "1402"]), ("results", "deep", ["s1-0", "s2-0"])):
        scores = twinshot.score(tmp_path / results, tmp_path / targets)
        assert ([image.id for image in scores.images], scores.mean["psnr"]) == (ids, 100)


def test_roles_that_the_names_do_not_tell_are_asked_for(tmp_path, cli):
    for n in (1, 2, 3):
        save(tmp_path, f"set/X/{n}.png", n, 1)
        save(tmp_path, f"set/Y/{n}.png", n)
    said = cli("score", tmp_path / "set/Y", tmp_path / "set", status=1).stderr
    (options,) = (shlex.split(line) for line in said.splitlines() if line.strip().startswith("--input 'X"))
    assert "identical to the targets in 3 of 3" in cli("score", tmp_path / "set/Y", tmp_path / "set", *options).stdout


def test_results_may_keep_the_names_of_a_releases_originals(haze, answers, pack, tmp_path):
    named = {f"original{6 + place}a.png": pixels for place, pixels in enumerate(answers(0.3).values())}
    by_number = twinshot.score(pack(tmp_path / "b.zip", answers(0.3)), haze)
    assert twinshot.score(pack(tmp_path / "a.zip", named), haze).mean == by_number.mean


@pytest.mark.parametrize("command", ["score", "leaderboard", "study"])
@pytest.mark.parametrize("changed", ["test/target/secret-t2.png", "manifests/test.csv"])
def test_a_changed_release_is_refused(haze, entries, tmp_path, cli, command, changed):
    release = shutil.copytree(haze, tmp_path / "release")
    (release / changed).write_bytes((release / changed).read_bytes() + b"\n")
    arguments = (entries / "beta-net.zip", release) if command == "score" else (entries, release, tmp_path / "out")
    assert f"the checksum of {changed} is not" in cli(command, *arguments, status=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("layout", "pattern"), [("nh-haze", "**/secret-t2_GT.png"), ("udc", "*test_gt.mat")])
def test_a_changed_export_is_refused(haze, entries, tmp_path, layout, pattern):
    twinshot.export(haze, tmp_path / "final", format=layout, phase="final")
    (file,) = (tmp_path / "final").glob(pattern)
    file.write_bytes((data := file.read_bytes())[:100] + bytes([data[100] ^ 1]) + data[101:])
    with pytest.raises(TwinshotError, match=f"checksum of .*{file.name}"):
        twinshot.score(entries / "beta-net.zip", tmp_path / "final")


def test_twelve_bits_in_sixteen_are_asked_about(tmp_path, cli):
    target = np.random.default_rng(0).integers(41, 4096, (64, 96, 3), np.uint16)
    write_png(tmp_path / "targets/1.png", target)
    write_png(tmp_path / "results/1.png", target - 41)
    assert "--source-bits 12" in cli("score", tmp_path / "results", tmp_path / "targets", status=1).stderr
    for bits in (12, 16):
        scores = twinshot.score(tmp_path / "results", tmp_path / "targets", source_bits=bits)
        assert scores.mean["psnr"] == pytest.approx(20 * np.log10((2**bits - 1) / 41), abs=0.01)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    """A dim release that uses all of its 16 linear bits."""
    folder, rows = tmp_path_factory.mktemp("linear"), ["input,target,split"]
    for n, split in enumerate(("train", "val", "test", "test"), 1):
        light = scene(n, (320, 224))
        for role, own in (("lq", 0.2 * cv2.GaussianBlur(light, (0, 0), 0.8)), ("gt", 0.6 * light)):
            write_png(folder / f"{role}/{n}.png", (own * 65535).astype(np.uint16))
        rows.append(f"lq/{n}.png,gt/{n}.png,{split}")
    (folder / "t.csv").write_text("\n".join(rows))
    assert not twinshot.build(folder / "t.csv", folder / "release", recipe="udc", baseline=False).left_out
    return folder / "release"


@pytest.mark.parametrize("encoding", ["linear", "srgb"])
def test_results_are_scored_in_the_depth_and_encoding_of_their_export(linear, tmp_path, encoding):
    twinshot.export(linear, final := tmp_path / "final", format="udc", phase="final", encoding=encoding)
    (sent := tmp_path / "sent").mkdir()
    for name, word in (("lazy", "display"), ("oracle", "gt")):
        shutil.copy(next(final.glob(f"*test_{word}.mat")), sent / f"{name}.mat")
    targets = loadmat(sent / "oracle.mat")["test_gt"]
    results = (0.9 * targets).astype(np.uint8)
    for number, pixels in enumerate(results, 2001):
        write_png(sent / f"fair/{number}.png", pixels)
    expected = np.mean(list(map(peak_signal_noise_ratio, targets, results)))

    colour = Measures(metrics=["ciede2000"])
    scores = [twinshot.score(sent / "fair", place, measures=colour) for place in (linear, final)]
    assert scores[0].mean == pytest.approx(scores[1].mean) and scores[0].mean["psnr"] == pytest.approx(expected)
    assert {(own.bits, own.encoding) for own in scores} == {(8, encoding)}
    assert twinshot.score(sent / "fair", linear, measures=Measures(bits=16), encoding="linear").bits == 16

    board = twinshot.leaderboard(sent, linear, tmp_path / "board", split="test")
    oracle, fair, lazy, unprocessed = board.rows
    assert (board.bits, board.encoding, fair.values["psnr"]) == (8, encoding, pytest.approx(expected))
    assert (oracle.values["psnr"], oracle.flags, fair.flags) == (100, ["identical to the targets"], [])
    assert (lazy.values, lazy.flags) == (unprocessed.values, ["identical to Unprocessed input"])

    for place in (linear, final):
        with twinshot.study(sent, place, out := tmp_path / f"study of {place.name}", split="test"):
            shown = {it.entry: read_image(picture_path(out, it.id)) for it in Store(out).stimuli if it.picture == "3"}
        assert np.array_equal(shown["oracle"], recode(targets[0], encoding, 8, "srgb"))
        assert shown[None].mean() == pytest.approx(shown["oracle"].mean(), abs=1)


def test_eight_bit_copies_are_flagged_among_sixteen_bit_entries(linear, tmp_path):
    for n in (3, 4):
        degraded, target = (read_image(linear / f"test/{role}/{n}.png") for role in ("input", "target"))
        forms = {"a": target // 2, "b": target // 3, "c": target // 4, "lazy": recode(degraded, "linear", 8, "linear")}
        for name, pixels in (forms | {"oracle": (target >> 8).astype(np.uint8)}).items():
            write_png(tmp_path / f"sent/{name}/{n}.png", pixels)
    board = twinshot.leaderboard(tmp_path / "sent", linear, tmp_path / "board", pictures=0)
    flags = {row.name: row.flags for row in board.rows if row.flags}
    assert board.bits == 16 and flags == {
        "oracle": ["identical to the targets"],
        "lazy": ["identical to Unprocessed input"],
    }


@needs_shared
def test_super_resolution_on_set5(tmp_path):
    folder, expected = DATA / "published/set5", {}
    for scale, path in ((scale, path) for scale in (2, 3, 4) for path in (folder / "HR").iterdir()):
        small = read_image(folder / (name := f"LR_bicubic/X{scale}/{path.stem}x{scale}.png"))
        for method, kind in (("cubic", cv2.INTER_CUBIC), ("lanczos", cv2.INTER_LANCZOS4)):
            write_png(tmp_path / "sent" / method / name, large := cv2.resize(small, None, None, scale, scale, kind))
        write_png(tmp_path / f"by target/x{scale}/{path.name}", large)
        target = read_image(path)[: large.shape[0], : large.shape[1]]
        expected.setdefault(f"x{scale}", []).append(peak_signal_noise_ratio(target, large))
    for results in ("sent/lanczos", "by target"):
        tracks = twinshot.score(tmp_path / results, folder).tracks
        assert {name: own["psnr"] for name, own in tracks.items()} == pytest.approx(
            {k: np.mean(v) for k, v in expected.items()}
        )
    assert twinshot.score(tmp_path / "by target/x3", folder, track="x3").mean == tracks["x3"]
    with pytest.raises(TwinshotError, match="Send it at the target's size"):
        twinshot.score(folder / "LR_bicubic/X2", folder)

    board = twinshot.leaderboard(tmp_path / "sent", folder, tmp_path / "board", track="x3")
    assert [(row.name, row.flags) for row in board.rows[:2]] == [
        ("lanczos", []),
        ("cubic", ["identical to Unprocessed input"]),
    ]
    with twinshot.study(tmp_path / "sent", folder, out := tmp_path / "study", track="x3", pictures=1):
        assert [read_image(picture_path(out, it.id)).shape for it in Store(out).stimuli] == [(510, 510, 3)] * 4


def test_a_simulation_is_linear_for_every_metric(tmp_path, cli):
    write_png(tmp_path / "clean/1.png", encoded(scene(1, (320, 224))))
    cli("simulate", tmp_path / "clean", "--out", made := tmp_path / "made", "--through", "toled")
    (pair,) = read_table(made / "pairs.csv").pairs
    write_png(tmp_path / "linear" / pair.input.name, result := read_image(pair.input))
    write_png(tmp_path / "srgb/1.png", recode(result, "linear", 16, "srgb"))
    write_png(tmp_path / "targets/1.png", recode(read_image(pair.target), "linear", 16, "srgb"))
    np.savez(model := tmp_path / "model.npz", mu_pris_param=np.ones(36), cov_pris_param=np.eye(36))
    measures = Measures(metrics=["ciede2000"], niqe_model=model)
    expected = twinshot.score(tmp_path / "srgb", tmp_path / "targets", measures=measures).mean
    for targets in (made, made / "pairs.csv", pair.target):
        results = tmp_path / "linear" / pair.input.name
        scores = twinshot.score(results, targets, measures=measures)
        assert (scores.encoding, scores.bits, scores.simulated or targets == pair.target) == ("linear", 16, True)
        assert [scores.mean[name] for name in ("ciede2000", "niqe")] == pytest.approx(
            [expected["ciede2000"], expected["niqe"]], abs=0.01
        )


def test_a_redacted_region_is_in_no_score(haze, answers, pack, tmp_path, cli):
    release = shutil.copytree(haze, tmp_path / "release")
    cli("decide", release, "redact", "secret-t2", "--box", "40,30,100,80", "--why", "a face")
    twinshot.build(haze.parent / "pairs.csv", release, baseline=False)
    twinshot.export(release, tmp_path / "final", format="nh-haze", phase="final")
    twinshot.export(release, bundle := tmp_path / "bundle", format="codabench", phase="test")
    sent = pack(tmp_path / "sent/a.zip", answers(0.3))
    keep = read_image(release / "masks/redaction/secret-t2.png")[..., 0] == 0
    psnr = peak_signal_noise_ratio(read_image(haze / "test/target/secret-t2.png")[keep], answers(0.3)["2002.png"][keep])
    for targets in (release, tmp_path / "final"):
        scores = twinshot.score(sent, targets, measures=Measures(masks=["none"]))
        assert (scores.images[1].values["psnr"], scores.masks) == (pytest.approx(psnr), ["redaction"])
    shutil.copytree(bundle / "reference_test", tmp_path / "in/ref")
    shutil.unpack_archive(sent, tmp_path / "in/res")
    scorer.main(tmp_path / "in", tmp_path / "out")
    assert json.loads((tmp_path / "out/scores.json").read_text())["psnr"] == pytest.approx(scores.mean["psnr"])


def test_a_super_resolution_release_has_its_references_on_the_board(tmp_path):
    rows = ["input,target,split,track"]
    for n, split in enumerate(("train", "train", "val", "test"), 1):
        write_png(tmp_path / f"hr/{n}.png", target := encoded(scene(n, (322, 224))))
        small = cv2.resize(target[:222, :321], (107, 74), interpolation=cv2.INTER_AREA)
        write_png(tmp_path / f"lr/{n}x3.png", small)
        rows.append(f"lr/{n}x3.png,hr/{n}.png,{split},x3")
    (tmp_path / "t.csv").write_text("\n".join(rows))
    recipe = twinshot.load_recipe("super-resolution", changes={"baseline.steps": 5})
    twinshot.build(tmp_path / "t.csv", release := tmp_path / "release", recipe=recipe)
    write_png(tmp_path / "sent/nearest/2001.png", result := small.repeat(3, 0).repeat(3, 1))
    board = twinshot.leaderboard(tmp_path / "sent", release, tmp_path / "board")
    found = {row.name: row.values["psnr"] for row in board.rows}
    stored = json.loads((release / "baseline/scores.json").read_text())["tracks"][0]["means"]["test"]
    assert found == pytest.approx(
        {
            "nearest": peak_signal_noise_ratio(target[:222, :321], result),
            "Baseline": stored["baseline"]["psnr"],
            "Unprocessed input": stored["unprocessed"]["psnr"],
        },
        abs=0.02,
    )


def test_an_export_without_picture_files_is_refused_with_a_remedy(haze, entries, tmp_path):
    twinshot.export(haze, tmp_path / "final", format="basicsr", phase="final", storage="lmdb")
    with pytest.raises(TwinshotError, match="--storage png"):
        twinshot.score(entries / "beta-net.zip", tmp_path / "final")
