"""Headless Chromium, kept to the addresses that it is sent to."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium(path):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_QUIET) as browser,
    ):
        yield browser


class Tab:
    """A page with no cache and no history, which remembers what went wrong in it."""

    def __init__(self, browser, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1360, "height": 900}} | options)
        self.page.set_default_timeout(90_000)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def open(self, url):
        self.page.goto(url)
        return self.settled()

    def settled(self):
        """Waits until the view and all of its charts are drawn."""
        self.page.wait_for_selector("main[aria-busy=false]", state="attached")
        return self.page
