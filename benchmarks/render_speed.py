"""What `render` costs beside copying the video, and beside supervision's own way of writing one.

python -m benchmarks.render_speed
"""

import math
import resource
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import supervision as sv

from svbrd.api.extract import extract
from svbrd.api.label import finished_clips
from svbrd.ui.render.content import read_content
from svbrd.ui.render.overlay import Overlay
from svbrd.ui.render.video import write_video
from tests.support import footage, intersection

SECONDS, FPS = 20, 20


def main():
    video, roads, out = Path("clip.mp4"), intersection.scene(), Path("out")
    footage.write_clip(intersection.simulate(1, SECONDS, 1 / FPS), roads, video, fps=FPS)
    extract(video, detections="clip.txt", scene=footage.CAMERA.scene(roads), out=out)
    content = read_content(out, finished_clips(out)[0], Path("rules.db"), "paper")

    def stock():
        overlay = Overlay(content, "km/h")
        sv.process_video(str(video), "mp4v.mp4", lambda frame, n: overlay.draw(frame, n / FPS))

    def written(draw):
        write_video(video, Path("ours.mp4"), draw, 0, math.inf)

    ways = {
        "render": lambda: written(Overlay(content, "km/h").draw),
        "the same, drawing nothing": lambda: written(lambda picture, t: picture),
        "supervision.process_video (MPEG-4 part 2)": stock,
        "then ffmpeg to H.264, for browsers": lambda: subprocess.run(
            ["ffmpeg", "-v", "error", "-i", "mp4v.mp4", "-c:v", "libx264", "h264.mp4"], check=True
        ),
    }
    print(f"{SECONDS * FPS} simulated frames of 1280x720")
    for name, way in ways.items():
        wall, cpu = time.perf_counter(), _cpu()
        way()
        print(f"{name}: {time.perf_counter() - wall:.1f} s, {_cpu() - cpu:.1f} s of CPU")


def _cpu():
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in used)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        main()
