"""Headless Chromium for tests of pages. Get these fixtures with `pytest_plugins = ["browser"]`."""

import shutil
from urllib.parse import urlsplit

import attrs
import pytest

SCREENS = {"phone": {"width": 360, "height": 740}, "desktop": {"width": 1280, "height": 800}}
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@attrs.define
class Tab:
    """A Playwright page, and what went wrong in it.

    `errors` holds console errors, uncaught exceptions and dialogs, such as an injected `alert`. `outside`
    holds the requests that tried to leave the origin (or the file) that was opened; none is sent.
    """

    page: object
    home: str = ""
    errors: list = attrs.field(factory=list)
    outside: list = attrs.field(factory=list)

    def __attrs_post_init__(self):
        self.page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", self._dismiss)
        self.page.route(lambda url: not self._is_own(url), self._refuse)

    def open(self, address):
        """Go to a URL or a `Path`, and give the page."""
        self.home = address if isinstance(address, str) else address.resolve().as_uri()
        self.page.goto(self.home)
        return self.page

    def scrolls_sideways(self):
        return self.page.evaluate(
            "document.documentElement.scrollWidth > document.documentElement.clientWidth"
        )

    def _is_own(self, url):
        parts, home = urlsplit(url), urlsplit(self.home)
        shared = 3 if home.scheme == "file" else 2
        return parts.scheme in ("data", "blob") or parts[:shared] == home[:shared]

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def forgive_failed_requests(self):
        self.errors[:] = [error for error in self.errors if not error.startswith("Failed to load resource")]

    def _dismiss(self, dialog):
        self.errors.append(f"{dialog.type}: {dialog.message}")
        dialog.dismiss()


# Not for the whole session: while Playwright runs, its event loop keeps `asyncio.run` from starting another.
@pytest.fixture(scope="module")
def chromium():
    """A Playwright browser."""
    sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("there is no chromium on PATH")
    sync_api.expect.set_options(timeout=60_000)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(params=SCREENS)
def tab(chromium, request):
    """A `Tab` at each width in turn. The test fails if it leaves anything in `errors` or `outside`."""
    context = chromium.new_context(viewport=SCREENS[request.param], has_touch=request.param == "phone")
    context.set_default_timeout(60_000)
    tab = Tab(context.new_page())
    yield tab
    context.close()
    assert (tab.errors, tab.outside) == ([], [])
