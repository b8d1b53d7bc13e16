"""Pairing by names and by patterns. The files are empty, since no picture is opened for it."""

import random
import re
import shlex

import pytest

import twinshot
from twinshot import TwinshotError
from twinshot.core.degradations.registry import DEGRADATIONS
from twinshot.core.progress import Runner
from twinshot.core.recipe import load_recipe
from twinshot.dataset.sources.folder import RolesNotToldError, pairs_by_name, read_folder

from support import DATA, needs_shared


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def read(folder, *patterns):
    changes = dict(zip(("source.input", "source.target"), patterns, strict=False))
    return read_folder(folder, load_recipe(None, changes), Runner(), None)


def named(table):
    return {(table.name(pair.input), table.name(pair.target)) for pair in table.pairs}


def spelt(degraded, target, numbers=(1, 2, 3, 12)):
    return {(degraded.format(n, n + 1), target.format(n, n + 1)) for n in numbers}


def files(pairs):
    return [name for pair in pairs for name in pair]


def offered(folder):
    """The patterns of each reading, as a shell would pass them on."""
    with pytest.raises(RolesNotToldError) as refusal:
        read(folder)
    return [shlex.split(line)[1::2] for line in str(refusal.value).splitlines() if line.startswith("  --input")]


# An input, its target, other pictures, and then the first pair's id, split and track, and the degradation.
KNOWN = {
    "NH-HAZE": ("NH-HAZE_test/{0:02}_hazy.png", "NH-HAZE_test/{0:02}_GT.png", "", "01 test - haze"),
    "I-HAZE": ("dataset/{0}_indoor_hazy.jpg", "hazefree/{0}_indoor_GT.jpg", "", "1 - - haze"),
    "role first": ("hazy_{0:02}.png", "gt_{0:02}.png", "", "01 - - haze"),
    "RESIDE": ("ITS/hazy/{0}_3_0.90179.png", "ITS/clear/{0}.png", "ITS/trans/{0}_3.png", "1 - - haze"),
    "RESIDE OTS": ("haze/part{0}/{0:04}_0.8_0.04.jpg", "clear/{0:04}.jpg", "depth/{0:04}.png", "0001 - - haze"),
    "UDC": ("Train/Poled/LQ/{0}.png", "Train/Poled/HQ/{0}.png", "", "1 train poled panel"),
    "UDC-SIT": ("validation/input/{0}.npy", "validation/GT/{0}.npy", "", "1 val - -"),
    "LOL": ("our485/low/{0}.png", "our485/high/{0}.png", "", "1 train - low-light"),
    "LOL-v2": (
        "Real_captured/Test/Low/low{0:05}.png",
        "Real_captured/Test/Normal/normal{0:05}.png",
        "",
        "00001 test - low-light",
    ),
    "SID": ("Sony/short/{0:05}_03_0.04s.ARW", "Sony/long/{0:05}_00_10s.ARW", "", "00001_00_10s - - low-light"),
    "SIDD": (
        "Data/{0:04}_001_S6_L/{0:04}_NOISY_SRGB_010.PNG",
        "Data/{0:04}_001_S6_L/{0:04}_GT_SRGB_010.PNG",
        "",
        "0001_SRGB_010 - - noise",
    ),
    "SIDD Small": ("{0:04}_S6/NOISY_SRGB_010.PNG", "{0:04}_S6/GT_SRGB_010.PNG", "", "0001_S6-SRGB_010 - - noise"),
    "PolyU": ("Sony_4-5_toy_{0}_Real.JPG", "Sony_4-5_toy_{0}_mean.JPG", "", "Sony_4-5_toy_1 - - noise"),
    "GoPro": ("test/GOPR{0}/blur/000001.png", "test/GOPR{0}/sharp/000001.png", "", "GOPR1-000001 test - blur"),
    "REDS": ("val/val_blur/{0:03}/0.png", "val/val_sharp/{0:03}/0.png", "", "001-0 val - blur"),
    "RealBlur": (
        "RealBlur-J_ECC_ref/scene001/blur/blur_{0}.png",
        "RealBlur-J_ECC_ref/scene001/gt/gt_{0}.png",
        "RealBlur-J_ECC_ref/scene001/kernel/kernel_{0}.png",
        "1 - - blur",
    ),
    "DPDD": ("test_c/source/1P0A{0:02}17.png", "test_c/target/1P0A{0:02}16.png", "", "1P0A0116 test - -"),
    "RealSR": ("Test/4/Canon_{0:03}_LR4.png", "Test/4/Canon_{0:03}_HR.png", "", "Canon_001 test x4 super-resolution"),
    "DIV2K": (
        "DIV2K_valid_LR_bicubic/X3/{0:04}x3.png",
        "DIV2K_valid_HR/{0:04}.png",
        "",
        "0001 val x3 super-resolution",
    ),
    "DIV2K mild": (
        "DIV2K_train_LR_mild/{0:04}x4m.png",
        "DIV2K_train_HR/{0:04}.png",
        "",
        "0001 train x4 super-resolution",
    ),
    "Urban100": ("image_SRF_2/img_{0}_LR.png", "image_SRF_2/img_{0}_HR.png", "", "img_1 - x2 super-resolution"),
    "Rain100L": ("Rain100L/rainy/rain-{0:03}.png", "Rain100L/norain-{0:03}.png", "", "001 - - rain"),
    "Rain100H": (
        "RainTrainH/rain-{0}.png",
        "RainTrainH/norain-{0}.png",
        "RainTrainH/rainstreak-{0}.png",
        "1 train - rain",
    ),
    "Rain200": ("data_test/rain/X2/norain-{0}x2.png", "data_test/norain/norain-{0}.png", "", "norain-1 test - rain"),
    "Rain1400": ("rainy_image/{0}_7.jpg", "ground_truth/{0}.jpg", "", "1 - - rain"),
    "RainDrop": ("test_a/data/{0}_rain.png", "test_a/gt/{0}_clean.png", "", "1 test - rain"),
    "ISTD": ("train/train_A/{0}-1.png", "train/train_C/{0}-1.png", "train/train_B/{0}-1.png", "1-1 train - shadow"),
    "SRD": ("shadow/IMG_{0}.jpg", "shadow_free/IMG_{0}_free.jpg", "shadow_mask/IMG_{0}.jpg", "IMG_1_free - - shadow"),
    "CBSD68": ("noisy25/{0:04}.png", "original_png/{0:04}.png", "", "0001 - - noise"),
    "UIEB": ("raw-890/{0}_img_.png", "reference-890/{0}_img_.png", "", "1_img_ - - -"),
    "a folder for each task": ("input/rain/{0}.png", "gt/rain/{0}.png", "", "1 - - -"),
    "a folder for each level": ("low/{0}_hazy.png", "low/{0}_GT.png", "high/{0}9_GT.png", "1 - - haze"),
    "a mask beside": ("{0}_hazy.png", "{0}_GT.png", "{0}_hazy_mask.png", "1 - - haze"),
    "a second reference": ("input/{0}.png", "gt/{0}.png", "ref/{0}.png", "1 - - -"),
    "real pictures beside": ("hazy/{0}.png", "gt/{0}.png", "real/{0}.png", "1 - - haze"),
    "words for the sides": ("input/left_{0}.png", "target/right_{0}.png", "", "right_1 - - -"),
}


