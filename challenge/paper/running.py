"""Training the paper's models and restoring pictures with them. Finished work is not done again."""

import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from llvmlite.binding import get_host_cpu_name

from twinshot.baseline.comparators.backbone import Backbone
from twinshot.baseline.models import create_model, load_model, save_model
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.pretrained import HUB_NAME, Encoder, weights_in
from twinshot.baseline.registry import MODELS, ModelChoice, is_checkpoint, name_of, title_of
from twinshot.baseline.restorer import Budget, Restorer
from twinshot.baseline.training import train
from twinshot.challenge.pairs import ScoredPair, TargetSet, scale_of
from twinshot.challenge.paper.folder import PaperFolder
from twinshot.challenge.results import convert
from twinshot.core.errors import TwinshotError
from twinshot.core.files import natural_key, sha256_if_readable
from twinshot.core.memo import recall, remember
from twinshot.core.png import write_png
from twinshot.core.progress import Runner
from twinshot.core.recipe import Encoding
from twinshot.core.versions import key_of
from twinshot.dataset.release.release import Release, StoredFile
from twinshot.dataset.training.restoring import restore_picture


@dataclass(frozen=True)
class Training:
    """How one model was trained on one track."""

    steps: int
    pairs: int
    """The number that it learned from."""
    parameters: int
    weights: str
    """The file, within the paper's folder."""
    encoder: str
    """The pretrained encoder that it began with, if any."""
    is_published: bool
    """Whether it is a checkpoint that was trained elsewhere."""


@dataclass(frozen=True)
class Timing:
    """How long one model takes to restore a picture."""

    seconds: dict[str, float]
    """The mean, by track."""
    hardware: str


@dataclass(frozen=True)
class Task:
    """The pictures that every method must restore, and the form of its results."""

    release: Release
    known: TargetSet
    files: Mapping[str, str]
    """By id, the name of each result."""
    bits: int
    encoding: Encoding

    @property
    def pairs(self) -> list[ScoredPair]:
        """In the release's order."""
        return [pair for pair in self.known.pairs if pair.id in self.files]

    @property
    def key(self) -> str:
        """Changes if the results must."""
        inputs = [pair.stored["input"].sha256 for pair in self.release.pairs if pair.id in self.files]
        return key_of(inputs, self.files, self.bits, self.encoding)


def label_of(model: ModelChoice) -> str:
    """A model's name in a table."""
    title = re.sub(r"^(The|An?) ", "", title_of(name_of(model)))
    return title[0].upper() + title[1:]


def write_unprocessed(task: Task, name: str, folder: PaperFolder, runner: Runner) -> None:
    """Put the inputs into results/`name`. For super-resolution they are enlarged bicubically."""
    memo = folder.work / f"results-{name}.json"
    if recall(memo, task.key, bool) and folder.is_intact(f"results/{name}"):
        return
    memo.unlink(missing_ok=True)
    with folder.writing(f"results/{name}") as staging:

        def write(pair: ScoredPair) -> None:
            pixels = convert(task.known.read_input(pair), task.known.encoding, task.bits, task.encoding)
            write_png(staging / "results" / name / task.files[pair.id], pixels)

        list(runner.map("Copying the inputs", write, task.pairs))
    remember(memo, task.key, True)


