"""A whole challenge, and the Codabench bundle beside `score`."""

import io
import json
import shlex
import shutil
import subprocess
import sys
import urllib.request
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import savemat

import twinshot
from twinshot.challenge.codabench import scorer
from twinshot.core.images import read_image
from twinshot.core.png import write_png
from twinshot.core.ssim_presets import SSIM_PRESETS

from support import snapshot

# As on a worker: the program's own folder first, and nothing else of twinshot or of what only twinshot needs.
ALONE = """
import runpy, sys
sys.argv, folder = sys.argv[1:], sys.argv[1].rpartition("/")[0]
sys.path.insert(0, folder)
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
sys.modules.update(dict.fromkeys(["cv2", "numba", "msgspec", "pandas", "skimage", "torch"]))
runpy.run_path(sys.argv[0], run_name="__main__")
assert all(module.__file__.startswith(folder) for name, module in sys.modules.items() if name.startswith("twinshot"))
"""


def worker_folder(bundle, task, submission, app):
    shutil.copytree(bundle / task["scoring_program"], app / "program")
    shutil.copytree(bundle / task["reference_data"], app / "input/ref")
    shutil.unpack_archive(submission, app / "input/res")
    return app


def in_process(bundle, task, submission, app):
    scorer.main(worker_folder(bundle, task, submission, app) / "input", app / "output")
    return json.loads((app / "output/scores.json").read_text())


def settings_of(bundle):
    return yaml.safe_load((bundle / "competition.yaml").read_text())


