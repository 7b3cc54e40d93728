"""Headless Chromium, and a tab that knows the web page."""

from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import expect, sync_playwright

from . import tools
from .waiting import SECONDS

# Chromium would otherwise call its maker's hosts. No name resolves, so only loopback can be reached.
_OFFLINE = ["--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
WIDE, PHONE = {"width": 1500, "height": 900}, {"width": 390, "height": 844}

expect.set_options(timeout=1000 * SECONDS)


@contextmanager
def chromium():
    program, environment = tools.chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=environment, args=_OFFLINE)
        yield browser
        browser.close()


class Tab:
    """`problems` lists script errors and refusals by the content security policy, and `asked` every address."""

    def __init__(self, browser, url, viewport=WIDE, **options):
        self.url, self.problems, self.asked = url, [], []
        self.page = browser.new_page(viewport=viewport, locale="en-GB", timezone_id="UTC", **options)
        self.page.set_default_timeout(1000 * SECONDS)
        self.page.add_init_script(path=Path(__file__).with_name("network.js"))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("console", lambda line: "Security Policy" in line.text and self.problems.append(line.text))
        self.page.on("request", lambda request: self.asked.append(request.url))

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def visit(self, **place):
        self.page.goto(f"{self.url}/#{urlencode(place)}")
        return self

    @property
    def place(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    def sign_in(self, secret):
        self("#key").fill(secret)
        self("#key").press("Enter")

    def search(self, query):
        self("#query").fill(query)
        self("#query").press("Enter")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def network(self, method, *arguments):
        """Call a method of network.js, and wait for it."""
        return self.page.evaluate("([method, given]) => network[method](...given)", [method, list(arguments)])
