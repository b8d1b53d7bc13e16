"""The live page in Chromium, and the server's rules."""

import http.client
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from flask import Flask
from playwright.sync_api import expect

from twinshot.core.errors import TwinshotError
from twinshot.core.pair_csv import read_table
from twinshot.core.server import serving

expect.set_options(timeout=30_000)


@pytest.fixture
def address(tmp_path):
    command = [sys.executable, "-m", "twinshot", "capture", "field", tmp_path, "--camera", "sim", "--serve"]
    command += ["--sim", "size=752x496", "--set", "frames=2", "--set", "interval_s=0"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
        yield run.stdout.readline().split()[-1]
        run.terminate()


def test_a_scene_shot_from_a_phone(browser, address, tmp_path):
    page, trouble = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
    page.goto(address)
    shoot, keep = (page.get_by_role("button", name=name, exact=True) for name in ("Shoot", "Keep"))
    expect(shoot).to_be_enabled()
    expect(keep).to_be_disabled()

    page.get_by_text("Log of this scene").click()
    page.get_by_label("Wind").fill("much")
    page.get_by_text("Save log").click()
    expect(page.locator("#refusal")).to_contain_text("wind_kmh")
    page.get_by_label("Wind").fill("4,5")
    page.get_by_label("Site").fill("<img src=x onerror=alert(1)>")
    page.get_by_text("Save log").click()
    expect(page.locator("#warnings")).to_contain_text("Wind of 4.5 km/h")

    shoot.click()
    expect(page.locator("#verdict strong")).to_have_text("GOOD")
    expect(page.locator("#chart circle")).to_have_count(24)
    shoot.click()
    expect(page.locator("#countdown")).to_contain_text("2:2")
    shoot.click()
    expect(page.locator("#frames tbody tr")).to_have_count(2)
    expect(page.locator("#verdict strong")).to_have_text("KEEP")
    expect(page.locator("#histogram path")).to_have_count(2)
    for picture in ("clear", "hazy", "map"):
        expect(page.locator(f"#{picture}")).not_to_have_js_property("naturalWidth", 0)
    page.locator("#divider").fill("20")
    assert "80%" in page.locator("#hazy").evaluate("image => getComputedStyle(image).clipPath")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert min(keep.bounding_box()[side] for side in ("width", "height")) >= 80
    keep.click()
    expect(page.locator("#scene")).to_have_text("Scene 2, take 1")
    page.close()
    assert not trouble
    assert read_table(tmp_path / "pairs.csv").pairs[0].scene == "<img src=x onerror=alert(1)>"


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
