"""The colours and the picture viewer that all pages share. viewer.js describes the viewer's interface."""

from importlib.resources import files

from markupsafe import Markup

MEDIA_TYPES = {"theme.css": "text/css", "viewer.css": "text/css", "viewer.js": "text/javascript"}


def shared_file(name: str) -> Markup:
    """The text of a file of `MEDIA_TYPES`. An offline page can put it into a <style> or <script> element as it is."""
    return Markup((files("twinshot.core.web") / name).read_text(encoding="utf-8"))
