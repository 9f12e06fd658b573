"""Writing the annotated video: H.264 in MP4, which common players and browsers open."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

from svbrd.errors import InputError, needs_extra
from svbrd.extraction.video.frames import Picture, frames_from, probe
from svbrd.files import replacing
from svbrd.ui.render.content import MAKER

with needs_extra("video"):
    import av
    from av.video.reformatter import VideoReformatter

_TICK = Fraction(1, 90_000)  # s


def write_video(
    source: Path,
    path: Path,
    draw: Callable[[Picture, float], Picture],
    start: float,
    end: float,
    pace: float = 1.0,
    pixel_aspect: float = 1.0,
) -> None:
    """Each frame keeps its own time, multiplied by `pace`. Only two are in memory."""
    info = probe(source)
    width, height = (side - side % 2 for side in info.size)  # H.264 halves the colours' grid
    with (
        replacing(path) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", options={"movflags": "faststart"}) as file,
        ThreadPoolExecutor(1) as encoder,
    ):
        rate = Fraction((info.fps or 25) / pace).limit_denominator(1001)
        stream = file.add_stream("libx264", rate, {"preset": "superfast", "crf": "24"})
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.codec_context.time_base, stream.thread_type = _TICK, "AUTO"
        stream.codec_context.colorspace = 6  # BT.601, as converted; players would guess BT.709
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(999)
        file.metadata["comment"] = MAKER
        converter = VideoReformatter()

        def encode(picture: Picture, tick: int) -> None:
            frame = av.VideoFrame.from_ndarray(picture[:height, :width], "bgr24")
            frame = converter.reformat(frame, format="yuv420p", threads=1)
            frame.pts, frame.time_base = tick, _TICK
            file.mux(stream.encode(frame))

        first, tick = None, -1
        pending: Future[None] | None = None
        for frame in frames_from(source, start):
            if not start - 1e-4 <= frame.t <= end:
                break
            picture = draw(frame.bgr(), frame.t)
            first = frame.t if first is None else first
            tick = max(round((frame.t - first) * pace / _TICK), tick + 1)
            if pending:
                pending.result()
            pending = encoder.submit(encode, picture, tick)
        if pending is None:
            raise InputError(f"{source} has no frame from {start:g} s to {end:g} s.")
        pending.result()
        file.mux(stream.encode())
