"""What `scene`, `label` and `render` share: options, and serving a page until it is done."""

import threading
import webbrowser
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from svbrd.ui.terminal.output import out

if TYPE_CHECKING:
    from svbrd.ui.server import Page

Port = Annotated[
    int | None, Option(min=0, max=65535, help="The port, on 127.0.0.1. Default: a free one.")
]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]
Clips = Annotated[
    list[str] | None,
    Option("--clip", metavar="NAME", help="Only this clip; * stands for any text. Repeatable."),
]


def show(page: "Page", port: int | None, no_browser: bool) -> None:
    from svbrd.ui.server import serving

    with serving(page, port or 0) as url, suppress(KeyboardInterrupt):
        out.print(f"The page is at {url}", soft_wrap=True)
        out.print("Press Done there, or Ctrl-C here, to finish.")
        if not no_browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        while not page.done.wait(0.5):  # on Windows, an endless wait is deaf to Ctrl-C
            pass
