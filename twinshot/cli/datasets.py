"""Commands on whole datasets."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import twinshot
from twinshot.cli.options import (
    PATH,
    json_option,
    pattern_options,
    recipe_choice_options,
    recipe_options,
    workers_option,
)
from twinshot.cli.output import counted, say, say_json, shown_progress

if TYPE_CHECKING:
    from twinshot.core.recipe import Recipe
    from twinshot.dataset.findings import Finding
    from twinshot.dataset.result import BuildResult

_LISTED = 30
_SIMILAR_HINT = "To also look for one place seen from another side, add --similar. It downloads a model of 88 MB once."


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options that `build` and `qa` share."""
    options = (
        recipe_choice_options,
        pattern_options,
        click.option(
            "--decisions", type=PATH, metavar="PATH", help="Take over the decisions of an audit or a release."
        ),
        click.option("--similar", is_flag=True, help="Note the training scenes that look most like each held-out one."),
        click.option("--encoder", type=PATH, metavar="FOLDER", help="The model for --similar, instead of its hub."),
        workers_option,
        click.option("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster that shares SOURCE and OUT."),
        json_option,
    )
    return functools.reduce(lambda inner, option: option(inner), reversed(options), command)


@click.command()
@click.argument("source", type=PATH)
@click.argument("out", type=PATH)
@click.option("--no-baseline", is_flag=True, help='Train no baseline; the verdict is "unvalidated".')
@click.option("--previous", type=PATH, metavar="RELEASE", help="Keep this release's splits, recipe and decisions.")
@click.option("--resplit", is_flag=True, help="Split all scenes anew, even if OUT holds a release.")
@click.option("--unfinished", is_flag=True, help="Accept a monitor session with an unfinished pass.")
@_run_options
def build(source: Path, out: Path, no_baseline: bool, as_json: bool, **options: Any) -> None:
    """Build a validated release in OUT.

    SOURCE is a memory card, a capture, a folder of pairs, a table, a release, or a TOML list of these. Run again on the
    same OUT, it resumes or updates, and keeps the recipe.
    """
    with shown_progress() as progress:
        result = twinshot.build(source, out, baseline=not no_baseline, progress=progress, **options)
    say_json(result) if as_json else _say_build(
        result, None if options["similar"] or options["encoder"] else _SIMILAR_HINT
    )
    raise SystemExit(int(result.verdict == "failed"))


@click.command()
@click.argument("out", type=PATH)
def demo(out: Path) -> None:
    """Record on both simulated rigs, and build the releases OUT/haze and OUT/udc."""
    with shown_progress() as progress:
        result = twinshot.demo(out, progress=progress)
    _say_build(result)
    say("")
    _say_build(result.udc)
    raise SystemExit(int("failed" in (result.verdict, result.udc.verdict)))


def _say_build(result: BuildResult, hint: str | None = None) -> None:
    splits = ", ".join(f"{len(ids)} {split}" for split, ids in result.pairs.items())
    say(f"Kept {counted(sum(map(len, result.pairs.values())), 'pair')} in {result.release}: {splits}.")
    for track, counts in result.tracks.items() if len(result.tracks) > 1 else ():
        say(f"  {track or 'no track'}: {', '.join(f'{count} {split}' for split, count in counts.items())}")
    say(f"Left out {len(result.left_out)}:" if result.left_out else "Nothing was left out.")
    _say_some([f"{entry.name} ({entry.check}): {entry.reason}" for entry in result.left_out])
    _say_warnings([finding for finding in result.findings if finding.check != "unpaired"])
    for remark in filter(None, (*result.remarks, hint)):
        say(remark)
    say(f"Verdict: {result.verdict}")
    say(f"Table of pairs, to correct and build from: {result.table}")
    say(f"Report: {result.report}")


@click.command()
@click.argument("source", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--against", type=PATH, metavar="SOURCE", help="Another dataset, whose scenes must not appear in this one."
)
@_run_options
def qa(source: Path, out: Path, as_json: bool, **options: Any) -> None:
    """Audit a dataset as it is, and write a report to OUT.

    The exit status is 1 if any finding is an error.
    """
    with shown_progress() as progress:
        result = twinshot.qa(source, out, progress=progress, **options)
    if as_json:
        say_json(result)
    else:
        errors = [finding for finding in result.findings if finding.is_error]
        checked = f"{counted(result.pairs, 'pair')} of {counted(result.scenes, 'scene')}"
        say(f"Checked {checked}: {counted(len(errors), 'error')}.")
        _say_some([f"{', '.join(error.ids or error.files)} ({error.check}): {error.message}" for error in errors])
        _say_warnings(result.findings)
        for remark in (*result.remarks, *(() if options["similar"] or options["encoder"] else [_SIMILAR_HINT])):
            say(remark)
        say(f"Report: {result.report}")
    raise SystemExit(int(not result.ok))


def _say_some(lines: list[str]) -> None:
    for line in lines[:_LISTED]:
        say(f"  {line}")
    if len(lines) > _LISTED:
        say(f"  and {len(lines) - _LISTED} more, in the report")


def _say_warnings(findings: list[Finding]) -> None:
    standing = (finding for finding in findings if finding.ruling in (None, "confirmed"))
    if counts := Counter(finding.check for finding in standing if finding.severity == "warning"):
        say(f"Warnings: {', '.join(f'{count} {check}' for check, count in counts.items())}.")


@click.command()
@click.argument("release", type=PATH)
@json_option
def verify(release: Path, as_json: bool) -> None:
    """Name any changed, missing or extra file of a release or an export."""
    result = twinshot.verify(release)
    if as_json:
        say_json({"ok": result.ok, **vars(result)})
    else:
        for kind in ("changed", "missing", "extra", "problems"):
            for name in getattr(result, kind):
                say(name if kind == "problems" else f"{kind}: {name}")
        say(
            f"{release} is intact: {counted(result.checked, 'file')}."
            if result.ok
            else f"{release} is not as it was made. Restore it from a copy, or make it again."
        )
    raise SystemExit(int(not result.ok))


@click.command()
@click.argument("source", type=PATH)
@click.argument("table", type=PATH)
@recipe_choice_options
@pattern_options
def pairs(source: Path, table: Path, **options: Any) -> None:
    """Write the pairs of SOURCE to a new CSV TABLE, to correct and build from."""
    with shown_progress() as progress:
        found = twinshot.find_pairs(source, table, progress=progress, **options)
    say(f"Wrote {counted(len(found.pairs), 'pair')} to {table}.")
    for path, why in (found.unreadable | found.unpaired).items():
        say(f"  {found.name(path)}: {why}")
    for remark in found.remarks:
        say(remark)


@click.command("recipe")
@recipe_options
def show_recipe(recipe: Recipe) -> None:
    """Print a recipe with every key, as TOML to save and edit."""
    say(recipe.to_toml())


COMMANDS = build, qa, verify, pairs, show_recipe, demo
