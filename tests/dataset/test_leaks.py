import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import twinshot
from twinshot.baseline.pretrained import encoder_file
from twinshot.core.pairs import Pair
from twinshot.core.progress import Runner
from twinshot.dataset.decisions.edits import SceneRulings
from twinshot.dataset.scenes import grouping
from twinshot.dataset.scenes.features import describe
from twinshot.dataset.scenes.grouping import ImageMatch, find_matches
from twinshot.dataset.scenes.images import SceneImage
from twinshot.dataset.scenes.leaks import check_scenes
from twinshot.dataset.scenes.scenes import group_scenes
from twinshot.dataset.scenes.similar import Embeddings, note_similar

from support import DATA, encoded, needs_shared, scene, write_pair


@pytest.fixture(scope="module")
def encoder():
    try:
        return encoder_file().parent
    except twinshot.TwinshotError as error:
        pytest.skip(str(error))


def image(name):
    return SceneImage(name, name, Path())


def grouped(splits, coverages=(), names=(), targets=()):
    """Scenes of pairs with these splits, by id. `coverages` are by pair of ids. A target's checksum is its id."""
    pairs = [Pair(name, Path(), Path(), dict(names).get(name, ""), split=split) for name, split in splits.items()]
    digests = {name: (f"input {name}", dict(targets).get(name, name)) for name in splits}
    matches = [
        (image(one), image(other), ImageMatch(0, 0, round(475 * share), share, False, []))
        for (one, other), share in dict(coverages).items()
    ]
    return group_scenes(pairs, digests, matches), digests, matches


def test_a_chain_names_its_direct_matches_and_its_weakest_link():
    splits = {"t": "test", "a": "train", "b": "train"} | {f"s{number}": "train" for number in range(54)}
    coverages = {("t", "a"): 0.8, ("a", "b"): 0.7, ("t", "b"): 0.07, ("b", "s0"): 0.08}
    coverages |= {(f"s{number}", f"s{number + 1}"): 0.5 for number in range(53)}
    (leak,) = check_scenes(*grouped(splits, coverages))
    assert leak.links == (("t", "a"), ("t", "b"), ("b", "s0"))
    assert "Linked directly: t with a (380 features over 80% of the frame), t with b" in leak.message
    assert "The weakest link is b with s0 (38 features over 8% of the frame), and 54 pairs depend on it" in leak.message
    assert len(leak.message) < 700


def test_a_leak_through_a_name_or_a_copy_links_pairs_of_different_splits():
    splits = {"a": "train", "b": "train", "c": "val"}
    for options, why in (
        ({"names": {"a": "Park", "b": "park", "c": "PARK"}}, "the same scene name"),
        ({"targets": dict.fromkeys("abc", "x")}, "the same file"),
    ):
        (leak,) = check_scenes(*grouped(splits, **options))
        assert sorted(leak.links) == [("c", "a"), ("c", "b")]
        assert f"c with b ({why})" in leak.message
        assert "weakest" not in leak.message


def test_a_leak_into_another_dataset_tells_direct_matches_from_chained_ones():
    findings = check_scenes(*grouped(dict.fromkeys("ab"), {("a", "b"): 0.1, ("a", "against:x"): 0.6}))
    (leak,) = (finding for finding in findings if finding.check == "leak")
    assert (leak.ids, leak.links) == (("a", "b", "against:x"), (("a", "against:x"), ("a", "b")))
    assert "Linked only through other pairs: b." in leak.message


@given(st.integers(0, 9999))
def test_the_weakest_link_is_the_threshold_at_which_a_scene_falls_apart(seed):
    rng = np.random.default_rng(seed)
    shares = np.triu(rng.permutation(64).reshape(8, 8) / 100 + 0.06, 1) * (rng.random((8, 8)) < 0.35)
    splits = {str(number): "train" if number else "test" for number in range(8)}
    scenes, *rest = grouped(splits, {(str(a), str(b)): shares[a, b] for a, b in np.argwhere(shares)})
    for leak in (finding for finding in check_scenes(scenes, *rest) if finding.check == "leak"):
        direct = {("0", str(other)) for other in np.flatnonzero(shares[0])}
        assert ("weakest" in leak.message) == (len(direct) < len(leak.ids) - 1)
        if "weakest" in leak.message:
            one, other = sorted(map(int, leak.message.split("weakest link is ")[1].split()[:3:2]))
            sizes = [
                np.count_nonzero((labels := connected_components(kept, directed=False)[1]) == labels[0])
                for kept in (shares >= shares[one, other], shares > shares[one, other])
            ]
            assert sizes[0] == len(leak.ids) > sizes[1]
            assert f"and {sizes[0] - sizes[1]} pair" in leak.message


