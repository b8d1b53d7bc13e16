"""The examples in the public API's docstrings."""

import doctest
import inspect
from pathlib import Path

import pytest

import twinshot

# These record or train for a minute or more. The tests of their commands run them.
WITHOUT_EXAMPLE = {"demo", "Recipe", "TwinshotError"}


@pytest.mark.parametrize("name", sorted(set(twinshot.__all__) - WITHOUT_EXAMPLE))
def test_the_example_gives_what_it_shows(name, source, release, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    names = {"twinshot": twinshot, "Path": Path, "pairs": source, "release": release}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(getattr(twinshot, name)), names, name, None, None)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert results.attempted and not results.failed
