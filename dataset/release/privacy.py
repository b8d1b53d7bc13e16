"""The field log's private text. It stays out of releases and exports unless the recipe asks for it."""

from twinshot.core.pairs import LOG, Pair

_SITE = f"{LOG}site"
_FREE_TEXT = (_SITE, f"{LOG}notes", f"{LOG}note")


def is_site(pair: Pair) -> bool:
    """Whether the pair's scene is named after its site in the field log."""
    site = " ".join(dict(pair.log).get(_SITE, "").split())
    return bool(site) and site.casefold() == pair.scene.casefold()


def public_log(pair: Pair) -> tuple[tuple[str, str], ...]:
    """The pair's log without site and notes."""
    return tuple((column, text) for column, text in pair.log if column not in _FREE_TEXT)


def measured_log(pair: Pair) -> tuple[tuple[str, str], ...]:
    """The entries of the pair's log that are numbers or yes and no."""
    return tuple((column, text) for column, text in public_log(pair) if _is_measured(text))


def _is_measured(text: str) -> bool:
    try:
        float(text.replace(",", "."))
    except ValueError:
        return text.lower() in ("true", "false", "yes", "no")
    return True
