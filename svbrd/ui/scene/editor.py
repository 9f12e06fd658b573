"""Opening a scene on its video, following its file, and saving it."""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.geometry.lens import Lens
from svbrd.extraction.geometry.poses import largest_shift
from svbrd.extraction.store import view_file
from svbrd.extraction.video.background import pose_between
from svbrd.extraction.video.frames import frame_at, jpeg, probe
from svbrd.files import replacing
from svbrd.history import Author, History, Record, Save, content_of, locked_history
from svbrd.trajectories.readers.labels.table import digest
from svbrd.trajectories.scene import MAX_BYTES, read_scene
from svbrd.ui.scene.draft import Mode, SceneDraft, fit_draft, in_mode, to_scene
from svbrd.ui.scene.preview import preview
from svbrd.ui.scene.text import edited, text_of
from svbrd.ui.scene.versions import SceneVersion, change_summary, next_version, rebased
from svbrd.ui.server import Page

with needs_extra("video"):
    import cv2

_Seconds = Annotated[float, Field(ge=0, le=1e7)]
_Version = Annotated[int, Field(ge=0)]
_NOTICEABLE = 3.0  # px, as a careful click may miss by


def _combined(base: SceneDraft, mine: SceneDraft, theirs: SceneDraft) -> SceneDraft:
    return rebased(base, mine, theirs)[1]