@pytest.mark.parametrize("layout", KNOWN)
def test_known_layouts(tmp_path, layout):
    degraded, target, other, facts = KNOWN[layout]
    pairs, others = spelt(degraded, target), {name for name, _ in spelt(other, "") if name}
    table = read(touch(tmp_path, [*files(pairs), *others]))
    assert named(table) == pairs
    assert {table.name(path) for path in table.unpaired} == others
    first = table.pairs[0]
    *own, kind = facts.split()
    assert [fact or "-" for fact in (first.id, first.split, first.track)] == own
    assert (table.degradation or "-") == kind
    assert any(f"input {one} and target {two}" in table.remarks[0] for one, two in pairs)


@pytest.mark.parametrize(
    ("degraded", "target", "other"),
    [
        ("X/{0}.png", "Y/{0}.png", ""),
        ("it's $X/{0}.png", "Y Y/{0}.jpg", ""),
        ("a{0}_real.png", "a{0}_mean.png", "a{0}_ours.png"),
        ("high_iso/{0}.png", "low_iso/{0}.png", ""),
        ("{0}_noise_high.png", "{0}_noise_low.png", ""),
        ("input/{0}.png", "output/{0}.png", ""),
        ("unet/{0}.png", "gt/{0}.png", "ours/{0}.png"),
        ("trainA/{0}.png", "trainB/{0}.png", ""),
        ("scene{0}/a.png", "scene{0}/b.png", ""),
        ("s{0}/cam1/7.png", "s{0}/cam2/7.png", ""),
        ("X/{0}_a.png", "Y/{0}_b.png", ""),
        ("X/{0}_0.8_0.{1}.png", "Y/{0}.png", ""),
        ("{0}_P_SRGB_01{0}.png", "{0}_Q_SRGB_01{0}.png", ""),
        ("before{0}.png", "after{0}.png", ""),
        ("{0}b.png", "{0}.png", ""),
        ("{0}_1.png", "{0}_2.png", ""),
        ("{0}.jpg", "{0}.png", ""),
        ("input/{0}_GT.png", "target/{0}_hazy.png", ""),
        ("X/DSC0000{0}.ARW", "Y/DSC0000{0}.ARW", ""),
        ("Part1/{0}/3.png", "Part1/Label/{0}.png", ""),
        ("train/hazy/{0}.png", "clear/{0}.png", ""),
    ],
)
def test_where_roles_are_not_told_one_of_the_printed_options_is_right(tmp_path, degraded, target, other):
    pairs = spelt(degraded, target, (3, 4, 5, 6, 17))
    touch(tmp_path, [*files(pairs), *(name for name, _ in spelt(other, "", (3, 4, 5, 6, 17)) if name)])
    assert pairs in [named(read(tmp_path, *patterns)) for patterns in offered(tmp_path)]


