"""The address that a page keeps across restarts, and the files that every page gets."""

import socket
import stat
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from flask import Flask

from twinshot.core.errors import TwinshotError
from twinshot.core.server import kept_token, serving
from twinshot.core.web import MEDIA_TYPES, shared_file


def test_a_page_comes_back_at_the_same_address_with_the_same_token(tmp_path):
    with serving(Flask(__name__), "0.0.0.0", keep_in=tmp_path) as first:
        token = kept_token(tmp_path)
    with serving(Flask(__name__), "0.0.0.0", keep_in=tmp_path) as second:
        assert first == second and second.endswith(f"?token={token}")
    assert token not in (kept_token(tmp_path, "other"), kept_token(tmp_path / "other"))
    (holder,) = (path for path in tmp_path.rglob("*") if path.is_file() and token in path.read_text())
    assert holder.parent.name == ".twinshot" and stat.S_IMODE(holder.stat().st_mode) == 0o600


def test_a_kept_port_that_is_in_use_is_refused_and_another_can_be_given(tmp_path):
    with serving(Flask(__name__), keep_in=tmp_path):
        with pytest.raises(TwinshotError, match="--port"), serving(Flask(__name__), keep_in=tmp_path):
            pass
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
    with serving(Flask(__name__), port=port, keep_in=tmp_path):
        pass
    with serving(Flask(__name__), keep_in=tmp_path) as address:
        assert urlsplit(address).port == port


def test_the_shared_files_are_served_and_can_be_inlined():
    with serving(Flask(__name__)) as address:
        for name, kind in MEDIA_TYPES.items():
            with urlopen(f"{address}shared/{name}") as reply:
                assert reply.headers.get_content_type() == kind and reply.read().decode() == shared_file(name)
            assert "</" not in shared_file(name)
        with pytest.raises(HTTPError, match="404") as refused:
            urlopen(f"{address}shared/__init__.py")
        refused.value.close()