def test_a_chain_is_mended_by_the_decision_that_its_message_names(source, tmp_path):
    wide = scene(7, (900, 300))
    for number, left in enumerate((0, 250, 500)):
        write_pair(source, f"w{number}", wide[:, left : left + 400])
    rows = {"w0": "test", "w1": "train", "w2": "train", "01": "val", "02": "train", "03": "train", "04": "train"}
    lines = [f"{name}_hazy.png,{name}_GT.png,{split}" for name, split in rows.items()]
    (table := source / "pairs.csv").write_text("\n".join(["input,target,split", *lines]))
    out = tmp_path / "out"
    (leak,) = (each for each in twinshot.qa(table, out).findings if each.check == "leak")
    assert "Linked only through other pairs: w2." in leak.message
    assert "`twinshot decide OUT separate`" in leak.message
    twinshot.decide(out, "separate", ["w0", "w1"], why="Other places")
    assert not [each for each in twinshot.qa(table, out).findings if each.check == "leak"]


def test_similar_notes_list_the_nearest_training_scenes_and_end_with_the_rulings():
    angles = {"v": 0, "leak": 1, "a": 10, "a2": 5, "b": 20, "c": 30, "d": 40, "t": 80, "against:x": 2, "against:y": 9}
    splits = dict.fromkeys(list(angles)[:-2], "train") | {"v": "val", "t": "test"}
    scenes, _, matches = grouped(splits, {("v", "leak"): 0.5, ("a", "a2"): 0.5, ("v", "against:x"): 0.5})
    radians = np.radians(list(angles.values()))
    embeddings = Embeddings(list(map(image, angles)), np.stack([np.cos(radians), np.sin(radians)], 1))

    def noted(splits, *separated):
        rulings, targets = SceneRulings(separated=list(separated)), {name: name for name in angles}
        return [note.ids for note in note_similar(scenes, splits, targets, embeddings, matches, rulings)]

    assert noted(splits) == [
        ("v", "a2", "b", "c"),
        ("t", "d", "c", "b"),
        ("v", "against:y"),
        ("t", "against:y", "against:x"),
    ]
    assert noted(splits, ("v", "a"))[0] == ("v", "b", "c")
    assert len(noted({})) == len(scenes)


def test_further_candidates_are_checked_by_geometry(monkeypatch):
    monkeypatch.setattr(grouping, "shortlist", lambda pictures: [])
    pictures = [describe(encoded(light)) for light in (scene(1), scene(2), scene(1)[:, 60:])]
    found = find_matches(pictures, Runner(), 0.06, [(2, 0), (0, 1)])
    assert [(match.first, match.second) for match in found] == [(0, 2)]


def test_a_build_notes_similar_scenes_for_its_own_split_and_joins_none(source, tmp_path, encoder, cli):
    plain = twinshot.build(source, out := tmp_path / "out", baseline=False)
    assert not [finding for finding in plain.findings if finding.check == "similar"]
    result = twinshot.build(source, out, baseline=False, encoder=encoder)
    assert result.pairs == plain.pairs
    notes = [each for each in json.loads((out / "qa/qa.json").read_text())["findings"] if each["check"] == "similar"]
    assert sorted(note["ids"][0] for note in notes) == sorted(plain.pairs["val"] + plain.pairs["test"])
    assert all(sorted(note["ids"][1:]) == plain.pairs["train"] for note in notes)

    (note,) = (each for each in twinshot.qa(source, tmp_path / "qa", similar=True).findings if each.check == "similar")
    assert "does not declare" in note.message
    assert "holds no model.safetensors" in cli("qa", source, tmp_path / "new", "--encoder", source, status=1).stderr


@needs_shared
def test_the_urn_of_nh_haze_is_found_from_another_side(tmp_path, encoder):
    numbers = [*range(1, 12), 41, 47]
    rows = [
        f"{DATA}/nh-haze-800/{n:02}_hazy.webp,{DATA}/nh-haze-800/{n:02}_GT.webp,{'val' if n == 47 else 'train'}"
        for n in numbers
    ]
    (tmp_path / "pairs.csv").write_text("\n".join(["input,target,split", *rows]))
    findings = twinshot.qa(tmp_path / "pairs.csv", tmp_path / "out", encoder=encoder).findings
    (note,) = (finding for finding in findings if finding.check in ("similar", "leak"))
    assert note.ids[:2] in (("47", "05"), ("47", "41"))
