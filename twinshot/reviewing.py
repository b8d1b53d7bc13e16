"""The API for reviewing a dataset in the browser."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def review(out: str | Path, *, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve the review page of a release or an audit while the `with` block lasts, and yield its address.

    Args:
        out: The folder that `build` or `qa` wrote. Each decision is stored there at once.
        host: An address of this computer. With any but loopback, the page's address holds a token.
        port: By default that of the last review of this folder, or else a free one.

    >>> with twinshot.review(release) as address:
    ...     address.startswith("http://127.0.0.1:")
    True
    """
    import os

    from twinshot.core.server import serving
    from twinshot.dataset.review.app import review_app

    out = Path(out)
    with review_app(out) as app, serving(app, host, port, keep_in=out if os.access(out, os.W_OK) else None) as address:
        yield address
