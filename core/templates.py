"""Jinja templates. Users' text is escaped for the kind of page that it goes into.

A template is looked for in each of the `packages` in turn.
"""

import re
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}",
    '"': "''", "×": r"$\times$", "−": "$-$", "–": "--",
}  # fmt: skip


def render_html(template: str, /, *packages: str, **values: Any) -> str:
    """A web page, with `values` escaped as HTML."""
    return _environment(packages, autoescape=True).get_template(template).render(values)


def render_markdown(template: str, /, *packages: str, **values: Any) -> str:
    """Markdown, in which `values` stay plain text unless they are marked safe."""
    return _environment(packages, finalize=_plain_markdown).get_template(template).render(values)


def render_latex(template: str, /, *packages: str, **values: Any) -> str:
    """LaTeX, in which `values` stay plain text."""
    return _environment(packages, finalize=plain_latex).get_template(template).render(values)


@cache
def _environment(packages: tuple[str, ...], **options: Any) -> Environment:
    loader = ChoiceLoader([PackageLoader(name, ".") for name in packages])
    environment = Environment(
        loader=loader,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    environment.filters["figure"] = lambda value, digits=2: "–" if value is None else f"{value:z.{digits}f}"
    return environment


def _plain_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)|^#", r"\\\g<0>", " ".join(str(value).split()))


def plain_latex(value: object) -> str:
    """LaTeX that prints the value as it is."""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(value)).split())
    # Two hyphens would be set as a dash.
    return "-{}".join(part.translate(str.maketrans(_LATEX)) for part in re.split(r"-(?=-)", text))
