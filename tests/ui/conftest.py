import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from svbrd.api.label import Labelling
from svbrd.ui.label.page import label_page
from svbrd.ui.label.ranking import AppearanceRanking
from svbrd.ui.scene.editor import SceneEditor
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

        def open_tab(page, url, size):
            tab = browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)))
            stack.callback(tab.close)
            tab.set_default_timeout(20_000)
            tab.on("pageerror", lambda error: faults.append(error))
            tab.on("request", lambda r: r.url.startswith(url) or faults.append(r.url))
            tab.on("dialog", lambda dialog: dialog.accept())
            tab.goto(url)
            settle(tab)
            tab.done, tab.second = page.done, lambda: open_tab(page, url, size)
            return tab

        yield lambda page, size: open_tab(page, stack.enter_context(serving(page)), size)
    assert not faults


@pytest.fixture
def label(visit):
    with ExitStack() as stack:

        def open_page(folder="tracks", model=None, size=(1280, 720)):
            labelling = Labelling(folder)
            ranking = stack.enter_context(AppearanceRanking(labelling, model))
            return visit(label_page(labelling, ranking), size)

        yield open_page


@pytest.fixture
def edit(visit, street):
    def open_page(video=street / "street.mp4", size=(1280, 720)):
        return visit(SceneEditor(video, Path("scene.toml")).page(), size)

    return open_page