class SceneEditor:
    """Each tab has a draft of its own, and says which version of the file that started from."""

    def __init__(self, video: Path, path: Path | None = None) -> None:
        self._video, self._info = video, probe(video)
        self._lens = Lens(self._info.size, self._info.pixel_aspect)
        self.path, self.saves = path or video.with_suffix(".toml"), 0
        self._file = Path(os.path.realpath(self.path))  # a link stays a link
        self._frame = lru_cache(maxsize=4)(lambda t: frame_at(video, t))
        self._versions, self._lock = [SceneVersion()], RLock()
        self._drafts: dict[str, tuple[int, SceneDraft]] = {}  # by tab, the latest last
        self._follow()
        if not os.access(next(p for p in (self._file, *self._file.parents) if p.exists()), os.W_OK):
            raise InputError(f"Cannot write {self.path}. Name another file with --scene.")

    def page(self) -> Page:
        actions: dict[str, Callable[..., object]] = {
            "open": self._open,
            "preview": self._preview,
            "mode": self._in_mode,
            "version": self._follow,
            "merge": self._merge,
            "combine": _combined,
            "save": self._save,
            "unsaved": self.unsaved,
            "history": lambda: History(self._file).listing(),
            "restore": self._restore,
        }
        return Page("scene.html", actions, {"frame": self._picture})

    def unsaved(self) -> list[str]:
        """The tabs that have changes which the file lacks."""
        latest = self._versions[-1].draft
        return [
            tab
            for tab, (version, draft) in list(self._drafts.items())
            if (draft.points or draft.shapes)
            and _combined(self._versions[version].draft, draft, latest) != latest
        ]

    def _open(self, tab: str) -> dict[str, Any]:
        """Reloading loses nothing, and a new tab goes on with what another has not saved."""
        unsaved = self.unsaved()
        version, draft = len(self._versions) - 1, self._versions[-1].draft
        if unsaved and (tab in unsaved or tab not in self._drafts):
            version, draft = self._drafts[tab if tab in unsaved else unsaved[-1]]
        about = {"video": self._video.name, "path": str(self.path), "seconds": self._info.seconds}
        return about | {"lens": self._lens, "version": version, "draft": draft}

    def _picture(self, t: _Seconds) -> bytes:
        return jpeg(self._frame(t))

    def _based(self, version: int, draft: SceneDraft) -> SceneVersion:
        """The version that the draft started from. The draft gets its origin, if it has none."""
        if version >= len(self._versions):
            raise InputError("There is no such version of the scene. Reload the page.")
        draft.origin = draft.origin or self._versions[version].draft.origin
        draft.origin = fit_draft(draft, self._lens).origin
        return self._versions[version]

    def _in_mode(self, version: _Version, draft: SceneDraft, mode: Mode) -> SceneDraft:
        self._based(version, draft)
        return in_mode(draft, mode, self._lens)

    def _preview(
        self, tab: str, version: _Version, draft: SceneDraft, t: _Seconds
    ) -> dict[str, Any]:
        base = self._based(version, draft)
        self._drafts.pop(tab, None)
        self._drafts[tab] = version, draft
        saved = draft == base.draft and bool(base.data) and self._file.exists()
        shown = preview(draft, self._frame(t), self._lens)
        return shown | {"saved": saved, "doubt": self._doubt(base, draft, t)}

    def _doubt(self, base: SceneVersion, draft: SceneDraft, t: float) -> str | None:
        """Why this draft, which can be saved, may still give wrong speeds or lanes."""
        fitted, before = fit_draft(draft, self._lens), base.parts("point")
        moves = sorted(
            float(np.hypot(*(world - before[point.key]["world"])))
            for point, world in zip(draft.points, fitted.world, strict=True)
            if point.key in before
        )
        typed = any(corner.on_ground for shape in draft.shapes for corner in shape.corners)
        if typed and moves[1:] and moves[1] > 1:
            return (
                "The points now have another origin or scale, but what was typed in metres keeps "
                "its numbers. Check that those lanes and stop lines still lie on the road."
            )
        view = self._view_for(base.draft, draft)
        times = [t, *sorted({point.t for point in draft.points if point.t is not None})[:7]]
        doubts = (_pose_doubt(view, self._video, one) for one in times if view)
        return next(filter(None, doubts), fitted.check.doubt)

    def _follow(self) -> int:
        """Read the file if it has changed, and return its version. Deleting it changes nothing."""
        with self._lock:
            last = self._versions[-1]
            if self._file.is_dir() or (
                self._file.exists() and self._file.stat().st_size > MAX_BYTES
            ):
                read_scene(self.path)  # raises the error that says why
            while (data := content_of(self._file)) not in (b"", last.data):
                scene, size = read_scene(self.path), self._info.size
                if scene.camera and scene.camera.image_size != size:
                    sizes = ("{}x{}".format(*one) for one in (scene.camera.image_size, size))
                    raise InputError(
                        f"{self.path} is for {next(sizes)} frames, and {self._video} has "
                        f"{next(sizes)}. Name another file with --scene."
                    )
                if content_of(self._file) == data:
                    new = next_version(last, data, text_of(data), scene, self._lens)
                    if last.data:
                        with locked_history(self._file) as history:
                            self._log(
                                history, "elsewhere", change_summary(last, new), last.data, data
                            )
                    self._versions.append(last := new)
            return len(self._versions) - 1

    def _merge(self, version: _Version, draft: SceneDraft) -> dict[str, Any]:
        """The draft on the latest version. What was changed in both is as the file has it."""
        with self._lock:
            base, number = self._based(version, draft), self._follow()
            if number == version:
                return {"version": number}
            latest = self._versions[number]
            kept, mine, clashes = rebased(base.draft, draft, latest.draft)
            news = change_summary(base, latest) if base.scene != latest.scene else None
            drafts = {"draft": kept, "mine": mine}
            return {"version": number, "clashes": clashes, "news": news, **drafts}

    def _save(
        self, version: _Version, draft: SceneDraft, t: _Seconds, accepted: str | None
    ) -> dict[str, Any]:
        """Returns what `_merge` does. It is not `saved` with clashes, or with a new `doubt`."""
        with self._lock:
            answer = self._merge(version, draft)
            if answer.get("clashes"):
                return answer
            last, draft = self._versions[-1], answer.get("draft", draft)
            scene, doubt = to_scene(draft, self._lens), self._doubt(last, draft, t)
            if doubt not in (None, accepted, fit_draft(last.draft, self._lens).check.doubt):
                return answer | {"doubt": doubt}
            draft.origin = fit_draft(draft, self._lens).origin
            new = SceneVersion(b"", scene, draft)
            new = replace(new, data=edited(last, new))
            self._write(
                change_summary(last, new), last.data, new.data, self._view_for(last.draft, draft)
            )
            self._versions.append(new)
            self.saves += 1
            return answer | {"version": len(self._versions) - 1, "saved": True}

    def _view_for(self, last: SceneDraft, new: SceneDraft) -> bytes:
        """The frame that was calibrated on. It changes once every point has been placed anew."""
        view, times = content_of(view_file(self._file)), Counter(p.t for p in new.points)
        moved = [p.pixel for p in last.points] != [p.pixel for p in new.points]
        placed = [t for t, _ in times.most_common() if t is not None]
        anew = placed and (not view or (moved and None not in times))
        return jpeg(self._frame(placed[0])) if anew else view

    def _restore(self, version: str) -> None:
        """Put the file back as it was before that save, which is a save in turn."""
        with self._lock:
            save = next((s for s in History(self._file).saves if s.version == version), None)
            if not save or not (was := save.changes["scene"][0])["bytes"]:
                raise InputError("There was no scene before that save.")
            view = content_of(self._kept_view(was["view"]))
            data, now = was["bytes"].encode("latin-1"), content_of(self._file)
            self._write(f"back to before: {save.summary}", now, data, view)

    def _write(self, what: str, replaces: bytes, data: bytes, view: bytes) -> None:
        with locked_history(self._file) as history:
            if (now := content_of(self._file)) not in (b"", replaces):
                raise InputError(f"{self.path} has just changed. Try again.")
            if known := history.latest().get("scene"):
                self._log(history, "elsewhere", "edited", known["bytes"].encode("latin-1"), now)
            self._log(history, "page", what, now, data, view)
            backup = self._file.with_name(f"{self._file.name}.bak")
            if now not in (b"", data) and not backup.exists():
                shutil.copy(self._file, backup)
            if now != data and not history.write(data, now):
                raise InputError(f"{self.path} has just changed. Try again.")
            if not view:
                view_file(self._file).unlink(missing_ok=True)
            elif view != content_of(view_file(self._file)):
                with replacing(view_file(self._file)) as scratch:
                    scratch.write_bytes(view)

    def _log(
        self, history: History, by: Author, what: str, old: bytes, new: bytes, view: bytes = b""
    ) -> None:
        """Keep both whole files, each with its view, unless the history has that change."""

        def record(data: bytes, picture: bytes) -> Record:
            if picture and not (kept := self._kept_view(digest(picture))).exists():
                kept.write_bytes(picture)
            return {"bytes": data.decode("latin-1"), "view": digest(picture)}

        seen = content_of(view_file(self._file))
        before, after = record(old, seen), record(new, view if by == "page" else seen)
        if new and after not in (before, history.latest().get("scene")):
            history.add(Save(by=by, summary=what, changes={"scene": (before, after)}))

    def _kept_view(self, name: str) -> Path:
        return self._file.parent / ".svbrd" / f"{self._file.name}.{name}.jpg"


@lru_cache(maxsize=8)
def _pose_doubt(view: bytes, video: Path, t: float) -> str | None:
    """Why clicks on the frame at `t` would be misplaced in `view`, a JPEG, if they would."""
    frame = np.asarray(cv2.cvtColor(frame_at(video, t), cv2.COLOR_BGR2GRAY), np.uint8)
    seen = np.asarray(cv2.imdecode(np.frombuffer(view, np.uint8), cv2.IMREAD_GRAYSCALE))
    if seen.shape != frame.shape or (pose := pose_between(seen, frame)) is None:
        return None
    if (shift := largest_shift(pose, frame.shape[::-1])) < _NOTICEABLE:
        return None
    return (
        f"At {t:g} s the camera points {shift:.0f} px away from where it was calibrated, so "
        "clicks miss. Use a frame from before it moved, or place every point again."
    )
