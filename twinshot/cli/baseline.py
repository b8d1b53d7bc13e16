"""The baseline's commands."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import twinshot
from twinshot.baseline.registry import MODELS, REFERENCE
from twinshot.cli.batch import Outcome, for_each_file, out_option, plan_outputs
from twinshot.cli.options import PATH, json_option, pattern_options, recipe_choice_options, workers_option
from twinshot.cli.output import counted, say, say_json, shown_progress

if TYPE_CHECKING:
    from twinshot.baseline.scores import Scores

device_option = click.option("--device", metavar="NAME", help="cpu, cuda, cuda:N or mps. [default: the best present]")


@click.group()
def baseline() -> None:
    """Train a restoration model, or restore pictures with one."""


@baseline.command()
@click.argument("source", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--model",
    default=REFERENCE,
    metavar="NAME",
    help=f"{', '.join(MODELS)}; trident/BACKBONE or ktdn/BACKBONE; MODULE:FACTORY; or the file of a published "
    f"checkpoint, which is only scored. [default: {REFERENCE}]",
)
@click.option(
    "--steps", type=click.IntRange(1), metavar="N", help="Train each track for N steps. [default: the recipe's]"
)
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), metavar="N", help="Train each track for this long instead."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The seed of the training. [default: the recipe's]")
@click.option("--start-from", type=PATH, metavar="WEIGHTS", help="Begin with these weights of the same model.")
@click.option("--encoder", type=PATH, metavar="FOLDER", help="The model's pretrained encoder, instead of its hub.")
@click.option(
    "--extra",
    type=PATH,
    multiple=True,
    metavar="SOURCE",
    help="Train on this source too, without its pairs that show a held-out scene. Can be repeated.",
)
@device_option
@recipe_choice_options
@pattern_options
@workers_option
@json_option
def train(source: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Train on SOURCE as it is, and write weights, scores.json and report.html to OUT.

    No pair is registered or left out. If interrupted, the same command goes on from its last checkpoint. The
    exit status is 1 unless the verdict is "passed".
    """
    if options["steps"] and options["seconds"]:
        raise click.UsageError("Give --steps or --seconds, and not both.")
    with shown_progress() as progress:
        scores = twinshot.train_baseline(source, out, progress=progress, **options)
    if as_json:
        say_json(scores.to_json())
    else:
        _say_scores(scores)
        say(f"Report: {out / 'report.html'}")
    raise SystemExit(int(scores.verdict != "passed"))


def _say_scores(scores: Scores) -> None:
    say(f"{scores.title}{', on simulated data' if scores.simulated else ''}.")
    if scores.encoding == "linear":
        say("The scores are of linear values.")
    for track in scores.tracks:
        if not track.means:
            continue
        learned = f"{counted(track.steps, 'step')} on {counted(track.trained_on, 'pair')}"
        learned = learned if track.trained_on else "Not trained on these pairs"
        say(f"Track {track.track}, {learned}:" if track.track else f"{learned}:")
        say(f"  {'PSNR / SSIM':<12}" + "".join(f"{split:>17}" for split in track.means))
        for method in track.means["val"]:
            cells = (f"{means[method].psnr:.2f} / {means[method].ssim:.3f}" for means in track.means.values())
            say(f"  {method:<12}" + "".join(f"{cell:>17}" for cell in cells))
    for sentence in (*scores.reasons, *scores.remarks):
        say(sentence)
    say(f"Verdict: {scores.verdict}")


@baseline.command()
@click.argument("weights", metavar="BASELINE", type=PATH)
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@out_option
@click.option("--track", metavar="NAME", help="The track whose weights to use, if there are several.")
@click.option("--model", metavar="MODULE:FACTORY", help="For the weights of a model of your own.")
@click.option(
    "--encoding",
    type=click.Choice(["srgb", "linear"]),
    help="What the pictures hold. [default: what their release, export or capture says, or else as in the training]",
)
@click.option(
    "--source-bits", type=click.IntRange(8, 16), metavar="N", help="The bits that 16-bit files use, if fewer."
)
@device_option
def restore(
    weights: Path, images: tuple[Path, ...], out: Path, encoding: Any, source_bits: int | None, **options: Any
) -> None:
    """Restore pictures, or folders of them, with BASELINE: a release, a folder from `baseline train`, or weights.

    BASELINE can also be a published checkpoint that spandrel knows. Each result has its picture's depth and encoding.
    """
    from twinshot.dataset.training.restoring import open_baseline, restore_picture

    outputs = plan_outputs("baseline restore", images, out)
    model = open_baseline(weights, **options)
    # One picture already keeps every core busy, and several would multiply the memory.
    turn = threading.Lock()

    def one(image: Path) -> Outcome:
        with turn:
            restored = restore_picture(model, image, encoding, source_bits)
            outputs[image].write(restored.pixels)
        return {}, f"{outputs[image].path}{', read and written as linear' if restored.encoding == 'linear' else ''}"

    for_each_file(list(outputs), one, as_json=False)


COMMANDS = (baseline,)
