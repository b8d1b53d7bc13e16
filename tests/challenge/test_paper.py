"""`twinshot paper`: its numbers are those of `score`, and pdflatex builds it."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas
import pytest
import torch
from scipy import stats

import twinshot
from twinshot.baseline.comparators.libraries import import_library
from twinshot.calibration.monitor.passes import PanelFigures, PassReport
from twinshot.calibration.panel import optics
from twinshot.core.files import write_json
from twinshot.core.images import read_image, shrink
from twinshot.core.png import write_png
from twinshot.core.vision import import_torchvision

from support import DATA, REPOSITORY, encoded, needs_shared, scene, snapshot

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)
AWKWARD = r"=A&B_50% {x} $1 \input{gone} #^~"


def table(out, name):
    return pandas.read_csv(out / f"tables/{name}.csv", dtype={"id": str})


def printed(out):
    """The text of the PDF, which must build with nothing undefined and nothing in the margin."""
    for _ in range(2):
        done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "main.tex"], cwd=out)
        log = (out / "main.log").read_text(errors="replace")
        assert done.returncode == 0, log[-2000:]
    assert not re.findall(r"Overfull.*|.*undefined.*|Float too large.*", log)
    return " ".join(subprocess.check_output(["pdftotext", "-layout", out / "main.pdf", "-"], text=True).split())


def check_against_score(out, release, text, folders, track=""):
    suffix = f"-{track}" if track else ""
    benchmark = table(out, f"benchmark{suffix}").set_index("method")
    assert set(benchmark.index) == set(folders)
    for label, folder in folders.items():
        scores = twinshot.score(out / "results" / folder, release, track=track or None).to_dataframe()
        for metric, digits in (("psnr", 2), ("ssim", 4)):
            values = scores[metric]
            assert benchmark.loc[label, metric] == pytest.approx(values.mean(), abs=1e-12)
            each = table(out, f"pictures-{metric}{suffix}")[f"{metric} of {label}"]
            assert each.tolist() == pytest.approx(values.tolist(), abs=1e-12)
            by_scene = values.groupby(scores.scene).mean()
            half = stats.ttest_1samp(by_scene, 0).confidence_interval().high - by_scene.mean()
            assert f"{values.mean():.{digits}f} ± {half:.{digits}f}" in text
            assert all(f"{value:.{digits}f}" in text for value in values)
    for path in out.glob("tables/*.csv"):
        assert pandas.read_csv(path).notna().any().all(), path


@needs_shared
@needs_latex
def test_nh_haze_with_four_methods(tmp_path, cli):
    """Small copies of the published pairs, among them two training pairs that show test scenes."""
    rows = ["id,input,target,split"]
    for name in ("01", "03", "12", "21", "33", "46", "51", "52", "53", "54", "55"):
        for role in ("hazy", "GT"):
            pixels = read_image(DATA / f"nh-haze-800/{name}_{role}.webp")
            write_png(tmp_path / f"{name}_{role}.png", shrink(pixels, 400))
        rows.append(
            f"{name},{name}_hazy.png,{name}_GT.png,{'train' if name < '46' else 'val' if name < '51' else 'test'}"
        )
    (tmp_path / "pairs.csv").write_text("\n".join(rows))
    twinshot.build(tmp_path / "pairs.csv", release := tmp_path / "release", recipe="haze", baseline=False)
    models = {"Reference model": "reference", "Dark channel prior": "dcp", "Plain U-Net": "unet", "DAGF": "dagf"}
    said = cli(
        "paper", release, out := tmp_path / "paper", *(f"--model={name}" for name in models.values()), "--steps=2"
    )
    assert "withheld targets, and so will main.pdf: figures/comparison.pdf." in said.stdout
    text = printed(out)
    check_against_score(out, release, text, models | {"Unprocessed input": "unprocessed"})

    unet = twinshot.score(out / "results/unet", release).to_dataframe().set_index("id").psnr
    leaks = table(out, "leaks").query("method == 'Plain U-Net'").set_index("group").psnr
    assert leaks["Without leaks"] == pytest.approx(unet[["51", "54", "55"]].mean())
    assert leaks["Leaking"] == pytest.approx(unet[["52", "53"]].mean())
    haze = {row["id"]: row["haze_density"] for row in json.loads((release / "qa/qa.json").read_text())["pairs"]}
    thickest = sorted(unet.index, key=haze.get)[-2:]
    assert table(out, "by-severity").query("method == 'Plain U-Net'").psnr.iloc[-1] == pytest.approx(
        unet[thickest].mean()
    )
    assert {"gallery", "maps", "statistics", "comparison"} <= {path.stem for path in out.glob("figures/*")}
    assert "Plain U-Net\nwas trained for 2 steps on 3 pairs" in (out / "methods.tex").read_text()
    restored = twinshot.restore(out / "models/unet.safetensors", release / "test/input/51.png")
    np.testing.assert_array_equal(restored, read_image(out / "results/unet/51.png"))


@needs_latex
def test_a_simulated_panel_release(tmp_path):
    for seed in range(1, 7):
        write_png(tmp_path / f"clean/{seed}.png", encoded(scene(seed, (320, 224))))
    twinshot.simulate(tmp_path / "clean", tmp_path / "session")
    recipe = twinshot.load_recipe("udc", {"split.sizes": (2, 1, 3)})
    twinshot.build(tmp_path / "session", release := tmp_path / "release", recipe=recipe, baseline=False)
    # As a monitor rig leaves them.
    for track in ("toled", "poled"):
        panel, frequencies = getattr(optics, track)(), np.linspace(0, 0.5, 11)
        figures = PanelFigures(
            panel.transmission.tolist(), 4, [0] * 3, frequencies.tolist(), *panel.mtf(frequencies).tolist()
        )
        report = PassReport(track, "", "A camera", 1, *[(320, 224)] * 3, *[0.0] * 9, panel=figures)
        write_json(release / f"calibration/{track}/pass.json", report)
        panel.save(release / f"calibration/{track}/panel.npz")
    result = twinshot.paper(release, out := tmp_path / "paper", models=["wiener", "unet"], steps=1)
    assert result.shows_withheld_targets == ["figures/comparison-poled.pdf", "figures/comparison-toled.pdf"]
    text = printed(out)
    folders = {"Wiener deconvolution": "wiener", "Plain U-Net": "unet", "Unprocessed input": "unprocessed"}
    for track in ("toled", "poled"):
        check_against_score(out, release, text, folders, track)
    assert "16-bit linear" in text
    assert {"psf", "mtf"} <= {path.stem for path in out.glob("figures/*")}
    assert all("Simulated data" in path.read_text() for path in out.glob("tables/*.tex"))
    assert all(pandas.read_csv(path).simulated.all() for path in out.glob("tables/*.csv"))
    assert "Simulated data" in subprocess.check_output(["pdftotext", out / "figures/gallery.pdf", "-"], text=True)


@needs_latex
def test_results_from_elsewhere_and_users_text(haze, entries, tmp_path):
    results = {AWKWARD: entries / "alpha-net.zip", "去雾 net": entries / "gamma-net.zip"}
    results |= {f"Another method with a long name, number {n}": entries / "beta-net.zip" for n in (1, 2)}
    show = ["secret-t2:10,20,60,40", "secret-t4"]
    twinshot.paper(
        haze, out := tmp_path / "paper", results=results, show=show, creator=AWKWARD, url="https://a.example/~b_c"
    )
    text = printed(out)
    assert text.count(r"=A&B_50% {x} $1 \input{gone} #") >= 3
    assert "Haze & <b>co</b>" in text
    assert "They chose the crop of secret-t2." in text
    benchmark = table(out, "benchmark")
    assert benchmark.method[0] == f"'{AWKWARD}"
    assert benchmark.psnr[0] == pytest.approx(twinshot.score(entries / "alpha-net.zip", haze).mean["psnr"], abs=1e-12)
    assert benchmark.runtime_s[0] == 0.5
    assert "Parameters" not in (out / "tables/benchmark.tex").read_text()
    (out / "cite.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{references}\n")
    subprocess.run(["bibtex", "cite"], cwd=out, check=True)


def test_results_for_an_8_bit_export_of_one_track_set_the_pictures_and_the_form(panels, tmp_path):
    twinshot.export(panels, public := tmp_path / "public", phase="test", track="toled", bits=8, encoding="srgb")
    theirs = shutil.copytree(public / "test/input", tmp_path / "theirs")
    result = twinshot.paper(panels, out := tmp_path / "paper", results={"Theirs": theirs})
    wanted = twinshot.score(theirs, panels)
    assert len(wanted.images) == len(table(out, "pictures-psnr-toled")) == 2
    assert [row["psnr"] for row in result.rows] == [wanted.mean["psnr"]] * 2
    assert "as 8-bit sRGB values" in (out / "methods.tex").read_text()


def test_it_goes_on_where_it_stopped_and_keeps_the_authors_files(release, tmp_path, monkeypatch, cli):
    monkeypatch.setattr("twinshot.baseline.training.CHECKPOINT_SECONDS", 0)
    out, options, stages = tmp_path / "paper", {"models": ["wiener", "unet"], "steps": 3}, []

    def stop(stage, done, total):
        if stage == "Training Plain U-Net" and done > 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        twinshot.paper(release, out, progress=stop, **options)
    assert list(out.glob(".twinshot/paper/models/unet.checkpoints/*"))
    first = twinshot.paper(release, out, progress=lambda stage, *_: stages.append(stage), **options)
    assert not [stage for stage in stages if re.match("(Training|Restoring with) Wiener", stage)]
    assert table(out, "benchmark").set_index("method").steps["Plain U-Net"] == 3

    (out / "figures/mine.pdf").write_text("mine")
    before = {name: (out / name).read_bytes() for name in [*first.files, "figures/mine.pdf"]}
    stages.clear()
    twinshot.paper(release, out, progress=lambda stage, *_: stages.append(stage), **options)
    assert not [stage for stage in stages if stage.startswith(("Training", "Restoring"))]
    assert {name: (out / name).read_bytes() for name in before} == before

    (out / "main.tex").write_text("mine")
    assert "main.tex" in cli("paper", release, out, "--model", "dcp", status=1).stderr
    assert (out / "main.tex").read_text() == "mine"
    assert not (out / "results/dcp").exists()


def test_mistakes_are_found_before_any_training(haze, entries, answers, pack, tmp_path, cli):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("mine")
    assert "notes.txt" in cli("paper", haze, tmp_path / "mine", status=1).stderr
    assert snapshot(tmp_path / "mine") == {"notes.txt": b"mine"}
    assert "is in a release" in cli("paper", haze, haze / "paper", status=1).stderr
    short = pack(tmp_path / "short.zip", dict(list(answers(0.1).items())[:3]))
    for options, status, cause in (
        (["--model", "trdent"], 1, "There is no model"),
        (["--model", "unet"], 1, "Two methods"),
        (["--results", f"a={short}"], 1, "2004"),
        (["--results", str(short)], 2, "NAME=DIR"),
        (["--show", "01"], 1, "names no scored pair"),
        (["--show", "secret-t1:300,0,40,40"], 1, "not inside"),
        (["--metric", "psrn"], 1, "There is no metric"),
    ):
        assert cause in cli("paper", haze, out := tmp_path / "out", "--model", "unet", *options, status=status).stderr
        assert not (out / "models").exists()


@needs_latex
def test_super_resolution_from_two_sources(tmp_path):
    for seed in range(1, 9):
        folder, target = tmp_path / "ab"[seed % 2], encoded(scene(seed, (320, 224)))
        write_png(folder / f"{seed}_hr.png", target)
        write_png(folder / f"{seed}_lr.png", shrink(target, 160))
        with (folder / "pairs.csv").open("a") as rows:
            rows.write("input,target,split\n" * (seed < 3))
            rows.write(f"{seed}_lr.png,{seed}_hr.png,{('train', 'val', 'test', 'test')[(seed - 1) // 2]}\n")
    citations = {"a": r"@article{a20, author = {M{\"u}ller}, title = {Fog \& more}, year = 2020}", "b": "B {1 & co"}
    lists = (
        f"[[sources]]\nname = '{n}'\npath = '{n}/pairs.csv'\ncitation = '{text}'\n" for n, text in citations.items()
    )
    (tmp_path / "all.toml").write_text("".join(lists))
    twinshot.build(tmp_path / "all.toml", release := tmp_path / "release", recipe="super-resolution", baseline=False)
    twinshot.paper(release, out := tmp_path / "paper", models=["wiener"])
    text = printed(out)
    check_against_score(
        out, release, text, {"Wiener deconvolution": "wiener", "Unprocessed input": "unprocessed"}, "x2"
    )
    assert all(words in text for words in ("Muller. Fog & more. 2020.", "B {1 & co"))
    assert citations["a"] in (out / "references.bib").read_text()
    scores = twinshot.score(out / "results/wiener", release).to_dataframe()
    sources = scores.id.map({pair.id: pair.source for pair in twinshot.open_release(release).pairs})
    by_source = table(out, "by-source-x2").query("method == 'Wiener deconvolution'").set_index("group").psnr
    assert by_source.to_dict() == pytest.approx(scores.psnr.groupby(sources).mean().to_dict())


@needs_latex
def test_a_release_of_format_1_with_a_single_test_scene(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests/data/release-format-1.zip", old := tmp_path / "old")
    result = twinshot.paper(old, out := tmp_path / "paper", models=["dcp"])
    assert result.rows[-1]["psnr"] == pytest.approx(13.720526, abs=2e-6)
    assert "no interval and no test" in (text := printed(out))
    assert "±" not in text


def test_a_published_checkpoint_is_scored_unchanged(release, tmp_path):
    import_torchvision()
    network = import_library("spandrel", "comparators", "This test").architectures.Compact.Compact(
        num_conv=1, upscale=1
    )
    torch.save(network.state_dict(), file := tmp_path / "my_net.pth")
    result = twinshot.paper(release, out := tmp_path / "paper", models=[file])
    assert result.rows[0]["method"] == "Checkpoint my_net.pth"
    picture = next((release / "test/input").iterdir())
    np.testing.assert_array_equal(
        twinshot.restore(file, picture), read_image(out / "results/my-net-pth" / picture.name)
    )
    assert table(out, "benchmark").parameters[0] == sum(parameter.numel() for parameter in network.parameters())
    assert "was trained elsewhere" in (out / "methods.tex").read_text()
