"""Verifying a release, and what an interrupted build leaves behind."""

import errno
import hashlib
import itertools
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import twinshot
from twinshot.core.images import read_image
from twinshot.core.metrics import psnr

from support import REPOSITORY, manifest, write_pairs


def test_changed_missing_and_extra_files_are_named(release, cli):
    cli("verify", release)
    changed, missing = manifest(release).input.iloc[:2]
    (release / changed).write_bytes(b"other")
    (release / missing).unlink()
    for name in ("train/extra.txt", ".DS_Store"):
        (release / name).touch()
    assert cli("verify", release, status=1).stdout.splitlines()[:3] == [
        f"changed: {changed}",
        f"missing: {missing}",
        "extra: train/extra.txt",
    ]
    assert json.loads(cli("verify", release, "--json", status=1).stdout)["extra"] == ["train/extra.txt"]


def test_manifests_catch_a_picture_whose_checksum_was_updated_too(release):
    name, sums = manifest(release).target.iloc[0], release / "SHA256SUMS"
    old = hashlib.sha256((release / name).read_bytes()).hexdigest()
    (release / name).write_bytes(b"other")
    sums.write_text(sums.read_text().replace(old, hashlib.sha256(b"other").hexdigest()))
    assert twinshot.verify(release).changed == [name]


@pytest.mark.parametrize("name", ["SHA256SUMS", "release.json", "manifests/val.csv", "README.md"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"\xff")], ids=["lost", "garbled"])
def test_harm_to_the_releases_own_records(release, cli, name, harm):
    harm(release / name)
    assert name in cli("verify", release, status=1).output


def test_a_newer_format_is_refused(release, source, cli):
    (release / "release.json").write_text('{"format": 3}')
    assert "Upgrade twinshot" in cli("build", source, release, status=1).stderr


def test_a_stored_release_of_format_1_still_opens(tmp_path):
    with zipfile.ZipFile(REPOSITORY / "tests/data/release-format-1.zip") as archive:
        archive.extractall(old := tmp_path / "old")
    assert twinshot.verify(old).ok
    twinshot.build(old, tmp_path / "new", baseline=False, previous=old)
    assert manifest(tmp_path / "new").split.equals(manifest(old).split)
    row, scores = manifest(old).query("split == 'test'").iloc[0], json.loads((old / "baseline/scores.json").read_text())
    restored = psnr(twinshot.restore(old, old / row.input), read_image(old / row.target))
    assert restored == pytest.approx(scores["tracks"][0]["means"]["test"]["baseline"]["psnr"], abs=0.01)


def test_a_killed_build_is_no_release_and_resumes(tmp_path):
    source, out = write_pairs(tmp_path / "source", range(1, 13)), tmp_path / "out"
    with subprocess.Popen(
        [sys.executable, "-m", "twinshot", "build", source, out], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if "Checking pairs: 6/" in line)
        process.kill()
    assert [entry.name for entry in out.iterdir()] == [".twinshot"]
    with pytest.raises(twinshot.TwinshotError, match="interrupted"):
        twinshot.verify(out)
    twinshot.build(source, out, baseline=False)
    twinshot.build(source, tmp_path / "undisturbed/out", baseline=False)
    assert (out / "SHA256SUMS").read_text() == (tmp_path / "undisturbed/out/SHA256SUMS").read_text()


def test_a_failure_at_any_rename_never_leaves_a_mixed_release(source, release, tmp_path, monkeypatch):
    write_pairs(source, [6])
    rename, splits = Path.rename, manifest(release).split
    for failing in itertools.count():
        out, calls = shutil.copytree(release, tmp_path / str(failing)), itertools.count()

        def full_disk(path, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            return rename(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", full_disk)
            try:
                twinshot.build(source, out, baseline=False)
                break
            except OSError:
                assert not (out / "release.json").exists() or twinshot.verify(out).ok
        twinshot.build(source, out, baseline=False)
        assert twinshot.verify(out).ok
        assert manifest(out).split[splits.index].equals(splits)
    assert failing > 10
