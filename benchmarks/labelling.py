"""Whether labels stay on their vehicles, and whether look-alikes come first. All is simulated.

python -m benchmarks.labelling [keeping|sorting] [SEED...]
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from svbrd.api.extract import extract
from svbrd.api.label import Labelling
from svbrd.extraction import store
from svbrd.trajectories.readers.labels.table import read_label_table
from svbrd.ui.label.ranking import EMBEDDED_CROPS, EXAMPLES, likeness, load_embedding
from tests.support import footage, intersection
from tests.support.camera import Detector, film, write_mot

ROADS = intersection.scene()
SCENE = footage.CAMERA.scene(ROADS)
AV_SHARE = 0.05


def true_ids(out, name, filmed):
    """For each track, how many of its boxes show which simulated vehicle."""
    boxes = store.tracked_boxes(out, name).sort_values("left")
    truth = filmed[["frame", "left", "vehicle"]].rename(columns={"vehicle": "truth"})
    both = pd.merge_asof(boxes, truth.sort_values("left"), "left", by="frame", direction="nearest")
    return {id: Counter(rows["truth"]) for id, rows in both.groupby("vehicle")}


def keeping(seed, folder):
    """Label every third track, extract from other boxes, and see where the labels went.

    All the labels are AV, so no wrong merge is caught just because two labels disagree.
    """
    table, camera = intersection.simulate(seed, 120), footage.CAMERA
    usual = film(table, camera, 10, seed, Detector(noise=1))
    poor = Detector(noise=2, missed=0.2, shrinks=True, hidden=0.4)
    changes = {
        "another calibration": (usual, camera.scene(None, click_noise=3, seed=seed)),
        "other noise": (film(table, camera, 10, seed + 1), SCENE),
        "a poor detector": (film(table, camera, 10, seed + 2, poor), SCENE),
        "tighter boxes": (film(table, camera, 10, seed, Detector(body="saloon")), SCENE),
        "half the reach": (film(table, replace(camera, reach=60), 10, seed + 3), SCENE),
        "blind 5 s in 15": (usual[usual["t"] % 15 < 10], SCENE),
    }

    def extracted(out, boxes, scene):
        write_mot(boxes, folder / "clip.txt")
        extract(detections=folder / "clip.txt", fps=10, scene=scene, out=out)
        measured = set(pd.read_parquet(out / "clip.tracks.parquet")["vehicle"])
        return {id: seen for id, seen in true_ids(out, "clip", boxes).items() if id in measured}

    rows = []
    for change, other in changes.items():
        for way, (first, second) in (
            ("to", ((usual, SCENE), other)),
            ("from", (other, (usual, SCENE))),
        ):
            out = folder / f"{seed} {way} {change}"
            # A person marks a track that shows two vehicles as unsure.
            pure = {
                id: seen.most_common(1)[0][0]
                for id, seen in extracted(out, *first).items()
                if max(seen.values()) > 0.9 * seen.total()
            }
            chosen = list(pure.items())[::3]
            typed = [f"clip,{id},AV,{truth}\n" for id, truth in chosen]
            (out / "labels.csv").write_text("recording,vehicle,label,truth\n" + "".join(typed))
            tracks = extracted(out, *second)
            after = read_label_table(out / "labels.csv").rows
            placed = [row for row in after if row["vehicle"] in tracks]
            own = [tracks[r["vehicle"]][r["truth"]] / tracks[r["vehicle"]].total() for r in placed]
            present = {seen.most_common(1)[0][0] for seen in tracks.values()}
            aside = [row["truth"] in present for row in after if not row["vehicle"]]
            rows.append(
                {
                    "change": f"{way} {change}",
                    "labels": len(chosen),
                    "kept": len(chosen) - len(aside),
                    "aside, vehicle gone": aside.count(False),
                    "aside, vehicle there": aside.count(True),
                    "on a track mostly of another": sum(share < 0.5 for share in own),
                    "on a track wholly of another": sum(share == 0 for share in own),
                }
            )
    return pd.DataFrame(rows)


def embedded(seed, folder, embed):
    """The mean vector of each track of a drawn clip, and whether it is an AV."""
    table, rng = intersection.simulate(seed, 300, step=0.2), np.random.default_rng(seed)
    ids = table["vehicle"].unique()
    avs = set(rng.choice(ids, round(AV_SHARE * len(ids)), replace=False))
    table["label"] = np.where(table["vehicle"].isin(avs), "AV", "HDV")
    video, out = folder / f"{seed}.mp4", folder / str(seed)
    filmed = footage.write_clip(table, ROADS, video, fps=5, seed=seed)
    extract(video, detections=video.with_suffix(".txt"), scene=SCENE, out=out)
    labelling, truth = Labelling(out), true_ids(out, video.stem, filmed)
    cache = labelling.caches[video.stem]
    crops = [vehicle.crops[:EMBEDDED_CROPS] for vehicle in labelling.vehicles.values()]
    cache.cut([crop for some in crops for crop in some], lambda: False)
    vectors = np.array([embed([cache.read(crop) for crop in some]).mean(axis=0) for some in crops])
    ids = [vehicle.id for vehicle in labelling.vehicles.values()]
    return vectors, np.array([truth[id].most_common(1)[0][0] in avs for id in ids])


def sorting(vectors, av, draws=200):
    """The share of the other AVs that is among the first tenth, given a few of them."""
    rng, found = np.random.default_rng(0), {"as the page sorts": [], "plain cosine": []}
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    for _ in range(draws):
        given = np.isin(np.arange(len(av)), rng.choice(np.flatnonzero(av), EXAMPLES, False))
        both = likeness(vectors, given), unit @ unit[given].mean(axis=0)
        for shares, scores in zip(found.values(), both, strict=True):
            ranked = av[~given][np.argsort(-scores[~given])]
            shares.append(ranked[: len(ranked) // 10].sum() / ranked.sum())
    print(f"{len(av)} tracks, {av.sum()} of AVs. In the first tenth, from {EXAMPLES} examples:")
    for name, shares in found.items():
        low, high = np.quantile(shares, [0.05, 0.95])
        print(f"  {name}: {np.mean(shares):.0%} of the AVs ({low:.0%} to {high:.0%} by examples)")


if __name__ == "__main__":
    part, *seeds = sys.argv[1:] or ["both"]
    seeds = [int(seed) for seed in seeds] or [1, 2]
    with TemporaryDirectory() as name:
        if part != "sorting":
            counts = pd.concat([keeping(seed, Path(name)) for seed in seeds])
            counts = counts.groupby("change", sort=False).sum()
            counts.loc["all"] = counts.sum()
            print(counts.to_string())
        if part != "keeping":
            embed = load_embedding("facebook/dinov2-small")
            clips = [embedded(seed, Path(name), embed) for seed in seeds]
            sorting(*map(np.concatenate, zip(*clips, strict=True)))
