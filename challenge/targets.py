"""Reading the targets that a user names: a release, an export, a folder, a table, a MATLAB file or one picture."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from twinshot.challenge.matching import Hints, is_result, role_of
from twinshot.challenge.pairs import Scope, ScoredPair, TargetSet
from twinshot.challenge.submission import files_below
from twinshot.core.captures import TABLE
from twinshot.core.depth import require_known_depth
from twinshot.core.errors import TwinshotError, some_of
from twinshot.core.files import natural_key, relative_name, sha256_if_readable
from twinshot.core.naming import SPLITS, Split, strip_role
from twinshot.core.outputs import CHECKSUMS, DESCRIPTION
from twinshot.core.pairs import PairTable
from twinshot.core.progress import Runner
from twinshot.core.recipe import load_recipe
from twinshot.core.stacks import is_frame, is_stack, open_stack
from twinshot.core.tables import read_rows
from twinshot.dataset.declared import declared_encoding
from twinshot.dataset.exports.plan import portable_names
from twinshot.dataset.release.contents import EXPORT_INDEX, read_checksums
from twinshot.dataset.release.export_index import read_export_index, require_picture_files
from twinshot.dataset.release.numbering import check_track, looks_like
from twinshot.dataset.release.release import Release, read_release
from twinshot.dataset.sources.discovery import read_source
from twinshot.dataset.sources.folder import RolesNotToldError, pairs_by_name


def read_targets(path: Path, scope: Scope) -> TargetSet:
    """The pairs at `path` that lie within `scope`."""
    if not path.exists():
        raise TwinshotError(f"{path} does not exist. Give a release, a folder of targets, a table or a .mat file.")
    if scope.encoding not in (None, "srgb", "linear") or scope.source_bits not in (None, *range(8, 17)):
        raise TwinshotError("The encoding must be srgb or linear, and the source bits from 8 to 16.")
    release, split = (None, None) if scope.patterns else _release_around(path)
    if split and scope.split not in (None, split):
        raise TwinshotError(f"{path} is the {split} split, and --split is {scope.split}. Leave one of them out.")
    scope = replace(scope, split=split or scope.split)
    table, doubt = None, None
    try:
        table, pairs = (None, _in_release(release)) if release else _outside_release(path, scope)
    except RolesNotToldError as error:
        # They may all be targets, such as left and right views. The results will tell.
        pairs, doubt = _targets_alone(path, _likely_targets(_pictures_in(path))), str(error)
        if scope.split or scope.track:
            raise

    check_track(scope.track, (pair.track for pair in pairs), path)
    within = [pair for pair in pairs if scope.split in (None, pair.split)]
    own = [pair for pair in within if scope.track in (None, pair.track)]
    if not own:
        what = " ".join(filter(None, [scope.track, scope.split, "target"]))
        raise TwinshotError(f"{path} holds no {what}. Give the release itself, or the folder of one split's targets.")
    scored, first = {pair.id for pair in own}, _file_of(own[0].target)
    published = release.folder if release else _published_in(first.resolve().parent)
    stated = release or (published and (read_export_index(published) or read_release(published)))
    declared = stated.encoding if stated else (table and table.encoding) or declared_encoding(first)
    is_simulated = table is not None and (table.simulated or any(pair.simulated for pair in table.pairs))
    return TargetSet(
        path,
        own,
        scope,
        declared or scope.encoding or "srgb",
        stated.simulated if stated else is_simulated,
        release,
        source_bits=_source_bits(scope, table, first, is_published=published is not None),
        is_published=published is not None,
        is_folder=table is not None and table.kind == "folders",
        doubt=doubt,
        beyond=[pair for pair in (within if release else pairs) if pair.id not in scored],
    )


def check_files(known: TargetSet, pairs: Sequence[ScoredPair], runner: Runner, *, inputs: bool) -> None:
    """Raise `TwinshotError` unless the targets and masks of `pairs`, and perhaps their `inputs`, can be trusted.

    Files of a release or an export must have their checksums. Others must leave no doubt about their depth.
    """
    if known.source_bits is None:
        require_known_depth([pair.target for pair in known.pairs], "--source-bits")
    used = (file for pair in pairs for file in (pair.target, *pair.masks.values(), *([pair.input] * inputs)) if file)
    files = list(used)
    if known.release:
        files += known.release.documents
    else:
        files.append(known.path / TABLE if (known.path / TABLE).is_file() else known.path)

    published_in, checksums_of = cache(_published_in), cache(read_checksums)
    expected: dict[Path, tuple[Path, str | None]] = {}
    for file in (file for file in map(_file_of, files) if not file.is_dir()):
        # A link, as git-annex makes them, keeps the name under which its file was released.
        file = file if known.release else file.parent.resolve() / file.name
        if folder := known.release.folder.resolve() if known.release else published_in(file.parent):
            digest = checksums_of(folder).get(relative_name(file, folder))
            expected |= {file: (folder, digest)} if digest or known.release else {}
    found = runner.map("Checking the targets", sha256_if_readable, list(expected))
    if changed := [file for file, digest in zip(expected, found, strict=True) if digest != expected[file][1]]:
        folder = expected[changed[0]][0]
        names = some_of([relative_name(file, folder) for file in changed])
        raise TwinshotError(
            f"{folder} has changed since it was made: the checksum of {names} is not the one in {CHECKSUMS}. "
            "Restore what has changed from a copy; `twinshot verify` lists it all."
        )


def _source_bits(scope: Scope, table: PairTable | None, first: Path, *, is_published: bool) -> int | None:
    """How many bits the 16-bit targets use, if that is known. What twinshot has written uses all."""
    if is_published or declared_encoding(first):
        return 16
    return scope.source_bits or (table.recipe.source.bits if table and table.recipe else None)


def _file_of(picture: Path) -> Path:
    return picture.parent if is_frame(picture) else picture


def _published_in(folder: Path) -> Path | None:
    """The release or export that a folder lies in."""
    sealed = (place for place in (folder, *folder.parents) if (place / CHECKSUMS).is_file())
    return next((place for place in sealed if (place / DESCRIPTION).exists() or (place / EXPORT_INDEX).exists()), None)


def _release_around(path: Path) -> tuple[Release | None, Split | None]:
    place = path.resolve()
    if (place / DESCRIPTION).is_file():
        return read_release(path), None
    for split in SPLITS:
        for inside in ((split,), (split, "target"), ("manifests", f"{split}.csv")):
            if place.parts[-len(inside) :] == inside and (place.parents[len(inside) - 1] / DESCRIPTION).is_file():
                return read_release(place.parents[len(inside) - 1]), split
    return None, None


def _in_release(release: Release) -> list[ScoredPair]:
    keys, numbers = portable_names(pair.id for pair in release.pairs), {pair.number for pair in release.pairs}
    scored = []
    for pair in sorted(release.pairs, key=lambda pair: (SPLITS.index(pair.split), natural_key(pair.id))):
        originals = (pair.cells.get(f"{role}_source", "") for role in ("input", "target"))
        hints, names = _hints(*originals, labels=(pair.split, pair.track)), [pair.id, keys[pair.id]]
        hints = replace(hints, names=tuple(name for name in hints.names if not looks_like(name, numbers)))
        # A later version may add an id that entrants know as another pair's number. The number wins.
        if pair.id != pair.number and looks_like(pair.id, numbers):
            hints, names = replace(hints, names=(*hints.names, pair.id)), [f"{pair.id}-{pair.split}"]
        scored.append(
            ScoredPair(
                pair.id,
                pair.target,
                pair.scene,
                tuple(dict.fromkeys(filter(None, [*names, pair.number]))),
                pair.input,
                pair.track,
                pair.split,
                pair.number,
                pair.is_offered,
                hints,
                {kind: file.path for kind, file in pair.masks.items()},
            )
        )
    return scored


def _outside_release(path: Path, scope: Scope) -> tuple[PairTable | None, list[ScoredPair]]:
    if index := read_export_index(folder := path if path.is_dir() else path.parent):
        require_picture_files(folder, index)
    if scope.patterns and not path.is_dir():
        raise TwinshotError(f"{path} is not a folder. Leave out --input and --target, or give the folder of pairs.")
    if path.is_dir() and (scope.patterns or not (path / TABLE).is_file()):
        return _in_folder(path, scope)
    if is_stack(path):
        return None, [ScoredPair(frame.name, frame, frame.name, (frame.name,)) for frame in open_stack(path).frames]
    if is_result(path.name) and not path.is_dir():
        return None, _targets_alone(path.parent, [path.name])
    table = read_source(file := path / TABLE if path.is_dir() else path, load_recipe(), Runner())
    rows = (
        []
        if table.kind == "merged"
        else read_rows(file, {"input", "target"}.issubset, "the columns `input` and `target`")
    )
    cells = {row.get("id"): row for _, row in rows}
    return table, [_as_exported(pair, cells.get(pair.id, {}), file.parent) for pair in _in_table(table)]


def _as_exported(pair: ScoredPair, row: Mapping[str, str], folder: Path) -> ScoredPair:
    """With the number and the redaction mask that an export's table gives it."""
    number, mask = row.get("number", ""), row.get("redaction_mask")
    names = (*pair.names, number) if number and number not in pair.names else pair.names
    return replace(pair, number=number, names=names, masks={"redaction": folder / mask} if mask else {})


