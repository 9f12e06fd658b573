"""From boxes to verdicts on the demo's simulated traffic, beside the same vehicles' true paths.

    python -m benchmarks.chain

Boxes go through `extract`, get a labels.csv from the truth, and go through `discover`; `classify`
then judges clips that it has not seen. Beside the camera stand the true paths cut to the rows that
it measured, which differ by the instrument alone, and the true paths over the demo's whole view.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import svbrd
from benchmarks import demo_data
from benchmarks.video_accuracy import CASES
from docs.generate import rewrite, table
from svbrd.rules.scoring.metrics import score
from svbrd.trajectories.preparation.prepare import prepare
from tests.support import intersection
from tests.support.camera import film, write_mot
from tests.support.scoring import beside_truth

CASE = replace(CASES["corner, 13 m"], fps=10)
CLIPS = [f"clip{number:02}" for number in range(1, demo_data.RECORDINGS + 1)]
LEARNED, JUDGED = (2, 8), CLIPS[8:]  # how many of the first clips, and which others
POSITIONS = ["vehicle", "t", "x", "y", "length"]
SOURCES = {
    "camera": "Boxes from the corner camera",
    "camera's view": "True paths, where that camera measured",
    "whole junction": "True paths, 70 m along every arm",
}


def record(folder, number, clip):
    """Write a clip's tracks into a folder for each source, and return each one's labels."""
    truth = intersection.simulate(1000 + number, demo_data.SECONDS, layout=demo_data.LAYOUT)
    truth["tick"] = (truth["t"] * 10).round().astype(int)
    roads = demo_data.visible(intersection.scene(demo_data.LAYOUT))
    boxes, detections = film(truth, CASE.camera, CASE.fps, number), folder / f"{clip}.txt"
    write_mot(boxes, detections)
    out = folder / "camera"
    svbrd.extract(detections=detections, fps=CASE.fps, scene=CASE.camera.scene(roads), out=out)
    _, rows = beside_truth(out, clip, boxes, truth)
    seen = rows[["ours", "t", "x_true", "y_true", "length_true", "label_true"]]
    whole = truth[truth[["x", "y"]].abs().max(axis=1) < demo_data.VIEW]
    true = {
        "camera's view": seen.set_axis([*POSITIONS, "label"], axis=1),
        "whole junction": whole[whole.groupby("vehicle")["t"].transform("size") >= 50],
    }
    labels = {}
    for source, paths in true.items():
        (folder / source).mkdir(exist_ok=True)
        tracks = prepare(paths[POSITIONS].assign(recording=clip), roads)
        svbrd.convert(tracks, folder / source / f"{clip}.tracks.parquet")
        voted = paths.groupby("vehicle", as_index=False)["label"].agg(lambda said: said.mode()[0])
        labels[source] = voted.assign(recording=clip)
    return labels | {"camera": labels["camera's view"]}


def judge(folder, labels, learned, judged):
    known, new = (
        [folder / f"{clip}.tracks.parquet" for clip in part] for part in (learned, judged)
    )
    labels[labels["recording"].isin(learned)].to_csv(folder / "labels.csv", index=False)
    with TemporaryDirectory() as scratch:
        db = Path(scratch, "rules.db")
        found = svbrd.discover(known, db=db, test_share=0)
        if not found.library.rules:
            return f"no rules: {found.stopped}"
        verdicts = svbrd.classify(new, db=db, per="vehicle")
    verdicts = verdicts.astype({"recording": "str", "vehicle": "str"}).merge(labels)
    said = (verdicts["p_av"] >= 0.5).astype(float).where(verdicts["p_av"].notna()).to_numpy()
    unknown = (verdicts["verdict"] == "unknown").mean()
    scores = score((verdicts["label"] == "AV").to_numpy(), said, verdicts.index.to_numpy())
    low, high = scores.interval
    return f"{scores.balanced_accuracy:.0%} ({low:.0%} to {high:.0%}), {unknown:.0%} unknown"


def main():
    rows = []
    with TemporaryDirectory() as name:
        folder = Path(name)
        clips = [record(folder, number, clip) for number, clip in enumerate(CLIPS, 1)]
        for source, title in SOURCES.items():
            labels = pd.concat(clip[source] for clip in clips)
            scores = [judge(folder / source, labels, CLIPS[:n], JUDGED) for n in LEARNED]
            rows.append((title, f"{len(labels) / len(CLIPS):.0f}", *scores))
    headers = ("Simulated source", "Passes a clip", *(f"Learned from {n} clips" for n in LEARNED))
    rewrite("video.md", "chain", table(headers, rows))


if __name__ == "__main__":
    main()
