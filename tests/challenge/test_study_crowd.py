"""Thirty scripted viewers in Chromium, behind a bad network, while the server is killed twice."""

import random
import socket
import socketserver
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

from twinshot.challenge.study.store import Store

VIEWERS, TRIALS = 30, 2
WORDS = ["Bad", "Poor", "Fair", "Good", "Excellent"]
# Runs in each page, and uses only what a person sees. Its notes survive a reload.
SCRIPTED_VIEWER = """(number) => addEventListener("DOMContentLoaded", () => {
  const find = (selector) => document.querySelector(selector);
  const isShown = (selector) => find(selector).checkVisibility();
  const notes = JSON.parse(sessionStorage.notes ?? `{"seed": ${number + 1}e6, "seen": {}, "meant": {}, "did": []}`);
  const keep = () => (sessionStorage.notes = JSON.stringify(notes));
  const chance = () => (notes.seed = (notes.seed * 48271) % 2147483647) / 2147483647;
  new MutationObserver(() => {
    for (const line of [...document.querySelectorAll(".saved")].filter((line) => line.checkVisibility())) {
      const [, trial, word] = line.textContent.match(/Answer (\\d+) is saved: (\\w+)/) ?? [];
      if (trial) notes.seen[trial] = word;
    }
    keep();
  }).observe(document.body, { subtree: true, childList: true, attributes: true });

  function act() {
    const luck = chance(), isSaving = /Saving/.test(find("#trial .saved").textContent);
    if (isShown("#finished")) return;
    if (luck < 0.04) {
      notes.did.push("reload");
      keep();
      return location.reload();
    }
    if (isShown("#welcome") && !find("#name").value) {
      find("#name").value = `viewer ${number % 10}`;
      for (const _ of [1, 2]) find("#join button").click();
    } else if (isShown("#elsewhere")) {
      find("#take-over").click();
    } else if (isShown("#trial .change") && luck < 0.1) {
      notes.did.push("back");
      find("#trial .change").click();
    } else if (isShown("fieldset") && !find("fieldset").disabled && (!isSaving || luck < 0.3)) {
      const button = find("fieldset").children[Math.floor(5 * chance())], clicked = performance.now();
      (notes.meant[parseInt(find("#count").textContent)] ??= []).push(button.lastChild.textContent);
      button.click();
      if (chance() < 0.4) {
        notes.did.push("double click");
        // On a starved computer the timer may be late, and that would be no double click.
        setTimeout(() => performance.now() - clicked < 500 && button.click(), 150 + 250 * chance());
      }
    }
    keep();
    setTimeout(act, 500);
  }
  setTimeout(act, 100);
})"""


class BadNetwork(socketserver.BaseRequestHandler):
    """Passes one request on. Of the page's own requests it loses or holds back some, and some of their replies."""

    def handle(self):
        with suppress(OSError), self.request.makefile("rb") as stream:
            lines = list(iter(lambda: stream.readline().strip(), b""))
            length = sum(int(line.split()[1]) for line in lines if line.lower().startswith(b"content-length"))
            if not lines:
                return
            request, is_own = b"\r\n".join([*lines, b"", stream.read(length)]), b" /viewers" in lines[0]
            if is_own and not self.survives("request"):
                return
            reply = self.forward(request)
            while not (reply or is_own or self.server.ended):  # A person would press reload until the page is there.
                time.sleep(0.1)
                reply = self.forward(request)
            if not is_own or self.survives("reply"):
                self.request.sendall(reply)

    def survives(self, what):
        fate = self.server.chance.choices(["passed", "lost", "delayed"], [90, 5, 5])[0]
        self.server.fates[what, fate] += 1
        time.sleep(self.server.chance.uniform(0.2, 1.5) if fate == "delayed" else 0)
        return fate != "lost"

    def forward(self, request):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.study_port)) as upstream:
            upstream.sendall(request)
            return b"".join(iter(lambda: upstream.recv(65536), b""))
        return b""


@contextmanager
def bad_network():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), BadNetwork) as network:
        network.socket.listen(128)
        network.daemon_threads, network.ended = True, False
        network.chance, network.fates = random.Random(0), Counter()
        threading.Thread(target=network.serve_forever, daemon=True).start()
        try:
            yield network
        finally:
            network.ended = True
            network.shutdown()


@contextmanager
def killed_afterwards(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def test_the_stored_votes_are_those_that_each_viewer_last_saw_confirmed(haze, entries, tmp_path, browser):
    out, each = tmp_path / "study", TRIALS + 3
    command = [sys.executable, "-m", "twinshot", "study", entries, haze, out, "--no-baseline", "--trials", str(TRIALS)]
    addresses, pages, errors = [], [], []
    with bad_network() as network, browser.new_context(viewport={"width": 400, "height": 300}) as tabs:
        for share in (0.2, 0.6, 1):
            with killed_afterwards(command) as address:
                addresses.append(address)
                network.study_port = urlsplit(addresses[0]).port
                for number in range(len(pages), VIEWERS):
                    pages.append(page := tabs.new_page())
                    page.on("pageerror", lambda error: errors.append(error))
                    page.goto(f"http://127.0.0.1:{network.server_address[1]}/")
                    page.add_init_script(f"({SCRIPTED_VIEWER})({number})")
                for page in pages if len(addresses) == 1 else ():
                    page.evaluate("setTimeout(() => location.reload())")
                while sum(viewer.done for viewer in Store(out).viewers()) < share * VIEWERS * each:
                    pages[0].wait_for_timeout(100)
                for page in pages if share == 1 else ():
                    page.wait_for_selector("#finished", timeout=200_000)
        notes = dict(page.evaluate("[sessionStorage.viewer, JSON.parse(sessionStorage.notes)]") for page in pages)

    with closing(sqlite3.connect(out / "votes.sqlite")) as database:
        rows = database.execute("SELECT token, position + 1, vote FROM trials JOIN viewers ON id = viewer WHERE vote")
        stored = {(token, trial): WORDS[int(vote) - 1] for token, trial, vote in rows}
    assert stored == {(token, int(trial)): word for token, own in notes.items() for trial, word in own["seen"].items()}
    assert all(word in notes[token]["meant"][str(trial)] for (token, trial), word in stored.items())
    assert (len(stored), len(set(addresses)), errors) == (VIEWERS * each, 1, [])
    assert {deed for own in notes.values() for deed in own["did"]} == {"reload", "back", "double click"}
    assert len(network.fates) == 6
