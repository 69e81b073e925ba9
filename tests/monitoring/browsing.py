"""Headless Chromium, and a record of all that a page asks for and complains of."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import need

CHARTS = ["timeline", "accuracy", "volume", "drift", "mix"]

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


class Visit:
    def __init__(self, page):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("request", self.requests.append)


@contextmanager
def visit(**options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=_QUIET)
        try:
            yield Visit(browser.new_page(**{"viewport": {"width": 1600, "height": 1000}, **options}))
        finally:
            browser.close()


def marks_in(frame, chart):
    """How many of the chart's lines, bars and cells take up room on the screen, once its axis has labels."""
    drawn = frame.locator(f"[data-chart={chart}]").first
    drawn.locator(".axis span").first.wait_for()
    marks = drawn.locator("path:not(.grid)")
    return marks.evaluate_all("(paths) => paths.filter((one) => one.getBoundingClientRect().width).length")
