import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from svbrd.ui.server import serving
from tests.support.browser import CHROMIUM, chromium, settle
from tests.support.street import make_street


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    folder = tmp_path_factory.mktemp("street")
    make_street(folder)
    return folder


@pytest.fixture
def tracks(street):
    return Path(shutil.copytree(street / "tracks", "tracks"))


# Playwright holds an event loop while it runs, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Serves a page and opens it. No script may fail, and nothing is fetched from elsewhere."""
    faults = []
    with ExitStack() as stack:

        def open_page(page, size=(1280, 720)):
            url = stack.enter_context(serving(page))
            tab = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)))
            stack.callback(tab.close)
            tab.on("pageerror", lambda error: faults.append(error))
            tab.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
            tab.on("dialog", lambda dialog: dialog.accept())
            tab.goto(url)
            settle(tab)
            tab.done = page.done
            return tab

        yield open_page
    assert not faults
