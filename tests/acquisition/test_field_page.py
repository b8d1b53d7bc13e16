"""The live page in Chromium at a phone's size, and the server's rules."""

import http.client
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from flask import Flask
from playwright.sync_api import expect

from twinshot.acquisition import shooter
from twinshot.acquisition.rig import simulated_camera
from twinshot.acquisition.simulated.options import rig_options
from twinshot.acquisition.simulated.ptpip import tell_stage
from twinshot.core.errors import TwinshotError
from twinshot.core.pair_csv import read_table
from twinshot.core.server import serving

from field_runs import running
from soak import journal

expect.set_options(timeout=60_000)
QUICK = {"frames": 1, "haze_s": 0, "interval_s": 0, "log.meter_ev": 12}


class Phone:
    def __init__(self, browser, address, width=360):
        self.page, self.trouble = browser.new_page(viewport={"width": width, "height": 740}), []
        self.page.set_default_timeout(60_000)
        self.page.on("pageerror", lambda error: self.trouble.append(error))
        own = (address.partition("?")[0], "data:")
        self.page.on("request", lambda request: request.url.startswith(own) or self.trouble.append(request.url))
        self.page.goto(address)
        self.at = self.page.locator

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tap(self, *names):
        for name in names:
            self.button(name).click()

    def open(self, summary):
        self.at("summary", has_text=summary).click()

    def log(self, **entries):
        for label, text in entries.items():
            self.at("#log").get_by_label(re.compile(f"^{label}")).fill(text)

    def shoot_a_take(self):
        self.tap("Shoot clear frame", "Shoot the series")
        expect(self.button("Add a frame")).to_be_enabled()

    def shows(self, *files):
        """The viewer has loaded these frames, and no others."""
        for index, file in enumerate(files):
            expect(self.at("#viewer img").nth(index)).to_have_attribute("src", re.compile(file))
        expect(self.at("#viewer img")).to_have_count(len(files))

    def close(self):
        self.page.close()
        assert not self.trouble


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def phone_at(browser, stack):
    def open_phone(address, **options):
        stack.callback((phone := Phone(browser, address, **options)).close)
        return phone

    return open_phone


@pytest.fixture
def start(tmp_path, stack):
    def start_run(faults=(), size=(752, 496), **changes):
        port = stack.enter_context(simulated_camera(rig_options({"size": size, "faults": faults})))
        run = stack.enter_context(running(tmp_path, camera=f"sim:{port}", changes=QUICK | changes))
        run.add_faults = lambda *faults: tell_stage(port, faults=faults)
        return run

    return start_run


def test_a_scene_shot_from_a_phone(start, phone_at):
    run = start(frames=2, haze_s=150)
    phone = phone_at(run.address)
    shoot, keep = phone.button("Shoot clear frame"), phone.button("Keep")
    expect(shoot).to_be_enabled()
    expect(keep).to_be_disabled()

    phone.open("Log")
    phone.log(Wind="4,5", Site="<img src=x onerror=alert(1)>")
    phone.tap("Save log of scene 1")
    expect(phone.at("#warnings")).to_contain_text("Wind of 4.5 km/h")

    shoot.click()
    expect(phone.at("#verdict strong")).to_have_text("GOOD")
    expect(phone.at("#viewer .good polygon")).to_have_count(1)
    phone.tap("Start countdown")
    expect(phone.at("#countdown")).to_contain_text("2:")
    expect(phone.button("Shoot now")).to_be_enabled()
    phone.tap("Shoot now")
    expect(phone.at("#frames tr.input")).to_have_count(2)
    expect(phone.at("#verdict strong")).to_have_text("KEEP")
    expect(phone.at("#histogram path")).to_have_count(2)
    phone.shows("hazy/preview", "clear/preview")
    expect(phone.at("#map")).not_to_have_js_property("naturalWidth", 0)
    phone.at("#viewer").press(",")
    assert "45%" in phone.at(".viewer-layer").last.evaluate("layer => getComputedStyle(layer).clipPath")
    assert phone.page.evaluate("document.documentElement.scrollWidth") <= 360
    assert min(keep.bounding_box()[side] for side in ("width", "height")) >= 80
    keep.click()
    expect(phone.at("#scene")).to_have_text("Scene 2, take 1")
    expect(phone.at("#takes")).to_contain_text("<img src=x")
    assert run.pairs[0].scene == "<img src=x onerror=alert(1)>"