def test_the_options_keep_a_declared_split(tmp_path):
    touch(tmp_path, [f"{split}/{side}/{n}.png" for split in ("Train", "Test") for side in "XY" for n in (1, 2, 3)])
    assert offered(tmp_path) == [
        ["{split}/X/{id}.png", "{split}/Y/{id}.png"],
        ["{split}/Y/{id}.png", "{split}/X/{id}.png"],
    ]
    table = read(tmp_path, *offered(tmp_path)[0])
    assert [pair.split for pair in table.pairs] == ["test"] * 3 + ["train"] * 3


def test_pictures_that_no_camera_wrote_are_not_paired_by_content(tmp_path):
    table = read(touch(tmp_path, [f"{n}.png" for n in range(6)]))
    assert (table.kind, table.pairs, len(table.unpaired)) == ("folders", [], 6)
    assert not pairs_by_name(touch(tmp_path / "raw", ["DSC00001.ARW", "DSC00002.ARW"]), load_recipe()).pairs


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        ("input/1.png gt/1.png input/1_1.png gt/1_1.png input/1_2.png", 2),
        ("input/park.png gt/park.png input/park_bench.png", 1),
        ("input/a.png gt/a.png input/sky_low.png gt/sky_high.png", 1),
        ("input/1.png input/01.png gt/01.png", 1),
        ("input/a+.png gt/a+.png input/b+.png gt/b#.png", 1),
        ("s1/gt_1.png s1/blur_1.png s1/blur_2.png s2/gt_2.png", 1),
        ("s1_hazy/1.png s1_gt/1.png s2_hazy/1.png s3_gt/1.png", 1),
        ("input/a/1.png gt/a/1.png input/b/1.png gt/1.png input/1.png", 2),
        ("hazy/1.png hazy/2.png gt/1.png gt/2.png hazy_real/1.png hazy_real/7.png", 2),
        ("train/lq/1.png train/gt/1.png test/lq/1.png", 1),
    ],
)
def test_a_picture_that_lost_its_partner_takes_no_other(tmp_path, names, pairs):
    table = read(touch(tmp_path, names.split()))
    assert (len(table.pairs), len(table.unpaired)) == (pairs, len(names.split()) - 2 * pairs)


