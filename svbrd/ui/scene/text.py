"""Changing only what has changed in a scene file, so that what a person typed stays as typed."""

import re
import tomllib
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import tomlkit

from svbrd.errors import InputError
from svbrd.toml_files import spelled
from svbrd.trajectories.readers.files import encoding_of
from svbrd.trajectories.scene import parse_scene
from svbrd.ui.scene.positions import as_typed, lies_at
from svbrd.ui.scene.versions import MAP_COMMENT, ORIGIN, SceneVersion

_PLACES = {"point": ("calibration", "points"), "lane": ("lanes",), "stop": ("stop_lines",)}
_HEADING = re.compile(r"""^(?=[ \t]*\[[\[ \t"']*[A-Za-z])""", re.M)


def text_of(data: bytes) -> str:
    return data.decode(encoding_of(data)).replace("\r\n", "\n") if data else ""


def edited(old: SceneVersion, new: SceneVersion) -> bytes:
    """The old file with the new version's scene, in its own encoding and line ends."""
    blocks = _blocks(text_of(old.data))
    if not old.scene.camera and new.scene.camera:
        blocks += _blocks(f"\n[camera]\nimage_size = {list(new.scene.camera.image_size)}\n")
    if not old.scene.calibration:
        blocks += _blocks("\n[calibration]\npoints = []\n")
        blocks[-2]["calibration"]["points"].multiline(True)
    for kind, place in _PLACES.items():
        _edit_parts(blocks, place, old.parts(kind), new.parts(kind))
    text = "".join(block.as_string() for block in blocks)
    text = text if old.data else text.lstrip()
    if (comments := _map_comments(new)) != "".join(m[0] for m in MAP_COMMENT.finditer(text)):
        text = f"{MAP_COMMENT.sub('', text).rstrip()}\n\n{comments}".rstrip() + "\n"
    if parse_scene(tomllib.loads(text)) != new.scene:
        raise InputError("The file is laid out in a way that the page cannot edit.")
    encoding = encoding_of(old.data) if old.data else "utf_8"
    if "\r\n" in old.data.decode(encoding):
        text = text.replace("\n", "\r\n")
    if old.data.startswith(b"\xef\xbb\xbf") or encoding != "utf_8_sig":
        with suppress(UnicodeError):
            return text.encode(encoding)
    return text.encode()


def _blocks(text: str) -> list[Any]:
    """A document for each table, and one for the comments that follow it.

    In a single document, tomlkit would gather lanes that lie apart, and delete the comments after a
    table with it, though they are about what comes next.
    """
    pieces = []
    for piece in _HEADING.split(text if not text or text.endswith("\n") else f"{text}\n"):
        lines = re.findall(r".*\n", piece)
        filled = [n for n, line in enumerate(lines, start=1) if line.strip()[:1] not in ("", "#")]
        pieces += [lines[: max(filled, default=0)], lines[max(filled, default=0) :]]
    return [tomlkit.parse("".join(lines)) for lines in pieces]


def _edit_parts(
    blocks: list[Any], place: tuple[str, ...], old: dict[str, Any], new: dict[str, Any]
) -> None:
    """They are either one array, or each a [[table]] in a block of its own."""
    lists = [(block, found) for block in blocks if (found := _at(block, place)) is not None]
    for key, table in zip(old, (table for _, found in lists for table in found), strict=True):
        for name, value in (dict.fromkeys(old[key]) | new[key]).items() if key in new else ():
            _edit(table, _key(table, name), old[key].get(name), value)
    if lists and isinstance(array := lists[0][1], tomlkit.items.Array):
        for index in reversed([index for index, key in enumerate(old) if key not in new]):
            del array[index]
        for index, (key, part) in enumerate(new.items()):
            if key not in old:
                array.insert(index, tomlkit.value(f"{{ {', '.join(_lines(part))} }}"))
        return
    own = {key: block for key, (block, _) in zip(old, lists, strict=True)}
    places = {id(block): index for index, block in enumerate(blocks)}
    at, added = min((places[id(block)] for block in own.values()), default=len(blocks)), 0
    for key, part in new.items():
        if key in old:
            at = places[id(own[key])] + 1
        else:
            text = "\n".join(["", f"[[{'.'.join(_heading(blocks, place))}]]", *_lines(part), ""])
            blocks.insert(at + added, tomlkit.parse(text))
            added += 1
    gone = {id(block) for key, block in own.items() if key not in new}
    blocks[:] = [block for block in blocks if id(block) not in gone]


def _edit(container: Any, key: str | int, old: Any, new: Any) -> None:
    if new is None:
        del container[key]
    elif isinstance(old, list) and len(old) == len(new):
        for index, (was, now) in enumerate(zip(old, new, strict=True)):
            _edit(container[key], index, was, now)
    elif isinstance(old, list):  # a corner was added or removed
        matcher = SequenceMatcher(None, [*map(tuple, old)], [*map(tuple, new)], autojunk=False)
        for how, start, end, first, last in reversed(matcher.get_opcodes()):
            if how != "equal":
                for index in reversed(range(start, end)):
                    del container[key][index]
                for corner in reversed(new[first:last]):
                    container[key].insert(start, corner)
    elif old != new:
        container[key] = int(new) if isinstance(new, float) and new.is_integer() else new


def _key(table: Any, name: str) -> str:
    """The key as this table spells it."""
    return next((str(key) for key in table if spelled(key) == name), name)


def _at(table: Any, place: tuple[str, ...]) -> Any:
    for name in place:
        table = None if table is None else table.get(_key(table, name))
    return table


def _heading(blocks: list[Any], place: tuple[str, ...]) -> list[str]:
    """A list's keys as the file spells them, for TOML takes another spelling for another list."""
    table: Any = next((block for block in blocks if _at(block, place) is not None), {})
    keys = []
    for name in place:
        keys.append(tomlkit.key(_key(table, name)).as_string())
        table = table.get(_key(table, name), {})
    return keys


def _lines(part: dict[str, Any]) -> list[str]:
    return [f"{name} = {tomlkit.item(value).as_string()}" for name, value in part.items()]


def _map_comments(version: SceneVersion) -> str:
    draft, worlds = version.draft, (tuple(p["world"]) for p in version.parts("point").values())
    lines = [
        f"# point {n} is at latitude, longitude {' '.join(point.degrees.split())}\n"
        for n, (point, world) in enumerate(zip(draft.points, worlds, strict=True), start=1)
        if lies_at(point.degrees, draft.origin, world)
    ]
    if not draft.origin or not lines:
        return ""
    return "".join([f"{ORIGIN}{as_typed(draft.origin)}\n", *lines])