def test_an_unplugged_camera_is_shown_at_the_top_and_the_series_goes_on(start, phone_at, monkeypatch):
    monkeypatch.setattr(shooter, "_PAUSES_S", (0, 0, 3))
    run = start(frames=3, interval_s=600)
    phone = phone_at(run.address)
    phone.tap("Shoot clear frame", "Shoot the series")
    expect(phone.at("#verdict strong")).to_have_text("KEEP")
    run.add_faults("switched-off", "refuse:1")
    phone.tap("Shoot now")
    expect(phone.at("#prompt")).to_have_text("Trying to reach the camera…")
    expect(phone.at("#verdict")).to_be_hidden()
    assert phone.at("#trouble").bounding_box()["y"] < 20

    expect(phone.at("#prompt")).to_contain_text("The series stopped at 1 of 3")
    expect(phone.at("#trouble")).to_contain_text(re.compile("cable|switch", re.I))
    assert "same command" not in phone.at("body").inner_text() + "".join(run.said)
    run.add_faults("refuse:0")
    phone.tap("Shoot frame 2 of 3")
    expect(phone.at("#frames tr.input")).to_have_count(2)
    expect(phone.at("#trouble")).to_be_hidden()
    expect(phone.at("#notices")).not_to_contain_text("Trying again")


