"""Opening a scene on its video, and saving it."""

import os
import re
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from svbrd.errors import InputError
from svbrd.extraction.labels.crops import jpeg
from svbrd.extraction.video.frames import frame_at, probe
from svbrd.files import replacing
from svbrd.trajectories.scene import Scene, read_scene, write_scene
from svbrd.ui.scene.draft import SceneDraft, fit_points, from_scene, to_scene
from svbrd.ui.scene.positions import as_typed, parse_degrees
from svbrd.ui.scene.preview import preview
from svbrd.ui.server import Page

_Seconds = Annotated[float, Field(ge=0, le=1e7)]
# A scene is in metres. Comments tie it to the map, and bring back what was typed.
_DEGREES = re.compile(r"^# point \d+ is at latitude, longitude (.{1,200})$", re.M)


class SceneEditor:
    def __init__(self, video: Path, path: Path | None = None) -> None:
        self._video, self._info = video, probe(video)
        self.path = path or video.with_suffix(".toml")
        self._frame = lru_cache(maxsize=4)(lambda t: frame_at(video, t))
        self._written: bytes | None = None
        self._draft, self._saved, self.saves = SceneDraft(), None, 0
        if self.path.exists():
            scene, degrees = self._read(), _DEGREES.findall(self.path.read_text("utf-8"))
            self._draft = from_scene(scene, self._info.size, degrees)
            self._saved = self._draft
        folder = next(parent for parent in self.path.absolute().parents if parent.exists())
        if not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {self.path}. Name another file with --scene.")

    @property
    def unsaved(self) -> bool:
        return self._draft != (self._saved or SceneDraft())

    def page(self) -> Page:
        return Page(
            "scene.html",
            actions={"open": self._open, "preview": self._preview, "save": self._save},
            pictures={"frame": self._picture},
        )

    def _read(self) -> Scene:
        scene = read_scene(self.path)
        if scene.camera and scene.camera.image_size != self._info.size:
            sizes = ("{}x{}".format(*size) for size in (scene.camera.image_size, self._info.size))
            raise InputError(
                f"{self.path} is for {next(sizes)} frames, and {self._video} has {next(sizes)}. "
                "Name another file with --scene."
            )
        return scene

    def _open(self) -> dict[str, Any]:
        """The draft as the page last had it, so that reloading loses nothing."""
        about = {"video": self._video.name, "path": str(self.path), "draft": self._draft}
        return about | {"size": self._info.size, "seconds": self._info.seconds}

    def _picture(self, t: _Seconds) -> bytes:
        return jpeg(self._frame(t))

    def _preview(self, draft: SceneDraft, t: _Seconds) -> dict[str, Any]:
        self._draft = draft
        return preview(draft, self._frame(t)) | {"saved": draft == self._saved}

    def _save(self, draft: SceneDraft) -> None:
        scene = to_scene(draft, self._info.size, fit_points(draft, self._info.size))
        if self.path.exists() and self.path.read_bytes() != self._written:
            # It may hold comments, or have been edited while the page was open.
            shutil.copyfile(self.path, self.path.with_name(f"{self.path.name}.bak"))
        with replacing(self.path) as scratch:
            write_scene(scene, scratch)
            with scratch.open("a", encoding="utf-8") as file:
                file.write(_comments(draft))
        self._written, self._draft, self._saved = self.path.read_bytes(), draft, draft
        self.saves += 1


def _comments(draft: SceneDraft) -> str:
    if draft.mode != "degrees":
        return ""
    lines = ["\n# x is metres east of point 1, and y metres north of it.\n"]
    for number, point in enumerate(draft.points, start=1):
        place = as_typed(parse_degrees(point.text))
        lines.append(f"# point {number} is at latitude, longitude {place}\n")
    return "".join(lines)
