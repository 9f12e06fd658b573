"""Driving the pages in real Chromium, for their tests and the guide's pictures."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFF_THE_NETWORK = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFF_THE_NETWORK.split())


def settle(tab):
    """Wait until the page has svbrd's answers to all that was done, and its pictures."""
    tab.wait_for_selector("body[aria-busy=false]")
    tab.evaluate("Promise.allSettled([...document.images].map((image) => image.decode()))")


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    settle(tab)


def spot(tab, camera, x, y):
    """Where on the screen the scene page shows a point of the simulated ground."""
    box, (u, v) = tab.locator("#frame").bounding_box(), camera.pixels([x, y, 0]) / camera.size
    return box["x"] + u * box["width"], box["y"] + v * box["height"]


def click_ground(tab, camera, *points):
    for point in points:
        tab.mouse.click(*spot(tab, camera, *point))
