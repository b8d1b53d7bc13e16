"""The Jinja templates of the report and the dataset card. Users' text is escaped for the kind of page it goes into."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def render_html(template: str, **values: Any) -> str:
    return _environment(autoescape=True).get_template(template).render(values)


def render_markdown(template: str, **values: Any) -> str:
    return _environment(finalize=_plain_markdown).get_template(template).render(values)


def _environment(**options: Any) -> Environment:
    loader = PackageLoader(__package__, ".")
    environment = Environment(
        loader=loader,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )
    environment.filters["figure"] = lambda value, digits=2: "–" if value is None else f"{value:.{digits}f}"
    return environment


def _plain_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)|^#", r"\\\g<0>", " ".join(str(value).split()))
