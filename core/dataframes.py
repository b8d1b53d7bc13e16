"""Tables for users of the Python API, as pandas DataFrames. pandas is imported only when one is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas


def dataframe(rows: Iterable[Mapping[str, object]], columns: Sequence[str] = ()) -> pandas.DataFrame:
    """A row for each mapping. `columns` come first, and exist even if there is no row."""
    import pandas

    listed = list(rows)
    return pandas.DataFrame(listed, columns=list(dict.fromkeys([*columns, *(name for row in listed for name in row)])))