@dataclass(frozen=True)
class ModelRun:
    """One model, which is trained on each track in turn."""

    model: ModelChoice
    name: str
    """For its files."""
    budget: Budget
    seed: int
    device: str | None
    encoder: Path | None
    folder: PaperFolder
    runner: Runner

    def train(self, task: Task, track: str, suffix: str) -> Training:
        """Write models/NAME`suffix`.safetensors. An interrupted training goes on from its last checkpoint."""
        pairs = [pair for pair in task.release.pairs if (pair.split, pair.track) == ("train", track)]
        if not pairs:
            what = f"The track {track} of {task.release.folder}" if track else f"{task.release.folder}"
            raise TwinshotError(f"{what} has no training pair. Give only --results, or choose another --track.")
        pairs.sort(key=lambda pair: natural_key(pair.id))
        files = [pair.stored[role] for pair in pairs for role in ("input", "target")]
        model = create_model(self.model, self.seed, self.device, self.encoder)
        weights = f"models/{self.name}{suffix}.safetensors"
        encoder = self.encoder and sha256_if_readable(weights_in(self.encoder))
        key = key_of(self._identity(), encoder, self.budget, self.seed, [file.sha256 for file in files])
        memo, checkpoints = (self.folder.work / Path(weights).with_suffix(end) for end in (".json", ".checkpoints"))
        if (trained := recall(memo, key, Training)) and self.folder.is_intact(weights):
            return trained
        self.folder.require_unedited(weights, [weights])
        memo.unlink(missing_ok=True)
        list(self.runner.map("Checking the training pairs", _check, files))
        stage = f"Training {label_of(self.model)}" + (f" on {track}" if track else "")
        report = partial(_report_percent, self.runner, stage)
        model.encoding, model.bits = task.release.encoding, task.release.recipe.image.bits
        model.scale = scale_of(next(pair for pair in task.pairs if pair.track == track))
        checkpoint = None if (is_published := is_checkpoint(self.model)) else checkpoints / key
        state = train(model, TrainingSet(pairs, self.seed, self.runner), self.budget, checkpoint, report)
        with self.folder.writing(weights) as staging:
            save_model(model, name_of(self.model), staging / weights)
        facts = Training(state.steps, len(state.seen), model.weight_count, weights, _encoder_of(model), is_published)
        trained = remember(memo, key, facts)
        shutil.rmtree(checkpoints, ignore_errors=True)
        return trained

    def restore(self, task: Task, trainings: Mapping[str, Training]) -> Timing:
        """Write results/NAME, with the weights of each track in `trainings`."""
        files = {track: self.folder.out / training.weights for track, training in trainings.items()}
        key = key_of(task.key, self._identity(), self.device, list(map(sha256_if_readable, files.values())))
        memo, part = self.folder.work / f"results-{self.name}.json", f"results/{self.name}"
        if (timing := recall(memo, key, Timing)) and self.folder.is_intact(part):
            return timing
        memo.unlink(missing_ok=True)
        seconds = {}
        with self.folder.writing(part) as staging:
            for track, weights in files.items():
                model = load_model(weights, choice=self.model, device=self.device)
                pairs = [pair for pair in task.pairs if pair.track == track]
                seconds[track] = self._timed(model, task, pairs, staging / part)
        return remember(memo, key, Timing(seconds, _hardware(model.device)))

    def _timed(self, model: Restorer, task: Task, pairs: Sequence[ScoredPair], out: Path) -> float:
        """One picture at a time, and without reading or writing it."""
        stage, encoding, times = f"Restoring with {label_of(self.model)}", task.known.encoding, []
        # The first call also prepares kernels, so it is not timed.
        restore_picture(model, task.known.read_input(pairs[0], enlarged=False), encoding)
        for done, pair in enumerate(pairs, 1):
            degraded, began = task.known.read_input(pair, enlarged=False), time.perf_counter()
            restored = restore_picture(model, degraded, encoding).pixels
            times.append(time.perf_counter() - began)
            write_png(out / task.files[pair.id], convert(restored, encoding, task.bits, task.encoding))
            self.runner.progress(stage, done, len(pairs))
        return fmean(times)

    def _identity(self) -> tuple[str, str]:
        """With the checksum of a user's code or file, so that an edited model is trained again."""
        name = name_of(self.model)
        source = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None) or str(self.model)
        return name, "" if name in MODELS else sha256_if_readable(Path(source))


def _encoder_of(model: Restorer) -> str:
    for part in model.modules():
        if isinstance(part, Backbone):
            return ".".join(filter(None, map(part.layers.pretrained_cfg.get, ("architecture", "tag"))))
        if isinstance(part, Encoder):
            return HUB_NAME
    return ""


def _check(file: StoredFile) -> None:
    file.read()


def _report_percent(runner: Runner, stage: str, percent: int) -> None:
    runner.progress(stage, percent, 100)


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"one {torch.cuda.get_device_name(device)}"
    threads = torch.get_num_threads()
    cpu = f"{threads} thread{'s' * (threads > 1)} of a CPU ({get_host_cpu_name()})"
    return cpu if device.type == "cpu" else f"the device {device}"