def test_three_scenes_from_two_phones_with_a_token_and_a_kill(tmp_path, phone_at, stack):
    port = stack.enter_context(simulated_camera(rig_options({"size": (752, 496)})))
    command = [sys.executable, "-m", "twinshot", "capture", "field", tmp_path, "--camera", f"sim:{port}", "--serve"]
    command += ["--host", "0.0.0.0", "--set", "frames=3", "--set", "haze_s=0", "--set", "interval_s=600"]

    def launch():
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        run = stack.enter_context(subprocess.Popen(command, **pipes, text=True, start_new_session=True))
        stack.callback(run.kill)
        return run, run.stdout.readline().split()[-1]

    run, link = launch()
    assert "token=" in link and "█" in run.stdout.readline()
    address = link.replace(urlsplit(link).hostname, "127.0.0.1", 1)
    first, second = phone_at(address), phone_at(address)
    first.open("Open on another phone")
    expect(first.at("#qr img")).not_to_have_js_property("naturalWidth", 0)
    first.at("#qr img").evaluate("image => image.scrollIntoView({ block: 'center' })")
    code = cv2.imdecode(np.frombuffer(first.at("#qr img").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert cv2.QRCodeDetectorAruco().detectAndDecode(code)[0] == link

    first.tap("Shoot clear frame", "Shoot the series")
    second.tap("Keep")
    second.tap("Shoot clear frame", "Shoot the series", "Shoot now")
    expect(first.at("#frames tr.input")).to_have_count(2)
    os.killpg(run.pid, signal.SIGKILL)
    expect(first.at("#offline")).to_be_visible()

    run, again = launch()
    assert again == link
    second.page.reload()
    for phone in (first, second):
        expect(phone.at("#prompt")).to_contain_text("The series stopped at 2 of 3")
        expect(phone.at("#offline")).to_be_hidden()
        phone.shows("scene002-take1-hazy", "scene002-take1-clear")
    first.tap("Shoot frame 3 of 3")
    expect(second.at("#frames tr.input")).to_have_count(3)
    second.tap("Keep")
    first.tap("Shoot clear frame")
    second.shows("scene003-take1-clear")
    first.tap("Shoot the series", "Keep")
    expect(second.at("#scene")).to_have_text("Scene 4, take 1")
    second.open("End the run")
    second.tap("End the run now")
    assert "holds 3 pairs" in run.stdout.read() and run.wait() == 0
    expect(second.at("#ended")).to_contain_text("The session holds 3 pairs")
    pairs = read_table(tmp_path / "pairs.csv").pairs
    assert [pair.id for pair in pairs] == ["001", "002", "003"]
    assert all(f"scene{pair.id}-take1" in path.name for pair in pairs for path in pair.files)


def test_the_frame_to_keep_is_shown_and_another_can_be_chosen(start, phone_at):
    run = start(faults=["walker@4"], size=(1520, 1000), frames=2)
    phone = phone_at(run.address)
    phone.shoot_a_take()
    phone.tap("Shoot closing frame")
    expect(phone.at("#frames tr.closing")).to_have_count(1)
    expect(phone.at("#verdict")).to_contain_text("Frame 1 of 2 is best")
    best = run.pairs[0].input
    phone.shows(best.stem, "clear")
    phone.tap("Closing frame")
    phone.shows("closing", "clear")

    phone.tap("Frame 2", "1:1")
    expect(phone.at("#viewer img").first).to_have_js_property("naturalWidth", 1520)
    other = phone.at("#viewer img").first.get_attribute("src").split("/")[-2]
    phone.tap("Choose frame 2 instead")
    expect(phone.at("#verdict")).to_contain_text("Something moved")
    phone.tap("Keep")
    expect(phone.at("#scene")).to_have_text("Scene 2, take 1")
    assert run.pairs[0].input.stem == other != best.stem


def test_a_late_or_delayed_press_does_nothing(start, phone_at):
    run = start(haze_s=150)
    first, second, held = phone_at(run.address), phone_at(run.address), []
    second.page.route("**/press", lambda route: held.append(route))
    second.tap("Shoot clear frame")
    first.tap("Shoot clear frame")
    expect(second.button("Start countdown")).to_be_enabled()
    held.pop().continue_()
    expect(second.at("#refusal")).to_contain_text("earlier step")
    assert run.ask("status")["state"] == "ready"

    second.tap("Start countdown")
    place = second.at("footer [data-action=shoot]").bounding_box()
    first.tap("Start countdown")
    expect(second.button("Shoot now")).to_be_enabled()
    with second.page.expect_response("**/press") as refused:
        held.pop().continue_()
    second.page.mouse.click(place["x"] + 20, place["y"] + 20)
    assert refused.value.status == 409 and not held
    assert run.ask("status")["state"] == "countdown"
    first.tap("Pause")
    expect(second.button("Start countdown")).to_be_enabled()
    assert not [event for event in journal(run.session) if event.get("role") == "hazy"]


def test_a_fault_of_the_clear_frame_stays_in_sight(start, phone_at):
    phone = phone_at(start(faults=["defocus@2"]).address)
    phone.tap("Shoot clear frame")
    expect(phone.at("#verdict strong")).to_have_text("RETAKE")
    expect(phone.at("#prompt")).to_have_text("Correct the fault in the clear frame, and retake.")
    phone.shows("clear")
    phone.tap("Go on anyway")
    expect(phone.at("#frames tr.input")).to_have_count(1)
    expect(phone.at("#verdict")).to_contain_text("Refocus")
    expect(phone.at("#verdict")).not_to_have_class(re.compile("go"))


def test_typed_entries_stay_with_their_scene(start, phone_at):
    run = start()
    writer, other = phone_at(run.address), phone_at(run.address)
    writer.open("Log")
    other.shoot_a_take()
    writer.log(Site="pond", Wind="much")
    other.tap("Keep")
    expect(writer.at("#scene")).to_have_text("Scene 2, take 1")
    writer.tap("Save log of scene 1")
    expect(writer.at("#saved")).to_contain_text("The wind must be a number of km/h")
    assert "wind_kmh" not in writer.at("body").inner_text()
    writer.log(Wind="2")
    writer.tap("Save log of scene 1")
    expect(writer.at("#saved")).to_have_text("Saved for scene 1.")
    expect(writer.button("Save log of scene 2")).to_be_visible()
    expect(writer.at("[name=site]")).to_have_value("")
    assert (run.pairs[0].scene, dict(run.pairs[0].log)["log_wind_kmh"]) == ("pond", "2")
    assert "site" not in run.ask("status")["logs"]["2"]


def test_the_day_can_be_corrected_and_ended_from_the_page(start, phone_at):
    run = start(**{"log.site": "pnod"})
    phone = phone_at(run.address, width=320)
    phone.shoot_a_take()
    lines = "button => { const text = new Range(); text.selectNodeContents(button); return text.getClientRects() }"
    assert len(phone.button("Retake").evaluate(f"button => [...({lines})(button)]")) == 1
    assert phone.button("Retake").evaluate("button => button.scrollWidth <= button.clientWidth")
    for press, word in (("Skip scene", "Skip"), ("Retake", "Retake"), ("Keep", "Keep")):
        phone.tap(press)
        expect(phone.at("#viewer")).to_be_hidden()
        expect(phone.at("#verdict")).to_be_hidden()
        expect(phone.at("#notices li")).to_have_count(1)
        phone.tap(f"Undo {word} of scene 1")
        phone.shows("take1-hazy", "take1-clear")

    phone.tap("Retake", "Shoot clear frame")
    expect(phone.at("#verdict strong")).to_have_text("GOOD")
    run.add_faults("zoom")
    phone.tap("Shoot the series")
    expect(phone.at("#frames tr.input td").last).to_have_text("to keep zoom moved")
    assert not run.pairs
    phone.open("Scenes so far")
    phone.tap("Keep after all")
    expect(phone.at("#scene")).to_have_text("Scene 2, take 1")
    first_take = phone.at("#takes li", has_text="take 1")
    first_take.get_by_text("Edit log").click()
    phone.log(Site="pond")
    phone.tap("Save log of scene 1")
    expect(first_take).to_contain_text("Site: pond")
    assert [(pair.scene, "take1" in pair.input.name) for pair in run.pairs] == [("pond", True)]
    first_take.get_by_text("Look", exact=True).click()
    phone.shows("scene001-take1-hazy", "scene001-take1-clear")
    phone.tap("Skip after all")
    expect(first_take).to_contain_text("skipped")
    assert not run.pairs

    phone.open("End the run")
    phone.tap("End the run now")
    assert run.result.result().skipped == [1]
    with phone.page.expect_event("requestfailed"):
        pass
    expect(phone.at("#ended")).to_contain_text("The run has ended")
    expect(phone.at("#offline")).to_be_hidden()


@pytest.fixture
def app():
    served = Flask(__name__)
    served.add_url_rule("/", view_func=lambda: "page", methods=["GET", "POST"])
    return served


def ask(address, method="GET", query="", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(address).port)
    connection.request(method, f"/?{query}", "{}", {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    connection.close()
    return response


def test_no_other_site_can_press_a_button_or_read_the_page(app):
    with serving(app) as address:
        own, json = address.rstrip("/"), "application/json"
        assert address.startswith("http://127.0.0.1:") and "token" not in address
        assert ask(address, "POST", Origin=own, Content_Type=json).status == 200
        assert ask(address, "POST", Origin="http://other.example", Content_Type=json).status == 403
        assert ask(address, "POST", Content_Type="text/plain").status == 403
        assert ask(address, Host="other.example").status == 403
        assert "frame-ancestors 'none'" in ask(address).headers["Content-Security-Policy"]
        with pytest.raises(TwinshotError, match="free port"), serving(Flask(__name__), port=urlsplit(address).port):
            pass


def test_any_other_address_needs_the_token(app):
    with serving(app, "0.0.0.0") as address:
        assert ask(address).status == ask(address, query="token=wrong").status == 403
        cookie = ask(address, query=urlsplit(address).query).headers["Set-Cookie"]
        assert "SameSite=Strict" in cookie and ask(address, Cookie=cookie.split(";")[0]).status == 200
