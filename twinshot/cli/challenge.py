"""Commands for running a challenge."""

import functools
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.options import PATH, json_option, server_options, workers_option
from twinshot.cli.output import counted, say, say_json, shown_progress
from twinshot.core.ssim_presets import SSIM_PRESETS

Command = Callable[..., None]

ssim_option = click.option(
    "--ssim",
    type=click.Choice(list(SSIM_PRESETS)),
    default="wang",
    show_default=True,
    help="The variant of SSIM to score by.",
)
_baseline_option = click.option(
    "--no-baseline", "baseline", flag_value=False, default=True, help="Leave out the release's baseline."
)


def bits_option(meaning: str) -> Callable[[Command], Command]:
    """--bits, 8 or 16, with `meaning` as its help."""
    return click.option("--bits", type=click.Choice([8, 16]), help=meaning)


def _scope_options(command: Command) -> Command:
    options = (
        click.option(
            "--split", type=click.Choice(["train", "val", "test"]), help="[default: the one that the results name]"
        ),
        click.option("--track", metavar="NAME", help="[default: those that the results name]"),
        click.option("--all-inputs", is_flag=True, help="The export was made with --all-inputs."),
        click.option("--input", metavar="PATTERN", help="The inputs in a folder of pairs, such as 'lq/{id}_*.png'."),
        click.option("--target", metavar="PATTERN", help="The targets in a folder of pairs, such as 'gt/{id}.png'."),
        click.option(
            "--encoding",
            type=click.Choice(["srgb", "linear"]),
            help="Of the results, and of targets that declare none. [default: the export's, or srgb]",
        ),
        click.option(
            "--source-bits", type=click.IntRange(8, 16), metavar="N", help="The bits that 16-bit files use, such as 12."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def measure_options(command: Command) -> Command:
    """Turn the options on how to score into one `measures` argument."""

    @click.option(
        "--metric",
        "metrics",
        multiple=True,
        metavar="NAME",
        help="Beside PSNR and SSIM: psnr_y, ciede2000, lpips or niqe. May be repeated.",
    )
    @ssim_option
    @click.option("--border", type=click.IntRange(0), default=0, metavar="PX", help="Leave out this much at each edge.")
    @click.option(
        "--mask",
        "masks",
        multiple=True,
        metavar="KIND_OR_DIR",
        help="Leave out a release's chart or motion masks, or what is white in a folder of masks; or none.",
    )
    @bits_option("Compare in this depth. [default: the export's, or the deeper picture's]")
    @click.option(
        "--lpips-net", type=click.Choice(["alex", "vgg"]), default="alex", show_default=True, help="LPIPS's backbone."
    )
    @click.option(
        "--lpips-weights", type=PATH, metavar="FILE", help="The backbone's weights, in place of their download."
    )
    @click.option(
        "--niqe-model", type=PATH, metavar="FILE_OR_RELEASE", help="The published model, or a release to fit one to."
    )
    @functools.wraps(command)
    def with_measures(**arguments: Any) -> None:
        arguments["metrics"] = [name.strip().lower() for names in arguments["metrics"] for name in names.split(",")]
        measures = twinshot.Measures(**{name: arguments.pop(name) for name in twinshot.Measures.__annotations__})
        command(measures=measures, **arguments)

    return with_measures


@click.command()
@click.argument("results", type=PATH)
@click.argument("targets", type=PATH)
@measure_options
@click.option("--ma", type=PATH, metavar="TABLE", help="Ma scores (columns image and ma), for the perceptual index.")
@_scope_options
@workers_option
@json_option
def score(results: Path, targets: Path, as_json: bool, **options: Any) -> None:
    """Score restored pictures against their targets.

    RESULTS is a folder, a zip file or a .mat file. TARGETS is a release or one of its splits, a folder, a CSV table or
    a .mat file. A missing, extra or wrongly sized picture means no score, and exit status 1.
    """
    from twinshot.challenge.measuring import METRICS

    with shown_progress() as progress:
        scores = twinshot.score(results, targets, progress=progress, **options)
    if as_json:
        say_json(scores.to_json())
        return
    rows = [(image.id, image.values) for image in scores.images]
    rows += [*((f"Mean of {track}", means) for track, means in scores.tracks.items()), ("Mean", scores.mean)]
    header = ["", *(METRICS[name].title for name in scores.metrics)]
    _say_table(
        [
            header,
            *(
                [label, *(_figure(values[name], METRICS[name].digits) for name in scores.metrics)]
                for label, values in rows
            ),
        ]
    )
    splits = f" of {' and '.join(scores.splits)}" if scores.splits else ""
    simulated = ", simulated" if scores.simulated else ""
    say(f"{counted(len(scores.images), 'picture')}{splits}{simulated}, {_compared_as(scores.bits, scores.encoding)}.")
    for name, definition in scores.metrics.items():
        say(f"{METRICS[name].title}, {definition}.")
    if left_out := [
        *([f"a border of {scores.border} px"] if scores.border else []),
        *(f"the masks of {name}" for name in scores.masks),
    ]:
        say(f"Left out: {', '.join(left_out)}.")
    if (readme := scores.readme) and readme.runtime_s is not None:
        say(f"Stated: {readme.runtime_s:g} s per {readme.runtime_per}, on {readme.device or 'an unnamed device'}.")
    for reason in sorted({reason for image in scores.images for reason in image.undefined.values()}):
        say(f"Undefined: {reason}.")
    for remark in scores.remarks:
        say(remark)


@click.command()
@click.argument("submissions", type=PATH)
@click.argument("targets", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--rank-by",
    default="psnr,ssim",
    show_default=True,
    metavar="RULE",
    help="Metrics, or study. After a comma comes what breaks ties; a plus takes the mean of the ranks.",
)
@click.option("--unranked", multiple=True, metavar="NAME", help="Show this entry without a place. May be repeated.")
@click.option("--study", type=PATH, metavar="DIR", help="Add the scores of this viewer study.")
@click.option(
    "--pictures",
    type=click.IntRange(0),
    metavar="N",
    help="Show the entries' pictures for so many pairs. [default: all, up to about 400 MB]",
)
@click.option("--with-targets", is_flag=True, help="Show the hidden targets among the pictures. Do not publish these.")
@_baseline_option
@measure_options
@_scope_options
@workers_option
@json_option
def leaderboard(submissions: Path, targets: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Rank submissions, and write the table to OUT as HTML, CSV and LaTeX, with a page of pictures.

    SUBMISSIONS is a folder with a zip file or subfolder for each entry, or a CSV table of them. The exit status is 1
    if an entry could not be scored.
    """
    from twinshot.challenge.board.pages import PAGE
    from twinshot.challenge.board.ranking import method_for
    from twinshot.challenge.board.significance import METHODS
    from twinshot.challenge.matching import describe_problems

    with shown_progress() as progress:
        board = twinshot.leaderboard(submissions, targets, out, progress=progress, **options)
    if as_json:
        say_json(board)
    else:
        lines = [["", "Place", "Could be", *(column.title for column in board.columns.values())]]
        for row in board.rows:
            lines.append(
                [
                    row.name,
                    str(row.place or ""),
                    row.could_be,
                    *(_figure(row.values[name], column.digits) for name, column in board.columns.items()),
                ]
            )
        _say_table(lines)
        say(
            f"{board.title}{' (simulated)' if board.simulated else ''}, ranked by {board.rule}. "
            f"SSIM is {board.ssim_preset}; {_compared_as(board.bits, board.encoding)}. "
            f"Places are tested by {METHODS[method_for(board.deciding)]}."
        )
        for row in board.rows:
            if row.note:
                say(f"{row.name} {row.note}.")
        for remark in (*(f"{row.name} is {flag}." for row in board.rows for flag in row.flags), *board.remarks):
            say(remark)
        for name, problems in board.rejected.items():
            say(describe_problems(name, problems))
        for remark in board.private_remarks:
            say(remark)
        say(f"Leaderboard: {out / PAGE}")
    raise SystemExit(int(bool(board.rejected)))


@click.command()
@click.argument("submissions", type=PATH)
@click.argument("targets", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--mode",
    type=click.Choice(["rating", "choice"]),
    default="rating",
    show_default=True,
    help="Rate each result from 1 to 5, or choose the better of two.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 10_000),
    default=150,
    show_default=True,
    metavar="N",
    help="The most for one viewer.",
)
@click.option(
    "--pictures", type=click.IntRange(1), metavar="N", help="Show only so many of the targets. [default: all]"
)
@_baseline_option
@_scope_options
@server_options
def study(submissions: Path, targets: Path, out: Path, **options: Any) -> None:
    """Serve a blind viewer study of the submissions, until Ctrl-C.

    Each vote is stored in OUT at once. Run again on the same OUT, the study continues at the same address.
    """
    with ExitStack() as held:
        with shown_progress() as progress:
            address = held.enter_context(twinshot.study(submissions, targets, out, progress=progress, **options))
        with suppress(KeyboardInterrupt):
            say(f"Viewers open {address}\nYou follow their progress at {address.organiser}")
            for line in (*address.remarks, "Stop with Ctrl-C."):
                say(line)
            while True:
                time.sleep(0.2)  # A signal that comes just before a sleep, or to another thread, waits for its end.
    say(f"The votes are in {out}. `twinshot opinions` gives their scores.")


@click.command()
@click.argument("folder", metavar="STUDY", type=PATH)
@json_option
def opinions(folder: Path, as_json: bool) -> None:
    """Give the scores of a viewer study, with 95% intervals."""
    found = twinshot.opinions(folder)
    if as_json:
        say_json(found)
        return
    lines = [["", "MOS" if found.mode == "rating" else "Bradley–Terry", "95% interval", "Votes"]]
    for opinion in found.scores:
        interval = " to ".join(_figure(end, 2) for end in opinion.interval or [None])
        lines.append([opinion.name, _figure(opinion.score, 2), interval, str(opinion.votes)])
    _say_table(lines)
    say(
        f"From {counted(found.viewers, 'viewer')}{', on simulated data' if found.simulated else ''}. "
        f"Screening rejected {len(found.rejected)}, and {len(found.unfinished)} answered less than half."
    )
    for remark in found.remarks:
        say(remark)


def _compared_as(bits: int, encoding: str) -> str:
    return f"compared as {bits}-bit {'sRGB' if encoding == 'srgb' else 'linear values'}"


def _figure(value: float | None, digits: int) -> str:
    return "–" if value is None else f"{value:z.{digits}f}"


def _say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        say("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


COMMANDS = score, leaderboard, study, opinions
