"""A field session that runs beside a test, and is driven through its page's server."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import twinshot
from twinshot.core.pair_csv import read_table


class Run:
    def __init__(self, session):
        self.session, self.said, self.result = session, [], None

    @property
    def address(self):
        return self.said[0].split()[-1]

    @property
    def pairs(self):
        table = self.session / "pairs.csv"
        return read_table(table).pairs if len(table.read_text().splitlines()) > 1 else []

    def ask(self, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(self.address).port)
        method, text = ("POST", json.dumps(body)) if body else ("GET", None)
        connection.request(method, f"/{path}", text, {"Content-Type": "application/json"})
        reply = json.loads(connection.getresponse().read())
        connection.close()
        return reply

    def press(self, action, **details):
        return self.ask("press", {"action": action, "step": self.ask("status")["step"], **details})

    def wait_for(self, condition):
        while not condition():
            assert not self.result.done(), self.result.exception()
            time.sleep(0.03)

    def wait_for_line(self, text, count=1):
        self.wait_for(lambda: sum(text in line for line in self.said) >= count)


@contextmanager
def running(session, **options):
    run = Run(session)
    with ThreadPoolExecutor(1) as pool:
        run.result = pool.submit(twinshot.capture_field, session, serve=True, say=run.said.append, **options)
        run.wait_for_line("q: quit")
        try:
            yield run
        finally:
            if not run.result.done() and run.ask("status")["state"] != "ended":
                run.press("quit")
        run.result.result()