def test_the_scales_of_one_picture_are_tracks_of_one_scene(tmp_path):
    names = [f"Canon/Train/{x}/Canon_00{n}_{role}.png" for x in (2, 3) for n in (1, 2) for role in ("HR", f"LR{x}")]
    assert [(pair.id, pair.track, pair.scene) for pair in read(touch(tmp_path, names)).pairs] == [
        (f"Canon_00{n}-x{x}", f"x{x}", f"train/canon/canon_00{n}") for n in (1, 2) for x in (2, 3)
    ]


def test_other_inputs_of_the_same_targets_are_tracks(tmp_path):
    touch(tmp_path / "a", [f"{folder}/{n}.png" for folder in ("blur", "blur_gamma", "sharp") for n in (1, 2)])
    assert [pair.id for pair in read(tmp_path / "a").pairs] == ["1", "1-gamma", "2", "2-gamma"]
    touch(tmp_path / "b", ["HR/1.png", "LR_bicubic/X2/1x2.png", "LR_unknown/X2/1x2.png"])
    assert [pair.track for pair in read(tmp_path / "b").pairs] == ["x2-bicubic", "x2-unknown"]


@pytest.mark.parametrize(
    "folders",
    [
        {"NH-HAZE_train": "train", "NH-HAZE_validation": "val", "NH-HAZE_test": "test"},
        {"Train400": "train", "TestSet": "test", "valid-set": "val"},
        {"training_indoor": "train", "test_outdoor": "test"},
        {"train": "train", "eval": "test"},
        {"train": "train", "dev": "val", "extra": None},
        {"train": "train", "eval": "val", "test": "test"},
        {"test/train_station": "test", "train/test_tube": "train"},
        {"train_station": None, "park": None, "contest": None},
    ],
)
def test_splits_that_folders_declare(tmp_path, folders):
    table = read(touch(tmp_path, [f"{folder}/1_{role}.png" for folder in folders for role in ("rain", "norain")]))
    assert {table.name(pair.input.parent): pair.split for pair in table.pairs} == folders


def test_a_misspelt_split_stops_the_run(tmp_path):
    touch(tmp_path, [f"{folder}/1_{role}.png" for folder in ("train", "tset") for role in ("hazy", "GT")])
    with pytest.raises(TwinshotError, match=r"tset stands beside a split.*rename it `test`"):
        read(tmp_path)
    (tmp_path / "tset").rename(tmp_path / "test")
    assert [pair.split for pair in read(tmp_path).pairs] == ["test", "train"]


@pytest.mark.parametrize(
    "splits",
    [
        {"test_1": "test", "train_1": "train"},
        {"1": None, "val_1": "val"},
        {"test_1": None, "test_2": None},
        {"park": None, "test_tube": None, "train_station": None},
    ],
)
def test_splits_that_the_names_of_files_declare(tmp_path, splits):
    table = read(touch(tmp_path, [f"{role}/{name}.png" for role in ("hazy", "GT") for name in splits]))
    assert {pair.id: pair.split for pair in table.pairs} == splits


def test_a_copy_in_another_format_is_no_rival(tmp_path):
    table = read(touch(tmp_path, ["input/1.png", "gt/1.png", "gt/1.npy"]))
    assert (named(table), list(table.unpaired)) == ({("input/1.png", "gt/1.png")}, [tmp_path / "gt/1.npy"])


def test_neighbouring_shots_are_not_joined_across_scenes(tmp_path):
    names = [f"source/1P0A{n:04}.png" for n in (11, 14, 17)] + [f"target/1P0A{n:04}.png" for n in (13, 16, 19)]
    assert named(read(touch(tmp_path, names))) == set()


def test_splits_that_lists_declare(tmp_path):
    pairs = sorted(spelt("Sony/short/{0:05}_00_0.1s.ARW", "Sony/long/{0:05}_00_10s.ARW"))
    touch(tmp_path, files(pairs))
    for split, own in (("train", pairs[:2]), ("val", pairs[2:3]), ("test", pairs[3:])):
        (tmp_path / f"Sony_{split}_list.txt").write_text("".join(f"./{a} ./{b} ISO200 F8\r\n" for a, b in own))
    table = read(tmp_path)
    assert [pair.split for pair in table.pairs] == ["train", "train", "val", "test"]
    assert len(table.documents) == 3 and "Sony_test_list.txt" in table.remarks[1]


