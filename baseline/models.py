"""Making a model by its name, and storing its weights."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, cast

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import nn

from twinshot.baseline.checkpoints import storable
from twinshot.baseline.comparators.network import PatchNetwork
from twinshot.baseline.comparators.published import PublishedModel, read_checkpoint
from twinshot.baseline.devices import choose_device
from twinshot.baseline.reference.format1 import Format1Model
from twinshot.baseline.registry import (
    CHECKPOINT_SUFFIXES,
    MODELS,
    REFERENCE,
    Factory,
    ModelChoice,
    is_checkpoint,
    name_of,
    split_backbone,
)
from twinshot.baseline.restorer import Restorer
from twinshot.baseline.scores import SCORES
from twinshot.core.errors import TwinshotError
from twinshot.core.files import replacing, to_json
from twinshot.core.formats import check_format
from twinshot.core.recipe import Encoding

# One key holds the format and the header, because safetensors writes several keys in no fixed order.
_KEY, _FORMAT = "twinshot_format", 3


class _Header(msgspec.Struct):
    model: str
    encoding: Encoding | None = None
    bits: Literal[8, 16] | None = None
    scale: Annotated[int, msgspec.Meta(ge=1)] = 1


def create_model(
    choice: ModelChoice, seed: int = 0, device: str | None = None, encoder: Path | None = None
) -> Restorer:
    """A model that is ready to train. PyTorch's own random numbers are left as they were.

    A pretrained encoder comes from the folder `encoder`, or else from its hub.
    """
    place = choose_device(device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = _made(choice)
        model.load_pretrained(encoder)
    return model.to(place).eval()


def _made(choice: ModelChoice) -> Restorer:
    """On the CPU. Nothing is downloaded."""
    name = name_of(choice)
    if isinstance(choice, str | Path) and (isinstance(choice, Path) or is_checkpoint(choice)):
        if not (path := Path(choice)).is_file() or not _is_foreign(path):
            raise TwinshotError(
                f"{path} is missing or damaged, or is not a published checkpoint ({', '.join(CHECKPOINT_SUFFIXES)}). "
                "To go on from twinshot's own weights, give them with --start-from."
            )
        return PublishedModel(read_checkpoint(path), path)
    model, backbone = split_backbone(name)
    if backbone:
        return cast(Callable[[str], Restorer], MODELS[model])(backbone)
    factory = MODELS.get(name) or (_imported(name) if isinstance(choice, str | Path) else choice)
    try:
        made = factory()
    except TypeError as error:
        raise TwinshotError(f"{name} could not be called: {error}. It must take no arguments.") from error
    if not isinstance(made, nn.Module):
        raise TwinshotError(f"{name} returned a {type(made).__name__}. It must return a torch.nn.Module.")
    return made if isinstance(made, Restorer) else PatchNetwork(name, made)


def _imported(name: str) -> Factory:
    module, colon, attribute = name.partition(":")
    if not (colon and attribute and all(part.isidentifier() for part in module.split("."))):
        raise TwinshotError(
            f"There is no model {name!r}. Choose from {', '.join(MODELS)}, or give a checkpoint or module:factory."
        )
    # As `python -m` would, which the `twinshot` script does not.
    sys.path.append(folder := str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        factory = getattr(importlib.import_module(module), attribute, None)
    except (ImportError, SyntaxError) as error:
        raise TwinshotError(
            f"The module of {name} could not be imported: {error}. Install it, or run twinshot in its folder."
        ) from error
    finally:
        sys.path.remove(folder)
    if not callable(factory):
        raise TwinshotError(f"{module} has no function or class {attribute}. Name one that returns a torch.nn.Module.")
    return factory


def save_model(model: Restorer, name: str, path: Path) -> None:
    """Store the weights, with the model's name and the encoding, depth and scale of its training pairs."""
    header = to_json({"model": name, "encoding": model.encoding, "bits": model.bits, "scale": model.scale})
    with replacing(path) as file:
        file.write(safetensors.torch.save(storable(model.state_dict()), {_KEY: f"{_FORMAT} {header}"}))


def load_model(
    path: Path, *, track: str | None = None, choice: ModelChoice | None = None, device: str | None = None
) -> Restorer:
    """From a weights file, a published checkpoint, or the folder of a baseline or a release. Nothing is downloaded.

    A user's model needs its `choice` again.
    """
    path, place = weights_file(path, track), choose_device(device)
    if _is_foreign(path):
        return create_model(path, device=device)
    try:
        with safetensors.safe_open(path, "pt") as file:
            number, _, text = (file.metadata() or {}).get(_KEY, "").partition(" ")
        check_format(path, version := int(number), _FORMAT)
        header = msgspec.json.decode(text, type=_Header) if version >= 3 else _Header(text or REFERENCE)
        weights, name = safetensors.torch.load_file(path), header.model
    except (OSError, ValueError, safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise TwinshotError(
            f"{path} is missing or damaged, or twinshot did not write it. "
            "Give a release, a folder from `baseline train`, or the weights in one."
        ) from error
    with torch.random.fork_rng(devices=[]):
        if is_checkpoint(name):
            model: Restorer = PublishedModel({key.partition(".")[2]: part for key, part in weights.items()}, path)
        elif choice is None and split_backbone(name)[0] not in MODELS:
            # A file from elsewhere must not decide what code is run.
            raise TwinshotError(
                f"{path} holds weights for {name!r}. If you trust that code, name it again with --model."
            )
        else:
            model = _made(Format1Model if version == 1 else choice or name)
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise TwinshotError(
            f"{path} does not fit the model {name_of(choice or name)}. "
            "Give the model as it was when these weights were trained."
        ) from error
    model.encoding, model.bits, model.scale = header.encoding, header.bits, header.scale
    return model.to(place).eval()


def _is_foreign(path: Path) -> bool:
    """Whether it is a checkpoint that twinshot did not write."""
    if path.suffix.lower() != ".safetensors":
        return is_checkpoint(path) and path.is_file()
    try:
        with safetensors.safe_open(path, "pt") as file:
            return _KEY not in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return False


class _Track(msgspec.Struct):
    track: str
    weights: str | None


class _Listing(msgspec.Struct):
    tracks: list[_Track]


def weights_file(path: Path, track: str | None) -> Path:
    """A track's weights in the folder of a baseline or a release. A file is returned as it is."""
    if not path.is_dir():
        return path
    folder = path / "baseline" if (path / "baseline").is_dir() else path
    files = {file.stem: file for file in sorted(folder.glob("*.safetensors"))}
    with contextlib.suppress(OSError, msgspec.DecodeError):
        listed = msgspec.json.decode((folder / SCORES).read_bytes(), type=_Listing).tracks
        files = {entry.track: folder / Path(entry.weights).name for entry in listed if entry.weights}
    if not files:
        raise TwinshotError(
            f"{path} holds no weights. Give a release with a baseline, or run `twinshot baseline train`."
        )
    if len(files) == 1 and (track is None or "" in files):
        return files.popitem()[1]
    if track not in files:
        raise TwinshotError(
            f"{path} holds weights for the tracks {', '.join(map(repr, files))}. Name the track, or its file."
        )
    return files[track]
