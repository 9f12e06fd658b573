"""`svbrd scene`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from svbrd.cli import pages
from svbrd.ui.terminal.output import err, out


def command(
    video: Annotated[Path, Argument(metavar="VIDEO", help="A video from the camera.")],
    path: Annotated[
        Path | None,
        Option("--scene", "--out", help="The scene file to make or edit. Default: VIDEO.toml."),
    ] = None,
    port: pages.Port = None,
    no_browser: pages.NoBrowser = False,
) -> None:
    """Calibrate a camera and draw its lanes, in the browser."""
    from svbrd.ui.scene.editor import SceneEditor

    editor = SceneEditor(video, path)
    pages.show(editor.page(), port, no_browser)
    if editor.unsaved():
        err.print("The last changes on the page were not saved.")
    if editor.saves:
        extract = ["svbrd", "extract", str(video), "--scene", str(editor.path), "--out", "tracks"]
        out.print(f"Saved {editor.path}.\nNext: {shlex.join(extract)}", soft_wrap=True)