def test_a_table_inside_the_folder_declares_its_splits(tmp_path):
    touch(tmp_path, files(spelt("{0}_hazy.png", "{0}_GT.png", (1, 2))))
    (tmp_path / "pairs.csv").write_text("input,target,split\n2_hazy.png,2_GT.png,test\n")
    assert [pair.split for pair in read(tmp_path).pairs] == [None, "test"]


def test_every_picture_is_in_a_pair_or_is_named(tmp_path):
    pairs = spelt("{0}_hazy.bmp", "{0}_GT.ppm")
    inside = [f"{out}/{name}" for out in ("export", "copy") for name in ("SHA256SUMS", "9_hazy.png", "9_GT.png")]
    touch(tmp_path, [*files(pairs), *inside, "export/export.json", "copy/release.json", "5_GT.gif", "more.h5", "a.png"])
    table = read(tmp_path)
    assert named(table) == pairs
    assert {path.name for path in table.unpaired} == {"5_GT.gif", "a.png"}
    assert "GIF" in table.unpaired[tmp_path / "5_GT.gif"]
    assert all(text in " ".join(table.remarks) for text in ("export is an export", "copy is a release", "more.h5"))


def test_a_lone_picture_stands_in_the_column_of_its_role(tmp_path):
    touch(tmp_path / "set", ["1_hazy.png", "1_GT.png", "2_GT.png", "3_hazy.png"])
    twinshot.find_pairs(tmp_path / "set", tmp_path / "a.csv")
    twinshot.find_pairs(tmp_path / "a.csv", tmp_path / "b.csv")
    for table in ("a.csv", "b.csv"):
        rows = [line.split(",")[1:3] for line in (tmp_path / table).read_text().splitlines()[2:]]
        assert rows == [["", "set/2_GT.png"], ["set/3_hazy.png", ""]]


def test_patterns(tmp_path):
    inputs = [
        f"{split}/lq/{name}_{n}.PNG" for split in ("Train", "val") for name in ("old", "old_park") for n in (1, 2)
    ]
    targets = [f"{split}/hq/{name}.png" for split in ("Train", "val") for name in ("old", "old_park")]
    table = read(touch(tmp_path, [*inputs, *targets, "val/x.png"]), "{split}/lq/{id}_*.png", "{split}/hq/{id}.png")
    assert named(table) == set(zip(inputs, sorted(targets * 2), strict=True))
    assert [pair.split for pair in table.pairs] == ["train"] * 4 + ["val"] * 4
    assert list(table.unpaired) == [tmp_path / "val/x.png"] and "(1) were not used: val/x.png" in table.remarks[-1]


def test_patterns_overrule_the_names_and_give_scenes_and_tracks(tmp_path):
    touch(tmp_path, ["park/1.png", "park/1_gt_X2.png", "park/1_gt_X4.png"])
    table = read(tmp_path, "{scene}/{id}_gt_{track}.png", "{scene}/{id}.*")
    assert [(pair.id, pair.scene, pair.track, pair.target.name) for pair in table.pairs] == [
        ("1-x2", "park", "x2", "1.png"),
        ("1-x4", "park", "x4", "1.png"),
    ]


def test_stars_in_the_same_places_never_cross_folders(tmp_path):
    touch(tmp_path, ["a/X/1.png", "a/Y/1.png", "b/X/2.png", "c/Y/2.png"])
    assert named(read(tmp_path, "*/X/{id}.png", "*/Y/{id}.png")) == {("a/X/1.png", "a/Y/1.png")}


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["X/{id}.png"], "without --target"),
        (["X/*.png", "Y/*.png"], "has no {id}"),
        (["X/{name}.png", "Y/{name}.png"], "has {name}"),
        (["../X/{id}.png", "Y/{id}.png"], "leaves the source"),
        (["**/{id}.png", "Y/{id}.png"], "has **"),
        (["X/{id}.jpg", "Y/{id}.png"], "0 pictures fit the first and 1 the second"),
        (["X/{id}.png", "X/{id}.png"], "fits both"),
        (["{split}/{id}.png", "Y/{id}.png"], "{split} matches X"),
    ],
)
def test_bad_patterns(tmp_path, patterns, message):
    with pytest.raises(TwinshotError, match=re.escape(message)):
        read(touch(tmp_path, ["X/1.png", "Y/1.png"]), *patterns)


