"""BibTeX for a release and its sources."""

import re
from dataclasses import dataclass
from datetime import date
from urllib.parse import quote

from twinshot.core.templates import plain_latex
from twinshot.dataset.exports.plan import portable_names
from twinshot.dataset.release.release import Release

_ENTRY = re.compile(r"\s*@\w+\s*\{\s*([\w:./+-]+)\s*,.*\}\s*", re.DOTALL | re.ASCII)
_IN_ADDRESSES = "%/:=&?~#+!$,;'@()*[]"


@dataclass(frozen=True)
class Citation:
    """One entry of a bibliography."""

    key: str
    bibtex: str
    text: str
    """The reference as plain text."""


def cite_release(release: Release, creator: str | None, url: str | None, published: date | None) -> list[Citation]:
    """The release's own entry, and then one for each source. What nobody has stated is left out."""
    names = [release.name, *(f"{name}/" for name in release.credits)]
    keys = portable_names(names)
    version = f"Dataset, version {release.version}"
    year = str(published.year) if published else None
    citations = [_entry(keys[release.name], url, author=creator, title=release.name, note=version, year=year)]
    for name, credit in release.credits.items():
        if stated := _ENTRY.fullmatch(credit.citation):
            citations.append(Citation(stated[1], credit.citation.strip(), _as_text(credit.citation) or name))
        else:
            citations.append(_entry(keys[f"{name}/"], credit.url, title=name, note=credit.citation))
    return citations


def format_bibtex(citations: list[Citation]) -> str:
    """The text of a .bib file. Sources that share a paper have one entry."""
    return "\n\n".join({citation.key: citation.bibtex for citation in citations}.values()) + "\n"


def _entry(key: str, url: str | None, **fields: str | None) -> Citation:
    stated = {name: text for name, text in fields.items() if text}
    # Inner braces keep the capitals of a title, and the word order of a group's name.
    lines = [f"  {name} = {{{_braced(name, text)}}}" for name, text in stated.items()]
    lines += [f"  url = {{{quote(url, _IN_ADDRESSES)}}}"] if url else []
    text = " ".join(part.rstrip(".") + "." for part in stated.values()) + (f" {url}" if url else "")
    return Citation(key, ",\n".join([f"@misc{{{key}", *lines]) + "\n}", text)


def _braced(field: str, text: str) -> str:
    # BibTeX counts even escaped braces.
    plain = plain_latex(text).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
    return f"{{{plain}}}" if field in ("author", "title") else plain


def _as_text(entry: str) -> str:
    """The usual fields of a BibTeX entry, without their markup."""
    value = r'\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|"([^"]*)"|(\d+)'
    fields = {name.lower(): "".join(parts) for name, *parts in re.findall(rf"(\w+)\s*=\s*(?:{value})", entry)}
    parts = (fields.get(name) for name in ("author", "title", "booktitle", "journal", "year"))
    return " ".join(re.sub(r"""\\[`'^"~=.]|\\[a-zA-Z](?=\{)|[{}\\]""", "", part) + "." for part in parts if part)
