"""How fast `svbrd extract` is, against ultralytics' own `model.track` and by the hour of footage.

    python -m benchmarks.video_speed stock [--seconds 180] [--image-size 640]
    python -m benchmarks.video_speed cost

The long clips are made from the short real ones; see `busy_clip` and `quiet_clip`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd

from docs.generate import rewrite, table
from svbrd.extraction.boxes import EDGES, edges_of, overlap
from svbrd.extraction.detection.weights import exported, keep_offline
from svbrd.extraction.store import tracked_boxes
from svbrd.extraction.video.frames import read_frames
from tests.support.real_clips import scene_of

FPS = 30
STOCK = """
import sys, numpy, ultralytics
weights, video, size, out = sys.argv[1:]
results = ultralytics.YOLO(weights).track(
    video, imgsz=int(size), tracker="bytetrack.yaml", classes=[1, 2, 3, 5, 7], nms=False,
    stream=True, verbose=False,
)
rows = [
    (frame, *box[:5]) for frame, result in enumerate(results, 1) if result.boxes.is_track
    for box in result.boxes.data.tolist()
]
numpy.save(out, rows)
"""


def _distinct_pictures(video):
    pictures = [frame.bgr() for frame in read_frames(video)]
    small = [picture[::4, ::4, 1].astype(int) for picture in pictures]
    changed = [(np.abs(a - b) > 25).sum() for a, b in pairwise(small)]
    return [
        p
        for p, n in zip(pictures, [np.inf, *changed], strict=True)
        if n > 0.15 * np.median(changed)
    ]


def _encode(path, pictures):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "23"})
        stream.width, stream.height = 1280, 720
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())


def _looped(folder, name, pictures, seconds):
    """Encode once and join copies."""
    once, clip = folder / f"{name}-once.mp4", folder / f"{name}.mp4"
    _encode(once, pictures)
    loop = ["-stream_loop", "-1", "-i", once, "-frames:v", str(seconds * FPS), "-c", "copy", clip]
    subprocess.run(["ffmpeg", "-v", "error", "-y", *loop], check=True)
    return clip


def busy_clip(source, folder, seconds):
    """The crossroads without its repeated frames, over and over: traffic moves in every frame."""
    return _looped(folder, "busy", _distinct_pictures(source), seconds)


def quiet_clip(source, folder, seconds):
    """The same traffic for a twelfth of each minute; then its last frame, with sensor noise."""
    pictures, rng = _distinct_pictures(source), np.random.default_rng(0)
    noisy = [(pictures[-1] + rng.normal(0, 2, (720, 1280, 1))).clip(0, 255) for _ in range(7)]
    noisy = [picture.astype(np.uint8) for picture in noisy]
    still = [noisy[i % 7] for i in range(60 * FPS - len(pictures))]
    return _looped(folder, "quiet", pictures + still, seconds)


def timed(*command):
    """Wall seconds, CPU seconds and standard output of a command."""
    used, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, check=True)
    wall, now = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime, done.stdout


def run_extract(clip, scene, weights, out, *options):
    command = (Path(sys.executable).with_name("svbrd"), "extract", clip, "--scene", scene, "--json")
    wall, cpu, text = timed(*command, "--weights", weights, "--out", out, "--fresh", *options)
    search = json.loads(text)["clips"][0]["search"]
    size = "{}x{}".format(*search["input_size"])
    print(
        f"extract, {clip.stem}, {size}: {wall:.1f} s ({cpu:.1f} s of CPU), "
        f"{search['searched']} of {search['frames']} frames searched",
        flush=True,
    )
    return wall, cpu, search


def found_by(tracks, others):
    """The share of tracks of a second or more whose boxes mostly have a match among `others`."""
    lasting = tracks.groupby("vehicle")["frame"].transform(np.ptp) >= FPS
    boxes = tracks[lasting & (tracks["frame"] % 3 == 1)].reset_index()
    pairs = boxes.merge(others[["frame", *EDGES]], on="frame", suffixes=("", "_other"))
    near = overlap(edges_of(pairs), pairs[[f"{edge}_other" for edge in EDGES]].to_numpy()) > 0.5
    matched = boxes["index"].isin(pairs["index"][near]).groupby(boxes["vehicle"]).mean()
    return f"{(matched > 0.5).sum()} of {len(matched)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["stock", "cost"])
    parser.add_argument("--seconds", type=int, default=180)
    parser.add_argument("--image-size", type=int, default=640)
    args = parser.parse_args()
    shared = Path(os.environ["SVBRD_TEST_DATA"])
    source = shared / "data" / "video" / "intersection-high.mp4"
    weights, scene = shared / "models" / "yolo26n-test-only.pt", scene_of(source)
    keep_offline()
    exported(weights)  # once in a user's life, so not timed
    with TemporaryDirectory() as name:
        folder = Path(name)
        busy = busy_clip(source, folder, args.seconds)
        if args.what == "cost":
            rows, quiet = [], quiet_clip(source, folder, args.seconds)
            for name, clip in (("Busy", busy), ("Mostly empty", quiet)):
                for options in ((), ("--image-size", args.image_size)):
                    wall, _, search = run_extract(clip, scene, weights, folder, *options)
                    size, share = "{}x{}".format(*search["input_size"]), wall / args.seconds
                    rows.append([name, size, f"{60 * share:.1f}", f"{1500 * share:.0f} h"])
            headers = "Footage", "Input", "Minutes an hour of footage", "1,500 hours"
            rewrite("video.md", "cost", table(headers, rows))
            return
        ours, used, search = run_extract(
            busy, scene, weights, folder, "--image-size", args.image_size
        )
        saved = folder / "stock.npy"
        stock, cpu, _ = timed(sys.executable, "-c", STOCK, weights, busy, args.image_size, saved)
        theirs = pd.DataFrame(np.load(saved), columns=["frame", *EDGES, "vehicle"])
        mine = tracked_boxes(folder, "busy")
        rows = [
            ["`svbrd extract`", f"{ours:.1f}", f"{used:.1f}", f"{search['searched']:,}"],
            ["`model.track`", f"{stock:.1f}", f"{cpu:.1f}", f"{search['frames']:,}"],
        ]
        said = (
            f"That is {stock / ours:.1f} times as fast. Of its tracks of a second or more, we "
            f"find {found_by(theirs, mine)}; of ours, it finds {found_by(mine, theirs)}."
        )
        headers = "", "Seconds", "CPU seconds", "Frames searched"
        rewrite("video.md", "stock", f"{table(headers, rows)}\n\n{said}")


if __name__ == "__main__":
    main()