def made_up_scheme(rng):
    """Pairs under a naming scheme, and the files that are left after some were lost."""
    told = [("hazy", "GT"), ("rain", "norain"), ("LR", "HR"), ("low", "high"), ("noisy", "clean"), ("input", "target")]
    told += [("blur", "sharp"), ("real", "mean"), ("shadow", "shadow_free"), ("source", "target"), ("lq", "hq")]
    untold = [("X", "Y"), ("B", "A"), ("left", "right"), ("high_iso", "low_iso"), ("cam2", "cam1"), ("with", "sans")]
    in_folder, in_file = (rng.choice(rng.choice([told, told, untold])) for _ in range(2))
    mark = rng.choice("_-.")
    folder = rng.choice(
        ["", "{group}/", "{role}/", "{group}/{role}/", "{role}/{group}/", "{group}_{role}/", "{role}_img/"]
    )
    stems = ["{name}#{word}", "{word}#{name}", "{name}#{word}#srgb"] + ["{name}"] * 3 * ("{role}" in folder)
    template = rng.choice(["", "", "NH-HAZE/", "clean_set/", "Train/"]) + folder + rng.choice(stems).replace("#", mark)
    names = rng.choice(
        [
            [f"{n:02}" for n in range(1, 7)],
            [f"{a}{mark}{b}" for a in (1, 2, 11) for b in (1, 2)],
            ["park", "old_park", "park_bench", "lake", "sky_high", "sky_low", "clear_lake", "train_station"],
            [f"IMG_{n}" for n in rng.sample(range(1000, 1012), 6)],
        ]
    )
    several = ["_1", "_2"] if names[0] == "01" and rng.random() < 0.5 else [""]
    pairs = {
        tuple(
            template.format(group=group, role=in_folder[side], word=in_file[side], name=name) + end + ".png"
            for side, end in enumerate((extra, ""))
        )
        for group in rng.choice([["s1", "s2", "s3"], ["indoor", "outdoor"], ["train", "test"]])
        for name in names
        for extra in several
    }
    loss = rng.choice([0, 0, 0.15])
    return pairs, [name for name in sorted({*files(pairs)}) if rng.random() >= loss]


@pytest.mark.parametrize("seed", range(4))
def test_no_made_up_scheme_gives_a_reversed_or_crossed_pair(tmp_path, seed):
    rng, whole = random.Random(seed), 0
    for number in range(50):
        pairs, kept = made_up_scheme(rng)
        folder, left = touch(tmp_path / str(number), kept), {pair for pair in pairs if {*pair} <= {*kept}}
        try:
            table = read(folder)
        except RolesNotToldError:
            whole += any(named(read(folder, *patterns)) == left for patterns in offered(folder))
            continue
        assert named(table) <= left, kept
        assert {*files(named(table)), *map(table.name, table.unpaired)} == {*kept}
        whole += named(table) == left
    assert whole >= 45


def test_every_profile_is_found_by_its_own_words(tmp_path):
    for name, profile in DEGRADATIONS.items():
        for word in profile.input_words:
            (tmp_path / "t.csv").write_text(f"input,target\n{word}/1.png,gt/1.png\n")
            assert twinshot.find_pairs(tmp_path / "t.csv").degradation == name, word


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "degraded", "target", "splits"),
    [
        ("euvp", 23, "^A/", "^GTr_A/", {None}),
        ("polyu", 100, "_real", "_mean", {None}),
        ("rain100L", 24, "/rain/", "/norain/", {"train", "test"}),
        ("raindrop", 4, "_rain", "_clean", {None}),
        ("set5", 20, "^LR", "^HR", {None}),
        ("sots", 2, "^input", "^target", {None}),
        ("udc-flare", 12, "^LQ", "^HQ", {None}),
    ],
)
def test_published_samples(name, count, degraded, target, splits):
    table = read(DATA / "published" / name)
    assert (len(table.pairs), table.unpaired, {pair.split for pair in table.pairs}) == (count, {}, splits)
    assert all(re.search(degraded, one) and re.search(target, other) for one, other in named(table))