def _in_table(table: PairTable) -> list[ScoredPair]:
    first_with: dict[Path, str] = {}
    return [
        ScoredPair(
            pair.id,
            pair.target,
            pair.scene or first_with.setdefault(pair.target, pair.id),
            (pair.id,) if is_frame(pair.input) else (pair.id, pair.input.stem),
            pair.input,
            pair.track,
            pair.split,
            hints=_hints(table.name(pair.input), table.name(pair.target), labels=(pair.split, pair.track)),
        )
        for pair in table.pairs
    ]


def _hints(*originals: str, labels: Iterable[str | None]) -> Hints:
    """From the paths of a pair's input and target within their source, and its split and track."""
    paths = [PurePosixPath(name) for name in reversed(originals) if name]
    return Hints(
        tuple(path.stem for path in paths if not is_stack(Path(path.parent))),
        (*filter(None, labels), *(folder for path in paths for folder in path.parent.parts)),
    )


def _in_folder(folder: Path, scope: Scope) -> tuple[PairTable | None, list[ScoredPair]]:
    """Its pairs, or if it has too few of those, its pictures as targets alone. Raises `RolesNotToldError`."""
    if not (pictures := _pictures_in(folder)) and not any(map(is_stack, folder.iterdir())):
        return None, []
    patterns = dict(zip(("source.input", "source.target"), scope.patterns or (), strict=False))
    table = pairs_by_name(folder, load_recipe(changes=patterns))
    paired = {file for pair in table.pairs for file in pair.files}
    if not scope.patterns and (not table.pairs or 2 * len(paired) < len(pictures)):
        return None, _targets_alone(folder, _likely_targets(pictures))
    # A target whose input is missing can still be scored, unless it is unknown which split or track it is in.
    pairs, lone = _in_table(table), [table.name(path) for path, role in table.lone_roles.items() if role == "target"]
    taken, is_divided = {pair.id for pair in pairs}, any(pair.split or pair.track for pair in pairs)
    return table, pairs + [
        pair for pair in _targets_alone(table.root, [] if is_divided else lone) if pair.id not in taken
    ]


