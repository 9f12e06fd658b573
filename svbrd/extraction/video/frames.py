"""Reading a video: upright frames, each with its own timestamp."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svbrd.errors import InputError, needs_extra

with needs_extra("video"):
    import av
    import cv2
    from av.container import InputContainer
    from av.video.reformatter import VideoReformatter

Picture = NDArray[np.uint8]
_NEAR = 1.0  # seconds that are quicker to decode than to seek over
_CLOCK_SLIP = 0.5  # seconds that a network camera's clock may step back in a sound file
_MISSING_END = 0.5  # seconds by which the frames may fall short of the length that is declared


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.converter = VideoReformatter()  # costly to set up, and not to be shared


_THREAD = _PerThread()


@dataclass(frozen=True)
class VideoInfo:
    size: tuple[int, int]  # width and height, upright
    fps: float  # on average
    seconds: float | None  # None if the file does not say
    pixel_aspect: float  # a pixel's width over its height, upright
    timed: bool  # False for a raw stream without a rate, whose `fps` is then made up


@dataclass(frozen=True)
class Frame:
    """A decoded frame. Its pixels are converted only when asked for."""

    number: int  # the first frame is 1
    t: float  # seconds since the first frame
    _raw: av.VideoFrame
    _turns: int  # quarter turns anticlockwise that set it upright

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._raw.width, self._raw.height
        return (height, width) if self._turns % 2 else (width, height)

    def bgr(self) -> Picture:
        """Height x width x 3, in OpenCV's order of colours."""
        return np.ascontiguousarray(self._converted("bgr24"))

    def grey(self) -> Picture:
        """Height x width, to be read only. In most videos this costs nothing: it is stored."""
        raw = self._raw
        if not raw.format.name.endswith(("420p", "422p", "444p")):
            return self._converted("gray")
        plane: Any = raw.planes[0]
        rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        return np.asarray(np.rot90(rows[: raw.height, : raw.width], self._turns))

    def _converted(self, pixel_format: str) -> Picture:
        converted = _THREAD.converter.reformat(self._raw, format=pixel_format, threads=1)
        return np.rot90(np.asarray(converted.to_ndarray(), np.uint8), self._turns)


def probe(path: Path) -> VideoInfo:
    """A video's size, rate and length, from its header and first frame."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        seconds = _declared_seconds(container)
        if seconds is None and container.duration:
            seconds = container.duration / av.time_base
        first = next(_decode(container, path))
        aspect = float(stream.sample_aspect_ratio or 1) ** (-1 if first._turns % 2 else 1)
        raw_rate = stream.codec_context.framerate if _raw(container) else None
        fps = float(raw_rate or stream.average_rate or stream.guessed_rate or 0)
        return VideoInfo(first.size, fps, seconds, aspect, bool(raw_rate) or not _raw(container))


def read_frames(path: Path, threads: int = 0, fps: float | None = None) -> Iterator[Frame]:
    """Every frame in order, at its own time or else at `fps` a second.

    Damage, or an end that comes early, raises an `InputError`.
    """
    with _opened(path) as container:
        stream = container.streams.video[0]
        stream.thread_type, stream.thread_count = "AUTO", threads
        last, longest_step = None, 0.0
        for frame in _decode(container, path):
            if last and frame.size != last.size:
                raise InputError(f"{path} changes its frame size at {frame.t:.1f} s.")
            if last and not fps and frame.t < last.t - _CLOCK_SLIP:
                raise InputError(f"{path} is damaged: its clock runs backwards at {last.t:.1f} s.")
            longest_step = max(longest_step, frame.t - last.t if last else 0)
            last = frame
            yield replace(frame, t=(frame.number - 1) / fps) if fps else frame
        if last is None or last.number == 1:
            raise InputError(f"{path} is not a video: it has one frame.")
        declared = _declared_seconds(container) or 0
        begins = float((stream.start_time or 0) * (stream.time_base or 0))
        reached = last.t if last._raw.pts is None else max(last.t, last._raw.time - begins)
        if "DURATION" in stream.metadata:  # Matroska states where the stream ends
            reached += begins
        if reached + longest_step + _MISSING_END < declared:
            raise InputError(f"{path} is damaged: it ends at {last.t:.1f} of {declared:.1f} s.")


def frames_from(path: Path, t: float) -> Generator[Frame]:
    """The frames from `t` seconds on, or the last one, found by seeking. Only their `t` holds."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        frames = _decode(container, path)
        found = next(frames)
        start = found._raw.pts
        if t > _NEAR and start is not None and stream.time_base and not _counted(container):
            # Some containers land after the time asked for, so go further back until one does not.
            for back in (0.0, 2.0, 20.0, t + 1):
                container.seek(start + int((t - back) / stream.time_base), stream=stream)
                frames = _decode(container, path, start)
                if (landed := next(frames, None)) and landed.t <= t:
                    found = landed
                    break
        while found.t < t - 1e-4 and (following := next(frames, None)):
            found = following
        yield found
        yield from frames


def frame_at(path: Path, t: float = 0.0) -> Picture:
    """The first picture (BGR) at or after `t` seconds, or the last one."""
    with closing(frames_from(path, t)) as frames:
        return next(frames).bgr()


def jpeg(picture: Any) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file.")
    try:
        # The whitelist keeps a playlist with a video's name from reaching the network.
        container = av.open(
            str(path.resolve()), options={"protocol_whitelist": "file"}, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged or is not a video: {error.strerror}.") from error
    with container:
        videos = container.streams.video
        # FFmpeg will draw a text file as if it were a film of a terminal.
        if not videos or not videos[0].codec_context or container.format.name == "tty":
            raise InputError(f"{path} is not a video, or not of a kind that FFmpeg decodes.")
        yield container


def _declared_seconds(container: InputContainer) -> float | None:
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    try:
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
    except (KeyError, ValueError):
        return None
    return hours * 3600 + minutes * 60 + seconds


def _raw(container: InputContainer) -> bool:
    """Whether it is a bare stream of pictures, for which FFmpeg may make up 25 a second."""
    untimed = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
    return untimed or container.format.name.endswith(("_pipe", "mpjpeg"))


def _counted(container: InputContainer) -> bool:
    """Whether times must come from counting frames: AVI's come out of order with B-frames."""
    reordered = container.streams.video[0].codec_context.has_b_frames
    return container.format.name == "avi" and bool(reordered)


def _decode(container: InputContainer, path: Path, start: int | None = None) -> Iterator[Frame]:
    """At least one frame, unless the container was sought: `start` is then the first timestamp."""
    stream = container.streams.video[0]
    number, t, turns = 0, 0.0, 0
    counted = _counted(container)
    try:
        for raw in container.decode(stream):
            if raw.is_corrupt and number:
                raise InputError(f"{path} is damaged: the frame after {t:.1f} s is corrupt.")
            if not number:
                start = raw.pts if start is None else start
                turns = round(raw.rotation / 90) % 4
            if raw.pts is None or start is None or stream.time_base is None or counted:
                t = number / float(stream.guessed_rate or stream.average_rate or 25)
            else:
                t = float((raw.pts - start) * stream.time_base)
            number += 1
            yield Frame(number, t, raw, turns)
    except av.FFmpegError as error:
        raise InputError(f"{path} is damaged after {t:.1f} s: {error.strerror}.") from error
    if not number and start is None:
        raise InputError(f"{path} is damaged: none of its frames can be decoded.")