def fetch(address, body=None):
    request = urllib.request.Request(address, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()


def test_from_release_to_leaderboard(haze, tmp_path, cli, pack, page):
    public, bundle, sent = tmp_path / "public", tmp_path / "bundle", tmp_path / "sent"
    cli("export", haze, public, "--format", "nh-haze", "--phase", "test")
    assert "For organisers only" in cli("export", haze, bundle, "--format", "codabench", "--phase", "test").stdout

    # Three entrants, who have only the public export.
    table = pd.read_csv(public / "pairs.csv", dtype=str)
    inputs = {name: read_image(public / name) for name in table.input[table.split == "test"]}
    clear = np.concatenate([read_image(public / name) for name in table.target[table.split == "train"]])

    def stretch(pixels, strength):
        fitted = (pixels - pixels.mean((0, 1))) * clear.std((0, 1)) / pixels.std((0, 1)) + clear.mean((0, 1))
        return (strength * fitted + (1 - strength) * pixels).round().clip(0, 255).astype(np.uint8)

    pack(
        sent / "full.zip",
        {name: stretch(pixels, 1) for name, pixels in inputs.items()} | {"readme.txt": "runtime [ms] : 20"},
    )
    pack(
        sent / "half.zip",
        {f"half/{name}": stretch(pixels, 0.5) for name, pixels in inputs.items()} | {"__MACOSX/._a.png": b""},
    )
    savemat(frames := io.BytesIO(), {"results": np.stack([stretch(pixels, 0.2) for pixels in inputs.values()])})
    pack(
        sent / "faint.zip",
        {"results.mat": frames.getvalue(), "readme.txt": "Runtime (seconds / megapixel): 2\nCPU[1] / GPU[0]: 1"},
    )

    settings, platform = settings_of(bundle), {}
    for name in ("full", "half", "faint"):
        app = worker_folder(bundle, settings["tasks"][1], sent / f"{name}.zip", tmp_path / name)
        command = yaml.safe_load((app / "program/metadata.yaml").read_text())["command"].replace("/app", str(app))
        subprocess.run([sys.executable, "-c", ALONE, *shlex.split(command)[1:]], check=True, cwd=app)
        platform[name] = json.loads((app / "output/scores.json").read_text())
        own = json.loads(cli("score", sent / f"{name}.zip", haze, "--json").stdout)["mean"]
        assert platform[name]["psnr"] == pytest.approx(own["psnr"], abs=1e-6)
        assert platform[name]["ssim"] == pytest.approx(own["ssim"], abs=1e-5)
        assert list(platform[name]) == [column["key"] for column in settings["leaderboards"][0]["columns"]]
    assert [platform[name]["runtime"] for name in platform] == pytest.approx([0.02, -1, 2 * 320 * 224 / 1e6])

    # Scripted viewers, who see only what a browser would.
    with twinshot.study(sent, haze, tmp_path / "study") as address:
        for viewer in range(3):
            state = json.loads(fetch(f"{address}viewers", {"name": f"script {viewer}"}))
            while state["done"] < state["total"]:
                trial = f"{address}viewers/{state['viewer']}/{state['done']}"
                shown = (
                    cv2.imdecode(np.frombuffer(fetch(f"{trial}/{side}"), np.uint8), 1) for side in ("first", "target")
                )
                state = json.loads(fetch(trial, {"vote": int(np.clip(cv2.PSNR(*shown) / 2 - 4.5 + viewer / 3, 1, 5))}))

    board = json.loads(
        cli(
            "leaderboard",
            sent,
            haze,
            tmp_path / "board",
            "--study",
            tmp_path / "study",
            "--rank-by",
            "study,psnr",
            "--json",
        ).stdout
    )
    assert [row["name"] for row in board["rows"] if row["place"]] == ["full", "half", "faint"]
    assert {row["name"] for row in board["rows"] if not row["place"]} == {"Baseline", "Unprocessed input"}
    for row in board["rows"][:3]:
        assert row["values"]["psnr"] == pytest.approx(platform[row["name"]]["psnr"])
    assert (board["study"]["viewers"], board["study"]["votes"]) == (3, 3 * 5 * 4)
    expected = np.corrcoef([[row["values"][name] for row in board["rows"]] for name in ("psnr", "study")])[0, 1]
    assert board["agreement"][0]["pearson"] == pytest.approx(expected)
    assert board["agreement"][0]["spearman"] > 0.8
    page.goto((tmp_path / "board/leaderboard.html").as_uri())
    assert page.locator("#agreement tbody td:first-child").all_inner_texts() == ["PSNR", "SSIM (wang)"]


def test_the_bundle_has_what_codabenchs_unpacker_asks_for(haze, tmp_path):
    schedule = date(2027, 2, 1), date(2027, 3, 1), date(2027, 3, 8)
    result = twinshot.export(haze, bundle := tmp_path / "b", format="codabench", phase="test", schedule=schedule)
    assert result.organisers_only
    settings = settings_of(bundle)
    assert (settings["version"], settings["title"]) == (2, "Haze & <b>co</b>")
    for name in (
        settings["image"],
        settings["terms"],
        "ORGANISERS-ONLY.md",
        *(page["file"] for page in settings["pages"]),
    ):
        assert (bundle / name).stat().st_size > 100
    first, second = settings["phases"]
    assert first["start"] < first["end"] < second["start"] < second["end"] == "2027-03-07 23:59:59"
    assert [phase["tasks"] for phase in (first, second)] == [[task["index"]] for task in settings["tasks"]]

    twinshot.export(haze, bundle, format="codabench")
    assert [phase["name"] for phase in settings_of(bundle)["phases"]] == ["Validation"]
    assert (haze / "test/target/secret-t1.png").read_bytes() not in snapshot(bundle).values()


@pytest.mark.parametrize("preset", SSIM_PRESETS)
def test_the_scorer_agrees_in_16_bits_on_each_track_and_preset(panels, tmp_path, preset):
    twinshot.export(panels, tmp_path / "public", phase="test")
    twinshot.export(panels, bundle := tmp_path / "bundle", format="codabench", phase="test", ssim=preset)
    for path in (tmp_path / "public/test/input").iterdir():
        write_png(tmp_path / "results" / path.name, (read_image(path) * 1.1).astype(np.uint16))
    submission = Path(shutil.make_archive(tmp_path / "sent", "zip", tmp_path / "results"))
    own = twinshot.score(submission, panels, measures=twinshot.Measures(ssim=preset)).tracks
    for task in settings_of(bundle)["tasks"][2:]:
        found = in_process(bundle, task, submission, tmp_path / task["name"])
        assert {key: found[key] for key in ("psnr", "ssim")} == pytest.approx(own[task["name"].split()[1]], abs=1e-5)


def test_both_scorers_leave_out_a_chart_that_the_release_does_not_score(haze, entries, tmp_path):
    recipe = twinshot.load_recipe(changes={"chart.handling": "unscored"})
    twinshot.build(haze.parent / "pairs.csv", release := tmp_path / "release", recipe=recipe, baseline=False)
    twinshot.export(release, bundle := tmp_path / "bundle", format="codabench", phase="final")
    found = in_process(bundle, settings_of(bundle)["tasks"][1], entries / "beta-net.zip", tmp_path / "app")
    own = twinshot.score(entries / "beta-net.zip", release).mean
    assert {key: found[key] for key in own} == pytest.approx(own, abs=1e-5)
    assert abs(own["psnr"] - twinshot.score(entries / "beta-net.zip", haze).mean["psnr"]) > 1e-3


def test_the_scorer_lists_every_problem_and_gives_no_score(haze, answers, pack, tmp_path):
    twinshot.export(haze, bundle := tmp_path / "bundle", format="codabench", phase="test")
    good = answers(0.3)
    files = {"2001.png": good["2001.png"][1:], "2002.png": b"x", "2003.png": good["2003.png"], "7.png": b""}
    with pytest.raises(SystemExit, match=r"(?s)4 problems.*2004: .*7\.png: .*2001\.png: it is 320x223.*2002\.png"):
        in_process(bundle, settings_of(bundle)["tasks"][1], pack(tmp_path / "a.zip", files), tmp_path / "app")
    assert not (tmp_path / "app/output").exists()