def _pictures_in(folder: Path) -> list[str]:
    return [name for name in files_below(folder) if is_result(name)]


def _likely_targets(pictures: Sequence[str]) -> list[str]:
    """Those named as targets. Where few are, those not named as inputs; where that leaves nearly all or none, all."""
    roles = {name: role_of(name) for name in pictures}
    if len(named := [name for name in pictures if roles[name] == "target"]) >= 0.25 * len(pictures):
        return named
    others = [name for name in pictures if roles[name] != "input"]
    return others if 0 < len(others) <= 0.75 * len(pictures) else list(pictures)


def _targets_alone(folder: Path, names: Sequence[str]) -> list[ScoredPair]:
    """Each is called by its stem, without its role if that is unique, or with its folders where stems repeat."""
    paths = [PurePosixPath(name) for name in sorted(names, key=natural_key)]
    stems, shorts = Counter(path.stem for path in paths), Counter(strip_role(path.stem)[0] for path in paths)
    pairs: dict[str, ScoredPair] = {}
    for path in paths:
        short = strip_role(path.stem)[0]
        name = short if short and shorts[short] == 1 else path.stem
        name = name if stems[path.stem] == 1 else "-".join([*path.parent.parts, name])
        if name in pairs:
            raise TwinshotError(f"{pairs[name].target} and {folder / path} have one name. Remove or rename one.")
        pairs[name] = ScoredPair(name, folder / path, name, (name, path.stem), hints=Hints((), path.parent.parts))
    return list(pairs.values())
