"""The command that records decisions."""

import re
from pathlib import Path
from typing import Any

import click

import twinshot
from twinshot.cli.options import PATH, corners_option, json_option
from twinshot.cli.output import say, say_json


def _box(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    parts = [part for part in re.split(r"[\s,;()]+", text) if part]
    if len(parts) != 4 or not all(re.fullmatch(r"-?[0-9]{1,9}", part) for part in parts):
        raise click.BadParameter("give left, top, width and height in whole pixels, as in 120,80,200,60.")
    return tuple(map(int, parts))


@click.command()
@click.argument("out", type=PATH)
@click.argument("action")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--why", default="", metavar="TEXT", help="The reason. The report and the dataset card show it.")
@click.option("--check", metavar="NAME", help="The check whose finding is dismissed or confirmed.")
@click.option("--box", callback=_box, metavar="X,Y,W,H", help="What to redact or crop to, in the input file's pixels.")
@click.option("--degrees", type=click.Choice([90, 180, 270]), help="How far to turn, clockwise.")
@click.option("--frame", type=click.Choice(["input", "target"]), help="Turn only this frame.")
@corners_option
@click.option("--split", type=click.Choice(["train", "val", "test"], case_sensitive=False), help="Where a scene goes.")
@json_option
def decide(out: Path, action: str, ids: tuple[str, ...], why: str, as_json: bool, **options: Any) -> None:
    """Record a decision for the release or audit in OUT. The next build or qa there applies it.

    \b
    drop ID...                   Leave pairs out.
    keep ID...                   Keep pairs despite their errors.
    dismiss ID... --check NAME   A finding is wrong. Its mask is not released.
    confirm ID... --check NAME   A finding is right.
    swap ID...                   Exchange input and target.
    partner ID OTHER             Give ID's input the target of OTHER.
    turn ID... --degrees N       Turn both frames, or one --frame.
    crop ID... --box X,Y,W,H     Keep only this box.
    chart ID... --corners ...    Say where the chart is in the target.
    redact ID... --box X,Y,W,H   Blank this box in both frames.
    join ID ID...                These pairs show one scene.
    separate ID ID...            These pairs show different scenes.
    move ID --split NAME         Move a pair's scene, even if it was released.
    list                         Show the decisions, with their keys.
    undo [KEY]...                Take decisions back; by default the last.
    """
    action = action.lower()
    if action == "list":
        made, verb = twinshot.decisions(out), ""
    elif action == "undo":
        made, verb = twinshot.undo(out, ids, why=why), "Undone: "
    else:
        from twinshot.dataset.deciding import usage_problem

        if problem := usage_problem(action, ids, why, options):
            raise click.UsageError(problem)
        made, verb = twinshot.decide(out, action, ids, why=why, **options), "Recorded: "
    if as_json:
        say_json(made)
        return
    for decision in made:
        say(f"{verb}[{decision.key}] {decision.date} {decision.summary}: {decision.why}")
    if verb:
        say("To apply this, run the same build or qa again.")
    elif not made:
        say(f"{out} has no decision.")


COMMANDS = (decide,)
